"""Confidence intervals: Wald's, and for items with asymptotes those of the profile likelihood."""

from statistics import NormalDist
from typing import Literal, get_args

import numpy as np
import pandas as pd

from pyirtbridge.arrays import Flags, Floats
from pyirtbridge.calibration.fitting import runaway
from pyirtbridge.calibration.item_priors import ItemPrior, PriorTerm
from pyirtbridge.calibration.item_sets import ItemSet
from pyirtbridge.calibration.latent import REGRESSION_NAME
from pyirtbridge.calibration.objective import Objective, Point
from pyirtbridge.calibration.optimiser import maximise
from pyirtbridge.calibration.solution import Solution
from pyirtbridge.errors import InputError, choose
from pyirtbridge.items import Form
from pyirtbridge.progress import progress

Interval = Literal["profile", "wald"]

PROFILE_WORK = 5e7  # answers × parameters, up to which such items are profiled unless told otherwise

_MOST_REFITS = 16
_NEAR = 0.05  # in the root of the deviance; one Newton step from there ends the search
_SLACK = 0.2  # the SD of the prior that moves a parameter, as a share of its distance from the estimate
_ASYMPTOTES, _SLOPES = ("c", "d"), ("a", "slope")  # as bank tables name them


def intervals(solution: Solution, level: float, form: Form, method: str | None) -> pd.DataFrame:
    z, estimates = NormalDist().inv_cdf((1 + level) / 2), solution.estimates(form)
    table = estimates.table.query("not fixed")
    names = np.array(solution.data.shape.names)
    skewed = {
        item: item_set
        for item_set in solution.parameters.item_sets
        if item_set.has_asymptotes
        for item in names[item_set.items]
    }
    is_skewed = table["item"].isin(skewed).to_numpy()
    ends, rows = _wald(table, z, is_skewed), np.flatnonzero(is_skewed & table["se"].notna())
    profiled = _method(solution, method) == "profile" and len(rows) > 0
    if profiled:
        covariance = np.nan_to_num(np.asarray(solution.covariance))
        with progress("Profiling", len(rows)) as advance:
            for k in rows:
                item, name, estimate, se = table.iloc[k][["item", "parameter", "estimate", "se"]]
                one = skewed[item].subset(names[skewed[item].items] == item)
                direction = (estimates.jacobian[[table.index[k]]] @ covariance)[0] / se**2
                for side, wald_offset in enumerate(np.clip(ends[:, k] - estimate, -z * se, z * se)):
                    ends[side, k] = _profile_end(solution.point, one, name, form, estimate, wald_offset, direction, z)
                advance(1)
    table = table.set_index(["item", "parameter"])[["estimate", "se"]].assign(lower=ends[0], upper=ends[1])
    table.attrs = {"level": level, "method": "profile" if profiled else "wald"}
    return table


def _method(solution: Solution, asked: str | None) -> str:
    if asked is None:
        work = solution.data.n_answered.sum() * solution.n_parameters
        return "profile" if solution.se == "observed" and solution.fit.converged and work <= PROFILE_WORK else "wald"
    method = choose("method", asked, get_args(Interval))
    if method == "profile" and (solution.se == "sandwich" or not solution.fit.converged):
        raise InputError("A profile needs a fit that converged, and cannot allow for sandwich SEs. Use method='wald'.")
    return method


def _wald(table: pd.DataFrame, z: float, is_skewed: Flags) -> Floats:
    """Those of an asymptote are made on the logit; those of the latent SD and a skewed item's slope, on the log."""
    x, name = table["estimate"].to_numpy(), table["parameter"].mask(table["item"] == REGRESSION_NAME)
    half = z * table["se"].to_numpy() * np.array([[-1.0], [1.0]])
    with np.errstate(all="ignore"):
        on_logit, on_log = 1 / (1 + (1 - x) / x * np.exp(-half / (x * (1 - x)))), x * np.exp(half / x)
    scales = name.isin(("sd", "residual_sd")) | (name.isin(_SLOPES) & is_skewed)
    return np.where(name.isin(_ASYMPTOTES), on_logit, np.where(scales, on_log, x + half))


def _profile_end(
    maximum: Point,
    item: ItemSet,
    name: str,
    form: Form,
    estimate: float,
    wald_offset: float,
    direction: Floats,
    z: float,
) -> float:
    """Where the objective, maximised over all other parameters, has fallen by z²/2. It is about `wald_offset` away.

    A tight normal prior moves the parameter outward. The refit then ends on the profile, whose slope there cancels
    the prior's, which gives Newton's next step. `direction` is how x moves with the parameter near the maximum.
    """
    objective, parameters = maximum.objective, maximum.objective.parameters
    limits, side = parameters.limits(maximum.values), np.sign(wald_offset)
    x, guess = maximum.x, (maximum.x + wald_offset * direction).clip(*limits)
    if objective.admits(guess).all() and objective.at(guess).log_posterior > maximum.log_posterior - z * z:
        x = guess
    lowest, highest = (0.0, 1.0) if name in _ASYMPTOTES else (-np.inf, np.inf)
    edge = highest if side > 0 else lowest
    inside, outside = 0.0, abs(edge - estimate)  # distances that bracket the end
    target, slope = abs(wald_offset), z * z / abs(wald_offset)
    for _ in range(_MOST_REFITS):
        sd = _SLACK * target / z
        centre = target + slope * sd**2
        priors = objective.priors.including(PriorTerm(ItemPrior(name, "normal", estimate + side * centre, sd), item))
        penalised = Objective(parameters, priors, objective.quadrature, objective.workers)
        point = maximise(penalised.at(x), limits, 2e-4, 200, lambda _: None).point
        value = item.columns(point.values[item.positions], form, parameters.D)[name][0]
        drop = maximum.log_posterior - point.log_likelihood - objective.log_prior(point.values)
        distance, root = side * (value - estimate), np.sqrt(2 * max(drop, 0))
        slope = max((centre - distance) / sd**2, 1e-12)
        target = distance + (z - root) * root / slope
        if abs(z - root) < _NEAR:
            return float(estimate + side * np.clip(target, inside, outside))
        steep = name in _SLOPES and side * value > 0 and runaway(point)[item.items[0]]
        if root < z and (steep or value == edge):
            break
        if root < z:  # a refit from beyond the end could stay on a lower ridge
            x, inside = point.x, max(inside, distance)
        else:
            outside = min(outside, distance)
        if not inside < target < min(outside, 3 * max(inside, abs(wald_offset))):
            target, slope = min((inside + outside) / 2, 3 * max(inside, abs(wald_offset))), 0.0
    return float(estimate + side * outside)
