"""The climb to the maximum, on a grid that is refined until a finer and wider one changes nothing."""

from collections.abc import Callable
from math import ceil, floor, log, log10, pi, sqrt
from typing import NamedTuple

import numpy as np

from pyirtbridge.arrays import Flags, Floats
from pyirtbridge.calibration.ascent import ascend
from pyirtbridge.calibration.item_priors import ItemPriors
from pyirtbridge.calibration.objective import Objective, Point
from pyirtbridge.calibration.parameters import GUESSING, LATENT, MEAN, SD, SLOPE, Parameters
from pyirtbridge.likelihood import WIDTH, Quadrature
from pyirtbridge.priors import Histogram

GRID_TOLERANCE = 1e-3  # in log-likelihood
RUNAWAY = 12.0  # a slope above this, for each latent SD, makes an item all but a step

_FEWEST_NODES, _MOST_NODES = 48, 2048
_MOST_ROUNDS = 30
_MOST_REFINEMENTS = 5
_ROUGH = 1e-3  # the first round's tolerance, for each person
_FLAT = 0.005  # a 3PL curve lies on c if it adds a smaller share of right answers
_NARROWEST = 0.02  # a latent SD that falls below this share of its start has collapsed


class Fit(NamedTuple):
    point: Point
    iterations: int
    converged: bool
    grid_error: float  # the change in the log-likelihood on a much finer grid; NaN for a histogram
    collapsed: bool  # whether the latent SD went to 0


def runaway(parameters: Parameters, values: Floats) -> Flags:
    """Whether each row is an item whose estimated slope has run away."""
    steep = parameters.free[:, SLOPE] & (np.abs(values[:, SLOPE]) * values[LATENT, SD] > RUNAWAY)
    return np.append(steep[:LATENT], False)


def grid_for(parameters: Parameters, values: Floats, fineness: float = 1.0, wider: float = 0.0) -> Quadrature:
    """Even nodes, spaced for the narrowest posterior and the steepest item.

    With a spacing h, their sum misses a posterior of SD σ by about exp(−2π²σ²/h²), and a logistic curve of slope
    a by about exp(−2π²/(a·h)).
    """
    (mean, sd), n_answered, bank = values[LATENT, [MEAN, SD]], parameters.sample.n_answered, parameters.bank(values)
    information = np.sort(bank.item_information(mean + sd * np.linspace(-4, 4, 33)), axis=1)
    precision = information[:, -n_answered.max() :].sum(axis=1).max() + sd**-2
    digits = log(20 * sqrt(len(n_answered)) / GRID_TOLERANCE) / (2 * pi**2)
    spacing = min(1 / sqrt(precision * digits), 1 / (np.nanmax(np.abs(np.diff(bank.slopes))) * digits))
    reach = sd * (6 + (len(n_answered) > 50_000) + wider)
    n_nodes = ceil(min(max(2 * reach / spacing + 1, _FEWEST_NODES), _MOST_NODES) * fineness / WIDTH) * WIDTH
    decimals = 1 - floor(log10(sd))
    return Quadrature.even(round(mean - reach, decimals), round(mean + reach, decimals), n_nodes)


def highest(climb_from: Callable[[Floats], Fit], start: Floats) -> Fit:
    """Climb from the start, and again wherever a 3PL item may have taken a lower peak."""
    best = climb_from(start)
    while best.converged and (values := _restarted(best.point)) is not None:
        other = climb_from(values)
        if not other.converged or other.point.height < best.point.height + 10 * GRID_TOLERANCE:
            break
        best = other._replace(iterations=best.iterations + other.iterations)
    return best


def _restarted(point: Point) -> Floats | None:
    """A new start for the 3PL items, if any, whose curve lies flat on c or runs against their answers.

    A reversed item that starts out rising can end so, and no step then turns it round.
    """
    objective, parameters, values = point.objective, point.objective.parameters, point.values.copy()
    for kind, curves in zip(parameters.kinds, point.curves, strict=True):
        if kind.name == "3PL":
            counts, items = point.counts[objective.categories(kind)], kind.items
            rises = point.trends[items] > 0
            lift = np.average(curves.p[1], axis=-1, weights=counts.sum(axis=0)) - values[items, GUESSING]
            stuck = (lift < _FLAT) | (rises != (values[items, SLOPE] > 0))
            rising, falling = parameters.start[items], _mirrored(parameters, parameters.start)[items]
            values[items[stuck]] = np.where(rises[:, None], rising, falling)[stuck]
    values = np.where(objective.admits(parameters.packed(values))[:, None], values, point.values)
    return None if np.array_equal(values, point.values) else values


def climb(
    parameters: Parameters,
    priors: ItemPriors,
    quadrature: Quadrature | None,
    values: Floats,
    *,
    tolerance: float,
    max_iterations: int,
    workers: int | None,
    advance: Callable[[float], None],
) -> Fit:
    """Each round makes a grid for the estimates so far, unless one is given, and climbs on it."""
    sample = parameters.sample
    discrete = isinstance(parameters.latent(values), Histogram)
    automatic = quadrature is None and not discrete
    unit = sample.size / np.count_nonzero(sample.n_answered)  # tolerances follow the weights' scale
    iterations = refinements = 0

    for attempt in range(_MOST_ROUNDS):
        rough = attempt == 0
        grid = grid_for(parameters, values, 1.3**refinements, refinements) if automatic else quadrature
        limits = parameters.limits(values)
        start = Objective(parameters, priors, grid, workers).at(parameters.packed(values).clip(*limits))
        needed = _ROUGH * sample.size if rough else tolerance * unit
        point, steps, converged = ascend(start, limits, needed, max_iterations - iterations, advance)
        values, iterations = _upright(point), iterations + steps
        collapsed = values[LATENT, SD] < _NARROWEST * parameters.start[LATENT, SD]
        confined = ((point.x == limits[0]) | (point.x == limits[1]))[parameters.owner == len(sample.shape)].any()
        if (rough or confined or values is not point.values) and not collapsed and attempt < _MOST_ROUNDS - 1:
            continue
        error = np.nan if discrete else _grid_error(point, 1.3**refinements, refinements)
        hopeless = refinements >= (1 if runaway(parameters, values).any() else _MOST_REFINEMENTS)
        if not automatic or error <= GRID_TOLERANCE or not converged or collapsed or hopeless:
            break
        refinements += 1
    return Fit(point, iterations, converged and not confined, error, bool(collapsed))


def _upright(point: Point) -> Floats:
    """The values, mirrored if nothing else fixes the direction of θ and most slopes came out negative."""
    parameters, values = point.objective.parameters, point.values
    symmetric = parameters.free[:LATENT, SLOPE].all() and not isinstance(parameters.latent(values), Histogram)
    if not symmetric or np.sign(values[:LATENT, SLOPE]).sum() >= 0:
        return values
    mirrored = _mirrored(parameters, values)
    before, after = (point.objective.priors.log_density(each).sum() for each in (values, mirrored))
    return mirrored if after >= before - 1e-9 else values


def _mirrored(parameters: Parameters, values: Floats) -> Floats:
    """Every item's curves, reflected about the latent mean."""
    mirrored = values.copy()
    for kind in parameters.kinds:
        shift = 2 * values[LATENT, MEAN] * values[kind.items, SLOPE, None] * kind.multiples
        mirrored[kind.items, 1 : kind.n_categories] += shift
    mirrored[:LATENT, SLOPE] *= -1
    return mirrored


def _grid_error(point: Point, fineness: float, wider: float) -> float:
    """The change in the total, or the root sum of squares of the people's changes, which cannot cancel."""
    objective, sample = point.objective, point.objective.sample
    finer = grid_for(objective.parameters, point.values, 1.4 * fineness, wider + 2)
    changes = Objective(objective.parameters, objective.priors, finer, objective.workers).at(point.x).by_person
    changes = (changes - point.by_person) * sample.weights / sample.weights.mean()
    return float(max(abs(changes.sum()), np.sqrt((changes**2).sum())))
