"""`conform`."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from typing import Any

import pandas as pd

from pyirtbridge.arguments import checked
from pyirtbridge.arrays import require
from pyirtbridge.conformance.judging import CONVENTIONS, Judge
from pyirtbridge.conformance.mistakes import MISTAKES
from pyirtbridge.conformance.outcomes import NOT_RUN, UNSUPPORTED, Outcome, outcomes_of
from pyirtbridge.conformance.result import Conformance
from pyirtbridge.conformance.shrinking import Counterexample, Failure, counterexample, smallest
from pyirtbridge.conformance.suite import opened_suite
from pyirtbridge.errors import InputError, choose, listed, suggestion
from pyirtbridge.files import PathLike
from pyirtbridge.likelihood import Pair, Quadrature
from pyirtbridge.progress import progress
from pyirtbridge.reporting import counted, versions
from pyirtbridge.scoring import METHODS, checked_bounds
from pyirtbridge.validation import (
    ACCEPTABLE,
    COMPARED,
    TIMEOUT,
    Accept,
    Command,
    Engine,
    FailOn,
    Gate,
    as_engine,
    causes,
    check_methods,
    installed_engines,
)

_MOST_COUNTEREXAMPLES = 5
_WIDEST_TOLERANCE = 0.05


@checked
def conform(
    scorer: Any,
    methods: Sequence[str] | str | None = None,
    *,
    models: Sequence[str] | str | None = None,
    skip: Sequence[str] | str = (),
    tolerance: float = 1e-3,
    bounds: Pair | None = None,
    quadrature: Quadrature | str | None = None,
    accept: Accept = None,
    fail_on: FailOn = "unexplained",
    suite: PathLike | None = None,
) -> Conformance:
    """Run a scorer through the conformance suite, and say of each case whether it is right.

    Args:
        scorer: a function `f(bank, codes)` that returns θ, or θ and its SE; a `Command`; an `RFunction` of
            `r_comparison.functions`; an `Engine`, or the name of one. The prior is the bank's.
        methods: those that it claims, of "ml", "map", "eap" and "wle". By default all, if it can be told the method.
        models: those that it claims; by default all nine.
        skip: features that it does not claim, such as "reverse-keyed items". The result lists them.
        tolerance: the largest gap that is right: absolute in θ, relative in the SE.
        bounds, quadrature: its own, if they are not found. Those that are narrower than ±4, and a grid of fewer
            than 15 nodes, count as a convention only if they are stated here.
        accept: the only causes that may pass. By default every convention does, and no fault.
        fail_on: "gap" accepts no convention, and "never" only reports.
        suite: a folder from `export_suite`, in place of this release's suite.
    """
    require("tolerance", tolerance, 0 < tolerance <= _WIDEST_TOLERANCE, f"a gap above 0, up to {_WIDEST_TOLERANCE:g}")
    gate = Gate.of(fail_on, accept, [*ACCEPTABLE, *MISTAKES])
    with ExitStack() as stack:
        engine = _engine(scorer)
        if engine is not scorer and hasattr(engine, "close"):
            stack.callback(engine.close)
        whole = stack.enter_context(opened_suite(suite))
        names = list(dict.fromkeys(choose("method", name, COMPARED) for name in _several("methods", methods, COMPARED)))
        check_methods([engine], names)
        stated = _stated(names, bounds, quadrature)
        claimed = list(dict.fromkeys(_model(name, whole.models) for name in _several("models", models, whole.models)))
        skipped = [_feature(name, whole.features) for name in ([skip] if isinstance(skip, str) else skip)]
        cases = {name: whole.cases_for(name, claimed, skipped, isinstance(engine, Command)) for name in names}
        if empty := [name for name in names if not cases[name]]:
            raise InputError(f"The suite has no case for {listed(empty)} under these models. Claim more, or skip less.")
        outcomes: list[Outcome] = []
        with progress(f"Checking {engine.name}", sum(map(len, cases.values()))) as advance:
            for name in names:
                outcomes += outcomes_of(Judge(engine, name, tolerance, stated[name]), cases[name], advance)
        failing = _failing(outcomes, gate, models_named=models is not None)
        table = pd.DataFrame([outcome.row() for outcome in outcomes])
        table.insert(table.columns.get_loc("cause"), "passed", [outcome not in failing for outcome in outcomes])
        examples = tuple(_counterexamples(outcomes))

    judges = {outcome.judge.method: outcome.judge for outcome in outcomes}
    objections = tuple(_objections(outcomes, failing, gate, whole.models if models is None else ()))
    settings = {"methods": names, "models": claimed, "skip": skipped, "tolerance": tolerance, "suite": whole.version}
    replies = (outcome.run.reply for outcome in outcomes if outcome.run.reply is not None)
    version = next((reply.version for reply in replies if reply.version), "")
    return Conformance(
        table=table,
        scorer=engine.name,
        passed=gate.passes(objections),
        objections=objections,
        conventions={name: found for name, judge in judges.items() if (found := _conventions(judge))},
        without_se=[name for name, judge in judges.items() if not judge.expects_se],
        counterexamples=examples,
        descriptions={outcome.case.feature: outcome.case.description for outcome in outcomes},
        settings=settings | gate.described(),
        versions=versions() | ({engine.name: version} if version else {}),
    )


def _engine(scorer: Any) -> Engine:
    if (engine := as_engine(scorer)) is None:
        what = repr(scorer) if isinstance(scorer, str) else f"a {type(scorer).__name__}"
        raise InputError(
            f"The scorer is {what}. Give a function, an Engine, one of {listed(installed_engines())}, or a program "
            "as Command('node scorer.js') (--command)."
        )
    return engine


def _several(name: str, given: Sequence[str] | str | None, default: Sequence[str]) -> Sequence[str]:
    if given is not None and not len(given):
        raise InputError(f"{name} is empty. Choose from {', '.join(default)}, or leave it out.")
    return default if given is None else [given] if isinstance(given, str) else given


def _model(name: str, models: Sequence[str]) -> str:
    return str(choose("model", "1PL" if name.strip().lower() == "rasch" else name, models))


def _feature(name: str, features: Sequence[str]) -> str:
    spelled = {feature.lower(): feature for feature in features}
    if name.strip().lower() not in spelled:
        raise InputError(
            f"skip has {name!r}, which is no feature of the suite.{suggestion(name, features)} Choose from "
            f"{listed(features, len(features))}."
        )
    return spelled[name.strip().lower()]


def _stated(methods: list[str], bounds: Pair | None, quadrature: Quadrature | str | None) -> dict[str, dict[str, Any]]:
    """The claims of each method: a grid for a mean, and bounds for a mode."""
    means = [name for name in methods if METHODS[name].is_posterior_mean]
    if quadrature is not None and not means:
        raise InputError(f"quadrature (--quadrature) has no effect on {', '.join(methods)}. Leave it out.")
    if bounds is not None and means == methods:
        raise InputError(f"bounds (--bounds) has no effect on {', '.join(methods)}. Leave it out.")
    of_mean = {} if quadrature is None else {"quadrature": Quadrature.parse(quadrature)}
    of_mode = {} if bounds is None else {"bounds": checked_bounds(bounds)}
    return {name: dict(of_mean if name in means else of_mode) for name in methods}


def _conventions(judge: Judge) -> dict[str, str]:
    return {name: str(value) for name, value in judge.stated.items()} | judge.inferred.described()


def _refused(outcome: Outcome, gate: Gate) -> list[str]:
    return [cause for cause in (*outcome.faults, *outcome.conventions) if not gate.accepts(cause, cause in CONVENTIONS)]


def _failing(outcomes: list[Outcome], gate: Gate, models_named: bool) -> set[Outcome]:
    """A scorer may decline a case only if the user did not name its models, and it scores others by that method."""
    scored = {outcome.judge.method for outcome in outcomes if outcome.verdict != UNSUPPORTED}
    return {
        outcome
        for outcome in outcomes
        if _refused(outcome, gate)
        or (outcome.verdict == UNSUPPORTED and (models_named or outcome.judge.method not in scored))
    }


def _objections(outcomes: list[Outcome], failing: set[Outcome], gate: Gate, unnamed: Sequence[str]) -> Iterator[str]:
    if wrong := [
        cause for each in outcomes if each in failing for cause in each.faults if cause in _refused(each, gate)
    ]:
        yield f"Faults: {listed(dict.fromkeys(wrong), 12)}."
    if declined := [outcome for outcome in failing if outcome.verdict == UNSUPPORTED]:
        yield (
            f"It declines {counted(len(declined), 'case')} of what it claims. Claim less, with methods (--method), "
            "models (--models) or skip (--skip)."
        )
    met = list(dict.fromkeys(cause for outcome in outcomes for cause in outcome.conventions))
    if refused := [cause for cause in met if not gate.accepts(cause)]:
        yield gate.refusal([repr(cause) for cause in refused], met)
    simplest = [outcome for outcome in outcomes if outcome.case.feature == outcomes[0].case.feature]
    basic = {outcome.case.models[0] for outcome in simplest if not outcome.faults}
    if wrong and 0 < len(basic) < len(unnamed):
        claim = [model for model in unnamed if model in basic]
        yield f"If it has only some models, name them: models={claim} (--models {','.join(claim)})."


def _counterexamples(outcomes: list[Outcome]) -> Iterator[Counterexample]:
    """One for each fault. Unexplained gaps may have many causes, so they get one for each feature."""
    first: dict[tuple[str, str], Outcome] = {}
    for outcome in outcomes:
        for fault in outcome.faults:
            first.setdefault((fault, outcome.case.feature if fault == causes.UNEXPLAINED else ""), outcome)
    shown = [(fault, outcome) for (fault, _), outcome in first.items() if fault != NOT_RUN]
    unexplained = [pair for pair in shown if pair[0] == causes.UNEXPLAINED]
    shown = [pair for pair in shown if pair not in unexplained[1:]] + unexplained[1:]
    for fault, outcome in shown[:_MOST_COUNTEREXAMPLES]:
        failure = Failure(outcome.case.input, outcome.judgement, outcome.run.reason)
        if fault != TIMEOUT:  # each further run would take as long
            cause = outcome.judgement.faults[-1] if outcome.mistake and outcome.judgement else fault
            failure = smallest(outcome.judge, failure, cause)
        yield counterexample(outcome.judge, failure, outcome.case.name, fault)
