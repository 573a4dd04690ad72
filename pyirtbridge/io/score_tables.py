"""Another program's scores: whose they are, and how they were rounded."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd

from pyirtbridge.arrays import Floats, Ints
from pyirtbridge.errors import InputError, listed
from pyirtbridge.likelihood import Pair
from pyirtbridge.reporting import counted, person_ids

COARSEST_ROUNDING = 0.05  # that can be judged, on the θ scale: that of one decimal, or of whole T scores
NO_ROW = -1

_ROUND_ANYWAY = 3  # scores that may be round without rounding: two bounds, and the prior's mean
_MOST_DECIMALS = 9


@dataclass(frozen=True, eq=False)
class MatchedScores:
    """θ and its SE for each person of the responses, with NaN for what the program does not give."""

    theta: Floats
    se: Floats | None  # None if the scores have no column of SEs
    rounding: Pair  # of θ and of the SE: half a unit of the last digit
    source: str | None = None
    left_over: int = 0  # scores of people who are not in the responses


@dataclass(frozen=True, eq=False)
class ScoreTable:
    """Scores in their own order.

    Attributes:
        table: `theta`, `se` if there are SEs, and any other columns.
        index_holds: people's "ids"; "row numbers" that the source gives, and that could also be ids; or "nothing".
        printed_rounding: of θ and of the SE, as the digits of a file show it.
        unnamed_ids: the column of the ids, if its name does not say that it holds them.
    """

    table: pd.DataFrame
    index_holds: Literal["ids", "row numbers", "nothing"]
    source: str | None = None
    program: str | None = None
    printed_rounding: Pair = (0.0, 0.0)
    unnamed_ids: str | None = None

    def for_people(self, people: pd.Index) -> MatchedScores:
        """The scores in the order of the responses."""
        rows = self.rows_of(people)

        def column(name: str) -> Floats:
            return np.where(rows == NO_ROW, np.nan, self.table[name].to_numpy()[rows])

        theta = column("theta")
        se = column("se") if "se" in self.table else None
        theta_rounding, se_rounding = map(max, self.printed_rounding, roundings(theta, se))
        left_over = len(self.table) - len(np.unique(rows[rows != NO_ROW]))
        return MatchedScores(theta, se, (theta_rounding, se_rounding), self.source, left_over)

    def rows_of(self, people: pd.Index) -> Ints:
        """Each person's row, or `NO_ROW`: by id where both sides have ids, and otherwise by position."""
        people = person_ids(people)
        theirs, ours = person_ids(self.table.index).map(str), people.map(str)
        if theirs.equals(ours):
            return np.arange(len(people))
        same_people = len(theirs) == len(ours) and theirs.is_unique and ours.isin(theirs).all()
        if self.index_holds == "ids" and (same_people or not counts_rows(people)):
            return self._rows_by_id(theirs, ours)
        if len(theirs) != len(ours):
            raise InputError(
                f"{self.source or 'The scores'}: there are {counted(len(theirs), 'score')} for "
                f"{counted(len(ours), 'person', 'people')}. Give one for each, in the same order, or give both an id "
                "column."
            )
        if same_people and self.index_holds == "row numbers":
            raise InputError(
                "The scores are numbered in row order and the responses in another, so they could be matched either "
                "way. Give the scores the index of the responses; for a file, name its id column with id= "
                "(--scores-id), or delete that column to match by position."
            )
        return np.arange(len(people))

    def _rows_by_id(self, theirs: pd.Index, ours: pd.Index) -> Ints:
        source = self.source or "The scores"
        if not theirs.is_unique:
            repeated = theirs[theirs.duplicated()].unique()
            raise InputError(f"{source}: person {listed(repeated)} has several rows. Keep one.")
        rows = theirs.get_indexer(ours)
        if (rows == NO_ROW).all():
            remedy = "Use the same ids in both."
            if self.unnamed_ids is not None:
                remedy += (
                    f" The column {self.unnamed_ids!r} was taken for the ids: name another with id= (--scores-id), "
                    "or delete it."
                )
            raise InputError(
                f"{source}: there is no row for person {listed(ours)}; its ids begin {listed(theirs[:3])}. {remedy}"
            )
        return rows


def counts_rows(index: pd.Index) -> bool:
    """pandas also makes a range of a column of evenly spaced ids, which then keeps that column's name."""
    return isinstance(index, pd.RangeIndex) and index.name in (None, "person")


def roundings(theta: Floats, se: Floats | None) -> Pair:
    """Half a unit of the last digit of θ and of the SE, as the numbers show it: 61.0 and 47.0 are whole."""
    of_theta = rounding_of(theta) if len(distinct_finite(theta)) > _ROUND_ANYWAY else 0.0
    if se is None:
        return of_theta, 0.0
    if len(distinct_finite(se)) > _ROUND_ANYWAY:
        return of_theta, rounding_of(se)
    return of_theta, min(rounding_of(se), of_theta)


def rounding_of(values: Floats) -> float:
    """Half a unit of the last digit that nearly all values stop at. A mistyped one does not set it."""
    numbers = distinct_finite(values[:100_000])
    if not len(numbers):
        return 0.0
    for decimals in range(-1, _MOST_DECIMALS):
        units = numbers * 10.0**decimals
        if (np.abs(units - np.rint(units)) < 1e-4).mean() >= 0.85 and np.abs(units).max() >= 1:
            return 0.5 * 10.0**-decimals
    return 0.0


def distinct_finite(values: Floats) -> Floats:
    return np.unique(values[np.isfinite(values)])
