"""A normal distribution for each group. The other kinds of latent distribution build on it."""

from typing import Any, NamedTuple

import numpy as np

from pyirtbridge.arrays import Flags, Floats
from pyirtbridge.calibration.data import CalibrationData
from pyirtbridge.likelihood import Quadrature, point_masses
from pyirtbridge.priors import Histogram, Normal

LATENT_NAME = "(latent)"  # what tables call it in their column of items

_NARROWEST = 0.02  # an SD that falls below this share of its start has collapsed

Distribution = Normal | Histogram


class Expectation(NamedTuple):
    """What an E-step says about θ."""

    nodes: Floats
    masses: Floats  # the prior, as [group, node]
    people: Floats  # the expected people in each [group, node]
    moments: Floats  # under `own_normals`, each person's posterior E(z) and E(z²), then their prior's E(z) to E(z⁴)


class Latent:
    """Its methods take the values of all parameters, among which its own follow the items', from `first` on.

    Attributes:
        by_group: the positions [group, parameter] of each group's own parameters, which begin with its mean and SD.
        positions: those, then the positions of any that the groups share.
        block_sizes: of its blocks in the complete-data information.
        penalties: for each of its parameters, the precision of a normal prior about 0; or 0 for none.
    """

    kind = "normal"

    def __init__(
        self, data: CalibrationData, first: int, own: tuple[str, ...] = ("mean", "sd"), n_shared: int = 0
    ) -> None:
        self.data, self.population, self.own_names = data, data.population, own
        count = self.population.n_groups * len(own)
        self.positions = first + np.arange(count + n_shared)
        self.by_group = self.positions[:count].reshape(self.population.n_groups, len(own))
        self.means, self.sds = self.by_group[:, :1].ravel(), self.by_group[:, 1:2].ravel()
        self.block_sizes = np.full(self.population.n_groups, len(own))
        self.penalties = np.zeros(len(self.positions))

    @property
    def is_structured(self) -> bool:
        """Whether there is more to it than one normal distribution or one given histogram."""
        return len(self.positions) > 2

    def groups_with(self, flagged: Flags) -> Flags:
        """Whether each group has one of these parameters, which are flagged among all."""
        return np.asarray(flagged[self.by_group].any(axis=1))

    def labels(self) -> list[tuple[str, str]]:
        """The owner and the name of each parameter."""
        owners = (self.population.in_group(LATENT_NAME, group) for group in range(self.population.n_groups))
        return [(owner, name) for owner in owners for name in self.own_names]

    def reported_labels(self) -> list[tuple[str, str, str]]:
        """The item, the model and the parameter of each of its rows in the table of estimates."""
        return [(owner, self.kind, name) for owner, name in self.labels() if name in ("mean", "sd")]

    def reported(self, own: Any) -> Any:
        """The estimates in those rows, from its own values as [parameter, ...], which may be complex."""
        return own[self.by_group[:, :2].ravel() - self.positions[:1]]

    def of_group(self, values: Floats, group: int) -> Distribution:
        return Normal(values[self.means[group]], values[self.sds[group]])

    def distribution(self, values: Floats) -> Distribution:
        """That of the reference group, which sets the scale."""
        return self.of_group(values, self.population.reference)

    def priors(self, values: Floats) -> list[Distribution]:
        """For each group, the prior of its members, which may differ by person."""
        return [self.of_group(values, group) for group in range(self.population.n_groups)]

    def own_normals(self, values: Floats) -> Floats:
        """Each person's own [mean, SD], whose density multiplies the `log_weights`. It has no rows if there is none."""
        return np.empty((0, 2))

    def span(self, values: Floats, sds: float) -> tuple[float, float]:
        """The range of θ that holds so many SDs on either side of everyone's prior mean."""
        means, reach = values[self.means], sds * values[self.sds]
        return (means - reach).min(), (means + reach).max()

    def limits(self, values: Floats) -> tuple[Floats, Floats]:
        """How far its parameters may move on a grid that was made for these values."""
        low, high = np.full(len(values), -np.inf), np.full(len(values), np.inf)
        means, sds = values[self.means], values[self.sds]
        low[self.means], high[self.means] = means - sds, means + sds
        low[self.sds], high[self.sds] = sds / 2, sds * 1.5
        return low[self.positions], high[self.positions]

    def collapsed(self, values: Floats, start: Floats) -> Flags:
        """Whether each group's SD has gone to 0."""
        return values[self.sds] < _NARROWEST * start[self.sds]

    def reflect(self, values: Floats, centre: float) -> None:
        """Mirror the distributions, in place."""
        values[self.means] = 2 * centre - values[self.means]

    def rescalings(self, values: Floats) -> Floats:
        """How all values follow, if θ gains δ or δ·θ and only the latent distribution's move, as [2, parameter]."""
        moves = np.zeros((2, len(values)))
        in_units = np.concatenate([self.means, self.sds, self.positions[self.by_group.size :]])
        moves[0, self.means], moves[1, in_units] = 1, values[in_units]
        return moves

    def log_prior(self, values: Floats) -> float:
        """Without its constant."""
        return -float(self.penalties @ values[self.positions] ** 2) / 2

    def nodes_of(self, values: Floats, quadrature: Quadrature | None) -> Floats:
        return point_masses(self.distribution(values), quadrature)[0]

    def log_weights(self, values: Floats, quadrature: Quadrature | None) -> Floats:
        """As [group, node], up to a constant for each group."""
        return np.array([point_masses(prior, quadrature)[1] for prior in self.priors(values)])

    def mixture(self, values: Floats, expectation: Expectation, weights: Floats) -> Floats:
        """The nodes' masses among the people with these weights."""
        return np.bincount(self.population.group, weights) / weights.sum() @ expectation.masses

    def scores(self, values: Floats, expectation: Expectation) -> Floats:
        """∂log(a node's mass)/∂parameter as [group, parameter, node]. The masses sum to 1, which centres them."""
        sds = values[self.sds, None]
        z = (expectation.nodes - values[self.means, None]) / sds
        scores = np.stack([z / sds, z * z / sds], axis=1)
        return scores - scores @ expectation.masses[..., None]

    def person_scores(self, values: Floats, expectation: Expectation, people: slice) -> list[tuple[Floats, Floats]]:
        """Scores that differ by person, as a sum of products of a [person, node] and a [person, parameter]."""
        return []

    def gradient(self, values: Floats, expectation: Expectation) -> Floats:
        return (self.scores(values, expectation) @ expectation.people[..., None]).ravel()

    def information(self, values: Floats, expectation: Expectation, *, observed: bool) -> Floats:
        """Its rows of the block-diagonal complete-data information. At a maximum, the observed is the expected."""
        scores = self.scores(values, expectation)
        expected = expectation.people.sum(axis=1, keepdims=True) * expectation.masses
        return np.concatenate((scores * expected[:, None]) @ scores.swapaxes(1, 2))
