"""The parameter and score files of BILOG-MG, PARSCALE, MULTILOG and flexMIRT, and Winsteps' item file.

Each program's module has `NAME`, the patterns `BANK` and `SCORES` that recognise its files, `read_bank` with the
`OPTIONS` that it takes, and `read_scores`. A line that breaks the layout is refused with its number.
"""

import re
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from pyirtbridge.errors import listed
from pyirtbridge.io.legacy import bilog, flexmirt, multilog, parscale, winsteps
from pyirtbridge.io.legacy.lines import Lines
from pyirtbridge.io.tabular.source import Source
from pyirtbridge.io.tabular.tables import Batch, FileTable, Where, rows_where
from pyirtbridge.items import is_known

PROGRAMS: dict[str, Any] = {"bilog": bilog, "parscale": parscale, "flexmirt": flexmirt, "multilog": multilog}
BANK_PROGRAMS = PROGRAMS | {"winsteps": winsteps}
_SCALES = ("subtest", "group")  # items or people that differ in these are on different scales, or repeated


def bank_format(source: Source) -> str:
    return _recognise(source, "BANK")


def score_format(source: Source) -> str:
    return _recognise(source, "SCORES")


def _recognise(source: Source, pattern: str) -> str:
    """By content, since the programs share suffixes and some .par files are plain tables."""
    head = source.head[:20_000] if source.kind == "text" else ""
    if head.startswith("flexMIRT(R)"):
        source.refuse("this is flexMIRT's listing, whose numbers are rounded. Give the run's -prm.txt or -sco.txt file")
    if pattern == "BANK" and sum(map(is_known, set(re.split(r"[\t;,]", head[:2000].partition("\n")[0])))) > 1:
        return "table"  # its header says so, whatever its rows look like
    programs = BANK_PROGRAMS if pattern == "BANK" else PROGRAMS
    return next((name for name, module in programs.items() if getattr(module, pattern).search(head)), "table")


def read_bank(program: str, source: Source, where: Where | None, **options: Any) -> pd.DataFrame:
    module = BANK_PROGRAMS[program]
    rows = module.read_bank(Lines(source), **{name: options[name] for name in module.OPTIONS})
    frame = rows_where(pd.DataFrame(rows), where, source)
    for name, line in frame[["item", "line"]].dropna().to_numpy() if "line" in frame else ():
        source.refuse(
            f"item {name!r} was not calibrated, and has no parameters. To read the other items, pass "
            "where={'calibrated': 1} (--bank-where calibrated=1)",
            int(line),
        )
    for column in frame.columns.intersection(_SCALES):
        if len(values := frame[column].unique()) > 1:
            source.refuse(
                f"the file holds the {column}s {listed(values)}, and a bank is one of them. Pass "
                f"where={{{column!r}: {values[0]!r}}} (--bank-where {column}={values[0]})"
            )
    return frame.drop(columns=["group", "calibrated"], errors="ignore").dropna(axis=1, how="all")


def read_scores(program: str, source: Source, where: Where | None, id: str | int | None) -> FileTable:
    """The file's fields as a table of text, with a blank where the program gave no estimate."""
    frame = rows_where(pd.DataFrame(PROGRAMS[program].read_scores(Lines(source), id)), where, source)
    if "subtest" in frame and len(values := frame["subtest"].unique()) > 1:
        source.refuse(
            f"the file holds the subtests {listed(values)}. Pass where={{'subtest': {values[0]!r}}} "
            f"(--scores-where subtest={values[0]})"
        )
    if frame.empty:
        source.refuse_empty(where, "scores in it")
    batch = Batch(
        [pa.array(frame[name].tolist(), pa.string()) for name in frame.columns.drop("line")], np.array(frame["line"])
    )
    return FileTable(source, list(frame.columns.drop("line")), True, lambda: iter([lambda: batch]))
