"""The search for an EAP grid alone, where the items, the prior and the scale are not in doubt."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from pyirtbridge.arrays import Floats, Ints
from pyirtbridge.explanation import grids
from pyirtbridge.explanation.reported import ARITHMETIC
from pyirtbridge.explanation.subsample import evenly, pattern_likelihood
from pyirtbridge.items import ItemBank
from pyirtbridge.priors import Normal

_PEOPLE = 40  # of each test, all along the scale
_FEWEST_SCORES = 15  # with fewer, one of thousands of grids could fit by chance
_LEAST_SHARE = 0.8
_KEPT = 3


class PosteriorMeans(NamedTuple):
    """Another program's EAP on one test. `codes` count from 0, with −1 for a blank."""

    bank: ItemBank
    codes: Ints
    prior: Normal
    theta: Floats


def fitting_grids(tests: Iterable[PosteriorMeans], rounding: float) -> list[grids.CandidateGrid]:
    """The few grids of the catalogue that reproduce most scores, the best first.

    A test counts for a grid only if that reproduces nearly all of it: the program may be wrong on the others.
    """
    catalogue, precision = grids.catalogue(False), rounding + ARITHMETIC
    matched, total_gap = np.zeros((2, len(catalogue)))
    for bank, codes, prior, theta in tests:
        usable = np.flatnonzero(np.isfinite(theta) & (codes >= 0).any(axis=1))
        people = evenly(usable[np.unique(theta[usable], return_index=True)[1]], _PEOPLE)
        means = grids.posteriors(pattern_likelihood(bank, codes[people]), grids.whole_catalogue(False), prior)[0]
        gaps = np.abs(means - theta[people])
        near = gaps <= precision
        near &= near.sum(axis=1, keepdims=True) >= _LEAST_SHARE * len(people)
        matched += near.sum(axis=1)
        total_gap += np.where(near, gaps, 0).sum(axis=1)
    # Among grids that match equally many, the nearest comes first, in steps of a factor 2, and then the plainest.
    nearness = np.round(np.log2(total_gap / np.maximum(matched, 1) + ARITHMETIC))
    best = np.lexsort([grids.complexities(False), nearness, -matched])[:_KEPT]
    return [catalogue[k] for k in best if matched[k] >= _FEWEST_SCORES]
