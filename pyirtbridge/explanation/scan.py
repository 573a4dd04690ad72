"""Every grid of the catalogue ranked at once, with the prior and the scale fitted to first order."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from pyirtbridge.arrays import Floats
from pyirtbridge.explanation import fitting, grids
from pyirtbridge.explanation.recipe import UNSCALED, Recipe
from pyirtbridge.explanation.sample import PRIOR, SCALE, Free, Sample, spread
from pyirtbridge.priors import Normal, Uniform

_GRIDS_KEPT = 5
_LATTICE_PEOPLE, _LATTICE_KEPT = 40, 12


def promising_grids(sample: Sample, start: Recipe, freedoms: Sequence[Free]) -> Iterator[tuple[Recipe, Free]]:
    """For each set of free numbers, the recipe with each of the best grids. A uniform prior takes the grid's ends."""
    flat, likelihood = isinstance(start.prior, Uniform), sample.likelihood(start.D, start.blanks, start.method)
    theta, *slopes = grids.posteriors(likelihood, grids.whole_catalogue(flat), start.prior)
    for free in freedoms:
        mean, sd = start.scale
        if SCALE[0] in free and start.scale == UNSCALED:
            mean, sd = fitting.rough_scale(np.median(theta[::97], axis=0), sample.theta.values) or UNSCALED
        gaps = sample.open_gaps(mean + sd * theta)
        if columns := slopes * (PRIOR[0] in free) + [np.ones(theta.shape), theta] * (SCALE[0] in free):
            misfit = sample.joined(_unexplained(gaps, columns, sample.theta.floor(sd)), None, sd)
        else:
            se_gaps = np.where(np.isfinite(gaps), sample.se.gaps(sd * np.sqrt(slopes[0])), np.nan)
            misfit = sample.joined(gaps, se_gaps, sd)
        for k in _promising(misfit.price(grids.oddness(flat)), misfit.loss, flat):
            grid = grids.catalogue(flat)[k]
            yield replace(start, grid=grid, prior=Uniform(grid.low, grid.high) if flat else start.prior), free


def promising_hermite_rules(sample: Sample, start: Recipe) -> Iterator[Recipe]:
    """The recipe with the best few points of the lattice, each with the scale that suits it."""
    points, stack = grids.hermite_lattice()
    likelihood, theirs = sample.likelihood(start.D, start.blanks, start.method), sample.theta.values
    inner = np.flatnonzero((theirs > theirs.min()) & (theirs < theirs.max()) & np.isfinite(likelihood[0]))  # no bound
    people = spread(inner[np.argsort(theirs[inner])], _LATTICE_PEOPLE)
    if len(people) < len(PRIOR + SCALE):
        return
    ours = grids.posteriors(np.ascontiguousarray(likelihood[:, people]), stack, None)[0]
    left = _unexplained(theirs[people] - ours, [np.ones(ours.shape), ours], sample.theta.floor(start.scale[1]))
    seen = set()
    for k in np.argsort(np.abs(left).mean(axis=1)):
        grid, mean, sd = points[k]
        if (place := (grid, round(2 * mean))) not in seen:  # its neighbours would lead to the same fit
            seen.add(place)
            scale = fitting.rough_scale(ours[k], theirs[people]) or start.scale
            yield replace(start, grid=grid, prior=Normal(mean, sd), scale=scale)
        if len(seen) == _LATTICE_KEPT:
            return


def _promising(prices: Floats, losses: Floats, flat: bool) -> Iterator[int]:
    """The best grids; the plainest that are nearly as good; and the best of those that move with the prior,
    which a first-order fit holds still."""
    chosen = [
        np.argsort(prices)[:_GRIDS_KEPT],
        np.argsort(losses)[:2],
        np.argsort(np.where(losses < losses.min() + 0.02, grids.oddness(flat), 1 + losses))[:4],
        np.argsort(np.where(grids.whole_catalogue(flat).relative, losses, np.inf))[:2],
    ]
    yield from (k for k in dict.fromkeys(np.concatenate(chosen).tolist()) if losses[k] < losses.min() + 3)


def _unexplained(gaps: Floats, columns: list[Floats], floor: float) -> Floats:
    """What a robust regression on the columns leaves of each grid's gaps."""
    design, known = np.nan_to_num(np.stack(columns, axis=1)), np.isfinite(gaps)
    left = target = np.where(known, gaps, 0.0) / floor
    for _ in range(3):
        middle = np.partition(np.abs(left), left.shape[1] // 2, axis=1)[:, left.shape[1] // 2, None]
        weighted = design * (known * fitting.robust_weights(left, middle))[:, None]
        normal = weighted @ design.swapaxes(1, 2)
        normal += (1e-12 * normal + 1e-30) * np.eye(len(columns))  # a coarse grid can give everyone one score
        left = target - (np.linalg.solve(normal, weighted @ target[..., None]).swapaxes(1, 2) @ design)[:, 0]
    return np.where(known, left * floor, gaps)
