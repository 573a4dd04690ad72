"""The same answers through our adaptive test and another program's, with a verified cause for each departure."""

from __future__ import annotations

from collections.abc import Callable, Sequence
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
from pyirtbridge.scoring import estimate, simulate_responses
from pyirtbridge.scoring.answers import align
from pyirtbridge.scoring.patterns import Patterns
from pyirtbridge.scoring.settings import UNBOUNDED, Settings
from pyirtbridge.validation import causes
from pyirtbridge.validation.criterion import Criterion
from pyirtbridge.validation.engine import Unsupported, find_engine

_PEOPLE = 50  # simulated if none are given
_ROOT_TOLERANCE = 1.3e-4  # of R's uniroot, which catR cannot tighten
_MEAN_TOLERANCE = 1e-8
_SE_TOLERANCE = 1e-3  # relative: what the tolerance in θ can move an SE by
_TIE = 1e-9

SAME, NEAR_TIE, TIE, MIXED = "same", "near tie", "tie", "mixed pattern"
MEANINGS = {
    NEAR_TIE: "The estimates agree to its solver's tolerance, and at its own estimate our rule decides as it does.",
    TIE: "Two items have the same merit. It draws one, and we take the first in the bank.",
    MIXED: "ML is infinite although the answers differ. Its rule for that applies only while they are all equal.",
}


@dataclass(frozen=True, eq=False)
class ReplayRequest:
    """For an engine's `replay` method. The design has no random element, apart from the start that is given."""

    bank: ItemBank
    design: Design
    codes: Ints  # [person, item] from 0; an item with −1 must not be given
    start: Floats
    workers: int | None = None
    advance: Callable[[float], None] = lambda people: None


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
    """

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
        verdict = (
            f"{table['same_items'].sum():,} of {counted(len(table), 'test')} give the same items as {self.engine}. "
        )
        if open_cases:
            verdict += f"No cause was verified for {counted(open_cases, 'difference')}."
        else:
            verdict += "Every difference has a verified cause." if len(others) else "Every estimate agrees too."
        verdict += f"\nBoth sides used {self.engine}'s bounds and grid, unless the design gives its own."
        verdict += f"\nNot a live run: {self.recorded}." if self.recorded else ""
        agreeing = table[table["cause"] == SAME]
        gaps = {f"largest {name}": f"{agreeing[column].abs().max():.1e}" for name, column in _GAPS.items()}
        sections = [Section("Where they agree", [Facts(gaps)])] if len(agreeing) else []
        if len(others):
            meanings = MEANINGS | {name: cause.meaning for name, cause in causes.CAUSES.items()}
            lines = [f"{name} ({count}): {meanings[str(name)]}" for name, count in counts.items() if name != SAME]
            shown = Table(others.drop(columns=["same_items", "interim_gap"]), most=15)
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

    Without `responses`, answers to the whole bank are simulated at `theta`, or for 50 people from the prior.
    """
    if others:
        raise InputError(f"A design states its own scoring, so leave out {listed(others)}.")
    Engine.of(bank, design)
    program, (rng, seed) = _program(engines), parallel.recorded(rng)
    design, generator = _comparable(bank, design, program.name), np.random.default_rng(rng)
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
    start = engine.begin(seeds, codes >= 0)
    try:
        with progress(program.name, len(codes)) as advance:
            theirs = program.replay(ReplayRequest(bank, design, codes, start.theta, workers, advance))
    except Unsupported as reason:
        raise InputError(f"This design cannot be replayed: {reason}. Change that part for the comparison.") from None
    table = _side_by_side(engine, start, engine.run(seeds, recorded=codes), theirs)
    return AdaptiveComparison(
        table=table.set_axis(answers.index.rename("person") if answers.index.nlevels == 1 else answers.index),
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


def _comparable(bank: ItemBank, design: Design, program: str) -> Design:
    for name in ("exposure", "max_rate", "content", *["selection"] * (design.selection == "random")):
        if getattr(design, name):
            raise InputError(
                f"With {name}={getattr(design, name)!r} the items depend on {program}'s random numbers or on other "
                f"people, so no two sequences can be compared. Leave {name} out for the comparison."
            )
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
    who, steps = np.nonzero((np.arange(width) < common[:, None]) & ~np.isnan(theirs.theta[:, :width]))
    prefixes = Patterns(np.where(np.arange(width) <= steps[:, None], ours.codes[who], -1), ours.items[who])
    found, gaps = np.full((len(start), width + 1), "", dtype=object), np.zeros((len(start), width))
    pairs = [side[who, steps] for side in (ours.theta, ours.se, theirs.theta, theirs.se)]
    found[who, steps] = _estimate_causes(engine.bank, engine.interim.settings, prefixes, pairs, engine.interim.rule)
    gaps[who, steps] = np.abs(pairs[0] - pairs[2])
    final = engine.final.final(ours.patterns)
    pairs = [side[same] for side in (final.theta, final.se, theirs.final_theta, theirs.final_se)]
    found[same, -1] = _estimate_causes(engine.bank, engine.final.settings, ours.patterns[same], pairs)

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
    tied = min(item, theirs) >= 0 and state.available[0, theirs] and abs(merit[item] - merit[theirs]) <= _TIE
    return (estimate_cause or TIE) if tied else causes.UNEXPLAINED


def _estimate_causes(
    bank: ItemBank, settings: Settings, patterns: Patterns, pairs: list[Floats], rule: str | None = None
) -> np.ndarray:
    """Nothing where θ and its SE agree. Else, what the likelihood shows the program's θ to be."""
    theta, se, their_theta, their_se = pairs
    tolerance = _MEAN_TOLERANCE if settings.method == "eap" else _ROOT_TOLERANCE
    close = np.isclose(theta, their_theta, rtol=0, atol=tolerance, equal_nan=True)
    their_se = np.where(np.isinf(se) & np.isnan(their_se), np.inf, their_se)
    agree = close & np.isclose(se, their_se, rtol=_SE_TOLERANCE, atol=0, equal_nan=True)
    found = np.where(agree, "", causes.UNEXPLAINED).astype(object)
    rows = np.flatnonzero(~agree)
    if settings.method == "eap" or not len(rows):
        return found

    some, at, (low, high) = patterns[rows], their_theta[rows], settings.bounds or UNBOUNDED
    curve = Criterion(bank, some.dense(len(bank)), settings.method, settings.prior)
    before, after = (curve.slope(at + side * tolerance) for side in (-1, 1))
    at_bound = np.minimum(np.abs(at - low), np.abs(at - high)) <= tolerance
    peak, dip = (before >= 0) & (after <= 0), (before <= 0) & (after >= 0)
    lower = ~close[rows] & (curve.rise(at, theta[rows]) >= -_TIE)
    mixed = np.zeros(len(rows), dtype=bool)
    if rule:
        infinite = ~np.isfinite(estimate(bank, some, replace(settings, bounds=None)).theta)
        mixed = infinite & (some.codes == 0).any(axis=1) & (some.codes == 1).any(axis=1) & (at_bound | peak | dip)
    found[rows] = np.select(
        [mixed, lower & at_bound, lower & peak, lower & dip],
        [MIXED, causes.WRONG_BOUND, causes.LOCAL_MAXIMUM, causes.MINIMUM],
        causes.UNEXPLAINED,
    )
    return found
