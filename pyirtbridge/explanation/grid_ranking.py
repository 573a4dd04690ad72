"""Every grid of the catalogue ranked at once, with the prior and the scale fitted to first order."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from pyirtbridge.arrays import Floats
from pyirtbridge.explanation import fitting, grids
from pyirtbridge.explanation.procedure import PRIOR, SCALE, UNSCALED, Fitted, Procedure
from pyirtbridge.explanation.subsample import Subsample, evenly
from pyirtbridge.priors import Normal, Uniform

_GRIDS_KEPT, _CLOSEST_KEPT, _PLAINEST_KEPT, _RELATIVE_KEPT = 5, 2, 4, 2
_NEARLY_AS_GOOD, _FAR_BEHIND = 0.02, 3.0  # differences in loss
_LATTICE_PEOPLE, _LATTICE_KEPT = 40, 12


def promising_grids(
    subsample: Subsample, start: Procedure, fits: Sequence[Fitted]
) -> Iterator[tuple[Procedure, Fitted]]:
    """The procedure on each of the best grids, for each set of fitted parameters. A uniform prior spans its grid."""
    flat, likelihood = isinstance(start.prior, Uniform), subsample.likelihood(start)
    theta, variance, covariance = grids.posteriors(likelihood, grids.whole_catalogue(flat), start.prior)
    for fitted in fits:
        mean, sd = start.scale
        if SCALE[0] in fitted and start.scale == UNSCALED:
            mean, sd = fitting.rough_scale(np.median(theta[::97], axis=0), subsample.theta.values) or UNSCALED
        gaps = subsample.gaps_within_limits(mean + sd * theta)
        columns = []
        if PRIOR[0] in fitted:
            columns += [variance, covariance]
        if SCALE[0] in fitted:
            columns += [np.ones(theta.shape), theta]
        if columns:
            misfit = subsample.joint_misfit(_residuals(gaps, columns, subsample.theta.precision(sd)), None, sd)
        else:
            se_gaps = np.where(np.isfinite(gaps), subsample.se.gaps(sd * np.sqrt(variance)), np.nan)
            misfit = subsample.joint_misfit(gaps, se_gaps, sd)
        for k in _promising(misfit.penalised(grids.complexities(flat)), misfit.loss, flat):
            grid = grids.catalogue(flat)[k]
            procedure = replace(start, grid=grid)
            yield procedure.with_options(prior=Uniform(grid.low, grid.high)) if flat else procedure, fitted


def promising_hermite_rules(subsample: Subsample, start: Procedure) -> Iterator[Procedure]:
    """The procedure with the best few points of the lattice, each with the scale that suits it."""
    points, lattice = grids.hermite_lattice()
    likelihood, theirs = subsample.likelihood(start), subsample.theta.values
    inner = np.flatnonzero((theirs > theirs.min()) & (theirs < theirs.max()) & np.isfinite(likelihood[0]))  # no bound
    people = evenly(inner[np.argsort(theirs[inner])], _LATTICE_PEOPLE)
    if len(people) < len(PRIOR + SCALE):
        return
    ours = grids.posteriors(np.ascontiguousarray(likelihood[:, people]), lattice, None)[0]
    residuals = _residuals(
        theirs[people] - ours, [np.ones(ours.shape), ours], subsample.theta.precision(start.scale[1])
    )
    seen = set()
    for k in np.argsort(np.abs(residuals).mean(axis=1)):
        grid, mean, sd = points[k]
        if (place := (grid, round(2 * mean))) not in seen:  # its neighbours would lead to the same fit
            seen.add(place)
            scale = fitting.rough_scale(ours[k], theirs[people]) or start.scale
            yield replace(start.with_options(prior=Normal(mean, sd)), grid=grid, scale=scale)
        if len(seen) == _LATTICE_KEPT:
            return


def _promising(costs: Floats, losses: Floats, flat: bool) -> Iterator[int]:
    """The best grids, and the plainest that are nearly as good.

    The best of those that move with the prior are added, because a first-order fit holds their nodes still.
    """
    chosen = [
        np.argsort(costs)[:_GRIDS_KEPT],
        np.argsort(losses)[:_CLOSEST_KEPT],
        np.argsort(np.where(losses < losses.min() + _NEARLY_AS_GOOD, grids.complexities(flat), 1 + losses))[
            :_PLAINEST_KEPT
        ],
        np.argsort(np.where(grids.whole_catalogue(flat).relative, losses, np.inf))[:_RELATIVE_KEPT],
    ]
    yield from (k for k in dict.fromkeys(np.concatenate(chosen).tolist()) if losses[k] < losses.min() + _FAR_BEHIND)


def _residuals(gaps: Floats, columns: list[Floats], precision: float) -> Floats:
    """What a robust regression on the columns leaves of each grid's gaps."""
    design, known = np.nan_to_num(np.stack(columns, axis=1)), np.isfinite(gaps)
    residuals = target = np.where(known, gaps, 0.0) / precision
    for _ in range(3):
        middle = np.partition(np.abs(residuals), residuals.shape[1] // 2, axis=1)[:, residuals.shape[1] // 2, None]
        weighted = design * np.where(known, fitting.robust_weights(residuals, middle), 0.0)[:, None]
        normal = weighted @ design.swapaxes(1, 2)
        normal += (1e-12 * normal + 1e-30) * np.eye(len(columns))  # a coarse grid can give everyone one score
        residuals = target - (np.linalg.solve(normal, weighted @ target[..., None]).swapaxes(1, 2) @ design)[:, 0]
    return np.where(known, residuals * precision, gaps)
