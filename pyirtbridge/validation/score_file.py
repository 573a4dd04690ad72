"""Scores that another program has already computed, as an engine."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from pyirtbridge.arrays import Floats
from pyirtbridge.io import as_score_table, distinct_finite
from pyirtbridge.likelihood import Pair, Quadrature
from pyirtbridge.reporting import counted
from pyirtbridge.scoring import CONVENTIONS, METHODS, checked_scale
from pyirtbridge.validation.engine import Claims, Reply, Request

_UNKNOWN_SOLVER = 5e-4  # how far from its peak a program may have stopped; flexMIRT's files reach 3e-4
_PARSCALE_GRID = Quadrature.even(-4, 4, 30)  # of the run that was seen


class ScoreFile:
    """One method's scores. They say nothing of how they were made, so the known conventions are tried on them."""

    ignores = ("mode", "show_slips")

    def __init__(self, scores: Any, people: pd.Index, scale: Pair | None = None) -> None:
        table = as_score_table(scores, people)
        self.name = table.program or Path(table.source or "scores").name
        self.scores = table.for_people(people)
        self.scale = checked_scale(scale)

    def uses_argument(self, name: str, method: str) -> bool:
        return False

    def score(self, request: Request) -> Reply:
        scores, (mean, sd) = self.scores, self.scale
        theta = (scores.theta - mean) / sd
        if METHODS[request.method].is_posterior_mean:
            grids = [*(record.quadrature for record in CONVENTIONS.values()), _PARSCALE_GRID]
            claims, guesses = Claims(), [Claims(quadrature=grid) for grid in grids]
        else:
            solver: dict[str, Any] = {"bounds": _apparent_bounds(theta), "tolerance": _UNKNOWN_SOLVER}
            claims, guesses = Claims(**solver), [Claims.for_modes(record, **solver) for record in CONVENTIONS.values()]
        unused = f"{counted(scores.left_over, 'row')} matched nobody in the responses."
        return Reply(
            theta,
            None if scores.se is None else scores.se / sd,
            claims=claims,
            guesses=guesses,
            rounding=(scores.rounding[0] / sd, scores.rounding[1] / sd),
            call=f"read from {scores.source}" if scores.source else "given as a table",
            warnings=[unused] if scores.left_over else [],
        )


def _apparent_bounds(theta: Floats) -> Pair:
    """The lowest and the highest score, each if it is a round number, which no solver lands on by itself."""
    finite = distinct_finite(theta).round(9)  # a scale leaves noise in the last digits
    low, high = float(finite.min(initial=0)), float(finite.max(initial=0))
    return (
        low if low < 0 and (2 * low).is_integer() else -np.inf,
        high if high > 0 and (2 * high).is_integer() else np.inf,
    )
