"""Scores that another program has already computed, as an engine."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from pyirtbridge.arrays import Floats
from pyirtbridge.errors import InputError, listed
from pyirtbridge.io import PERSON_COLUMNS, TRUE_THETA, first_named, is_measure, read_scores
from pyirtbridge.likelihood import Pair, Quadrature
from pyirtbridge.reporting import counted, person_ids
from pyirtbridge.scoring import CONVENTIONS, checked_scale
from pyirtbridge.validation.engine import Claims, Reply, Request

_UNKNOWN_SOLVER = 5e-4  # how far from its peak a program may have stopped; flexMIRT's files reach 3e-4
_PARSCALE_GRID = (-4, 4, 30)  # of the run that was seen
_ROUND_ANYWAY = 3  # scores that may be round without rounding: two bounds, and the prior's mean
_MOST_DECIMALS = 9


def as_scores(scores: Any, people: pd.Index, *, true: bool = False) -> pd.DataFrame:
    """A table of `theta` and `se`, from a file, a DataFrame, a Series or an array. See `read_scores`."""
    if isinstance(scores, str | Path):
        return read_scores(scores, true=true)
    if not isinstance(scores, pd.DataFrame):
        if np.ndim(scores) != 1:
            raise InputError(f"The scores have the shape {np.shape(scores)}. Give one θ a person, or a DataFrame.")
        is_series = isinstance(scores, pd.Series)
        scores = pd.Series(scores).to_frame("theta")
        if not is_series:
            scores.attrs["labelled"] = False
    if true and TRUE_THETA in scores:
        scores = scores.assign(theta=scores[TRUE_THETA])
    if "theta" not in scores:
        raise InputError(f"The scores have the columns {listed(scores.columns)}. Call θ theta, and its SE se.")
    if scores.index.names == [None] and (person := _id_column(scores, people)) is not None:
        scores = scores.set_index(person)
        scores.attrs["labelled"] = True
    try:
        table = scores.reindex(columns=["theta", "se"]).astype(float)
    except (TypeError, ValueError) as error:
        raise InputError(f"The scores must be numbers: {error}.") from None
    if "rounding" not in table.attrs:  # `read_scores` adds a column of SEs whether or not the file has one
        table.attrs["has_se"] = "se" in scores
    return table


def has_se(scores: pd.DataFrame) -> bool:
    """Whether a table from `as_scores` is meant to hold SEs. If so, a blank one is missing, even if all are."""
    return bool(scores.attrs.get("has_se") or scores["se"].notna().any())


def _counts_rows(index: pd.Index) -> bool:
    """pandas also makes a range of a column of evenly spaced ids, which then keeps that column's name."""
    return isinstance(index, pd.RangeIndex) and index.name in (None, "person")


def _id_column(scores: pd.DataFrame, people: pd.Index) -> Any:
    """The column that is named as ids or, in a table without labels, that holds the ids of the responses."""
    named = first_named(PERSON_COLUMNS, [str(name) for name in scores.columns])
    if named is not None and scores.iloc[:, named].is_unique:
        return scores.columns[named]
    if not isinstance(scores.index, pd.RangeIndex):
        return None
    others = scores.drop(columns=["theta", "se", TRUE_THETA, *filter(is_measure, scores)], errors="ignore")
    ours, share = person_ids(people).map(str), 1 if _counts_rows(people) else 0.5
    shared = (name for name, ids in others.items() if ids.is_unique and ids.map(str).isin(ours).mean() >= share)
    return next(shared, None)


def for_people(scores: pd.DataFrame, people: pd.Index) -> tuple[pd.DataFrame, int]:
    """The scores in the order of the responses, and how many are left over.

    They are matched by id where both have ids, and a person who has no row gets NaN. Else they go by position.
    """
    source = scores.attrs.get("source", "The scores")
    people = person_ids(people)
    theirs, ours = person_ids(scores.index).map(str), people.map(str)
    if theirs.equals(ours):
        return scores, 0
    labelled = scores.attrs.get("labelled", not _counts_rows(scores.index))
    same_people = len(theirs) == len(ours) and theirs.is_unique and ours.isin(theirs).all()
    if labelled and (same_people or not _counts_rows(people)):
        if not theirs.is_unique:
            raise InputError(
                f"{source}: person {listed(theirs[theirs.duplicated()].unique())} has several rows. Keep one."
            )
        if not (used := theirs.isin(ours)).any():
            raise InputError(
                f"{source}: there is no row for person {listed(ours)}; its ids begin {listed(theirs[:3])}. "
                f"Use the same ids in both.{_about_guessed_id(scores)}"
            )
        return scores.set_axis(theirs).reindex(ours), int((~used).sum())
    if len(scores) != len(people):
        raise InputError(
            f"{source}: there are {counted(len(scores), 'score')} for {counted(len(people), 'person', 'people')}. "
            "Give one for each, in the same order, or give both an id column."
        )
    if same_people and "labelled" not in scores.attrs:
        raise InputError(
            "The scores are numbered in row order and the responses in another, so they could be matched either "
            "way. Give the scores the index of the responses; for a file, name its id column with id= (--scores-id), "
            "or delete that column to match by position."
        )
    return scores, 0


def _about_guessed_id(scores: pd.DataFrame) -> str:
    if (name := scores.attrs.get("guessed_id")) is None:
        return ""
    return f" The column {name!r} was taken for the ids: name another with id= (--scores-id), or delete it."


def roundings(scores: pd.DataFrame) -> Pair:
    """Half a unit of the last digit of θ and of the SE: as printed, or as the numbers show, as in 61.0 and 47.0."""
    printed, theta = scores.attrs.get("rounding", {}), scores["theta"].to_numpy()
    shown = rounding_of(theta) if len(distinct(theta)) > _ROUND_ANYWAY else 0.0
    shown_se = rounding_of(se := scores["se"].to_numpy())
    if len(distinct(se)) <= _ROUND_ANYWAY:
        shown_se = min(shown_se, shown)
    return max(printed.get("theta", 0.0), shown), max(printed.get("se", 0.0), shown_se)


def distinct(values: Floats) -> Floats:
    return np.unique(values[np.isfinite(values)])


def rounding_of(values: Floats) -> float:
    """Half a unit of the last digit that nearly all values stop at. A mistyped one does not set it."""
    numbers = distinct(values[:100_000])
    for decimals in range(-1, _MOST_DECIMALS) if len(numbers) else ():
        units = numbers * 10.0**decimals
        if (np.abs(units - np.rint(units)) < 1e-4).mean() >= 0.85 and np.abs(units).max() >= 1:
            return 0.5 * 10.0**-decimals
    return 0.0


class ScoreFile:
    """One method's scores from a file or a table. They say nothing of how they were made, so the known
    conventions are tried on them."""

    ignores = ("mode", "show_slips")

    def __init__(self, scores: Any, people: pd.Index, scale: Pair | None = None) -> None:
        table = as_scores(scores, people)
        self.name = table.attrs.get("program") or Path(table.attrs.get("source", "scores")).name
        (self.scores, self.unused), self.scale = for_people(table, people), checked_scale(scale)

    def uses_argument(self, name: str, method: str) -> bool:
        return False

    def score(self, request: Request) -> Reply:
        (mean, sd), about = self.scale, self.scores.attrs
        theta, se = (self.scores["theta"].to_numpy() - mean) / sd, self.scores["se"].to_numpy() / sd
        rounding = roundings(self.scores)
        claims = Claims() if request.method == "eap" else Claims(bounds=_caps(theta), tolerance=_UNKNOWN_SOLVER)
        return Reply(
            theta,
            se if has_se(self.scores) else None,
            claims=claims,
            guesses=_guesses(claims, request),
            rounding=(rounding[0] / sd, rounding[1] / sd),
            call=f"read from {about['source']}" if "source" in about else "given as a table",
            warnings=[f"{counted(self.unused, 'row')} matched nobody in the responses."] if self.unused else [],
        )


def _caps(theta: Floats) -> Pair:
    """The lowest and the highest score, each if it is a cap: a round number, which no solver lands on by itself."""
    finite = distinct(theta).round(9)  # a scale leaves noise in the last digits
    low, high = (float(finite.min()), float(finite.max())) if len(finite) else (0.0, 0.0)
    return (
        low if low < 0 and (2 * low).is_integer() else -np.inf,
        high if high > 0 and (2 * high).is_integer() else np.inf,
    )


def _guesses(claims: Claims, request: Request) -> list[Claims]:
    if request.method == "eap":
        grids = [*(record.quadrature for record in CONVENTIONS.values()), Quadrature.even(*_PARSCALE_GRID)]
        return [Claims(quadrature=grid) for grid in grids]
    return [
        replace(
            claims,
            se=record.se,
            jeffreys_for_warm=record.wle == "jeffreys",
            weight_curvature=record.jeffreys_curvature and (record.wle == "jeffreys" or request.method == "map"),
            adjustment=record.extreme_adjustment if request.method == "ml" else None,
        )
        for record in CONVENTIONS.values()
    ]
