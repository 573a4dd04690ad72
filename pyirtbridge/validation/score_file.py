"""Scores that another program has already computed, as an engine."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from pyirtbridge.arrays import Floats
from pyirtbridge.errors import InputError, listed
from pyirtbridge.io.cells import PERSON_COLUMNS, first_named
from pyirtbridge.io.scores import TRUE_THETA, read_scores
from pyirtbridge.reporting import counted, person_ids
from pyirtbridge.scoring import Quadrature
from pyirtbridge.scoring.conventions import CONVENTIONS
from pyirtbridge.scoring.settings import Pair, checked_scale
from pyirtbridge.validation.engine import Claims, Reply, Request

_UNKNOWN_SOLVER = 5e-4  # how far from its peak a program may have stopped; flexMIRT's files reach 3e-4
_PARSCALE_GRID = (-4, 4, 30)  # of the run that was seen


def as_scores(scores: Any, *, true: bool = False) -> pd.DataFrame:
    """A table of `theta` and `se`, from a file, a DataFrame, a Series or an array. See `read_scores`."""
    if isinstance(scores, str | Path):
        return read_scores(scores, true=true)
    if not isinstance(scores, pd.DataFrame):
        if np.ndim(scores) != 1:
            raise InputError(f"The scores have the shape {np.shape(scores)}. Give one θ a person, or a DataFrame.")
        scores = pd.Series(scores).to_frame("theta")
    if true and TRUE_THETA in scores:
        scores = scores.assign(theta=scores[TRUE_THETA])
    if "theta" not in scores:
        raise InputError(f"The scores have the columns {listed(scores.columns)}. Call θ theta, and its SE se.")
    person = first_named(PERSON_COLUMNS, [str(name) for name in scores.columns])
    if person is not None and scores.index.names == [None] and scores.iloc[:, person].is_unique:
        scores = scores.set_index(scores.columns[person])
    try:
        return scores.reindex(columns=["theta", "se"]).astype(float)
    except (TypeError, ValueError) as error:
        raise InputError(f"The scores must be numbers: {error}.") from None


def for_people(scores: pd.DataFrame, people: pd.Index) -> pd.DataFrame:
    """The scores in the order of the responses: by id where both have ids, else by position."""
    source = scores.attrs.get("source", "The scores")
    people = person_ids(people)
    theirs, ours = person_ids(scores.index).map(str), people.map(str)
    if theirs.equals(ours):
        return scores
    labelled = scores.attrs.get("labelled", not isinstance(scores.index, pd.RangeIndex))
    same_people = len(theirs) == len(ours) and theirs.is_unique and ours.isin(theirs).all()
    if labelled and (same_people or not isinstance(people, pd.RangeIndex)):
        if not theirs.is_unique:
            raise InputError(
                f"{source}: person {listed(theirs[theirs.duplicated()].unique())} has several rows. Keep one."
            )
        if len(absent := ours[~ours.isin(theirs)]):
            raise InputError(
                f"{source}: there is no row for person {listed(absent)}; its ids begin {listed(theirs[:3])}. "
                "Use the same ids in both, or leave these people out of the responses."
            )
        return scores.iloc[theirs.get_indexer(ours)]
    if len(scores) != len(people):
        raise InputError(
            f"{source}: there are {counted(len(scores), 'score')} for {counted(len(people), 'person', 'people')}. "
            "Give one for each, in the same order, or give both an id column."
        )
    if same_people and "labelled" not in scores.attrs:
        raise InputError(
            "The scores are numbered in row order and the responses in another, so they could be matched either "
            "way. Give the scores the index of the responses."
        )
    return scores


class ScoreFile:
    """One method's scores from a file or a table. They say nothing of how they were made, so the known
    conventions are tried on them."""

    def __init__(self, scores: Any, people: pd.Index, scale: Pair | None = None) -> None:
        table = as_scores(scores)
        self.name = table.attrs.get("program") or Path(table.attrs.get("source", "scores")).name
        self.scores, self.scale = for_people(table, people), checked_scale(scale)
        self.unused = len(table) - len(self.scores)

    def score(self, request: Request) -> Reply:
        (mean, sd), about = self.scale, self.scores.attrs
        theta, se = (self.scores["theta"].to_numpy() - mean) / sd, self.scores["se"].to_numpy() / sd
        rounding = about.get("rounding", {"theta": 0.0, "se": 0.0})
        claims = Claims() if request.method == "eap" else Claims(bounds=_caps(theta), tolerance=_UNKNOWN_SOLVER)
        return Reply(
            theta,
            None if np.isnan(se).all() else se,
            claims=claims,
            guesses=_guesses(claims, request),
            rounding=(rounding["theta"] / sd, rounding["se"] / sd),
            call=f"read from {about['source']}" if "source" in about else "given as a table",
            warnings=[f"{counted(self.unused, 'row')} matched nobody in the responses."] * (self.unused > 0),
        )


def _caps(theta: Floats) -> Pair:
    """The lowest and the highest score, each if it is a cap: a round number, which no solver lands on by itself."""
    finite = theta[np.isfinite(theta)]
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
