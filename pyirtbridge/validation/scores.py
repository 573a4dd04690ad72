"""The same answers to every scoring program, and a verified cause for every gap."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, Literal, Unpack, cast, get_args

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from pyirtbridge.arguments import checked
from pyirtbridge.arrays import Floats, positive
from pyirtbridge.errors import EngineError, InputError, choose, listed
from pyirtbridge.io import as_score_table
from pyirtbridge.items import ItemBank, prior_for
from pyirtbridge.likelihood import Pair, Status
from pyirtbridge.parallel import Seed, recorded
from pyirtbridge.priors import Histogram
from pyirtbridge.reporting import person_ids, shown, versions
from pyirtbridge.scoring import Estimator, EstimatorKeywords, Methods, as_estimator, as_estimators
from pyirtbridge.validation import causes, failures, gaps, inference, recovery, runs
from pyirtbridge.validation.answers import coded, simulated
from pyirtbridge.validation.comparison import Comparison
from pyirtbridge.validation.criterion import Criterion
from pyirtbridge.validation.engine import MethodName, Mode, Request
from pyirtbridge.validation.gate import Accept, FailOn, Gate
from pyirtbridge.validation.score_file import ScoreFile

COMPARED: tuple[str, ...] = get_args(MethodName)
MARGIN = 0.01


@checked
def compare_scores(
    bank: ItemBank,
    responses: Any = None,
    engines: Any = None,
    methods: Methods = None,
    *,
    first_category: ArrayLike | None = None,
    mode: Mode = "defaults",
    arguments: Mapping[str, Mapping[str, Any]] | None = None,
    show_slips: bool = False,
    scale: Pair | None = None,
    tolerance: float | None = None,
    se_tolerance: float | None = None,
    accept: Accept = None,
    fail_on: FailOn = "unexplained",
    theta: ArrayLike | None = None,
    replications: int | None = None,
    infinite: Literal["drop", "clip"] | None = None,
    margin: float | None = None,
    rng: Seed = None,
    workers: int | None = None,
    **options: Unpack[EstimatorKeywords],
) -> Comparison:
    """Compare scores with other programs'.

    Args:
        engines: names of installed engines (all of them by default), `Engine` objects, scorers of your own as in
            `conform`, and files or tables of scores; a dict gives each a name of your own.
        methods: "ml", "map", "eap" and "wle" by default, each by name or as an `Estimator`. Ready-made scores need
            their one method named.
        options: those of `Estimator`, for the methods that take them. The prior goes to every program. The others
            apply to our side, whose scores are otherwise the exact ones.
        mode: each program at its "defaults", as users meet it, or at its most "accurate".
        arguments: the programs' own, by engine: {"mirt": {"quadpts": 61}}.
        show_slips: let catR's slips with D happen, which are otherwise avoided.
        scale: (mean, sd), if ready-made scores are mean + sd·θ. The comparison is on the θ scale.
        tolerance, se_tolerance: the largest gaps that count as agreement: absolute in θ, relative in the SE.
            Unless stated, each is 0.001, and a larger gap passes within the other program's rounding.
        accept: the only causes that may pass. By default any verified cause does, unless it leaves a person without
            an estimate, or shows a solver that went wrong for most people.
        fail_on: "gap" accepts no cause, and "never" only reports. What was named and not compared fails otherwise.
        theta: true abilities, one a person, for bias, SE and RMSE. Without responses, answers are simulated.
        replications: people to simulate at each `theta` or, without it, from the prior.
        infinite: "drop" (the default) people whose estimate is infinite or clipped in any program, or "clip" all at ±4.
        margin: the mean difference in θ within which two programs are equivalent; 0.01 by default.
        workers: our threads, and the processes of a slow engine.
    """
    estimators = _estimators(bank, methods, options)
    filled = [estimator.for_bank(bank) for estimator in estimators]
    names = [estimator.name for estimator in estimators]
    mode = choose("mode", mode, get_args(Mode))
    gate = Gate.of(fail_on, accept, failures.ACCEPTABLE)
    tolerances = gaps.Tolerances.of(tolerance, se_tolerance)
    recovery_rules = _recovery_rules(infinite, margin, truth_known=responses is None or theta is not None)
    settings: dict[str, Any] = {"methods": names, "mode": mode}
    settings |= {"tolerance": tolerances.theta, "se_tolerance": tolerances.se}

    truth: Floats | None
    if responses is None:
        rng, seed = recorded(rng)
        settings |= seed
        truth, (people, codes) = simulated(bank, theta, replications, options.get("prior"), rng)
    elif replications is not None:
        raise InputError("replications simulates answers, but there are responses too. Give one or the other.")
    else:
        people, codes = coded(bank, responses, first_category)
        truth = None if theta is None else _true_abilities(theta, people)

    criteria, tables, all_runs, scores, hints = {}, [], [], {}, []
    with runs.opened(engines, people, scale) as programs:
        own_arguments = runs.arguments_by_engine(arguments, list(programs))
        _check_files(programs, names, scale, simulated=responses is None)
        runs.check_methods(programs.values(), [each.method for each in estimators])
        runs.check_effect(programs, own_arguments, mode, show_slips, [each.method for each in estimators])
        for estimator, in_force in zip(estimators, filled, strict=True):
            in_force = in_force.for_people(people)
            prior = in_force.prior if estimator.traits.uses_prior else None  # mirt's WLE has one, and Warm's none
            criteria[estimator.name] = Criterion(bank, codes, estimator.method, prior)
            ours = gaps.Ours.of(criteria[estimator.name], in_force, workers)
            clipped = np.isin(ours.estimates.status, (Status.CLIPPED, Status.ADJUSTED))
            scored = {recovery.US: recovery.Scored(ours.estimates.theta, clipped)}
            request = Request(bank, codes, cast(MethodName, estimator.method), prior, mode, {}, show_slips, workers)
            for name, engine in programs.items():
                run = runs.ask(name, engine, replace(request, arguments=own_arguments.get(name, {})))
                if run.reply is not None:
                    differences = gaps.Gaps(ours, run.reply, tolerances)
                    found, inferred = inference.with_inferred_claims(differences)
                    if (conventions := inferred.described()) and run.status == "live":
                        run = replace(run, reason=f"inferred from its scores: {shown(conventions)}")
                    if (found.theta == causes.UNEXPLAINED).any() and (other := inference.other_settings(differences)):
                        hints.append(f"The scores of {name} are reproduced by other settings. {shown(other)}.")
                    labels = pd.DataFrame({"person": person_ids(people), "method": estimator.name, "engine": name})
                    tables.append(pd.concat([labels, differences.table(found)], axis=1))
                    scored[name] = recovery.Scored(differences.reply.theta, differences.at_bounds(found))
                    scores[estimator.name] = scored
                all_runs.append(replace(run, method=estimator.name))
    if not tables:
        reasons = dict.fromkeys(f"{run.engine}: {run.reason.rstrip('.')}." for run in all_runs)
        raise EngineError(f"No other program could score these answers. {' '.join(reasons)}")

    table = pd.concat(tables, ignore_index=True)
    bias = equivalence = None
    if truth is not None:
        table["true_theta"] = np.tile(truth, len(tables))
        bias, equivalence = recovery.recover(truth, scores, recovery_rules["infinite"], recovery_rules["margin"])
        settings |= recovery_rules
    others = {"D": bank.D, "arguments": own_arguments, "show_slips": show_slips, "scale": scale}
    settings |= _described(estimators, criteria) | {name: value for name, value in others.items() if value}
    named_engines = list(own_arguments if engines is None else programs)
    named_methods = [] if methods is None else names
    objections = (
        *failures.in_runs(all_runs, named_engines, named_methods),
        *failures.in_gaps(table, gate, tolerances),
        *hints,
    )
    their_versions = {run.engine: run.reply.version for run in all_runs if run.reply and run.reply.version}
    return Comparison(
        table=table,
        agreement=gaps.agreement(table),
        causes=gaps.counted_causes(table),
        runs=pd.DataFrame([run.described() for run in all_runs]),
        bias=bias,
        equivalence=equivalence,
        objections=objections,
        passed=gate.passes(objections),
        criteria=criteria,
        settings=settings | gate.described(),
        versions=(versions() if truth is None else versions("statsmodels")) | their_versions,
    )


def _estimators(bank: ItemBank, methods: Methods, options: EstimatorKeywords) -> list[Estimator]:
    if methods is None:
        has_mode = not isinstance(prior_for(bank, options.get("prior")), Histogram)
        methods = [name for name in COMPARED if has_mode or name != "map"]
    estimators = as_estimators(methods, COMPARED, **options | {"se": None})
    if (se := options.get("se")) is None:
        return estimators
    # Other programs give EAP its posterior SD, so an SE from the information goes to the modes, if there are any.
    for_means = se == "posterior"
    takers = [each for each in estimators if each.traits.is_posterior_mean == for_means and each.se is None]
    return [as_estimator(each, se=se) if each in takers or not takers else each for each in estimators]


def _described(estimators: list[Estimator], criteria: Mapping[str, Criterion]) -> dict[str, Any]:
    """The priors in force and the options given: one value if the estimators agree, else one for each by name."""
    by_option: dict[str, dict[str, Any]] = {}
    for estimator in estimators:
        for option, value in (estimator.stated | {"prior": criteria[estimator.name].prior}).items():
            if value is not None:
                by_option.setdefault(option, {})[estimator.name] = value if isinstance(value, tuple) else str(value)
    described = {}
    for option, values in by_option.items():
        first, *others = dict.fromkeys(values.values())
        described[option] = values if others else first
    return described


def _recovery_rules(infinite: str | None, margin: float | None, truth_known: bool) -> dict[str, Any]:
    for name, value in (("infinite", infinite), ("margin", margin)):
        if value is not None and not truth_known:
            raise InputError(
                f"{name} (--{name}) applies to the bias, which needs true abilities. Give theta (--truth), or leave "
                "it out."
            )
    return {
        "infinite": "drop" if infinite is None else choose("infinite", infinite, recovery.RULES),
        "margin": MARGIN if margin is None else positive("margin", margin),
    }


def _true_abilities(theta: Any, people: pd.Index) -> Floats:
    if pd.api.types.is_number(theta):
        theta = np.full(len(people), theta)
    table = as_score_table(theta, people, true=True)
    source = table.source or "theta"
    truth = replace(table, source=source).for_people(people).theta
    if len(unknown := person_ids(people)[~np.isfinite(truth)]):
        raise InputError(f"{source}: person {listed(unknown)} has no finite true ability. Give one for everybody.")
    return truth


def _check_files(programs: Mapping[str, Any], methods: list[str], scale: Pair | None, simulated: bool) -> None:
    files = [name for name, engine in programs.items() if isinstance(engine, ScoreFile)]
    if scale is not None and not files:
        raise InputError("scale describes ready-made scores, but none are given. Leave it out.")
    if files and simulated:
        raise InputError(f"The scores of {files[0]!r} need the responses that they came from. Give those too.")
    if files and len(methods) > 1:
        raise InputError(
            f"The scores of {files[0]!r} come from one method. Name it, as in methods='eap' (--method eap); "
            "if you do not know it, explain finds it."
        )
