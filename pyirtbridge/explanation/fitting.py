"""Fitting a few parameters to rounded data with some outliers, and finding the roundest values that still fit."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from pyirtbridge.arrays import Floats
from pyirtbridge.explanation.reported import TOLERANCE, Misfit

_MOST_STEPS = 30
_MOST_CONSTRAINTS = 300


class Problem(NamedTuple):
    """`gaps(parameters)` is in units of the rounding, with NaN for what does not count.

    `unit_of` names, for each parameter, the one in whose units it changes: a mean moves in units of its SD. One that
    is its own unit stays positive.
    """

    gaps: Callable[[Floats], Floats]
    misfit: Callable[[Floats], Misfit]
    unit_of: list[int]


def rough_scale(theta: Floats, scores: Floats) -> tuple[float, float] | None:
    """The scale that gives θ the quartiles of the scores."""
    both = np.isfinite(theta) & np.isfinite(scores)
    if both.sum() < 3:
        return None
    for share in (0.2, 0.0):
        (x0, y0), (x1, y1) = np.quantile([theta[both], scores[both]], [share, 1 - share], axis=1)
        if x1 - x0 > 0.02 and y1 > y0:
            sd = (y1 - y0) / (x1 - x0)
            return float(np.median(scores[both] - sd * theta[both])), float(sd)
    return None


def robust_weights(gaps: Floats, median_gap: Floats | float) -> Floats:
    return 1 / (1 + (gaps / (3 * np.maximum(median_gap, 0.5))) ** 2) ** 2


def fit(problem: Problem, parameters: Floats, free: Sequence[int]) -> tuple[Floats, Floats]:
    """The fitted parameters, and how far each could be off, by reweighted Gauss-Newton steps.

    The gaps that count change with the parameters, and most fits are hopeless and must stop within a few steps.
    """
    parameters, free = np.array(parameters), list(free)
    uncertainty = np.zeros(len(parameters))
    lowest, stalled = np.inf, 0
    for _ in range(_MOST_STEPS if free else 0):
        gaps, slopes = _linearised(problem, parameters, free)
        if len(gaps) <= len(free):
            break
        median_gap = float(np.median(np.abs(gaps)))
        root = np.sqrt(robust_weights(gaps, median_gap))
        inverse = np.linalg.pinv(slopes * root[:, None], rcond=1e-9)
        step = -inverse @ (gaps * root)
        spread = np.linalg.norm(inverse, axis=1) * 1.5 * max(median_gap, 0.4)
        units = parameters[problem.unit_of][free]
        uncertainty[free] = spread * units
        parameters[free] += units * step / max(1, 2 * np.abs(step).max())
        stalled = stalled + 1 if median_gap > 0.97 * lowest else 0
        lowest = min(lowest, median_gap)
        if stalled > 2 or (np.abs(step) < 0.05 * spread).all():
            if median_gap < 1:
                last_step = _within_rounding(*_linearised(problem, parameters, free))
                parameters[free] += parameters[problem.unit_of][free] * last_step
            break
    return parameters, uncertainty


def _linearised(problem: Problem, parameters: Floats, free: list[int]) -> tuple[Floats, Floats]:
    gaps, increments = problem.gaps(parameters), 1e-4 * np.diag(parameters[problem.unit_of])[free]
    with np.errstate(invalid="ignore"):
        slopes = np.array([problem.gaps(parameters + increment) - gaps for increment in increments]).T / 1e-4
    usable = np.isfinite(slopes).all(axis=1)
    return gaps[usable], slopes[usable]


def _within_rounding(gaps: Floats, slopes: Floats) -> Floats | float:
    """Least squares leaves a few gaps just beyond the rounding. The step that minimises the largest does not."""
    near = np.flatnonzero(np.abs(gaps) < 2)
    if not (np.abs(gaps[near]) > 1).any():
        return 0.0
    from scipy.optimize import linprog

    near = near[np.argsort(-np.abs(gaps[near]))[:_MOST_CONSTRAINTS]]
    sizes = np.abs(slopes[near]).max(axis=0) + 1e-300
    scaled = np.vstack([slopes[near], -slopes[near]]) / sizes
    best = linprog(
        np.append(np.zeros(len(sizes)), 1),
        np.column_stack([scaled, -np.ones(len(scaled))]),
        np.append(-gaps[near], gaps[near]),
        bounds=[*((-0.2 * size, 0.2 * size) for size in sizes), (0, None)],
    )
    return best.x[:-1] / sizes if best.success and best.fun <= 1.02 else 0.0


def rounded(problem: Problem, parameters: Floats, free: Sequence[int]) -> Floats:
    """Give each free parameter the fewest digits that fit as well, refitting the others each time."""
    parameters, uncertainty = fit(problem, parameters, free := list(free))
    base = problem.misfit(parameters)
    noisy = base.inexact > base.compared / 5  # then fitted digits follow the other program's solver
    for decimals in range(-1, 10):
        distances = np.abs(parameters.round(decimals) - parameters) / (uncertainty + 1e-300)
        for k in sorted(free, key=distances.item):
            attempt = parameters.copy()
            attempt[k] = round(float(parameters[k]), decimals) + 0.0
            slack = TOLERANCE * parameters[problem.unit_of[k]] if noisy else 0.0
            too_far = abs(attempt[k] - parameters[k]) > 4 * uncertainty[k] + slack + 1e-9
            if too_far or (problem.unit_of[k] == k and attempt[k] <= 0):
                continue
            others = [j for j in free if j != k]
            attempt, new_uncertainty = fit(problem, attempt, others)
            misfit = problem.misfit(attempt)
            if misfit.cost <= base.cost + 0.05 or (noisy and misfit.unmatched <= base.unmatched):
                parameters, uncertainty, free = attempt, new_uncertainty, others
    return parameters


def roundest(value: float, within: float) -> float:
    """The number with the fewest decimals that is this near."""
    for decimals in range(12):
        if abs(round(value, decimals) - value) <= within:
            return round(value, decimals) + 0.0  # never −0
    return value
