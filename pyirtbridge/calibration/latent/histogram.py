"""Latent distributions that are masses on fixed nodes: one that is given, or one estimated for each group."""

import numpy as np

from pyirtbridge.arrays import Floats
from pyirtbridge.calibration.data import CalibrationData
from pyirtbridge.calibration.latent.normal import Distribution, Expectation, Latent
from pyirtbridge.errors import InputError
from pyirtbridge.likelihood import Quadrature, chunked
from pyirtbridge.priors import Histogram

_BUMP_CENTRES, _BUMP_WIDTH = np.linspace(-4, 4, 17), 0.5  # in the group's SDs
_NARROWEST = 0.6  # an SD, in steps between nodes; below a half, no masses have it
_MOST_STEPS = 100


class FixedHistogram(Latent):
    kind = "histogram"

    def __init__(self, data: CalibrationData, first: int, histogram: Histogram) -> None:
        super().__init__(data, first, ())
        self.histogram = histogram

    def of_group(self, values: Floats, group: int) -> Distribution:
        return self.histogram

    def scores(self, values: Floats, expectation: Expectation) -> Floats:
        return np.empty((1, 0, len(expectation.nodes)))


class EstimatedHistograms(Latent):
    """log mass = Σ shape·bump(θ) + η₁·θ + η₂·θ², where η gives the masses exactly the group's mean and SD.

    So the mean and the SD are parameters, and set the scale, as a normal distribution's do. Each shape has the prior
    N(0, 1), which keeps the histogram smooth, and normal where the answers say little.

    Args:
        normals: each group's [mean, SD] in a fit of normal distributions, by which its bumps are placed.
    """

    kind = "histogram"

    def __init__(self, data: CalibrationData, first: int, nodes: Floats, normals: Floats) -> None:
        super().__init__(data, first, ("mean", "sd", *(f"shape{k + 1}" for k in range(len(_BUMP_CENTRES)))))
        self.nodes, self.normals, self._step = nodes, normals, np.diff(nodes).max()
        if normals[:, 1].min() < _NARROWEST * self._step:
            raise InputError(
                f"Nodes {self._step:.3g} apart cannot hold a histogram whose SD is {normals[:, 1].min():.3g}. "
                "Give a finer quadrature, or leave it out."
            )
        z = (nodes - normals[:, :1]) / normals[:, 1:]
        self._bumps = np.exp(-0.5 * ((z[:, None] - _BUMP_CENTRES[:, None]) / _BUMP_WIDTH) ** 2)  # [group, shape, node]
        self.penalties.reshape(self.by_group.shape)[:, 2:] = 1

    def _powers(self, values: Floats, group: int, nodes: Floats) -> Floats:
        """z and z² − 1, whose means are 0 under the group's masses."""
        z = (nodes - values[self.means[group]]) / values[self.sds[group]]
        return np.array([z, z * z - 1])

    def _log_masses(self, values: Floats, group: int) -> Floats:
        """η minimises the log of the masses' sum, which is convex. Newton's method finds it."""
        powers = self._powers(values, group, self.nodes)
        logs = values[self.by_group[group, 2:]] @ self._bumps[group] - powers[1] / 2
        logs -= np.logaddexp.reduce(logs)
        for _ in range(_MOST_STEPS):
            masses = np.exp(logs)
            means = powers @ masses
            if np.abs(means).max() < 1e-13:
                break
            step = np.linalg.lstsq((powers * masses) @ powers.T - np.outer(means, means), means)[0] @ powers
            while (change := np.logaddexp.reduce(logs - step)) > 1e-13:
                step /= 2
            logs -= step + change
        return logs

    def of_group(self, values: Floats, group: int) -> Distribution:
        return Histogram(self.nodes, np.exp(self._log_masses(values, group)))

    def nodes_of(self, values: Floats, quadrature: Quadrature | None) -> Floats:
        return self.nodes

    def log_weights(self, values: Floats, quadrature: Quadrature | None) -> Floats:
        return np.array([self._log_masses(values, group) for group in range(self.population.n_groups)])

    def limits(self, values: Floats) -> tuple[Floats, Floats]:
        low, high = super().limits(values)
        sds = self.sds - self.positions[0]
        low[sds] = np.maximum(low[sds], _NARROWEST * self._step)
        return low, high

    def scores(self, values: Floats, expectation: Expectation) -> Floats:
        """A shape's is its bump, less what η takes back: the bump's regression on the powers."""
        scores = []
        for group, (masses, bumps) in enumerate(zip(expectation.masses, chunked(self._bumps, 0.0), strict=True)):
            powers = self._powers(values, group, expectation.nodes)
            by_moment = np.linalg.solve((powers * masses) @ powers.T, powers)
            residuals = bumps - (bumps @ masses)[:, None] - (bumps * masses) @ powers.T @ by_moment
            scores.append(np.vstack([by_moment * [[1], [2]] / values[self.sds[group]], residuals]))
        return np.array(scores)

    def information(self, values: Floats, expectation: Expectation, *, observed: bool) -> Floats:
        """The observed adds the curvature of η, which counts where the mean or the SD is held fixed."""
        information = super().information(values, expectation, observed=observed)
        if observed:
            blocks = information.reshape(*self.by_group.shape, -1)
            for group, scores in enumerate(self.scores(values, expectation)):
                powers, masses = self._powers(values, group, expectation.nodes), expectation.masses[group]
                excess = np.linalg.solve((powers * masses) @ powers.T, powers @ expectation.people[group])
                blocks[group] += (scores * (excess @ powers) * masses) @ scores.T
                blocks[group, :2, :2] -= np.eye(2) * 2 * excess[1] / values[self.sds[group]] ** 2
        return information
