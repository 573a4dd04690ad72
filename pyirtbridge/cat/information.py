"""Every item's information at many θ, from Chebyshev series that are computed once for a bank."""

from typing import NamedTuple

import numpy as np

from pyirtbridge.arrays import Flags, Floats
from pyirtbridge.items import ItemBank
from pyirtbridge.jit import kernel
from pyirtbridge.likelihood import (
    LOBATTO,
    WIDTH,
    aligned_zeros,
    check_size,
    chunked,
    load,
    panels_of,
    splat,
    store,
    sweep,
)

_TOLERANCE = 1e-10  # of an item's information, as a share of the most informative item's


class _Series(NamedTuple):
    edges: Floats
    terms: Floats  # [panel, chunk of items, Chebyshev term, item]
    accurate: Flags  # for each panel


def _information_series(bank: ItemBank) -> _Series:
    panels = panels_of(bank).split(2)
    nodes = panels.nodes()
    check_size(bank, nodes.size // 2)
    values = np.empty((len(bank), *nodes.shape))
    for items, curves in sweep(bank, nodes.ravel()):
        values[items] = curves.information.reshape(-1, *nodes.shape)
    series = values @ LOBATTO.to_series
    error = np.abs(series[..., -2:]).sum(axis=-1).max(axis=0)
    by_chunk = chunked(series.transpose(1, 2, 0), 0.0).reshape(len(panels), WIDTH, -1, WIDTH).swapaxes(1, 2)
    terms = aligned_zeros(*by_chunk.shape)
    terms[:] = by_chunk
    return _Series(panels.edges, terms, error <= _TOLERANCE * values.max(axis=0).min(axis=1))


def item_information(bank: ItemBank, theta: Floats) -> Floats:
    """`bank.item_information(theta)`, interpolated wherever that is accurate, which is 20 times faster."""
    series = bank.remember("item information", lambda: _information_series(bank))
    flat, inaccurate = np.empty(len(theta) * len(bank) + WIDTH), np.empty(len(theta), dtype=bool)
    _interpolate(*series, theta, len(bank), flat, inaccurate)
    values = flat[:-WIDTH].reshape(len(theta), len(bank))
    if inaccurate.any():
        values[inaccurate] = bank.item_information(theta[inaccurate])
    return values


@kernel
def _interpolate(
    edges: Floats, terms: Floats, accurate: Flags, theta: Floats, n_items: int, flat: Floats, inaccurate: Flags
) -> None:
    """A row's last chunk spills into the next row, which is written after it."""
    basis = np.ones(WIDTH)
    for person in range(len(theta)):
        at, panel = theta[person], 0
        for k in range(1, len(edges) - 1):
            panel += edges[np.uintp(k)] <= at
        inaccurate[person] = not (edges[0] <= at <= edges[-1] and accurate[panel])
        basis[1] = x = 2 * (at - edges[panel]) / (edges[panel + 1] - edges[panel]) - 1
        for k in range(2, WIDTH):
            basis[k] = 2 * x * basis[k - 1] - basis[k - 2]
        for chunk in range(terms.shape[1]):
            values = splat(0.0)
            for k in range(WIDTH):
                values = values + basis[k] * load(terms, ((panel * terms.shape[1] + chunk) * WIDTH + k) * WIDTH)
            store(flat, person * n_items + chunk * WIDTH, max(values, 0.0))
