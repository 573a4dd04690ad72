"""The covariance of the estimates, from the observed information by Louis's (1982) identity.

observed information = E[complete-data information] − Σ weight·Cov(complete-data score | the person's answers)
"""

from collections.abc import Iterator
from typing import Any, Literal, NamedTuple

import numpy as np

from pyirtbridge import parallel
from pyirtbridge.arrays import Flags, Floats
from pyirtbridge.calibration import kernels
from pyirtbridge.calibration.objective import Point
from pyirtbridge.calibration.parameters import GUESSING, LATENT, Parameters
from pyirtbridge.calibration.sample import Block
from pyirtbridge.scoring.lanes import aligned_zeros
from pyirtbridge.scoring.tables import layout_of

StandardError = Literal["observed", "cross_product", "sandwich", "none"]

MOST_PARAMETERS = 6_000

_BATCH_CELLS = 4_000_000  # of the posteriors and gradients that are held at once
_TASKS = 8
_UNDETERMINED = 1e-4  # a direction that keeps less of its complete-data information is not identified


class Covariance(NamedTuple):
    matrix: Floats  # NaN for the parameters that are held or not identified
    unidentified: Flags  # for each row


def covariance(point: Point, kind: StandardError, held: Flags) -> Covariance:
    """The covariance of the free parameters, given those that are `held` at a limit."""
    parameters = point.objective.parameters
    pairs, cross, meat = _sums(point, kind)
    prior_gradient, prior = point.prior_derivatives[0], point.prior_derivatives[1].copy()
    if kind == "cross_product":
        # This sum does not cancel the prior's gradient, so the metric matters: flexMIRT's is logit c.
        rows = parameters.owner[parameters.guessing[~held[parameters.guessing]]]
        c = point.values[rows, GUESSING]
        prior[rows, GUESSING, GUESSING] -= prior_gradient[rows, GUESSING] * (1 - 2 * c) / (c * (1 - c))
        information = cross + _spread(parameters, prior)
    else:
        information = _spread(parameters, point.complete_information(observed=True) + prior) - pairs + cross

    kept = np.ix_(~held, ~held)
    complete = _joined(parameters, _spread(parameters, point.complete_information()))[kept]
    inverse, lost = _inverse(_joined(parameters, information)[kept], complete)
    if kind == "sandwich":
        inverse = inverse @ _joined(parameters, meat + _spread(parameters, prior))[kept] @ inverse
    unidentified = np.bincount(parameters.owner[~held], lost, len(point.values)) > 0.02 * lost.max(initial=0)
    matrix = np.full((len(held), len(held)), np.nan)
    matrix[kept] = inverse
    matrix[unidentified[parameters.owner]] = matrix[:, unidentified[parameters.owner]] = np.nan
    return Covariance(matrix, unidentified)


def _inverse(information: Floats, complete: Floats) -> tuple[Floats, Floats]:
    """The inverse on the directions that the data determine, and each parameter's share of the others."""
    try:
        np.linalg.cholesky(information - _UNDETERMINED * complete)
        return np.linalg.inv(information), np.zeros(len(information))
    except np.linalg.LinAlgError:
        from scipy.linalg import eigh

        complete = complete + np.diag(1e-9 * np.diag(complete) + 1e-12)
        shares, axes = eigh(information, complete)
        sound, flat = axes[:, shares > _UNDETERMINED], axes[:, shares <= _UNDETERMINED]
        return sound / shares[shares > _UNDETERMINED] @ sound.T, np.abs((flat * (complete @ flat)).sum(axis=1))


def _spread(parameters: Parameters, by_row: Floats) -> Floats:
    """[row, slot, slot] as a block-diagonal matrix over the slots that are not fixed."""
    free = parameters.free
    column = np.cumsum(free).reshape(free.shape) - 1
    row, one, other = np.nonzero(free[:, None] & free[..., None])
    matrix = np.zeros((free.sum(), free.sum()))
    matrix[column[row, one], column[row, other]] = by_row[row, one, other]
    return matrix


def _joined(parameters: Parameters, matrix: Floats) -> Floats:
    """A matrix over the slots as one over the free parameters, which sums the slots that share one."""
    if len(matrix) == len(parameters):
        return matrix
    index = parameters.index[parameters.free]
    cells = (index[:, None] * len(parameters) + index).ravel()
    return np.bincount(cells, matrix.ravel()).reshape(len(parameters), -1)


def _scores(point: Point) -> kernels.Scores:
    objective, parameters = point.objective, point.objective.parameters
    widths = parameters.free.sum(axis=1)
    n_categories = np.append(objective.sample.shape.n_categories, 1)
    width = np.append(0, np.repeat(widths, n_categories))
    column = np.append(0, np.repeat(np.cumsum(widths) - widths, n_categories))
    entry = np.cumsum(width) - width
    values = aligned_zeros(width.sum(), len(objective.nodes))
    for kind, scores in zip(parameters.kinds, point.scores, strict=True):
        own = scores[parameters.free[kind.items[0], : kind.width]]
        values[entry[objective.categories(kind)] + np.arange(len(own))[:, None, None]] = own
    values[entry[-1] :] = point.latent_scores[parameters.free[LATENT, :2]]
    return kernels.Scores(values, entry, column, width, objective.sample.members)


def _batches(blocks: list[Block], cells_a_person: int) -> Iterator[list[Block]]:
    first = 0
    for k, block in enumerate(blocks, start=1):
        if k == len(blocks) or (block.people.stop - blocks[first].people.start) * cells_a_person > _BATCH_CELLS:
            yield blocks[first:k]
            first = k


def _incidence(blocks: list[Block], n_rows: int) -> Any:
    """Which table rows each person has, the last row included, as a sparse matrix."""
    from scipy.sparse import csr_array

    lists, lengths = [], np.concatenate([block.rows.count for block in blocks]) + 1
    for _, _, (rows, count, _), _ in blocks:
        padded = np.pad(rows, ((0, 0), (0, 1)))
        padded[np.arange(len(rows)), count] = n_rows - 1
        lists.append(padded[np.arange(padded.shape[1]) <= count[:, None]])
    found, starts = np.concatenate(lists), np.append(0, np.cumsum(lengths))
    return csr_array((np.ones(len(found), np.int8), found, starts), shape=(len(lengths), n_rows))


def _lists(matrix: Any) -> kernels.Lists:
    return kernels.Lists(matrix.indptr.astype(np.int64), matrix.indices.astype(np.int32))


def _sums(point: Point, kind: StandardError) -> tuple[Floats, Floats, Floats]:
    """Over the slots: Σ w·E[score·score′], Σ w·gradient·gradient′, and the same with w² for the sandwich."""
    sample, scores = point.objective.sample, _scores(point)
    size = int(point.objective.parameters.free.sum())
    sums = np.zeros((size, size)), np.zeros((size, size)), np.zeros((size, size))
    longest = sample.n_answered.mean() * scores.width.max()
    for batch in _batches(sample.blocks, int(len(point.grid.nodes) + longest)):
        _add_batch(point, kind, scores, batch, *sums)
    pairs, cross, meat = sums
    return (np.triu(pairs) + np.triu(pairs, 1).T) * sample.weights.mean(), cross, meat


def _add_batch(
    point: Point,
    kind: StandardError,
    scores: kernels.Scores,
    batch: list[Block],
    pairs: Floats,
    cross: Floats,
    meat: Floats,
) -> None:
    from scipy.sparse import csr_array

    objective, sample = point.objective, point.objective.sample
    weights = sample.weights[batch[0].people.start : batch[-1].people.stop]
    posteriors = aligned_zeros(len(weights), len(point.grid.nodes))
    objective.expect(point.grid, batch, np.empty(len(sample.weights)), posteriors)
    incidence = _incidence(batch, len(scores.members))
    rows = _lists(incidence)

    starts = np.append(0, np.cumsum(incidence @ scores.width[scores.members].sum(axis=1))).astype(np.int32)
    columns, values = np.empty(starts[-1], np.int32), np.empty(starts[-1])
    kernels.find_gradients(scores, rows, posteriors, columns, values)
    gradients = csr_array((values, columns, starts), shape=(len(weights), len(pairs)))
    cross += _gram(gradients, np.sqrt(weights))
    if kind == "sandwich":
        meat += _gram(gradients, weights)
    if kind == "cross_product":
        return

    posteriors *= weights[:, None] / sample.weights.mean()  # near 1, as the kernel skips what is tiny
    people = _lists(incidence.tocsc())
    groups = np.append(np.unique(layout_of(sample.shape).start), len(scores.members) - 1)
    edges = np.append(groups[:: -(-len(groups) // _TASKS)], len(scores.members)).tolist()

    def work(task: int) -> None:  # a group's parameters are rows that no other task writes
        kernels.add_products(scores, rows, people, posteriors, edges[task], edges[task + 1], pairs)

    list(parallel.run(work, range(len(edges) - 1), workers=objective.workers))


def _gram(gradients: Any, factors: Floats) -> Floats:
    """The cross-products of the rows, each times its factor."""
    if gradients.nnz > 0.05 * np.prod(gradients.shape):
        scaled = gradients.toarray()
        scaled *= factors[:, None]
        return scaled.T @ scaled
    scaled = (gradients * factors[:, None]).tocsr()
    return (scaled.T @ scaled).toarray()
