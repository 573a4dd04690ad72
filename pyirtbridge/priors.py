"""Ability distributions. Each prints as the text that `as_prior` reads back."""

from __future__ import annotations

import re
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from pyirtbridge.arguments import checked
from pyirtbridge.arrays import Floats, finite, frozen, in_order, number_text
from pyirtbridge.errors import InputError


class Prior:
    """A distribution of ability."""

    @property
    def n_people(self) -> int | None:
        """How many people have a prior of their own; None where all share one."""
        return None

    def __getitem__(self, people: Any) -> Prior:
        """The priors of some of the people."""
        return self

    def for_people(self, people: pd.Index) -> Prior:
        """The priors in the order of these people."""
        return self

    __iter__ = None  # indexing does not make a prior a sequence

    def log_density(self, theta: Floats) -> Floats:
        """The log of the density, up to a constant."""
        raise InputError(f"The prior {self} has no density of its own. Use a normal or a uniform one here.")

    def sample(self, size: int, rng: np.random.Generator) -> Floats:
        raise InputError(f"Abilities cannot be drawn from {self}. Use a normal, uniform or histogram prior.")

    def rescaled(self, slope: float, intercept: float) -> Prior:
        """The distribution of slope·θ + intercept, for a slope above 0."""
        return self

    def __eq__(self, other: object) -> bool:
        return type(other) is type(self) and all(map(np.array_equal, vars(self).values(), vars(other).values()))

    def __hash__(self) -> int:
        return hash(str(self))

    def __repr__(self) -> str:
        return str(self)


@checked
@dataclass(frozen=True, eq=False, repr=False, init=False)
class Normal(Prior):
    """A normal distribution by its mean and standard deviation: one of each, or one a person.

    Those of a Series go to the people with its labels; others go in row order.
    """

    mean: Any
    sd: Any

    def __init__(self, mean: ArrayLike = 0.0, sd: ArrayLike = 1.0) -> None:
        means, sds = finite("The prior's mean", mean), finite("The prior's SD", sd)
        if (sds <= 0).any():
            raise InputError(f"The prior's SD is {sds.min():g}. Give a standard deviation above 0.")
        if means.ndim and sds.ndim and len(means) != len(sds):
            raise InputError(f"The prior has {len(means)} means and {len(sds)} SDs. Give one of each a person.")
        object.__setattr__(self, "mean", means if means.ndim else float(means))
        object.__setattr__(self, "sd", sds if sds.ndim else float(sds))
        for name, part in (("mean", mean), ("sd", sd)):
            vars(self)[f"_{name}_labels"] = part.index if isinstance(part, pd.Series) else None

    def for_people(self, people: pd.Index) -> Normal:
        if self.n_people is None:
            return self
        parts = ((self.mean, vars(self)["_mean_labels"]), (self.sd, vars(self)["_sd_labels"]))
        given = (part if labels is None else pd.Series(part, labels) for part, labels in parts)
        prior = Normal(*(np.asarray(in_order("The prior", part, people)) for part in given))
        if prior.n_people != len(people):
            raise InputError(
                f"The prior is for {prior.n_people} people, but there are {len(people)}. Give one for each."
            )
        return prior

    @property
    def n_people(self) -> int | None:
        return next((len(part) for part in (self.mean, self.sd) if not isinstance(part, float)), None)

    def __getitem__(self, people: Any) -> Normal:
        if self.n_people is None:
            return self
        return Normal(*(part if isinstance(part, float) else part[people] for part in (self.mean, self.sd)))

    def log_density(self, theta: Floats) -> Floats:
        return -0.5 * ((theta - self.mean) / self.sd) ** 2

    def sample(self, size: int, rng: np.random.Generator) -> Floats:
        return rng.normal(self.mean, self.sd, size)

    def rescaled(self, slope: float, intercept: float) -> Normal:
        return Normal(slope * self.mean + intercept, slope * self.sd)

    def __str__(self) -> str:
        if self.n_people is not None:
            return "normal, one for each person"
        return f"normal({number_text(self.mean)}, {number_text(self.sd)})"


@checked
@dataclass(frozen=True, eq=False, repr=False)
class Uniform(Prior):
    """A flat distribution between two finite ends."""

    low: float
    high: float

    def __post_init__(self) -> None:
        low, high = finite("An end of the uniform prior", [self.low, self.high])
        if low >= high:
            raise InputError(f"The uniform prior runs from {low:g} to {high:g}. Give the lower end first.")

    @property
    def mean(self) -> float:
        return (self.low + self.high) / 2

    @property
    def sd(self) -> float:
        return (self.high - self.low) / 12**0.5

    def log_density(self, theta: Floats) -> Floats:
        return np.where((theta >= self.low) & (theta <= self.high), 0.0, -np.inf)

    def sample(self, size: int, rng: np.random.Generator) -> Floats:
        return rng.uniform(self.low, self.high, size)

    def rescaled(self, slope: float, intercept: float) -> Uniform:
        return Uniform(slope * self.low + intercept, slope * self.high + intercept)

    def __str__(self) -> str:
        return f"uniform({number_text(self.low)}, {number_text(self.high)})"


@dataclass(frozen=True, eq=False, repr=False)
class Jeffreys(Prior):
    """The prior proportional to √I(θ), where I is the information of the items that the person answered."""

    def __str__(self) -> str:
        return "jeffreys"


@checked
@dataclass(frozen=True, eq=False, repr=False, init=False)
class Histogram(Prior):
    """Point masses at the nodes, for EAP only. The weights are scaled to sum to 1."""

    nodes: Floats
    weights: Floats

    def __init__(self, nodes: ArrayLike, weights: ArrayLike) -> None:
        points, masses = finite("nodes", nodes), finite("weights", weights)
        if points.ndim != 1 or points.shape != masses.shape or len(points) < 2:
            raise InputError(
                f"There are {points.size} nodes and {masses.size} weights. Give two or more nodes, a weight each."
            )
        if masses.min() < 0 or masses.sum() == 0:
            raise InputError(f"A weight is {masses.min():g}. Weights must be 0 or more, and not all 0.")
        total = 1.0 if abs(masses.sum() - 1) < 1e-12 else masses.sum()  # scaling twice would move the last bit
        order = np.argsort(points, kind="stable")
        object.__setattr__(self, "nodes", frozen(points[order]))
        object.__setattr__(self, "weights", frozen(masses[order] / total))

    @property
    def mean(self) -> float:
        return float(self.weights @ self.nodes)

    @property
    def sd(self) -> float:
        return float(np.sqrt(self.weights @ (self.nodes - self.mean) ** 2))

    def sample(self, size: int, rng: np.random.Generator) -> Floats:
        return rng.choice(self.nodes, size, p=self.weights)

    def rescaled(self, slope: float, intercept: float) -> Histogram:
        return Histogram(slope * self.nodes + intercept, self.weights)

    def __str__(self) -> str:
        masses = zip(map(number_text, self.nodes), map(number_text, self.weights), strict=True)
        return f"histogram({', '.join(map(': '.join, masses))})"


def parse_call(text: object) -> tuple[str, list[float]] | None:
    """The name and the numbers of text such as "normal(0, 1)", or None if it is not of that form."""
    name, _, rest = str(text).strip().lower().replace("−", "-").partition("(")
    try:
        return name.strip(), [float(field) for field in re.split(r"[,:]", rest.removesuffix(")")) if rest]
    except ValueError:
        return None


def as_prior(prior: Prior | str) -> Prior:
    """A prior from itself or its text: normal(0, 1), uniform(-4, 4), jeffreys or histogram(node: weight, ...)."""
    if isinstance(prior, Prior):
        return prior
    match parse_call(prior):
        case ("normal" | "n", [] | [_, _] as numbers):
            return Normal(*numbers)
        case ("uniform" | "u", [low, high]):
            return Uniform(low, high)
        case ("jeffreys", []):
            return Jeffreys()
        case ("histogram", numbers):
            return Histogram(numbers[::2], numbers[1::2])
    raise InputError(
        f"The prior is {prior!r}. Give normal(mean, sd), uniform(low, high), jeffreys or "
        "histogram(node: weight, ...), with decimal points."
    )


def as_population(population: Prior | str) -> Normal | Uniform | Histogram:
    """One distribution for everyone, with a mean and an SD."""
    prior = as_prior(population)
    if not isinstance(prior, Normal | Uniform | Histogram) or prior.n_people is not None:
        raise InputError(f"The population is {prior}. Give one normal, uniform or histogram distribution for everyone.")
    return prior
