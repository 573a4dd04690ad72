"""girth's `ability_*` functions. They give no SE."""

import girth
import numpy as np
from scipy.stats import norm

from pyirtbridge import ItemBank
from scoreboard.adapters import logistic_items

WITHOUT_GUESSING = {"ml": girth.ability_mle, "map": girth.ability_map, "eap": girth.ability_eap}
WITH_GUESSING = {"ml": girth.ability_3pl_mle, "map": girth.ability_3pl_map, "eap": girth.ability_3pl_eap}


def scorer(bank: ItemBank, codes: np.ndarray, method: str) -> np.ndarray:
    a, b, c, _ = logistic_items(bank).T
    answers = girth.tag_missing_data(codes.T, [0, 1])
    prior = {} if method == "ml" else {"options": {"distribution": norm(bank.prior.mean, bank.prior.sd).pdf}}
    if c.any():
        return np.atleast_1d(WITH_GUESSING[method](answers, b, a, c, **prior))
    return WITHOUT_GUESSING[method](answers, b, a, **prior)
