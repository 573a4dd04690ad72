"""Scores that another program has already computed, as an engine."""

from pathlib import Path
from typing import Any

import pandas as pd

from pyirtbridge.io import as_score_table
from pyirtbridge.likelihood import Pair
from pyirtbridge.reporting import counted
from pyirtbridge.scoring import METHODS, checked_scale
from pyirtbridge.validation.engine import UNKNOWN_SOLVER, Claims, Reply, Request
from pyirtbridge.validation.inference import apparent_bounds


class ScoreFile:
    """One method's scores. They say nothing of how they were made."""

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
        is_mean = METHODS[request.method].is_posterior_mean
        claims = Claims() if is_mean else Claims(bounds=apparent_bounds(theta), tolerance=UNKNOWN_SOLVER)
        unused = f"{counted(scores.left_over, 'row')} matched nobody in the responses."
        return Reply(
            theta,
            None if scores.se is None else scores.se / sd,
            claims=claims,
            rounding=(scores.rounding[0] / sd, scores.rounding[1] / sd),
            call=f"read from {scores.source}" if scores.source else "given as a table",
            warnings=[unused] if scores.left_over else [],
        )
