"""mirt's calibration of the same answers, with our models, priors, anchors and grid, and its own starting values."""

from math import log
from typing import Any

import numpy as np
import pandas as pd

from pyirtbridge.calibration import LATENT_NAME, ItemPrior, Specification
from pyirtbridge.likelihood import point_masses
from pyirtbridge.priors import Normal, parse_call
from pyirtbridge.validation import CalibrationReply, CalibrationRequest, Unsupported
from r_comparison import packages, session
from r_comparison.engines.base import r_call
from r_comparison.parameters import item_types, mirt_items

TIGHT = {"TOL": 1e-8, "SE": True, "technical": {"NCYCLES": 20_000}}

_TYPES = {"Rasch": "2PL", "1PL": "2PL", "2PL": "2PL", "3PL": "3PL", "GRM": "graded", "PCM": "gpcm", "GPCM": "gpcm"}
_NAMES = {"slope": "a1", "c": "g", "mean": "MEAN_1", "sd": "COV_11"}  # and d, d1, d2, ... for the intercepts
_SLIPS = {
    "lnorm": "mirt's curvature of a lognormal prior has a term of the wrong sign",
    "expbeta": "mirt differentiates a beta prior by g, though its parameter is logit g",
}
_TIMEOUT = 3600.0


def calibrate(request: CalibrationRequest) -> CalibrationReply:
    version, model = packages.require("mirt"), request.specification
    if (model.answers.nunique() < model.items["n_categories"]).any():
        raise Unsupported("an anchor has an empty category, which it would close up")
    types, plan, arguments = _types(model), _plan(model), TIGHT | dict(request.arguments)
    reply = session.call(
        "calibration.R",
        "fit",
        {
            "answers": model.answers.to_numpy(),
            "types": types,
            "categories": model.items["n_categories"].to_numpy(),
            "anchors": None if model.anchors is None else mirt_items(model.anchors),
            "anchored": np.flatnonzero(model.items["is_anchor"]) + 1,
            "plan": {name: column.to_numpy() for name, column in plan.items()},
            "grid": _grid(model),
            "weights": None if model.weights is None else model.weights.to_numpy(),
            "arguments": arguments,
        },
        timeout=_TIMEOUT,
    )
    found = reply.value
    priors_on_a = sum(prior.parameter == "a" for prior in model.parameters["prior"].dropna())
    return CalibrationReply(
        table=_estimates(plan, found["value"], found["se"]),
        objective=found["objective"].item() + log(model.D) * priors_on_a,  # its densities are of the slope, D·a
        converged=bool(found["converged"].item()),
        iterations=int(found["iterations"].item()),
        version=version,
        call=r_call("mirt", arguments),
        warnings=reply.warnings,
        doubtful_se=" and ".join(slip for name, slip in _SLIPS.items() if name in set(plan["prior"])),
    )


def _types(model: Specification) -> np.ndarray:
    estimated = model.items.loc[~model.items["is_anchor"], "model"]
    if unknown := sorted(set(estimated) - _TYPES.keys()):
        raise Unsupported(f"it is not set up for the model {unknown[0]}")
    types = {item: _TYPES[name] for item, name in estimated.items()}
    if model.anchors is not None:
        types.update(zip(model.anchors.names, item_types(model.anchors), strict=True))
    return np.array([types[item] for item in model.items.index], dtype=object)


def _plan(model: Specification) -> pd.DataFrame:
    """For each parameter: mirt's item number and name, its constraint and prior, and a value unless mirt chooses it."""
    numbers = {item: number for number, item in enumerate([*model.items.index, LATENT_NAME], start=1)}
    rows = []
    for (item, name), row in zip(model.parameters.index, model.parameters.to_dict("records"), strict=True):
        is_given = row["fixed"] or row["equal"] >= 0 or item == LATENT_NAME
        value = row["start"] ** 2 if name == "sd" else row["start"]
        rows.append(
            {
                "item": numbers[item],
                "name": _NAMES.get(name, name.replace("intercept", "d")),
                "value": value if is_given else np.nan,
                "free": not row["fixed"],
                "equal": row["equal"],
                **_prior(row["prior"], model.D),
            }
        )
    return pd.DataFrame(rows, index=model.parameters.index)


def _estimates(plan: pd.DataFrame, values: np.ndarray, errors: np.ndarray) -> pd.DataFrame:
    """mirt gives the latent variance in place of the SD, and the SE of logit g in place of g's."""
    table = pd.DataFrame({"estimate": values, "se": errors}, index=plan.index)
    is_guessing, is_variance = plan["name"] == "g", plan["name"] == "COV_11"
    table.loc[is_guessing, "se"] *= table["estimate"] * (1 - table["estimate"])
    table.loc[is_variance, "estimate"] **= 0.5
    table.loc[is_variance, "se"] /= 2 * table["estimate"]
    return table


def _prior(prior: ItemPrior | None, D: float) -> dict[str, Any]:
    if prior is None:
        return {"prior": "none", "first": np.nan, "second": np.nan}
    first, second = prior.first, prior.second
    if prior.parameter == "b" or (prior.parameter, prior.family) == ("c", "normal"):
        raise Unsupported(f"it has no {prior.family} prior on {prior.parameter}")
    if prior.parameter == "a":
        first, second = (first + log(D), second) if prior.family == "lognormal" else (first * D, second * D)
    name = {"normal": "norm", "lognormal": "lnorm", "beta": "expbeta"}[prior.family]
    return {"prior": name, "first": first, "second": second}


def _grid(model: Specification) -> dict[str, Any]:
    match parse_call(model.quadrature):
        case ("even", numbers) if isinstance(model.latent, Normal):
            return {"even": numbers}
    if LATENT_NAME in model.parameters.query("not fixed").index.get_level_values("item"):
        raise Unsupported("it estimates the latent distribution only on even nodes")
    nodes, log_weights = point_masses(model.latent, model.quadrature)
    return {"nodes": nodes, "weights": np.exp(log_weights - np.logaddexp.reduce(log_weights))}
