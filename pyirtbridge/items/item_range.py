"""The range of θ that some items cover, from their logits."""

from collections.abc import Sequence

import numpy as np

from pyirtbridge.arrays import Floats
from pyirtbridge.items.families import DivideByTotal
from pyirtbridge.items.models import MODELS

_LEAST_MARGIN = 5.0  # so that a bank of similar items still spans the standard scale


def thresholds_of(models: Sequence[str], all_slopes: Floats, all_intercepts: Floats) -> Floats:
    """Each item's b or thresholds, padded with NaN. A nominal item has one: where its two end categories cross."""
    slopes, intercepts = all_slopes[:, 1:].copy(), all_intercepts[:, 1:].copy()
    if adjacent := [k for k, model in enumerate(models) if MODELS[model].family is DivideByTotal]:
        slopes[adjacent], intercepts[adjacent] = np.diff(all_slopes[adjacent]), np.diff(all_intercepts[adjacent])
    for item in [k for k in adjacent if models[k] == "NRM"]:
        ends = [np.nanargmin(all_slopes[item]), np.nanargmax(all_slopes[item])]
        slopes[item], intercepts[item] = np.diff(all_slopes[item, ends]), np.nan
        intercepts[item, :1] = np.diff(all_intercepts[item, ends])
    return -intercepts / slopes


def quartiles_of(thresholds: Floats) -> list[float]:
    """The three quartiles of all the thresholds. The remote b of a few flat items does not move them."""
    ordered = np.sort(thresholds[np.isfinite(thresholds)])
    places = (len(ordered) - 1) * np.array([0.25, 0.5, 0.75])
    return list(map(float, np.interp(places, np.arange(len(ordered)), ordered)))


def meets_range(quartiles: Sequence[float], low: float, high: float) -> bool:
    """The range is the middle half of the thresholds, widened on each side by its own width, and by 5 at least."""
    first, _, third = quartiles
    margin = max(third - first, _LEAST_MARGIN)
    return low <= third + margin and first - margin <= high
