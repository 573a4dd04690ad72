"""Some people's tests after the same number of items: what every rule looks at."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pyirtbridge.arrays import Flags, Floats, Ints, cached_property
from pyirtbridge.cat.draws import Draws, Purpose
from pyirtbridge.cat.information import item_information
from pyirtbridge.items import ItemBank
from pyirtbridge.responses import Patterns


@dataclass(frozen=True, eq=False)
class State:
    """Every array has a row for each person.

    Attributes:
        longest: the most items that anyone can get.
        theta, se: the interim estimate, always finite, and its SE, which is inf where there is none.
        items, codes: the bank positions of the items given so far, and the answers, counted from 0.
        available: [person, item of the bank], false for an item that was given or cannot be.
    """

    bank: ItemBank
    longest: int
    seeds: Ints
    theta: Floats
    se: Floats
    items: NDArray[np.int32]
    codes: NDArray[np.int8]
    available: Flags

    def __len__(self) -> int:
        return len(self.theta)

    def __getitem__(self, people: Any) -> State:
        arrays = (self.seeds, self.theta, self.se, self.items, self.codes, self.available)
        return State(self.bank, self.longest, *(array[people] for array in arrays))

    @property
    def step(self) -> int:
        """How many items were given."""
        return self.items.shape[1]

    @property
    def patterns(self) -> Patterns:
        return Patterns(self.codes, self.items, self.longest)

    @cached_property
    def information(self) -> Floats:
        """Each item's information at the interim estimate, as [person, item]."""
        return item_information(self.bank, self.theta)

    def uniforms(self, purpose: Purpose = Purpose.SELECTION, width: int | None = None) -> Floats:
        """Random numbers for this step, as [person, item], which follow from each person's seed."""
        return Draws(self.seeds, purpose, self.step).each(width or len(self.bank))
