"""`compare`: the same answers to every program, and a verified cause for every gap."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, Literal, get_args

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from pyirtbridge.arrays import Floats, Ints, finite, frozen, positive, whole
from pyirtbridge.errors import EngineError, InputError, choose, listed
from pyirtbridge.items import ItemBank
from pyirtbridge.parallel import Seed, recorded
from pyirtbridge.priors import Histogram, Prior
from pyirtbridge.reporting import person_ids, versions
from pyirtbridge.scoring import Quadrature, simulate_responses
from pyirtbridge.scoring.answers import Answers, align
from pyirtbridge.scoring.patterns import Status
from pyirtbridge.scoring.settings import (
    BAYESIAN,
    MEANS,
    Pair,
    Settings,
    checked_methods,
    options_of,
    prior_for,
    resolve,
)
from pyirtbridge.validation import gaps, recovery, runs
from pyirtbridge.validation.comparison import Comparison
from pyirtbridge.validation.criterion import Criterion
from pyirtbridge.validation.engine import Method, Mode, Request
from pyirtbridge.validation.score_file import ScoreFile, as_scores, for_people

FailOn = Literal["unexplained", "gap", "never"]
METHODS: tuple[str, ...] = get_args(Method)
MOST_ANSWERS = 10**9  # every engine gets them as one table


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
    tolerance: float = 1e-3,
    se_tolerance: float = 1e-3,
    fail_on: FailOn = "unexplained",
    theta: ArrayLike | None = None,
    replications: int | None = None,
    infinite: Literal["drop", "clip"] = "drop",
    margin: float = 0.01,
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
        fail_on: what makes `.passed` false, besides an engine that fails or that was named and is absent.
        theta: true abilities, one a person, for bias, SE and RMSE. Without responses, answers are simulated.
        replications: people to simulate at each `theta` or, without it, from the prior.
        infinite: "drop" people whose estimate is infinite or clipped in any program, or "clip" all at ±4.
        margin: the mean difference in θ within which two programs are equivalent.
        workers: our threads, and the processes of a slow engine.
    """
    if methods is None:  # a histogram has no mode to find
        methods = [name for name in METHODS if name != "map" or not isinstance(prior_for(bank, prior), Histogram)]
    named, chosen = engines is not None, checked_methods(methods, METHODS)
    ours = _settings(bank, chosen, prior=prior, se=se, bounds=bounds, quadrature=quadrature, like=like)
    mode, infinite = choose("mode", mode, get_args(Mode)), choose("infinite", infinite, recovery.RULES)
    fail_on = choose("fail_on", fail_on, get_args(FailOn))
    tolerance, se_tolerance = positive("tolerance", tolerance), positive("se_tolerance", se_tolerance)
    margin = positive("margin", margin)
    settings: dict[str, Any] = {"methods": chosen, "mode": mode, "tolerance": tolerance, "se_tolerance": se_tolerance}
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
                    rows, clipped = gaps.beside(side, run.reply, tolerance, se_tolerance)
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
        bias, equivalence = recovery.recover(truth, scores, infinite, margin)
        settings |= {"infinite": infinite, "margin": margin}
    priors = [str(side.criterion.prior) for side in sides.values() if side.criterion.prior is not None]
    others: dict[str, Any] = {
        "prior": priors and priors[0],
        "D": bank.D,
        "arguments": own_arguments,
        "show_slips": show_slips,
    }
    others |= {"se": se, "bounds": bounds, "quadrature": quadrature and str(quadrature), "like": like, "scale": scale}
    broken = any(run.status == "failed" or (named and run.status == "unavailable") for run in done)
    offending = {"unexplained": table["cause"] == "unexplained", "gap": table["cause"] != ""}
    return Comparison(
        table=table,
        agreement=gaps.agreement(table),
        causes=gaps.counted_causes(table),
        runs=pd.DataFrame([run.described() for run in done]),
        bias=bias,
        equivalence=equivalence,
        passed=fail_on == "never" or not (broken or offending[fail_on].any()),
        criteria={method: side.criterion for method, side in sides.items()},
        settings=settings | {name: value for name, value in others.items() if value} | {"fail_on": fail_on},
        versions=versions(*["statsmodels"] * (truth is not None))
        | {run.engine: run.reply.version for run in done if run.reply and run.reply.version},
    )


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
    generator, count = np.random.default_rng(rng), 1 if replications is None else whole("replications", replications)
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
