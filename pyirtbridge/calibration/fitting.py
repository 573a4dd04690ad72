"""The search for the maximum, on a grid that is refined until a finer and wider one changes nothing."""

from collections.abc import Callable
from math import ceil, floor, log, log10, pi, sqrt
from typing import NamedTuple

import numpy as np

from pyirtbridge.arrays import Flags, Floats
from pyirtbridge.calibration.item_priors import ItemPriors
from pyirtbridge.calibration.latent import Distribution
from pyirtbridge.calibration.objective import Point
from pyirtbridge.calibration.optimiser import maximise
from pyirtbridge.calibration.parameters import Parameters
from pyirtbridge.calibration.wide import objective_for
from pyirtbridge.items import ItemBank
from pyirtbridge.likelihood import WIDTH, Quadrature
from pyirtbridge.priors import Histogram

GRID_TOLERANCE = 1e-3  # in log-likelihood
RUNAWAY = 12.0  # a slope above this, for each latent SD, makes an item all but a step

_FEWEST_NODES, _MOST_NODES = 48, 2048
_MOST_WIDE_NODES, _WIDE_FINENESS = 8192, 1.5
_MOST_ROUNDS = 30
_MOST_REFINEMENTS = 5
_ROUGH = 1e-3  # the first round's tolerance, for each person
_FLAT = 0.005  # a curve lies on its lower asymptote if it adds a smaller share of right answers


class Fit(NamedTuple):
    point: Point
    iterations: int
    converged: bool
    grid_error: float  # the change in the log-likelihood on a much finer grid; NaN for a histogram
    collapsed_groups: Flags  # whether each group's latent SD went to 0
    drifting_groups: Flags  # whether its mean or SD was still moving as far as it could

    @property
    def collapsed(self) -> bool:
        return bool(self.collapsed_groups.any())

    @property
    def items(self) -> ItemBank:
        return self.point.items

    @property
    def latent(self) -> Distribution:
        return self.point.latent


def runaway(point: Point) -> Flags:
    """Whether each item has an estimated slope that has run away."""
    return _ran_away(point.objective.parameters, point.values, point.latent.sd)


def _ran_away(parameters: Parameters, values: Floats, sd: Floats | float) -> Flags:
    is_steep = np.abs(values) * sd > RUNAWAY
    return parameters.items_with(is_steep & parameters.is_slope & parameters.constraints.estimated)


def grid_for(parameters: Parameters, values: Floats, fineness: float = 1.0, wider: float = 0.0) -> Quadrature:
    """Even nodes, spaced for the narrowest posterior and the steepest item, over 6 + `wider` SDs of every group.

    With a spacing h, their sum misses a posterior of SD σ by about exp(−2π²σ²/h²), and a logistic curve of slope
    a by about exp(−2π²/(a·h)). In wide data, even that ripple would rival the little curvature that sets the scale,
    and nodes cost next to nothing, so they are closer.
    """
    data, items, latent = parameters.data, parameters.bank(values), parameters.latent
    sd, n_rows = values[latent.sds].min(), len(data.n_answered)
    information = items.item_information(np.linspace(*latent.span(values, 4), 33))
    if data.is_wide:  # a step's information lies between people, and thousands of steps would call for any grid
        information[:, _ran_away(parameters, values, latent.distribution(values).sd)] = 0
    information.sort(axis=1)
    precision = information[:, -data.n_answered.max() :].sum(axis=1).max() + sd**-2
    exponent = log(20 * sqrt(n_rows) / GRID_TOLERANCE) / (2 * pi**2)
    steepest = np.nanmax(np.abs(np.diff(items.slopes)))
    closer, most = (_WIDE_FINENESS, _MOST_WIDE_NODES) if data.is_wide else (1.0, _MOST_NODES)
    spacing = min(1 / sqrt(precision * exponent) / closer, 1 / (steepest * exponent))
    low, high = latent.span(values, (7 if n_rows > 50_000 else 6) + wider)
    needed = min(max((high - low) / spacing + 1, _FEWEST_NODES), most)
    decimals = 1 - floor(log10(sd))
    low, high = round(float(low), decimals), round(float(high), decimals)
    return Quadrature.even(low, high, ceil(needed * fineness / WIDTH) * WIDTH)


def best_fit(fit_from: Callable[[Floats], Fit], start: Floats) -> Fit:
    """Fit from the start, and again while an item may have ended at a local maximum."""
    best = fit_from(start)
    while best.converged and (values := _new_start(best.point)) is not None:
        other = fit_from(values)
        if not other.converged or other.point.log_posterior < best.point.log_posterior + 10 * GRID_TOLERANCE:
            break
        best = other._replace(iterations=best.iterations + other.iterations)
    return best


def _new_start(point: Point) -> Floats | None:
    """One for the items with asymptotes, if any, whose curve lies flat on c or runs against their answers.

    A reversed item that starts out rising can end so, and no step then turns it round.
    """
    parameters = point.objective.parameters
    if not parameters.is_asymptote.any():
        return None
    stuck = np.zeros(parameters.n_items, dtype=bool)
    for item_set, curves, counts in point.parts():
        if item_set.has_asymptotes:
            right = np.average(curves.p[1], axis=-1, weights=counts.sum(axis=0))
            is_flat = right - curves.lower[:, 0] < _FLAT
            is_contrary = (point.trends[item_set.items] > 0) != (curves.slopes[1, :, 0] > 0)
            stuck[item_set.items] = is_flat | is_contrary
    if not stuck.any():
        return None
    start = np.where(parameters.of_items(point.trends > 0), parameters.start, parameters.reflected(parameters.start))
    values = np.where(parameters.of_items(stuck) & ~point.objective.impossible(start), start, point.values)
    return None if np.array_equal(values, point.values) else values


def fit_from(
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
    """Each round makes a grid for the estimates so far, unless one is given, and maximises the objective on it."""
    data, constraints, latent = parameters.data, parameters.constraints, parameters.latent
    discrete = latent.kind == "histogram"
    automatic = quadrature is None and not discrete
    grid, iterations, refinements = quadrature, 0, 0

    for attempt in range(_MOST_ROUNDS):
        rough, fineness = attempt == 0, 1.3**refinements
        if automatic:
            grid = grid_for(parameters, values, fineness, refinements)
        low, high = limits = parameters.limits(values)
        start = objective_for(parameters, priors, grid, workers, fineness).at(constraints.free(values).clip(low, high))
        needed = _ROUGH * data.n_people if rough else tolerance * data.mean_weight
        point, steps, converged = maximise(start, limits, needed, max_iterations - iterations, advance)
        iterations += steps
        reflected = _reflected_if_falling(point)
        values = point.values if reflected is None else reflected
        narrow = latent.collapsed(point.values, parameters.start)
        drifting = latent.groups_with(constraints.for_all((point.x == low) | (point.x == high), False))
        collapsed, latent_at_limit = narrow.any(), drifting.any()
        unfinished = rough or latent_at_limit or reflected is not None
        if unfinished and not collapsed and attempt < _MOST_ROUNDS - 1:
            continue
        error = np.nan if discrete else _grid_error(point, fineness, refinements)
        hopeless = refinements >= (1 if runaway(point).any() else _MOST_REFINEMENTS)
        if not automatic or error <= GRID_TOLERANCE or not converged or collapsed or hopeless:
            break
        refinements += 1
    return Fit(point, iterations, converged and not latent_at_limit, error, narrow, drifting)


def _reflected_if_falling(point: Point) -> Floats | None:
    """The mirrored values, if most slopes came out negative and nothing else fixes the direction of θ."""
    parameters = point.objective.parameters
    symmetric = parameters.estimates_every_slope and not isinstance(point.latent, Histogram)
    is_ordered = parameters.data.is_ordered  # the codes of nominal items decide only if there are no others
    deciding = parameters.is_slope & parameters.of_items(is_ordered | ~is_ordered.any())
    if not symmetric or np.sign(point.values[deciding]).sum() >= 0:
        return None
    reflected = parameters.reflected(point.values)
    return reflected if point.objective.log_prior(reflected) >= point.log_prior - 1e-9 else None


def _grid_error(point: Point, fineness: float, wider: float) -> float:
    """The change in the total, or the root sum of squares of the people's changes, which cannot cancel."""
    objective, data = point.objective, point.objective.data
    finer = grid_for(objective.parameters, point.values, 1.4 * fineness, wider + 2)
    on_finer = objective_for(objective.parameters, objective.priors, finer, objective.workers, 1.4 * fineness).at(
        point.x
    )
    changes = (on_finer.by_person - point.by_person) * data.weights / data.weights.mean()
    return float(max(abs(changes.sum()), np.sqrt((changes**2).sum())))
