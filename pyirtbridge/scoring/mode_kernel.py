"""The compiled search for the highest peak of each person's curve.

The curve is known by its derivative, the estimating function

    f(θ) = score + shift − precision·θ + numerator / (2·denominator).

A scan of a few nodes on each panel finds the panels on which f may fall through 0. Only those are summed in
full. Their roots are the peaks, and the integral of f between them gives their heights.
"""

from typing import Any, NamedTuple

import numpy as np
from numba.cpython.unsafe.numbers import leading_zeros, trailing_zeros
from numpy.polynomial.chebyshev import chebvander

from pyirtbridge.arrays import Floats, Ints
from pyirtbridge.jit import inner, lean_kernel
from pyirtbridge.scoring.lanes import WIDTH, load, magnitude, store, total
from pyirtbridge.scoring.patterns import Status
from pyirtbridge.scoring.series import LOBATTO, Rule, falling_root, last_terms, transform, value_and_slope
from pyirtbridge.scoring.tables import Rows, fold

ROOT_TOLERANCE = 2e-7
TIE = 1e-9
INFINITY_HANDICAP = 1e-6  # by how much a finite peak must beat the limit at infinity
RIVAL = 10.0  # a second peak is flagged if its height is within this of the highest

_TILE = 128  # people scanned together
_FINE_NODES = np.linspace(-1, 1, 8 * WIDTH)
_TO_FINE = np.stack(np.hsplit(LOBATTO.to_series @ chebvander(_FINE_NODES, WIDTH - 1).T, 8))

CLOSED, BOUND, INFINITE = range(3)  # an end of the search: never the answer, a bound, or standing for infinity
SURE, ROOT_IN_DOUBT, CHOICE_IN_DOUBT = range(3)


class Search(NamedTuple):
    """The tables' chunks are the panels, then the scan's nodes followed by the score's integral up to each edge."""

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


class Work(NamedTuple):
    """Room for one thread."""

    sums: Floats  # [score, numerator or denominator; person of the tile; node of the scan, then edge]
    scan: Floats  # f at the scan's nodes, with a NaN on either side
    opened: Ints  # the panels to sum in full
    padded: Floats  # f on one panel, with NaN on either side
    series: Floats
    integral: Floats
    fine: Floats  # the series at `fine_nodes`
    fine_nodes: Floats
    peaks: Floats  # [peak; θ, height, error of θ, and its bracket]


@inner
def _fold_tile(table: Floats, first_chunk: int, rows: Ints, counts: Ints, start: int, stop: int, sums: Floats) -> None:
    """Fill [person − start, node] from a chunk on. One chunk at a time stays in the fastest cache."""
    for chunk in range(first_chunk, len(table)):
        for person in range(start, stop):
            at = (person - start) * sums.shape[1] + (chunk - first_chunk) * WIDTH
            store(sums, at, fold(table, chunk, rows, person, counts[person]))


@inner
def _falls_and_dips(values: Floats, start: int) -> tuple[int, int]:
    """A bit for each of the 16 nodes after `start`: f falls through 0 after it; f dips at it toward 0, so
    sharply that two roots may hide beside it."""
    before, here, after = load(values, start), load(values, start + 1), load(values, start + 2)
    size, left, right = magnitude(here), magnitude(before), magnitude(after)
    reach = magnitude(before + after - 2 * here) + 0.5 * magnitude(before + after) + 0.05 * (left + right)
    dips = (size <= left) & (size <= right) & (2 * size < reach)
    return (0.0 <= here) & (after < 0.0), dips  # noqa: SIM300


@inner
def _open_panels(scan: Floats, scanned: int, opened: Ints) -> int:
    """List the panels on which f falls or dips, in order, and count them."""
    count, last = 0, -1
    for start in range(0, len(scan) - 2, WIDTH):
        falls, dips = _falls_and_dips(scan, start)
        dips *= scanned > 1
        marks = falls | dips
        while marks:
            lane = trailing_zeros(marks)
            marks &= marks - 1
            for panel in ((start + lane - (dips >> lane & 1)) // scanned, (start + lane) // scanned):
                opened[count] = panel
                count, last = count + (panel > last), max(last, panel)
    return count


@inner
def _height(search: Search, integrals: Floats, edge: int, shift: float, precision: float) -> float:
    """The curve at an edge of the panels, if f has no ratio."""
    return integrals[edge] + search.edges[edge] * (shift - 0.5 * precision * search.edges[edge])


@inner
def _drop_low_panels(search: Search, work: Work, count: int, integrals: Floats, shift: float, precision: float) -> int:
    """Close the panels, such as those with ripples in a tail, on which no peak could be a rival."""
    top, kept = -np.inf, 0
    for k in range(count):
        top = max(top, _height(search, integrals, work.opened[k], shift, precision))
    for k in range(count):
        panel, steepest = work.opened[k], 0.0
        for node in range(panel * search.scanned, (panel + 1) * search.scanned + 1):
            steepest = max(steepest, abs(work.scan[1 + node]))
        rise = 2 * steepest * (search.edges[panel + 1] - search.edges[panel])
        work.opened[kept] = panel
        kept += _height(search, integrals, panel, shift, precision) + rise > top - RIVAL - 1
    return kept


@inner
def _note(peaks: Floats, found: int, theta: float, height: float, error: float, low: float, high: float) -> int:
    peaks[found, 0], peaks[found, 1], peaks[found, 2] = theta, height, error
    peaks[found, 3], peaks[found, 4] = low, high
    return found + 1


@inner
def _note_end(peaks: Floats, found: int, kind: int, bound: float, infinity: float, height: float) -> int:
    far = kind == INFINITE
    return _note(peaks, found, infinity if far else bound, height + far * INFINITY_HANDICAP, 0.0, np.nan, np.nan)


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


@inner
def _may_hide_roots(padded: Floats, falls: int, dips: int, error: float) -> bool:
    """Whether f dips, or falls so gently that one root may be three, on a panel whose series could show them."""
    before, here, after, beyond = load(padded, 0), load(padded, 1), load(padded, 2), load(padded, 3)
    wiggle = magnitude(beyond - before - 3 * (after - here))  # the third difference
    gentle, small = magnitude(after - here) < 3 * wiggle, magnitude(here) < wiggle
    if not (falls & gentle) | (dips & ~(falls | falls << 1)) | (small & (small - 1)):
        return False
    steps = magnitude(here - before) + magnitude(after - here)
    return not steps < 10 * error


@inner
def _find_peaks(
    search: Search, rule: Rule, panel: int, f: Any, height: float, work: Work, found: int
) -> tuple[int, float, float]:
    """Note the peaks on a panel that starts at this height. Also returns the panel's area and that area's error."""
    nodes, values, series, integral = rule.nodes, work.padded[1 : WIDTH + 1], work.series, work.integral
    half = (search.edges[panel + 1] - search.edges[panel]) / 2
    middle = search.edges[panel] + half
    store(values, 0, f)
    store(series, 0, transform(values, 0, rule.to_series))
    store(integral, 0, transform(values, 0, rule.to_integral))
    falls, dips = _falls_and_dips(work.padded, 0)
    first, stop = (trailing_zeros(falls), 64 - leading_zeros(falls)) if falls else (0, 0)
    if search.scanned > 1 and _may_hide_roots(work.padded, falls, dips, last_terms(series)):
        for chunk in range(len(_TO_FINE)):
            store(work.fine, chunk * WIDTH, transform(values, 0, _TO_FINE[chunk]))
        work.fine[0], work.fine[-1] = values[0], values[-1]  # the neighbours see these very numbers
        nodes, values, first, stop = work.fine_nodes, work.fine, 0, len(work.fine) - 1
    for k in range(first, stop):
        if values[k] >= 0 > values[k + 1]:
            low, high = nodes[k], nodes[k + 1]
            x, slope = falling_root(series, low, high, low + (high - low) * values[k] / (values[k] - values[k + 1]))
            peak, doubt = height + half * value_and_slope(integral, x)[0], half * last_terms(series) / abs(slope)
            slack = doubt if stop > WIDTH else 0.0  # only the signs at the nodes themselves are exact
            low, high = middle + half * low - slack, middle + half * high + slack
            found = _note(work.peaks, found, middle + half * x, peak, doubt, low, high)
    area = half * total(f * load(rule.weights, 0))
    if not abs(area) < np.inf:  # the ratio is 0/0 so far from the items that their information underflows
        return found, 0.0, 0.0
    return found, area, half * last_terms(series)


def find_modes(search: Search, rows: Rows, shifts: Floats, precisions: Floats) -> Modes:
    """`shifts` and `precisions` hold one number for all, or one for each person."""
    n, n_panels = len(rows.n_rows), len(search.edges) - 1
    modes = Modes(np.empty(n), np.empty(n, np.int8), np.empty(n, np.int8), np.empty(n), np.empty(n))
    work = Work(
        np.empty((3, min(_TILE, n), (len(search.score) - n_panels) * WIDTH)),
        np.full(len(search.nodes) - n_panels * WIDTH + 2, np.nan),
        np.empty(n_panels + 1, np.intp),
        np.full(WIDTH + 3, np.nan),
        np.empty(WIDTH),
        np.empty(WIDTH),
        np.empty(len(_FINE_NODES)),
        _FINE_NODES,
        np.empty((n_panels * len(_FINE_NODES) // 2 + 2, 5)),
    )
    _find_modes(search, LOBATTO, rows.rows, rows.n_rows, shifts, precisions, modes, work)
    return modes


@lean_kernel
def _find_modes(
    search: Search, rule: Rule, rows: Ints, counts: Ints, shifts: Floats, precisions: Floats, modes: Modes, work: Work
) -> None:
    sums, scan, opened, peaks = work.sums, work.scan, work.opened, work.peaks
    edges, n_panels, n_scanned = search.edges, len(search.edges) - 1, len(scan) - 2
    has_ratio = len(search.numerator) > 0
    scores, numerators, denominators = sums[0], sums[1], sums[2]
    for person in range(len(counts)):
        own, count = person % _TILE, counts[person]
        if own == 0:
            stop = min(person + _TILE, len(counts))
            _fold_tile(search.score, n_panels, rows, counts, person, stop, scores)
            _fold_tile(search.numerator, n_panels, rows, counts, person, stop, numerators)
            _fold_tile(search.denominator, n_panels, rows, counts, person, stop, denominators)
        if count == 0:
            modes.theta[person], modes.status[person], modes.doubt[person] = np.nan, Status.NO_ANSWERS.value, SURE
            continue
        shift, precision = shifts[min(person, len(shifts) - 1)], precisions[min(person, len(precisions) - 1)]
        for node in range(0, n_scanned, WIDTH):
            at = own * sums.shape[2] + node
            f = load(scores, at) + (shift - precision * load(search.nodes, n_panels * WIDTH + node))
            store(scan, 1 + node, f + 0.5 * (load(numerators, at) / load(denominators, at)) if has_ratio else f)
        n_open = _open_panels(scan, search.scanned, opened)

        # A bound competes if f points at it. Infinity does if the curve levels off or rises toward it.
        at_lower, at_upper = scan[1], scan[1 + n_panels * search.scanned]
        lower = search.lower_end != CLOSED and at_lower <= (TIE if search.lower_end == INFINITE else 0.0)
        upper = search.upper_end != CLOSED and at_upper >= (-TIE if search.upper_end == INFINITE else 0.0)

        integrals = scores[own, n_panels * search.scanned + 1 :]
        if has_ratio:  # no table holds its integral, so every panel between the rivals is summed
            first = 0 if lower or not n_open else opened[0]
            n_open = (n_panels if upper or not n_open else opened[n_open - 1] + 1) - first
            for k in range(n_open):
                opened[k] = first + k
        elif n_open > 1:
            n_open = _drop_low_panels(search, work, n_open, integrals, shift, precision)

        found, error = np.intp(0), 0.0
        height = 0.0 if has_ratio else _height(search, integrals, np.intp(0), shift, precision)
        if lower:
            found = _note_end(peaks, found, search.lower_end, edges[0], -np.inf, height)
        for k in range(n_open):
            panel = opened[k]
            f = fold(search.score, panel, rows, person, count) + (shift - precision * load(search.nodes, panel * WIDTH))
            if has_ratio:
                numerator = fold(search.numerator, panel, rows, person, count)
                f = f + 0.5 * (numerator / fold(search.denominator, panel, rows, person, count))
            else:
                height = _height(search, integrals, panel, shift, precision)
            found, area, area_error = _find_peaks(search, rule, panel, f, height, work, found)
            height, error = height + area, error + area_error
        if upper:
            height = height if has_ratio else _height(search, integrals, n_panels, shift, precision)
            found = _note_end(peaks, found, search.upper_end, edges[-1], np.inf, height)
        _choose(peaks, found, error, modes, person)
