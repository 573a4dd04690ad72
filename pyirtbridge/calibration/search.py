"""A calibration's settings for the search, which fit a model from its start or from another fit."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from pyirtbridge.arrays import Floats, Ints
from pyirtbridge.calibration.data import CalibrationData
from pyirtbridge.calibration.fitting import Fit, best_fit, fit_from
from pyirtbridge.calibration.free_items import for_each_group, with_free_items
from pyirtbridge.calibration.item_priors import ItemPriors
from pyirtbridge.calibration.latent import EstimatedHistograms
from pyirtbridge.calibration.objective import Point
from pyirtbridge.calibration.optimiser import maximise
from pyirtbridge.calibration.parameters import Parameters
from pyirtbridge.calibration.wide import objective_for
from pyirtbridge.likelihood import Quadrature


def _unreported(steps: float) -> None:
    pass


@dataclass(frozen=True, eq=False)
class Search:
    item_priors: Mapping[str, Any] | None
    quadrature: Quadrature | None
    tolerance: float
    max_iterations: int
    workers: int | None
    advance: Callable[[float], None] = _unreported
    shortfall: tuple[Parameters, Floats] | None = None  # see `maximise`; a column for each of these parameters

    def _priors(self, parameters: Parameters) -> ItemPriors:
        return ItemPriors(for_each_group(self.item_priors, parameters.data), parameters)

    def fit(self, parameters: Parameters, start: Floats) -> Fit:
        fit_from_values = partial(
            fit_from,
            parameters,
            self._priors(parameters),
            self.quadrature,
            tolerance=self.tolerance,
            max_iterations=self.max_iterations,
            workers=self.workers,
            advance=self.advance,
        )
        return best_fit(fit_from_values, start)

    def with_histograms(self, normal: Fit) -> Fit:
        """Go on from a fit of normal distributions to histograms on the nodes of its grid."""
        objective, values = normal.point.objective, normal.point.values
        old, nodes = objective.parameters, objective.nodes[: objective.n_nodes]
        normals = values[old.latent.by_group]
        parameters = Parameters(old.data, old.prior, old.D, partial(EstimatedHistograms, nodes=nodes, normals=normals))
        start, first = parameters.start.copy(), old.latent.positions[0]
        start[:first], start[parameters.latent.by_group[:, :2]] = values[:first], normals
        fit = replace(self, quadrature=objective.quadrature).fit(parameters, start)
        return fit._replace(iterations=normal.iterations + fit.iterations)

    def carried_over(self, fit: Fit, data: CalibrationData) -> Point:
        """The fit's values, on its grid, for the same answers with other items freed."""
        old, grid = fit.point.objective.parameters, fit.point.objective.quadrature
        parameters = old.for_data(data)
        values = fit.point.values[_sources(parameters, old)]
        objective = objective_for(parameters, self._priors(parameters), grid, self.workers)
        return objective.at(parameters.constraints.free(values).clip(*parameters.limits(values)))

    def refit(self, fit: Fit, free_items: Iterable[str]) -> Fit:
        """The fit with these items, and no others, freed. It starts at this one's values, and keeps its grid."""
        start = self.carried_over(fit, with_free_items(fit.point.objective.data, free_items))
        parameters, grid = start.objective.parameters, start.objective.quadrature
        low, high = limits = parameters.limits(start.values)
        needed = self.tolerance * parameters.data.mean_weight
        shortfall = None
        if self.shortfall is not None:
            known, rows = self.shortfall
            shortfall = rows[:, parameters.constraints.free(_sources(parameters, known))]
        point, iterations, converged = maximise(start, limits, needed, self.max_iterations, self.advance, shortfall)
        at_limit = parameters.constraints.for_all((point.x == low) | (point.x == high), False)
        if at_limit[parameters.latent.positions].any():
            return replace(self, quadrature=grid).fit(parameters, point.values)
        return fit._replace(point=point, iterations=iterations, converged=converged)


def _versions(data: CalibrationData) -> tuple[Ints, Ints]:
    """Each item's position among the common items, and its group or −1."""
    count = len(data.shape)
    return (np.arange(count), np.full(count, -1)) if data.free is None else (data.free.item, data.free.group)


def _sources(new: Parameters, old: Parameters) -> Ints:
    """For each new parameter, the old one of the same item: in the same group, if both have one."""
    (new_item, new_group), (old_item, old_group) = _versions(new.data), _versions(old.data)
    width = new.data.population.n_groups + 1
    items = np.searchsorted(old_item * width + old_group, new_item * width + new_group, side="right") - 1
    items = np.maximum(items, np.searchsorted(old_item, new_item))
    blocks = np.append(items, np.arange(old.n_items, old.matrices.n_blocks))
    return np.searchsorted(old.matrices.block, blocks)[new.matrices.block] + new.matrices.diagonal[1]
