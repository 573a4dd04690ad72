"""The options of an estimator, apart from its method. They are written here, and every verb takes them from here."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal, TypedDict

import numpy as np

from pyirtbridge.errors import InputError
from pyirtbridge.likelihood import Pair, Quadrature
from pyirtbridge.priors import Prior
from pyirtbridge.scoring.conventions import CONVENTIONS, Convention

StandardError = Literal["expected", "observed", "posterior"]


class KeywordsWithoutPrior(TypedDict, total=False):
    """For a verb that declares `prior` itself, as it takes several."""

    se: StandardError | str | None
    bounds: Pair | Sequence[float] | None
    quadrature: Quadrature | str | None
    tuning: float | None
    like: str | None


class EstimatorKeywords(KeywordsWithoutPrior, total=False):
    """The options as users give them. `Estimator` describes each."""

    prior: Prior | str | None


@dataclass(frozen=True, kw_only=True)
class Options:
    """The options once they are checked. None leaves one to its default."""

    prior: Prior | None = None
    se: str | None = None
    bounds: Pair | None = None
    quadrature: Quadrature | None = None
    tuning: float | None = None
    like: str | None = None

    @property
    def convention(self) -> Convention | None:
        return None if self.like is None else CONVENTIONS[self.like]

    @property
    def differs_by_person(self) -> bool:
        """Whether each person has a prior of their own."""
        return self.prior is not None and self.prior.n_people is not None


def _pair(name: str, value: Any, example: str) -> Pair:
    try:
        first, second = map(float, [value] if isinstance(value, str) else value)
    except (TypeError, ValueError):
        raise InputError(f"{name} is {value!r}. Give two numbers, such as {example}.") from None
    return first, second


def checked_bounds(bounds: Any) -> Pair:
    low, high = _pair("bounds", bounds, "(-4, 4)")
    if not low < high:
        raise InputError(f"bounds is {bounds!r}. Give the lower bound first, below the upper.")
    return low, high


def checked_scale(scale: Any) -> Pair:
    """The reporting scale mean + sd·θ."""
    mean, sd = (0.0, 1.0) if scale is None else _pair("scale", scale, "(50, 10) for T = 50 + 10θ")
    if not (np.isfinite(mean + sd) and sd > 0):
        raise InputError(f"scale is {scale!r}. Give a finite mean, then an SD above 0.")
    return mean, sd
