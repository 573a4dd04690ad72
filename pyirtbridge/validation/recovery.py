"""Bias across implementations: how well each program recovers known abilities from the same answers."""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from pyirtbridge.arrays import Flags, Floats

US = "pyirtbridge"
CLIP_AT = 4.0
LEVEL = 0.05
RULES = {
    "drop": "the people whose estimate is finite and unclipped in every program",
    "clip": f"everybody, with every program's estimates clipped at ±{CLIP_AT:g}",
}

_MOST_LEVELS = 25  # more distinct abilities than this are put into groups
_GROUP = 100  # people in a group, where there are enough


class Scored(NamedTuple):
    theta: Floats
    clipped: Flags


def recover(
    truth: Floats, scores: Mapping[str, Mapping[str, Scored]], rule: str, margin: float
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The error of each method and engine along θ, and a test of each engine's equivalence with ours.

    `scores[method][engine]` includes ours. The plain columns follow the one rule; those that begin with own_ count
    every finite estimate of that engine, as its users would.
    """
    errors, tests = [], []
    for method, engines in scores.items():
        estimates = {name: scored.theta for name, scored in engines.items()}
        if rule == "clip":
            estimates = {name: np.clip(theta, -CLIP_AT, CLIP_AT) for name, theta in estimates.items()}
        common = np.all([np.isfinite(theta) for theta in estimates.values()], axis=0)
        if rule == "drop":
            common &= ~np.any([scored.clipped for scored in engines.values()], axis=0)
        for name, theta in estimates.items():
            own = engines[name].theta
            for level, people in _levels(truth):
                labels, kept = {"method": method, "engine": name, "theta": level}, people & common
                by_rule = _figures((theta - truth)[kept])
                as_reported = _figures((own - truth)[people & np.isfinite(own)])
                own_figures = {f"own_{figure}": value for figure, value in as_reported.items()}
                errors.append(labels | {"people": int(people.sum())} | by_rule | own_figures)
                if name != US:
                    tests.append(labels | _equivalence(theta[kept], estimates[US][kept], margin))
    return pd.DataFrame(errors), _adjusted(pd.DataFrame(tests))


def _levels(truth: Floats) -> Iterator[tuple[float, Flags]]:
    """Each true ability and its people; for a continuous sample, groups of equal size at their mean."""
    levels, group = np.unique(truth, return_inverse=True)
    if len(levels) > _MOST_LEVELS:
        count = int(np.clip(len(truth) // _GROUP, 3, 12))
        group = np.searchsorted(np.quantile(truth, np.arange(1, count) / count), truth)
        levels = pd.Series(truth).groupby(group).mean().to_numpy()
    return ((float(level), group == k) for level, k in zip(levels, np.unique(group), strict=True))


def _figures(errors: Floats) -> dict[str, Any]:
    """Bias, SE and RMSE, with Monte Carlo errors by the delta method, which assume no normality."""
    n = len(errors)
    if n < 2:
        return {"n": n} | dict.fromkeys(("bias", "bias_mc", "se", "se_mc", "rmse", "rmse_mc"), np.nan)
    figures = {"n": n, "bias": errors.mean(), "bias_mc": errors.std(ddof=1) / n**0.5}
    for name, squares in (("se", (errors - errors.mean()) ** 2 * n / (n - 1)), ("rmse", errors**2)):
        root = squares.mean() ** 0.5
        figures |= {name: root, f"{name}_mc": squares.std(ddof=1) / n**0.5 / (2 * root) if root else 0.0}
    return figures


def _equivalence(theirs: Floats, ours: Floats, margin: float) -> dict[str, Any]:
    """Two one-sided paired t tests that the mean difference lies within ±margin (Schuirmann, 1987)."""
    from statsmodels.stats.weightstats import DescrStatsW, ttost_paired

    if len(ours) < 2:
        return {"n": len(ours)} | dict.fromkeys(("difference", "low", "high", "p"), np.nan)
    differences = DescrStatsW(theirs - ours)
    with np.errstate(divide="ignore", invalid="ignore"):  # identical scores have no variance
        p = ttost_paired(theirs, ours, -margin, margin)[0]
    low, high = differences.tconfint_mean(2 * LEVEL)
    return {"n": len(ours), "difference": differences.mean, "low": low, "high": high, "p": p}


def _adjusted(tests: pd.DataFrame) -> pd.DataFrame:
    """Holm's adjustment over the abilities of each method and engine."""
    from statsmodels.stats.multitest import multipletests

    families = tests["p"].fillna(1.0).groupby([tests["method"], tests["engine"]])
    holm = families.transform(lambda p: multipletests(p, method="holm")[1]).where(tests["p"].notna())
    return tests.assign(p_holm=holm, equivalent=holm < LEVEL)
