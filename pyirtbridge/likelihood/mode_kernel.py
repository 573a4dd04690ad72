"""The compiled search for the highest peak of each person's curve.

The curve is known by its derivative, the estimating function

    f(θ) = score + shift − precision·θ + numerator / (2·denominator).

Only the panels that the scan leaves open are summed in full. Their falling roots are the peaks, and the integral of f
between them says which is highest.
"""

from typing import Any, NamedTuple

import numpy as np

from pyirtbridge.arrays import Floats, Ints
from pyirtbridge.jit import inner, lean_kernel
from pyirtbridge.likelihood.lanes import WIDTH, load
from pyirtbridge.likelihood.peaks import SURE, TIE, Modes, Workspace, choose, falls_after, record_end, record_peaks
from pyirtbridge.likelihood.scan import Scan, log_posterior, open_panels
from pyirtbridge.likelihood.series import LOBATTO, PanelRule
from pyirtbridge.likelihood.statuses import Status
from pyirtbridge.likelihood.tables import Rows, of_person, sum_rows, sum_rows_of_tile, tile_for

INFINITY_MARGIN = 1e-6  # by how much a finite peak must beat the limit at infinity


class End(NamedTuple):
    """An end of the search. It competes with the peaks if f, taken outward, is at least `least_outward` there."""

    theta: float
    least_outward: float = 0.0
    margin: float = 0.0

    @classmethod
    def at(cls, theta: float, can_level_off: bool) -> "End":
        """A bound competes if f points at it. Infinity does if the curve levels off or rises toward it."""
        if np.isfinite(theta):
            return cls(float(theta))
        return cls(theta, -TIE if can_level_off else np.inf, INFINITY_MARGIN)


class ModeTables(NamedTuple):
    """The tables' chunks are the panels. The score's table goes on with the scan's sums."""

    scan: Scan
    nodes: Floats
    concave: bool  # f can only fall
    latent_mean: float  # ties go to the peak nearer to it, or to the mean of a normal prior
    unit: float  # of the tolerances for θ
    score: Floats
    numerator: Floats  # with no chunks if f has no ratio
    denominator: Floats
    lower: End
    upper: End


def find_modes(tables: ModeTables, rows: Rows, shifts: Floats, precisions: Floats) -> Modes:
    """`shifts` and `precisions` hold one number for all, or one for each person."""
    n, n_panels = len(rows.n_rows), tables.scan.n_panels
    modes = Modes(np.empty(n), np.empty(n, np.int8), np.empty(n, np.int8), np.empty(n), np.empty(n))
    tile = tile_for(n, (len(tables.score) - n_panels + 1) * WIDTH)  # lanes may run into the spare chunk
    _find_modes(
        tables,
        LOBATTO,
        rows,
        shifts,
        precisions,
        modes,
        tile,
        np.empty((n_panels, 2), np.intp),
        Workspace.over(n_panels),
    )
    return modes


@lean_kernel
def _find_modes(
    tables: ModeTables,
    rule: PanelRule,
    people: Rows,
    shifts: Floats,
    precisions: Floats,
    modes: Modes,
    tile: Floats,
    opened: Ints,
    work: Workspace,
) -> None:
    rows, counts, scan, has_ratio = people.rows, people.n_rows, tables.scan, len(tables.numerator) > 0
    edges, last, lower, upper = scan.edges, scan.n_panels, tables.lower, tables.upper
    for person in range(len(counts)):
        own = person % len(tile)
        if own == 0:
            some = range(min(len(tile), len(counts) - person))
            for chunk in range(last, len(tables.score)):
                sum_rows_of_tile(
                    tables.score, chunk, rows[person:], counts[person:], some, tile, (chunk - last) * WIDTH
                )
        sums, count = tile[own], counts[person]
        if count == 0:
            modes.theta[person], modes.status[person], modes.doubt[person] = np.nan, Status.NO_ANSWERS.value, SURE
            continue
        shift, precision = of_person(shifts, person), of_person(precisions, person)
        n_open = open_panels(scan, sums, people.n_answered[person], shift, precision, opened)
        at_lower, at_upper = sums[0] + shift - precision * edges[0], sums[last] + shift - precision * edges[last]
        found, error = np.intp(0), 0.0

        if has_ratio:  # no table holds its integral, so every panel between the rivals is summed
            to_lower = -(at_lower + scan.least_ratio[0]) >= lower.least_outward or not n_open
            to_upper = at_upper + scan.most_ratio[last - 1] >= upper.least_outward or not n_open
            start, stop, level = 0 if to_lower else opened[0, 0], last if to_upper else opened[n_open - 1, 0] + 1, 0.0
            for panel in range(start, stop):
                f = _penalised_score(tables, panel, rows, person, count, shift, precision)
                numerator = sum_rows(tables.numerator, panel, rows, person, count)
                f = f + 0.5 * (numerator / sum_rows(tables.denominator, panel, rows, person, count))
                if panel == 0 and (f <= -lower.least_outward) & 1:
                    found = record_end(work.peaks, found, lower.theta, level)
                found, area, doubt = record_peaks(rule, f, edges[panel], edges[panel + 1], level, True, work, found)
                level, error = level + area, error + doubt
            if stop == last and work.values[WIDTH - 1] >= upper.least_outward:
                found = record_end(work.peaks, found, upper.theta, level)
        else:
            integrals = sums[scan.n_nodes * (last + 1) :]
            if -at_lower >= lower.least_outward:
                level = log_posterior(integrals[0], edges[0], shift, precision)
                found = record_end(work.peaks, found, lower.theta, level + lower.margin)
            for k in range(n_open):
                panel, thorough = opened[k, 0], opened[k, 1] > 0 and not tables.concave
                f = _penalised_score(tables, panel, rows, person, count, shift, precision)
                if thorough or falls_after(f):
                    level = log_posterior(integrals[panel], edges[panel], shift, precision)
                    found, _, doubt = record_peaks(
                        rule, f, edges[panel], edges[panel + 1], level, thorough, work, found
                    )
                    error += doubt
            if at_upper >= upper.least_outward:
                level = log_posterior(integrals[last], edges[last], shift, precision)
                found = record_end(work.peaks, found, upper.theta, level + upper.margin)
        centre = shift / precision if precision else tables.latent_mean
        choose(work.peaks, found, error, centre, tables.unit, modes, person)


@inner
def _penalised_score(
    tables: ModeTables, panel: int, rows: Ints, person: int, count: int, shift: float, precision: float
) -> Any:
    return sum_rows(tables.score, panel, rows, person, count) + (shift - precision * load(tables.nodes, panel * WIDTH))
