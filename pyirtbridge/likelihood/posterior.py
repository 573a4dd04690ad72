"""The grid on which a posterior is summed: panels fitted to the bank and the prior, or a stated quadrature."""

from dataclasses import dataclass, replace
from math import ceil, floor, log2

import numpy as np

from pyirtbridge.arrays import Flags, Floats, Ints
from pyirtbridge.items import ItemBank
from pyirtbridge.likelihood.lanes import WIDTH
from pyirtbridge.likelihood.panels import Panels, axis_of, reach_of, score_interpolation_error
from pyirtbridge.likelihood.posterior_kernel import Grid, Tile, find_moments, find_quantiles
from pyirtbridge.likelihood.quadrature import Quadrature
from pyirtbridge.likelihood.series import GAUSS
from pyirtbridge.likelihood.tables import NO_TABLE, Rows, chunked, sweep, table_of
from pyirtbridge.priors import Histogram, Jeffreys, Normal, Prior, Uniform
from pyirtbridge.responses import Patterns

_PRIOR_SDS = 9.0  # the grid's half-width, before the items widen it
_POSTERIOR_SDS = 7.0  # the widest panel, in SDs of the narrowest posterior that can occur on it
_SCORE_TOLERANCE = 1e-5  # Gauss nodes square it
_STEEPEST_END = 20.0  # the most by which a log-likelihood may change across a panel at a uniform prior's end
_ROUGHNESS = 3e-3
_JEFFREYS_ROUGHNESS = 1e-5  # √I depends on the blanks, so the panels cannot be fitted to it in advance
_WIDEST_SHARED = 512.0  # a grid that serves several priors, in SDs of the narrowest
_PROBES = np.ascontiguousarray(GAUSS.to_series[:, -2:].T / GAUSS.weights)


@dataclass(frozen=True)
class GridRequirements:
    """What the panels must serve. Priors that differ by person are rounded outward, so that tables are reused."""

    prior: Prior  # the widest
    means: tuple[float, float]
    precision: float  # the largest
    most_answers: int
    widen: int = 1
    split: int = 1


def requirements_of(bank: ItemBank, prior: Prior, most_answers: int) -> GridRequirements:
    answers = min(2 ** ceil(log2(max(most_answers, 8))), len(bank))
    if not isinstance(prior, Normal):
        return GridRequirements(prior, (0.0, 0.0), 0.0, answers)
    if prior.n_people is None:
        return GridRequirements(prior, (prior.mean, prior.mean), prior.sd**-2, answers)
    widest, narrowest = 2.0 ** ceil(log2(np.max(prior.sd))), 2.0 ** floor(log2(np.min(prior.sd)))
    means = (
        4 * widest * floor(np.min(prior.mean) / (4 * widest)),
        4 * widest * ceil(np.max(prior.mean) / (4 * widest)),
    )
    return GridRequirements(Normal(0, widest), means, narrowest**-2, answers)


def _halves(prior: Prior, quadrature: Quadrature | None) -> tuple[Flags, Flags] | None:
    """Two groups of people, if their priors differ too much for one grid to be both wide and fine enough."""
    if quadrature is not None or not isinstance(prior, Normal) or prior.n_people is None:
        return None
    narrowest, widest = np.min(prior.sd), np.max(prior.sd)
    between_means, around_them = np.ptp(prior.mean), 2 * _PRIOR_SDS * widest
    if between_means + around_them <= _WIDEST_SHARED * narrowest:
        return None
    values = prior.mean if between_means > around_them else np.log(prior.sd)
    lower = values < values.min() + np.ptp(values) / 2
    return (lower, ~lower) if lower.any() else None


def _extent(bank: ItemBank, requirements: GridRequirements) -> tuple[float, float]:
    prior = requirements.prior
    if isinstance(prior, Uniform):
        return prior.low, prior.high
    origin, reach = axis_of(bank).origin, reach_of(bank)
    if not isinstance(prior, Normal):
        return origin - 2 * reach, origin + 2 * reach  # √I fades half as fast as the curves level off
    # Widen until the prior has fallen by all that the likelihood could still gain further out.
    sides = np.array([-1.0, 1.0])
    ends = requirements.means + sides * _PRIOR_SDS * prior.sd
    gain = np.zeros(2)
    for _, curves in sweep(bank, np.append(ends, origin + sides * np.maximum(reach, np.abs(ends - origin)))):
        gain += np.maximum(curves.log_p[..., 2:] - curves.log_p[..., :2], 0).max(axis=0).sum(axis=0)
    low, high = requirements.means + sides * requirements.widen * prior.sd * np.sqrt(_PRIOR_SDS**2 + 2 * gain)
    return low, high


def posterior_panels(bank: ItemBank, requirements: GridRequirements) -> Panels:
    low, high = _extent(bank, requirements)

    def pieces_needed(nodes: Floats) -> Ints:
        error, steepness = np.zeros((2, len(nodes)))
        curvature, sharpest = np.zeros((2, nodes.size))
        for _, curves in sweep(bank, nodes.ravel()):
            error = np.maximum(error, score_interpolation_error(curves.score, nodes))
            worst = curves.observed.max(axis=0)
            curvature, sharpest = curvature + worst.sum(axis=0), np.maximum(sharpest, worst.max(axis=0))
            if isinstance(requirements.prior, Uniform):
                steepness += np.abs(curves.score[..., ::WIDTH]).max(axis=0).sum(axis=0)
        curvature = np.minimum(curvature, requirements.most_answers * sharpest).reshape(nodes.shape).max(axis=1)
        width = nodes[:, -1] - nodes[:, 0]
        pieces = np.ceil(width * np.sqrt(curvature + requirements.precision) / _POSTERIOR_SDS)
        at_end = (nodes[:, 0] == low) | (nodes[:, -1] == high)
        coarse = (error > _SCORE_TOLERANCE) | (at_end & (width * steepness > _STEEPEST_END))
        return np.clip(pieces, np.where(coarse, 2, 1), 3).astype(int)

    axis = axis_of(bank)
    distances = axis.outward(max(axis.origin - low, high - axis.origin))
    start = Panels(axis.both_ways([4 * axis.unit, *distances[4:]])).within(low, high)
    return start.refined(bank, pieces_needed).split(requirements.split)


def _gauss(panels: Panels) -> tuple[Floats, Floats]:
    """Gauss-Legendre nodes on every panel, and their log weights."""
    return panels.nodes(GAUSS).ravel(), np.log(np.outer(panels.half_widths, GAUSS.weights)).ravel()


def _continuous(bank: ItemBank, requirements: GridRequirements) -> Grid:
    panels = posterior_panels(bank, requirements)
    nodes, log_weights = _gauss(panels)
    if isinstance(requirements.prior, Jeffreys):
        return _grid(bank, nodes, log_weights, jeffreys=True, tolerance=_JEFFREYS_ROUGHNESS)
    grid = _grid(bank, np.append(nodes, chunked(panels.edges, panels.edges[-1])), log_weights, tolerance=_ROUGHNESS)
    return grid._replace(open_ended=isinstance(requirements.prior, Normal))


def _grid(
    bank: ItemBank, nodes: Floats, log_weights: Floats, *, jeffreys: bool = False, tolerance: float = np.inf
) -> Grid:
    log_p = table_of(bank, "log_p", nodes)
    information = table_of(bank, "information", nodes) if jeffreys else NO_TABLE
    return Grid(nodes, log_weights, log_p, information, False, tolerance)


def discrete_grid(bank: ItemBank, nodes: Floats, log_weights: Floats, *, jeffreys: bool = False) -> Grid:
    """A grid of point masses."""
    return _grid(bank, chunked(nodes, nodes[-1]), chunked(log_weights, -np.inf), jeffreys=jeffreys)


def point_masses(prior: Prior, quadrature: Quadrature | None) -> tuple[Floats, Floats]:
    """The nodes and log weights of a histogram or a quadrature, less any part of the prior that differs by person."""
    with np.errstate(divide="ignore"):
        if isinstance(prior, Histogram):
            return prior.nodes, np.log(prior.weights)
        assert quadrature is not None
        return quadrature.under(prior)


def is_discrete(prior: Prior, quadrature: Quadrature | None) -> bool:
    return quadrature is not None or isinstance(prior, Histogram)


def grid_for(
    bank: ItemBank, prior: Prior, quadrature: Quadrature | None, requirements: GridRequirements
) -> tuple[Grid, Floats, Floats]:
    """The grid, and the means and precisions of a normal prior that its weights leave out."""
    in_kernel = isinstance(prior, Normal) and (quadrature is None or prior.n_people is not None)
    means, precisions = np.zeros((2, 1))
    if isinstance(prior, Normal) and in_kernel:
        means, precisions = np.array(prior.mean, ndmin=1), np.array(prior.sd, ndmin=1) ** -2.0
    if not is_discrete(prior, quadrature):
        return bank.remember(requirements, lambda: _continuous(bank, requirements)), means, precisions
    grid = bank.remember(
        ("point masses", None if in_kernel else prior, quadrature),
        lambda: discrete_grid(bank, *point_masses(prior, quadrature), jeffreys=isinstance(prior, Jeffreys)),
    )
    return grid, means, precisions


def moments(
    bank: ItemBank,
    prior: Prior,
    quadrature: Quadrature | None,
    patterns: Patterns,
    rows: Rows,
    requirements: GridRequirements | None = None,
) -> Floats:
    """Each person's posterior mean and SD, as two rows. A row that is not certified gets a finer, wider grid."""
    result = np.empty((2, len(patterns)))
    if halves := _halves(prior, quadrature):
        for people in halves:
            result[:, people] = moments(bank, prior[people], None, patterns[people], rows.of(people))
        return result
    requirements = requirements or requirements_of(bank, prior, patterns.most_answers)
    grid, means, precisions = grid_for(bank, prior, quadrature, requirements)
    doubt = np.empty(len(patterns), dtype=bool)
    find_moments(grid, _PROBES, rows.rows, rows.n_rows, means, precisions, result, doubt, Tile.over(grid, len(doubt)))
    if doubt.any():
        closer = replace(requirements, widen=2 * requirements.widen, split=2 * requirements.split)
        result[:, doubt] = moments(bank, prior[doubt], quadrature, patterns[doubt], rows.of(doubt), closer)
    return result


def quantiles(
    bank: ItemBank,
    prior: Prior,
    quadrature: Quadrature | None,
    patterns: Patterns,
    rows: Rows,
    shares: Floats,
) -> Floats:
    """The θ below which each [person, share] of the posterior lies."""
    result = np.empty(shares.shape)
    if halves := _halves(prior, quadrature):
        for people in halves:
            result[people] = quantiles(bank, prior[people], None, patterns[people], rows.of(people), shares[people])
        return result
    # Part of a panel needs more nodes than the whole.
    requirements = replace(requirements_of(bank, prior, patterns.most_answers), widen=2, split=3)
    grid, means, precisions = grid_for(bank, prior, quadrature, requirements)
    tile = Tile.over(grid, len(result))
    find_quantiles(grid, GAUSS, rows.rows, rows.n_rows, means, precisions, np.array(shares, order="C"), result, tile)
    return result


def prior_nodes(bank: ItemBank, prior: Prior, quadrature: Quadrature | None = None) -> tuple[Floats, Floats]:
    """Nodes and log weights that integrate any likelihood of this bank against a prior that all people share."""
    if is_discrete(prior, quadrature):
        nodes, log_weights = point_masses(prior, quadrature)
    else:
        nodes, log_weights = _gauss(posterior_panels(bank, requirements_of(bank, prior, len(bank))))
        if not isinstance(prior, Jeffreys):
            log_weights += prior.log_density(nodes)
    if isinstance(prior, Jeffreys):
        log_weights = log_weights + np.log(bank.information(nodes) + 1e-300) / 2
    return nodes, log_weights - np.logaddexp.reduce(log_weights)
