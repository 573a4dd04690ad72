"""A bank's curves as tables, so that a person's curve is a sum of table rows and kernels never see a model.

A table is [chunk, row, 16]: sixteen values of θ to a chunk. Neighbouring items are summed in advance, so a row
stands for one combination of answers and blanks in a group of items.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from pyirtbridge.arrays import Floats, Ints
from pyirtbridge.errors import InputError
from pyirtbridge.items import Curves, ItemBank, Quantity
from pyirtbridge.jit import inner, kernel
from pyirtbridge.likelihood.lanes import WIDTH, aligned_zeros, load, splat, store
from pyirtbridge.parallel import blocks
from pyirtbridge.responses import Patterns

LARGEST_TABLE = 2**31  # bytes

NO_TABLE: Floats = np.empty((0, 0, WIDTH))  # has no chunks, for a kernel's table that is not needed
_CELLS = 2**15  # evaluated at once, so that temporaries stay in the cache
_SLAB = 64  # groups of items
_TILE_PEOPLE, _TILE_CELLS = 256, 2**19
_COMBINATIONS = ((120, 81), (1000, 36), (4000, 9))  # the most rows to a group, by the most items in the bank


class RowIndex(NamedTuple):
    """An answer adds (code + 1)·stride[item] to the row start[item], which the items of a group share."""

    start: Ints
    stride: Ints
    first: Ints  # where each item's categories begin in the list of all categories, counted from 1
    members: Ints  # [row, item of the group]: the categories that a row sums, with 0 for none


class Rows(NamedTuple):
    """Each person's table rows: the first n_rows[person] of rows[person]."""

    rows: Ints
    n_rows: Ints
    n_answered: Ints

    def of(self, people: Any) -> "Rows":
        return Rows(*(array[people] for array in self))


def row_index_of(bank: ItemBank) -> RowIndex:
    return bank.remember("row index", lambda: _index_rows(bank.n_categories))


def _index_rows(n_categories: Ints) -> RowIndex:
    most = next((rows for items, rows in _COMBINATIONS if len(n_categories) <= items), 1)
    start, stride, slot = (np.zeros(len(n_categories), dtype=np.int32) for _ in range(3))
    base, size, place = 0, 1, 0
    for item, count in enumerate(n_categories.tolist()):
        if place and size * (count + 1) > most:
            base, size, place = base + size, 1, 0
        start[item], stride[item], slot[item] = base, size, place
        size, place = size * (count + 1), place + 1

    first = np.cumsum(n_categories) - n_categories + 1
    sizes = np.append(start, base + size)[np.searchsorted(start, start, side="right")] - start
    items = np.repeat(np.arange(len(start)), sizes)
    offsets = np.arange(len(items)) - np.repeat(np.cumsum(sizes) - sizes, sizes)
    states = offsets // stride[items] % (n_categories[items] + 1)
    members = np.zeros((base + size, slot.max() + 1), dtype=np.int32)
    members[start[items] + offsets, slot[items]] = np.where(states, first[items] + states - 1, 0)
    return RowIndex(start, stride, first, members)


def rows_of(bank: ItemBank, patterns: Patterns) -> Rows:
    index = row_index_of(bank)
    people, width = patterns.codes.shape
    if len(patterns.items) == 1:  # one row for each run of items from the same group
        starts = index.start[patterns.items[0]]
        width = int(np.count_nonzero(starts[1:] != starts[:-1])) + 1
    rows = Rows(np.empty((people, width), np.int32), np.empty(people, np.int32), np.empty(people, np.int64))
    _find_rows(patterns.codes, patterns.items, index.start, index.stride, *rows)
    return rows


@kernel
def _find_rows(codes: Ints, items: Ints, start: Ints, stride: Ints, rows: Ints, count: Ints, answered: Ints) -> None:
    width, n_runs = codes.shape[1], 0
    steps, running = np.empty(width, np.int32), np.empty(width, np.int32)
    bases, ends = np.empty(width, np.int32), np.empty(width, np.uint32)
    for person in range(len(codes)):
        if person < len(items):  # items that all people share are laid out once
            n_runs, base = 0, -1
            for k in range(width):
                item = np.uintp(items[person, k])
                n_runs, base = n_runs + (start[item] != base), start[item]
                steps[k], bases[np.uintp(n_runs - 1)], ends[np.uintp(n_runs - 1)] = stride[item], base, k
        offset = before = found = given = 0
        for k in range(width):
            given += codes[person, k] >= 0
        for k in range(width):
            offset += (codes[person, k] + 1) * steps[k]
            running[k] = offset
        for run in range(n_runs):
            offset = running[ends[np.uintp(run)]]
            rows[person, np.uintp(found)] = bases[np.uintp(run)] + offset - before
            found, before = found + (offset > before), offset  # a group left blank needs no row
        count[person], answered[person] = found, given


@inner
def _add_rows(curve: Any, table: Floats, chunk: int, rows: Ints, person: int, start: int, stop: int) -> Any:
    base = chunk * table.shape[1]
    for k in range(np.uintp(start), np.uintp(stop)):
        curve = curve + load(table, (base + rows[np.uintp(person), k]) * WIDTH)
    return curve


@inner
def sum_rows(table: Floats, chunk: int, rows: Ints, person: int, count: int) -> Any:
    """A person's curve on one chunk, as lanes."""
    return _add_rows(splat(0.0), table, chunk, rows, person, 0, count)


@inner
def sum_rows_of_tile(
    table: Floats, chunk: int, rows: Ints, counts: Ints, people: Any, tile: Floats, column: int
) -> None:
    """`sum_rows` for some people, into tile[person, column:]. All take a slab of the table while it is cached."""
    for start in range(0, rows.shape[1], _SLAB):
        for person in people:
            at, stop = person * tile.shape[1] + column, min(start + _SLAB, counts[person])
            store(tile, at, _add_rows(load(tile, at) if start else splat(0.0), table, chunk, rows, person, start, stop))


@inner
def of_person(values: Floats, person: int) -> float:
    """From one number for all, or one for each person."""
    return values[min(person, len(values) - 1)]


def tile_for(n_people: int, width: int) -> Floats:
    """Room for the sums of the people who are summed together."""
    return np.zeros((max(min(n_people, _TILE_PEOPLE, _TILE_CELLS // width), 1), width))


def chunked(values: Floats, padding: float = np.nan) -> Floats:
    """The last axis, padded to whole chunks."""
    filler = np.full((*values.shape[:-1], -values.shape[-1] % WIDTH), padding)
    return np.concatenate([values, filler], axis=-1)


def sweep(bank: ItemBank, theta: Floats) -> Iterator[tuple[Ints, Curves]]:
    """The curves of all items at every θ, [category, item, θ], a few items at a time."""
    for part in bank.parts:
        for block in blocks(len(part.items), max(_CELLS // (len(theta) * part.n_categories), 1)):
            yield part.items[block], bank.curves(part, theta[None], part.items[block, None])


def check_size(bank: ItemBank, n_nodes: int) -> None:
    if n_nodes * len(row_index_of(bank).members) * 8 > LARGEST_TABLE:
        raise InputError(
            f"{len(bank):,} items on {n_nodes:,} values of θ would need a table of over "
            f"{LARGEST_TABLE / 2**30:g} GB. Check the bank for a slope that is far too steep and the prior for "
            "an SD near 0, use fewer quadrature nodes, or score with only the items that were given."
        )


def category_curves(bank: ItemBank, quantity: Quantity, theta: Floats) -> Floats:
    """A quantity for every category of every item, as [category, θ]. Row 0 is the blank's zeros."""
    check_size(bank, len(theta))
    first = row_index_of(bank).first
    values = np.zeros((bank.n_categories.sum() + 1, len(theta)))
    for items, curves in sweep(bank, theta):
        values[first[items] + np.arange(len(curves.slopes))[:, None]] = curves.get(quantity)
    return values


def tabulate(bank: ItemBank, curves: Floats) -> Floats:
    """The table of some `category_curves`, whose columns fill whole chunks."""
    members = row_index_of(bank).members
    table = aligned_zeros(curves.shape[1] // WIDTH, len(members), WIDTH)
    _sum_groups(np.ascontiguousarray(curves), members, table)
    return table


@kernel
def _sum_groups(curves: Floats, members: Ints, table: Floats) -> None:
    for chunk in range(len(table)):
        for row in range(len(members)):
            curve = splat(0.0)
            for k in range(members.shape[1]):
                curve = curve + load(curves, members[row, k] * curves.shape[1] + chunk * WIDTH)
            store(table, (chunk * len(members) + row) * WIDTH, curve)


def exact_sum(bank: ItemBank, quantity: Quantity, patterns: Patterns, theta: Floats) -> Floats:
    """A quantity summed over each person's answers at their own θ, from the formulas and not from a table."""
    sums = np.empty(len(patterns))
    for block in blocks(len(patterns), max(_CELLS // (patterns.codes.shape[1] + 1), 1)):
        some = patterns[block]
        sums[block] = bank.evaluate(quantity, theta[block, None], some.items, some.codes).sum(axis=1)
    return sums
