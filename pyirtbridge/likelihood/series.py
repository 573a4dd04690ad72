"""A curve on one panel, as a Chebyshev series in x ∈ [−1, 1] through its values at 16 nodes."""

from math import comb
from typing import Any, NamedTuple

import numpy as np
from numba.cpython.unsafe.numbers import leading_zeros
from numpy.polynomial import chebyshev, legendre

from pyirtbridge.arrays import Floats
from pyirtbridge.jit import inner
from pyirtbridge.likelihood.lanes import WIDTH, load, magnitude, splat, store


class PanelRule(NamedTuple):
    """Nodes on [−1, 1], and the matrices that take a row of values at them to a series."""

    nodes: Floats
    weights: Floats
    to_series: Floats
    to_integral: Floats  # the series of the integral from −1


def _rule(nodes: Floats) -> PanelRule:
    to_series = np.linalg.inv(chebyshev.chebvander(nodes, WIDTH - 1))
    to_integral = chebyshev.chebint(to_series, lbnd=-1)
    return PanelRule(nodes, to_integral.sum(axis=0), to_series.T.copy(), to_integral[:WIDTH].T.copy())


LOBATTO = _rule(chebyshev.chebpts2(WIDTH))  # holds both ends: for interpolation
GAUSS = _rule(legendre.leggauss(WIDTH)[0])  # twice the order: for integration

_SHARES = (1 + LOBATTO.nodes) / 2
_TO_BERNSTEIN = np.linalg.inv(
    [comb(WIDTH - 1, k) * _SHARES**k * (1 - _SHARES) ** (WIDTH - 1 - k) for k in range(WIDTH)]
)
_SHORTEST_PIECE = 1e-5


def interpolation_error(values: Floats, rule: PanelRule = LOBATTO) -> Floats:
    """The size of the last two terms, which exceeds the error of interpolating along the last axis."""
    last = np.abs(values.reshape(-1, WIDTH) @ rule.to_series[:, -2:])
    return (last[:, 0] + last[:, 1]).reshape(values.shape[:-1])


def from_chord(start: int, stop: int) -> Floats:
    """The matrix that takes a panel's values to the series of their distance from the chord between two nodes."""
    between = LOBATTO.nodes[start] * (1 - _SHARES) + LOBATTO.nodes[stop] * _SHARES
    distance = LOBATTO.to_series @ chebyshev.chebvander(between, WIDTH - 1).T
    distance[[start, stop]] -= [1 - _SHARES, _SHARES]
    return distance @ LOBATTO.to_series


@inner
def transform(values: Floats, offset: int, matrix: Floats) -> Any:
    """The 16 values from an offset, times a matrix of a rule."""
    even, odd = splat(0.0), splat(0.0)
    for k in range(0, WIDTH, 2):
        even = even + values[offset + k] * load(matrix, k * WIDTH)
        odd = odd + values[offset + k + 1] * load(matrix, (k + 1) * WIDTH)
    return even + odd


@inner
def last_terms(series: Floats) -> float:
    return abs(series[WIDTH - 2]) + abs(series[WIDTH - 1])


@inner
def value_and_slope(series: Floats, x: Any) -> tuple[Any, Any]:
    """Clenshaw's recurrences for Σ c[k]·T[k] and for its derivative, Σ k·c[k]·U[k−1], at a number or at lanes."""
    value = value_before = slope = slope_before = x - x
    for k in range(WIDTH - 1, 0, -1):
        value, value_before = (series[k] - value_before) + 2 * x * value, value
        slope, slope_before = (k * series[k] - slope_before) + 2 * x * slope, slope
    return series[0] - value_before + x * value, slope


@inner
def falling_root(series: Floats, low: float, high: float, x: float) -> tuple[float, float]:
    """Where the series falls through 0 between `low` and `high`, and its slope there: Newton's method from `x`."""
    slope = step_before = 0.0
    for _ in range(60):
        value, slope = value_and_slope(series, x)
        if value >= 0:
            low = x
        else:
            high = x
        step = value / slope
        if low <= x - step <= high:
            x -= step
            if abs(step) ** 3 <= 1e-9 * step_before**2 + 1e-27:  # the next step would be below 1e-9
                break
            step_before = step
        else:
            x, step_before = (low + high) / 2, 0.0
    return x, slope


@inner
def may_have_two_roots(values: Floats, noise: float) -> bool:
    """By Descartes' rule, a polynomial has no more roots than its Bernstein coefficients have changes of sign.

    It also lies among them, so its roots are mere noise unless they pass the noise on both sides.
    """
    coefficients = transform(values, 0, _TO_BERNSTEIN)
    signs = coefficients < 0.0
    changes = (signs ^ (signs >> 1)) & (2 ** (WIDTH - 1) - 1)
    return changes & (changes - 1) != 0 and (coefficients < -noise) != 0 and (noise < coefficients) != 0


@inner
def simple_piece(series: Floats, low: float, high: float, noise: float, values: Floats) -> tuple[float, float]:
    """A point toward `high` up to which the series has one root at most, or only noise; and its value there.

    The point keeps clear of the roots if it can, so that its sign is sure.
    """
    while True:
        store(values, 0, value_and_slope(series, low + (high - low) * load(_SHARES, 0))[0])
        clear = noise < magnitude(load(values, 0))
        if not clear or high - low < _SHORTEST_PIECE or not may_have_two_roots(values, noise):
            break
        high = (low + high) / 2
    last = 63 - leading_zeros(clear) if clear > 1 else WIDTH - 1
    return high - (high - low) * (1 - _SHARES[last]), values[last]
