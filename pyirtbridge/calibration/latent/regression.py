"""Latent regression: θ is normal about the mean of the person's group plus a linear function of their covariates."""

from functools import cached_property
from typing import Any

import numpy as np

from pyirtbridge import parallel
from pyirtbridge.arrays import Flags, Floats
from pyirtbridge.calibration.data import CalibrationData
from pyirtbridge.calibration.latent.normal import LATENT_NAME, Distribution, Expectation, Latent
from pyirtbridge.likelihood import Quadrature, point_masses
from pyirtbridge.priors import Normal

REGRESSION_NAME = "(regression)"  # what tables call it in their column of items

_PEOPLE_AT_ONCE = 10_000
_LEAST_UNEXPLAINED = 0.01  # as a share of the variance of θ


class LatentRegression(Latent):
    """The groups share the coefficients. A group's SD is the residual one.

    Covariates are centred within each group, so a group's mean is that of its people, and they are scaled to an SD
    of 1. `reported` turns the coefficients back into the covariates' own units.
    """

    def __init__(self, data: CalibrationData, first: int) -> None:
        super().__init__(data, first, n_shared=len(data.population.terms))
        self.coefficients, self.block_sizes = self.positions[self.by_group.size :], np.array([len(self.positions)])
        self._weights = data.weights * (data.n_answered > 0)

    @cached_property
    def _covariances(self) -> Floats:
        """Of the covariates, as [group, term, term]."""
        x, weights = self.population.covariates, self._weights
        return np.array([(x[own].T * weights[own]) @ x[own] / weights[own].sum() for own in self.population.members])

    def labels(self) -> list[tuple[str, str]]:
        return super().labels() + [(REGRESSION_NAME, term) for term in self.population.terms]

    def reported_labels(self) -> list[tuple[str, str, str]]:
        population = self.population
        owners = [population.in_group(LATENT_NAME, group) for group in range(population.n_groups)]
        contrasts = [f"(group) [{label}]" for label in population.labels.delete(population.reference)]
        return [(owner, self.kind, name) for owner in owners for name in ("mean", "sd", "residual_sd")] + [
            (REGRESSION_NAME, "regression", term) for term in ("(intercept)", *contrasts, *population.terms)
        ]

    def reported(self, own: Any) -> Any:
        population, count = self.population, self.by_group.size
        means, sds, scaled = own[:count:2], own[1:count:2], own[count:]
        explained = (np.tensordot(self._covariances, scaled, 1) * scaled).sum(axis=1)
        moments = np.stack([means, np.sqrt(sds**2 + explained), sds], axis=1).reshape(-1, *own.shape[1:])
        coefficients = (scaled.T / population.units).T
        intercepts = means - population.centres @ coefficients
        intercept = intercepts[[population.reference]]
        contrasts = np.delete(intercepts - intercept, population.reference, axis=0)
        return np.concatenate([moments, intercept, contrasts, coefficients])

    def of_group(self, values: Floats, group: int) -> Distribution:
        """The normal distribution with the mean and the SD of the group as a whole."""
        explained = values[self.coefficients] @ self._covariances[group] @ values[self.coefficients]
        return Normal(values[self.means[group]], np.sqrt(values[self.sds[group]] ** 2 + explained))

    def priors(self, values: Floats) -> list[Distribution]:
        normals = self.own_normals(values)
        return [Normal(normals[own, 0], normals[own[0], 1]) for own in self.population.members]

    def own_normals(self, values: Floats) -> Floats:
        normals = values[self.by_group].take(self.population.group, axis=0)
        normals[:, 0] += self.population.covariates @ values[self.coefficients]
        return normals

    def span(self, values: Floats, sds: float) -> tuple[float, float]:
        means, residual = self.own_normals(values)[self._weights > 0].T
        return (means - sds * residual).min(), (means + sds * residual).max()

    def collapsed(self, values: Floats, start: Floats) -> Flags:
        """Where the residual SD sets the unit, it is the explained part that grows instead."""
        whole = np.array([self.of_group(values, group).sd for group in range(self.population.n_groups)])
        return super().collapsed(values, start) | (values[self.sds] ** 2 < _LEAST_UNEXPLAINED * whole**2)

    def reflect(self, values: Floats, centre: float) -> None:
        super().reflect(values, centre)
        values[self.coefficients] *= -1

    def log_weights(self, values: Floats, quadrature: Quadrature | None) -> Floats:
        """The nodes' widths alone, which is what a quadrature gives for a prior that differs by person."""
        return np.tile(point_masses(Normal([0.0]), quadrature)[1], (self.population.n_groups, 1))

    def mixture(self, values: Floats, expectation: Expectation, weights: Floats) -> Floats:
        normals, weights = self.own_normals(values)[weights > 0], weights[weights > 0]
        total = np.zeros(len(expectation.nodes))
        for some in parallel.blocks(len(weights), _PEOPLE_AT_ONCE):
            z = (expectation.nodes - normals[some, :1]) / normals[some, 1:]
            masses = expectation.masses[0] * np.exp(((z * z).min(axis=1, keepdims=True) - z * z) / 2)
            total += weights[some] / masses.sum(axis=1) @ masses
        return total / total.sum()

    def scores(self, values: Floats, expectation: Expectation) -> Floats:
        return np.empty((self.population.n_groups, 0, len(expectation.nodes)))

    def person_scores(self, values: Floats, expectation: Expectation, people: slice) -> list[tuple[Floats, Floats]]:
        group, x, moments = self.population.group[people], self.population.covariates[people], expectation.moments
        sds = values[self.sds[group], None]
        z = (expectation.nodes - (values[self.means[group]] + x @ values[self.coefficients])[:, None]) / sds
        of_mean, of_sd = np.zeros((2, len(group), len(self.positions)))
        of_mean[:, self.by_group.size :] = x
        of_mean[np.arange(len(group)), 2 * group] = of_sd[np.arange(len(group)), 2 * group + 1] = 1
        return [((z - moments[people, 2:3]) / sds, of_mean), ((z * z - moments[people, 3:4]) / sds, of_sd)]

    def gradient(self, values: Floats, expectation: Expectation) -> Floats:
        group, (z, zz, m1, m2, _, _) = self.population.group, expectation.moments.T
        weights = self._weights / values[self.sds][group]
        by_mean, by_sd = weights * (z - m1), weights * (zz - m2)
        by_group = np.stack([np.bincount(group, by_mean), np.bincount(group, by_sd)], axis=1)
        return np.append(by_group, by_mean @ self.population.covariates)

    def information(self, values: Floats, expectation: Expectation, *, observed: bool) -> Floats:
        z, zz, m1, m2, m3, m4 = expectation.moments.T
        # Each person's information about their own mean, about it and the SD, and about the SD.
        terms = np.array([m2 - m1 * m1, m3 - m1 * m2, m4 - m2 * m2])
        if observed:
            terms[1:] += [2 * (z - m1), 3 * (zz - m2)]
        terms *= self._weights / values[self.sds][self.population.group] ** 2
        x, shared = self.population.covariates, slice(self.by_group.size, None)
        information = np.zeros((len(self.positions), len(self.positions)))
        information[shared, shared] = (x.T * terms[0]) @ x
        for group, members in enumerate(self.population.members):
            own, theirs = slice(2 * group, 2 * group + 2), terms.take(members, axis=1)
            information[own, own] = theirs.sum(axis=1)[[[0, 1], [1, 2]]]
            information[own, shared] = theirs[:2] @ x.take(members, axis=0)
            information[shared, own] = information[own, shared].T
        return information
