"""Tests among people of equal score: Mantel and Haenszel's (1959), and Mantel's (1963) for ordered categories."""

from statistics import NormalDist

import numpy as np
import pandas as pd

from pyirtbridge.arrays import Flags, Floats, Ints
from pyirtbridge.calibration import PartialInvariance
from pyirtbridge.differential.findings import NEGLIGIBLE, Effect, Finding, Findings

_DELTA = -2.35  # ETS's delta scale, for each unit of the reference group's log odds ratio
_ETS_LEVEL = 0.05
_MODERATE_DELTA, _LARGE_DELTA = 1.0, 1.5
_MODERATE_SHARE, _LARGE_SHARE = 0.17, 0.25  # of a polytomous item's SD


def mantel_haenszel(baseline: PartialInvariance, anchors: Flags, studied: Flags) -> Findings:
    """People match if they answered the same anchors, and have the same score on those and the studied item.

    An item with a negative slope counts in reverse in that score.
    """
    data, population = baseline.data, baseline.data.population
    codes, tops, reverse = data.dense(), data.shape.n_categories - 1, baseline.reverse_keyed
    matching = anchors & data.is_ordered & (data.answered_by_group.sum(axis=0) > 1)
    points = np.where(reverse & (codes >= 0), tops.astype(np.int8) - codes, codes.clip(0))
    booklets = np.unique(np.packbits(codes[:, matching] >= 0, axis=1), axis=0, return_inverse=True)[1].ravel()
    matches = booklets * (tops.sum() + 1) + points[:, matching].sum(axis=1)

    findings = {}
    for item in np.flatnonzero(studied).tolist():
        if not data.is_ordered[item] or data.answered_by_group[:, item].sum() < 2:
            findings[item] = Finding(status="one_group" if data.is_ordered[item] else "nominal")
            continue
        people = codes[:, item] >= 0
        strata = pd.factorize((matches if matching[item] else matches + points[:, item])[people])[0]
        shape = strata.max() + 1, population.n_groups, tops[item] + 1
        cells = np.ravel_multi_index((strata, population.group[people], codes[people, item]), shape)
        counts = np.bincount(cells, data.weights[people], np.prod(shape)).reshape(shape)
        findings[item] = _finding(counts, population.reference)
    return findings


def _finding(counts: Floats, reference: int) -> Finding:
    """`counts` are [stratum, group, category]."""
    statistic, df = _statistic(counts)
    if not df:
        return Finding(status="no_matches")
    focal: Ints = np.delete(np.arange(counts.shape[1]), reference)
    effects = (_effect(counts[:, [reference, group]], group) for group in focal.tolist())
    return Finding(statistic, df, [effect for effect in effects if effect is not None])


def _statistic(counts: Floats) -> tuple[float, int]:
    """The χ² and df of equal mean scores (Landis, Heyman and Koch, 1978), with no continuity correction."""
    counts = counts[(counts.any(axis=2).sum(axis=1) > 1) & (counts.any(axis=1).sum(axis=1) > 1)]
    sizes, totals = counts.sum(axis=2), counts.sum(axis=(1, 2))
    points, shares = np.arange(counts.shape[2]), counts.sum(axis=1) / totals[:, None]
    means = shares @ points
    variances = (shares @ points**2 - means**2) * totals / (totals - 1)
    excess = (counts @ points).sum(axis=0) - means @ sizes
    covariance = np.diag(variances @ sizes) - (sizes.T * variances / totals) @ sizes
    spreads, axes = np.linalg.eigh(covariance)
    kept = spreads > 1e-9 * spreads.max()
    return float(((excess @ axes[:, kept]) ** 2 / spreads[kept]).sum()), int(kept.sum())


def _effect(pair: Floats, group: int) -> Effect | None:
    """The standardised mean difference (Dorans and Schmitt, 1991), and the ETS class. The reference group is first."""
    from statsmodels.stats.contingency_tables import StratifiedTable

    statistic, df = _statistic(pair)
    if not df:
        return None
    points, matched = np.arange(pair.shape[2]), pair[pair.sum(axis=2).min(axis=1) > 0]
    sizes = matched.sum(axis=2)
    effect = float(np.average(np.diff(matched @ points / sizes)[:, 0], weights=sizes[:, 1]))
    is_significant = statistic > NormalDist().inv_cdf(1 - _ETS_LEVEL / 2) ** 2
    delta = se = np.nan
    if len(points) == 2:
        with np.errstate(divide="ignore", invalid="ignore"):  # the odds ratio may be 0 or infinite
            table = StratifiedTable(matched[:, :, ::-1].transpose(1, 2, 0))
            delta, se = _DELTA * table.logodds_pooled, -_DELTA * table.logodds_pooled_se
        exceeds_moderate = np.isinf(delta) or abs(delta) - _MODERATE_DELTA > NormalDist().inv_cdf(1 - _ETS_LEVEL) * se
        is_moderate, is_large = abs(delta) >= _MODERATE_DELTA, abs(delta) >= _LARGE_DELTA and exceeds_moderate
    else:
        share = abs(effect) / np.sqrt(np.cov(points, aweights=pair.sum(axis=(0, 1)), ddof=0))
        is_moderate, is_large = share > _MODERATE_SHARE, share > _LARGE_SHARE
    ets = ("C" if is_large else "B") if is_significant and is_moderate else NEGLIGIBLE
    return Effect(group, effect, n_matched=sizes[:, 1].sum(), delta=delta, se_delta=se, ets=ets)
