"""Array types, and checks on the numbers that users pass."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from pyirtbridge.errors import InputError

Floats = NDArray[np.floating[Any]]
Ints = NDArray[np.integer[Any]]
Flags = NDArray[np.bool_]


def frozen(array: NDArray[Any]) -> NDArray[Any]:
    array.flags.writeable = False
    return array


def finite(name: str, values: ArrayLike) -> Floats:
    """A read-only copy of a number or a vector of numbers, all finite."""
    try:
        array = np.array(values, dtype=float)
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} must hold numbers: {error}.") from None
    if array.ndim > 1:
        raise InputError(f"{name} has the shape {array.shape}. Give one number or a vector: models are unidimensional.")
    if not np.isfinite(array).all():
        position = int(np.argmin(np.isfinite(array)))
        place = f" at position {position}" if array.ndim else ""
        raise InputError(f"{name} is {array.flat[position]}{place}. Give finite numbers.")
    return frozen(array)


def number_text(value: float) -> str:
    """The shortest text that reads back as exactly this number."""
    return repr(float(value)).removesuffix(".0")
