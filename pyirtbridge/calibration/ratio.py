"""The likelihood-ratio test of two calibrations."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from pyirtbridge.calibration.solution import Solution
from pyirtbridge.errors import InputError, listed
from pyirtbridge.items import MODELS
from pyirtbridge.priors import Histogram
from pyirtbridge.reporting import Bullets, Report, Result, Section, Table, counted

_LEVEL = 0.05


@dataclass(frozen=True, eq=False)
class LikelihoodRatio(Result):
    """`table` has a row for each fit, the smaller first."""

    statistic: float
    df: int
    p: float
    notes: tuple[str, ...]

    def report(self) -> Report:
        smaller, larger = self.table["model"]
        better = "fits better than" if self.p < _LEVEL else "does not fit significantly better than"
        verdict = (
            f"The larger model ({larger}) {better} the smaller ({smaller}): "
            f"χ² = {self.statistic:.2f}, df = {self.df}, p = {self.p:.3g}."
        )
        section = Section("Fits", [Table(self.table, digits=2), Bullets(self.notes)])
        return Report("Likelihood-ratio test", verdict, [section])


def likelihood_ratio(one: Solution, other: Solution) -> LikelihoodRatio:
    from scipy.special import chdtrc

    smaller, larger = fits = sorted((one, other), key=lambda fit: fit.n_parameters)
    if one.data.fingerprint != other.data.fingerprint:
        raise InputError("The two calibrations have different answers, items or weights. Fit both to the same data.")
    if not (df := larger.n_parameters - smaller.n_parameters):
        raise InputError(
            f"Both fits have {one.n_parameters} parameters, so neither holds the other. Compare their AIC."
        )
    if reason := _not_nested(smaller, larger):
        raise InputError(f"The fits are not nested: {reason}. Compare their AIC or BIC.")

    statistic = 2 * (larger.point.log_likelihood - smaller.point.log_likelihood)
    notes = []
    for name, edge in (("c", 0), ("d", 1)):
        if _items_with(name, larger) - _items_with(name, smaller):
            notes.append(f"{name} = {edge} lies on the edge of the larger model, so p is too large.")
    if any(fit.settings["item_priors"] for fit in fits):
        notes.append("A fit has priors, so it is not the maximum of the likelihood, and p is only a guide.")
    if any(fit.parameters.latent.penalties.any() for fit in fits):
        notes.append("An estimated histogram is smoothed, so p is only a guide; against a normal, it is too large.")
    if any(fit.diagnostics.problems for fit in fits):
        notes.append("A fit has problems (see its summary), so this test cannot be trusted.")
    if any(fit.data.weight_type == "sampling" for fit in fits):
        notes.append("Sampling weights are scaled to the effective sample size, so p is approximate.")
    table = pd.DataFrame(
        {
            "model": [_described(fit) for fit in fits],
            "parameters": [fit.n_parameters for fit in fits],
            "log_likelihood": [fit.point.log_likelihood for fit in fits],
            "aic": [fit.aic for fit in fits],
            "bic": [fit.bic for fit in fits],
        }
    )
    return LikelihoodRatio(statistic, df, float(chdtrc(df, max(statistic, 0))), tuple(notes), table=table)


def _described(solution: Solution) -> str:
    data, parts = solution.data, [" + ".join(solution.settings["model"])]
    counts = {"group": data.population.n_groups, "free item": len(data.free_items), "term": len(data.population.terms)}
    parts += [counted(count, noun) for noun, count in counts.items() if count > (1 if noun == "group" else 0)]
    return ", ".join([*parts, "histogram"] if solution.parameters.latent.penalties.any() else parts)


def _models(solution: Solution) -> dict[str, str]:
    """Each item's model, or an anchor's own, under one name for each."""
    data = solution.data.common
    items = zip(data.shape.names, data.response_models, data.shape.n_categories.tolist(), strict=True)
    return {name: MODELS[model].equivalent(n_categories) for name, model, n_categories in items}


def _items_with(parameter: str, solution: Solution) -> set[str]:
    table = solution.estimates("intercept").table
    return set(table.loc[table["parameter"] == parameter, "item"])


def _not_nested(smaller: Solution, larger: Solution) -> str | None:
    narrow, wide = _models(smaller), _models(larger)
    for name, model in narrow.items():
        if model != wide[name] and model not in MODELS[wide[name]].special_cases:
            return f"item {name!r} is {model} in the smaller and {wide[name]} in the larger"
    if (anchors := larger.data.anchors) is not None:
        first, second = (fit.coef("intercept").reindex(list(anchors.names)) for fit in (smaller, larger))
        if not first.dropna(axis=1, how="all").equals(second.dropna(axis=1, how="all")):
            return "the anchors of the larger have other parameters in the smaller"
    return _populations_not_nested(smaller, larger) or _distributions_not_nested(smaller, larger)


def _populations_not_nested(smaller: Solution, larger: Solution) -> str | None:
    narrow, wide, counts = smaller.data.population, larger.data.population, smaller.data.n_answered > 0
    if narrow.is_uniform:
        return None
    if not np.array_equal(smaller.data.common.pattern_keys(), larger.data.common.pattern_keys()):
        raise InputError("The two calibrations list their people in different orders. Fit both to the same table.")
    if len(np.unique((wide.group * narrow.n_groups + narrow.group)[counts])) > wide.n_groups:
        return "the groups of the larger are not those of the smaller, nor parts of them"
    if tied := [item for item in smaller.data.free_items if item not in larger.data.free_items]:
        return f"item {listed(tied)} is free only in the smaller"
    # The larger's terms are centred within its groups, so the smaller's must be too.
    terms = pd.DataFrame(narrow.covariates[counts])
    centred, basis = (terms - terms.groupby(wide.group[counts]).transform("mean")).to_numpy(), wide.covariates[counts]
    basis = basis - pd.DataFrame(basis).groupby(wide.group[counts]).transform("mean").to_numpy()
    if (lacking := (centred - basis @ np.linalg.lstsq(basis, centred)[0]).std(axis=0) > 1e-6).any():
        return f"the covariate {listed(np.array(narrow.terms)[lacking])} is only in the smaller"
    return None


def _distributions_not_nested(smaller: Solution, larger: Solution) -> str | None:
    """An estimated histogram holds a normal distribution, and one that can be rescaled holds any of its kind."""
    narrow, wide, parameters = smaller.parameters.latent, larger.parameters.latent, larger.parameters
    if narrow.penalties.any() and not wide.penalties.any():
        return "only the smaller estimates a histogram"
    if any(isinstance(fit.parameters.prior, Histogram) for fit in (smaller, larger)):
        nested = smaller.latent == larger.latent
    else:
        rescales = bool(parameters.constraints.estimated[wide.sds].all()) or parameters.estimates_every_slope
        nested = rescales or smaller.parameters.prior == parameters.prior or smaller.latent == larger.latent
    return None if nested else "the larger cannot take the latent distribution of the smaller"
