"""`compare`: the same answers to every program, and a verified cause for every gap."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, Literal, get_args

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from pyirtbridge import parallel
from pyirtbridge.arguments import checked
from pyirtbridge.arrays import Floats, Ints, finite, frozen, positive, whole
from pyirtbridge.errors import EngineError, InputError, choose, listed
from pyirtbridge.items import ItemBank, prior_for
from pyirtbridge.likelihood import Pair, Quadrature, Status
from pyirtbridge.parallel import Seed, recorded
from pyirtbridge.priors import Histogram, Prior
from pyirtbridge.reporting import person_ids, versions
from pyirtbridge.responses import Answers, align
from pyirtbridge.scoring import BAYESIAN, MEANS, Settings, checked_methods, options_of, resolve, simulate_responses
from pyirtbridge.validation import gaps, objections, recovery, runs
from pyirtbridge.validation.comparison import Comparison
from pyirtbridge.validation.criterion import Criterion
from pyirtbridge.validation.engine import Method, Mode, Request
from pyirtbridge.validation.gate import Accept, FailOn, Gate
from pyirtbridge.validation.score_file import ScoreFile, as_scores, for_people

METHODS: tuple[str, ...] = get_args(Method)
MOST_ANSWERS = 10**9  # every engine gets them as one table
MARGIN = 0.01


def compare(bank: Any, responses: Any = None, engines: Any = None, methods: Any = None, **options: Any) -> Any:
    """Score the same answers here and in other programs, and give each gap a verified cause.

    It returns a `Comparison`; `pyirtbridge.validation.compare_scores` lists the options. With `design=` it
    replays an adaptive test instead, and given a calibration in place of a bank it has that repeated.
    """
    options |= {name: value for name, value in (("engines", engines), ("methods", methods)) if value is not None}
    if options.get("design") is not None:
        from pyirtbridge.validation.adaptive import compare_adaptive

        return compare_adaptive(bank, responses, **options)
    if hasattr(bank, "bank") and hasattr(bank, "log_likelihood"):
        from pyirtbridge.validation.calibration import compare_calibration

        return compare_calibration(bank, responses, **options)
    options.pop("design", None)
    return compare_scores(bank, responses, **options)


@checked
def compare_scores(
    bank: ItemBank,
    responses: Any = None,
    *,
    engines: Any = None,
    methods: Sequence[str] | str | None = None,
    prior: Prior | str | None = None,
    first_category: ArrayLike | None = None,
    mode: Mode = "defaults",
    arguments: Mapping[str, Mapping[str, Any]] | None = None,
    show_slips: bool = False,
    scale: Pair | None = None,
    se: str | None = None,
    bounds: Pair | None = None,
    quadrature: Quadrature | str | None = None,
    like: str | None = None,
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
) -> Comparison:
    """Compare scores with other programs'.

    Args:
        engines: names of installed engines (all of them by default), `Engine` objects, and files or tables of
            scores; a dict gives each a name of your own.
        methods: of "ml", "map", "eap" and "wle"; all by default. Ready-made scores need their one method named.
        mode: each program at its "defaults", as users meet it, or at its most "accurate".
        arguments: the programs' own, by engine: {"mirt": {"quadpts": 61}}.
        show_slips: let catR's slips with D happen, which are otherwise avoided.
        scale: (mean, sd), if ready-made scores are mean + sd·θ. The comparison is on the θ scale.
        se, bounds, quadrature, like: our side's settings, as in `score`. Without them our scores are the exact ones.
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
    methods_named = methods is not None
    if methods is None:  # a histogram has no mode to find
        methods = [name for name in METHODS if name != "map" or not isinstance(prior_for(bank, prior), Histogram)]
    chosen = checked_methods(methods, METHODS)
    ours = _settings(bank, chosen, prior=prior, se=se, bounds=bounds, quadrature=quadrature, like=like)
    mode, gate = choose("mode", mode, get_args(Mode)), Gate.of(fail_on, accept, objections.ACCEPTABLE)
    tolerances = gaps.Tolerances.of(tolerance, se_tolerance)
    recovery_rules = _recovery_rules(infinite, margin, truth_known=responses is None or theta is not None)
    settings: dict[str, Any] = {"methods": chosen, "mode": mode}
    settings |= {"tolerance": tolerances.theta, "se_tolerance": tolerances.se}
    if responses is None:
        rng, seed = recorded(rng)
        settings |= seed
        theta, responses = simulated(bank, theta, replications, prior, rng)
        first_category = 0 if bank.first_category is None else None
    elif replications is not None:
        raise InputError("replications simulates answers, but there are responses too. Give one or the other.")
    answers = align(bank, responses, first_category)
    _check_size(len(answers), bank)
    truth = None if theta is None else _truth(theta, answers)
    check_answers(codes := frozen(answers.dense()))

    sides, tables, done, scores = {}, [], [], {}
    with runs.opened(engines, answers.index, scale) as programs:
        own_arguments = runs.arguments_by_engine(arguments, list(programs))
        _check_files(programs, chosen, scale, simulated="seed" in settings)
        given_options = {"mode": mode != "defaults", "show_slips": show_slips}
        runs.check_effect(
            programs, own_arguments, [name for name, is_given in given_options.items() if is_given], chosen
        )
        named_engines = list(own_arguments if engines is None else programs)
        for method in chosen:
            ours[method] = ours[method].for_people(answers.index)
            sides[method] = side = _our_side(bank, codes, method, ours[method], workers)
            clipped = np.isin(side.estimates.status, (Status.CLIPPED, Status.ADJUSTED))
            scored = {recovery.US: recovery.Scored(side.estimates.theta, clipped)}
            for name, engine in programs.items():
                given = own_arguments.get(name, {})
                request = Request(bank, codes, method, side.criterion.prior, mode, given, show_slips, workers)  # type: ignore[arg-type]
                done.append(run := runs.ask(name, engine, request))
                if run.reply is not None:
                    rows, clipped = gaps.beside(side, run.reply, tolerances)
                    labels = pd.DataFrame({"person": person_ids(answers.index), "method": method, "engine": name})
                    tables.append(pd.concat([labels, rows], axis=1))
                    scores[method] = scored = scored | {name: recovery.Scored(run.reply.theta, clipped)}
    if not tables:
        reasons = dict.fromkeys(f"{run.engine}: {run.reason.rstrip('.')}." for run in done)
        raise EngineError(f"No other program could score these answers. {' '.join(reasons)}")

    table = pd.concat(tables, ignore_index=True)
    bias = equivalence = None
    if truth is not None:
        table["true_theta"] = np.tile(truth, len(tables))
        bias, equivalence = recovery.recover(truth, scores, recovery_rules["infinite"], recovery_rules["margin"])
        settings |= recovery_rules
    priors = [str(side.criterion.prior) for side in sides.values() if side.criterion.prior is not None]
    others: dict[str, Any] = {
        "prior": priors and priors[0],
        "D": bank.D,
        "arguments": own_arguments,
        "show_slips": show_slips,
    }
    others |= {"se": se, "bounds": bounds, "quadrature": quadrature and str(quadrature), "like": like, "scale": scale}
    found = (
        *objections.to_runs(done, named_engines, chosen if methods_named else ()),
        *objections.to_gaps(table, gate, tolerances),
    )
    return Comparison(
        table=table,
        agreement=gaps.agreement(table),
        causes=gaps.counted_causes(table),
        runs=pd.DataFrame([run.described() for run in done]),
        bias=bias,
        equivalence=equivalence,
        objections=found,
        passed=gate.passes(found),
        criteria={method: side.criterion for method, side in sides.items()},
        settings=settings | {name: value for name, value in others.items() if value} | gate.described(),
        versions=(versions() if truth is None else versions("statsmodels"))
        | {run.engine: run.reply.version for run in done if run.reply and run.reply.version},
    )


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


def _settings(bank: ItemBank, methods: list[str], **options: Any) -> dict[str, Settings]:
    with_se = MEANS if options["se"] == "posterior" else ("ml", "map", "wle")
    return {method: resolve(bank, method, **options_of(method, methods, options, se=with_se)) for method in methods}


def _our_side(bank: ItemBank, codes: Any, method: str, settings: Settings, workers: int | None) -> gaps.Ours:
    criterion = Criterion(bank, codes, method, settings.prior if method in BAYESIAN else None)
    exact = criterion.solve(workers=workers)
    if settings == resolve(bank, method, prior=criterion.prior):
        return gaps.Ours(criterion, exact, np.zeros(len(codes), dtype=bool))
    asked = criterion.solve(settings, workers)
    same = np.isclose(asked[:2], exact[:2], rtol=0, atol=1e-6, equal_nan=True)
    return gaps.Ours(criterion, asked, ~(same[0] & same[1]))


def simulated(
    bank: ItemBank, theta: ArrayLike | None, replications: int | None, prior: Any, rng: Seed
) -> tuple[Floats, pd.DataFrame]:
    """True abilities, and answers drawn at them."""
    if theta is None and replications is None:
        raise InputError("There is nothing to score. Give responses or, to simulate them, theta or replications.")
    generator, count = parallel.generator(rng), 1 if replications is None else whole("replications", replications)
    _check_size(count * np.size(theta), bank)  # type: ignore[arg-type]  # None has the size 1
    if theta is None:
        abilities = prior_for(bank, prior).sample(count, generator)
    else:
        abilities = np.repeat(finite("theta", theta), count)
    return abilities, simulate_responses(bank, abilities, rng=generator)


def _truth(theta: Any, answers: Answers) -> Floats:
    theta = np.full(len(answers), theta) if pd.api.types.is_number(theta) else theta
    abilities = as_scores(theta, answers.index, true=True)
    source = abilities.attrs.setdefault("source", "theta")
    truth = for_people(abilities, answers.index)[0]["theta"].to_numpy()
    if len(unknown := person_ids(answers.index)[~np.isfinite(truth)]):
        raise InputError(f"{source}: person {listed(unknown)} has no finite true ability. Give one for everybody.")
    return truth


def check_answers(codes: Ints) -> None:
    if (codes < 0).all():
        raise InputError("Nobody has answered any item, so there is nothing to compare. Check the codes for no answer.")


def _check_size(people: int, bank: ItemBank) -> None:
    if not people:
        raise InputError("The responses have no people. Give at least one row of answers.")
    if people * len(bank) > MOST_ANSWERS:
        raise InputError(
            f"{people:,} people on {len(bank):,} items pass compare's limit of {MOST_ANSWERS:,} answers. Use a sample."
        )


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
