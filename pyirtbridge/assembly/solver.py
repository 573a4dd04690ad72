"""Assembly as a mixed-integer programme (van der Linden, 2005), solved by SciPy's `milp`.

The variables are a 0 or 1 for each form and item, then the objective y, then a ceiling for each θ at which
parallel forms must agree.
"""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from pyirtbridge.arrays import Flags, Floats
from pyirtbridge.assembly.blueprint import Blueprint, CountConstraint
from pyirtbridge.assembly.objectives import Goal
from pyirtbridge.errors import EngineError, InputError
from pyirtbridge.reporting import counted

_OPTIMAL, _TIMED_OUT, _INFEASIBLE = range(3)


class ParallelInformation(NamedTuple):
    """At each θ, no form's information falls short of another's by more than this share."""

    information: Floats  # [θ, item]
    tolerance: float

    def __str__(self) -> str:
        return f"parallel information (tolerance {self.tolerance:g})"

    def shortfall(self, chosen: Flags) -> float:
        sums = chosen @ self.information.T
        return float((1 - sums.min(axis=0) / np.maximum(sums.max(axis=0), 1e-300)).max())


class SolverResult(NamedTuple):
    chosen: Flags  # [form, item]
    bound: float  # that no form can beat
    timed_out: bool


@dataclass(frozen=True)
class Programme:
    blueprint: Blueprint
    goal: Goal
    constraints: list[CountConstraint | ParallelInformation]
    time_limit: float

    def solve(self, gap: float) -> SolverResult:
        outcome = self._run(gap)
        if outcome.status == _INFEASIBLE:
            raise InputError(f"No form can be built. {self._conflict()}")
        if outcome.x is None and outcome.status == _TIMED_OUT:
            raise EngineError(f"No form was found in {self.time_limit:g} s. Raise time_limit, or ask for less.")
        if outcome.x is None:
            raise EngineError(f"The solver failed: {outcome.message}")
        shape = self.blueprint.forms, self.blueprint.n_items
        chosen = outcome.x[: np.prod(shape)].reshape(shape) > 0.5
        bound = abs(outcome.mip_dual_bound) * self._unit
        if self.goal.target is not None and outcome.mip_dual_bound <= gap:
            bound = 0.0  # the search stopped at its floor
        return SolverResult(chosen, bound, outcome.status == _TIMED_OUT)

    @property
    def _unit(self) -> float:
        """The size of y, by which it is divided: the solver's tolerances are absolute."""
        if self.goal.target is not None:
            return float(self.goal.target.max())
        return max(float(self.goal.information.max(axis=1).min()), 1e-9)

    def _run(self, gap: float | None) -> Any:
        """Without a gap, any forms that meet the constraints will do."""
        from scipy import sparse
        from scipy.optimize import Bounds, LinearConstraint, milp

        blueprint, goal = self.blueprint, self.goal
        cells, n_extra = blueprint.forms * blueprint.n_items, 1 + len(goal.theta)
        linear_constraints = []

        def each_form(rows: Any, low: Any, high: Any, extra: Floats | None = None) -> None:
            count = rows.shape[0]
            beside = np.tile(np.zeros((count, n_extra)) if extra is None else extra, (blueprint.forms, 1))
            matrix = sparse.hstack([sparse.block_diag([sparse.csr_array(rows)] * blueprint.forms), beside])
            linear_constraints.append(
                LinearConstraint(matrix, *(np.resize(end, matrix.shape[0]) for end in (low, high)))
            )

        each_form(np.ones((1, blueprint.n_items)), blueprint.length, blueprint.length)
        if blueprint.forms > 1:
            uses = np.where(np.isin(np.arange(blueprint.n_items), blueprint.required), blueprint.forms, 1)
            across = [sparse.eye_array(blueprint.n_items)] * blueprint.forms + [np.zeros((blueprint.n_items, n_extra))]
            linear_constraints.append(LinearConstraint(sparse.hstack(across), 0, uses))
        for constraint in self.constraints:
            if isinstance(constraint, CountConstraint):
                members, starts = np.concatenate(constraint.sets), np.cumsum([0, *map(len, constraint.sets)])
                sets = sparse.csr_array(
                    (np.ones(len(members)), members, starts), (len(constraint.sets), blueprint.n_items)
                )
                each_form(sets, constraint.least, constraint.most)
            else:
                rows = constraint.information / np.maximum(constraint.information.max(axis=1, keepdims=True), 1e-300)
                each_form(rows, -np.inf, 0, -np.eye(n_extra)[1:])
                each_form(rows, 0, np.inf, -(1 - constraint.tolerance) * np.eye(n_extra)[1:])

        cost, low = np.zeros((2, cells + n_extra))
        if gap is not None:
            rows = goal.information / self._unit
            y = np.tile(np.eye(n_extra)[0], (len(rows), 1))
            if goal.target is None:
                cost[cells] = -1
                each_form(rows, 0, np.inf, -y)
            else:
                # A miss can come so near 0 that no relative gap closes, so y has a floor.
                cost[cells], low[cells] = 1, gap * (1 - gap)
                each_form(rows, -np.inf, goal.target / self._unit, -y)
                each_form(rows, goal.target / self._unit, np.inf, y)
        whole = np.arange(len(cost)) < cells
        return milp(
            cost,
            constraints=linear_constraints,
            integrality=whole,
            bounds=Bounds(low, np.where(whole, 1, np.inf)),
            # Presolve gains nothing here, and its time grows with the square of the bank's size.
            options={"time_limit": self.time_limit, "mip_rel_gap": gap or 0.0, "presolve": False},
        )

    def _conflict(self) -> str:
        """The constraints that fail alone or, if none does, a set that fails together and has none to spare."""

        def impossible(constraints: list[CountConstraint | ParallelInformation]) -> bool:
            return replace(self, constraints=constraints)._run(None).status == _INFEASIBLE

        forms = "a form" if self.blueprint.forms == 1 else f"{self.blueprint.forms} forms, each"
        size = f"{forms} of {counted(self.blueprint.length, 'item')}"
        if alone := [constraint for constraint in self.constraints if impossible([constraint])]:
            return f"In {size}, the bank cannot meet, even alone: {'; '.join(map(str, alone))}. Relax that."
        needed = self.constraints
        for constraint in self.constraints[::-1]:
            if impossible(others := [other for other in needed if other is not constraint]):
                needed = others
        together = "; ".join(map(str, needed))
        return f"In {size}, each constraint can be met alone, but not these together: {together}. Relax one."
