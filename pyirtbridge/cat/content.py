"""Content balancing: which area comes next, and whether a test met its shares."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from pyirtbridge.arrays import Flags, Ints
from pyirtbridge.errors import InputError, listed, suggestion
from pyirtbridge.items import ItemBank
from pyirtbridge.reporting import counted

if TYPE_CHECKING:
    from pyirtbridge.cat.design import Design
    from pyirtbridge.cat.state import State

_ROUNDING = 1e-9


def content_areas(bank: ItemBank, column: str, named: list[str]) -> Ints:
    """Each item's area, as a position among the named areas; −1 for an area that is not named."""
    attributes = bank.attributes
    if column not in attributes:
        others = f"Its attributes are {listed(attributes)}" if len(attributes.columns) else "It has no attributes"
        raise InputError(f"The bank has no column {column!r}. {others}. Name the column of content areas.")
    labels = attributes[column].convert_dtypes().astype("string").fillna("").to_numpy(dtype=str)
    areas = np.full(len(bank), -1)
    for position, name in enumerate(named):
        if name not in labels:
            raise InputError(
                f"No item has the {column} {name!r}.{suggestion(name, labels.tolist())} "
                f"The bank has {listed(dict.fromkeys(labels), 12)}."
            )
        areas[labels == name] = position
    return areas


class Content:
    """A design's content shares, checked against a bank.

    A test meets them if every area's count is less than one item from its share of that test's length.

    Attributes:
        names, shares: one entry an area. The shares add up to 1.
        areas: each item's area, as a position among the names.
    """

    def __init__(self, bank: ItemBank, design: Design) -> None:
        assert design.content is not None
        self.names, amounts = list(design.content), np.array(list(design.content.values()))
        self.areas, self.shares = content_areas(bank, design.content_column, self.names), amounts / amounts.sum()
        if (self.areas < 0).any():
            others = bank.attributes[design.content_column][self.areas < 0].unique()
            raise InputError(f"content leaves out {listed(others)}. Give every area a share, even if it is 0.")
        self._check_supply(design, design.longest(bank) if design.has_fixed_length else design.min_length)

    def _check_supply(self, design: Design, shortest: int) -> None:
        """Refuse shares for which an area has too few items, even in the shortest test that the design allows."""
        for name, share, supply in zip(self.names, self.shares, np.bincount(self.areas), strict=True):
            needed = int(share * shortest + _ROUNDING)
            if supply * (design.max_rate or 1) < needed - _ROUNDING:
                limit = f", each for at most {design.max_rate:.1%} of people" if design.max_rate else ""
                raise InputError(
                    f"content gives {name!r} {share:.1%} of a test of {shortest} items, which takes at least "
                    f"{needed}, but the bank has {counted(supply, 'such item')}{limit}. Lower that share (--content), "
                    "shorten the test, or add items."
                )

    def balanced(self, state: State, eligible: Flags) -> Flags:
        """The eligible items of the area that lags furthest behind its share (Kingsbury and Zara, 1989).

        Areas that lag equally are all open. One that has no eligible item left is passed over.
        """
        lag, given = np.full((len(state), len(self.shares)), -np.inf), self.areas[state.items]
        for area in np.flatnonzero(self.shares):
            behind = self.shares[area] - np.count_nonzero(given == area, axis=1) / max(state.step, 1)
            lag[:, area] = np.where((eligible & (self.areas == area)).any(axis=1), behind, -np.inf)
        return eligible & (lag > lag.max(axis=1, keepdims=True) - _ROUNDING).take(self.areas, axis=1)

    def met(self, items: Ints, given: Flags | bool = True) -> Flags:
        """Whether each test met the shares. `items` is [person, step], of which `given` marks those that count."""
        areas = np.where(given, self.areas[items], -1)
        counts = np.column_stack([np.count_nonzero(areas == area, axis=1) for area in range(len(self.shares))])
        gaps = counts - self.shares * counts.sum(axis=1, keepdims=True)
        return np.asarray((np.abs(gaps) < 1 - _ROUNDING).all(axis=1))


def missed_in_words(missed: int, tests: int) -> str:
    return f"{missed:,} of {counted(tests, 'test')} missed a content share by a whole item or more."
