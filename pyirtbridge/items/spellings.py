"""The usual spellings of a bank table, brought to the canonical columns."""

import pandas as pd


def standardise(frame: pd.DataFrame, *, source: str | None = None) -> pd.DataFrame:
    return frame
