"""A person's peaks: those on one panel, and the choice among all."""

from typing import Any, NamedTuple

import numpy as np
from numba.cpython.unsafe.numbers import leading_zeros, trailing_zeros

from pyirtbridge.arrays import Floats, Ints
from pyirtbridge.jit import inner
from pyirtbridge.likelihood.lanes import WIDTH, largest, load, magnitude, store, total
from pyirtbridge.likelihood.series import (
    PanelRule,
    falling_root,
    last_terms,
    may_have_two_roots,
    simple_piece,
    transform,
    value_and_slope,
)
from pyirtbridge.likelihood.statuses import Status

ROOT_TOLERANCE = 2e-7
TIE = 1e-9
RIVAL_MARGIN = 10.0  # a second peak is flagged if its log posterior is within this of the highest

SURE, ROOT_IN_DOUBT, CHOICE_IN_DOUBT = range(3)
# The columns of a list of peaks: θ, the log posterior there, the error of θ, and two points that enclose the root.
_THETA, _LOG_POSTERIOR, _ERROR, _LOW, _HIGH = range(5)


class Modes(NamedTuple):
    theta: Floats
    status: Ints
    doubt: Ints
    low: Floats  # two nodes between which the true root lies
    high: Floats


class Workspace(NamedTuple):
    """The arrays that one thread reuses from person to person."""

    values: Floats  # f on the last panel
    series: Floats
    integral: Floats
    piece: Floats
    peaks: Floats  # a row for each peak, in order of θ

    @classmethod
    def over(cls, n_panels: int) -> "Workspace":
        values, series, integral, piece = np.empty((4, WIDTH))
        return cls(values, series, integral, piece, np.empty((2 * WIDTH * n_panels + 2, 5)))


@inner
def _record(peaks: Floats, found: int, theta: float, value: float, error: float, low: float, high: float) -> int:
    peaks[found, _THETA], peaks[found, _LOG_POSTERIOR], peaks[found, _ERROR] = theta, value, error
    peaks[found, _LOW], peaks[found, _HIGH] = low, high
    return found + 1


@inner
def record_end(peaks: Floats, found: int, theta: float, value: float) -> int:
    return _record(peaks, found, theta, value, 0.0, np.nan, np.nan)


@inner
def falls_after(f: Any) -> int:
    """A bit for each node after which f falls through 0."""
    return (0.0 <= f) & ((f < 0.0) >> 1)  # noqa: SIM300


@inner
def record_peaks(
    rule: PanelRule, f: Any, left: float, right: float, level: float, thorough: bool, work: Workspace, found: int
) -> tuple[int, float, float]:
    """Record where f falls through 0 on a panel that starts at this level. Also returns its area and that one's error.

    A thorough search also finds the peaks that the signs at the nodes do not show.
    """
    nodes, values, series, half = rule.nodes, work.values, work.series, (right - left) / 2
    store(values, 0, f)
    store(series, 0, transform(values, 0, rule.to_series))
    noise = 10 * last_terms(series) + 1e-11 * largest(magnitude(f))  # well above the error of interpolating
    falls, may_hide_roots = falls_after(f), thorough and may_have_two_roots(values, noise)
    if falls or may_hide_roots:
        store(work.integral, 0, transform(values, 0, rule.to_integral))
        node, stop = (0, WIDTH - 1) if may_hide_roots else (trailing_zeros(falls), 64 - leading_zeros(falls))
        low, at_low = nodes[node], values[node]
        divider, at_divider = simple_piece(series, -1.0, 0.0, noise, work.piece) if may_hide_roots else (1.0, 0.0)
        while node < stop:  # over the points whose sign is sure: the nodes, and those that part two roots
            if divider < nodes[node + 1]:
                high, at_high = divider, at_divider
                divider, at_divider = simple_piece(series, high, 1.0, noise, work.piece)
                if abs(at_high) <= noise:
                    continue
            else:
                node += 1
                high, at_high = nodes[node], values[node]
            if at_low >= 0 > at_high:
                x, slope = falling_root(series, low, high, low + (high - low) * at_low / (at_low - at_high))
                value, error = (
                    level + half * value_and_slope(work.integral, x)[0],
                    half * last_terms(series) / abs(slope),
                )
                mid = left + half
                found = _record(work.peaks, found, mid + half * x, value, error, mid + half * low, mid + half * high)
            low, at_low = high, at_high
    area = half * total(f * load(rule.weights, 0))
    if not abs(area) < np.inf:  # a ratio is 0/0 so far from the items that their information underflows
        return found, 0.0, 0.0
    return found, area, half * last_terms(series)


@inner
def choose(peaks: Floats, found: int, error: float, centre: float, unit: float, modes: Modes, person: int) -> None:
    """The highest peak wins; in a tie the one nearer the centre, then the lower. An end has NaN for its bracket."""
    top = second = -np.inf
    for k in range(found):
        top, second = max(top, peaks[k, _LOG_POSTERIOR]), max(second, min(top, peaks[k, _LOG_POSTERIOR]))
    best, rivals, infinities = -1, 0, 0
    for k in range(found):
        theta, value = peaks[k, _THETA], peaks[k, _LOG_POSTERIOR]
        rivals += value >= top - RIVAL_MARGIN and not np.isnan(peaks[k, _LOW])
        if value >= top - TIE:
            infinities += abs(theta) == np.inf
            if best < 0 or abs(theta - centre) < abs(peaks[best, _THETA] - centre) - 1e-6 * unit:
                best = k

    modes.doubt[person] = CHOICE_IN_DOUBT if error > TIE / 4 and top - second < error + TIE else SURE
    if best < 0 or (infinities == 2 and abs(peaks[best, _THETA]) == np.inf):
        modes.theta[person], modes.status[person] = np.nan, Status.UNDEFINED.value
        return
    modes.theta[person] = peaks[best, _THETA]
    modes.low[person], modes.high[person] = peaks[best, _LOW], peaks[best, _HIGH]
    if np.isnan(peaks[best, _LOW]):
        modes.status[person] = Status.INFINITE.value if abs(peaks[best, _THETA]) == np.inf else Status.CLIPPED.value
    else:
        modes.status[person] = Status.MULTIMODAL.value if rivals > 1 else Status.OK.value
        if modes.doubt[person] == SURE and not peaks[best, _ERROR] <= ROOT_TOLERANCE * unit:
            modes.doubt[person] = ROOT_IN_DOUBT
