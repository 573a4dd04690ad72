"""The compiled sums over each person's posterior: its moments and its quantiles."""

from typing import Any, NamedTuple

import numpy as np
from numba.cpython.unsafe.numbers import leading_zeros, trailing_zeros

from pyirtbridge.arrays import Flags, Floats, Ints
from pyirtbridge.jit import inner, kernel, lean_kernel
from pyirtbridge.likelihood.lanes import WIDTH, largest, load, splat, square_root, store, total
from pyirtbridge.likelihood.series import PanelRule, falling_root, transform
from pyirtbridge.likelihood.tables import of_person, sum_rows, sum_rows_of_tile, tile_for

_NEGLIGIBLE = 30.0  # a panel whose edges lie this far below the highest, in log density, holds no mass
_AT_EDGE = 22.0  # an end of the grid within this of the highest means that mass may lie beyond it


class Grid(NamedTuple):
    """Nodes in chunks. Panels are followed by chunks of their edges, which show where a posterior lies."""

    nodes: Floats
    log_weights: Floats  # one for each node that is not an edge
    log_p: Floats  # the table of log-probabilities
    information: Floats  # the table for the Jeffreys prior, else one with no chunks
    open_ended: bool  # whether the prior has mass beyond the grid
    tolerance: float  # of the last terms of the posterior's series on the panels, as a share of its mass


@inner
def _exp(x: Any) -> Any:
    """exp(x) for x ≤ 0 in lanes, as exp(x/1024)^1024: right to 1e-12 wherever a weight matters."""
    x = max(x, -200.0) * (1 / 1024)
    y = 1 + x * (1 + x * (1 / 2 + x * (1 / 6 + x * (1 / 24 + x * (1 / 120 + x * (1 / 720))))))
    for _ in range(10):
        y = y * y
    return y


class Tile(NamedTuple):
    """The posteriors of the people who are worked on together."""

    curves: Floats  # [person, node]
    spans: Ints  # [person; the nodes from and to which the mass lies, and whether it reaches an open end]
    people: Ints

    @classmethod
    def over(cls, grid: Grid, n_people: int) -> "Tile":
        curves = tile_for(n_people, len(grid.nodes))
        return cls(curves, np.empty((len(curves), 3), np.intp), np.empty(len(curves), np.intp))


@inner
def _locate(grid: Grid, curve: Floats, mean: float, precision: float, span: Ints) -> None:
    """Find the panels that hold a posterior, from the log-likelihood at their edges."""
    edges, high = len(grid.log_weights), splat(-np.inf)
    n_panels = edges // WIDTH
    span[0], span[1], span[2] = 0, edges, False
    if len(grid.nodes) == edges:
        return
    for at in range(edges, len(grid.nodes), WIDTH):
        gap = load(grid.nodes, at) - mean
        store(curve, at, load(curve, at) - 0.5 * precision * gap * gap)
        high = max(load(curve, at), high)
    top, first, last = largest(high), n_panels, 0
    for at in range(0, n_panels + 1, WIDTH):
        marks = top - _NEGLIGIBLE <= load(curve, edges + at)
        if marks:
            first, last = min(first, at + trailing_zeros(marks)), at + 63 - leading_zeros(marks)
    span[0], span[1] = max(first - 1, 0) * WIDTH, min(last + 1, n_panels) * WIDTH
    span[2] = grid.open_ended & (max(curve[edges], curve[edges + n_panels]) > top - _AT_EDGE)


@inner
def _fill(grid: Grid, rows: Ints, counts: Ints, first: int, means: Floats, precisions: Floats, tile: Tile) -> int:
    """Fill the tile with posteriors from this person on, only where each one's mass lies. Count the people."""
    rows, counts, spans = rows[first:], counts[first:], tile.spans
    size, start, stop = min(len(counts), len(spans)), len(grid.nodes), 0
    for at in range(len(grid.log_weights), len(grid.nodes), WIDTH):
        sum_rows_of_tile(grid.log_p, at // WIDTH, rows, counts, range(size), tile.curves, at)
    for own in range(size):
        _locate(grid, tile.curves[own], of_person(means, first + own), of_person(precisions, first + own), spans[own])
        start, stop = min(start, spans[own, 0]), max(stop, spans[own, 1])
    for at in range(start, stop, WIDTH):
        found = 0
        for own in range(size):
            tile.people[found] = own
            found += (spans[own, 0] <= at) & (at < spans[own, 1])
        sum_rows_of_tile(grid.log_p, at // WIDTH, rows, counts, tile.people[:found], tile.curves, at)
    for own in range(size):
        mean, precision = of_person(means, first + own), of_person(precisions, first + own)
        _to_weights(grid, rows, own, counts[own], mean, precision, tile.curves[own], spans[own, 0], spans[own, 1])
    return size


@inner
def _to_weights(
    grid: Grid, rows: Ints, person: int, count: int, mean: float, precision: float, curve: Floats, start: int, stop: int
) -> float:
    """Turn a log-likelihood into the posterior, in place, and return the log of the factor that it is divided by."""
    high = splat(-np.inf)
    for at in range(start, stop, WIDTH):
        gap = load(grid.nodes, at) - mean
        store(curve, at, load(curve, at) + (load(grid.log_weights, at) - 0.5 * precision * gap * gap))
        high = max(load(curve, at), high)
    top = largest(high)
    for at in range(start, stop, WIDTH):
        weight = _exp(load(curve, at) - top)
        if len(grid.information):
            weight = weight * square_root(sum_rows(grid.information, at // WIDTH, rows, person, count))
        store(curve, at, weight)
    return top


@inner
def weigh(grid: Grid, rows: Ints, person: int, count: int, weights: Floats) -> float:
    """Fill in one person's posterior on point masses, and return the log of the factor that it is divided by."""
    for at in range(0, len(grid.nodes), WIDTH):
        store(weights, at, sum_rows(grid.log_p, at // WIDTH, rows, person, count))
    return _to_weights(grid, rows, person, count, 0.0, 0.0, weights, 0, len(grid.nodes))


@lean_kernel
def find_moments(
    grid: Grid,
    probes: Floats,
    rows: Ints,
    counts: Ints,
    means: Floats,
    precisions: Floats,
    moments: Floats,
    doubt: Flags,
    tile: Tile,
) -> None:
    """Fill [mean or SD, person]. `probes` takes a panel's weights to the last two terms of their series."""
    for first in range(0, len(counts), len(tile.curves)):
        for own in range(_fill(grid, rows, counts, first, means, precisions, tile)):
            person, weights, start, stop = first + own, tile.curves[own], tile.spans[own, 0], tile.spans[own, 1]
            masses, firsts, seconds, rough = splat(0.0), splat(0.0), splat(0.0), 0.0
            for at in range(start, stop, WIDTH):
                weight = load(weights, at)
                masses, firsts = masses + weight, firsts + weight * load(grid.nodes, at)
                rough += abs(total(weight * load(probes, 0))) + abs(total(weight * load(probes, WIDTH)))
            mass = total(masses)
            centre = total(firsts) / mass
            for at in range(start, stop, WIDTH):
                gap = load(grid.nodes, at) - centre
                seconds = seconds + load(weights, at) * gap * gap
            moments[0, person], moments[1, person] = centre, np.sqrt(total(seconds) / mass)
            doubt[person] = counts[person] > 0 and (tile.spans[own, 2] > 0 or rough > grid.tolerance * mass)


@kernel
def find_quantiles(
    grid: Grid,
    rule: PanelRule,
    rows: Ints,
    counts: Ints,
    means: Floats,
    precisions: Floats,
    shares: Floats,
    quantiles: Floats,
    tile: Tile,
) -> None:
    """Fill [person, share] with the θ below which each share of the posterior lies."""
    below, values, series = np.empty(len(grid.nodes) + 1), np.empty(WIDTH), np.empty(WIDTH)
    for first in range(0, len(counts), len(tile.curves)):
        for own in range(_fill(grid, rows, counts, first, means, precisions, tile)):
            person, weights, start, stop = first + own, tile.curves[own], tile.spans[own, 0], tile.spans[own, 1]
            below[start] = 0.0
            for node in range(start, stop):
                below[node + 1] = below[node] + weights[node]
            for k in range(shares.shape[1]):
                target, node = shares[person, k] * below[stop], start
                while node + WIDTH < stop and below[node + WIDTH] < target:
                    node += WIDTH
                if grid.tolerance == np.inf:  # point masses
                    while node + 1 < stop and below[node + 1] < target:
                        node += 1
                    quantiles[person, k] = grid.nodes[node]
                    continue
                store(values, 0, (0.0 - load(weights, node)) / load(rule.weights, 0))
                store(series, 0, transform(values, 0, rule.to_integral))
                series[0] += target - below[node]
                x = falling_root(series, -1.0, 1.0, 0.0)[0]
                left, right = grid.nodes[node], grid.nodes[node + WIDTH - 1]
                quantiles[person, k] = (left + right) / 2 + x * (right - left) / (2 * rule.nodes[WIDTH - 1])
