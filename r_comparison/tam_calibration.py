"""TAM's calibration of the same answers, with our groups or covariates and our grid, and its own starting values."""

from typing import Any

import numpy as np
import pandas as pd

from pyirtbridge.calibration import REGRESSION_NAME, Specification
from pyirtbridge.priors import Normal, parse_call
from pyirtbridge.validation import CalibrationReply, CalibrationRequest, Unsupported
from r_comparison import packages, session
from r_comparison.calibration import TIMEOUT
from r_comparison.engines.base import r_call

TIGHT = {"conv": 1e-7, "convD": 1e-8, "convM": 1e-7, "maxiter": 20_000}

_FUNCTIONS = {"2PL": "tam.mml.2pl", "GPCM": "tam.mml.2pl", "Rasch": "tam.mml", "PCM": "tam.mml"}


def calibrate(request: CalibrationRequest) -> CalibrationReply:
    """The user's arguments go to `control`."""
    version, model = packages.require("TAM"), request.specification
    function, control = _function(model), TIGHT | dict(request.arguments)
    # Its first group sets the scale, and the others' means are the coefficients of indicators.
    order = [model.reference, *(k for k in range(len(model.latent_names)) if k != model.reference)]
    group = np.argsort(order)[model.group]
    terms = np.hstack([group[:, None] == np.arange(1, len(order)), model.covariates.to_numpy()]).astype(float)
    job = {
        "name": function,
        "answers": model.answers.to_numpy(),
        "group": group + 1 if len(order) > 1 else None,
        "terms": terms if terms.size else None,
        "weights": None if model.weights is None else model.weights.to_numpy(),
        "control": {"nodes": _nodes(model)} | control,
    }
    reply = session.call("tam_calibration.R", "fit", job, timeout=TIMEOUT)
    found, estimates = reply.value, {}
    for k, (item, count) in enumerate(model.items["n_categories"].items()):
        names = [name for name in model.parameters.loc[item].index if name != "slope"]
        estimates[item, "slope"] = found["slopes"][k]
        estimates |= {(item, name): value for name, value in zip(names, found["intercepts"][k, 1:count], strict=True)}
    means, coefficients = np.split(found["coefficients"], [len(order)])
    for k, mean, variance in zip(order, means, found["variances"], strict=True):
        estimates |= {(model.latent_names[k], "mean"): mean, (model.latent_names[k], "sd"): np.sqrt(variance)}
    estimates |= {(REGRESSION_NAME, term): value for term, value in zip(model.covariates, coefficients, strict=True)}
    iterations = int(found["iterations"].item())
    return CalibrationReply(
        table=pd.DataFrame({"estimate": pd.Series(estimates), "se": np.nan}),
        objective=found["objective"].item(),
        converged=iterations < control["maxiter"],
        iterations=iterations,
        version=version,
        call=r_call(function, {"control": control}),
        warnings=reply.warnings,
        doubtful_se="TAM takes each parameter's on its own, as if the others were known",
    )


def _function(model: Specification) -> str:
    if len(model.latent_names) > 1 and not model.covariates.empty:
        raise Unsupported("it misses the maximum when groups share coefficients. Make the groups a covariate")
    functions = {_FUNCTIONS.get(name) for name in model.items["model"]}
    if len(functions) > 1 or (function := functions.pop()) is None:
        raise Unsupported("it is set up for 2PL with GPCM items, and for Rasch with PCM items. Use mirt")
    parameters, has_slopes = model.parameters, function == "tam.mml.2pl"
    if model.anchors is not None or parameters["prior"].notna().any() or (parameters["equal"] >= 0).any():
        raise Unsupported("it is not set up for anchors, item priors or equal parameters. Use mirt")
    reference = model.latent_names[model.reference]
    usual = [(reference, "sd")] if has_slopes else [(item, "slope") for item in model.items.index]
    expected, fixed = dict.fromkeys(usual, 1.0) | {(reference, "mean"): 0.0}, parameters.query("fixed")["start"]
    if not isinstance(model.latent, Normal) or fixed.to_dict() != expected:
        raise Unsupported("it sets the scale by a mean of 0, and an SD or slopes of 1, and fixes no more. Use mirt")
    return function


def _nodes(model: Specification) -> Any:
    match parse_call(model.quadrature):
        case ("even", [low, high, count]):
            return np.linspace(low, high, int(count))
    raise Unsupported("it takes only even nodes")
