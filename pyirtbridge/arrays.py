"""Array types, and checks on the numbers that users pass."""

from collections.abc import Callable
from math import inf
from numbers import Real
from typing import Any, Generic, TypeVar

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from pyirtbridge.errors import InputError

Floats = NDArray[np.floating[Any]]
Ints = NDArray[np.integer[Any]]
Flags = NDArray[np.bool_]
Value = TypeVar("Value")


class cached_property(Generic[Value]):
    """As in functools, whose version in Python 3.11 holds one lock for all instances, and so stalls threads."""

    def __init__(self, compute: Callable[[Any], Value]) -> None:
        self.compute, self.__doc__ = compute, compute.__doc__

    def __get__(self, instance: Any, owner: Any = None) -> Value:
        if instance is None:
            return self  # type: ignore[return-value]
        value = vars(instance)[self.compute.__name__] = self.compute(instance)
        return value


def frozen(array: NDArray[Any]) -> NDArray[Any]:
    array.flags.writeable = False
    return array


def as_numbers(name: str, values: ArrayLike) -> Floats:
    try:
        if np.ma.isMaskedArray(values):
            return np.ma.filled(np.ma.array(values, dtype=float, copy=True), np.nan)
        return np.array(values, dtype=float)
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} must hold numbers: {error}.") from None


def finite(name: str, values: ArrayLike) -> Floats:
    """A read-only copy of a number or a vector of numbers, all finite."""
    array = as_numbers(name, values)
    if array.ndim > 1:
        raise InputError(f"{name} has the shape {array.shape}. Give one number or a vector: models are unidimensional.")
    if not np.isfinite(array).all():
        position = int(np.argmin(np.isfinite(array)))
        place = f" at position {position}" if array.ndim else ""
        raise InputError(f"{name} is {array.flat[position]}{place}. Give finite numbers.")
    return frozen(array)


def in_order(name: str, values: Any, labels: pd.Index, owners: str = "people") -> Any:
    """The values of a Series go to the people with its labels. They go by position if either side only counts rows.

    `owners` says what the labels stand for, where that is not people.
    """
    if not isinstance(values, pd.Series) or values.index.equals(labels):
        return values
    values_count, owners_count = (index.equals(pd.RangeIndex(len(index))) for index in (values.index, labels))
    lacking = labels[~labels.isin(values.index)]
    # A longer count from 0 would also hold the numbers of people who are counted from 1.
    if values.index.is_unique and not len(lacking) and (not values_count or len(values) == len(labels)):
        return values.loc[labels]
    if values_count or owners_count:
        return values
    fault = f"has none for {lacking.tolist()[0]!r}" if len(lacking) else "repeats some"
    raise InputError(
        f"{name} is matched to the {owners} by its labels, but {fault}. "
        "Give each label once, of the same type, or pass an array in row order."
    )


def is_number(value: Any) -> bool:
    """Whether this is one finite number. A truth value is none."""
    return isinstance(value, Real) and not isinstance(value, bool) and -inf < float(value) < inf


def require(name: str, value: Any, fits: bool, wanted: str) -> Any:
    """The value, if it fits; else an error that says what is wanted."""
    if not fits:
        raise InputError(f"{name} is {value.item() if isinstance(value, np.generic) else value!r}. Give {wanted}.")
    return value


def refuse_unused(circumstance: str, **options: Any) -> None:
    """Refuse the first of these options that is not None, since none can take effect in this circumstance."""
    for name, value in options.items():
        if value is not None:
            flag = "seed" if name == "rng" else name.replace("_", "-")
            raise InputError(f"{name} (--{flag}) has no effect {circumstance}. Leave it out.")


def whole(name: str, value: Any, least: int = 1, most: float = inf) -> int:
    fits = is_number(value) and least <= value <= most and value % 1 == 0
    limits = f"from {least} to {most:,}" if most < inf else f"from {least}"
    return int(require(name, value, fits, f"a whole number {limits}"))


def positive(name: str, value: Any) -> float:
    return float(require(name, value, is_number(value) and value > 0, "a number above 0"))


def share(name: str, value: Any) -> float:
    return float(require(name, value, is_number(value) and 0 < value < 1, "a share between 0 and 1, not a percentage"))


def number_text(value: float) -> str:
    """The shortest text that reads back as exactly this number."""
    return repr(float(value)).removesuffix(".0")
