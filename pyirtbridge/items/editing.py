"""Bank tables made from arrays, and moved to another θ scale."""

from typing import Any

import numpy as np
import pandas as pd

from pyirtbridge.arrays import as_numbers
from pyirtbridge.errors import InputError
from pyirtbridge.items.models import PARAMETER


def table_of(parameters: dict[str, Any]) -> pd.DataFrame:
    """A number serves every item, a vector has an entry for each, and a matrix is the series b1, b2, ..."""
    columns: dict[str, Any] = {}
    for name, values in parameters.items():
        if values is None:
            continue
        array = as_numbers(name, values)
        if array.ndim > 2:
            raise InputError(f"{name} has the shape {array.shape}. Give a number, a vector, or a row for each item.")
        columns |= {f"{name}{k}": part for k, part in enumerate(array.T, 1)} if array.ndim == 2 else {name: array}
    if not columns:
        raise InputError("No parameter is given. Give b, or intercept, for each item.")
    if stray := [name for name in columns if not PARAMETER.fullmatch(name)]:
        raise InputError(f"{stray[0]} is no parameter. Only b, slope and intercept may have several columns.")
    try:
        return pd.DataFrame(dict(zip(columns, np.broadcast_arrays(*map(np.atleast_1d, columns.values())), strict=True)))
    except ValueError:
        lengths = ", ".join(f"{name} has {np.size(values)}" for name, values in columns.items())
        raise InputError(f"The parameters differ in length: {lengths}. Give one value, or one an item.") from None


def rescaled(table: pd.DataFrame, slope: float, intercept: float) -> pd.DataFrame:
    """The same items on the scale θ* = slope·θ + intercept, each in the form that it had."""
    table = table.copy()
    in_thresholds = table["D"].notna() if "D" in table else pd.Series(False, table.index)
    for name, rows in (("a", in_thresholds), ("slope", ~in_thresholds & (table["model"] != "NRM"))):
        if rows.any():  # a slope that was left out is 1
            table[name] = (table[name] if name in table else pd.Series(np.nan, table.index)).mask(
                lambda cells, rows=rows: rows & cells.isna(), 1.0
            )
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
    blank = pd.Series(np.nan, table.index)
    partial_credit = table["model"].isin(["GPCM", "PCM", "RSM"])
    common = table.get("slope", blank) * np.where(partial_credit, int(number or 1), 1)
    return common.where(table["model"] != "NRM", table.get(f"slope{number}", blank).fillna(0.0))
