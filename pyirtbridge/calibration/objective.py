"""The marginal log-likelihood plus the log prior on one grid, and its E-step."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from pyirtbridge import parallel
from pyirtbridge.arrays import Flags, Floats
from pyirtbridge.calibration import kernels
from pyirtbridge.calibration.item_priors import ItemPriors
from pyirtbridge.calibration.parameters import LATENT, MEAN, SD, SLOPE, Kind, Parameters
from pyirtbridge.calibration.sample import Block
from pyirtbridge.items import Curves
from pyirtbridge.likelihood import (
    NO_TABLE,
    WIDTH,
    Grid,
    Quadrature,
    aligned_zeros,
    category_curves,
    check_size,
    chunked,
    layout_of,
    point_masses,
    tabulate,
)

_TASKS = 16  # fixed, so that the order of the sums does not depend on the threads
_LARGEST_SCORE = 1e30  # of c near 0, where a right answer is all but impossible
_FLATTEST = 1e-10  # an item's smallest curvature, as a share of those of its slots


class Objective:
    def __init__(
        self, parameters: Parameters, priors: ItemPriors, quadrature: Quadrature | None, workers: int | None
    ) -> None:
        self.parameters, self.priors, self.quadrature, self.workers = parameters, priors, quadrature, workers
        self.sample = sample = parameters.sample
        nodes = point_masses(parameters.latent(parameters.start), quadrature)[0]
        self.n_nodes, self.nodes = len(nodes), chunked(nodes, nodes[-1])
        check_size(sample.shape, len(self.nodes))
        self._anchors = np.zeros((sample.shape.n_categories.sum() + 1, len(self.nodes)))
        if sample.anchors is not None:
            anchored = np.repeat(np.isin(np.arange(len(sample.shape)), parameters.anchored), sample.shape.n_categories)
            self._anchors[1:][anchored] = category_curves(sample.anchors, "log_p", self.nodes)[1:]

    def categories(self, kind: Kind) -> np.ndarray:
        """Where the [category, item] of a kind are in the list of all categories."""
        return layout_of(self.sample.shape).first[kind.items] + np.arange(kind.n_categories)[:, None]

    def admits(self, x: Floats) -> Flags:
        """Whether each row's values are possible."""
        values = self.parameters.values(x)
        return self.parameters.ordered(values) & np.isfinite(self.priors.log_density(values))

    def at(self, x: Floats) -> "Point":
        """One E-step."""
        values, log_p = self.parameters.values(x), self._anchors.copy()
        curves = [kind.curves(values, self.nodes) for kind in self.parameters.kinds]
        for kind, own in zip(self.parameters.kinds, curves, strict=True):
            log_p[self.categories(kind)] = own.log_p
        log_weights = point_masses(self.parameters.latent(values), self.quadrature)[1]
        log_weights = chunked(log_weights - np.logaddexp.reduce(log_weights), -np.inf)
        table = tabulate(self.sample.shape, log_p)
        grid = Grid(self.nodes, log_weights, table, NO_TABLE, False, np.inf)

        blocks, by_person = self.sample.blocks, np.empty(len(self.sample.weights))
        tasks = [blocks[part] for part in parallel.blocks(len(blocks), -(-len(blocks) // _TASKS))]
        expected = sum(parallel.run(lambda task: self.expect(grid, task, by_person), tasks, workers=self.workers))
        counts = np.zeros((len(log_p) + 1, len(self.nodes)))
        kernels.ungroup(expected, self.sample.members, counts)
        return Point(self, x, values, curves, grid, counts, by_person)

    def expect(self, grid: Grid, blocks: list[Block], by_person: Floats, posteriors: Floats | None = None) -> Floats:
        """The expected counts of some blocks, as a table. `posteriors` begins at their first person."""
        table = aligned_zeros(len(grid.log_p), len(self.sample.members), WIDTH)
        for people, _, rows, weights in blocks:
            start = people.start - blocks[0].people.start
            kept = np.empty((0, 0)) if posteriors is None else posteriors[start : start + len(weights)]
            kernels.expect(grid, rows.rows, rows.n_rows, weights, table, by_person[people], kept)
        return table


@dataclass(frozen=True, eq=False)
class Point:
    """The objective at one x, with the expected counts [category, node], whose last row is everyone."""

    objective: Objective
    x: Floats
    values: Floats
    curves: list[Curves]
    grid: Grid
    counts: Floats
    by_person: Floats

    @cached_property
    def log_likelihood(self) -> float:
        return float((self.objective.sample.weights * self.by_person).sum())

    @cached_property
    def log_prior(self) -> float:
        return float(self.objective.priors.log_density(self.values).sum())

    @property
    def height(self) -> float:
        return self.log_likelihood + self.log_prior

    @cached_property
    def trends(self) -> Floats:
        """For each item, the correlation of its points with θ in the expected counts, times √people: a z."""
        sample, nodes = self.objective.sample, self.grid.nodes
        first = layout_of(sample.shape).first - 1
        points = np.arange(len(self.counts) - 2) - np.repeat(first, sample.shape.n_categories)
        moments = self.counts[1:-1] @ (nodes[:, None] - self.values[LATENT, MEAN]) ** np.arange(3)
        (n, t, tt), (x, xt, _), (xx, _, _) = (np.add.reduceat(moments.T * points**k, first, axis=1) for k in range(3))
        with np.errstate(divide="ignore", invalid="ignore"):  # an anchor that nobody answered, or all alike
            return (n * xt - x * t) / np.sqrt((n * xx - x * x) * (n * tt - t * t) / n)

    @cached_property
    def prior_derivatives(self) -> tuple[Floats, Floats]:
        return self.objective.priors.derivatives(self.values)

    @cached_property
    def scores(self) -> list[Floats]:
        """∂log P/∂slot of each kind, as [slot, category, item, node]."""
        return [
            kind.by_slot(curves.parameter_score, self.grid.nodes).clip(-_LARGEST_SCORE, _LARGEST_SCORE)
            for kind, curves in zip(self.objective.parameters.kinds, self.curves, strict=True)
        ]

    @cached_property
    def latent_scores(self) -> Floats:
        """∂log(a node's weight)/∂(mean, SD). The weights sum to 1, which centres them."""
        mean, sd = self.values[LATENT, [MEAN, SD]]
        z = (self.grid.nodes - mean) / sd
        scores = np.array([z, z * z]) / sd
        return scores - (scores @ np.exp(self.grid.log_weights))[:, None]

    @cached_property
    def gradient(self) -> Floats:
        """That of the expected complete-data objective, which by Fisher's identity is the marginal one's."""
        gradient = self.prior_derivatives[0].copy()
        for kind, scores in zip(self.objective.parameters.kinds, self.scores, strict=True):
            counts = self.counts[self.objective.categories(kind)]
            gradient[kind.items, : kind.width] += np.einsum("skiq,kiq->is", scores, counts)
        gradient[LATENT, :2] = self.latent_scores @ self.counts[-1]
        return self.objective.parameters.summed(gradient)

    def complete_information(self, *, observed: bool = False) -> Floats:
        """The information [row, slot, slot] if θ were known: expected (never negative), or observed."""
        information, nodes = np.zeros(self.prior_derivatives[1].shape), self.grid.nodes
        for kind, curves, scores in zip(self.objective.parameters.kinds, self.curves, self.scores, strict=True):
            counts = self.counts[self.objective.categories(kind)]
            if observed:
                with np.errstate(over="ignore", invalid="ignore"):  # only in the slot of a c that is held at 0
                    half = kind.by_slot(curves.parameter_curvature(counts), nodes)
                    own = kind.by_slot(half.swapaxes(0, 1), nodes).sum(axis=-1).T
            else:
                flat = (scores * np.sqrt(curves.p * counts.sum(axis=0))).transpose(2, 0, 1, 3)
                flat = flat.reshape(len(kind.items), kind.width, -1)
                own = flat @ flat.swapaxes(1, 2)
            information[kind.items, : kind.width, : kind.width] = own
        expected = self.counts[-1].sum() * np.exp(self.grid.log_weights)
        information[LATENT, :2, :2] = (self.latent_scores * expected) @ self.latent_scores.T
        return information

    @cached_property
    def _m_step_curvature(self) -> Floats:
        return self.complete_information() + self.prior_derivatives[1]

    def m_step(self, held: Flags) -> Callable[[Floats], Floats]:
        """The map from a gradient to the M-step of Fisher scoring, item by item, that leaves `held` alone."""
        parameters = self.objective.parameters
        moving, sharing = parameters.free & ~held[parameters.index], parameters.sharing
        curvature = self._m_step_curvature * (moving[:, None] & moving[..., None])
        if len(sharing) > 1:  # each item then takes its share of the common slope's step
            common = curvature[sharing, SLOPE, SLOPE].sum()
            curvature[sharing, SLOPE] = curvature[sharing, :, SLOPE] = 0
            curvature[sharing, SLOPE, SLOPE] = common * len(sharing)
        scale = moving / np.sqrt(np.abs(np.einsum("rss->rs", curvature)) + 1e-12)
        sizes, axes = np.linalg.eigh(curvature * scale[:, None] * scale[..., None])
        axes = axes * scale[..., None]
        inverse = (axes / np.maximum(np.abs(sizes), _FLATTEST)[:, None]) @ axes.swapaxes(1, 2)
        return lambda gradient: parameters.summed(np.einsum("rst,rt->rs", inverse, gradient[parameters.index]))
