"""Which items are on one scale because the same people answered them."""

import numpy as np

from pyirtbridge.arrays import Ints
from pyirtbridge.responses.patterns import Patterns


def first_answered(patterns: Patterns) -> Ints:
    """One item that each person answered; any item for someone with no answers."""
    items = np.broadcast_to(patterns.items, patterns.codes.shape)
    return items[np.arange(len(items)), (patterns.codes >= 0).argmax(axis=1)]


def linked_by(patterns: Patterns, sets: Ints) -> Ints:
    """Each item's set, by number, after joining the sets of any two items that one of these people answered."""
    own = sets[first_answered(patterns)]
    theirs = np.broadcast_to(sets[patterns.items], patterns.codes.shape)
    people, places = np.nonzero((patterns.codes >= 0) & (theirs != own[:, None]))
    if not len(people):
        return sets

    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    edges = coo_array((np.ones(len(people), dtype=bool), (own[people], theirs[people, places])), shape=(len(sets),) * 2)
    return connected_components(edges, directed=False)[1][sets]
