"""The few values of θ at which an item's curves are computed, however fine the grid.

The grid must resolve the narrowest posterior, so its nodes multiply as items are added. One item's curves stay as
smooth as they were. They are computed at Chebyshev knots, and only each person's sum of them is carried to the grid.
"""

from collections.abc import Iterator

import numpy as np

from pyirtbridge import parallel
from pyirtbridge.arrays import Floats, Ints
from pyirtbridge.likelihood import WIDTH

_EXPONENT = 15.0  # an interpolated log P is right to about exp(−this)
_COUNTS = WIDTH * np.array([2, 3, 4, 5, 6, 8, 12, 16, 24, 32])
_CELLS = 2**16  # evaluated at once, so that temporaries stay in the cache


class Knots:
    """Sets of knots over a grid, each known by its count. The largest is the grid itself."""

    def __init__(self, nodes: Floats, fineness: float) -> None:
        self._nodes, self._exponent = nodes, _EXPONENT * fineness
        self._centre, self._reach = (nodes.max() + nodes.min()) / 2, np.ptp(nodes) / 2
        self._counts = np.append(_COUNTS[len(nodes) > _COUNTS], len(nodes))
        self._interpolations: dict[int, Floats] = {}

    def runs(self, steepness: Floats, n_categories: int) -> Iterator[tuple[int, Ints]]:
        """Each count, and the places of a few items that need it. `steepness` is the range of their logits' slopes.

        A curve has no pole within π/steepness of the real line, which sets the rate at which its series converges.
        """
        with np.errstate(divide="ignore"):
            needed = self._exponent / np.arcsinh(np.pi / (steepness * self._reach))
        counts = self._counts[np.searchsorted(self._counts[:-1], needed)]
        for count in np.unique(counts).tolist():
            places = np.flatnonzero(counts == count)
            for some in parallel.blocks(len(places), max(_CELLS // (count * n_categories), 1)):
                yield count, places[some]

    def theta(self, count: int) -> Floats:
        return self._nodes if count == len(self._nodes) else self._centre + self._reach * np.cos(_angles(count))

    def to_grid(self, curves: Floats) -> Floats:
        """Curves [any, knot] as [any, node]."""
        count = curves.shape[1]
        return curves if count == len(self._nodes) else curves @ self._interpolation(count)

    def from_grid(self, masses: Floats, count: int) -> Floats:
        """Masses [any, node] as masses [any, knot], some negative, that give any smooth curve the same sum."""
        return np.ascontiguousarray(masses if count == len(self._nodes) else masses @ self._interpolation(count).T)

    def _interpolation(self, count: int) -> Floats:
        """As [knot, node]."""
        if count not in self._interpolations:
            degrees = np.arange(count)
            to_series = np.cos(np.outer(_angles(count), degrees)) * np.where(degrees, 2, 1) / count
            angles = np.arccos(((self._nodes - self._centre) / self._reach).clip(-1, 1))
            self._interpolations[count] = to_series @ np.cos(np.outer(degrees, angles))
        return self._interpolations[count]


def _angles(count: int) -> Floats:
    return np.pi * (np.arange(count) + 0.5) / count
