"""The compiled search for the highest peak of each person's curve.

The curve is known by its derivative, the estimating function

    f(θ) = score + shift − precision·θ + numerator / (2·denominator).

A scan of a few nodes on each panel finds the panels on which f may fall through 0. Only those are summed in
full. Their roots are the peaks, and the integral of f between them gives their heights.
"""

from typing import Any, NamedTuple

import numpy as np

from pyirtbridge.arrays import Floats, Ints
from pyirtbridge.jit import inner, kernel
from pyirtbridge.scoring.lanes import WIDTH, load, magnitude, store, total
from pyirtbridge.scoring.patterns import Status
from pyirtbridge.scoring.series import Rule, falling_root, last_terms, transform, value_and_slope
from pyirtbridge.scoring.tables import fold

ROOT_TOLERANCE = 2e-7
TIE = 1e-9
INFINITY_HANDICAP = 1e-6  # by how much a finite peak must beat the limit at infinity
RIVAL = 10.0  # a second peak is flagged if its height is within this of the highest

CLOSED, BOUND, INFINITE = range(3)  # an end of the search: never the answer, a bound, or standing for infinity
SURE, ROOT_IN_DOUBT, CHOICE_IN_DOUBT = range(3)


class Search(NamedTuple):
    """The tables' chunks are the panels, then the scan's nodes, then the score's integral on each panel."""

    edges: Floats
    nodes: Floats  # θ in the panels' and the scan's chunks, with NaN as padding
    scanned: int  # nodes of the scan on each panel; 1 if f can only fall
    score: Floats
    numerator: Floats  # with no chunks if f has no ratio
    denominator: Floats
    lower_end: int
    upper_end: int


class Modes(NamedTuple):
    theta: Floats
    status: Ints
    doubt: Ints
    low: Floats  # two nodes between which the true root lies
    high: Floats


@inner
def _estimating(search: Search, chunk: int, rows: Ints, person: int, count: int, shift: float, precision: float) -> Any:
    f = fold(search.score, chunk, rows, person, count) + (shift - precision * load(search.nodes, chunk * WIDTH))
    if len(search.numerator):
        ratio = fold(search.numerator, chunk, rows, person, count) / fold(
            search.denominator, chunk, rows, person, count
        )
        f = f + 0.5 * ratio
    return f


@inner
def _open_panels(scan: Floats, scanned: int, opened: Ints, mark: int) -> tuple[int, int]:
    """Mark the panels where f falls through 0, or dips so near it that two roots may hide between two nodes."""
    first, last = len(opened), -1
    for start in range(0, len(scan) - 2, WIDTH):
        before, here, after = load(scan, start), load(scan, start + 1), load(scan, start + 2)
        falls = (0.0 <= here) & (after < 0.0)  # noqa: SIM300
        size = magnitude(here)
        dips = (
            (size <= magnitude(before)) & (size <= magnitude(after)) & (2 * size < magnitude(before + after - 2 * here))
        )
        dips *= scanned > 1
        node = start
        while falls | dips:
            if (falls | dips) & 1:
                left, right = (node - (dips & 1)) // scanned, node // scanned
                opened[left] = opened[right] = mark
                first, last = min(first, left), right
            falls, dips, node = falls >> 1, dips >> 1, node + 1
    return first, last


@inner
def _note(peaks: Floats, found: int, theta: float, height: float, error: float, low: float, high: float) -> int:
    peaks[found, 0], peaks[found, 1], peaks[found, 2] = theta, height, error
    peaks[found, 3], peaks[found, 4] = low, high
    return found + 1


@inner
def _choose(peaks: Floats, found: int, error: float, modes: Modes, person: int) -> None:
    """The highest peak wins; in a tie the one nearer 0, then the lower. An end has NaN for its bracket."""
    top = second = -np.inf
    for k in range(found):
        top, second = max(top, peaks[k, 1]), max(second, min(top, peaks[k, 1]))
    best, rivals, infinities = -1, 0, 0
    for k in range(found):
        theta, height = peaks[k, 0], peaks[k, 1]
        rivals += height >= top - RIVAL and peaks[k, 3] == peaks[k, 3]
        if height >= top - TIE:
            infinities += abs(theta) == np.inf
            if best < 0 or abs(theta) < abs(peaks[best, 0]) - 1e-6:
                best = k

    modes.doubt[person] = CHOICE_IN_DOUBT if error > TIE / 4 and top - second < error + TIE else SURE
    if best < 0 or (infinities == 2 and abs(peaks[best, 0]) == np.inf):
        modes.theta[person], modes.status[person] = np.nan, Status.UNDEFINED.value
        return
    modes.theta[person], modes.low[person], modes.high[person] = (
        peaks[best, 0],
        peaks[best, 3],
        peaks[best, 4],
    )
    if peaks[best, 3] != peaks[best, 3]:
        modes.status[person] = Status.INFINITE.value if abs(peaks[best, 0]) == np.inf else Status.CLIPPED.value
    else:
        modes.status[person] = Status.MULTIMODAL.value if rivals > 1 else Status.OK.value
        if modes.doubt[person] == SURE and not peaks[best, 2] <= ROOT_TOLERANCE:
            modes.doubt[person] = ROOT_IN_DOUBT


@kernel
def find_modes(
    search: Search, rule: Rule, rows: Ints, counts: Ints, shifts: Floats, precisions: Floats, modes: Modes
) -> None:
    """`shifts` and `precisions` hold one number for all, or one for each person."""
    edges, n_panels = search.edges, len(search.edges) - 1
    n_chunks = len(search.nodes) // WIDTH
    has_ratio = len(search.numerator) > 0
    scan = np.full((n_chunks - n_panels) * WIDTH + 2, np.nan)
    areas = np.empty((len(search.score) - n_chunks) * WIDTH)
    values, series, integral = np.empty(WIDTH), np.empty(WIDTH), np.empty(WIDTH)
    opened = np.full(n_panels, -1)
    peaks = np.empty((n_panels * WIDTH, 5))

    for person in range(len(counts)):
        count = counts[person]
        if count == 0:
            modes.theta[person], modes.status[person], modes.doubt[person] = (
                np.nan,
                Status.NO_ANSWERS.value,
                SURE,
            )
            continue
        shift, precision = shifts[min(person, len(shifts) - 1)], precisions[min(person, len(precisions) - 1)]
        for chunk in range(n_panels, n_chunks):
            f = _estimating(search, chunk, rows, person, count, shift, precision)
            store(scan, 1 + (chunk - n_panels) * WIDTH, f)
        first, last = _open_panels(scan, search.scanned, opened, person)

        # A bound competes if f points at it. Infinity does if the curve levels off or rises toward it.
        at_lower, at_upper = scan[1], scan[1 + n_panels * search.scanned]
        lower = search.lower_end != CLOSED and at_lower <= (TIE if search.lower_end == INFINITE else 0.0)
        upper = search.upper_end != CLOSED and at_upper >= (-TIE if search.upper_end == INFINITE else 0.0)
        first, last = 0 if lower else first, n_panels - 1 if upper else last
        if last != first and not has_ratio:
            for chunk in range(n_chunks, len(search.score)):
                store(areas, (chunk - n_chunks) * WIDTH, fold(search.score, chunk, rows, person, count))

        found, height, error = np.intp(0), 0.0, 0.0
        if lower:
            far = search.lower_end == INFINITE
            found = _note(peaks, found, -np.inf if far else edges[0], far * INFINITY_HANDICAP, 0.0, np.nan, np.nan)
        for panel in range(first, last + 1):
            half = (edges[panel + 1] - edges[panel]) / 2
            middle = edges[panel] + half
            if opened[panel] != person and last != first and not has_ratio:
                height += areas[panel] + 2 * half * (shift - precision * middle)
                continue
            f = _estimating(search, panel, rows, person, count, shift, precision)
            store(values, 0, f)
            store(series, 0, transform(values, 0, rule.to_series))
            store(integral, 0, transform(values, 0, rule.to_integral))
            falls, k = (0.0 <= f) & ((f < 0.0) >> 1), 0  # noqa: SIM300
            while falls:
                if falls & 1:
                    low, high = rule.nodes[k], rule.nodes[k + 1]
                    x, slope = falling_root(
                        series, low, high, low + (high - low) * values[k] / (values[k] - values[k + 1])
                    )
                    peak = height + half * value_and_slope(integral, x)[0]
                    doubt = half * last_terms(series) / abs(slope)
                    found = _note(
                        peaks,
                        found,
                        middle + half * x,
                        peak,
                        doubt,
                        middle + half * low,
                        middle + half * high,
                    )
                falls, k = falls >> 1, k + 1
            area = half * total(f * load(rule.weights, 0))
            if abs(area) < np.inf:  # the ratio is 0/0 so far from the items that their information underflows
                height, error = height + area, error + half * last_terms(series)
        if upper:
            far = search.upper_end == INFINITE
            found = _note(
                peaks,
                found,
                np.inf if far else edges[-1],
                height + far * INFINITY_HANDICAP,
                0.0,
                np.nan,
                np.nan,
            )
        _choose(peaks, found, error, modes, person)
