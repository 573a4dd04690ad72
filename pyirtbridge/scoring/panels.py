"""The ability line cut into panels, on each of which 16 nodes capture every curve of a bank."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from pyirtbridge.arrays import Floats, Ints
from pyirtbridge.items import ItemBank
from pyirtbridge.items.families import Quantity
from pyirtbridge.jit import kernel
from pyirtbridge.scoring.lanes import WIDTH, load, total
from pyirtbridge.scoring.patterns import Patterns
from pyirtbridge.scoring.series import LOBATTO, Rule, remainder
from pyirtbridge.scoring.tables import Rows, category_curves, check_size, exact_sum, fold, sweep, tabulate

_SCORE_TOLERANCE = 1e-8  # of one item's score function, times the panel's half-width
_INFORMATION_TOLERANCE = 1e-7  # of the test's information, relatively
_NEGLIGIBLE_INFORMATION = 1e-4  # as a share of the steepest slope squared
_SUM_TOLERANCE = 4e-7  # of a person's sum, relatively
_NARROWEST = 1e-9  # as a share of |θ|; a split below it would only chase rounding
# The nodes, their barycentric weights, and the weights of the series' last two terms
_BARYCENTRIC = np.array([LOBATTO.nodes, LOBATTO.to_series[:, -1], *LOBATTO.to_series[:, -2:].T])


@dataclass(frozen=True, eq=False)
class Panels:
    """Tables are remembered by the identity of their panels."""

    edges: Floats

    def __len__(self) -> int:
        return len(self.edges) - 1

    @cached_property
    def half_widths(self) -> Floats:
        return np.diff(self.edges) / 2

    def split(self, pieces: int | Ints) -> "Panels":
        ends = np.concatenate([[0], np.cumsum(np.broadcast_to(pieces, len(self)))])
        return Panels(np.interp(np.arange(ends[-1] + 1), ends, self.edges))

    def within(self, low: float, high: float) -> "Panels":
        """These panels cut off, or extended, at two ends."""
        return Panels(np.concatenate([[low], self.edges[(self.edges > low) & (self.edges < high)], [high]]))

    def nodes(self, rule: Rule = LOBATTO) -> Floats:
        """[panel, node]. Neighbours share their common edge to the last bit."""
        return self.edges[:-1, None] * ((1 - rule.nodes) / 2) + self.edges[1:, None] * ((1 + rule.nodes) / 2)

    def refined(self, bank: ItemBank, pieces_needed: Callable[[Floats], Ints]) -> "Panels":
        """Split until `pieces_needed`, given the nodes of some panels, says 1 for each."""
        panels, unchecked = self, np.ones(len(self), dtype=bool)
        while unchecked.any():
            check_size(bank, len(panels) * WIDTH)
            pieces = np.ones(len(panels), dtype=int)
            pieces[unchecked] = pieces_needed(panels.nodes()[unchecked])
            pieces[panels.half_widths < _NARROWEST * np.abs(panels.edges[1:])] = 1
            panels, unchecked = panels.split(pieces), np.repeat(pieces > 1, pieces)
        return panels


def reach_of(bank: ItemBank) -> float:
    """A |θ| beyond which every two logits of an item differ by 50, so that no curve bends any more."""
    slopes, intercepts = (np.abs(array[:, :, None] - array[:, None]) for array in (bank.slopes, bank.intercepts))
    return float(((intercepts[slopes > 0] + 50) / slopes[slopes > 0]).max())


def widening(reach: float) -> Panels:
    """Panels that widen from 0 outward, until they pass ±reach."""
    outward = [1.0, 2.0, 4.0, 8.0]
    while outward[-1] < reach:
        outward.append(4 * outward[-1])
    return Panels(np.array([*np.negative(outward[::-1]), 0.0, *outward]))


def score_error(scores: Floats, nodes: Floats) -> Floats:
    """On each panel, the largest error that interpolating one of the score functions puts in a log-likelihood."""
    return remainder(scores.reshape(-1, *nodes.shape)).max(axis=0) * (nodes[:, -1] - nodes[:, 0]) / 2


def panels_of(bank: ItemBank) -> Panels:
    """Panels over the whole of the bank's reach."""
    floor = _NEGLIGIBLE_INFORMATION * np.nanmax(np.abs(bank.slopes[:, 1])) ** 2

    def pieces_needed(nodes: Floats) -> Ints:
        error, information = np.zeros(len(nodes)), np.full(nodes.shape, floor + 1e-200)
        for _, curves in sweep(bank, nodes.ravel()):
            error = np.maximum(error, score_error(curves.score, nodes))
            information += curves.information.sum(axis=0).reshape(nodes.shape)
        relative = remainder(information) / information.min(axis=1)
        return 1 + ((error > _SCORE_TOLERANCE) | (relative > _INFORMATION_TOLERANCE))

    return bank.remember("panels", lambda: widening(reach_of(bank)).refined(bank, pieces_needed))


def sum_at(
    bank: ItemBank,
    quantity: Quantity,
    patterns: Patterns,
    rows: Rows,
    theta: Floats,
    panels: Panels | None = None,
) -> Floats:
    """A quantity summed over each person's answers at their own θ; NaN where θ is not finite.

    The sum is interpolated from a table. Where its error may pass 4e-7 of it, the formulas give it instead.
    """
    grid = panels or panels_of(bank)
    table = bank.remember(
        ("sum", quantity, grid), lambda: tabulate(bank, category_curves(bank, quantity, grid.nodes().ravel()))
    )
    sums = np.empty(len(theta))
    if _interpolate(table, grid.edges, _BARYCENTRIC, rows.rows, rows.n_rows, theta, sums):
        doubtful = np.isnan(sums) & np.isfinite(theta)
        sums[doubtful] = exact_sum(bank, quantity, patterns[doubtful], theta[doubtful])
    return sums


@kernel
def _interpolate(
    table: Floats, edges: Floats, rule: Floats, rows: Ints, count: Ints, theta: Floats, sums: Floats
) -> int:
    """Fill in the sums that it can certify, leave NaN for the others, and count those."""
    doubts = 0
    for person in range(len(theta)):
        at = theta[person]
        sums[person] = np.nan
        if edges[0] <= at <= edges[-1]:
            panel = 0
            for k in range(1, len(edges) - 1):
                panel += edges[np.uintp(k)] <= at
            values = fold(table, panel, rows, person, count[person])
            x = 2 * (at - edges[panel]) / (edges[panel + 1] - edges[panel]) - 1
            weights = load(rule, WIDTH) / (x - load(rule, 0) + 1e-100)  # on a node, that node's weight is all
            value = total(weights * values) / total(weights)
            last_terms = abs(total(values * load(rule, 2 * WIDTH))) + abs(total(values * load(rule, 3 * WIDTH)))
            if last_terms <= _SUM_TOLERANCE * abs(value):
                sums[person] = value
                continue
        doubts += abs(at) < np.inf
    return doubts
