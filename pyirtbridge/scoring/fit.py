"""Person fit: how likely each pattern is, beside the patterns that the model expects at that ability."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, Unpack

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from pyirtbridge.arguments import checked
from pyirtbridge.arrays import Floats
from pyirtbridge.items import Curves, ItemBank, Quantity
from pyirtbridge.likelihood import Status, rows_of, sum_at
from pyirtbridge.priors import Normal
from pyirtbridge.responses import Patterns
from pyirtbridge.scoring.api import answers_for, each_block, per_person, per_row
from pyirtbridge.scoring.estimator import Estimator, as_estimator
from pyirtbridge.scoring.methods import equation_of
from pyirtbridge.scoring.options import EstimatorKeywords


@checked
def person_fit(
    bank: ItemBank,
    responses: Any,
    method: Estimator | str = "ml",
    *,
    theta: ArrayLike | None = None,
    first_category: ArrayLike | None = None,
    workers: int | None = None,
    **options: Unpack[EstimatorKeywords],
) -> pd.DataFrame:
    """Each person's `theta`, `lz` and `lz_star`. Values well below 0 mark unlikely patterns.

    lz = (l − E[l]) / √Var[l] (Drasgow, Levine and Williams, 1985) is too narrow when θ is estimated. With
    C = Cov[l, l′] and r the term that the estimator adds to l′, Snijders' (2001) correction is
    lz* = (l − E[l] + r·C/I) / √(Var[l] − C²/I). For polytomous items this is Sinharay's (2016) form.

    θ is estimated by `method`, or passed as `theta` if that method gave it. lz* needs a root of the equation of ML,
    MAP or WLE, so it is NaN for other methods and for a clipped or adjusted θ. The options are those of `score`.
    Both are NaN where θ is infinite. R: lz is the Zh of mirt's personfit.
    """
    estimator = as_estimator(method, **options).for_bank(bank)
    answers = answers_for(estimator, bank, responses, first_category)
    bank, estimator = answers.bank, estimator.for_people(answers.index)
    given = None if theta is None else per_row("theta", theta, answers)

    def work(patterns: Patterns, people: slice) -> Sequence[np.ndarray]:
        own = estimator.for_rows(people)
        estimates = own.estimate(bank, patterns)
        at = estimates.theta if given is None else given[people]
        with np.errstate(invalid="ignore", divide="ignore"):
            lz, lz_star = _statistics(bank, patterns, at, own)
        return at, lz, np.where(np.isin(estimates.status, (Status.CLIPPED, Status.ADJUSTED)), np.nan, lz_star)

    columns = dict(zip(("theta", "lz", "lz_star"), each_block(answers, work, workers), strict=True))
    return per_person(columns, answers, estimator)


def _statistics(bank: ItemBank, patterns: Patterns, theta: Floats, estimator: Estimator) -> tuple[Floats, Floats]:
    rows = rows_of(bank, patterns)

    def summed(quantity: Quantity) -> Floats:
        return sum_at(bank, quantity, patterns, rows, theta)

    deviation, variance = summed(_centred_log_p), summed(_variance)
    if not estimator.traits.solves_score_equation:
        return deviation / np.sqrt(variance), np.full(len(theta), np.nan)
    covariance, information = summed(_covariance), summed("information")
    term: Floats | float = 0.0
    if isinstance(estimator.prior, Normal):
        term = (estimator.prior.mean - theta) / estimator.prior.sd**2
    elif numerator := equation_of(estimator.method, estimator.prior).penalty_numerator:
        term = summed(numerator) / (2 * information)
    corrected_variance = variance - covariance**2 / information
    # It vanishes where θ alone fixes l, as with one item or identical ones.
    corrected_variance[corrected_variance < 1e-6 * variance] = np.nan
    return deviation / np.sqrt(variance), (deviation + term * covariance / information) / np.sqrt(corrected_variance)


def _centred_log_p(curves: Curves) -> Floats:
    return curves.log_p - (curves.p * curves.log_p).sum(axis=0)


def _variance(curves: Curves) -> Floats:
    return (curves.p * _centred_log_p(curves) ** 2).sum(axis=0)


def _covariance(curves: Curves) -> Floats:
    return (curves.p * _centred_log_p(curves) * curves.score).sum(axis=0)
