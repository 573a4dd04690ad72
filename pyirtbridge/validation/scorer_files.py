"""The two files that a scorer in any language is given. docs/conform.md states their columns."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from pyirtbridge.arrays import Ints
from pyirtbridge.items import MODELS, PARAMETER, Dichotomous, ItemBank, column_order
from pyirtbridge.priors import Normal
from pyirtbridge.responses import first_categories

_DECIMALS = 12  # they hide the rounding of the conversion from logits


def bank_table(bank: ItemBank, prior: Normal) -> pd.DataFrame:
    """The items in threshold form, with nothing left to a default and without their attributes."""
    table = bank.to_frame("threshold")
    parameters = {name: table[name].to_numpy() for name in table.columns if PARAMETER.fullmatch(name)}
    if (dichotomous := np.array([isinstance(MODELS[name], Dichotomous) for name in bank.models])).any():
        parameters |= {"c": np.where(dichotomous, bank.lower, np.nan), "d": np.where(dichotomous, bank.upper, np.nan)}
    return pd.DataFrame(
        {
            "item": bank.names,
            "model": ["1PL" if name == "Rasch" else name for name in bank.models],
            "categories": bank.n_categories,
            "first_category": first_categories(bank),
            **{name: parameters[name].round(_DECIMALS) + 0.0 for name in sorted(parameters, key=column_order)},
            "prior_mean": prior.mean,
            "prior_sd": prior.sd,
            "prior": str(prior),  # last, so that a reader that splits its comma loses nothing
        }
    )


def bank_text(bank: ItemBank, prior: Normal) -> str:
    return bank.remember(("scorer's file", prior), lambda: _csv(bank_table(bank, prior)))


def answers_text(bank: ItemBank, codes: Ints, people: Sequence[str], columns: Sequence[str]) -> str:
    """The answers in the bank's own coding, with the items in the order of `columns`."""
    order = bank.locate(list(columns))
    cells = np.where(codes < 0, "", (codes + first_categories(bank)).astype(str))[:, order]
    return _csv(pd.DataFrame(np.column_stack([people, cells]), columns=["id", *columns], dtype=object))


def _csv(table: pd.DataFrame) -> str:
    return table.to_csv(index=False, lineterminator="\n")
