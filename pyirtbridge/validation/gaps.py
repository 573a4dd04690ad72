"""One engine's scores beside ours, a row for each person, and the tables that sum those rows up."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from pyirtbridge.arrays import Flags, Floats, positive
from pyirtbridge.io import COARSEST_ROUNDING
from pyirtbridge.likelihood import STATUSES, Estimates
from pyirtbridge.scoring import Estimator
from pyirtbridge.validation import causes
from pyirtbridge.validation.criterion import Criterion
from pyirtbridge.validation.diagnosis import BOUND_REACH, TIE, Diagnosis, Names, diagnose
from pyirtbridge.validation.engine import Claims, Reply

TOLERANCE = 1e-3  # unless one is stated: absolute in θ, relative in the SE


class Tolerances(NamedTuple):
    """The largest gaps that count as agreement, and whether the user stated them."""

    theta: float
    se: float
    theta_stated: bool
    se_stated: bool

    @classmethod
    def of(cls, theta: float | None, se: float | None) -> "Tolerances":
        return cls(
            TOLERANCE if theta is None else positive("tolerance", theta),
            TOLERANCE if se is None else positive("se_tolerance", se),
            theta is not None,
            se is not None,
        )


class Ours(NamedTuple):
    """Our side of one method."""

    criterion: Criterion
    estimates: Estimates
    requested: Flags  # the user's options have moved the number from the exact one

    @classmethod
    def of(cls, criterion: Criterion, estimator: Estimator, workers: int | None) -> "Ours":
        """The estimator must come from `for_bank`."""
        exact = criterion.solve(workers=workers)
        if estimator.stated == criterion.exact_estimator.stated:
            return cls(criterion, exact, np.zeros(len(criterion), dtype=bool))
        asked = criterion.solve(estimator, workers)
        same = np.isclose([asked.theta, asked.se], [exact.theta, exact.se], rtol=0, atol=1e-6, equal_nan=True)
        return cls(criterion, asked, ~np.all(same, axis=0))


class Gaps:
    """One reply beside ours: who differs in θ, and who in the SE."""

    def __init__(self, ours: Ours, reply: Reply, tolerances: Tolerances) -> None:
        theta, se, _, _ = ours.estimates
        their_se = np.full(len(theta), np.nan) if reply.se is None else reply.se
        expects_se = reply.se is not None or tolerances.se_stated
        self.ours, self.reply, self.tolerances = ours, replace(reply, se=their_se), tolerances
        with np.errstate(all="ignore"):
            same = (reply.theta == theta) | (np.isnan(reply.theta) & np.isnan(theta))
            self.in_theta = np.where(same, 0.0, reply.theta - theta)
            comparable = np.isfinite(reply.theta) & np.isfinite(theta) & np.isfinite(se) & expects_se
            self.in_se = np.where(comparable, their_se / se - 1, np.nan)
            self.theta_differs = ~(np.abs(self.in_theta) <= tolerances.theta)
            self.se_differs = comparable & ~(np.abs(self.in_se) <= tolerances.se)

    def diagnosed(self, claims: Claims | None = None, most: float = np.inf) -> Diagnosis:
        """The causes under the reply's claims or others, for the first `most` people who differ."""
        claims, reply, tolerance = claims or self.reply.claims, self.reply, self.tolerances.theta
        # A solver's claimed tolerance cannot be verified, so it excuses no more than the comparison's own.
        claims = replace(claims, tolerance=min(claims.tolerance, max(tolerance, TOLERANCE)))
        first = np.cumsum(self.theta_differs | self.se_differs) <= most
        differing = self.theta_differs & first, self.se_differs & first
        found = diagnose(self.ours.criterion, replace(reply, claims=claims), *differing, self.ours.requested)
        return found._replace(
            theta=_unless_coarse(found.theta, reply.rounding[0], tolerance),
            se=_unless_coarse(found.se, reply.rounding[1], 0.0),
        )

    def table(self, found: Diagnosis) -> pd.DataFrame:
        """The rows of the comparison's table."""
        theta, se, status, _ = self.ours.estimates
        with np.errstate(all="ignore"):
            likelihood_gap = _likelihood_gap(self.ours, self.reply.theta, self.theta_differs)
        first_cause = np.where(self.theta_differs, found.theta, found.se)
        return pd.DataFrame(
            {
                "theta": self.reply.theta,
                "se": self.reply.se,
                "gap": self.in_theta,
                "se_gap": self.in_se,
                "cause": np.where(found.unexplained, causes.UNEXPLAINED, first_cause),
                "theta_cause": found.theta,
                "se_cause": found.se,
                "higher": np.select(
                    [likelihood_gap < -TIE, likelihood_gap > TIE, np.isfinite(likelihood_gap)],
                    ["ours", "theirs", "tie"],
                    "",
                ),
                "likelihood_gap": likelihood_gap,
                "our_theta": theta,
                "our_se": se,
                "our_status": np.array(STATUSES, dtype=object)[status],
            }
        )

    def at_bounds(self, found: Diagnosis) -> Flags:
        ends = np.array(found.claims.bounds or ())
        return np.asarray((np.abs(self.reply.theta[:, None] - ends[np.isfinite(ends)]) <= BOUND_REACH).any(axis=1))


def _unless_coarse(names: Names, rounding: float, tolerance: float) -> Names:
    """Under coarse rounding, any cause would reproduce the number."""
    if rounding <= max(COARSEST_ROUNDING, tolerance) * (1 + 1e-9):
        return names
    return np.where((names == "") | (names == causes.UNEXPLAINED), names, causes.TOO_COARSE)


def _likelihood_gap(ours: Ours, theirs: Floats, differs: Flags) -> Floats:
    """What the method maximises, at their θ less at ours. A mean maximises nothing."""
    likelihood_gap, theta = np.full(len(theirs), np.nan), ours.estimates.theta
    rows = differs & ~np.isnan(theirs) & ~np.isnan(theta)
    if not ours.criterion.traits.is_posterior_mean and rows.any():
        likelihood_gap[rows] = ours.criterion[rows].rise(theta[rows], theirs[rows])
    return likelihood_gap


def agreement(table: pd.DataFrame) -> pd.DataFrame:
    """A row for each method and engine."""

    def summed(rows: pd.DataFrame) -> dict[str, float]:
        compared = rows["se_gap"].notna() | (rows["se_cause"] != "")
        unverified = rows["cause"].isin([causes.UNEXPLAINED, causes.TOO_COARSE])
        gaps, se_gaps = (rows[name].abs() for name in ("gap", "se_gap"))
        return {
            "people": len(rows),
            "theta_agrees": (rows["theta_cause"] == "").mean(),
            "median_gap": gaps.dropna().median(),
            "largest_gap": gaps.max(),
            "se_agrees": (rows["se_cause"][compared] == "").mean(),
            "largest_se_gap": se_gaps.max(),
            "explained": int((~unverified & (rows["cause"] != "")).sum()),
            "unexplained": int(unverified.sum()),
        }

    groups = table.groupby(["method", "engine"], sort=False)
    return pd.DataFrame([{"method": method, "engine": engine} | summed(rows) for (method, engine), rows in groups])


def counted_causes(table: pd.DataFrame) -> pd.DataFrame:
    """A row for each method, engine, quantity and cause, the unexplained first."""
    counts = []
    for (method, engine), rows in table.groupby(["method", "engine"], sort=False):
        for quantity, gap in (("theta", "gap"), ("se", "se_gap")):
            for cause, sizes in rows[gap].abs().groupby(rows[f"{quantity}_cause"]):
                if cause:
                    counts.append((method, engine, quantity, cause, len(sizes), sizes.max()))
    frame = pd.DataFrame(counts, columns=["method", "engine", "quantity", "cause", "people", "largest_gap"])
    return frame.sort_values("cause", key=lambda names: names != causes.UNEXPLAINED, kind="stable", ignore_index=True)
