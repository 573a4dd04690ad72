"""Answers that were read without a column that matters to a calibration, though not to a score."""

from typing import Any

import pandas as pd

from pyirtbridge.responses.long import LongResponses

CALIBRATION_COLUMNS = ("weight", "group")


class ScoringOnlyResponses(pd.DataFrame):
    """A DataFrame of answers whose file also has the columns `left_out`. Tables made from it keep the type."""

    _metadata = ["left_out"]  # noqa: RUF012
    left_out: tuple[str, ...] = CALIBRATION_COLUMNS  # either, once pandas has lost track of which

    @property
    def _constructor(self) -> type["ScoringOnlyResponses"]:
        return ScoringOnlyResponses


def marked_if_incomplete(answers: Any, unused_columns: list[str]) -> Any:
    """The answers, a DataFrame or `LongResponses`, with a record of any such column among those not used."""
    if left_out := tuple(name for name in unused_columns if name in CALIBRATION_COLUMNS):
        if isinstance(answers, LongResponses):
            answers.attrs["left_out"] = left_out
        else:
            answers = ScoringOnlyResponses(answers)
            answers.left_out = left_out
    return answers


def columns_left_out(answers: Any) -> tuple[str, ...]:
    if isinstance(answers, LongResponses):
        return answers.attrs.get("left_out", ())
    return answers.left_out if isinstance(answers, ScoringOnlyResponses) else ()
