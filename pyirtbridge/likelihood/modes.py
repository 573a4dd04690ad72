"""Estimators that solve an equation: tables and the kernel first, then a closer look at the rows in doubt."""

from dataclasses import dataclass
from math import ceil
from typing import NamedTuple

import numpy as np

from pyirtbridge.arrays import Floats, Ints
from pyirtbridge.items import ItemBank, Quantity
from pyirtbridge.likelihood.lanes import WIDTH
from pyirtbridge.likelihood.mode_kernel import End, ModeTables, find_modes
from pyirtbridge.likelihood.panels import Panels, axis_of, panels_of
from pyirtbridge.likelihood.peaks import CHOICE_IN_DOUBT, ROOT_IN_DOUBT, Modes
from pyirtbridge.likelihood.scan import Survey, count_sums, scan_of
from pyirtbridge.likelihood.statuses import Status
from pyirtbridge.likelihood.tables import (
    NO_TABLE,
    Rows,
    chunked,
    empty_table,
    exact_sum,
    row_index_of,
    several_curves,
    stretches,
    tabulate,
)
from pyirtbridge.responses import Patterns

Pair = tuple[float, float]
UNBOUNDED = (-np.inf, np.inf)

_FINEST_SPLIT = 8
_STEP = 1e-5  # in units of the axis


class LinearPenalty(NamedTuple):
    """The part shift − precision·θ of an equation, for all people or for each. A normal prior has this form."""

    shift: Floats
    precision: Floats

    def of(self, people: Ints) -> "LinearPenalty":
        return LinearPenalty(*(part[people] if len(part) > 1 else part for part in self))


NO_PENALTY = LinearPenalty(np.zeros(1), np.zeros(1))


@dataclass(frozen=True)
class Equation:
    """Σ score + Σ penalty_numerator / (2·Σ information) = 0, between bounds. The sums run over the answered items."""

    score: Quantity = "score"
    penalty_numerator: Quantity | None = None
    bounds: Pair = UNBOUNDED
    panels: Panels | None = None  # for a score with kinks, which the bank's own panels do not follow

    def exact(self, bank: ItemBank, patterns: Patterns, theta: Floats, linear: LinearPenalty) -> Floats:
        return (
            exact_sum(bank, self.score, patterns, theta)
            + linear.shift
            - linear.precision * theta
            + self.penalty(bank, patterns, theta)
        )

    def penalty(self, bank: ItemBank, patterns: Patterns, theta: Floats) -> Floats | float:
        if self.penalty_numerator is None:
            return 0.0
        with np.errstate(invalid="ignore", divide="ignore"):
            return exact_sum(bank, self.penalty_numerator, patterns, theta) / (
                2 * exact_sum(bank, "information", patterns, theta)
            )

    def penalty_curvature(self, bank: ItemBank, patterns: Patterns, theta: Floats) -> Floats | float:
        """Minus the penalty's derivative, by a central difference."""
        step = _STEP * axis_of(bank).unit
        before, after = (self.penalty(bank, patterns, theta + side * step) for side in (-1, 1))
        return (before - after) / (2 * step)


def solve(
    bank: ItemBank,
    equation: Equation,
    patterns: Patterns,
    rows: Rows,
    linear: LinearPenalty = NO_PENALTY,
    split: int = 1,
) -> tuple[Floats, Ints]:
    """Each person's root with the highest integral, and its status."""
    penalised = bool(linear.precision[0] or linear.shift[0])
    axis = axis_of(bank)
    reach = 2 * float(np.abs(linear.shift / linear.precision - axis.origin).max()) if linear.precision[0] else 0.0
    reach = axis.outward(reach)[-1]  # one of a few values, so that tables are reused
    tables = bank.remember(
        ("search", equation, penalised, reach, split), lambda: _mode_tables(bank, equation, penalised, reach, split)
    )
    modes = find_modes(tables, rows, *linear)
    theta, status = modes.theta, modes.status
    if tables.concave:  # one peak, whatever rounding does on a plateau
        status[status == Status.MULTIMODAL.value] = Status.OK
    if not modes.doubt.any():
        return theta, status

    if len(people := np.flatnonzero(modes.doubt == CHOICE_IN_DOUBT)) and split < _FINEST_SPLIT:
        theta[people], status[people] = solve(
            bank, equation, patterns[people], rows.of(people), linear.of(people), 2 * split
        )
    if len(people := np.flatnonzero(modes.doubt == ROOT_IN_DOUBT)):
        theta[people] = _polish(
            bank, equation, patterns[people], linear.of(people), Modes._make(part[people] for part in modes)
        )
    return theta, status


def _mode_tables(bank: ItemBank, equation: Equation, penalised: bool, reach: float, split: int) -> ModeTables:
    panels = equation.panels or panels_of(bank)
    low, high = equation.bounds
    axis = axis_of(bank)
    finite_ends = [end - axis.origin for end in equation.bounds if np.isfinite(end)]
    far = max(panels.edges[-1] - axis.origin, reach, *(2 * abs(end) for end in finite_ends))
    panels = panels.within(
        low if np.isfinite(low) else axis.origin - far, high if np.isfinite(high) else axis.origin + far
    ).split(split)
    nodes, numerator = panels.nodes(), equation.penalty_numerator
    falling = equation.score == "score" and not bank.has_asymptotes
    table = empty_table(bank, len(panels) + ceil(count_sums(len(panels), falling, bool(numerator)) / WIDTH))
    numerators, denominators = (empty_table(bank, len(panels)) if numerator else NO_TABLE for _ in range(2))

    quantities = [equation.score, numerator, "information"] if numerator else [equation.score]

    def surveyed(stretch: slice) -> Survey:
        """It also fills this stretch of the tables."""
        curves = several_curves(bank, quantities, nodes[stretch].ravel())
        for own, whole in zip(curves, (table, numerators, denominators), strict=False):
            tabulate(bank, own, whole[stretch])
        with np.errstate(invalid="ignore", divide="ignore"):
            ratios = np.divide(curves[1], 2 * curves[2], out=curves[1]) if numerator else None
        return Survey.of(curves[0], row_index_of(bank).first, ratios, falling)

    scan, sums = scan_of(panels, axis, Survey.joined([surveyed(some) for some in stretches(bank, len(panels))]))
    tabulate(bank, chunked(sums, 0.0), table[len(panels) :])
    ends = (End.at(end, can_level_off=not (penalised or numerator)) for end in equation.bounds)
    concave, latent_mean = bool(falling and not numerator), float(getattr(bank.prior, "mean", 0.0))
    unit = _finest_unit(bank)
    return ModeTables(scan, nodes.ravel(), concave, latent_mean, unit, table, numerators, denominators, *ends)


def _finest_unit(bank: ItemBank) -> float:
    """The unit of the tolerances for θ. They shrink with the scale, but never exceed those of the standard one."""
    return min(axis_of(bank).unit, 1.0)


def _polish(bank: ItemBank, equation: Equation, patterns: Patterns, linear: LinearPenalty, modes: Modes) -> Floats:
    """The roots again, from the formulas: secant steps from the kernel's root, kept inside its bracket."""
    theta, low, high = modes.theta, modes.low, modes.high
    people = np.arange(len(theta))
    before: Floats = theta + 1e-4 * (high - low)
    f_before = equation.exact(bank, patterns, before, linear)
    for attempt in range(100):
        at = theta[people]
        f = equation.exact(bank, patterns[people], at, linear.of(people))
        low, high = np.where(f >= 0, at, low), np.where(f >= 0, high, at)
        with np.errstate(invalid="ignore", divide="ignore"):
            secant = at - f * (at - before) / (f - f_before)
        trusted = (low <= secant) & (secant <= high) & (attempt < 20)
        theta[people] = np.where(trusted, secant, (low + high) / 2)
        moving = np.abs(theta[people] - at) > 2e-8 * _finest_unit(bank)
        people, before, f_before, low, high = people[moving], at[moving], f[moving], low[moving], high[moving]
        if not len(people):
            break
    return theta
