"""Points of each person's posterior: the ends of an interval, or random draws."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from pyirtbridge import parallel
from pyirtbridge.arguments import checked
from pyirtbridge.arrays import Floats, share, whole
from pyirtbridge.items import ItemBank
from pyirtbridge.likelihood import Pair, Quadrature, quantiles, rows_of
from pyirtbridge.priors import Prior
from pyirtbridge.responses import Answers, Patterns
from pyirtbridge.scoring.api import answers_for, each_block, per_person
from pyirtbridge.scoring.estimator import Estimator
from pyirtbridge.scoring.options import checked_scale

MOST_DRAWS = 10_000


@checked
def posterior_interval(
    bank: ItemBank,
    responses: Any,
    *,
    level: float = 0.95,
    prior: Prior | str | None = None,
    quadrature: Quadrature | str | None = None,
    first_category: ArrayLike | None = None,
    scale: Pair | None = None,
    workers: int | None = None,
) -> pd.DataFrame:
    """Each person's equal-tailed credible interval, as `lower` and `upper`; NaN for a row with no answers.

    Under a histogram or a quadrature the ends are nodes. The other options are those of `score`.
    """
    level = share("level", level)
    estimator = Estimator(prior=prior, quadrature=quadrature).for_bank(bank)
    answers = answers_for(estimator, bank, responses, first_category)
    probabilities = np.broadcast_to([(1 - level) / 2, (1 + level) / 2], (len(answers), 2))
    return _quantiles(answers, estimator, ["lower", "upper"], probabilities, scale, workers)


@checked
def plausible_values(
    bank: ItemBank,
    responses: Any,
    *,
    n: int = 5,
    rng: parallel.Seed = None,
    prior: Prior | str | None = None,
    quadrature: Quadrature | str | None = None,
    first_category: ArrayLike | None = None,
    scale: Pair | None = None,
    workers: int | None = None,
) -> pd.DataFrame:
    """`n` independent draws from each person's posterior (Mislevy, 1991), as `pv1`, `pv2`, ...

    They invert the posterior's own distribution function, with no normal approximation. For a latent regression,
    pass each person's conditional mean in the prior. A row with no answers is NaN. One Generator passed for
    consecutive parts of a file gives the draws of the whole. R: mirt's fscores(plausible.draws=n).
    """
    n = whole("The number of plausible values", n, 1, MOST_DRAWS)
    estimator = Estimator(prior=prior, quadrature=quadrature).for_bank(bank)
    answers = answers_for(estimator, bank, responses, first_category)
    probabilities = parallel.generator(rng).random((len(answers), n))
    return _quantiles(answers, estimator, [f"pv{k + 1}" for k in range(n)], probabilities, scale, workers)


def _quantiles(
    answers: Answers,
    estimator: Estimator,
    names: list[str],
    probabilities: Floats,
    scale: Pair | None,
    workers: int | None,
) -> pd.DataFrame:
    bank, (mean, sd) = answers.bank, checked_scale(scale)
    estimator = estimator.for_people(answers.index)

    def work(patterns: Patterns, people: slice) -> Sequence[np.ndarray]:
        rows = rows_of(bank, patterns)
        assert estimator.prior is not None
        points = quantiles(bank, estimator.prior[people], estimator.quadrature, patterns, rows, probabilities[people])
        return list(np.where(rows.n_rows > 0, mean + sd * points.T, np.nan))

    return per_person(dict(zip(names, each_block(answers, work, workers), strict=True)), answers, estimator, scale)
