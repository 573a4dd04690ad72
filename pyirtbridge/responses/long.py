"""Answers as a list of (person, item, answer), for designs in which most people see few of the items."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd

from pyirtbridge.arguments import checked
from pyirtbridge.errors import InputError
from pyirtbridge.items import item_name


@checked
class LongResponses:
    """Three columns of equal length. They cost what their answers cost, and are never made into a matrix.

    People keep the order in which they first appear, in `index`; `columns` holds the items' names.
    `source` is what to call the data in error messages.
    """

    def __init__(self, person: Any, item: Any, answer: Any, *, source: str | None = None) -> None:
        people, items, self.answer = (pd.Series(column, copy=False) for column in (person, item, answer))
        self.attrs: dict[str, Any] = {} if source is None else {"source": source}
        where = source or "The responses"
        if not len(people) == len(items) == len(self.answer):
            lengths = f"{len(people)}, {len(items)} and {len(self.answer)}"
            raise InputError(f"{where}: person, item and answer have {lengths} entries. Give columns of one length.")
        try:
            (self.person, labels), (self.item, names) = people.factorize(), items.factorize()
        except TypeError as error:
            raise InputError(f"{where}: person and item must hold one label a row ({error}).") from None
        for role, numbers in (("person", self.person), ("item", self.item)):
            if numbers.min(initial=0) < 0:
                raise InputError(f"{where}: entry {np.argmin(numbers) + 1} has no {role}. Fill it in, or remove it.")
        self.index = pd.Index(np.asarray(labels), name=people.name or "person")
        self.columns = pd.Index([item_name(name) for name in names])

    def __len__(self) -> int:
        return len(self.index)

    def __repr__(self) -> str:
        return f"LongResponses: {len(self.answer):,} answers of {len(self):,} people to {len(self.columns):,} items"
