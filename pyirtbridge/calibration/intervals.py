"""Confidence intervals: Wald's, and for 3PL items those of the profile likelihood."""

from statistics import NormalDist
from typing import Literal, get_args

import numpy as np
import pandas as pd

from pyirtbridge.arrays import Floats
from pyirtbridge.calibration.ascent import ascend
from pyirtbridge.calibration.fitting import runaway
from pyirtbridge.calibration.item_priors import ItemPrior, Term
from pyirtbridge.calibration.objective import Objective, Point
from pyirtbridge.calibration.parameters import Kind
from pyirtbridge.calibration.solution import Solution
from pyirtbridge.errors import InputError, choose
from pyirtbridge.items import Form
from pyirtbridge.progress import progress

Interval = Literal["profile", "wald"]

PROFILE_WORK = 5e7  # answers × parameters, up to which 3PL items are profiled unless told otherwise

_MOST_REFITS = 16
_NEAR = 0.05  # in the root of the deviance; one Newton step from there ends the search
_SLACK = 0.2  # the SD of the pull on a parameter, as a share of its distance from the estimate


def intervals(solution: Solution, level: float, form: Form, method: str | None) -> pd.DataFrame:
    z, estimates = NormalDist().inv_cdf((1 + level) / 2), solution.estimates(form)
    table = estimates.table.query("not fixed")
    ends, rows = _wald(table, z), np.flatnonzero((table["model"] == "3PL") & table["se"].notna())
    if profiled := _method(solution, method) == "profile" and len(rows):
        covariance = np.nan_to_num(np.asarray(solution.covariance))
        with progress("Profiling", len(rows)) as advance:
            for k in rows:
                item, name, estimate, se = table.iloc[k][["item", "parameter", "estimate", "se"]]
                kind = Kind("3PL", 2, solution.sample.shape.locate([item]))
                ridge = (estimates.jacobian[[table.index[k]]] @ covariance)[0] / se**2
                for side, reach in enumerate(np.clip(ends[:, k] - estimate, -z * se, z * se)):
                    ends[side, k] = _profile_end(solution.point, kind, name, form, estimate, reach, ridge, z)
                advance(1)
    table = table.set_index(["item", "parameter"])[["estimate", "se"]].assign(lower=ends[0], upper=ends[1])
    table.attrs = {"level": level, "method": "profile" if profiled else "wald"}
    return table


def _method(solution: Solution, asked: str | None) -> str:
    if asked is None:
        work = solution.sample.n_answered.sum() * len(solution.parameters)
        return "profile" if solution.se == "observed" and solution.fit.converged and work <= PROFILE_WORK else "wald"
    method = choose("method", asked, get_args(Interval))
    if method == "profile" and (solution.se == "sandwich" or not solution.fit.converged):
        raise InputError("A profile needs a fit that converged, and cannot allow for sandwich SEs. Use method='wald'.")
    return method


def _wald(table: pd.DataFrame, z: float) -> Floats:
    """c's are made on the logit. Those of the latent SD and a 3PL slope, whose SEs grow with them, on the log."""
    x, name = table["estimate"].to_numpy(), table["parameter"]
    half = z * table["se"].to_numpy() * np.array([[-1.0], [1.0]])
    with np.errstate(all="ignore"):
        on_logit, on_log = 1 / (1 + (1 - x) / x * np.exp(-half / (x * (1 - x)))), x * np.exp(half / x)
    scales = (name == "sd") | (name.isin(["a", "slope"]) & (table["model"] == "3PL"))
    return np.where(name == "c", on_logit, np.where(scales, on_log, x + half))


def _profile_end(
    top: Point, kind: Kind, name: str, form: Form, estimate: float, reach: float, ridge: Floats, z: float
) -> float:
    """Where the objective, maximised over all other parameters, has fallen by z²/2. It is about `reach` away.

    A tight prior pulls the parameter outward. The refit then ends on the profile, whose slope there equals the pull,
    which gives Newton's next step. `ridge` is how x moves with the parameter near the top.
    """
    objective, parameters = top.objective, top.objective.parameters
    limits, side = parameters.limits(top.values), np.sign(reach)
    x, guess = top.x, (top.x + reach * ridge).clip(*limits)
    if objective.admits(guess).all() and objective.at(guess).height > top.height - z * z:
        x = guess
    edge = (side + 1) / 2 if name == "c" else side * np.inf
    inside, outside = 0.0, abs(edge - estimate)  # distances that bracket the end
    aim, slope = abs(reach), z * z / abs(reach)
    for _ in range(_MOST_REFITS):
        sd = _SLACK * aim / z
        centre = aim + slope * sd**2
        pull = Term(ItemPrior(name, "normal", estimate + side * centre, sd), kind)
        pulled = Objective(parameters, objective.priors.including(pull), objective.quadrature, objective.workers)
        point = ascend(pulled.at(x), limits, 2e-4, 200, lambda _: None).point
        value = kind.columns(kind.slots(point.values), form, parameters.D)[name][0]
        fall = top.height - point.log_likelihood - objective.priors.log_density(point.values).sum()
        distance, root = side * (value - estimate), np.sqrt(2 * max(fall, 0))
        slope = max((centre - distance) / sd**2, 1e-12)
        aim = distance + (z - root) * root / slope
        if abs(z - root) < _NEAR:
            return float(estimate + side * np.clip(aim, inside, outside))
        steep = name in ("a", "slope") and side * value > 0 and runaway(parameters, point.values)[kind.items[0]]
        if root < z and (steep or value == edge):
            break
        if root < z:  # a refit from beyond the end could stay on a lower ridge
            x, inside = point.x, max(inside, distance)
        else:
            outside = min(outside, distance)
        if not inside < aim < min(outside, 3 * max(inside, abs(reach))):
            aim, slope = min((inside + outside) / 2, 3 * max(inside, abs(reach))), 0.0
    return float(estimate + side * outside)
