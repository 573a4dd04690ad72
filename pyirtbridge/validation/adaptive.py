"""The same answers through our adaptive test and another program's, with a verified cause for each departure."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from pyirtbridge import parallel
from pyirtbridge.arrays import Floats, Ints
from pyirtbridge.cat import Design, State
from pyirtbridge.cat.draws import person_seeds
from pyirtbridge.cat.engine import NO_ITEM, Engine, Tests
from pyirtbridge.cat.selection import merits
from pyirtbridge.errors import InputError, listed
from pyirtbridge.items import ItemBank
from pyirtbridge.progress import progress
from pyirtbridge.reporting import Bullets, Code, Facts, Report, Result, Section, Table, counted, versions
from pyirtbridge.scoring import simulate_responses
from pyirtbridge.scoring.answers import align
from pyirtbridge.validation import causes
from pyirtbridge.validation.engine import Unsupported, find_engine
from pyirtbridge.validation.following import must_be_followed, scope, step_by_step
from pyirtbridge.validation.steps import EQUAL, MIXED, estimate_causes, interim_causes

_PEOPLE = 50  # simulated if none are given

SAME, NEAR_TIE, TIE = "same", "near tie", "tie"
MEANINGS = {
    NEAR_TIE: "The estimates agree to its solver's tolerance, and at its own estimate our rule decides as it does.",
    TIE: "Two items have the same merit. It draws one, and we take the first in the bank.",
    MIXED: "ML is infinite although the answers differ. Its rule for that applies only while they are all equal.",
}


@dataclass(frozen=True, eq=False)
class ReplayRequest:
    """For an engine's `replay`, which runs the design by itself, or its `follow`, which goes along our `tests`."""

    bank: ItemBank
    design: Design
    codes: Ints  # [person, item] from 0; an item with −1 must not be given
    start: Floats
    workers: int | None = None
    advance: Callable[[float], None] = lambda people: None
    tests: Tests | None = None


@dataclass(frozen=True, eq=False)
class Replay:
    """A program's tests, as [person, step]: bank positions padded with −1, and interim estimates with NaN."""

    items: Ints
    theta: Floats
    se: Floats
    final_theta: Floats
    final_se: Floats
    version: str = ""
    call: str = ""
    recorded: str | None = None
    warnings: Sequence[str] = ()


@dataclass(frozen=True, eq=False)
class AdaptiveComparison(Result):
    """`table` has a row for each person.

    `same_items` says whether the sequences are equal. If not, `step` is where they part, with our `item` and
    `their_item` (blank for a test that had ended). `cause` explains that, or else a gap in an estimate.
    `interim_gap` is the largest up to there; `theta`, `their_theta` and `gap` are final.

    Where the program followed our items, `scope` says what was compared. `step`, `item` and `differs_in` then
    locate the difference that `cause` explains.
    """

    scope: Mapping[str, str] | None
    engine: str
    call: str
    recorded: str | None
    warnings: Sequence[str] = field(default=())

    @property
    def passed(self) -> bool:
        failed = self.table["cause"] == causes.FAILED
        return not (self.table["cause"] == causes.UNEXPLAINED).any() and not failed.any()

    def report(self) -> Report:
        table, counts = self.table, self.table["cause"].value_counts()
        others = table[table["cause"] != SAME]
        open_cases = int(counts.get(causes.UNEXPLAINED, 0) + counts.get(causes.FAILED, 0))
        tests, agreeing = counted(len(table), "test"), table[table["cause"] == SAME]
        if self.scope:
            verdict = f"{self.engine} followed our items, and agrees at every step of {len(agreeing):,} of {tests}. "
        else:
            verdict = f"{table['same_items'].sum():,} of {tests} give the same items as {self.engine}. "
        if open_cases:
            verdict += f"No cause was verified for {counted(open_cases, 'difference')}."
        elif len(others):
            verdict += "Every difference has a verified cause."
        elif not self.scope:
            verdict += "Every estimate agrees too."
        verdict += f"\nBoth sides used {self.engine}'s bounds and grid, unless the design gives its own."
        verdict += f"\nNot a live run: {self.recorded}." if self.recorded else ""
        gaps = {f"largest {name}": f"{agreeing[column].abs().max():.1e}" for name, column in _GAPS.items()}
        sections = [Section("What this shows", [Facts(self.scope)])] if self.scope else []
        if len(agreeing):
            sections.append(Section("Where they agree", [Facts(gaps)]))
        if len(others):
            meanings = MEANINGS | {name: cause.meaning for name, cause in causes.CAUSES.items()}
            lines = [f"{name} ({count}): {meanings[str(name)]}" for name, count in counts.items() if name != SAME]
            shown = Table(others.drop(columns=["same_items", "interim_gap"], errors="ignore"), most=15)
            sections.append(Section("Differences", [Bullets([*lines, *self.warnings]), shown]))
        sections.append(Section("What ran", [Facts(self.settings), Code(self.call)]))
        return Report("Adaptive replay", verdict, sections, self.passed)


_GAPS = {"interim gap": "interim_gap", "final gap": "gap"}


def compare_adaptive(
    bank: ItemBank,
    responses: Any = None,
    *,
    design: Design,
    theta: ArrayLike | None = None,
    engines: Any = None,
    first_category: ArrayLike | None = None,
    rng: parallel.Seed = None,
    workers: int | None = None,
    **others: Any,
) -> AdaptiveComparison:
    """Replay a design in catR's `randomCAT`, and compare every step.

    If the two could not give the same items, as under exposure control, catR follows ours instead.
    Without `responses`, answers to the whole bank are simulated at `theta`, or for 50 people from the prior.
    """
    if others:
        raise InputError(f"A design states its own scoring, so leave out {listed(others)}.")
    Engine.of(bank, design)
    program, (rng, seed) = _program(engines), parallel.recorded(rng)
    design, generator = _comparable(bank, design), np.random.default_rng(rng)
    if responses is None:
        theta = design.prior_for(bank).sample(_PEOPLE, generator) if theta is None else theta
        responses = simulate_responses(bank, theta, rng=generator)
        first_category = 0 if bank.first_category is None else None
    elif theta is not None:
        raise InputError("responses and theta both say who is tested. Give one.")
    answers = align(bank, responses, first_category)
    if not len(answers):
        raise InputError("There is nobody to test: theta or responses is empty.")
    engine, codes, seeds = Engine.of(bank, design), answers.dense(), person_seeds(generator, len(answers))
    start, ours, followed = engine.begin(seeds, codes >= 0), engine.run(seeds, recorded=codes), must_be_followed(design)
    try:
        with progress(program.name, len(codes)) as advance:
            request = ReplayRequest(bank, design, codes, start.theta, workers, advance, ours if followed else None)
            theirs = program.follow(request) if followed else program.replay(request)
    except Unsupported as reason:
        raise InputError(f"This design cannot be replayed: {reason}. Change that part for the comparison.") from None
    table = (step_by_step if followed else _side_by_side)(engine, start, ours, theirs)
    table["cause"] = table["cause"].replace("", SAME)
    return AdaptiveComparison(
        table=table.set_axis(answers.index.rename("person") if answers.index.nlevels == 1 else answers.index),
        scope=scope(design, program.name) if followed else None,
        settings=design.described() | seed,
        versions=versions() | {program.name: theirs.version},
        engine=program.name,
        call=theirs.call,
        recorded=theirs.recorded,
        warnings=theirs.warnings,
    )


def _program(engines: Any) -> Any:
    given = list(engines) if isinstance(engines, list | tuple) else [engines or "catR"]
    programs = [find_engine(engine) if isinstance(engine, str) else engine for engine in given or ["catR"]]
    if len(programs) > 1 or not hasattr(programs[0], "replay"):
        names = ", ".join(program.name for program in programs)
        raise InputError(f"engines is {names}. An adaptive design is replayed in one program that has them: catR.")
    return programs[0]


def _comparable(bank: ItemBank, design: Design) -> Design:
    if design.like not in (None, "catR"):
        raise InputError(
            f"The design follows {design.like}'s conventions, but the replay needs catR's. Leave like out."
        )
    rule = Engine.of(bank, design).interim.rule if bank.n_categories.max() == 2 else None
    return replace(design, like="catR", infinite=design.infinite or rule)


def _side_by_side(engine: Engine, start: State, ours: Tests, theirs: Replay) -> pd.DataFrame:
    people, width = np.arange(len(start)), ours.items.shape[1]
    mine, others = np.full((2, len(start), engine.longest + 1), NO_ITEM)
    mine[:, :width], others[:, :-1] = np.where(ours.given, ours.items, NO_ITEM), theirs.items
    same = (mine == others).all(axis=1)
    common = np.where(same, ours.length, (mine != others).argmax(axis=1))

    # Every interim estimate that the two made from the same answers, then the final ones.
    estimates = theirs.theta[:, :width], theirs.se[:, :width]
    found, gaps = interim_causes(
        engine, ours, estimates, (np.arange(width) < common[:, None]) & ~np.isnan(estimates[0])
    )
    found, final = np.pad(found, ((0, 0), (0, 1)), constant_values=""), engine.final.final(ours.patterns)
    finals = (final.theta[same], final.se[same]), (theirs.final_theta[same], theirs.final_se[same])
    found[same, -1] = estimate_causes(engine.final, ours.patterns[same], *finals)

    verdicts = [next(filter(None, row), SAME) for row in found]
    for person in np.flatnonzero(~same):
        step = common[person]
        state = start[[person]]
        if step:
            state.available[0, ours.items[person, :step]] = False
            so_far = (part[[person], :step] for part in (ours.items, ours.codes))
            interim = (part[[person], step - 1] for part in (theirs.theta, theirs.se))
            state = State(engine.bank, engine.design, state.seeds, *interim, *so_far, state.available)  # type: ignore[call-arg, arg-type]
        verdicts[person] = _departure(engine, state, others[person, step], found[person, step - 1] if step else "")
    cause = np.where((found == causes.UNEXPLAINED).any(axis=1), causes.UNEXPLAINED, verdicts)
    names = np.array([*engine.bank.names, None])
    return pd.DataFrame(
        {
            "same_items": same,
            "step": pd.Series(common + 1, dtype="Int64").mask(same),
            "item": names[mine[people, common]],
            "their_item": names[others[people, common]],
            "interim_gap": gaps.max(axis=1),
            "theta": final.theta,
            "their_theta": theirs.final_theta,
            "gap": theirs.final_theta - final.theta,
            "cause": np.where((others[:, 0] < 0) & ~same, causes.FAILED, cause),
        }
    )


def _departure(engine: Engine, state: State, theirs: int, estimate_cause: str) -> str:
    """A departure is traced only if, given the program's own estimate, our rule does what the program did."""
    if not np.isfinite(state.theta[0]):
        return causes.UNEXPLAINED
    (item,), _ = engine.decide(state)
    if item == theirs:
        return estimate_cause or NEAR_TIE
    merit = merits(state)[0]
    tied = min(item, theirs) >= 0 and state.available[0, theirs] and abs(merit[item] - merit[theirs]) <= EQUAL
    return (estimate_cause or TIE) if tied else causes.UNEXPLAINED
