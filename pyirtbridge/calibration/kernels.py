"""The compiled sums over people: expected counts for the E-step, and the products behind standard errors."""

from typing import NamedTuple

import numpy as np

from pyirtbridge.arrays import Floats, Ints
from pyirtbridge.jit import inner, kernel
from pyirtbridge.likelihood import WIDTH, Grid, largest, load, splat, store, total, weigh

_NEGLIGIBLE = 1e-17  # a chunk of nodes with no larger posterior weight is skipped


class Scores(NamedTuple):
    """∂log P/∂parameter of every category, for the estimated parameters of its item."""

    values: Floats  # [entry, node]
    entry: Ints  # each category's first entry
    column: Ints  # the parameter of that entry; the next entry has the next one
    width: Ints  # its number of entries
    members: Ints  # the categories that a table row sums


class Lists(NamedTuple):
    """List k is values[starts[k] : starts[k + 1]], in ascending order."""

    starts: Ints
    values: Ints


@kernel
def tally(codes: Ints, items: Ints, weights: Floats, counts: Floats) -> None:
    """Add the people's weights to counts[item, category + 1]. Blanks go to column 0."""
    for person in range(len(codes)):
        own = min(person, len(items) - 1)
        for k in range(codes.shape[1]):
            counts[np.uintp(items[own, k]), np.uintp(codes[person, k] + 1)] += weights[person]


@kernel
def expect(
    grid: Grid,
    rows: Ints,
    counts: Ints,
    weights: Floats,
    table: Floats,
    log_likelihood: Floats,
    posteriors: Floats,
) -> None:
    """Add each weighted posterior to the person's rows of `table`, and to its last row, which is everyone's.

    Fills in each person's marginal log-likelihood, and their posterior if `posteriors` has rows.
    """
    n_nodes, n_rows = len(grid.nodes), table.shape[1]
    posterior = np.empty(n_nodes)
    for person in range(len(counts)):
        top = weigh(grid, rows, person, counts[person], posterior)
        masses = splat(0.0)
        for at in range(0, n_nodes, WIDTH):
            masses = masses + load(posterior, at)
        mass = total(masses)
        log_likelihood[person] = top + np.log(mass)
        for at in range(0, n_nodes, WIDTH):
            share = load(posterior, at) * (1 / mass)
            if len(posteriors):
                store(posteriors, person * n_nodes + at, share)
            if largest(share) > _NEGLIGIBLE:
                share, base = share * weights[person], at * n_rows
                for k in range(np.uintp(counts[person])):
                    cell = base + rows[np.uintp(person), k] * WIDTH
                    store(table, cell, load(table, cell) + share)
                cell = base + (n_rows - 1) * WIDTH
                store(table, cell, load(table, cell) + share)


@kernel
def ungroup(table: Floats, members: Ints, counts: Floats) -> None:
    """Add each row of a table to its categories in counts[category, node]."""
    for chunk in range(len(table)):
        for row in range(len(members)):
            share = load(table, (chunk * len(members) + row) * WIDTH)
            for k in range(members.shape[1]):
                cell = members[row, k] * counts.shape[1] + chunk * WIDTH
                store(counts, cell, load(counts, cell) + share)


@inner
def _dot(left: Floats, i: int, right: Floats, j: int) -> float:
    n_nodes, sums = left.shape[1], splat(0.0)
    for at in range(0, n_nodes, WIDTH):
        sums = sums + load(left, i * n_nodes + at) * load(right, j * n_nodes + at)
    return total(sums)


@kernel
def find_gradients(scores: Scores, rows: Lists, posteriors: Floats, columns: Ints, values: Floats) -> None:
    """List the gradient of each person's log-likelihood: the posterior mean of their answers' scores."""
    found = 0
    for person in range(len(posteriors)):
        for k in range(rows.starts[person], rows.starts[person + 1]):
            for member in range(scores.members.shape[1]):
                category = np.uintp(scores.members[rows.values[k], member])
                for parameter in range(scores.width[category]):
                    columns[np.uintp(found)] = scores.column[category] + parameter
                    values[np.uintp(found)] = _dot(
                        posteriors, person, scores.values, scores.entry[category] + parameter
                    )
                    found += 1


@kernel
def add_products(scores: Scores, rows: Lists, people: Lists, weighted: Floats, products: Floats) -> None:
    """Add Σ weight·E[score·score′] to the upper triangle. `rows` lists each person's rows, `people` each row's people.

    The posteriors of the people who share a row are summed by their later rows, and only then multiplied by the
    scores. So a person costs one addition for each pair of their rows, however many parameters those have.
    """
    n_nodes = weighted.shape[1]
    together, seen = np.zeros((len(scores.members), n_nodes)), np.zeros(len(scores.members), np.bool_)
    later, used = np.zeros((len(products), n_nodes)), np.zeros(len(products), np.bool_)
    for row in range(len(seen)):
        if people.starts[row] == people.starts[row + 1]:
            continue
        for place in range(people.starts[row], people.starts[row + 1]):
            person = people.values[place]
            end = start = rows.starts[person + 1]
            while start > rows.starts[person] and rows.values[np.uintp(start - 1)] >= row:
                start -= 1
                seen[np.uintp(rows.values[np.uintp(start)])] = True
            for at in range(0, n_nodes, WIDTH):
                share = load(weighted, person * n_nodes + at)
                if largest(share) > _NEGLIGIBLE:
                    for k in range(np.uintp(start), np.uintp(end)):
                        cell = rows.values[k] * n_nodes + at
                        store(together, cell, load(together, cell) + share)
        for other in range(row, len(seen)):
            if seen[other]:
                _move(scores, other, together, later, used)
                seen[other] = False
        for column in range(len(used)):
            if used[column]:
                for member in range(scores.members.shape[1]):
                    category = scores.members[row, member]
                    for parameter in range(scores.width[category]):
                        product = _dot(later, column, scores.values, scores.entry[category] + parameter)
                        products[scores.column[category] + parameter, column] += product
                for at in range(0, n_nodes, WIDTH):
                    store(later, column * n_nodes + at, splat(0.0))
                used[column] = False


@inner
def _move(scores: Scores, row: int, together: Floats, later: Floats, used: np.ndarray) -> None:
    """Empty one row of summed posteriors into its parameters' rows of `later`, times their scores."""
    n_nodes = later.shape[1]
    for at in range(0, n_nodes, WIDTH):
        share = load(together, row * n_nodes + at)
        store(together, row * n_nodes + at, splat(0.0))
        for member in range(scores.members.shape[1]):
            category = scores.members[row, member]
            for parameter in range(scores.width[category]):
                column = scores.column[category] + parameter
                score = load(scores.values, (scores.entry[category] + parameter) * n_nodes + at)
                store(later, column * n_nodes + at, load(later, column * n_nodes + at) + share * score)
                used[column] = True
