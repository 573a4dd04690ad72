"""The coded answers that a calibration is fitted to."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from hashlib import sha256
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from pyirtbridge.arrays import Flags, Floats, Ints
from pyirtbridge.calibration.weights import WeightType
from pyirtbridge.items import MODELS, ItemBank, Logits, Parsed
from pyirtbridge.likelihood import Rows, row_index_of
from pyirtbridge.responses import Patterns, linked_by

ANCHOR = "anchor"

_BANK_COLUMNS = pd.Index(["item", "model"])


class Block(NamedTuple):
    """The answers of some consecutive people."""

    people: slice
    patterns: Patterns
    rows: Rows
    weights: Floats


@dataclass(frozen=True, eq=False)
class CalibrationData:
    """`shape` is a bank with the items' names and categories, and no meaningful parameters."""

    shape: ItemBank
    models: tuple[str, ...]  # the name of the model to estimate, or ANCHOR
    anchors: ItemBank | None  # those that were answered, in the order of the responses
    first_category: Ints
    blocks: list[Block]
    weights: Floats  # in people: sampling weights sum to the effective sample size
    weight_type: WeightType | None
    counts: Floats  # [item, category], weighted
    counts_stated: Flags  # whether each item's number of categories was known in advance
    named: bool  # whether the items' names are the responses' own
    undeclared: Flags  # the columns that nothing but their presence marks as items

    @cached_property
    def is_anchor(self) -> Flags:
        return np.array(self.models) == ANCHOR

    @cached_property
    def response_models(self) -> list[str]:
        """`models`, with each anchor's own."""
        of_anchors = iter(() if self.anchors is None else self.anchors.models)
        return [next(of_anchors) if model == ANCHOR else model for model in self.models]

    @cached_property
    def is_ordered(self) -> Flags:
        """Whether each item's codes are points, and not mere labels."""
        items = zip(self.response_models, self.shape.n_categories.tolist(), strict=True)
        return np.array([MODELS[MODELS[model].equivalent(count)].has_ordered_categories for model, count in items])

    @cached_property
    def n_answered(self) -> Ints:
        return np.concatenate([block.rows.n_answered for block in self.blocks])

    @cached_property
    def n_people(self) -> float:
        """The people who answered anything, each counted by their weight."""
        return float(self.weights[self.n_answered > 0].sum())

    @cached_property
    def members(self) -> Ints:
        """The categories of each table row. One more row, with a category of its own, stands for everyone."""
        members = np.pad(row_index_of(self.shape).members, ((0, 1), (0, 0)))
        members[-1, 0] = self.shape.n_categories.sum() + 1
        return members

    @cached_property
    def fingerprint(self) -> str:
        """The same for the same weighted answers, whatever the order of the people and the items."""
        keys = np.array([int.from_bytes(sha256(name.encode()).digest()[:8]) for name in self.shape.names], "u8")
        people = []
        for block in self.blocks:
            own, codes = keys[block.patterns.items], block.patterns.codes
            people.append(((own | 1) * (codes + 1).astype("u8")).sum(axis=1))
        patterns, which = np.unique(np.concatenate(people), return_inverse=True)
        totals = np.bincount(which, self.weights).astype(np.float32)
        return sha256(patterns[totals > 0].tobytes() + totals[totals > 0].tobytes()).hexdigest()

    def count_unlinked(self) -> int:
        """How many sets of items have no person in common. The anchors are one set, being on one scale."""
        sets: Ints = np.where(self.is_anchor, self.is_anchor.argmax(), np.arange(len(self.shape)))
        for block in self.blocks:
            if len(np.unique(sets)) == 1:
                break
            sets = linked_by(block.patterns, sets)
        return len(np.unique(sets))

    def dense(self) -> NDArray[np.int8]:
        """Categories from 0, with −1 for a blank, as [person, item]."""
        return np.concatenate([block.patterns.dense(len(self.shape)) for block in self.blocks])


def bank_of(names: Sequence[str], models: Sequence[str], items: list[Logits]) -> ItemBank:
    """A bank for computing with, made without the cost of writing and reading a table."""
    table = pd.DataFrame(np.array([names, models], dtype=object).T, columns=_BANK_COLUMNS, dtype=object)
    return ItemBank(Parsed(table, list(names), items, None, None))
