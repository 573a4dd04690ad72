"""Priors on item parameters. Each is a density of the parameter that it names, as a bank table writes it."""

from collections.abc import Mapping
from copy import copy
from dataclasses import dataclass
from math import isfinite, lgamma, log, pi
from typing import Any, NamedTuple

import numpy as np

from pyirtbridge.arrays import Floats, number_text
from pyirtbridge.calibration.parameters import SLOPE, Kind, Parameters, complex_steps, stepped
from pyirtbridge.calibration.sample import given_by_name, per_item
from pyirtbridge.errors import InputError, choose, listed
from pyirtbridge.priors import parse_call

DEFAULT_GUESSING = "beta(5, 17)"

_FAMILIES = {
    "a": ("lognormal", "normal"),
    "slope": ("lognormal", "normal"),
    "b": ("normal",),
    "intercept": ("normal",),
    "c": ("beta", "normal"),
    "logit_c": ("normal",),
}
_SAME_SLOT = (("a", "slope"), ("b", "intercept"), ("c", "logit_c"))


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
                if min(first, second) >= 1 if family == "beta" else second > 0:
                    return cls(parameter, family, first, second)
        forms = {"beta": "beta(α, β) with both at least 1"}
        choices = " or ".join(forms.get(name, f"{name}(mean, sd)") for name in _FAMILIES[parameter])
        raise InputError(f"The prior on {parameter} is {text!r}. Give {choices}, with any SD above 0, or none.")

    def log_density(self, x: Any) -> Any:
        """For real or complex x. It is not finite where a real x is impossible."""
        first, second = self.first, self.second
        if self.family == "beta":
            rising = (first - 1) * np.log(x) if first > 1 else 0
            return rising + (second - 1) * np.log(1 - x) + lgamma(first + second) - lgamma(first) - lgamma(second)
        if self.parameter == "logit_c":
            x = np.log(x / (1 - x))
        if lognormal := self.family == "lognormal":
            x = np.log(x)
        return -(((x - first) / second) ** 2) / 2 - log(2 * pi * second**2) / 2 - (x if lognormal else 0)

    def __str__(self) -> str:
        return f"{self.family}({number_text(self.first)}, {number_text(self.second)})"


class Term(NamedTuple):
    prior: ItemPrior
    kind: Kind  # of just the items that have it

    def log_density(self, slots: Any, D: float) -> Any:
        stem = self.prior.parameter.removeprefix("logit_")
        columns = self.kind.columns(slots, "threshold" if stem in ("a", "b") else "intercept", D)
        return sum(self.prior.log_density(x) for name, x in columns.items() if name.rstrip("0123456789") == stem)


class ItemPriors:
    """The log prior of a calibration. A fixed parameter has none, and a shared one has it once."""

    def __init__(self, stated: Mapping[str, Any] | None, parameters: Parameters) -> None:
        if not isinstance(stated, Mapping | None):
            raise InputError(
                f"item_priors is {stated!r}. Give a dict such as {{'a': 'lognormal(0, 0.5)'}}; "
                "{'c': None} switches off the default prior on guessing."
            )
        self.D, names = parameters.D, parameters.sample.shape.names
        given = {choose("A key of item_priors", key, _FAMILIES): value for key, value in (stated or {}).items()}
        for one, other in _SAME_SLOT:
            if given.get(one) is not None and given.get(other) is not None:
                raise InputError(f"item_priors has both {one} and {other}, which are one parameter. Keep one.")
        if "logit_c" not in given:
            guessing = given.get("c", DEFAULT_GUESSING)
            given["c"] = {"*": DEFAULT_GUESSING, **guessing} if isinstance(guessing, Mapping) else guessing

        self.terms: list[Term] = []
        for parameter, value in given.items():
            texts = per_item(f"The prior on {parameter}", value, names)
            priors = {str(text): ItemPrior.parse(parameter, text) for text in texts if str(text).lower() != "none"}
            terms = [
                Term(prior, Kind(kind.name, kind.n_categories, np.array(items)))
                for kind in parameters.kinds
                for text, prior in priors.items()
                if (items := [k for k in _having(parameter, kind, parameters) if str(texts[k]) == text])
            ]
            if priors and not terms and parameter in (stated or {}):
                raise InputError(f"item_priors has a prior on {parameter}, which no item here estimates. Remove it.")
            able = {names[k] for kind in parameters.kinds for k in _having(parameter, kind, parameters)}
            unable = {name for name, text in zip(names, texts, strict=True) if str(text) in priors} - able
            if idle := [name for name in given_by_name(value) if name in unable]:
                raise InputError(
                    f"item_priors has a prior on {parameter} for item {listed(idle)}, which estimates no {parameter} "
                    "of its own. Remove it."
                )
            self.terms += terms

    def including(self, term: Term) -> "ItemPriors":
        more = copy(self)
        more.terms = [*self.terms, term]
        return more

    def described(self) -> dict[str, str]:
        found: dict[str, dict[str, None]] = {}
        for prior, _ in self.terms:
            found.setdefault(prior.parameter, {})[str(prior)] = None
        return {parameter: " or ".join(texts) for parameter, texts in found.items()}

    def log_density(self, values: Floats) -> Floats:
        """For each row."""
        density = np.zeros(len(values))
        with np.errstate(divide="ignore", invalid="ignore"):
            for term in self.terms:
                density[term.kind.items] += term.log_density(term.kind.slots(values), self.D)
        return density

    def derivatives(self, values: Floats) -> tuple[Floats, Floats]:
        """The gradient [row, slot], exactly, and the negative Hessian [row, slot, slot] from its differences."""
        gradient, curvature = np.zeros(values.shape), np.zeros((*values.shape, values.shape[1]))
        for term in self.terms:
            slots, items, width = term.kind.slots(values), term.kind.items, term.kind.width
            steps = 1e-7 * (np.abs(slots) + 0.01)
            moved = slots[:, None] + steps[:, None] * np.eye(width, width + 1, 1)[..., None]
            slopes = stepped(term.log_density(complex_steps(moved), self.D))
            gradient[items, :width] += slopes[:, 0].T
            bend = ((slopes[:, :1] - slopes[:, 1:]) / steps).T
            curvature[items, :width, :width] += (bend + bend.swapaxes(1, 2)) / 2
        return gradient, curvature


def _having(parameter: str, kind: Kind, parameters: Parameters) -> list[int]:
    if parameter in ("c", "logit_c") and kind.name != "3PL":
        return []
    if parameter in ("a", "slope"):
        items = kind.items[parameters.free[kind.items, SLOPE]]
        return (items[:1] if kind.name == "1PL" else items).tolist()
    return kind.items.tolist()
