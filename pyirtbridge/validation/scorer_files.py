"""The two files that a scorer in any language is given, and the one that it writes."""

import csv
import io
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from pyirtbridge.arrays import Ints
from pyirtbridge.errors import listed
from pyirtbridge.io import PERSON_COLUMNS, cells, first_named
from pyirtbridge.items import MODELS, PARAMETER, Dichotomous, ItemBank, column_order
from pyirtbridge.priors import Normal
from pyirtbridge.responses import first_categories
from pyirtbridge.validation.engine import MalformedOutput

_DECIMALS = 12  # they hide the rounding of the conversion from logits


def bank_table(bank: ItemBank, prior: Normal) -> pd.DataFrame:
    """The items in threshold form, with nothing left to a default and without their attributes."""
    table, given = bank.to_frame("threshold", D=1), bank.to_frame().reindex(columns=["D", "b", "t1"])
    parameters = {name: table[name].to_numpy() for name in table.columns if PARAMETER.fullmatch(name)}
    if "D" in parameters:  # each item keeps its own
        parameters["D"] = parameters["D"] * given["D"].fillna(1).to_numpy()
        parameters["a"] = parameters["a"] / parameters["D"]
    if "t1" in parameters:  # and its own location, where the conversion has centred the steps
        shift = (table["b"] - given["b"]).where(given["t1"].notna()).fillna(0).to_numpy()
        parameters |= {name: values + shift for name, values in parameters.items() if name.startswith("t")}
        parameters["b"] = parameters["b"] - shift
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
    return bank.remember(
        ("scorer's file", prior), lambda: bank_table(bank, prior).to_csv(index=False, lineterminator="\n")
    )


def answers_text(bank: ItemBank, codes: Ints, people: Sequence[str], columns: Sequence[str]) -> str:
    """The answers in the bank's own coding, with the items in the order of `columns`."""
    order = bank.locate(list(columns))
    answers = np.where(codes < 0, "", (codes + first_categories(bank)).astype(str))[:, order]
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows([["id", *columns], *np.column_stack([people, answers]).tolist()])
    return text.getvalue()


def returned_scores(path: Path, people: Sequence[str]) -> dict[str, list[float]]:
    """The columns `theta` and perhaps `se` of a scorer's file, in the order of the people.

    The file is held to its stated form, where `read_scores` would see through much, because it is under test.
    """
    if not path.is_file():
        raise MalformedOutput("It ended without writing the score file.")
    try:
        lines = csv.reader(path.read_text("utf-8-sig", "replace").splitlines(), skipinitialspace=True)
        header, *rows = [row for row in lines if row] or [[]]
    except csv.Error as error:
        raise MalformedOutput(f"The score file is not CSV: {error}.") from None
    person, theta, se = (first_named(names, header) for names in (PERSON_COLUMNS, ["theta"], ["se"]))
    if person is None or theta is None:
        raise MalformedOutput(f"The score file begins {','.join(header)[:80]!r}. It must begin with id,theta,se.")
    if uneven := [row for row in rows if len(row) != len(header)]:
        raise MalformedOutput(f"The row {','.join(uneven[0])[:80]!r} does not have the header's {len(header)} fields.")
    by_id = {row[person].strip(): row for row in rows}
    if lacking := [name for name in people if name not in by_id]:
        raise MalformedOutput(f"The score file has no row for {listed(lacking)}.")
    if len(rows) != len(people):
        raise MalformedOutput(f"The score file has {len(rows):,} rows for {len(people):,} people.")
    columns = {"theta": theta} if se is None else {"theta": theta, "se": se}
    return {name: [_number(by_id[each][k].strip(), name, each) for each in people] for name, k in columns.items()}


def _number(cell: str, column: str, person: str) -> float:
    if (value := np.nan if cells.is_blank(cell) else cells.number(cell)) is None:
        raise MalformedOutput(f"The {column} of {person!r} is {cell[:40]!r}. It must be a number, inf, -inf or empty.")
    return value
