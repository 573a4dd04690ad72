"""The table from sum scores to θ."""

from __future__ import annotations

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from pyirtbridge.arguments import checked
from pyirtbridge.items import ItemBank
from pyirtbridge.likelihood import Pair, Quadrature, sum_score_posteriors
from pyirtbridge.priors import Prior
from pyirtbridge.responses import first_categories
from pyirtbridge.scoring.estimator import Estimator
from pyirtbridge.scoring.options import checked_scale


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
    estimator = Estimator("eap_sum", prior=prior, quadrature=quadrature, like=like).for_bank(bank)
    (mean, sd), table = checked_scale(scale), sum_score_posteriors(bank, estimator.prior, estimator.quadrature)
    sums = np.arange(len(table.theta)) + first_categories(bank, first_category).sum()
    result = pd.DataFrame(
        {
            "sum_score": sums,
            "theta": mean + sd * table.theta,
            "se": sd * table.se,
            "probability": table.probability,
        }
    )
    result.attrs["settings"] = estimator.described() | ({} if scale is None else {"scale": (mean, sd)})
    return result
