"""What the fixed parameters say about the scale of θ, and a start on that scale that meets every constraint."""

from typing import Any

import numpy as np

from pyirtbridge.arrays import Flags, Floats
from pyirtbridge.calibration.complex_step import differentiate
from pyirtbridge.calibration.constraints import Constraints
from pyirtbridge.calibration.data import CalibrationData
from pyirtbridge.calibration.item_sets import ItemSet
from pyirtbridge.calibration.latent import Distribution
from pyirtbridge.calibration.layout import ItemLayout
from pyirtbridge.errors import InputError, listed
from pyirtbridge.items import latent_of
from pyirtbridge.priors import Normal

_MARGIN = 0.05  # by which a start that had to be moved aims to keep its thresholds, or its asymptotes, apart
_MOST_MOVES = 500


def starting_latent(
    data: CalibrationData, layout: ItemLayout, prior: Distribution | None, D: float
) -> tuple[Distribution, dict[str, bool]]:
    """Where every group starts, and what of the reference group is estimated: whatever fixed values identify.

    A fixed location stays as it is only if θ is stretched about one point: a threshold's own value, or 0 for an
    intercept. So one such point sets the origin, and two also set the unit, as does a slope or a step other than 0.
    """
    if prior is not None:
        return prior, {"mean": False, "sd": False}
    if data.anchors is not None:
        stated = latent_of(data.anchors, "prior (--prior)")
        return stated if isinstance(stated, Normal) else Normal(), {"mean": True, "sd": True}
    fixed, kinds = layout.fixed, np.empty(len(layout.fixed), dtype="U9")
    for item_set in layout.item_sets:
        for parameter, positions in zip(item_set.parameters, item_set.positions, strict=True):
            kinds[positions] = "intercept" if parameter.name.startswith("intercept") else parameter.role
    kinds[np.isnan(fixed)] = ""
    slopes, steps = ((kinds == kind) & (fixed != 0) for kind in ("slope", "step"))
    thresholds, locations = kinds == "location", np.isin(kinds, ("location", "intercept"))
    n_points = len(np.unique(np.where(thresholds, fixed, 0.0)[locations]))
    is_estimated = {"mean": n_points > 0, "sd": bool(n_points > 1 or slopes.any() or steps.any())}
    if not any(is_estimated.values()):
        return Normal(), is_estimated

    standard, sd = _model_starts(data, layout, 0.0, 1.0, 1.0, follow_slopes=False), 1.0
    if slopes.any():
        sd = float(np.median(np.abs(standard[slopes] / fixed[slopes])))
    elif steps.any():
        sd = float(np.abs(fixed[steps]).sum() / max(np.abs(standard[steps]).sum(), 0.1))
    elif len(np.unique(fixed[thresholds])) > 1:
        sd = float(np.ptp(fixed[thresholds]) / max(np.ptp(standard[thresholds]), 0.1))
    if not locations.any():
        return Normal(0, sd), is_estimated
    at_zero, at_one = (_model_starts(data, layout, mean, sd, D)[locations] for mean in (0.0, 1.0))
    mean = np.linalg.lstsq((at_one - at_zero)[:, None], fixed[locations] - at_zero)[0][0]
    return Normal(float(mean), sd), is_estimated


def starting_items(data: CalibrationData, layout: ItemLayout, latent: Distribution, D: float) -> Floats:
    """The models' own starts, with the fixed values, and one value for each equal set."""
    values, is_fixed = _model_starts(data, layout, latent.mean, latent.sd, D), ~np.isnan(layout.fixed)
    constraints = Constraints(np.where(is_fixed, layout.fixed, values), is_fixed, layout.equal)
    x = constraints.summed(values) / constraints.n_sharing
    for _ in range(_MOST_MOVES):
        values, moves, invalid = constraints.values(x), np.zeros(len(values)), np.zeros(len(data.shape), dtype=bool)
        for item_set in layout.item_sets:
            invalid[item_set.items] = ~np.asarray(item_set.model.is_valid(item_set.by_name(values[item_set.positions])))
        if not invalid.any():
            return values
        for item_set in layout.item_sets:
            moves[item_set.positions] = _towards_valid(item_set, values, is_fixed)
        if not moves.any():
            break
        x += constraints.summed(moves) / np.maximum(constraints.summed(moves != 0), 1) / 2
    raise InputError(
        f"The constraints leave a category of item {listed(np.array(data.shape.names)[invalid])} no probability. "
        "c must lie below d. A graded item's thresholds and steps must ascend, unless its slope is fixed below 0, "
        "and its intercepts must descend. Correct the fixed values."
    )


def _model_starts(
    data: CalibrationData, layout: ItemLayout, mean: float, sd: float, D: float, *, follow_slopes: bool = True
) -> Floats:
    """An item whose slope the user fixed starts as if θ had the SD at which its model would choose that slope."""
    values = np.zeros(len(layout.fixed))
    for item_set in layout.item_sets:
        counts = data.counts[item_set.items, : item_set.n_categories].T
        counts = np.where(counts > 0, counts, data.mean_weight / 2)
        start = item_set.model.start(counts, mean, sd, D)
        slopes: Any = item_set.by_name(layout.fixed[item_set.positions]).get("slope", np.nan)
        if follow_slopes and item_set.model.slope != "fixed" and not np.isnan(slopes).all():
            sds: Any = np.where(np.isnan(slopes), sd, sd * start["slope"] / slopes)
            start = item_set.model.start(counts, mean, sds, D)
        item_set.assign(values, start)
    return values


def _towards_valid(item_set: ItemSet, values: Floats, is_fixed: Flags) -> Floats:
    """The sum of the shortest moves, with the slopes as they are, that would each restore one margin."""

    def margins(own: Any) -> Any:
        return np.array(item_set.model.margins(item_set.by_name(own))).reshape(-1, *own.shape[1:])

    own = values[item_set.positions]
    movable = ~is_fixed[item_set.positions] & np.array([[each.role != "slope"] for each in item_set.parameters])
    gradients = differentiate(margins, own) * movable  # [margin, parameter, item]
    lengths = np.maximum(_MARGIN - margins(own), 0) / np.maximum((gradients**2).sum(axis=1), 1e-30)
    return np.asarray((lengths[:, None] * gradients).sum(axis=0))
