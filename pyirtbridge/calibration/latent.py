"""The latent distribution of a calibration: its parameters, its weights on a grid, and their derivatives."""

from dataclasses import dataclass
from typing import ClassVar, Protocol

import numpy as np

from pyirtbridge.arrays import Floats, Ints
from pyirtbridge.priors import Histogram, Normal

LATENT_NAME = "(latent)"  # what tables call it in their column of items

Distribution = Normal | Histogram


class Latent(Protocol):
    """Its methods take the values of all parameters, among which its own are at `positions`."""

    names: ClassVar[tuple[str, ...]]

    @property
    def positions(self) -> Ints: ...

    def distribution(self, values: Floats) -> Distribution: ...

    def limits(self, values: Floats) -> tuple[Floats, Floats]:
        """How far its parameters may move on a grid that was made for these values."""

    def scores(self, values: Floats, nodes: Floats) -> Floats:
        """∂log density/∂parameter as [parameter, node], up to a constant for each parameter."""


@dataclass(frozen=True, eq=False)
class NormalLatent:
    positions: Ints

    names: ClassVar[tuple[str, ...]] = ("mean", "sd")

    def distribution(self, values: Floats) -> Distribution:
        return Normal(*values[self.positions])

    def limits(self, values: Floats) -> tuple[Floats, Floats]:
        mean, sd = values[self.positions]
        return np.array([mean - sd, sd / 2]), np.array([mean + sd, sd * 1.5])

    def scores(self, values: Floats, nodes: Floats) -> Floats:
        mean, sd = values[self.positions]
        z = (nodes - mean) / sd
        return np.array([z, z * z]) / sd


@dataclass(frozen=True, eq=False)
class FixedHistogram:
    histogram: Histogram

    names: ClassVar[tuple[str, ...]] = ()

    @property
    def positions(self) -> Ints:
        return np.arange(0)

    def distribution(self, values: Floats) -> Distribution:
        return self.histogram

    def limits(self, values: Floats) -> tuple[Floats, Floats]:
        return np.empty(0), np.empty(0)

    def scores(self, values: Floats, nodes: Floats) -> Floats:
        return np.empty((0, len(nodes)))
