"""The compiled sums over each person's posterior: its moments and its quantiles."""

from typing import Any, NamedTuple

import numpy as np

from pyirtbridge.arrays import Flags, Floats, Ints
from pyirtbridge.jit import inner, kernel, lean_kernel
from pyirtbridge.scoring.lanes import WIDTH, largest, load, splat, square_root, store, total
from pyirtbridge.scoring.series import Rule, falling_root, transform
from pyirtbridge.scoring.tables import fold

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


@inner
def weigh(
    grid: Grid, rows: Ints, person: int, count: int, mean: float, precision: float, weights: Floats
) -> tuple[int, int, float, bool]:
    """Fill `weights` (as long as the nodes) with the posterior, under a normal prior if precision > 0.

    Returns the flat offsets between which it filled them, the log of the factor that it divided them by, and
    whether the posterior reaches an open end of the grid.
    """
    start, stop = 0, len(grid.log_weights)
    at_edge = False
    if len(grid.nodes) > stop:
        n_panels, high = stop // WIDTH, splat(-np.inf)
        for at in range(stop, len(grid.nodes), WIDTH):
            gap = load(grid.nodes, at) - mean
            curve = fold(grid.log_p, at // WIDTH, rows, person, count) - 0.5 * precision * gap * gap
            store(weights, at, curve)
            high = max(curve, high)
        top = largest(high)
        first, last = n_panels, 0
        for edge in range(n_panels + 1):
            high_enough = weights[np.uintp(stop + edge)] >= top - _NEGLIGIBLE
            first, last = min(first, edge if high_enough else n_panels), edge if high_enough else last
        at_edge = grid.open_ended and max(weights[stop], weights[stop + n_panels]) > top - _AT_EDGE
        start, stop = max(first - 1, 0) * WIDTH, min(last + 1, n_panels) * WIDTH

    high = splat(-np.inf)
    for at in range(start, stop, WIDTH):
        gap = load(grid.nodes, at) - mean
        curve = fold(grid.log_p, at // WIDTH, rows, person, count) + (
            load(grid.log_weights, at) - 0.5 * precision * gap * gap
        )
        store(weights, at, curve)
        high = max(curve, high)
    top = largest(high)
    for at in range(start, stop, WIDTH):
        weight = _exp(load(weights, at) - top)
        if len(grid.information):
            weight = weight * square_root(fold(grid.information, at // WIDTH, rows, person, count))
        store(weights, at, weight)
    return start, stop, top, at_edge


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
    weights: Floats,
) -> None:
    """Fill [mean or SD, person]. `probes` takes a panel's weights to the last two terms of their series."""
    for person in range(len(counts)):
        mean, precision = means[min(person, len(means) - 1)], precisions[min(person, len(precisions) - 1)]
        start, stop, _, at_edge = weigh(grid, rows, person, counts[person], mean, precision, weights)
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
        doubt[person] = counts[person] > 0 and (at_edge or rough > grid.tolerance * mass)


@kernel
def find_quantiles(
    grid: Grid,
    rule: Rule,
    rows: Ints,
    counts: Ints,
    means: Floats,
    precisions: Floats,
    shares: Floats,
    quantiles: Floats,
) -> None:
    """Fill [person, share] with the θ below which each share of the posterior lies."""
    weights, below = np.empty(len(grid.nodes)), np.empty(len(grid.nodes) + 1)
    values, series = np.empty(WIDTH), np.empty(WIDTH)
    for person in range(len(counts)):
        mean, precision = means[min(person, len(means) - 1)], precisions[min(person, len(precisions) - 1)]
        start, stop, _, _ = weigh(grid, rows, person, counts[person], mean, precision, weights)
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
