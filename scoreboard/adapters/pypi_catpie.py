"""catpie's `estimateTheta`, on the items that each person was given."""

import catpie
import numpy as np

from pyirtbridge import ItemBank
from scoreboard.adapters import logistic_items

METHODS = {"ml": "ML", "map": "BM", "eap": "EAP", "wle": "WL"}


def scorer(bank: ItemBank, codes: np.ndarray, method: str) -> tuple[np.ndarray, np.ndarray]:
    items = [tuple(item) for item in logistic_items(bank).tolist()]
    prior = {"priorPar": (bank.prior.mean, bank.prior.sd)} if method in ("map", "eap") else {}
    theta, se = np.full((2, len(codes)), np.nan)
    for person, row in enumerate(codes):
        if given := np.flatnonzero(row >= 0).tolist():
            answers = row[given].tolist()
            theta[person], se[person] = catpie.estimateTheta(items, given, answers, METHODS[method], **prior)
    return theta, se
