"""How a test starts: θ before any answer, and the items that everyone gets first."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from pyirtbridge.arrays import Floats, Ints, is_number, require
from pyirtbridge.cat.draws import Draws, Purpose
from pyirtbridge.errors import InputError
from pyirtbridge.items import ItemBank, item_name, latent_of
from pyirtbridge.priors import Jeffreys, Normal, Prior, Uniform, as_prior


@dataclass(frozen=True)
class Start:
    """`theta` is a number, a distribution to draw it from, or None for the population's mean."""

    theta: Any = None
    items: Sequence[str] = ()

    def __post_init__(self) -> None:
        if self.theta is not None:
            object.__setattr__(self, "theta", _checked_theta(self.theta))
        names = tuple(map(item_name, np.atleast_1d(self.items).tolist()))
        if len(set(names)) < len(names):
            raise InputError("start_items names an item twice. Name each once.")
        object.__setattr__(self, "items", names)

    @property
    def keywords(self) -> dict[str, Any]:
        return {"start": self.theta, "start_items": self.items or None}

    @property
    def is_random(self) -> bool:
        return isinstance(self.theta, Prior)

    def for_bank(self, bank: ItemBank, prior: Prior | None) -> Start:
        """This start with its default filled in."""
        return replace(self, theta=float(population_for(bank, prior).mean)) if self.theta is None else self

    def draw(self, seeds: Ints) -> Floats:
        """Each person's θ before any answer."""
        theta = self.theta
        if isinstance(theta, Uniform):
            return theta.low + (theta.high - theta.low) * Draws(seeds, Purpose.START).random()
        if isinstance(theta, Normal):  # by the Box-Muller transform
            radius, angle = Draws(seeds, Purpose.START).each(2).T
            return theta.mean + theta.sd * np.sqrt(-2 * np.log(radius)) * np.cos(2 * np.pi * angle)
        return np.full(len(seeds), theta)


def population_for(bank: ItemBank, prior: Prior | None) -> Any:
    """The prior if it is a distribution, else the bank's latent one."""
    if prior is None or isinstance(prior, Jeffreys):
        return latent_of(bank, "the design a normal or uniform prior (--prior)")
    return prior


def _checked_theta(value: Any) -> float | Prior:
    if isinstance(value, Prior) or (isinstance(value, str) and "(" in value):
        value = as_prior(value)
        if value.n_people is not None:
            raise InputError("start differs by person, but a design is the same for all. Give one distribution.")
        if isinstance(value, Normal | Uniform):
            return value
    wanted = "a θ, 'uniform(low, high)' or 'normal(mean, sd)'; items go in start_items"
    return float(require("start", value, is_number(value), wanted))
