"""The sum score: its distribution at each θ, and the posterior of θ given it."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from pyirtbridge.arguments import checked
from pyirtbridge.arrays import Flags, Floats, Ints
from pyirtbridge.errors import InputError
from pyirtbridge.items import ItemBank
from pyirtbridge.jit import kernel
from pyirtbridge.priors import Prior
from pyirtbridge.scoring.answers import lowest_codes
from pyirtbridge.scoring.lanes import WIDTH, load, splat, store
from pyirtbridge.scoring.patterns import Patterns
from pyirtbridge.scoring.posterior import prior_nodes
from pyirtbridge.scoring.quadrature import Quadrature
from pyirtbridge.scoring.settings import Pair, Settings, checked_scale, resolve
from pyirtbridge.scoring.tables import category_curves, chunked, layout_of


class Posteriors(NamedTuple):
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
    return (points * (patterns.codes >= 0)).sum(axis=1)


def sum_score_likelihood(bank: ItemBank, theta: Floats, reverse: Flags) -> Floats:
    """P(sum score | θ) as [sum score, θ], by the recursion of Lord and Wingersky (1984)."""
    p = category_curves(bank, "p", chunked(theta, 0.0))
    likelihood = np.empty((int((bank.n_categories - 1).sum()) + 1, p.shape[1]))
    convolve(p, layout_of(bank).first, np.array(bank.n_categories), np.array(reverse), likelihood)
    return likelihood[:, : len(theta)]


@kernel
def convolve(p: Floats, first: Ints, n_categories: Ints, reverse: np.ndarray, likelihood: Floats) -> None:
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


def posteriors(bank: ItemBank, settings: Settings) -> Posteriors:
    prior = settings.prior
    if prior is None or prior.n_people is not None:
        raise InputError("A sum-score table needs one prior for everyone. Give one, or use method eap.")

    def build() -> Posteriors:
        nodes, log_weights = prior_nodes(bank, prior, settings.quadrature)
        with np.errstate(divide="ignore", invalid="ignore"):
            log_joint = np.log(sum_score_likelihood(bank, nodes, bank.reversed_in_sum)) + log_weights
            top = log_joint.max(axis=1, keepdims=True)
            joint = np.exp(log_joint - top)
        mass = joint.sum(axis=1)
        theta = joint @ nodes / mass
        variance = (joint * (nodes - theta[:, None]) ** 2).sum(axis=1) / mass
        return Posteriors(theta, np.sqrt(variance), np.nan_to_num(mass) * np.exp(top[:, 0]))

    return bank.remember(("sum scores", prior, settings.quadrature), build)


@checked
def sum_score_table(
    bank: ItemBank,
    *,
    prior: Prior | str | None = None,
    quadrature: Quadrature | str | None = None,
    like: str | None = None,
    first_category: ArrayLike | None = None,
    scale: Pair | None = None,
) -> pd.DataFrame:
    """For each sum score: the EAP (`theta`), the posterior SD (`se`), and its `probability` under the prior.

    The bank's `reverse` says which items are reversed. Sum scores count each item from its `first_category` (the
    bank's, else 0), so four items coded 1 to 5 run from 4 to 20. The other options are those of `score`, which
    applies this table with method="eap_sum". R: mirt's fscores(method="EAPsum", full.scores=FALSE).
    """
    settings = resolve(bank, "eap_sum", prior=prior, quadrature=quadrature, like=like)
    (mean, sd), table = checked_scale(scale), posteriors(bank, settings)
    sums = np.arange(len(table.theta)) + lowest_codes(bank, first_category).sum()
    result = pd.DataFrame(
        {
            "sum_score": sums,
            "theta": mean + sd * table.theta,
            "se": sd * table.se,
            "probability": table.probability,
        }
    )
    result.attrs["settings"] = settings.described() | ({} if scale is None else {"scale": (mean, sd)})
    return result
