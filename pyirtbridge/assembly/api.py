"""`assemble`."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from pyirtbridge import parallel
from pyirtbridge.arguments import checked
from pyirtbridge.arrays import Flags, finite, refuse_unused
from pyirtbridge.assembly.blueprint import Blueprint, CountConstraint, checked_blueprint
from pyirtbridge.assembly.objectives import Goal, Objective, goal_of
from pyirtbridge.assembly.result import Assembly
from pyirtbridge.assembly.solver import ParallelInformation, Programme, SolverResult
from pyirtbridge.errors import InputError
from pyirtbridge.items import ItemBank, check_bank, locations
from pyirtbridge.parallel import Seed, recorded
from pyirtbridge.priors import Prior
from pyirtbridge.reporting import versions

_SMALL = 40  # forms times items
_TOLERANCE = 0.1
_TIME_LIMIT = 20.0


@checked
def assemble(
    bank: ItemBank,
    length: int,
    *,
    objective: Objective | str | None = None,
    population: Prior | str | ArrayLike | None = None,
    cut: ArrayLike | None = None,
    theta: ArrayLike | None = None,
    target: Mapping[float, float] | None = None,
    content: Mapping[Any, Any] | None = None,
    content_column: str = "content",
    required: Iterable[str] = (),
    excluded: Iterable[str] = (),
    enemies: Iterable[Iterable[str]] = (),
    forms: int = 1,
    tolerance: float = _TOLERANCE,
    gap: float | None = None,
    time_limit: float = _TIME_LIMIT,
    rng: Seed = None,
) -> Assembly:
    """Choose the best fixed form, or several parallel ones. Its items are ordered by difficulty.

    Args:
        objective: implied by `cut`, `theta` or `target` if one is given.
            "population" (the default): the most information on average over `population`, which is the bank's
            prior or N(0, 1) unless given, and may be a sample of θ.
            "cut": the most information at `cut`, or at the weakest of several.
            "maximin": the most information at the weakest of `theta` (the population's mean and ±1 SD).
            "target": the least largest distance from `target`, which maps θ to information.
            "paper": the most informative unused item for each of `length` abilities, which are drawn from the
            population with `rng`, or given as `theta`. It takes no constraint but `excluded`.
        content: each area's count, or (least, most) with None for no limit. Other areas are free. For several
            columns, nest them: {"content": {...}, "format": {...}}.
        required: items in every form. Forms share no others.
        enemies: groups of items, of which a form holds at most one each.
        forms, tolerance: the weakest form is optimised. At the objective's θ values, no form's information may
            fall short of another's by more than the share `tolerance`.
        gap: stop once the result is proven within this share of the optimum; for a target, also once the
            distance is within this share of the target's peak. 0 asks for the optimum itself, and is the default
            for one form under one sum, or a small bank. Elsewhere a proof can take hours, and the default is 0.01.
        time_limit: seconds, after which the best result so far is returned with its gap.
    """
    check_bank(bank)
    blueprint = checked_blueprint(bank, length, forms, content, content_column, required, excluded, enemies)
    goal = goal_of(bank, objective, population=population, cut=cut, theta=theta, target=target)
    must_be_parallel = blueprint.forms > 1 and goal.target is None
    if not must_be_parallel and tolerance != _TOLERANCE:
        refuse_unused("on one form, or on forms with a target", tolerance=tolerance)
    if goal.name == "paper":
        refuse_unused("on the paper's method", gap=gap, time_limit=None if time_limit == _TIME_LIMIT else time_limit)
    if goal.name != "paper" or theta is not None:
        refuse_unused("unless the paper's method draws abilities", rng=rng)
    if gap is None:
        one_sum = blueprint.forms == 1 and goal.target is None and len(goal.information) == 1
        gap = 0.0 if one_sum or blueprint.forms * len(bank) <= _SMALL else 0.01
    if not (0 < tolerance <= 1 and 0 <= gap < 1 and time_limit > 0):
        raise InputError(
            f"tolerance is {tolerance}, gap {gap} and time_limit {time_limit}. Give two shares, such as 0.1 and "
            "0.01, and seconds above 0."
        )
    settings = {"objective": goal.name, "length": blueprint.length, "forms": blueprint.forms}
    if goal.population is None:
        settings["theta"] = goal.theta.tolist()
    else:
        settings["population"] = f"{goal.population!s:.80}"
    parallel_information = ParallelInformation(bank.item_information(goal.theta), tolerance)
    if goal.name == "paper":
        if theta is None:
            rng, seed = recorded(rng)
            settings |= seed
        solution = SolverResult(_one_for_each_ability(bank, blueprint, goal, theta, rng), np.nan, False)
    else:
        constraints: list[CountConstraint | ParallelInformation] = [*blueprint.counts]
        if must_be_parallel and tolerance < 1:
            constraints.append(parallel_information)
        solution = Programme(blueprint, goal, constraints, time_limit).solve(gap)
        settings |= {"gap": gap, "time_limit": time_limit}

    checks = blueprint.checks(solution.chosen)
    if must_be_parallel:
        shortfall = parallel_information.shortfall(solution.chosen)
        met = shortfall <= tolerance + 1e-5  # the solver's own precision
        checks.loc[len(checks)] = ["parallel information", f"within {tolerance:.1%}", f"{shortfall:.1%}", met]
    by_difficulty = np.argsort(locations(bank), kind="stable")
    banks = tuple(bank[by_difficulty[chosen[by_difficulty]]] for chosen in solution.chosen)
    table = pd.concat([form.to_frame() for form in banks], ignore_index=True)
    table = table.drop(columns="assembled_form", errors="ignore")
    if blueprint.forms > 1:
        table["assembled_form"] = np.repeat(np.arange(blueprint.forms) + 1, blueprint.length)
    return Assembly(
        table=table,
        settings=settings,
        versions=versions("scipy"),
        value=goal.value(solution.chosen),
        bound=solution.bound,
        timed_out=solution.timed_out,
        checks=checks,
        banks=banks,
        goal=goal,
    )


def _one_for_each_ability(
    bank: ItemBank, blueprint: Blueprint, goal: Goal, theta: ArrayLike | None, rng: Seed
) -> Flags:
    """The method of Abad, Olea, Real and Ponsoda."""
    if blueprint.forms > 1 or any(count.name != "excluded" for count in blueprint.counts):
        raise InputError("The paper's method builds one form, and can only exclude items. Use objective='population'.")
    assert goal.population is not None
    drawn = (
        goal.population.sample(blueprint.length, parallel.generator(rng)) if theta is None else finite("theta", theta)
    )
    if drawn.shape != (blueprint.length,):
        raise InputError(
            f"theta has {drawn.size} values. The paper's method takes one for each of {blueprint.length} items."
        )
    chosen = np.zeros((1, len(bank)), dtype=bool)
    for information in bank.item_information(drawn):
        information[blueprint.excluded] = information[chosen[0]] = -1
        chosen[0, information.argmax()] = True
    return chosen
