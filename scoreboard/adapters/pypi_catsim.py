"""catsim's `NumericalSearchEstimator` and `irt.see`, on the items that each person was given."""

import catsim
import numpy as np
from catsim.estimation import NumericalSearchEstimator

from pyirtbridge import ItemBank
from pyirtbridge.validation import Unsupported
from scoreboard.adapters import logistic_items


def scorer(bank: ItemBank, codes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    items = logistic_items(bank)
    if (items[:, 0] < 0).any():
        raise Unsupported("catsim requires positive slopes")
    pool = catsim.ItemBank(items)
    estimator = NumericalSearchEstimator(dodd=False)  # Dodd's rule is a step of an adaptive test, and not ML
    theta, se = np.full((2, len(codes)), np.nan)
    for person, row in enumerate(codes):
        if given := np.flatnonzero(row >= 0).tolist():
            answers = (row[given] == 1).tolist()
            theta[person] = estimator.estimate(
                item_bank=pool, administered_items=given, response_vector=answers, est_theta=0.0
            )
        if np.isfinite(theta[person]):
            se[person] = catsim.irt.see(theta[person], items[given])
    return theta, se
