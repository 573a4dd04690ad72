"""The constraints on a form. Each says how many items of some set the form may hold."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from pyirtbridge.arrays import Flags, Ints, refuse_unused, whole
from pyirtbridge.cat import content_areas
from pyirtbridge.errors import InputError, listed
from pyirtbridge.items import ItemBank, item_name
from pyirtbridge.reporting import counted


class CountConstraint(NamedTuple):
    """Every form holds from `least` to `most` items of each of these sets."""

    name: str
    sets: list[Ints]
    least: int
    most: int

    @property
    def asked(self) -> str:
        return _range_in_words(self.least, self.most)

    def __str__(self) -> str:
        of = f"the bank's {len(self.sets[0])}" if len(self.sets) == 1 else f"each of {len(self.sets)} groups"
        return f"{self.name} ({self.asked} of {of})"


@dataclass(frozen=True)
class Blueprint:
    """Forms of one length, which share the required items and no others."""

    n_items: int
    length: int
    forms: int
    required: Ints
    excluded: Ints
    counts: list[CountConstraint]

    def checks(self, chosen: Flags) -> pd.DataFrame:
        """Each constraint counted again on the forms, given as [form, item]."""
        everything = CountConstraint("length", [np.arange(self.n_items)], self.length, self.length)
        rows = []
        for count in (everything, *self.counts):
            found = np.array([chosen[:, members].sum(axis=1) for members in count.sets])
            met = count.least <= found.min() and found.max() <= count.most
            rows.append((count.name, count.asked, _range_in_words(found.min(), found.max()), met))
        if self.forms > 1:
            shared = int((np.delete(chosen, self.required, axis=1).sum(axis=0) > 1).sum())
            rows.append(("other items in several forms", "0", str(shared), shared == 0))
        return pd.DataFrame(rows, columns=["constraint", "asked", "found", "met"])


def checked_blueprint(
    bank: ItemBank,
    length: Any,
    forms: Any,
    content: Mapping[Any, Any] | None,
    content_column: str,
    required: Iterable[Any],
    excluded: Iterable[Any],
    enemies: Iterable[Iterable[Any]],
) -> Blueprint:
    length, forms = whole("length", length, 1), whole("forms", forms, 1)
    wanted, unwanted = (np.unique(bank.positions(names)) for names in (required, excluded))
    if len(both := np.intersect1d(wanted, unwanted)):
        raise InputError(f"Item {listed(bank.names[k] for k in both)} is both required and excluded. Choose one.")
    if len(wanted) > length:
        raise InputError(f"{len(wanted)} items are required, but length is {length}. Require fewer.")
    if (needed := forms * (length - len(wanted)) + len(wanted)) > len(bank) - len(unwanted):
        raise InputError(
            f"No form can be built: {counted(forms, 'form')} of length {length} would take {needed} items, but the "
            f"bank has {len(bank) - len(unwanted)}{' that are not excluded' if len(unwanted) else ''}. Ask for fewer."
        )
    counts = [
        CountConstraint("required", [wanted], len(wanted), len(wanted)),
        CountConstraint("excluded", [unwanted], 0, 0),
    ]
    counts = [count for count in counts if len(count.sets[0])]
    for column, areas in _by_column(content, content_column).items():
        named = [item_name(area) for area in areas]
        members = content_areas(bank, column, named)
        for position, (area, asked) in enumerate(zip(named, areas.values(), strict=True)):
            name = f"{column} {area}"
            counts.append(CountConstraint(name, [np.flatnonzero(members == position)], *_range(name, asked, length)))
    groups = [np.unique(bank.positions(group)) for group in enemies]
    if any(len(group) < 2 for group in groups):
        raise InputError("A group of enemies has fewer than two items. Give groups, such as [('q1', 'q2')].")
    if groups:
        counts.append(CountConstraint("enemies", groups, 0, 1))
    return Blueprint(len(bank), length, forms, wanted, unwanted, counts)


def _range_in_words(least: int, most: int) -> str:
    return f"{least}" if least == most else f"{least} to {most}"


def _by_column(content: Mapping[Any, Any] | None, content_column: str) -> Mapping[Any, Mapping[Any, Any]]:
    """The counts of each area, under the name of its column."""
    if content and not all(isinstance(areas, Mapping) for areas in content.values()):
        return {content_column: content}
    if content_column != "content":
        refuse_unused("unless content gives the counts of one column's areas", content_column=content_column)
    return content or {}


def _range(name: str, asked: Any, length: int) -> tuple[int, int]:
    low, high = asked if isinstance(asked, tuple | list) and len(asked) == 2 else (asked, asked)
    least = 0 if low is None else whole(f"The count of {name}", low, 0)
    return least, max(length, least) if high is None else whole(f"The count of {name}", high, least)
