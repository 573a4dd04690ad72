"""Options that take one value for all items, one for each, or a dict by item name."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any

import pandas as pd

from pyirtbridge.errors import InputError, listed, suggestion
from pyirtbridge.items import item_name


def _is_by_name(value: Any) -> bool:
    return isinstance(value, Mapping | pd.Series) and not isinstance(getattr(value, "index", None), pd.RangeIndex)


def given_by_name(value: Any) -> list[str]:
    """The items that an option names."""
    return [item_name(name) for name, _ in value.items() if name != "*"] if _is_by_name(value) else []


def given_singly(value: Any, names: Sequence[str]) -> Sequence[str]:
    """The items to which an option gives a value of their own, by name or in a list."""
    return names if pd.api.types.is_list_like(value) and not _is_by_name(value) else given_by_name(value)


def check_known(argument: str, given: Iterable[str], names: Collection[str]) -> None:
    if unknown := [name for name in given if name not in names]:
        raise InputError(
            f"{argument} names {listed(unknown)}, but the responses have no such item."
            f"{suggestion(unknown[0], names)} Use the responses' names."
        )


def item_names(items: Any) -> list[str]:
    """One item's name or several, each once."""
    return list(dict.fromkeys(map(item_name, items if pd.api.types.is_list_like(items) else [items])))


def per_item(argument: str, value: Any, names: Sequence[str]) -> list[Any]:
    """One value for all items, one for each, or a mapping by name, in which "*" is every item not named."""
    if _is_by_name(value):
        given = {item_name(name): entry for name, entry in value.items()}
        check_known(argument, sorted(given.keys() - {"*"}), set(names))
        return [given.get(name, given.get("*")) for name in names]
    if not pd.api.types.is_list_like(value):
        return [value] * len(names)
    if len(values := list(value)) != len(names):
        raise InputError(
            f"{argument} has {len(values)} entries for {len(names)} items. Give one for all, one for each "
            "item, or a dict by item name."
        )
    return values
