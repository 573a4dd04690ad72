"""mirt's calibration of the same answers, with our models, priors, anchors and grid, and its own starting values."""

from math import log
from typing import Any

import numpy as np
import pandas as pd

from pyirtbridge.calibration import REGRESSION_NAME, ItemPrior, Specification
from pyirtbridge.likelihood import point_masses
from pyirtbridge.priors import Normal, parse_call
from pyirtbridge.validation import CalibrationReply, CalibrationRequest, DifReply, DifRequest, Unsupported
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
_WITH_RESIDUAL_SD = {"TOL": 1e-6}  # its cycles crawl below that, when a latent regression estimates the SD
_FOR_DIF = {"TOL": 1e-6, "SE": False}  # a χ² settles long before the estimates do
TIMEOUT = 3600.0


def calibrate(request: CalibrationRequest) -> CalibrationReply:
    version, model = packages.require("mirt"), request.specification
    scales = _rating_scales(model)
    plan = _plan(model, scales)
    has_residual_sd = not model.covariates.empty and plan.query("name == 'COV_11'")["free"].any()
    arguments = TIGHT | (_WITH_RESIDUAL_SD if has_residual_sd else {}) | dict(request.arguments)
    doubts = [slip for name, slip in _SLIPS.items() if name in set(plan["prior"])]
    if has_residual_sd:
        doubts.append("mirt takes θ as observed in a latent regression, and misstates the residual SD's information")
    reply = session.call("calibration.R", "fit", {"job": _job(model, plan, arguments)}, timeout=TIMEOUT)
    found = reply.value
    priors_on_a = sum(prior.parameter == "a" for prior in model.parameters["prior"].dropna())
    return CalibrationReply(
        table=_estimates(model, plan, scales, found["value"], found["covariance"]),
        objective=found["objective"].item() + log(model.D) * priors_on_a,  # its densities are of the slope, D·a
        converged=bool(found["converged"].item()),
        iterations=int(found["iterations"].item()),
        version=version,
        call=r_call("multipleGroup" if len(model.latent_names) > 1 else "mirt", arguments),
        warnings=reply.warnings,
        doubtful_se=" and ".join(doubts),
        takes_theta_as_observed=not model.covariates.empty,
    )


def test_dif(request: DifRequest) -> DifReply:
    """`DIF` on a fit with the same anchors."""
    version, model = packages.require("mirt"), request.specification
    if model.parameters["prior"].notna().any():
        raise Unsupported("it gives no χ² under item priors. Leave them out, as with item_priors={'c': None}")
    if model.weights is not None:
        raise Unsupported("its DIF drops the weights. Repeat each row as often as it counts")
    if _rating_scales(model):
        raise Unsupported("its DIF cannot free the location of every rating scale item")
    arguments = TIGHT | _FOR_DIF | dict(request.arguments)
    numbers = {
        name: 1.0 + model.items.index.get_indexer(pd.Index(getattr(request, name))) for name in ("free", "items")
    }
    job = _job(model, _plan(model, []), arguments)
    reply = session.call("calibration.R", "test_dif", {"job": job, "wald": request.wald, **numbers}, timeout=TIMEOUT)
    table = pd.DataFrame(
        reply.value, index=list(request.items), columns=["likelihood_ratio", "wald", "df", "converged"]
    )
    return DifReply(table.astype({"converged": bool}), version, r_call("DIF", arguments), reply.warnings)


def _job(model: Specification, plan: pd.DataFrame, arguments: dict[str, Any]) -> dict[str, Any]:
    """mirt has a column for each of the responses' items, and a copy of its parameters for each group."""
    sources, first = np.unique(model.items["source"], return_index=True)
    answers = np.fmax.reduceat(model.answers.to_numpy(), first, axis=1)
    items, has_groups = model.items.iloc[first], len(model.latent_names) > 1
    if (pd.DataFrame(answers).nunique().to_numpy() < items["n_categories"]).any():
        raise Unsupported("an anchor or a rating scale item has an empty category, which it would close up")
    if has_groups and not model.covariates.empty:
        raise Unsupported("its multipleGroup takes no covariates. Make the groups a covariate")
    return {
        "answers": answers,
        "types": _types(model)[first],
        "categories": items["n_categories"].to_numpy(),
        "anchors": None if model.anchors is None else mirt_items(model.anchors),
        "anchored": sources[items["is_anchor"]] + 1,
        "group": model.group + 1 if has_groups else None,
        "covariates": None if model.covariates.empty else model.covariates.to_numpy(),
        "plan": {name: column.to_numpy() for name, column in _copies(model, plan).items()},
        "grid": _grid(model),
        "weights": None if model.weights is None else model.weights.to_numpy(),
        "arguments": arguments,
    }


def _copies(model: Specification, plan: pd.DataFrame) -> pd.DataFrame:
    """The plan with a row for each group that uses a parameter. The first of them, `is_original`, bears its prior."""
    answered = model.answers.notna().groupby(model.group).any()
    users = {item: np.flatnonzero(column) for item, column in answered.items()}
    users |= {name: np.array([group]) for group, name in enumerate(model.latent_names)}
    groups = [users.get(item, np.array([0])) for item in plan.index.get_level_values("item")]
    sizes = np.array([len(own) for own in groups])
    is_own = plan["free"] & (plan["equal"] < 0) & (sizes > 1)  # only DIF would set these apart
    equal = np.where(is_own, plan["equal"].max() + 1 + np.arange(len(plan)), plan["equal"])
    rows = np.repeat(np.arange(len(plan)), sizes)
    copies = plan.assign(equal=equal, is_own=is_own).iloc[rows].assign(group=np.concatenate(groups) + 1)
    is_original = np.diff(rows, prepend=-1) > 0
    return copies.assign(is_original=is_original, prior=copies["prior"].where(is_original, "none"))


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
    numbers = (model.items["source"] + 1).to_dict()
    latent_number, terms = max(numbers.values()) + 1, list(model.covariates)
    parameters = dict(zip(model.parameters.index, model.parameters.to_dict("records"), strict=True))
    for scale in scales:
        parameters = _with_shifts(parameters, scale, model.items["n_categories"].loc[scale[0]])
    rows = []
    for (item, name), row in parameters.items():
        is_given = row["fixed"] or row["equal"] >= 0 or item not in numbers
        if item == REGRESSION_NAME:
            name = f"F1_x{terms.index(name) + 1}"
        elif terms and name == "mean":
            name = "F1_(Intercept)"
        value = row["start"] ** 2 if name == "sd" else row["start"]
        rows.append(
            {
                "item": numbers.get(item, latent_number),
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
            table.loc[is_nominal_slope | plan["name"].str.match("MEAN_|F1_"), "estimate"] *= -1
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
    if not model.parameters.query("not fixed").index.isin(model.items.index, level="item").all():
        raise Unsupported("it estimates the latent distribution only on even nodes")
    nodes, log_weights = point_masses(model.latent, model.quadrature)
    return {"nodes": nodes, "weights": np.exp(log_weights - np.logaddexp.reduce(log_weights))}
