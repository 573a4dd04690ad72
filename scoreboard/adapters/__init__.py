"""Each adapter is an example of a scorer for `conform`: a function, an engine or a command."""

import numpy as np

from pyirtbridge import ItemBank, Normal
from pyirtbridge.validation import bank_table


def logistic_items(bank: ItemBank) -> np.ndarray:
    """A row (a, b, c, d) for each dichotomous item, with D folded into a."""
    table = bank_table(bank, Normal())
    return np.column_stack([table["D"] * table["a"], table["b"], table["c"], table["d"]])
