"""The likelihood-ratio test of two calibrations."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

import pandas as pd

from pyirtbridge.calibration.parameters import LATENT, SLOPE
from pyirtbridge.errors import InputError
from pyirtbridge.priors import Normal
from pyirtbridge.reporting import Bullets, Report, Result, Section, Table

if TYPE_CHECKING:
    from pyirtbridge.calibration.result import Calibration
    from pyirtbridge.calibration.solution import Solution

_LEVEL = 0.05
_CONTAINS = {
    "1PL": {"Rasch"},
    "2PL": {"Rasch", "1PL"},
    "3PL": {"Rasch", "1PL", "2PL"},
    "GPCM": {"PCM"},
}
_OF_TWO_CATEGORIES = {"GRM": "2PL", "GPCM": "2PL", "PCM": "Rasch"}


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


def likelihood_ratio(one: Calibration, other: Calibration) -> LikelihoodRatio:
    from scipy.special import chdtrc

    smaller, larger = fits = sorted((one, other), key=lambda fit: fit.n_parameters)
    if one.solution.sample.fingerprint != other.solution.sample.fingerprint:
        raise InputError("The two calibrations have different answers, items or weights. Fit both to the same data.")
    if not (df := larger.n_parameters - smaller.n_parameters):
        raise InputError(
            f"Both fits have {one.n_parameters} parameters, so neither holds the other. Compare their AIC."
        )
    narrow, wide = _models(smaller.solution), _models(larger.solution)
    if reason := _not_nested(smaller, larger):
        raise InputError(f"The fits are not nested: {reason}. Compare their AIC or BIC.")

    statistic = 2 * (larger.log_likelihood - smaller.log_likelihood)
    cautions = {
        "c = 0 lies on the edge of the larger model, so p is too large.": any(
            wide[name] == "3PL" and model != "3PL" for name, model in narrow.items()
        ),
        "A fit has priors, so it is not the maximum of the likelihood, and p is only a guide.": any(
            fit.settings["item_priors"] for fit in fits
        ),
        "A fit has problems (see its summary), so this test cannot be trusted.": any(fit.problems for fit in fits),
        "Sampling weights are scaled to the effective sample size, so p is approximate.": any(
            fit.solution.sample.weight_type == "sampling" for fit in fits
        ),
    }
    table = pd.DataFrame(
        {
            "model": [" + ".join(fit.settings["model"]) for fit in fits],
            "parameters": [fit.n_parameters for fit in fits],
            **{name: [getattr(fit, name) for fit in fits] for name in ("log_likelihood", "aic", "bic")},
        }
    )
    notes = tuple(text for text, applies in cautions.items() if applies)
    return LikelihoodRatio(statistic, df, float(chdtrc(df, max(statistic, 0))), notes, table=table)


def _models(solution: Solution) -> dict[str, str]:
    """Each item's model, or an anchor's own, under one name for each."""
    table = solution.estimates("intercept").table
    named: dict[str, str] = dict(zip(table["item"], table["model"].replace("RSM", "PCM"), strict=True))
    shape = solution.sample.shape
    return {
        name: _OF_TWO_CATEGORIES.get(named[name], named[name]) if count == 2 else named[name]
        for name, count in zip(shape.names, shape.n_categories, strict=True)
    }


def _not_nested(smaller: Calibration, larger: Calibration) -> str | None:
    narrow, wide = _models(smaller.solution), _models(larger.solution)
    for name, model in narrow.items():
        if model != wide[name] and model not in _CONTAINS.get(wide[name], ()):
            return f"item {name!r} is {model} in the smaller and {wide[name]} in the larger"
    if (anchors := larger.solution.sample.anchors) is not None:
        first, second = (fit.coef("intercept").loc[list(anchors.names)] for fit in (smaller, larger))
        if not first.dropna(axis=1, how="all").equals(second.dropna(axis=1, how="all")):
            return "the anchors of the larger have other parameters in the smaller"
    free = larger.solution.parameters.free
    rescales = free[LATENT].any() or free[:LATENT, SLOPE].all()
    if smaller.latent != larger.latent and not (rescales and {type(smaller.latent), type(larger.latent)} == {Normal}):
        return "the larger cannot take the latent distribution of the smaller"
    return None
