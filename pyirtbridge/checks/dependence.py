"""Yen's (1984) Q3: the correlation of two items' residuals, among the people who answered both.

One item's pairs are computed at a time, and only the strongest are kept, so no matrix of items by items is held.
"""

from collections.abc import Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from pyirtbridge import parallel
from pyirtbridge.arrays import Floats, Ints
from pyirtbridge.checks.significance import FEWEST_PEOPLE, critical_z
from pyirtbridge.jit import kernel

MOST_PAIRS = 5000  # that are kept, which are all those of 100 items
LARGE = 0.2  # above the mean Q3
BINS = np.linspace(-1, 1, 201)

_TASKS = 32
_FIRST, _SECOND, _N, _Q3, _SE = range(5)


class Dependence(NamedTuple):
    pairs: pd.DataFrame  # first, second, n, q3, adjusted, z, flagged; the largest z first
    n_pairs: int
    mean: float
    histogram: Ints  # of every pair, in `BINS`


class _Lists(NamedTuple):
    """A sparse matrix by rows or by columns."""

    starts: Ints
    indices: Ints
    values: Floats

    @classmethod
    def of(cls, matrix: Any) -> "_Lists":
        return cls(matrix.indptr.astype(np.int64), matrix.indices.astype(np.int32, copy=False), matrix.data)


def dependence(residuals: Any, names: Sequence[str], workers: int | None) -> Dependence:
    """`residuals` is a sparse [person, item], with each person's items in order."""
    work = partial(_some_items, _Lists.of(residuals), _Lists.of(residuals.tocsc()))
    tasks = [range(first, len(names), _TASKS) for first in range(min(_TASKS, len(names)))]
    strongest, histograms, totals = zip(*parallel.run(work, tasks, workers=workers), strict=True)
    first, second, n, q3, se = _strongest(np.concatenate(strongest)).T
    histogram, labels = np.sum(histograms, axis=0), np.array(names, dtype=object)
    n_pairs = int(histogram.sum())
    mean = sum(totals) / n_pairs if n_pairs else np.nan
    adjusted, z = q3 - mean, q3 / se
    pairs = pd.DataFrame({"first": labels[first.astype(int)], "second": labels[second.astype(int)], "n": n.astype(int)})
    pairs = pairs.assign(q3=q3, adjusted=adjusted, z=z, flagged=(adjusted > LARGE) & (z > critical_z(n_pairs)))
    return Dependence(pairs.sort_values("z", ascending=False, ignore_index=True), n_pairs, mean, histogram)


def _some_items(by_person: _Lists, by_item: _Lists, items: range) -> tuple[Floats, Ints, float]:
    n_items = len(by_item.starts) - 1
    sums, partners, found = np.zeros((n_items, 8)), np.empty(n_items, np.int32), np.empty((n_items, 5))
    histogram, total, kept, held = np.zeros(len(BINS) - 1, np.int64), 0.0, list[Floats](), 0
    for item in items:
        pairs = found[: _pairs_of(item, by_person, by_item, sums, partners, found, histogram)].copy()
        kept.append(pairs)
        total, held = total + pairs[:, _Q3].sum(), held + len(pairs)
        if held > 10 * MOST_PAIRS:
            kept, held = [_strongest(np.concatenate(kept))], MOST_PAIRS
    return _strongest(np.concatenate(kept)), histogram, total


def _strongest(pairs: Floats) -> Floats:
    if len(pairs) <= MOST_PAIRS:
        return pairs
    return pairs[np.argpartition(-pairs[:, _Q3] / pairs[:, _SE], MOST_PAIRS)[:MOST_PAIRS]]


@kernel
def _pairs_of(
    item: int, by_person: _Lists, by_item: _Lists, sums: Floats, partners: Ints, found: Floats, histogram: Ints
) -> int:
    """Fill in the item's pairs with earlier items, and count them. `sums` is all zeros before and after.

    The SE is that of the sum of the residuals' products, so that one person's two surprises make no evidence, and
    at least 1/√n.
    """
    n_partners = count = 0
    for entry in range(by_item.starts[item], by_item.starts[item + 1]):
        person, x = by_item.indices[entry], by_item.values[entry]
        for k in range(np.uintp(by_person.starts[person]), np.uintp(by_person.starts[person + 1])):
            other, y = np.uintp(by_person.indices[k]), by_person.values[k]
            if other >= np.uintp(item):
                break
            if sums[other, 0] == 0:
                partners[n_partners], n_partners = other, n_partners + 1
            sums[other, 0] += 1
            sums[other, 1] += x
            sums[other, 2] += y
            sums[other, 3] += x * x
            sums[other, 4] += y * y
            sums[other, 5] += x * y
            sums[other, 6] += (x * y) ** 2
    for partner in partners[:n_partners]:
        own = sums[partner]
        n = own[0]
        of_x, of_y = own[3] - own[1] ** 2 / n, own[4] - own[2] ** 2 / n
        if n >= FEWEST_PEOPLE and of_x > 1e-12 * own[3] and of_y > 1e-12 * own[4]:
            scale = np.sqrt(of_x * of_y)
            q3 = (own[5] - own[1] * own[2] / n) / scale
            found[count, _FIRST], found[count, _SECOND], found[count, _N] = partner, item, n
            found[count, _Q3], found[count, _SE] = q3, max(np.sqrt(own[6]) / scale, n**-0.5)
            histogram[min(max(int((q3 + 1) / 2 * len(histogram)), 0), len(histogram) - 1)] += 1
            count += 1
        own[:] = 0
    return count
