"""The constraint map: which parameters are fixed, and which are equal."""

from collections.abc import Iterable

import numpy as np

from pyirtbridge.arrays import Flags, Floats, Ints


def leaders_of(count: int, equal: list[Ints]) -> Ints:
    """For each parameter, the first of those that it equals, directly or through others."""
    leaders = np.arange(count)
    while unequal := [positions for positions in equal if np.ptp(leaders[positions])]:
        for positions in unequal:
            leaders[positions] = leaders[positions].min()
    return leaders


class Constraints:
    """The map between the values of all parameters and the free ones, x, that the optimiser moves.

    Args:
        start: every parameter's starting value, which a fixed one keeps.
        equal: sets of parameters, by position, that are one free parameter. Sets that overlap are one, and
            a set is either wholly fixed or wholly free.

    Attributes:
        estimated: whether each parameter is estimated, alone or together with others.
        shared: whether it is estimated together with others.
        index: its position in x, or −1 if it is fixed.
        first: for each entry of x, the first parameter that it sets.
        n_sharing: for each entry of x, how many parameters it sets.
    """

    def __init__(self, start: Floats, fixed: Flags, equal: Iterable[Ints] = ()) -> None:
        leaders = leaders_of(len(start), list(equal))
        self.start, self.estimated = start, ~fixed
        self.first, self._index, self.n_sharing = np.unique(leaders[~fixed], return_inverse=True, return_counts=True)
        self.index = np.full(len(start), -1)
        self.index[~fixed] = self._index
        self.shared = self.for_all(self.n_sharing > 1, False)

    def __len__(self) -> int:
        return len(self.first)

    def values(self, x: Floats) -> Floats:
        return self.for_all(x, self.start)

    def free(self, values: np.ndarray) -> np.ndarray:
        """From an entry for each parameter to one for each free parameter."""
        return values[self.first]

    def for_all(self, of_free: np.ndarray, of_fixed: Floats | float) -> np.ndarray:
        """From an entry for each free parameter to one for each parameter."""
        result = np.full(len(self.start), of_fixed, dtype=of_free.dtype)
        result[self.estimated] = of_free[self._index]
        return result

    def summed(self, derivatives: np.ndarray) -> Floats:
        """Derivatives by every parameter as derivatives by x."""
        return np.bincount(self._index, derivatives[self.estimated], len(self)).astype(float)

    def summed_matrix(self, matrix: Floats) -> Floats:
        """A matrix over the estimated parameters as one over x."""
        if not self.shared.any():
            return matrix
        cells = (self._index[:, None] * len(self) + self._index).ravel()
        return np.bincount(cells, matrix.ravel()).reshape(len(self), -1).astype(float)
