"""Fitting a few numbers to rounded data with some wild rows, and finding the roundest numbers that still fit."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from pyirtbridge.arrays import Flags, Floats
from pyirtbridge.explanation.targets import TOLERANCE, Misfit

_MOST_STEPS = 30
_MOST_CONSTRAINTS = 300


class Problem(NamedTuple):
    """`gaps(numbers)` is in units of the rounding, with NaN for what does not count.

    `units(numbers)` is the size of a large change in each number. Those marked `positive` stay so.
    """

    gaps: Callable[[Floats], Floats]
    misfit: Callable[[Floats], Misfit]
    units: Callable[[Floats], Floats]
    positive: Flags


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


def robust_weights(gaps: Floats, typical: Floats | float) -> Floats:
    return 1 / (1 + (gaps / (3 * np.maximum(typical, 0.5))) ** 2) ** 2


def fit(problem: Problem, numbers: Floats, free: Sequence[int], steps: int = _MOST_STEPS) -> tuple[Floats, Floats]:
    """The fitted numbers, and how far each could be off, by reweighted Gauss-Newton steps."""
    numbers, free, doubt = np.array(numbers), list(free), np.zeros(len(numbers))
    lowest, stalled = np.inf, 0
    for _ in range(steps if free else 0):
        gaps, slopes = _linearised(problem, numbers, free)
        if len(gaps) <= len(free):
            break
        typical = float(np.median(np.abs(gaps)))
        root = np.sqrt(robust_weights(gaps, typical))
        inverse = np.linalg.pinv(slopes * root[:, None], rcond=1e-9)
        step, spread = -inverse @ (gaps * root), np.linalg.norm(inverse, axis=1) * 1.5 * max(typical, 0.4)
        units = problem.units(numbers)[free]
        doubt[free] = spread * units
        numbers[free] += units * step / max(1, 2 * np.abs(step).max())
        stalled, lowest = stalled + 1 if typical > 0.97 * lowest else 0, min(lowest, typical)
        if stalled > 2 or (np.abs(step) < 0.05 * spread).all():
            if typical < 1:
                numbers[free] += problem.units(numbers)[free] * _within_rounding(*_linearised(problem, numbers, free))
            break
    return numbers, doubt


def _linearised(problem: Problem, numbers: Floats, free: list[int]) -> tuple[Floats, Floats]:
    gaps, nudges = problem.gaps(numbers), 1e-4 * np.diag(problem.units(numbers))[free]
    with np.errstate(invalid="ignore"):
        slopes = np.array([problem.gaps(numbers + nudge) - gaps for nudge in nudges]).T / 1e-4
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


def rounded(problem: Problem, numbers: Floats, free: Sequence[int]) -> Floats:
    """Give each free number the fewest digits that fit as well, refitting the others each time."""
    numbers, doubt = fit(problem, numbers, free := list(free))
    base = problem.misfit(numbers)
    noisy = base.inexact > base.compared / 5  # then fitted digits follow the other program's solver
    for decimals in range(-1, 10):
        for k in sorted(free, key=lambda k: abs(np.round(numbers[k], decimals) - numbers[k]) / (doubt[k] + 1e-300)):
            trial = numbers.copy()
            trial[k] = round(float(numbers[k]), decimals) + 0.0
            change, slight = abs(trial[k] - numbers[k]), TOLERANCE * problem.units(numbers)[k]
            if change > 4 * doubt[k] + slight * noisy + 1e-9 or (problem.positive[k] and trial[k] <= 0):
                continue
            others = [j for j in free if j != k]
            trial, new_doubt = fit(problem, trial, others)
            misfit = problem.misfit(trial)
            if misfit.cost <= base.cost + 0.05 or (noisy and misfit.unmatched <= base.unmatched):
                numbers, doubt, free = trial, new_doubt, others
    return numbers


def roundest(value: float, within: float) -> float:
    """The number with the fewest decimals that is this near."""
    return next((near + 0.0 for k in range(12) if abs((near := round(value, k)) - value) <= within), value)
