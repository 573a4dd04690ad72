"""What chooses the next item. `selection.py` holds the named rules."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from pyirtbridge.arrays import Flags, Floats, Ints, in_order
from pyirtbridge.cat.exposure import Exposure
from pyirtbridge.cat.state import State
from pyirtbridge.cat.stopping import Stopping
from pyirtbridge.errors import InputError
from pyirtbridge.items import ItemBank
from pyirtbridge.scoring import Options

Rule = Callable[[State], Any]


class Selector:
    """Chooses each person's next item. Override `merits` to rank the items, or `select` to hold constraints.

    It serves many people, perhaps on several threads, so it never changes: the `State` has all that does.
    """

    is_built_in = False  # what any other returns is checked
    has_ratio_scale = True  # like information, so that an exposure method may take their ratios

    def for_bank(self, bank: ItemBank, stopping: Stopping, options: Options) -> Selector:
        """The selector that runs on this bank, made once before anybody is tested. Refuse what is impossible here.

        `options` are the prior, bounds and so on that hold during the test.
        """
        return self

    def merits(self, state: State) -> Any:
        """Each item's merit, as [person, item]. An item of merit −inf is not eligible."""
        return state.information

    def select(self, state: State, merit: Floats, eligible: Flags, exposure: Exposure) -> Ints:
        """The bank position of one eligible item for each person, or −1 to end their test."""
        return exposure.choose(state, merit, eligible)


@dataclass(frozen=True)
class MeritRule(Selector):
    """A function from a `State` to merits."""

    function: Rule
    is_built_in: bool = False
    has_ratio_scale: bool = True

    def merits(self, state: State) -> Any:
        return self.function(state)


def merits(selector: Selector, state: State) -> Floats:
    """The selector's merits as [person, item]."""
    if selector.is_built_in:
        return selector.merits(state)
    merit = np.asarray(_in_bank_order(selector.merits(state), state.bank), dtype=float)
    if merit.shape not in (state.available.shape, (len(state.bank),)):
        raise InputError(
            f"The selection rule returned the shape {merit.shape}. Return a merit for each person and item of "
            f"the bank, {state.available.shape}."
        )
    merit = np.array(np.broadcast_to(merit, state.available.shape), order="C")
    if len(gaps := np.argwhere(np.isnan(merit) & state.available)):
        raise InputError(
            f"The selection rule gave item {state.bank.names[gaps[0, 1]]!r} the merit NaN. Return numbers."
        )
    return merit


def merits_and_eligible(selector: Selector, state: State, exposure: Exposure) -> tuple[Floats, Flags]:
    """The merits that the exposure method weighs, and the available items that the selector does not bar."""
    merit = merits(selector, state)
    if selector.is_built_in:  # these bar no item, and their amounts fall below 0 by little, if at all
        return merit, state.available
    allowed = merit > -np.inf
    merit = np.where(allowed, merit, 0.0)
    if exposure.weighs_merits and (unfit := ((merit < 0) | (merit == np.inf)) & state.available).any():
        raise InputError(
            f"The selection rule gave a merit of {merit[unfit][0]:g}, but {exposure.name} "
            "needs finite amounts of 0 or more, like information. Return those, or use randomesque."
        )
    return merit, state.available & allowed


def selected(selector: Selector, state: State, merit: Floats, eligible: Flags, exposure: Exposure) -> Ints:
    """The selector's item for each person."""
    if type(selector).select is Selector.select:
        return selector.select(state, merit, eligible, exposure)
    items = np.array(selector.select(state, merit, eligible.copy(), exposure))
    if (
        items.shape != (len(state),)
        or items.dtype.kind not in "iu"
        or items.min() < -1
        or items.max() >= len(state.bank)
    ):
        raise InputError(
            f"The selector returned {items!r:.80}. Return a position in the bank, or −1, for each of "
            f"{len(state)} people."
        )
    if len(wrong := items[(items >= 0) & ~eligible[np.arange(len(state)), items]]):
        raise InputError(
            f"The selector chose item {state.bank.names[wrong[0]]!r} for a person who has had it, or may not get "
            "it. Choose among the eligible items, or return −1."
        )
    return items.astype(np.int32)


def _in_bank_order(merit: Any, bank: ItemBank) -> Any:
    """Merits in a Series, or in a DataFrame's columns, go to the items that they name."""
    if not isinstance(merit, pd.Series | pd.DataFrame):
        return merit
    places = pd.Series(np.arange(merit.shape[-1]), merit.axes[-1])
    order = in_order("The selection rule's result", places, pd.Index(bank.names), "items")
    return merit.to_numpy()[..., order.to_numpy()]
