"""The whole sampling distribution: every pattern is scored once, and weighted by its probability at each θ."""

from collections.abc import Sequence
from math import prod
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from pyirtbridge import parallel
from pyirtbridge.arrays import Flags, Floats, Ints
from pyirtbridge.auditing.points import Points
from pyirtbridge.auditing.tally import ALL, ERROR, FINITE, N_FEATURES, SQUARE, Criteria, Tally, add_weighted
from pyirtbridge.items import Cumulative, ItemBank
from pyirtbridge.likelihood import aligned_zeros, chunked, sum_score_likelihood
from pyirtbridge.progress import progress
from pyirtbridge.responses import Patterns
from pyirtbridge.scoring import Estimator

_BLOCK_CELLS = 2**21  # patterns × points
_BLOCK_PATTERNS = 2**14


class Enumeration(NamedTuple):
    bank: ItemBank  # scores the patterns
    true_bank: ItemBank  # gives their probabilities
    estimators: Sequence[Estimator]
    points: Points
    criteria: Criteria


def count_patterns(bank: ItemBank) -> int:
    return prod(bank.n_categories.tolist())


def _reversed(bank: ItemBank, estimators: Sequence[Estimator]) -> Flags:
    """The items to reverse in the sum that stands for a pattern: the test's own if it is scored by sums."""
    return (
        bank.reversed_in_sum if any(estimator.traits.uses_sum_score for estimator in estimators) else bank.reverse_keyed
    )


def sum_score_suffices(bank: ItemBank, estimators: Sequence[Estimator]) -> bool:
    """Whether patterns with one sum score get one estimate from each of these estimators."""
    if not all(estimator.traits.uses_likelihood for estimator in estimators):
        return False
    steps = np.diff(bank.slopes, axis=1) * np.where(_reversed(bank, estimators), -1, 1)[:, None]
    rasch_family = (
        np.allclose(steps[~np.isnan(steps)], steps[0, 0], rtol=1e-12, atol=0)
        and not bank.has_asymptotes
        and not any(part.family is Cumulative and part.n_categories > 2 for part in bank.parts)
    )
    return rasch_family or all(estimator.traits.uses_sum_score for estimator in estimators)


def over_patterns(job: Enumeration, workers: int | None) -> Tally:
    """A block fixes the first items' answers and runs through the others', so its probabilities factorise."""
    bank, points = job.bank, job.points
    p, counts = np.moveaxis(job.true_bank.probabilities(points.theta), 0, -1), bank.n_categories
    most = min(_BLOCK_CELLS // len(points.theta), _BLOCK_PATTERNS)
    split = min(int((np.cumprod(counts[::-1], dtype=float) > most).sum()), len(bank) - 1)
    tails = _patterns(counts[split:], np.arange(counts[split:].prod()))
    chance: Floats = np.ones((1, len(points.theta)))
    for item in range(split, len(bank)):
        chance = (chance[:, None] * p[item, : counts[item]]).reshape(-1, len(points.theta))
    chance = chunked(chance, 0.0)

    def work(number: int) -> Floats:
        head = _patterns(counts[:split], np.array([number]))
        codes = np.hstack([head.repeat(len(tails), axis=0), tails])
        return _sums(job, codes, chance) * p[np.arange(split), head[0]].prod(axis=0)

    heads, sums = range(counts[:split].prod()), np.zeros(())
    with progress("Scoring every pattern", len(heads)) as advance:
        for part in parallel.run(work, heads, workers=workers):
            sums = sums + part
            advance(1)
    return _tally(sums, points)


def over_sum_scores(job: Enumeration, workers: int | None) -> Tally:
    """One pattern stands for each sum score, whose probability comes from the Lord-Wingersky recursion."""
    bank, points, reverse = job.bank, job.points, _reversed(job.bank, job.estimators)
    chance, tops = chunked(sum_score_likelihood(job.true_bank, points.theta, reverse), 0.0), bank.n_categories - 1

    def work(scores: slice) -> Floats:
        earned = np.clip(np.arange(scores.start, scores.stop)[:, None] - (np.cumsum(tops) - tops), 0, tops)
        codes = np.where(reverse, tops - earned, earned)
        return _sums(job, codes, chance[scores])

    blocks = parallel.blocks(len(chance), _BLOCK_CELLS // len(bank) + 1)
    return _tally(sum(parallel.run(work, blocks, workers=workers), np.zeros(())), points)


def _patterns(counts: Ints, numbers: Ints) -> NDArray[np.int8]:
    """The patterns with these numbers, the last item changing fastest."""
    places = counts.prod() // np.cumprod(counts)
    return (numbers[:, None] // places % counts).astype(np.int8)


def _sums(job: Enumeration, codes: Ints, chance: Floats) -> Floats:
    bank, _, estimators, points, criteria = job
    patterns, sums = Patterns(codes), aligned_zeros(len(estimators), N_FEATURES, chance.shape[1])
    for estimator, own in zip(estimators, sums, strict=True):
        add_weighted(estimator.estimate(bank, patterns)[:3], chance, points, criteria, np.empty(N_FEATURES), own)
    return sums[..., : len(points.theta)]


def _tally(sums: Floats, points: Points) -> Tally:
    """Move the errors' origin from 0 to each true θ."""
    theta = points.theta
    sums[:, ALL] = 1
    sums[:, SQUARE] += theta * (theta * sums[:, FINITE] - 2 * sums[:, ERROR])
    sums[:, ERROR] -= theta * sums[:, FINITE]
    return Tally(sums.transpose(0, 2, 1))
