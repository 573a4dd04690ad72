"""Bock-Aitkin EM with quasi-Newton acceleration (Jamshidian and Jennrich, 1997), in its limited-memory form.

Plain EM treats the information as if θ were known, and creeps where much of it is missing. Here its M-step is
the first guess at the inverse Hessian, and the changes in the gradient over recent steps correct that guess.
"""

from collections import deque
from collections.abc import Callable, Iterable
from typing import NamedTuple

import numpy as np

from pyirtbridge.arrays import Flags, Floats
from pyirtbridge.calibration.objective import Point

_MEMORY = 25
_SUFFICIENT = 1e-4  # the share of its promised gain that a step must make

History = Iterable[tuple[Floats, Floats]]  # steps, and the fall of the gradient along each


class Maximum(NamedTuple):
    point: Point
    iterations: int
    converged: bool


def maximise(
    point: Point,
    limits: tuple[Floats, Floats],
    tolerance: float,
    max_iterations: int,
    advance: Callable[[float], None],
    shortfall: Floats | None = None,
) -> Maximum:
    """Step uphill, within the limits, until the next step promises a gain below the tolerance.

    Args:
        shortfall: rows R such that R′R is about the inverse Hessian less the M-step's, if an earlier fit tells.
    """
    shortfall = np.empty((0, len(point.x))) if shortfall is None else shortfall
    history: deque[tuple[Floats, Floats]] = deque(maxlen=_MEMORY)
    for iteration in range(max_iterations + 1):
        direction = _direction(point, limits, history, shortfall)
        if point.gradient @ direction / 2 < tolerance:
            return Maximum(point, iteration, True)
        if iteration == max_iterations:
            break
        higher = _line_search(point, direction, limits, tries=4 if history else 30)
        if higher is None and history:
            history.clear()
            higher = _line_search(point, _direction(point, limits, history, shortfall), limits, tries=30)
        if higher is None:
            break
        if iteration >= point.objective.plain_steps:
            history.append((higher.x - point.x, point.gradient - higher.gradient))
        point = higher
        advance(1)
    return Maximum(point, iteration, False)


def _direction(point: Point, limits: tuple[Floats, Floats], history: History, shortfall: Floats) -> Floats:
    """The accelerated step, with the parameters that it would push through a limit held there."""

    def outward(move: Floats) -> Flags:
        return ((point.x <= limits[0]) & (move < 0)) | ((point.x >= limits[1]) & (move > 0))

    held = outward(point.gradient)
    while True:
        pairs = history
        if held.any():
            pairs = [(np.where(held, 0, step), np.where(held, 0, fall)) for step, fall in history]
        direction = _accelerated(np.where(held, 0, point.gradient), point.m_step(held), shortfall * ~held, pairs)
        if not outward(direction).any():
            return direction
        held = held | outward(direction)


def _accelerated(gradient: Floats, m_step: Callable[[Floats], Floats], shortfall: Floats, history: History) -> Floats:
    """The two-loop recursion of L-BFGS."""
    pairs = [(step, fall, curvature) for step, fall in history if (curvature := step @ fall) > 0]
    shares = []
    for step, fall, curvature in reversed(pairs):
        shares.append(step @ gradient / curvature)
        gradient = gradient - shares[-1] * fall
    direction = m_step(gradient) + shortfall @ gradient @ shortfall
    for step, fall, curvature in pairs:
        direction += (shares.pop() - fall @ direction / curvature) * step
    return direction


def _line_search(point: Point, direction: Floats, limits: tuple[Floats, Floats], tries: int) -> Point | None:
    """A higher point along the direction. An item that would move too far moves less, without slowing the rest."""
    objective, parameters, x = point.objective, point.objective.parameters, point.x
    block = parameters.constraints.free(parameters.matrices.block)
    edge = np.where(direction < 0, *limits)
    room = np.minimum(np.abs(edge - x), 1 + np.abs(x) / 2)
    lengths = np.ones(parameters.matrices.n_blocks)
    np.minimum.at(lengths, block, np.where(direction == 0, 1, room / np.maximum(np.abs(direction), 1e-300)))

    def moved() -> Floats:
        target = x + lengths[block] * direction
        return np.where(np.abs(target - edge) < 1e-14, edge, target.clip(*limits))

    for _ in range(tries):
        for _ in range(60):
            if (admitted := objective.admits(target := moved())).all():
                break
            lengths[block[~admitted]] /= 2
        promised = float(point.gradient @ (target - x))
        if not (promised > 0 and admitted.all()):
            return None
        candidate = objective.at(target)
        gain = candidate.log_posterior - point.log_posterior
        if gain >= _SUFFICIENT * promised - point.rounding:
            return candidate
        lengths *= max(0.1, promised / (2 * (promised - gain)))  # the top of the parabola
    return None
