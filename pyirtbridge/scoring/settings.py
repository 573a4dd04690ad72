"""Temporary: the earlier names, until every package uses `Estimator`."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from pyirtbridge.errors import InputError, choose
from pyirtbridge.items import ItemBank
from pyirtbridge.likelihood import Estimates
from pyirtbridge.responses import Patterns
from pyirtbridge.scoring.estimator import Estimator
from pyirtbridge.scoring.methods import METHODS

Settings = Estimator
MEANS = tuple(name for name, method in METHODS.items() if method.is_posterior_mean)
BAYESIAN = tuple(name for name, method in METHODS.items() if method.uses_prior)
TUNING = {name: method.tuning for name, method in METHODS.items() if method.tuning}
_TAKERS: dict[str, Sequence[str]] = {"prior": BAYESIAN, "quadrature": MEANS, "tuning": tuple(TUNING)}


def resolve(bank: ItemBank, method: str = "eap", **options: Any) -> Estimator:
    return Estimator(method, **options).for_bank(bank)


def estimate(bank: ItemBank, patterns: Patterns, settings: Estimator) -> Estimates:
    return settings.estimate(bank, patterns)


def checked_methods(methods: Iterable[str] | str, choices: Iterable[str] = METHODS) -> list[str]:
    """One method or several, each once."""
    names = [choose("method", name, choices) for name in ([methods] if isinstance(methods, str) else methods)]
    if not names:
        raise InputError(f"methods is empty. Choose from {', '.join(choices)}, or leave it out.")
    return list(dict.fromkeys(names))


def options_of(method: str, among: Sequence[str], options: Mapping[str, Any], **takers: Any) -> dict[str, Any]:
    """The options that go to one of several methods. One that none of them takes is passed on, to be refused."""
    takers = _TAKERS | takers
    others = {name for name, some in takers.items() if method not in some and set(some).intersection(among)}
    return {name: value for name, value in options.items() if name not in others}
