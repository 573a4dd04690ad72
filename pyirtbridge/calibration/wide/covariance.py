"""The covariance of wide data's estimates, by Woodbury's identity, without a matrix over all parameters.

The observed information is B − U·U′, where B is the complete-data information and U has a few columns for each person.
B is block-diagonal in the items' own parameters. The rest, shared and latent ones, are its *border*. Eliminating the
own parameters leaves a *core*, a small matrix over the border and the columns of U.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from pyirtbridge import parallel
from pyirtbridge.arrays import Flags, Floats
from pyirtbridge.calibration.covariance import UNDETERMINED, Covariance, unidentified_blocks
from pyirtbridge.calibration.wide.missing import missing_information, summed_scores
from pyirtbridge.calibration.wide.objective import WidePoint

_REMAINDER = 1e-3  # the missing information that may be left out, as a share of what the scale's origin keeps
_FLAT = 1e-2  # a direction that keeps less, as such a share, is not identified
_ROWS = 1024  # of a Jacobian, at once


@dataclass(frozen=True, eq=False)
class LowRankCovariance:
    """own·own′ + R·R′, where R = lift·Σ slab·root is never held whole."""

    own: Any  # sparse
    lift: Any  # sparse
    slabs: list[Any]  # each [free parameter, column], dense or sparse
    roots: list[Floats]  # each slab's rows of a root of the core's inverse
    unknown: Flags  # the free parameters that are held or not identified

    def loadings(self, rows: Any) -> Floats:
        """rows·R."""
        lifted = rows @ self.lift
        return np.asarray(sum(lifted @ slab @ root for slab, root in zip(self.slabs, self.roots, strict=True)))

    def spread(self, factors: Floats) -> Floats:
        """R·factors."""
        return self.lift @ sum(slab @ (root @ factors) for slab, root in zip(self.slabs, self.roots, strict=True))

    @cached_property
    def matrix(self) -> Floats:
        return _with_nan(self.whole(), self.unknown)

    def whole(self) -> Floats:
        factor = self.spread(np.eye(self.roots[0].shape[1]))
        return factor @ factor.T + self.own @ self.own.T

    def variances(self, jacobian: Any) -> Floats:
        parts = [_squares(rows @ self.own) + _squares(self.loadings(rows)) for rows in _in_runs(jacobian)]
        return np.where(abs(jacobian) @ self.unknown > 0, np.nan, np.concatenate(parts))

    def draw(self, rng: np.random.Generator) -> Floats:
        of_own, of_core = rng.standard_normal(len(self.unknown)), rng.standard_normal(self.roots[0].shape[1:])
        return np.where(self.unknown, 0.0, self.own @ of_own + self.spread(of_core))


@dataclass(frozen=True, eq=False)
class LowRankSandwich:
    """bread·(gradients·gradients′ + prior·prior′)·bread."""

    bread: LowRankCovariance
    gradients: Any  # [free parameter, person], weighted
    prior: Any  # a sparse root of the priors' curvature

    @cached_property
    def matrix(self) -> Floats:
        bread = self.bread.whole()
        halves = [meat.T @ bread for meat in (self.gradients, self.prior)]
        return _with_nan(halves[0].T @ halves[0] + halves[1].T @ halves[1], self.bread.unknown)

    def variances(self, jacobian: Any) -> Floats:
        bread, prior = self.bread, self.prior
        of_people = np.vstack([bread.loadings(rows) for rows in _in_runs(self.gradients.T)])
        of_prior = sum((own := bread.loadings(rows)).T @ own for rows in _in_runs(prior.T.tocsr()))
        parts = []
        for rows in _in_runs(jacobian):
            own, loadings = rows @ bread.own @ bread.own.T, bread.loadings(rows)
            crossed = 2 * bread.loadings(own @ prior @ prior.T) + loadings @ of_prior
            by_prior = _squares(own @ prior) + (crossed * loadings).sum(axis=1)
            parts.append(_squares(own @ self.gradients + loadings @ of_people.T) + by_prior)
        return np.where(abs(jacobian) @ bread.unknown > 0, np.nan, np.concatenate(parts))

    def draw(self, rng: np.random.Generator) -> Floats:
        bread, meats = self.bread, (self.gradients, self.prior)
        score = sum(meat @ rng.standard_normal(meat.shape[1]) for meat in meats)
        return np.where(bread.unknown, 0.0, bread.own @ (bread.own.T @ score) + bread.spread(bread.loadings(score)))


def low_rank_covariance(point: WidePoint, held: Flags, *, sandwich: bool) -> tuple[Covariance, Flags]:
    """The covariance, given the free parameters that are `held` at a limit, and which of all are not identified."""
    from scipy.sparse import csr_array, diags_array

    parameters, data = point.objective.parameters, point.objective.data
    constraints, matrices = parameters.constraints, parameters.matrices
    moving = constraints.for_all(~held, False)
    is_own = moving & ~constraints.shared & (matrices.block < parameters.n_items)
    cells = constraints.index[moving], np.flatnonzero(moving)
    to_free = csr_array((np.ones(moving.sum()), cells), shape=(len(held), len(moving)))
    border = np.flatnonzero(constraints.free(moving & ~is_own))

    blocks = point.complete_information(observed=True) + point.prior_derivatives[1]
    own = to_free @ matrices.sparse(matrices.inverse_root(blocks, is_own)) @ to_free.T
    complete = to_free @ matrices.sparse(blocks) @ to_free.T
    uncurved = constraints.free(is_own) * (1 - (own @ own.T @ complete).diagonal())  # shares of flat or falling axes
    unidentified = parameters.of_items(parameters.sum_by_item(constraints.for_all(uncurved, 0.0)) > 0.5)

    kept_by_origin = min(point.posterior_variance / point.latent.sd**2, 1.0)
    slabs, edge, whiten = [own.T @ complete[:, border]], [complete[border][:, border].toarray()], own.T @ to_free
    for columns in missing_information(point, moving, _REMAINDER * kept_by_origin):
        slabs.append(whiten @ columns)
        edge.append(_dense(to_free[border] @ columns))
        del columns
    core = _core(slabs, np.hstack(edge))
    scales = np.ones(len(core))
    scales[: len(border)] = (np.abs(np.diag(edge[0])) + 1e-12) ** -0.5
    root, flat = _inverse_root(core, scales, min(UNDETERMINED, _FLAT * kept_by_origin))

    slabs[0] = slabs[0] + csr_array((np.ones(len(border)), (border, np.arange(len(border)))), shape=slabs[0].shape)
    lift = diags_array(constraints.free(moving & ~is_own).astype(float)) - own
    ends = np.cumsum([slab.shape[1] for slab in slabs])[:-1]
    if flat.size:
        axes = lift @ sum(slab @ part for slab, part in zip(slabs, np.split(flat, ends), strict=True))
        unidentified |= unidentified_blocks(parameters, ~held, np.abs((axes * (complete @ axes)).sum(axis=1))[~held])
    inverse = LowRankCovariance(own, lift.tocsr(), slabs, np.split(root, ends), held | constraints.free(unidentified))
    if not sandwich:
        return inverse, unidentified
    people, curvature = np.flatnonzero(data.n_answered), point.prior_derivatives[1]
    prior = matrices.sparse(curvature) @ matrices.sparse(matrices.inverse_root(curvature, moving))
    gradients = to_free @ summed_scores(point, people, point.posteriors[people])
    return LowRankSandwich(inverse, gradients, to_free @ prior), unidentified


def _core(slabs: list[Any], edge: Floats) -> Floats:
    """`edge` holds the border's rows of B and of U. The slabs hold the other rows, in the units that make B = I."""
    core, ends = np.eye(edge.shape[1]), np.cumsum([0, *(slab.shape[1] for slab in slabs)])
    core[: len(edge)], core[:, : len(edge)] = edge, edge.T
    for i, left in enumerate(slabs):
        for j, right in enumerate(slabs[: i + 1]):
            rows, columns = slice(*ends[i : i + 2]), slice(*ends[j : j + 2])
            core[rows, columns] -= _dense(left.T @ right)
            core[columns, rows] = core[rows, columns].T
    return core


def _inverse_root(core: Floats, scales: Floats, least: float) -> tuple[Floats, Floats]:
    """A root of the inverse on the axes that keep at least that share of their information, and the other axes."""
    from scipy.linalg import lapack

    core *= scales * scales[:, None]
    if not core.size:
        return core, core
    try:
        np.linalg.cholesky(core - least * np.eye(len(core)))
        return scales[:, None] * lapack.dtrtri(np.linalg.cholesky(core), lower=True)[0].T, core[:, :0]
    except np.linalg.LinAlgError:
        shares, axes = np.linalg.eigh(core)
        axes, is_sound = scales[:, None] * axes, shares > least
        return axes[:, is_sound] / np.sqrt(shares[is_sound]), axes[:, ~is_sound]


def _in_runs(matrix: Any) -> Iterator[Any]:
    return (matrix[rows] for rows in parallel.blocks(matrix.shape[0], _ROWS))


def _squares(matrix: Any) -> Floats:
    return (matrix * matrix).sum(axis=1)


def _dense(matrix: Any) -> Floats:
    return matrix if isinstance(matrix, np.ndarray) else matrix.toarray()


def _with_nan(matrix: Floats, unknown: Flags) -> Floats:
    matrix[unknown] = matrix[:, unknown] = np.nan
    return matrix
