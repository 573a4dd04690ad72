"""Bank tables made from arrays, and moved to another θ scale."""

from collections.abc import Iterable, Set
from typing import Any

import numpy as np
import pandas as pd

from pyirtbridge.arrays import as_numbers
from pyirtbridge.errors import InputError
from pyirtbridge.items.response_model import PARAMETER


def table_of(parameters: dict[str, Any], names: Iterable[str] | None) -> pd.DataFrame:
    """A number serves every item, a vector has an entry for each, and a matrix is the series b1, b2, ..."""
    if isinstance(names, Set):
        raise InputError("names is a set, which has no order. Give a list.")
    labelled = {name: values for name, values in parameters.items() if _has_labels(values)}
    if names is None and labelled:
        names = next(iter(labelled.values())).index
    labels = None if names is None else pd.Index(list(names))
    columns: dict[str, Any] = {}
    for name, values in parameters.items():
        if values is None:
            continue
        if name in labelled and labels is not None:
            if not (values.index.is_unique and labels.isin(values.index).all()):
                raise InputError(f"{name} is matched to the items by its labels, which must hold each name once.")
            values = values.loc[labels]
        array = as_numbers(name, values)
        if array.ndim > 2:
            raise InputError(f"{name} has the shape {array.shape}. Give a number, a vector, or a row for each item.")
        columns |= {f"{name}{k}": part for k, part in enumerate(array.T, 1)} if array.ndim == 2 else {name: array}
    if not columns:
        raise InputError("No parameter is given. Give b, or intercept, for each item.")
    if stray := [name for name in columns if not PARAMETER.fullmatch(name)]:
        raise InputError(f"{stray[0]} is no parameter. Only b, slope and intercept may have several columns.")
    try:
        vectors = np.broadcast_arrays(*map(np.atleast_1d, columns.values()))
    except ValueError:
        lengths = ", ".join(f"{name} has {np.size(values)}" for name, values in columns.items())
        raise InputError(f"The parameters differ in length: {lengths}. Give one value, or one an item.") from None
    table = pd.DataFrame(dict(zip(columns, vectors, strict=True)))
    if labels is not None:
        if len(labels) != len(table):
            raise InputError(f"There are {len(labels)} names for {len(table)} items. Give one an item.")
        table.insert(0, "item", labels)
    return table


def _has_labels(values: Any) -> bool:
    return isinstance(values, pd.Series | pd.DataFrame) and values.index.inferred_type == "string"


def with_slopes(table: pd.DataFrame) -> pd.DataFrame:
    """A copy in which a slope that was left out is written, as 1."""
    table = table.copy()
    in_thresholds = _column(table, "D").notna()
    _fill(table, "a", in_thresholds, 1.0)
    _fill(table, "slope", ~in_thresholds & (table["model"] != "NRM"), 1.0)
    return table


def _column(table: pd.DataFrame, name: str) -> pd.Series:
    return table[name] if name in table else pd.Series(np.nan, table.index)


def _fill(table: pd.DataFrame, name: str, rows: pd.Series, value: float) -> None:
    if rows.any():
        cells = _column(table, name)
        table[name] = cells.mask(rows & cells.isna(), value)


def rescaled(table: pd.DataFrame, slope: float, intercept: float) -> pd.DataFrame:
    """The same items on the scale θ* = slope·θ + intercept, each in the form that it had."""
    table = with_slopes(table)
    _fill(table, "intercept0", _column(table, "slope0").notna(), 0.0)
    old = table.copy()
    for name in filter(PARAMETER.fullmatch, old.columns):
        stem = name.rstrip("0123456789")
        number = name.removeprefix(stem)
        if stem in ("a", "slope"):
            table[name] = old[name] / slope
        elif stem in ("b", "t"):
            table[name] = slope * old[name] + (intercept if stem == "b" else 0.0)
        elif stem == "intercept":
            table[name] = old[name] - _category_slopes(old, number) * intercept / slope
    return table


def _category_slopes(table: pd.DataFrame, number: str) -> pd.Series:
    """The slope of each item's logit that has the intercept of this number."""
    partial_credit = table["model"].isin(["GPCM", "PCM", "RSM"])
    common = _column(table, "slope") * np.where(partial_credit, int(number or 1), 1)
    return common.where(table["model"] != "NRM", _column(table, f"slope{number}").fillna(0.0))
