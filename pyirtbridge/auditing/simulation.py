"""The sampling distribution by simulation. All estimators score the same answers."""

from collections.abc import Callable, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass, replace
from functools import lru_cache
from math import ceil
from typing import Any, NamedTuple

import numpy as np

from pyirtbridge import parallel
from pyirtbridge.arrays import Floats, Ints
from pyirtbridge.auditing.points import Points, Population
from pyirtbridge.auditing.tally import ALL, N_FEATURES, Criteria, Tally, add_simulated
from pyirtbridge.auditing.theory import on_answers
from pyirtbridge.cat import Design, Proctor, administer
from pyirtbridge.items import ItemBank
from pyirtbridge.likelihood import WIDTH
from pyirtbridge.progress import progress
from pyirtbridge.responses import Patterns
from pyirtbridge.scoring import Estimator

# (bank, patterns, true θ) -> θ, SE and status
Scorer = Callable[[ItemBank, Patterns, Floats], Sequence[Any]]

FEWEST_FOR_POPULATION = 100  # replications at a point; with fewer, a bias would outlast the mean over many points

_BLOCK_CELLS = 2**20
_BLOCK_PEOPLE = 20_000
_BLOCK_TESTS = 4_000
_CACHED_CELLS = 2**16


def by_estimator(estimator: Estimator, bank: ItemBank, patterns: Patterns, theta: Floats) -> Sequence[Any]:
    return estimator.estimate(bank, patterns)[:3]


def by_design(design: Design, estimator: Estimator, bank: ItemBank, patterns: Patterns, theta: Floats) -> Sequence[Any]:
    return design.estimate(bank, patterns, estimator)[:3]


def by_formula(estimator: Estimator, bank: ItemBank, patterns: Patterns, theta: Floats) -> Sequence[Any]:
    """The formulas on each test's items, posing as an estimate so that they are averaged as estimates are."""
    bias, se, _ = on_answers(bank, patterns, theta, estimator)
    return theta + bias, se, np.zeros(len(theta), dtype=np.int8)


def allocate(points: Points, population: Population, n_table: int, replications: int) -> Ints:
    """The replications at each point. The population's own points share about a tenth of the table's."""
    counts, weights = np.full(len(points.theta), replications), population.weights
    if len(points.theta) > n_table:
        budget = max(n_table * replications / 10, min(replications, 500) / float(weights @ weights))
        counts[population.places] = np.maximum(np.ceil(weights * budget), FEWEST_FOR_POPULATION)
    return counts


class Outcome(NamedTuple):
    """What a block of replications found."""

    first_point: int
    products: Floats  # [estimator, point from the first, feature, feature]
    missed_content: int  # adaptive tests that missed their content shares


@dataclass(frozen=True)
class Experiment:
    """What a block of replications needs. It is sent to other processes."""

    bank: ItemBank
    true_bank: ItemBank
    design: Design | None
    scorers: Sequence[Scorer]
    points: Points
    criteria: Criteria
    ends: Ints  # of each point's replications, when all are numbered in a row

    def __call__(self, task: tuple[range, np.random.SeedSequence]) -> Outcome:
        people, seed = task
        drawn_at = np.searchsorted(self.ends, np.arange(people.start, people.stop, people.step), side="right")
        theta, rng = self.points.theta[drawn_at], np.random.default_rng(seed)
        if self.design is None:
            patterns, missed = self._fixed(theta, rng), 0
        else:
            patterns, missed = self._adaptive(self.design, theta, rng)
        products = np.zeros((len(self.scorers), drawn_at[-1] - drawn_at[0] + 1, N_FEATURES, WIDTH))
        for scorer, own in zip(self.scorers, products, strict=True):
            add_simulated(
                scorer(self.bank, patterns, theta), drawn_at, self.points, self.criteria, np.zeros(WIDTH), own
            )
        return Outcome(drawn_at[0], products[..., :N_FEATURES], missed)

    def in_another_process(self, task: tuple[range, np.random.SeedSequence]) -> Outcome:
        return replace(self, bank=_first_copy(self.bank))(task)

    def _fixed(self, theta: Floats, rng: np.random.Generator) -> Patterns:
        """Runs of people share a θ, so its probabilities are computed once, as limits for 32 random bits."""
        bank, codes = self.true_bank, np.zeros((len(theta), len(self.bank)), dtype=np.int8)
        starts = np.flatnonzero(np.diff(theta, prepend=np.nan) != 0)
        above = bank.probabilities(theta[starts])[..., :0:-1].cumsum(axis=-1)  # P(X ≥ k), from the top down
        limits = np.minimum(above * 2**32, 2**32 - 1).astype(np.uint32).transpose(0, 2, 1).copy()
        for run, own in zip(np.split(codes, starts[1:]), limits, strict=True):
            for people in parallel.blocks(len(run), _CACHED_CELLS // len(bank) + 1):
                some = run[people]
                bits = rng.bit_generator.random_raw(some.size // 2 + 1).view(np.uint32)[: some.size]
                for limit in own:
                    some += (bits.reshape(some.shape) < limit).view(np.int8)
        return Patterns(codes)

    def _adaptive(self, design: Design, theta: Floats, rng: np.random.Generator) -> tuple[Patterns, int]:
        """The tests, and how many missed their content shares. The order is random, as exposure may be limited."""
        order = rng.permutation(len(theta))
        tests = administer(self.bank, design, theta[order], rng, self.true_bank)
        content = Proctor.of(self.bank, design).content
        missed = int((~content.met(tests.items, tests.given)).sum()) if content else 0
        return tests.patterns[np.argsort(order)], missed


@lru_cache(maxsize=2)
def _first_copy(bank: ItemBank) -> ItemBank:
    """A bank reaches another process without its tables. The first copy to arrive there keeps them."""
    return bank


def simulate(
    experiment: Experiment, rng: parallel.Seed, workers: int | None, executor: Executor | None
) -> tuple[Tally, int]:
    """The tally, and how many adaptive tests missed their content shares.

    The blocks, their seeds and the order of the sums are fixed, so it does not matter who runs them.
    """
    total, counts = int(experiment.ends[-1]), np.diff(experiment.ends, prepend=0)
    if experiment.design is None:
        size = min(_BLOCK_CELLS // len(experiment.bank) + 1, _BLOCK_PEOPLE)
        blocks = [range(total)[people] for people in parallel.blocks(total, size)]
    else:  # every block holds all abilities, since its people share the items' exposure
        stride = ceil(total / _BLOCK_TESTS)
        blocks = [range(start, total, stride) for start in range(stride)]
    tasks = list(zip(blocks, parallel.seeds(rng, len(blocks)), strict=True))
    work = experiment if executor is None else experiment.in_another_process
    products = np.zeros((len(experiment.scorers), len(counts), N_FEATURES, N_FEATURES))
    missed_content = 0
    with progress("Simulating", len(tasks)) as advance, np.errstate(over="ignore", invalid="ignore"):
        for first, part, missed in parallel.run(work, tasks, workers=workers, executor=executor):
            products[:, first : first + part.shape[1]] += part
            missed_content += missed
            advance(1)
        products /= counts[:, None, None]
        means = products[:, :, ALL]
        covariances = (products - means[..., None] * means[..., None, :]) / (counts - 1)[:, None, None]
    return Tally(means, np.nan_to_num(covariances)), missed_content
