"""The numbers to explain, and how near ours must come to them."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from pyirtbridge.arrays import Floats
from pyirtbridge.errors import InputError
from pyirtbridge.io import MatchedScores, distinct_finite

ARITHMETIC = 5e-6  # on the θ scale: what two programs that do the same sums may still differ by
TOLERANCE = 5e-4  # likewise, for a solver that stops early and for parameters that were printed
FEWEST_SCORES = 3
SPARE_SCORES = 4  # distinct scores beyond one for each fitted parameter; with fewer, anything would fit
SE_WEIGHT = 0.3  # of the SEs' misfit, against that of the scores
PROHIBITIVE = 50  # a cost that no fit makes up for


class Misfit(NamedTuple):
    """Of one procedure, or arrays for many. Gaps count from the rounding, so a perfect fit has a cost of 0."""

    loss: Any  # the mean log gap, which a few outliers hardly move
    inexact: Any  # people whom rounding and arithmetic do not cover
    unmatched: Any  # people beyond the tolerance
    compared: Any

    @property
    def cost(self) -> Any:
        return self.loss + 0.15 * np.log1p(self.inexact) + np.log1p(self.unmatched)

    def penalised(self, complexity: Any) -> Any:
        """The cost, with a penalty for complexity. That weighs more where the fit is inexact, and gains are noise."""
        return self.cost + complexity * (1 + 3 * np.minimum(self.loss, 1))


@dataclass(frozen=True)
class Reported:
    """Another program's scores or SEs, with NaN where it has none. They are on its reporting scale, mean + sd·θ."""

    values: Floats
    rounding: float
    tolerance: float
    largest_sd: float  # a huge fitted scale must not buy a huge tolerance
    is_se: bool = False

    def __getitem__(self, people: Any) -> "Reported":
        return replace(self, values=self.values[people])

    def precision(self, sd: Any) -> Any:
        """The largest gap that rounding and arithmetic cover."""
        return self.rounding + ARITHMETIC * np.minimum(sd, self.largest_sd)

    def allowance(self, sd: Any) -> Any:
        """The largest gap that still matches. A large SE marks a flat peak, where it changes fast."""
        stretch = np.fmax(self.values / sd, 1) ** 2 if self.is_se else 1
        return self.rounding + (self.tolerance * stretch + 1e-12) * np.minimum(sd, self.largest_sd)

    @np.errstate(invalid="ignore")
    def gaps(self, ours: Floats) -> Floats:
        """Ours less theirs: 0 for equal infinities, inf for a score that we lack, and NaN for one that they lack."""
        gaps = np.where(np.isnan(ours), np.inf + np.abs(self.values), ours - self.values)
        return np.where(ours == self.values, 0.0, gaps)

    def misfit(self, gaps: Floats, sd: Any) -> Misfit:
        """Along the last axis of the gaps. NaN is left out."""
        sizes = np.abs(gaps)
        compared = (sizes >= 0).sum(axis=-1)
        excess = np.fmin(np.fmax(sizes / self.precision(sd), 1), 1e9)
        loss = np.log(excess).sum(axis=-1) / np.maximum(compared, 1)
        return Misfit(loss, (excess > 1).sum(axis=-1), (sizes > self.allowance(sd)).sum(axis=-1), compared)


def theta_and_se(scores: MatchedScores, tolerance: float) -> tuple[Reported, Reported]:
    if len(different := distinct_finite(scores.theta)) < FEWEST_SCORES:
        raise InputError(
            f"{scores.source or 'The scores'}: fewer than {FEWEST_SCORES} different finite scores cannot tell "
            "settings apart. Give more people."
        )
    largest_sd = 10 * float(np.ptp(np.quantile(different, [0.25, 0.75])))
    se = np.full(len(scores.theta), np.nan) if scores.se is None else scores.se
    return (
        Reported(scores.theta, scores.rounding[0], tolerance, largest_sd),
        Reported(se, scores.rounding[1], tolerance, largest_sd, is_se=True),
    )
