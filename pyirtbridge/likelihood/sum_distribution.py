"""The sum score, and its distribution at each θ."""

from typing import NamedTuple

import numpy as np

from pyirtbridge.arrays import Flags, Floats, Ints
from pyirtbridge.errors import InputError
from pyirtbridge.items import ItemBank
from pyirtbridge.jit import kernel
from pyirtbridge.likelihood.lanes import WIDTH, load, splat, store
from pyirtbridge.likelihood.posterior import prior_nodes
from pyirtbridge.likelihood.quadrature import Quadrature
from pyirtbridge.likelihood.tables import category_curves, chunked, row_index_of
from pyirtbridge.priors import Prior
from pyirtbridge.responses import Patterns


class SumScorePosteriors(NamedTuple):
    """One entry for each sum score, from 0."""

    theta: Floats
    se: Floats
    probability: Floats


def sum_scores(bank: ItemBank, patterns: Patterns, reverse: Flags) -> Ints:
    """Each row's sum of categories from 0, with the items that `reverse` marks reversed, and blanks left out."""
    points = np.where(
        reverse[patterns.items],
        (bank.n_categories - 1).astype(np.int8)[patterns.items] - patterns.codes,
        patterns.codes,
    )
    return np.where(patterns.codes >= 0, points, 0).sum(axis=1)


def sum_score_likelihood(bank: ItemBank, theta: Floats, reverse: Flags) -> Floats:
    """P(sum score | θ) as [sum score, θ], by the recursion of Lord and Wingersky (1984)."""
    p = category_curves(bank, "p", chunked(theta, 0.0))
    likelihood = np.empty((int((bank.n_categories - 1).sum()) + 1, p.shape[1]))
    _convolve(p, row_index_of(bank).first, np.array(bank.n_categories), np.array(reverse), likelihood)
    return likelihood[:, : len(theta)]


@kernel
def _convolve(p: Floats, first: Ints, n_categories: Ints, reverse: np.ndarray, likelihood: Floats) -> None:
    sums = np.empty((len(likelihood), WIDTH))
    for at in range(0, p.shape[1], WIDTH):
        store(sums, 0, splat(1.0))
        highest = 0
        for item in range(len(first)):
            top = n_categories[item] - 1
            for score in range(highest + top, -1, -1):
                chance = splat(0.0)
                for k in range(max(score - highest, 0), min(score, top) + 1):
                    row = first[item] + (top - k if reverse[item] else k)
                    chance = chance + load(sums, (score - k) * WIDTH) * load(p, row * p.shape[1] + at)
                store(sums, score * WIDTH, chance)
            highest += top
        for score in range(highest + 1):
            store(likelihood, score * p.shape[1] + at, load(sums, score * WIDTH))


def sum_score_posteriors(bank: ItemBank, prior: Prior | None, quadrature: Quadrature | None) -> SumScorePosteriors:
    """The posterior of θ given each sum score on the whole bank."""
    if prior is None or prior.n_people is not None:
        raise InputError("A sum-score table needs one prior for everyone. Give one, or use method eap.")

    def build() -> SumScorePosteriors:
        nodes, log_weights = prior_nodes(bank, prior, quadrature)
        with np.errstate(divide="ignore", invalid="ignore"):
            log_joint = np.log(sum_score_likelihood(bank, nodes, bank.reversed_in_sum)) + log_weights
            top = log_joint.max(axis=1, keepdims=True)
            joint = np.exp(log_joint - top)
        mass = joint.sum(axis=1)
        theta = joint @ nodes / mass
        variance = (joint * (nodes - theta[:, None]) ** 2).sum(axis=1) / mass
        return SumScorePosteriors(theta, np.sqrt(variance), np.nan_to_num(mass) * np.exp(top[:, 0]))

    return bank.remember(("sum scores", prior, quadrature), build)


def own_sum_score_moments(
    bank: ItemBank, prior: Prior, quadrature: Quadrature | None, patterns: Patterns
) -> tuple[Floats, Floats]:
    """The posterior mean and SD given the sum score, with each person's own items taken as a fixed test."""

    def grid() -> tuple[Floats, Floats, Floats]:
        nodes, log_weights = prior_nodes(bank, prior, quadrature)
        nodes = chunked(nodes, 0.0)
        return nodes, chunked(np.exp(log_weights), 0.0), category_curves(bank, "p", nodes)

    nodes, weights, p = bank.remember(("sum score grid", prior, quadrature), grid)
    first, reverse, answered = row_index_of(bank).first, np.array(bank.reversed_in_sum), patterns.codes >= 0
    moments, powers = np.empty((len(patterns), 3)), weights * nodes ** np.arange(3)[:, None]
    likelihood = np.empty((answered.sum(axis=1).max(initial=0) * (bank.n_categories.max() - 1) + 1, len(nodes)))
    rows = np.broadcast_to(patterns.items, answered.shape)
    for person, total in enumerate(sum_scores(bank, patterns, reverse)):
        items = rows[person, answered[person]]
        _convolve(p, first[items], bank.n_categories[items], reverse[items], likelihood)
        moments[person] = powers @ likelihood[total]
    mean, square = np.where(answered.any(axis=1), moments[:, 1:].T / moments[:, 0], np.nan)
    return mean, np.sqrt(square - mean**2)
