"""The same answers through our adaptive test and another program's, with a verified cause for each departure."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from pyirtbridge import parallel
from pyirtbridge.arguments import checked
from pyirtbridge.arrays import Floats, Ints
from pyirtbridge.cat import NO_ITEM, Design, Proctor, State, Tests, merits, person_seeds
from pyirtbridge.errors import InputError
from pyirtbridge.items import ItemBank
from pyirtbridge.progress import progress
from pyirtbridge.reporting import Bullets, Code, Facts, Report, Result, Section, Table, counted, versions
from pyirtbridge.validation import causes
from pyirtbridge.validation.answers import coded, simulated
from pyirtbridge.validation.diagnosis import Names
from pyirtbridge.validation.engine import Unsupported, find_engine
from pyirtbridge.validation.following import must_be_followed, scope, step_by_step
from pyirtbridge.validation.gate import Accept, FailOn, Gate
from pyirtbridge.validation.steps import EQUAL, MIXED, Estimated, final_causes, gravest, interim_causes, state_before

_PEOPLE = 50  # simulated if none are given
_UNVERIFIED = (causes.UNEXPLAINED, causes.FAILED)

SAME, NEAR_TIE, TIE = "same", "near tie", "tie"
MEANINGS = {
    NEAR_TIE: "The estimates agree to its solver's tolerance, and at its own estimate our rule decides as it does.",
    TIE: "Two items have the same merit. It draws one, and we take the first in the bank.",
    MIXED: "ML is infinite although the answers differ. Its rule for that applies only while they are all equal.",
}
_ACCEPTABLE = (*MEANINGS, causes.LOCAL_MAXIMUM, causes.MINIMUM, causes.WRONG_BOUND)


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
class Replay(Estimated):
    """A program's own tests."""

    items: Ints  # [person, step]: bank positions, padded with −1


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
    warnings: Sequence[str]
    objections: tuple[str, ...]
    passed: bool

    def report(self) -> Report:
        same = self.table["cause"] == SAME
        agreeing, others = self.table[same], self.table[~same]
        sections = [Section("What this shows", [Facts(self.scope)])] if self.scope else []
        if len(agreeing):
            gaps = {"largest interim gap": agreeing["interim_gap"], "largest final gap": agreeing["gap"].abs()}
            sections.append(Section("Where they agree", [Facts({name: f"{v.max():.1e}" for name, v in gaps.items()})]))
        if len(others):
            meanings = MEANINGS | {name: cause.meaning for name, cause in causes.CAUSES.items()}
            lines = [f"{name} ({n}): {meanings[str(name)]}" for name, n in others["cause"].value_counts().items()]
            shown = others.drop(columns=["same_items", "length", "their_theta"], errors="ignore")
            table = Table(shown, "theta is our final estimate, and gap is the other's less that.", most=15)
            sections.append(Section("Differences", [Bullets([*lines, *self.warnings]), table]))
        design = "; ".join(f"{name} {value}" for name, value in self.settings.items())
        sections.append(Section("What ran", [design, Code(self.call)]))
        return Report("Adaptive replay", self._verdict(len(agreeing), others["cause"]), sections, self.passed)

    def _verdict(self, agreeing: int, differences: pd.Series) -> str:
        tests = counted(len(self.table), "test")
        if self.scope:
            verdict = f"{self.engine} followed our items, and agrees at every step of {agreeing:,} of {tests}."
        else:
            verdict = f"{self.table['same_items'].sum():,} of {tests} give the same items as {self.engine}."
        if self.objections:
            verdict = " ".join([verdict, *self.objections])
        elif len(differences):
            verdict += " Every difference has a verified cause."
        elif not self.scope:
            verdict += " Every estimate agrees too."
        verdict += f"\nBoth sides used {self.engine}'s bounds and grid, unless the design gives its own."
        return verdict + (f"\nNot a live run: {self.recorded}." if self.recorded else "")


@checked
def compare_adaptive(
    bank: ItemBank,
    responses: Any = None,
    *,
    design: Design,
    theta: ArrayLike | None = None,
    replications: int | None = None,
    accept: Accept = None,
    fail_on: FailOn = "unexplained",
    engines: Any = None,
    first_category: ArrayLike | None = None,
    rng: parallel.Seed = None,
    workers: int | None = None,
) -> AdaptiveComparison:
    """Replay a design in catR's `randomCAT`, and compare every step.

    If the two could not give the same items, as under exposure control, catR follows ours instead.
    Without `responses`, answers to the whole bank are simulated: `replications` people at each `theta` or,
    without it, from the prior (50 unless told). `accept` and `fail_on` are as in `compare_scores`.
    """
    Proctor.of(bank, design)
    program = _program(engines)
    rng, seed = parallel.recorded(rng)
    generator = parallel.generator(rng)
    design = _comparable(bank, design)
    gate = Gate.of(fail_on, accept, _ACCEPTABLE)
    if responses is None:
        count = _PEOPLE if theta is None and replications is None else replications
        _, (people, codes) = simulated(bank, theta, count, design.population_for(bank), generator)
    elif theta is not None or replications is not None:
        raise InputError("theta and replications simulate answers, but there are responses too. Give one or the other.")
    else:
        people, codes = coded(bank, responses, first_category)
    proctor, seeds = Proctor.of(bank, design), person_seeds(generator, len(people))
    start = proctor.begin(seeds, codes >= 0)
    ours = proctor.run(seeds, recorded=codes)
    followed = must_be_followed(design)
    try:
        with progress(program.name, len(codes)) as advance:
            request = ReplayRequest(bank, design, codes, start.theta, workers, advance, ours if followed else None)
            theirs = program.follow(request) if followed else program.replay(request)
    except Unsupported as reason:
        raise InputError(f"This design cannot be replayed: {reason}. Change that part for the comparison.") from None
    judge = step_by_step if followed else _side_by_side
    table, found = judge(proctor, start, ours, theirs, gate)
    table["cause"] = table["cause"].replace("", SAME)
    objections = tuple(_objections(table, found, gate))
    return AdaptiveComparison(
        table=table.set_axis(people.rename("person") if people.nlevels == 1 else people),
        scope=scope(design, program.name) if followed else None,
        settings=design.described() | seed | gate.described(),
        versions=versions() | {program.name: theirs.version},
        engine=program.name,
        call=theirs.call,
        recorded=theirs.recorded,
        warnings=theirs.warnings,
        objections=objections,
        passed=gate.passes(objections),
    )


def _objections(table: pd.DataFrame, found: Names, gate: Gate) -> Iterator[str]:
    if unverified := int(table["cause"].isin(_UNVERIFIED).sum()):
        yield f"No cause was verified for {counted(unverified, 'difference')}."
    elif "same_items" in table and (table["step"].fillna(0)[table["theta"].notna()] == 1).all():
        yield "Every test parts at its first item, so no estimate was compared. Fix that item with start_items."
    met = {cause: tests for cause in _ACCEPTABLE if (tests := int((found == cause).any(axis=1).sum()))}
    if refused := [f"{cause!r} in {counted(n, 'test')}" for cause, n in met.items() if not gate.accepts(cause)]:
        yield gate.refusal(refused, list(met))


def _program(engines: Any) -> Any:
    given = list(engines) if isinstance(engines, list | tuple) else [engines or "catR"]
    programs = [find_engine(engine) if isinstance(engine, str) else engine for engine in given or ["catR"]]
    if len(programs) > 1 or not hasattr(programs[0], "replay"):
        names = ", ".join(program.name for program in programs)
        raise InputError(f"engines is {names}. An adaptive design is replayed in one program that has them: catR.")
    return programs[0]


def _comparable(bank: ItemBank, design: Design) -> Design:
    for estimator in (design.estimation.interim, design.estimation.final):
        if not estimator.is_built_in:
            raise InputError(f"catR cannot run {estimator.name!r}, a function of your own. Choose a built-in method.")
    if (like := design.estimation.shared.get("like")) not in (None, "catR"):
        raise InputError(f"The design follows {like}'s conventions, but the replay needs catR's. Leave like out.")
    rule = Proctor.of(bank, design).interim.infinite_rule if bank.n_categories.max() == 2 else None
    return design.replace(like="catR", infinite=design.estimation.infinite or rule)


def _side_by_side(
    proctor: Proctor, start: State, ours: Tests, theirs: Replay, gate: Gate
) -> tuple[pd.DataFrame, Names]:
    """A row for each person, which names the gravest difference; and all of each person's causes."""
    people, width = np.arange(len(start)), ours.items.shape[1]
    mine, others = np.full((2, len(start), proctor.longest + 1), NO_ITEM)
    mine[:, :width], others[:, :-1] = np.where(ours.given, ours.items, NO_ITEM), theirs.items
    same = (mine == others).all(axis=1)
    common = np.where(same, ours.length, (mine != others).argmax(axis=1))

    # Every interim estimate that the two made from the same answers, then the final ones.
    # Several first items get one estimate, after the last of them.
    skipped = (np.arange(width) < len(proctor.start_items) - 1) & np.isnan(theirs.theta[:, :width])
    compared = (np.arange(width) < common[:, None]) & ~skipped
    interim, gaps = interim_causes(proctor, ours, theirs, compared)
    final, finals = final_causes(proctor, ours, theirs, same)
    found = np.column_stack([interim, final])

    departures = np.full(len(people), "", dtype=object)
    for person in np.flatnonzero(~same):
        step = common[person]
        state = state_before(step, people[[person]], start, ours, theirs.theta, theirs.se)
        departures[person] = _departure(proctor, state, others[person, step], found[person, step - 1] if step else "")
    found = np.column_stack([departures, found])
    cause = found[people, gravest(found, gate)]
    names = np.array([*proctor.bank.names, None])
    table = pd.DataFrame(
        {
            "same_items": same,
            "step": pd.Series(common + 1, dtype="Int64").mask(same),
            "item": names[mine[people, common]],
            "their_item": names[others[people, common]],
            "interim_gap": gaps.max(axis=1),
            **finals,
            "cause": np.where((others[:, 0] < 0) & ~same, causes.FAILED, cause),
        }
    )
    return table, found


def _departure(proctor: Proctor, state: State, theirs: int, estimate_cause: str) -> str:
    """A departure is traced only if, given the program's own estimate, our rule does what the program did."""
    if not np.isfinite(state.theta[0]):
        return causes.UNEXPLAINED
    (item,), _ = proctor.decide(state)
    if item == theirs:
        return estimate_cause or NEAR_TIE
    merit = merits(proctor.selector, state)[0]
    tied = min(item, theirs) >= 0 and state.available[0, theirs] and abs(merit[item] - merit[theirs]) <= EQUAL
    return (estimate_cause or TIE) if tied else causes.UNEXPLAINED
