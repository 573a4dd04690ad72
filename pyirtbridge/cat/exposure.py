"""Exposure control: a random element in the choice of an item, and a limit on how many people see each."""

from __future__ import annotations

from dataclasses import dataclass, field, fields, replace
from typing import Any, ClassVar

import numpy as np

from pyirtbridge.arrays import Flags, Floats, Ints, positive, share, whole
from pyirtbridge.cat.draws import Purpose
from pyirtbridge.cat.part import changed_fields, check_fields, no_effect
from pyirtbridge.cat.ranking import best, highest
from pyirtbridge.cat.state import State
from pyirtbridge.cat.stopping import Stopping
from pyirtbridge.errors import InputError, choose
from pyirtbridge.items import ItemBank

_TINY = 1e-300
_ROUNDING = 1e-9


@dataclass(frozen=True)
class Exposure:
    """No control: the best item is given. A method is a subclass in `CONTROLS`, whose fields are its keywords."""

    name: ClassVar[str | None] = None
    weighs_merits: ClassVar[bool] = False  # whether it takes their ratios, and not only their order

    @property
    def keywords(self) -> dict[str, Any]:
        return {"exposure": self.name} | changed_fields(self)

    def for_stopping(self, stopping: Stopping) -> Exposure:
        """This method in a test that ends by these rules, which it may refuse."""
        return self

    def choose(self, state: State, merit: Floats, eligible: Flags) -> Ints:
        """One eligible item for each person, or −1 where there is none."""
        return best(merit, eligible)


@dataclass(frozen=True)
class Randomesque(Exposure):
    """One of the best few, each as likely (Kingsbury and Zara, 1989)."""

    name = "randomesque"
    candidates: int = 5

    def __post_init__(self) -> None:
        check_fields(self, candidates=whole)

    def choose(self, state: State, merit: Floats, eligible: Flags) -> Ints:
        candidates = np.minimum(np.count_nonzero(eligible, axis=1), self.candidates)
        rank = (state.uniforms(Purpose.EXPOSURE, 1)[:, 0] * candidates).astype(int)
        eligible, items = eligible.copy(), best(merit, eligible)
        for passed in range(rank.max(initial=0)):
            people = np.flatnonzero(rank > passed)
            eligible[people, items[people]] = False
            items[people] = best(merit[people], eligible[people])
        return items


@dataclass(frozen=True)
class Progressive(Exposure):
    """The highest (1 − w)·R + w·merit, with R uniform from 0 to the best merit (Revuelta and Ponsoda, 1998).

    After n of N items, w = n/N, as in the paper.
    """

    name = "progressive"
    weighs_merits = True

    def for_stopping(self, stopping: Stopping) -> Exposure:
        if stopping.length is None:
            raise InputError(f"The schedule of {self.name} follows the test's length. Give length.")
        return self

    def weight(self, state: State) -> Floats | float:
        return state.step / state.longest

    def choose(self, state: State, merit: Floats, eligible: Flags) -> Ints:
        weight, top = self.weight(state), highest(merit, eligible)[:, None]
        blended = state.uniforms(Purpose.EXPOSURE)
        blended *= (1 - weight) * np.maximum(top, _TINY)
        blended += weight * merit
        return best(blended, eligible)


@dataclass(frozen=True)
class ProgressiveCatR(Progressive):
    """The same with the schedule of Barrada, Olea, Ponsoda and Abad (2008), which is catR's."""

    name = "progressive_catr"
    acceleration: float = 1.0
    target_se: float | None = field(default=None, kw_only=True)  # `for_stopping` sets it

    def __post_init__(self) -> None:
        check_fields(self, acceleration=positive)

    def for_stopping(self, stopping: Stopping) -> Exposure:
        if stopping.target_se is None:
            return super().for_stopping(stopping)
        return replace(self, target_se=stopping.target_se)

    def weight(self, state: State) -> Floats | float:
        if self.target_se is None or state.step == 0:
            powers = np.arange(1, max(state.longest, 2)) ** self.acceleration
            return powers[: state.step].sum() / powers.sum()
        by_precision = (self.target_se / state.se[:, None]) ** 2
        by_length = state.step / max(state.longest - 1, 1)
        return np.minimum(np.maximum(by_precision, by_length), 1) ** self.acceleration


@dataclass(frozen=True)
class Proportional(ProgressiveCatR):
    """A draw with probability ∝ merit^(w·s), with catR's w; s is N, or 1/SE² at the target (Barrada et al., 2008)."""

    name = "proportional"

    def choose(self, state: State, merit: Floats, eligible: Flags) -> Ints:
        scale = state.longest if self.target_se is None else self.target_se**-2
        gumbel = -np.log(-np.log(state.uniforms(Purpose.EXPOSURE)))
        return best(self.weight(state) * scale * np.log(np.maximum(merit, _TINY)) + gumbel, eligible)


CONTROLS: dict[str, type[Exposure]] = {
    str(control.name): control for control in (Progressive, ProgressiveCatR, Proportional, Randomesque)
}


def as_exposure(name: str | None, **parameters: Any) -> Exposure:
    """The method of this name. Another method's parameter is refused, unless it is at its default."""
    control = Exposure if name is None else CONTROLS[choose("exposure", name, CONTROLS)]
    own = {each.name for each in fields(control)}
    for keyword, value in parameters.items():
        takers = {other: each for other, each in CONTROLS.items() if hasattr(each, keyword)}
        if keyword not in own and all(value != getattr(each, keyword) for each in takers.values()):
            raise no_effect(keyword, f"exposure={' or '.join(map(repr, takers))}")
    return control(**{keyword: value for keyword, value in parameters.items() if keyword in own})


@dataclass(frozen=True)
class RateLimit:
    """The restricted method (Revuelta and Ponsoda, 1998), for a `sitting` of people at once; theirs is 1."""

    max_rate: float
    sitting: int = 100

    def __post_init__(self) -> None:
        check_fields(self, max_rate=share, sitting=whole)

    def check_supply(self, bank: ItemBank, stopping: Stopping) -> None:
        longest = stopping.longest(bank)
        if stopping.length and self.max_rate * len(bank) < longest - _ROUNDING:
            raise InputError(
                f"max_rate is {self.max_rate:g}, but tests of {longest} items from {len(bank)} need a mean "
                f"rate of {longest / len(bank):.3g}. Raise it, or shorten the test."
            )

    def quota(self, counts: Ints, people: int) -> Ints:
        """How often each item may still be given, so that it passes its rate among these people by less than one."""
        return int(np.ceil(self.max_rate * people - _ROUNDING)) - counts


def take_from_quota(items: Ints, quota: Ints) -> Ints:
    """Give each item to the first people who want it, lowering `quota`. Returns those who must choose again."""
    order = np.argsort(items, kind="stable")
    wanted = items[order]
    place_in_queue = np.arange(len(wanted)) - np.searchsorted(wanted, wanted)
    has_item = wanted >= 0
    too_late = has_item & (place_in_queue >= quota[wanted])
    quota -= np.bincount(wanted[has_item & ~too_late], minlength=len(quota))
    return np.sort(order[too_late])
