"""mirt's calibration of the same answers, with our models, priors, anchors and grid, and its own starting values."""

from math import log
from typing import Any

import numpy as np
import pandas as pd

from pyirtbridge.calibration import GUESSING, LATENT, SD, SLOPE, ItemPrior, Kind, Solution
from pyirtbridge.priors import Normal, parse_call
from pyirtbridge.validation import CalibrationReply, CalibrationRequest, Unsupported
from r_comparison import packages, session
from r_comparison.engines.base import r_call
from r_comparison.parameters import item_types, mirt_items

TIGHT = {"TOL": 1e-8, "SE": True, "technical": {"NCYCLES": 20_000}}

_TYPES = {"3PL": "3PL", "GRM": "graded", "PCM": "gpcm", "GPCM": "gpcm"}
_SLIPS = {
    "lnorm": "mirt's curvature of a lognormal prior has a term of the wrong sign",
    "expbeta": "mirt differentiates a beta prior by g, though its parameter is logit g",
}
_TIMEOUT = 3600.0


def calibrate(request: CalibrationRequest) -> CalibrationReply:
    version, solution = packages.require("mirt"), request.calibration.solution
    sample, parameters = solution.sample, solution.parameters
    if (sample.counts > 0).sum() < sample.shape.n_categories.sum():
        raise Unsupported("an anchor has an empty category, which it would close up")
    plan, arguments = _plan(solution), TIGHT | dict(request.arguments)
    types = np.array([_TYPES.get(model, "2PL") for model in sample.models], dtype=object)
    types[parameters.anchored] = [] if sample.anchors is None else item_types(sample.anchors)
    codes, counted = sample.dense(), sample.n_answered > 0
    reply = session.call(
        "calibration.R",
        "fit",
        {
            "answers": np.where(codes < 0, np.nan, codes)[counted],
            "types": types,
            "categories": sample.shape.n_categories,
            "anchors": None if sample.anchors is None else mirt_items(sample.anchors),
            "anchored": parameters.anchored + 1,
            "plan": {name: column.to_numpy() for name, column in plan.items()},
            "shared": parameters.sharing + 1,
            "grid": _grid(solution),
            "weights": sample.weights[counted] if request.calibration.settings["weighted"] else None,
            "arguments": arguments,
        },
        timeout=_TIMEOUT,
    )
    found, place = reply.value, (plan["item"] - 1, plan["slot"])
    values, se = solution.values.copy(), np.full(solution.values.shape, np.nan)
    values[place], se[place] = found["value"], found["se"]
    guessing = np.append(sample.models, "") == "3PL"
    se[guessing, GUESSING] *= values[guessing, GUESSING] * (1 - values[guessing, GUESSING])  # it is of the logit
    values[LATENT, SD] **= 0.5
    se[LATENT, SD] /= 2 * values[LATENT, SD]
    on_a = sum(len(kind.items) for prior, kind in solution.point.objective.priors.terms if prior.parameter == "a")
    return CalibrationReply(
        values,
        se,
        found["objective"].item() + log(parameters.D) * on_a,  # its densities are of the slope, D·a
        bool(found["converged"].item()),
        int(found["iterations"].item()),
        version,
        r_call("mirt", arguments),
        reply.warnings,
        " and ".join(slip for name, slip in _SLIPS.items() if name in set(plan["prior"])),
    )


def _names(kind: Kind) -> list[str]:
    if kind.name not in ("GRM", "PCM", "GPCM"):
        return ["a1", "d", "g"][: kind.width]
    return ["a1", *(f"d{k}" for k in range(1, kind.n_categories))]


def _plan(solution: Solution) -> pd.DataFrame:
    """For each slot: mirt's name for it, whether it is free, its value unless mirt is to choose a start, its prior."""
    parameters, last = solution.parameters, len(solution.values) - 1
    start = parameters.start
    rows: dict[tuple[int, int], dict[str, Any]] = {
        (item, slot): {"name": name, "value": np.nan}
        for kind in parameters.kinds
        for item in kind.items.tolist()
        for slot, name in enumerate(_names(kind))
    }
    for (item, slot), row in rows.items():
        if slot == SLOPE and (not parameters.free[item, slot] or item in parameters.sharing):
            row["value"] = start[item, slot]
    rows[last, 0] = {"name": "MEAN_1", "value": start[LATENT, 0]}
    rows[last, SD] = {"name": "COV_11", "value": start[LATENT, SD] ** 2}
    for (item, slot), row in rows.items():
        row |= {"item": item + 1, "slot": slot, "free": parameters.free[item, slot]}
        row |= {"prior": "none", "first": np.nan, "second": np.nan}
    for prior, kind in solution.point.objective.priors.terms:
        slots = {"a": [SLOPE], "slope": [SLOPE], "intercept": range(1, kind.n_categories)}
        for item in kind.items.tolist():
            for slot in slots.get(prior.parameter, [GUESSING]):
                rows[item, slot] |= _prior(prior, parameters.D)
    return pd.DataFrame(rows.values())


def _prior(prior: ItemPrior, D: float) -> dict[str, Any]:
    first, second = prior.first, prior.second
    if prior.parameter == "b" or (prior.parameter, prior.family) == ("c", "normal"):
        raise Unsupported(f"it has no {prior.family} prior on {prior.parameter}")
    if prior.parameter == "a":
        first, second = (first + log(D), second) if prior.family == "lognormal" else (first * D, second * D)
    name = {"normal": "norm", "lognormal": "lnorm", "beta": "expbeta"}[prior.family]
    return {"prior": name, "first": first, "second": second}


def _grid(solution: Solution) -> dict[str, Any]:
    objective = solution.point.objective
    match parse_call(objective.quadrature):
        case ("even", numbers) if isinstance(solution.latent, Normal):
            return {"even": numbers}
    if solution.parameters.free[LATENT].any():
        raise Unsupported("it estimates the latent distribution only on even nodes")
    own = slice(objective.n_nodes)
    return {"nodes": objective.nodes[own], "weights": np.exp(solution.point.grid.log_weights[own])}
