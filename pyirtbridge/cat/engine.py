"""The one engine: estimate, then stop or select, for a block of people in step."""

from __future__ import annotations

from collections.abc import Callable
from enum import IntEnum
from statistics import NormalDist
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from pyirtbridge import parallel
from pyirtbridge.arrays import Flags, Floats, Ints
from pyirtbridge.cat import exposure, selection
from pyirtbridge.cat.content import Content
from pyirtbridge.cat.design import Design
from pyirtbridge.cat.draws import Draws, Purpose, person_seeds
from pyirtbridge.cat.estimation import Estimator
from pyirtbridge.cat.state import State
from pyirtbridge.errors import InputError
from pyirtbridge.items import ItemBank, check_stated
from pyirtbridge.priors import Normal, Uniform
from pyirtbridge.responses import BLANK, Patterns
from pyirtbridge.scoring import draw_answers

_BLOCK_CELLS = 400_000  # people by items
NO_ITEM = -1


class Stop(IntEnum):
    """Why a test ended. Of several reasons, the first here is given."""

    NOT_YET = 0
    SE = 1
    CLASSIFIED = 2
    LENGTH = 3
    INFORMATION = 4
    EXHAUSTED = 5


STOPS = tuple(stop.name.lower() for stop in Stop)


class Tests(NamedTuple):
    """Finished tests. The first four arrays are [person, step], and hold only what `given` marks."""

    items: NDArray[np.int32]
    codes: NDArray[np.int8]
    theta: Floats
    se: Floats
    length: Ints
    stop: Ints
    longest: int

    @property
    def patterns(self) -> Patterns:
        return Patterns(self.codes, self.items, self.longest)

    @property
    def given(self) -> Flags:
        return np.arange(self.items.shape[1]) < self.length[:, None]


class Engine:
    """A design, checked against a bank."""

    def __init__(self, bank: ItemBank, design: Design) -> None:
        self.bank, self.design = bank, design
        self.interim, self.final = Estimator(bank, design, design.interim), Estimator(bank, design, design.final)
        self.start, self.start_items = design.start_for(bank), bank.locate(list(design.start_items))
        self.longest = design.longest(bank)
        for cut in design.cut or ():
            check_stated(bank, "cut", cut, cut, [design.prior])
        rule = selection.RULES[design.selection] if isinstance(design.selection, str) else design.selection
        if isinstance(rule, selection.Weighted):
            rule.measure(bank, design)  # refused now, and not at a live test's second item
        if design.max_rate and design.length and design.max_rate * len(bank) < self.longest - 1e-9:
            raise InputError(
                f"max_rate is {design.max_rate:g}, but tests of {self.longest} items from {len(bank)} need a mean "
                f"rate of {self.longest / len(bank):.3g}. Raise it, or shorten the test."
            )
        self.content = Content(bank, design) if design.content else None

    @staticmethod
    def of(bank: ItemBank, design: Design) -> Engine:
        if not (isinstance(bank, ItemBank) and isinstance(design, Design)):
            raise InputError(
                f"The bank is a {type(bank).__name__} and the design a {type(design).__name__}. Give an ItemBank, "
                "from read_bank(path), then a design, such as cat.Design(length=20)."
            )
        return bank.remember(design, lambda: Engine(bank, design))

    @property
    def block_size(self) -> int:
        """How many people to test at once."""
        return self.design.sitting if self.design.max_rate else max(_BLOCK_CELLS // len(self.bank), 64)

    def begin(self, seeds: Ints, available: Flags) -> State:
        count, start = len(seeds), self.start
        if isinstance(start, Uniform):
            start = start.low + (start.high - start.low) * Draws(seeds, Purpose.START).random()
        elif isinstance(start, Normal):
            radius, angle = Draws(seeds, Purpose.START).each(2).T
            start = start.mean + start.sd * np.sqrt(-2 * np.log(radius)) * np.cos(2 * np.pi * angle)
        theta, se = np.full(count, start), np.full(count, np.inf)
        items, codes = np.empty((count, 0), np.int32), np.empty((count, 0), np.int8)
        return State(self.bank, self.design, seeds, theta, se, items, codes, available)

    def answered(self, state: State, items: Ints, codes: Ints) -> State:
        """The state after one more answer each. It takes over the old state's `available`."""
        state.available[np.arange(len(state)), items] = False
        so_far = Patterns(np.column_stack([state.codes, codes]), np.column_stack([state.items, items]), self.longest)
        theta, se = self.interim.interim(so_far)
        theta = self.interim.stepped(theta, state.theta, items, codes)
        return State(self.bank, self.design, state.seeds, theta, se, so_far.items, so_far.codes, state.available)

    def decide(self, state: State, quota: Ints | None = None) -> tuple[Ints, Ints]:
        """Each person's next item, or −1 and the reason to stop. The items given are taken off the quota."""
        items, stop = np.full(len(state), NO_ITEM, dtype=np.int32), self._stop(state)
        for item in self.start_items[::-1]:
            items[state.available[:, item] & (state.step < self.longest)] = item
        stop[items >= 0] = Stop.NOT_YET
        if quota is not None:
            quota -= np.bincount(items[items >= 0], minlength=len(quota))
        waiting = np.flatnonzero((items < 0) & (stop == Stop.NOT_YET))
        if len(waiting):
            items[waiting] = self._select(state if len(waiting) == len(state) else state[waiting], quota)
            stop[waiting[items[waiting] < 0]] = Stop.EXHAUSTED
        return items, stop

    def _stop(self, state: State) -> Ints:
        design, stop = self.design, np.zeros(len(state), dtype=np.int8)
        if state.step < design.min_length:
            return stop
        if design.min_information:
            best = selection.highest(state.information, state.available)
            stop[(best <= design.min_information) & state.available.any(axis=1)] = Stop.INFORMATION
        if design.length and state.step >= design.length:
            stop[:] = Stop.LENGTH
        if design.cut:
            distance = np.abs(state.theta[:, None] - design.cut).min(axis=1)
            stop[distance >= NormalDist().inv_cdf((1 + design.confidence) / 2) * state.se] = Stop.CLASSIFIED
        if design.target_se:
            stop[state.se <= design.target_se] = Stop.SE
        return stop

    def _select(self, state: State, quota: Ints | None, merit: Floats | None = None) -> Ints:
        merit = selection.merits(state) if merit is None else merit
        eligible = state.available if quota is None else state.available & (quota > 0)
        amounts = merit
        if callable(self.design.selection):  # no named rule bars an item
            eligible, amounts = eligible & (merit > -np.inf), np.where(merit > -np.inf, merit, 0.0)
        if self.content:
            eligible = self.content.balanced(state, eligible)
        control = exposure.CONTROLS.get(self.design.exposure or "")
        items = control(state, amounts, eligible) if control else selection.best(merit, eligible)
        if quota is None:
            return items
        # Where more people want an item than it has places, the first get it and the others choose again.
        order = np.argsort(items, kind="stable")
        queue = items[order]
        late = (np.arange(len(queue)) - np.searchsorted(queue, queue) >= quota[queue]) & (queue >= 0)
        quota -= np.bincount(queue[~late & (queue >= 0)], minlength=len(quota))
        if len(people := np.sort(order[late])):
            items[people] = self._select(state[people], quota, merit[people])
        return items

    def run(
        self,
        seeds: Ints,
        theta: Floats | None = None,
        recorded: Ints | None = None,
        counts: Ints | None = None,
        tested: int = 0,
        true_bank: ItemBank | None = None,
    ) -> Tests:
        """The tests of people who answer from the model at `theta`, or as `recorded`, [person, item].

        `counts` is each item's use by the `tested` people before them. `true_bank` holds the same items in the same
        order, with the parameters that produce the answers.
        """
        count, given = len(seeds), np.zeros(len(self.bank), dtype=np.int64) if counts is None else counts.copy()
        shape = (count, self.longest)
        tests = Tests(
            np.zeros(shape, np.int32),
            np.full(shape, BLANK, np.int8),
            np.empty(shape),
            np.empty(shape),
            np.zeros(count, np.int32),
            np.zeros(count, np.int8),
            self.longest,
        )

        def answer(people: Ints, items: Ints) -> Ints:
            if recorded is not None:
                return recorded[people, items]
            assert theta is not None
            draws = Draws(seeds[people], Purpose.ANSWER, items)
            return draw_answers(true_bank or self.bank, theta[people], items, draws)  # type: ignore[arg-type]

        for block in parallel.blocks(count, self.block_size):
            people = np.arange(block.start, block.stop)
            available = np.ones((len(people), len(given)), bool) if recorded is None else recorded[block] >= 0
            quota = exposure.quota(self.design.max_rate, given, tested + block.stop) if self.design.max_rate else None
            self._sit(self.begin(seeds[block], available), people, answer, quota, tests)
            if quota is not None:
                given += np.bincount(tests.items[block][tests.codes[block] >= 0], minlength=len(given))
        width = tests.length.max(initial=1)
        return tests._replace(**{name: getattr(tests, name)[:, :width] for name in Tests._fields[:4]})

    def _sit(
        self, state: State, people: Ints, answer: Callable[[Ints, Ints], Ints], quota: Ints | None, tests: Tests
    ) -> None:
        while True:
            items, stop = self.decide(state, quota)
            if stop.any():
                going, ended = stop == Stop.NOT_YET, stop != Stop.NOT_YET
                tests.stop[people[ended]], tests.length[people[ended]] = stop[ended], state.step
                tests.items[people[ended], : state.step] = state.items[ended]
                tests.codes[people[ended], : state.step] = state.codes[ended]
                if not going.any():
                    return
                state, people, items = state[going], people[going], items[going]
            state = self.answered(state, items, answer(people, items))
            tests.theta[people, state.step - 1], tests.se[people, state.step - 1] = state.theta, state.se


def administer(
    bank: ItemBank, design: Design, theta: Floats, rng: parallel.Seed = None, true_bank: ItemBank | None = None
) -> Tests:
    """The tests of people with these abilities, as arrays, on the calling thread. `simulate` is built on the same."""
    return Engine.of(bank, design).run(
        person_seeds(rng, len(theta)), np.asarray(theta, dtype=float), true_bank=true_bank
    )
