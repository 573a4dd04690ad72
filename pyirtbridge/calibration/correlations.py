"""A weighted correlation for each item, summed up a block of answers at a time."""

import numpy as np

from pyirtbridge.arrays import Floats, Ints


class ItemCorrelations:
    def __init__(self, n_items: int) -> None:
        self._sums = np.zeros((6, n_items))

    def add(self, item: Ints, x: Floats, y: Floats, weights: Floats) -> None:
        """Each array has an entry for each answer."""
        for total, term in zip(self._sums, (np.ones_like(x), x, y, x * x, y * y, x * y), strict=True):
            total += np.bincount(item, weights * term, len(total))

    @property
    def people(self) -> Floats:
        return self._sums[0]

    @property
    def values(self) -> Floats:
        """NaN where either variable is constant."""
        with np.errstate(divide="ignore", invalid="ignore"):
            x, y, xx, yy, xy = self._sums[1:] / self._sums[0]
            return (xy - x * y) / np.sqrt((xx - x * x) * (yy - y * y))
