"""Person fit: how likely each pattern is, beside the patterns that the model expects at that ability."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from pyirtbridge.arguments import checked
from pyirtbridge.arrays import Floats
from pyirtbridge.errors import choose
from pyirtbridge.items import ItemBank
from pyirtbridge.items.families import Curves, Quantity
from pyirtbridge.priors import Normal, Prior
from pyirtbridge.scoring.answers import align
from pyirtbridge.scoring.api import each_block, per_person, per_row
from pyirtbridge.scoring.estimators import estimate
from pyirtbridge.scoring.modes import Equation
from pyirtbridge.scoring.panels import sum_at
from pyirtbridge.scoring.patterns import Patterns
from pyirtbridge.scoring.settings import METHODS, Settings, resolve
from pyirtbridge.scoring.tables import rows_of

_SOLVES_AN_EQUATION = ("ml", "map", "wle")


@checked
def person_fit(
    bank: ItemBank,
    responses: Any,
    method: str = "ml",
    *,
    theta: ArrayLike | None = None,
    prior: Prior | str | None = None,
    first_category: ArrayLike | None = None,
    workers: int | None = None,
) -> pd.DataFrame:
    """Each person's `theta`, `lz` and `lz_star`. Values well below 0 mark unlikely patterns.

    lz = (l − E[l]) / √Var[l] (Drasgow, Levine and Williams, 1985) is too narrow when θ is estimated. With
    C = Cov[l, l′] and r the term that the estimator adds to l′, Snijders' (2001) correction is
    lz* = (l − E[l] + r·C/I) / √(Var[l] − C²/I). For polytomous items this is Sinharay's (2016) form.

    θ is estimated by `method`, or passed as `theta` if that method gave it. lz* needs ML, MAP or WLE, and is NaN
    for the others. Both are NaN where θ is infinite. R: lz is the Zh of mirt's personfit.
    """
    settings = resolve(bank, choose("method", method, METHODS), prior=prior)
    answers = align(bank, responses, first_category)
    settings = settings.for_people(answers.index)
    given = None if theta is None else per_row("theta", theta, answers)

    def work(patterns: Patterns, people: slice) -> Sequence[np.ndarray]:
        own = settings.of(people)
        at = estimate(bank, patterns, own).theta if given is None else given[people]
        with np.errstate(invalid="ignore", divide="ignore"):
            return at, *_statistics(bank, patterns, at, own)

    columns = dict(zip(("theta", "lz", "lz_star"), each_block(answers, work, workers), strict=True))
    return per_person(columns, answers, settings)


def _statistics(bank: ItemBank, patterns: Patterns, theta: Floats, settings: Settings) -> tuple[Floats, Floats]:
    rows = rows_of(bank, patterns)

    def summed(quantity: Quantity) -> Floats:
        return sum_at(bank, quantity, patterns, rows, theta)

    surprise, variance = summed(_surprise), summed(_variance)
    if settings.method not in _SOLVES_AN_EQUATION:
        return surprise / np.sqrt(variance), np.full(len(theta), np.nan)
    covariance, information = summed(_covariance), summed("information")
    term: Floats | float = 0.0
    if isinstance(settings.prior, Normal):
        term = (settings.prior.mean - theta) / settings.prior.sd**2
    elif numerator := Equation.of(settings.method, settings.prior).numerator:
        term = summed(numerator) / (2 * information)
    left = variance - covariance**2 / information
    left[left < 1e-6 * variance] = np.nan  # θ alone fixes l, as with one item or identical ones
    return surprise / np.sqrt(variance), (surprise + term * covariance / information) / np.sqrt(left)


def _surprise(curves: Curves) -> Floats:
    return curves.log_p - (curves.p * curves.log_p).sum(axis=0)


def _variance(curves: Curves) -> Floats:
    return (curves.p * _surprise(curves) ** 2).sum(axis=0)


def _covariance(curves: Curves) -> Floats:
    return (curves.p * _surprise(curves) * curves.score).sum(axis=0)
