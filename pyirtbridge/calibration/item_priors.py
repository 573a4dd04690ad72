"""Priors on item parameters. Each is a density of the parameter that it names, as a bank table writes it."""

from collections.abc import Iterable, Mapping
from copy import copy
from dataclasses import dataclass
from functools import partial
from math import isfinite, lgamma, log, pi
from typing import Any, NamedTuple

import numpy as np

from pyirtbridge.arrays import Flags, Floats, number_text
from pyirtbridge.calibration.complex_step import difference_steps, differentiate
from pyirtbridge.calibration.item_sets import ItemSet
from pyirtbridge.calibration.parameters import Parameters
from pyirtbridge.calibration.per_item import given_by_name, per_item
from pyirtbridge.errors import InputError, choose, listed
from pyirtbridge.items import Model, Parameter
from pyirtbridge.priors import parse_call

DEFAULTS = {"c": "beta(5, 17)", "d": "beta(20, 2)"}  # each is worth 20 answers; the modes are 0.2 and 0.95

_FAMILIES = {
    "a": ("lognormal", "normal"),
    "slope": ("lognormal", "normal"),
    "b": ("normal",),
    "intercept": ("normal",),
    "c": ("beta", "normal"),
    "logit_c": ("normal",),
    "d": ("beta", "normal"),
    "logit_d": ("normal",),
}
_SAME_PARAMETER = (("a", "slope"), ("b", "intercept"), ("c", "logit_c"), ("d", "logit_d"))
_ROLES = {"a": "slope", "slope": "slope", "b": "location", "intercept": "location"}


@dataclass(frozen=True)
class ItemPrior:
    """normal(mean, sd), lognormal(mean, sd of the log) or beta(α, β) on one of the `_FAMILIES`."""

    parameter: str
    family: str
    first: float
    second: float

    @classmethod
    def parse(cls, parameter: str, text: Any) -> "ItemPrior":
        match parse_call(text):
            case (family, [first, second]) if family in _FAMILIES[parameter] and isfinite(first + second):
                is_proper = min(first, second) >= 1 if family == "beta" else second > 0
                if is_proper:
                    return cls(parameter, family, first, second)
        forms = {"beta": "beta(α, β) with both at least 1"}
        choices = " or ".join(forms.get(name, f"{name}(mean, sd)") for name in _FAMILIES[parameter])
        raise InputError(f"The prior on {parameter} is {text!r}. Give {choices}, with any SD above 0, or none.")

    def log_density(self, x: Any) -> Any:
        """For real or complex x. It is not finite where a real x is impossible."""
        first, second = self.first, self.second
        if self.family == "beta":
            rising = (first - 1) * np.log(x) if first > 1 else 0
            falling = (second - 1) * np.log(1 - x) if second > 1 else 0 * x
            return rising + falling + lgamma(first + second) - lgamma(first) - lgamma(second)
        if self.parameter.startswith("logit_"):
            x = np.log(x / (1 - x))
        if self.family == "lognormal":
            return self._log_normal_density(np.log(x)) - np.log(x)
        return self._log_normal_density(x)

    def _log_normal_density(self, x: Any) -> Any:
        mean, sd = self.first, self.second
        return -(((x - mean) / sd) ** 2) / 2 - log(2 * pi * sd**2) / 2

    def __str__(self) -> str:
        return f"{self.family}({number_text(self.first)}, {number_text(self.second)})"


class PriorTerm(NamedTuple):
    """One prior, and the items that have it."""

    prior: ItemPrior
    item_set: ItemSet

    def log_density(self, own: Any, D: float) -> Any:
        stem = self.prior.parameter.removeprefix("logit_")
        columns = self.item_set.columns(own, "threshold" if stem in ("a", "b") else "intercept", D)
        return sum(self.prior.log_density(x) for name, x in columns.items() if name.rstrip("0123456789") == stem)


class ItemPriors:
    """The log prior of a calibration. A fixed parameter has none, and a shared one has it once."""

    def __init__(self, stated: Mapping[str, Any] | None, parameters: Parameters) -> None:
        if not isinstance(stated, Mapping | None):
            raise InputError(
                f"item_priors is {stated!r}. Give a dict such as {{'a': 'lognormal(0, 0.5)'}}; "
                "{'c': None} switches off the default prior on guessing."
            )
        self.parameters, names = parameters, parameters.data.shape.names
        given = {choose("A key of item_priors", key, _FAMILIES): value for key, value in (stated or {}).items()}
        for one, other in _SAME_PARAMETER:
            if given.get(one) is not None and given.get(other) is not None:
                raise InputError(f"item_priors has both {one} and {other}, which are one parameter. Keep one.")
        for key, default in DEFAULTS.items():
            if f"logit_{key}" not in given:
                value = given.get(key, default)
                given[key] = {"*": default, **value} if isinstance(value, Mapping) else value

        self.terms: list[PriorTerm] = []
        for key, value in given.items():
            entries = per_item(f"The prior on {key}", value, names)
            texts = np.array([str(entry) for entry in entries], dtype=object)
            distinct = dict(zip(texts, entries, strict=True))
            priors = {text: ItemPrior.parse(key, entry) for text, entry in distinct.items() if text.lower() != "none"}
            takes_it = _items_that_estimate(key, parameters)
            terms = [
                PriorTerm(prior, item_set.subset(chosen))
                for item_set in parameters.item_sets
                for text, prior in priors.items()
                if (chosen := takes_it[item_set.items] & (texts[item_set.items] == text)).any()
            ]
            _check_nominal(priors.values(), terms, parameters)
            if priors and not terms and key in (stated or {}):
                raise InputError(f"item_priors has a prior on {key}, which no item here estimates. Remove it.")
            unable = {names[k] for k in np.flatnonzero(~takes_it) if texts[k] in priors}
            if idle := [name for name in given_by_name(value) if name in unable]:
                raise InputError(
                    f"item_priors has a prior on {key} for item {listed(idle)}, which estimates no {key} "
                    "of its own. Remove it."
                )
            self.terms += terms

    def including(self, term: PriorTerm) -> "ItemPriors":
        more = copy(self)
        more.terms = [*self.terms, term]
        return more

    def described(self) -> dict[str, str]:
        found: dict[str, dict[str, None]] = {}
        for prior, _ in self.terms:
            found.setdefault(prior.parameter, {})[str(prior)] = None
        return {parameter: " or ".join(texts) for parameter, texts in found.items()}

    def by_parameter(self) -> list[ItemPrior | None]:
        """The prior of each parameter, which may be stated in another form: on a for the slope, say."""
        found: list[ItemPrior | None] = [None] * len(self.parameters.start)
        for prior, item_set in self.terms:
            for parameter, positions in zip(item_set.parameters, item_set.positions, strict=True):
                if _is_about(prior.parameter, parameter, item_set.model):
                    for position in positions:
                        found[position] = prior
        return found

    def log_density(self, values: Floats) -> Floats:
        """For each item."""
        density = np.zeros(self.parameters.n_items)
        with np.errstate(divide="ignore", invalid="ignore"):
            for term in self.terms:
                density[term.item_set.items] += term.log_density(values[term.item_set.positions], self.parameters.D)
        return density

    def derivatives(self, values: Floats) -> tuple[Floats, Floats]:
        """The gradient, exactly, and the block-diagonal negative Hessian from its differences."""
        gradient, curvature = np.zeros(len(values)), self.parameters.matrices.zeros()
        for term in self.terms:
            own = values[term.item_set.positions]
            steps = difference_steps(own)
            # Along the second axis: the values as they are, then with each parameter moved in turn.
            moved = own[:, None] + steps[:, None] * np.eye(len(own), len(own) + 1, 1)[..., None]
            gradients = differentiate(partial(term.log_density, D=self.parameters.D), moved)
            gradient[term.item_set.positions] += gradients[:, 0]
            differences = ((gradients[:, :1] - gradients[:, 1:]) / steps).T
            curvature[term.item_set.blocks] += (differences + differences.swapaxes(1, 2)) / 2
        return gradient, curvature


def _check_nominal(priors: Iterable[ItemPrior], terms: list[PriorTerm], parameters: Parameters) -> None:
    """A nominal item has no a or b, and its slopes have either sign."""
    only_nominal = not any(item_set.model.has_ordered_categories for item_set in parameters.item_sets)
    unfit = [prior for prior in priors if only_nominal and parameters.item_sets and prior.parameter in ("a", "b")]
    unfit += [prior for prior, own in terms if prior.family == "lognormal" and not own.model.has_ordered_categories]
    if unfit:
        raise InputError(
            f"item_priors has {unfit[0]} on {unfit[0].parameter}, but a nominal item takes only a normal prior on "
            "slope or on intercept, such as {'slope': 'normal(0, 2)'}."
        )


def _is_about(key: str, parameter: Parameter, model: Model) -> bool:
    if key in ("a", "b") and not model.has_ordered_categories:
        return False
    return parameter.role == _ROLES[key] if key in _ROLES else parameter.name == key.removeprefix("logit_")


def _items_that_estimate(key: str, parameters: Parameters) -> Flags:
    """Of the items that share a parameter, only the first counts."""
    about = np.zeros(len(parameters.start), dtype=bool)
    for item_set in parameters.item_sets:
        rows = [_is_about(key, parameter, item_set.model) for parameter in item_set.parameters]
        about[item_set.positions[rows]] = True
    return parameters.items_with(about & np.isin(np.arange(len(about)), parameters.constraints.first))
