"""The design of an adaptive test: every choice, checked once, and its form as a file."""

from __future__ import annotations

import json
import tomllib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Any, Literal

import numpy as np

from pyirtbridge.arguments import checked
from pyirtbridge.arrays import finite, is_number, positive, require, share, whole
from pyirtbridge.cat.estimation import BAYESIAN_RULES, INFINITE_RULES, LIKELIHOODS, Estimator
from pyirtbridge.cat.exposure import CONTROLS
from pyirtbridge.cat.selection import RULES, Rule
from pyirtbridge.errors import InputError, choose, suggestion
from pyirtbridge.files import PathLike, write_text
from pyirtbridge.items import ItemBank, item_name, latent_of, prior_for
from pyirtbridge.likelihood import Estimates, Pair, Quadrature
from pyirtbridge.priors import Histogram, Jeffreys, Prior, Uniform, as_prior
from pyirtbridge.responses import Patterns
from pyirtbridge.scoring import BAYESIAN, CONVENTIONS, MEANS, METHODS, TUNING, Settings, checked_bounds, resolve

Infinite = Literal["dodd", "truncated_normal", "fixed_step", "map", "eap", "fictitious"]
Exposure = Literal["progressive", "progressive_catr", "proportional", "randomesque"]

_COUNTS = ("length", "min_length", "candidates", "sitting")
_AMOUNTS = ("target_se", "min_information", "step_size", "acceleration", "tuning")


@checked
@dataclass(frozen=True, kw_only=True, repr=False)
class Design:
    """How an adaptive test starts, estimates, selects and stops. `docs/adaptive.md` gives each rule's formula.

    Stopping (the first rule that is met ends the test, as does running out of items):
        length, min_length: the most and the fewest items.
        target_se: stop when the interim SE is at most this.
        cut, confidence: stop when no cut score lies in the interval θ ± z·SE.
        min_information: stop when no remaining item has more information than this.

    Start:
        start: θ before any answer, or the distribution to draw it from, such as "uniform(-0.4, 0.4)". The
            default is the prior's mean.
        start_items: the names of items that everyone gets first.

    Estimates:
        interim, final: any method of `score`, which also explains prior, se, bounds, quadrature, tuning and like.
        infinite: what replaces an infinite interim estimate. The default is Dodd's rule, or the bounds if
            there are any. `step_size` is the size of "fixed_step".
        fictitious: whether every ML estimate includes the paper's two items, b = −4 right and b = 4 wrong.
            infinite="fictitious" is the same with no other rule.

    Selection:
        selection: the name of a rule, or a function from a `State` to merits as [person, item].
        exposure: a random element in the choice. Randomesque draws among the best `candidates`, and
            `acceleration` bends catR's schedule.
        max_rate: the largest share of people who may see an item. A simulation tests `sitting` people at once.
        content: each content area's share of the test, by the bank's column `content_column`. A test meets
            the shares if every area's count is less than one item from its share of that test's length.
    """

    length: int | None = None
    min_length: int = 1
    target_se: float | None = None
    cut: Any = None
    confidence: float = 0.95
    min_information: float | None = None
    start: Any = None
    start_items: Sequence[str] = ()
    interim: str = "eap"
    final: str = "eap"
    infinite: Infinite | str | None = None
    step_size: float = 0.7
    fictitious: bool = False
    selection: str | Rule = field(default="information", hash=False)
    exposure: Exposure | str | None = None
    candidates: int = 5
    acceleration: float = 1.0
    max_rate: float | None = None
    sitting: int = 100
    content: Mapping[Any, float] | None = field(default=None, hash=False)
    content_column: str = "content"
    prior: Any = None
    se: str | None = None
    bounds: Pair | None = None
    quadrature: Any = None
    tuning: float | None = None
    like: str | None = None

    def __post_init__(self) -> None:
        for name, read in _READERS.items():
            if (value := getattr(self, name)) is not None or getattr(Design, name) is not None:
                object.__setattr__(self, name, read(name, value))
        if not (self.length or self.target_se or self.cut or self.min_information):
            raise InputError("The design has no stopping rule. Give length, target_se, cut or min_information.")
        for name, least in (("min_length", self.min_length), ("start_items", len(self.start_items))):
            if self.length is not None and least > self.length:
                raise InputError(f"{name} asks for {least} items, but length is {self.length}. Make them agree.")
        if self.exposure not in (None, "randomesque"):
            if self.selection == "nearest_b":
                raise InputError(f"{self.exposure} weighs information, not distance from b. Use randomesque.")
            if not (self.length or (self.target_se and self.exposure != "progressive")):
                raise InputError(f"The schedule of {self.exposure} follows the test's length. Give length.")
        self._refuse_unused()

    def _refuse_unused(self) -> None:
        methods = {self.interim, self.final}
        for name, used, needs in (
            ("confidence", self.cut, "cut"),
            ("step_size", self.infinite == "fixed_step", "infinite='fixed_step'"),
            ("candidates", self.exposure == "randomesque", "exposure='randomesque'"),
            ("acceleration", self.exposure in ("progressive_catr", "proportional"), "catR's exposure schedule"),
            ("sitting", self.max_rate, "max_rate"),
            ("content_column", self.content, "content"),
            ("fictitious", methods & {*LIKELIHOODS}, "an ML estimate"),
            ("infinite", methods & {*LIKELIHOODS}, "an ML estimate"),
            ("infinite", self.interim in LIKELIHOODS or self.infinite == "fictitious", "an ML estimate as interim"),
            ("tuning", methods & {*TUNING}, "huber or biweight"),
        ):
            if not used and getattr(self, name) != getattr(Design, name):
                raise InputError(f"{name} has no effect without {needs}. Add that, or leave {name} out.")

    @classmethod
    def paper(cls, **changes: Any) -> Design:
        """The test of Abad, Olea, Real and Ponsoda. Dodd's rule stands in for its rule for the first estimates."""
        paper: dict[str, Any] = {"length": 20, "start": Uniform(-0.4, 0.4), "interim": "ml", "final": "ml"}
        paper |= {"fictitious": True, "exposure": "progressive"}
        if choose("interim", changes.get("interim", "ml"), METHODS) in LIKELIHOODS:
            paper["infinite"] = "dodd"
        return cls(**paper | changes)

    @classmethod
    def read(cls, path: PathLike, **changes: Any) -> Design:
        """A design from a TOML file of its keywords, or the paper's from the word "paper"."""
        if str(path) == "paper":
            return cls.paper(**changes)
        try:
            given = tomllib.loads(Path(path).read_text(encoding="utf-8-sig"))
            known = [entry.name for entry in fields(cls)]
            for name in given.keys() - known:
                raise InputError(f"A design has no setting {name!r}.{suggestion(name, known)}")
            return cls(**given | changes)
        except (tomllib.TOMLDecodeError, UnicodeError) as error:
            raise InputError(f'{path}: {error}. Write UTF-8 lines such as length = 20 and interim = "ml".') from None
        except InputError as error:
            raise InputError(f"{path}: {error}") from None

    def to_toml(self, path: PathLike | None = None) -> str:
        """The design as the text that `read` takes, also written to `path` if there is one."""
        if callable(self.selection):
            raise InputError("A selection rule of your own cannot be written to a file. Keep the design in code.")
        return write_text(path, "".join(f"{name} = {_toml(value)}\n" for name, value in self.described().items()))

    def described(self) -> dict[str, Any]:
        """The main choices, and the others that are not at their defaults, as plain values."""
        values = {
            entry.name: getattr(self, entry.name)
            for entry in fields(self)
            if getattr(self, entry.name) != entry.default or entry.name in ("interim", "final", "selection")
        }
        return {
            name: str(value) if isinstance(value, Prior | Quadrature) else getattr(value, "__name__", value)
            for name, value in values.items()
        }

    def __repr__(self) -> str:
        return f"Design({', '.join(f'{name}={value!r}' for name, value in self.described().items())})"

    @property
    def adds_fictitious_items(self) -> bool:
        return self.fictitious or self.infinite == "fictitious"

    @property
    def has_fixed_length(self) -> bool:
        """Whether `length` is the only stopping rule."""
        return not (self.target_se or self.cut or self.min_information)

    def longest(self, bank: ItemBank) -> int:
        """The most items that anyone can get."""
        return min(self.length or len(bank), len(bank))

    def prior_for(self, bank: ItemBank) -> Prior:
        return prior_for(bank, self.prior)

    def population_for(self, bank: ItemBank) -> Any:
        """The prior if it is a distribution, else the bank's latent one."""
        if self.prior is None or isinstance(self.prior, Jeffreys):
            return latent_of(bank, "the design a normal or uniform prior (--prior)")
        return self.prior

    def start_for(self, bank: ItemBank) -> Any:
        return float(self.population_for(bank).mean) if self.start is None else self.start

    def settings(self, bank: ItemBank, method: str) -> Settings:
        """The scoring settings of one method, with the options that it uses."""
        method = choose("method", method, METHODS)
        own_se = method in (self.interim, self.final) or (method in BAYESIAN_RULES and self.se != "posterior")
        return resolve(
            bank,
            method,
            prior=self.prior if method in BAYESIAN else None,
            se=self.se if own_se else None,
            bounds=self.bounds,
            quadrature=self.quadrature if method in MEANS else None,
            tuning=self.tuning if method in TUNING else None,
            like=self.like,
        )

    def estimate(self, bank: ItemBank, patterns: Patterns, method: str | None = None) -> Estimates:
        """The final estimates of finished tests, or those of another method under the same options."""
        return Estimator(bank, self, method or self.final).final(patterns)


def _flag(name: str, value: Any) -> bool:
    return bool(require(name, value, isinstance(value, bool | np.bool_), "true or false"))


def _prior(name: str, value: Any) -> Prior:
    if (prior := as_prior(value)).n_people is not None:
        raise InputError(f"{name} differs by person, but a design is the same for all. Give one distribution.")
    return prior


def _start(name: str, value: Any) -> float | Prior:
    if isinstance(value, Prior) or (isinstance(value, str) and "(" in value):
        value = _prior(name, value)
        if not isinstance(value, Histogram | Jeffreys):
            return value
    wanted = "a θ, 'uniform(low, high)' or 'normal(mean, sd)'; items go in start_items"
    return float(require(name, value, is_number(value), wanted))


def _names(name: str, value: Any) -> tuple[str, ...]:
    names = tuple(map(item_name, np.atleast_1d(value).tolist()))
    if len(set(names)) < len(names):
        raise InputError(f"{name} names an item twice. Name each once.")
    return names


def _content(name: str, value: Any) -> dict[str, float]:
    shares = dict(value) if hasattr(value, "keys") else {}
    if not (all(is_number(part) and part >= 0 for part in shares.values()) and sum(shares.values())):
        raise InputError(f"{name} is {value!r}. Give each area's share or count, such as nouns: 0.6, verbs: 0.4.")
    if 0 < (total := sum(shares.values())) < 0.98:
        raise InputError(f"The shares of {name} add up to {total:g}. Make them add up to 1, or give counts.")
    return {item_name(area): float(part) for area, part in shares.items()}


def _quadrature(name: str, value: Any) -> Quadrature:
    if (rule := Quadrature.parse(value)).masses is not None:
        raise InputError(f"The {name}'s weights are a prior. Give them as prior=Histogram(nodes, weights).")
    return rule


_READERS: dict[str, Any] = {
    **dict.fromkeys(_COUNTS, whole),
    **dict.fromkeys(_AMOUNTS, positive),
    **dict.fromkeys(("confidence", "max_rate"), share),
    **dict.fromkeys(("interim", "final"), lambda name, value: choose(name, value, METHODS)),
    "cut": lambda name, value: tuple(np.unique(finite(name, value)).tolist()) or None,
    "start": _start,
    "start_items": _names,
    "infinite": lambda name, value: choose(name, value, INFINITE_RULES),
    "fictitious": _flag,
    "selection": lambda name, value: value if callable(value) else choose(name, value, RULES),
    "exposure": lambda name, value: choose(name, value, CONTROLS),
    "content": _content,
    "prior": _prior,
    "bounds": lambda name, value: checked_bounds(value),
    "quadrature": _quadrature,
    "like": lambda name, value: choose(name, value, CONVENTIONS),
}


def _toml(value: Any) -> str:
    if isinstance(value, dict):
        return f"{{ {', '.join(f'{_toml(name)} = {_toml(inner)}' for name, inner in value.items())} }}"
    if isinstance(value, tuple):
        return f"[{', '.join(map(_toml, value))}]"
    return repr(value) if isinstance(value, float) else json.dumps(value, ensure_ascii=False)
