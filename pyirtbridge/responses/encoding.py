"""From users' cells to categories counted from 0."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from pyirtbridge.arrays import Floats, Ints
from pyirtbridge.jit import inner, kernel
from pyirtbridge.responses.patterns import BLANK

INVALID = -2
_R_MISSING = -(2**31)  # how R's integer NA arrives through reticulate or rpy2


def numbers(cells: Any) -> np.ndarray:
    """A NumPy or pandas array as numbers, with NaN for a blank and −inf for what is no number."""
    if not isinstance(cells, np.ndarray):
        cells = cells.to_numpy(np.float64, na_value=np.nan) if cells.dtype.kind in "biuf" else np.asarray(cells)
    cells = cells.astype(cells.dtype.newbyteorder("="), copy=False)
    if cells.dtype == np.int32 and cells.min(initial=0) == _R_MISSING:
        return np.where(cells == _R_MISSING, np.nan, cells)
    if cells.dtype.kind in "iu" or cells.dtype in (np.float32, np.float64):
        return cells
    if cells.dtype.kind in "bf":
        return cells.astype(np.float64)
    codes, distinct = pd.factorize(cells.ravel().astype(object))
    return np.array([*map(_number, distinct), np.nan])[codes].reshape(cells.shape)


def _number(cell: Any) -> float:
    try:
        return float(cell) if str(cell).strip() else np.nan
    except (TypeError, ValueError):
        return -np.inf


def column_cells(column: pd.Series) -> Any:
    """A column's own array, without a copy."""
    return column.to_numpy() if isinstance(column.dtype, np.dtype) else column.array


@inner
def _code(value: float, first: int, n_categories: int) -> np.int8:
    category = value - first
    valid = (category >= 0) & (category < n_categories)
    code = np.int8(category if valid else 0)
    return np.int8(code if valid & (code == category) else BLANK if category != category else INVALID)


@kernel
def encode_rows(values: Floats, first: Ints, n_categories: Ints, codes: NDArray[np.int8]) -> None:
    """Fill in [person, item]."""
    for person in range(values.shape[0]):
        for k in range(values.shape[1]):
            codes[person, k] = _code(values[person, k], first[k], n_categories[k])


def encode_column(cells: Any, first: int, n_categories: int, codes: NDArray[np.int8]) -> None:
    if isinstance(cells, pd.arrays.IntegerArray | pd.arrays.FloatingArray):
        import pyarrow  # it shows the values under the mask, whereas pandas fills each blank in a slow loop

        values = np.frombuffer(pyarrow.array(cells).buffers()[1], cells.dtype.numpy_dtype, len(cells))
        _encode_column(values, first, n_categories, codes)
        codes |= cells.isna().view(np.int8) * np.int8(BLANK)
    else:
        _encode_column(numbers(cells), first, n_categories, codes)


@kernel
def _encode_column(values: Floats, first: int, n_categories: int, codes: NDArray[np.int8]) -> None:
    for person in range(len(values)):
        codes[person] = _code(values[person], first, n_categories)
