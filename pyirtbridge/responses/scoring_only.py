"""Answers that were read without a column that matters to a calibration, though not to a score."""

import pandas as pd

CALIBRATION_COLUMNS = ("weight", "group")


class ScoringOnlyResponses(pd.DataFrame):
    """A DataFrame of answers whose file also has the columns `left_out`. Tables made from it keep the type."""

    _metadata = ["left_out"]  # noqa: RUF012
    left_out: tuple[str, ...] = CALIBRATION_COLUMNS  # either, once pandas has lost track of which

    @property
    def _constructor(self) -> type["ScoringOnlyResponses"]:
        return ScoringOnlyResponses


def marked_if_incomplete(answers: pd.DataFrame, unused_columns: list[str]) -> pd.DataFrame:
    if left_out := tuple(name for name in unused_columns if name in CALIBRATION_COLUMNS):
        answers = ScoringOnlyResponses(answers)
        answers.left_out = left_out
    return answers
