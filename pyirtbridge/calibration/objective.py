"""The marginal log-likelihood plus the log prior on one grid, and its E-step."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from math import ceil
from typing import NamedTuple

import numpy as np

from pyirtbridge import parallel
from pyirtbridge.arrays import Flags, Floats, Ints
from pyirtbridge.calibration import kernels
from pyirtbridge.calibration.data import Block
from pyirtbridge.calibration.item_priors import ItemPriors
from pyirtbridge.calibration.item_sets import ItemSet
from pyirtbridge.calibration.latent import Distribution, Expectation
from pyirtbridge.calibration.parameters import Parameters
from pyirtbridge.items import Curves, ItemBank
from pyirtbridge.likelihood import (
    NO_TABLE,
    WIDTH,
    Grid,
    Quadrature,
    aligned_zeros,
    category_curves,
    check_size,
    chunked,
    row_index_of,
    tabulate,
)

_TASKS = 16  # fixed, so that the order of the sums does not depend on the threads


class PersonTerms(NamedTuple):
    """What an E-step takes and fills in for each person. Only a latent regression has normals and moments."""

    normals: Floats
    log_likelihood: Floats
    moments: Floats


class Objective:
    def __init__(
        self, parameters: Parameters, priors: ItemPriors, quadrature: Quadrature | None, workers: int | None
    ) -> None:
        self.parameters, self.priors, self.quadrature, self.workers = parameters, priors, quadrature, workers
        self.data = data = parameters.data
        nodes = parameters.latent.nodes_of(parameters.start, quadrature)
        self.n_nodes, self.nodes = len(nodes), chunked(nodes, nodes[-1])
        check_size(data.shape, len(self.nodes))
        self._anchors = np.zeros((data.shape.n_categories.sum() + 1, len(self.nodes)))
        if data.anchors is not None:
            anchored = np.repeat(data.is_anchor, data.shape.n_categories)
            self._anchors[1:][anchored] = category_curves(data.anchors, "log_p", self.nodes)[1:]

    def categories(self, item_set: ItemSet) -> Ints:
        """Where the [category, item] of some items are in the list of all categories."""
        return row_index_of(self.data.shape).first[item_set.items] + np.arange(item_set.n_categories)[:, None]

    def impossible(self, values: Floats) -> Flags:
        """Whether each parameter belongs to an item that its model or its prior rules out."""
        valid = self.parameters.valid_items(values) & np.isfinite(self.priors.log_density(values))
        return self.parameters.of_items(~valid)

    def admits(self, x: Floats) -> Flags:
        """Whether each free parameter leaves all of its items possible."""
        constraints = self.parameters.constraints
        return constraints.summed(self.impossible(constraints.values(x))) == 0

    def log_prior(self, values: Floats) -> float:
        return float(self.priors.log_density(values).sum()) + self.parameters.latent.log_prior(values)

    def at(self, x: Floats) -> "Point":
        """One E-step."""
        values, log_p = self.parameters.constraints.values(x), self._anchors.copy()
        curves = [item_set.curves(values, self.nodes) for item_set in self.parameters.item_sets]
        for item_set, own in zip(self.parameters.item_sets, curves, strict=True):
            log_p[self.categories(item_set)] = own.log_p
        latent, n_groups = self.parameters.latent, self.data.population.n_groups
        log_weights = latent.log_weights(values, self.quadrature)
        log_weights = chunked(log_weights - np.logaddexp.reduce(log_weights, axis=1, keepdims=True), -np.inf)
        table = aligned_zeros(len(self.nodes) // WIDTH, len(self.data.members), WIDTH)
        table[:, :-n_groups] = tabulate(self.data.shape, log_p)
        table[:, -n_groups:] = log_weights.reshape(n_groups, -1, WIDTH).swapaxes(0, 1)
        grid = Grid(self.nodes, np.zeros(len(self.nodes)), table, NO_TABLE, False, np.inf)

        blocks, normals = self.data.blocks, latent.own_normals(values)
        people = PersonTerms(normals, np.empty(len(self.data.weights)), np.empty((len(normals), 6)))
        tasks = [blocks[part] for part in parallel.blocks(len(blocks), ceil(len(blocks) / _TASKS))]
        expected = sum(parallel.run(lambda task: self.expect(grid, task, people), tasks, workers=self.workers))
        counts = np.zeros((len(log_p) + n_groups, len(self.nodes)))
        kernels.ungroup(expected, self.data.members, counts)
        expectation = Expectation(self.nodes, np.exp(log_weights), counts[-n_groups:], people.moments)
        return Point(self, x, values, curves, grid, counts[:-n_groups], expectation, people)

    def expect(self, grid: Grid, blocks: list[Block], terms: PersonTerms, posteriors: Floats | None = None) -> Floats:
        """The expected counts of some blocks, as a table. `posteriors` begins at their first person."""
        table = aligned_zeros(len(grid.log_p), len(self.data.members), WIDTH)
        for people, _, rows, weights, _ in blocks:
            start = people.start - blocks[0].people.start
            kept = np.empty((0, 0)) if posteriors is None else posteriors[start : start + len(weights)]
            arguments = grid, rows.rows, rows.n_rows, weights, table, terms.log_likelihood[people], kept
            if len(terms.normals):
                kernels.expect_under_normals(*arguments, terms.normals[people], terms.moments[people])
            else:
                kernels.expect(*arguments)
        return table


@dataclass(frozen=True, eq=False)
class Point:
    """The objective at one value of the free parameters, x, with all that its E-step gave."""

    objective: Objective
    x: Floats
    values: Floats
    curves: list[Curves]  # of each item set
    grid: Grid
    counts: Floats  # the expected people in each [category, node]. Row 0 is for blanks
    expectation: Expectation
    people: PersonTerms

    @property
    def by_person(self) -> Floats:
        return self.people.log_likelihood

    @cached_property
    def latent(self) -> Distribution:
        """The reference group's."""
        return self.objective.parameters.latent.distribution(self.values)

    @cached_property
    def items(self) -> ItemBank:
        return self.objective.parameters.bank(self.values)

    @cached_property
    def log_likelihood(self) -> float:
        return float((self.objective.data.weights * self.by_person).sum())

    @cached_property
    def log_prior(self) -> float:
        return self.objective.log_prior(self.values)

    @property
    def log_posterior(self) -> float:
        return self.log_likelihood + self.log_prior

    def counts_of(self, item_set: ItemSet) -> Floats:
        """The expected people in each [category, item, node]."""
        return self.counts[self.objective.categories(item_set)]

    @cached_property
    def trends(self) -> Floats:
        """For each item, the correlation of its points with θ in the expected counts, times √people: a z."""
        shape, counts = self.objective.data.shape, self.counts[1:]
        first = row_index_of(shape).first - 1
        points = np.arange(len(counts)) - np.repeat(first, shape.n_categories)
        moments = (counts @ (self.grid.nodes[:, None] - self.latent.mean) ** np.arange(3)).T
        # Sums over each item's people, of t = θ and x = the points.
        n, t, tt = np.add.reduceat(moments, first, axis=1)
        x, xt = np.add.reduceat(moments[:2] * points, first, axis=1)
        xx = np.add.reduceat(moments[0] * points**2, first)
        with np.errstate(divide="ignore", invalid="ignore"):  # an anchor that nobody answered, or all alike
            return (n * xt - x * t) / np.sqrt((n * xx - x * x) * (n * tt - t * t) / n)

    @cached_property
    def prior_derivatives(self) -> tuple[Floats, Floats]:
        """The log prior's gradient and its block-diagonal curvature."""
        gradient, curvature = self.objective.priors.derivatives(self.values)
        latent, columns = self.objective.parameters.latent, self.objective.parameters.matrices.diagonal[1]
        gradient[latent.positions] -= latent.penalties * self.values[latent.positions]
        curvature[latent.positions, columns[latent.positions]] += latent.penalties
        return gradient, curvature

    @cached_property
    def item_scores(self) -> list[Floats]:
        """∂log P/∂parameter of each item set, as [item, parameter, category, node]."""
        pairs = zip(self.objective.parameters.item_sets, self.curves, strict=True)
        return [item_set.scores(self.values, curves, self.grid.nodes) for item_set, curves in pairs]

    @cached_property
    def gradient(self) -> Floats:
        """By x. That of the expected complete-data objective is, by Fisher's identity, the marginal one's."""
        parameters, gradient = self.objective.parameters, self.prior_derivatives[0].copy()
        for item_set, scores in zip(parameters.item_sets, self.item_scores, strict=True):
            gradient[item_set.positions] += np.einsum("ipkq,kiq->pi", scores, self.counts_of(item_set))
        gradient[parameters.latent.positions] += parameters.latent.gradient(self.values, self.expectation)
        return parameters.constraints.summed(gradient)

    def complete_information(self, *, observed: bool = False) -> Floats:
        """The block-diagonal information if θ were known: expected (never negative), or observed."""
        parameters = self.objective.parameters
        information = parameters.matrices.zeros()
        for item_set, curves, scores in zip(parameters.item_sets, self.curves, self.item_scores, strict=True):
            counts = self.counts_of(item_set)
            if observed:
                own = item_set.observed_information(self.values, curves, self.grid.nodes, counts)
            else:
                roots = np.sqrt(curves.p * counts.sum(axis=0)).swapaxes(0, 1)
                weighted = (scores * roots[:, None]).reshape(*scores.shape[:2], -1)
                own = weighted @ weighted.swapaxes(1, 2)
            information[item_set.blocks] = own
        own = parameters.latent.information(self.values, self.expectation, observed=observed)
        information[parameters.latent.positions, : own.shape[1]] = own
        return information

    @cached_property
    def _m_step_curvature(self) -> Floats:
        return self.complete_information() + self.prior_derivatives[1]

    def m_step(self, held: Flags) -> Callable[[Floats], Floats]:
        """The map from a gradient to the M-step of Fisher scoring, item by item, that leaves `held` alone.

        A shared parameter takes a step of its own, from its total curvature. Each of its items adds an equal part.
        """
        constraints, matrices = self.objective.parameters.constraints, self.objective.parameters.matrices
        moving = constraints.for_all(~held, False)
        curvature = matrices.restricted(self._m_step_curvature, moving & ~constraints.shared)
        totals = constraints.summed(self._m_step_curvature[matrices.diagonal])
        curvature[matrices.diagonal] = constraints.for_all(totals * constraints.n_sharing, 0.0)
        inverse = matrices.positive_inverse(curvature, moving)
        return lambda gradient: constraints.summed(matrices.times(inverse, constraints.for_all(gradient, 0.0)))
