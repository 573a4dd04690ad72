"""Gives a design's tests: it estimates, then stops or selects, for a block of people in step."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from pyirtbridge import parallel
from pyirtbridge.arrays import Flags, Floats, Ints
from pyirtbridge.cat.design import Design
from pyirtbridge.cat.draws import Draws, Purpose, person_seeds
from pyirtbridge.cat.exposure import take_from_quota
from pyirtbridge.cat.ranking import NO_ITEM
from pyirtbridge.cat.selector import merits_and_eligible, selected
from pyirtbridge.cat.state import State
from pyirtbridge.cat.stopping import Stop
from pyirtbridge.errors import InputError
from pyirtbridge.items import ItemBank
from pyirtbridge.responses import BLANK, Patterns
from pyirtbridge.scoring import draw_answers

_BLOCK_CELLS = 400_000  # people by items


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


class Proctor:
    """A design's parts, each checked against a bank and made ready for it."""

    def __init__(self, bank: ItemBank, design: Design) -> None:
        estimation, stopping, options = design.estimation, design.stopping, design.estimation.interim_options
        self.bank, self.design = bank, design
        self.interim = estimation.for_bank(bank, estimation.interim)
        self.final = estimation.for_bank(bank, estimation.final)
        self.start = design.start.for_bank(bank, options.prior)
        self.start_items = bank.locate(list(design.start.items))
        self.stopping, self.longest = stopping, stopping.longest(bank)
        stopping.check_scale(bank, options.prior)
        self.selector = design.selection.for_bank(bank, stopping, options)
        self.exposure = design.exposure.for_stopping(stopping)
        self.rate_limit, max_rate = design.rate_limit, None
        if self.rate_limit:
            self.rate_limit.check_supply(bank, stopping)
            max_rate = self.rate_limit.max_rate
        self.content = design.content.for_bank(bank, stopping.shortest(bank), max_rate) if design.content else None

    @staticmethod
    def of(bank: ItemBank, design: Design) -> Proctor:
        if not (isinstance(bank, ItemBank) and isinstance(design, Design)):
            raise InputError(
                f"The bank is a {type(bank).__name__} and the design a {type(design).__name__}. Give an ItemBank, "
                "from read_bank(path), then a design, such as cat.Design(length=20)."
            )
        # A user's selector may hold arrays, which cannot be compared, so it counts by identity.
        key = design if design.selection.is_built_in else (id(design.selection), design)
        return bank.remember(key, lambda: Proctor(bank, design))

    @property
    def block_size(self) -> int:
        """How many people to test at once."""
        return self.rate_limit.sitting if self.rate_limit else max(_BLOCK_CELLS // len(self.bank), 64)

    def begin(self, seeds: Ints, available: Flags) -> State:
        count = len(seeds)
        theta, se = self.start.draw(seeds), np.full(count, np.inf)
        items, codes = np.empty((count, 0), np.int32), np.empty((count, 0), np.int8)
        return State(self.bank, self.longest, seeds, theta, se, items, codes, available)

    def answered(self, state: State, items: Ints, codes: Ints) -> State:
        """The state after one more answer each. It takes over the old state's `available`."""
        state.available[np.arange(len(state)), items] = False
        so_far = Patterns(np.column_stack([state.codes, codes]), np.column_stack([state.items, items]), self.longest)
        theta, se = self.interim.during_test(so_far)
        theta = self.interim.stepped(theta, state.theta, items, codes)
        return State(self.bank, self.longest, state.seeds, theta, se, so_far.items, so_far.codes, state.available)

    def decide(self, state: State, quota: Ints | None = None) -> tuple[Ints, Ints]:
        """Each person's next item, or −1 and the reason to stop. The items given are taken off the quota."""
        items, stop = np.full(len(state), NO_ITEM, dtype=np.int32), self.stopping.reasons(state)
        for item in self.start_items[::-1]:
            items[state.available[:, item] & (state.step < self.longest)] = item
        stop[items >= 0] = Stop.NOT_YET
        if quota is not None:
            quota -= np.bincount(items[items >= 0], minlength=len(quota))
        waiting = np.flatnonzero((items < 0) & (stop == Stop.NOT_YET))
        if len(waiting):
            theirs = state if len(waiting) == len(state) else state[waiting]
            merit, allowed = merits_and_eligible(self.selector, theirs, self.exposure)
            items[waiting] = self._select(theirs, merit, allowed, quota)
            stop[waiting[items[waiting] < 0]] = Stop.EXHAUSTED
        return items, stop

    def _select(self, state: State, merit: Floats, allowed: Flags, quota: Ints | None) -> Ints:
        eligible = allowed if quota is None else allowed & (quota > 0)
        if self.content:
            eligible = self.content.balanced(state, eligible)
        items = selected(self.selector, state, merit, eligible, self.exposure)
        if quota is not None and len(late := take_from_quota(items, quota)):
            items[late] = self._select(state[late], merit[late], allowed[late], quota)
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
        count = len(seeds)
        given = np.zeros(len(self.bank), dtype=np.int64) if counts is None else counts.copy()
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
            quota = self.rate_limit.quota(given, tested + block.stop) if self.rate_limit else None
            self._run_block(self.begin(seeds[block], available), people, answer, quota, tests)
            if quota is not None:
                given += np.bincount(tests.items[block][tests.codes[block] >= 0], minlength=len(given))
        width = tests.length.max(initial=1)
        return tests._replace(
            items=tests.items[:, :width],
            codes=tests.codes[:, :width],
            theta=tests.theta[:, :width],
            se=tests.se[:, :width],
        )

    def _run_block(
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
    return Proctor.of(bank, design).run(
        person_seeds(rng, len(theta)), np.asarray(theta, dtype=float), true_bank=true_bank
    )
