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

_TYPES = {
    **dict.fromkeys(("Rasch", "1PL", "2PL"), "2PL"),
    **dict.fromkeys(("PCM", "GPCM"), "gpcm"),
    **{"3PL": "3PL", "4PL": "4PL", "GRM": "graded", "RSM": "gpcmIRT", "NRM": "nominal"},
}
_NAMES = {"slope": "a1", "c": "g", "d": "u", "shift": "c", "mean": "MEAN_1", "sd": "COV_11"}
_STEMS = {"slope": "ak", "intercept": "d"}
_SLIPS = {
    "lnorm": "mirt's curvature of a lognormal prior has a term of the wrong sign",
    "expbeta": "mirt differentiates a beta prior by g, though its parameter is logit g",
}
_TIMEOUT = 3600.0


def calibrate(request: CalibrationRequest) -> CalibrationReply:
    version, model = packages.require("mirt"), request.specification
    if (model.answers.nunique() < model.items["n_categories"]).any():
        raise Unsupported("an anchor or a rating scale item has an empty category, which it would close up")
    scales = _rating_scales(model)
    types, plan, arguments = _types(model), _plan(model, scales), TIGHT | dict(request.arguments)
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
        table=_estimates(model, plan, scales, found["value"], found["covariance"]),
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
    priors = model.parameters["prior"].dropna()
    if any(prior.family == "beta" and estimated[item] == "4PL" for (item, _), prior in priors.items()):
        raise Unsupported(
            "it does not maximise under a 4PL item's beta priors. Calibrate with normal ones, such as "
            "item_priors={'logit_c': 'normal(-1.4, 1)', 'logit_d': 'normal(3, 1)'}"
        )
    if (model.items.loc[estimated.index[estimated == "NRM"], "n_categories"] == 2).any():
        raise Unsupported("its nominal items need three categories. Fit those with two as 2PL, which is the same model")
    types = {item: _TYPES[name] for item, name in estimated.items()}
    if model.anchors is not None:
        types.update(zip(model.anchors.names, item_types(model.anchors), strict=True))
    return np.array([types[item] for item in model.items.index], dtype=object)


def _rating_scales(model: Specification) -> list[pd.Index]:
    """The items of each rating scale."""
    located = model.parameters.query("parameter == 'b'")
    items = model.items.loc[located.index.get_level_values("item")]
    if (items["model"] != "RSM").any():
        raise Unsupported("it is not set up for blocks of items that share their steps")
    if located["prior"].notna().any():
        raise Unsupported("it has no prior on the location or the intercepts of a rating scale item")
    return [scale.index for _, scale in items.groupby("n_categories")]


def _plan(model: Specification, scales: list[pd.Index]) -> pd.DataFrame:
    """For each parameter: mirt's item number and name, its constraint and prior, and a value unless mirt chooses it."""
    numbers = {item: number for number, item in enumerate([*model.items.index, LATENT_NAME], start=1)}
    parameters = dict(zip(model.parameters.index, model.parameters.to_dict("records"), strict=True))
    for scale in scales:
        parameters = _with_shifts(parameters, scale, model.items["n_categories"].loc[scale[0]])
    rows = []
    for (item, name), row in parameters.items():
        is_given = row["fixed"] or row["equal"] >= 0 or item == LATENT_NAME
        value = row["start"] ** 2 if name == "sd" else row["start"]
        rows.append(
            {
                "item": numbers[item],
                "name": _mirt_name(name),
                "value": value if is_given else np.nan,
                "free": not row["fixed"],
                "equal": row["equal"],
                **_prior(row["prior"], model.D),
            }
        )
    return pd.DataFrame(rows, index=pd.MultiIndex.from_tuples(parameters, names=model.parameters.index.names))


def _mirt_name(name: str) -> str:
    stem = name.rstrip("0123456789")
    return _NAMES.get(name, _STEMS.get(stem, stem) + name[len(stem) :])


def _with_shifts(parameters: dict[Any, Any], scale: pd.Index, n_categories: int) -> dict[Any, Any]:
    """In place of b and t, mirt has thresholds that the scale shares, and a shift of each item's logits but one."""
    kept = {key: row for key, row in parameters.items() if key[0] not in scale or key[1] == "slope"}
    unused = 1 + max(row["equal"] for row in parameters.values())
    for item in scale:
        is_first = item == scale[0]
        kept[item, "shift"] = {"start": 0.0, "fixed": is_first, "equal": -1, "prior": None}
        for k in range(1, n_categories):
            equal = unused + k if len(scale) > 1 else -1
            kept[item, f"b{k}"] = {"start": k - n_categories / 2, "fixed": False, "equal": equal, "prior": None}
    return kept


def _estimates(
    model: Specification, plan: pd.DataFrame, scales: list[pd.Index], values: np.ndarray, covariance: np.ndarray
) -> pd.DataFrame:
    """mirt gives the latent variance in place of the SD, and the SEs of logit g and logit u in place of theirs."""
    table = pd.DataFrame({"estimate": values, "se": _roots(np.diag(covariance))}, index=plan.index)
    is_asymptote, is_variance = plan["name"].isin(["g", "u"]), plan["name"] == "COV_11"
    table.loc[is_asymptote, "se"] *= table["estimate"] * (1 - table["estimate"])
    table.loc[is_variance, "estimate"] **= 0.5
    table.loc[is_variance, "se"] /= 2 * table["estimate"]
    is_nominal_slope = plan["name"].str.startswith("ak")
    if model.anchors is None and (model.items["model"] == "NRM").all():  # either end of θ may be its high one
        is_symmetric = isinstance(model.latent, Normal) and model.latent.mean == 0
        if is_symmetric and np.sign(values[is_nominal_slope]).sum() < 0:
            table.loc[is_nominal_slope, "estimate"] *= -1
    located = []
    for item in (item for scale in scales for item in scale):
        count = model.items["n_categories"].loc[item] - 1
        own = plan.index.get_indexer(pd.Index([*((item, f"b{k + 1}") for k in range(count)), (item, "shift")]))
        to_ours = np.zeros((count, count + 1))  # b = mean threshold − shift/slope, and t = threshold − their mean
        to_ours[0] = [*[1 / count] * count, -1 / model.D]
        to_ours[1:, :count] = np.eye(count)[:-1] - 1 / count
        errors = _roots(np.diag(to_ours @ covariance[np.ix_(own, own)] @ to_ours.T))
        labels = pd.MultiIndex.from_product([[item], ["b", *(f"t{k}" for k in range(1, count))]])
        located.append(pd.DataFrame({"estimate": to_ours @ values[own], "se": errors}, index=labels))
    return pd.concat([table, *located])


def _roots(variances: np.ndarray) -> np.ndarray:
    return np.sqrt(np.where(variances > 0, variances, np.nan))


def _prior(prior: ItemPrior | None, D: float) -> dict[str, Any]:
    if prior is None:
        return {"prior": "none", "first": np.nan, "second": np.nan}
    first, second = prior.first, prior.second
    if prior.parameter == "b" or (prior.parameter in ("c", "d") and prior.family == "normal"):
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
