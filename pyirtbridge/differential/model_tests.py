"""The likelihood-ratio test (Thissen, Steinberg and Wainer, 1993) and the Wald test (Lord, 1980), with effects."""

from collections.abc import Sequence

import numpy as np

from pyirtbridge.arrays import Flags, Floats
from pyirtbridge.calibration import Freeing, PartialInvariance
from pyirtbridge.differential.findings import LIKELIHOOD_RATIO, WALD, Effect, Finding, Findings
from pyirtbridge.progress import progress

STATISTICS = {LIKELIHOOD_RATIO: Freeing.likelihood_ratio, WALD: Freeing.wald}

_Z = np.linspace(-6, 6, 241)
_MASSES = np.exp(-(_Z**2) / 2) / np.exp(-(_Z**2) / 2).sum()


def model_tests(baseline: PartialInvariance, studied: Flags, tests: Sequence[str]) -> dict[str, Findings]:
    """Each item is tested with the baseline's other free items free, and the rest as anchors."""
    found: dict[str, dict[int, Finding]] = {test: {} for test in tests}
    with progress("Testing items", int(studied.sum())) as advance:
        for item in np.flatnonzero(studied).tolist():
            obstacle = baseline.obstacle(item)
            freeing = None if obstacle else baseline.freeing(item)
            effects = [] if freeing is None else _effects(freeing)
            for test in tests:
                found[test][item] = _finding(freeing, test, effects) if freeing else Finding(status=str(obstacle))
            advance(1)
    return dict(found)


def _finding(freeing: Freeing, test: str, effects: list[Effect]) -> Finding:
    if not freeing.converged:
        return Finding(status="not_converged")
    if np.isnan(statistic := STATISTICS[test](freeing)):
        return Finding(effects=effects, status="no_se")
    return Finding(statistic, freeing.df, effects)


def expected_scores(freeing: Freeing, theta: Floats) -> Floats:
    """As [θ, group], for the groups that answered the item."""
    probabilities = freeing.versions().probabilities(theta)
    return probabilities @ np.arange(probabilities.shape[-1])


def _effects(freeing: Freeing) -> list[Effect]:
    """A focal group's expected score less the reference group's, averaged over the focal group's θ."""
    data, groups = freeing.free.data, freeing.groups.tolist()
    if data.population.reference not in groups or not data.is_ordered[freeing.item]:
        return []
    effects, reference = [], groups.index(data.population.reference)
    for column, (mean, sd) in enumerate(freeing.free.moments[groups]):
        if column != reference:
            scores = expected_scores(freeing, mean + sd * _Z)
            gaps = scores[:, column] - scores[:, reference]
            effects.append(Effect(groups[column], float(_MASSES @ gaps), float(_MASSES @ np.abs(gaps))))
    return effects
