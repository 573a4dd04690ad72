"""Other programs' scores, from a plain table or from the programs' own files."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from pyirtbridge.arguments import checked
from pyirtbridge.errors import InputError, UnusedOption, choose, listed
from pyirtbridge.files import PathLike
from pyirtbridge.io import legacy
from pyirtbridge.io.score_tables import ScoreTable, counts_rows
from pyirtbridge.io.tabular import cells
from pyirtbridge.io.tabular.headers import Expected
from pyirtbridge.io.tabular.labels import are_floats, ids, refuse_summary
from pyirtbridge.io.tabular.source import Source
from pyirtbridge.io.tabular.tables import Batch, FileTable, Where, numbers, open_table
from pyirtbridge.items import plain
from pyirtbridge.reporting import person_ids

TRUE_THETA = "true_theta"
_ROW = "file_row"  # the name of an index that we numbered ourselves, and that therefore matches no ids
_THETA = ("theta", "θ", "thetahat", "thest", "f1", "z1", "ability", "measure", "estimate", "est", "score", "tscore")
_METHODS = ("eap", "map", "bm", "ml", "mle", "wle", "wl")
_SE = ("se", "sem", "stderr", "stderror", "standarderror", "error", "sd", "psd")
_MEASURE = re.compile(
    r"score$|rank|percentile|time|\bdate|duration"
    r"|\b(n|sum|raw|total|items|answered|correct|right|tried|max|count|freq|iter\w*|sec(onds|s)?|minutes|ms)\b"
)


@checked
def read_scores(
    path: PathLike,
    *,
    theta: str | int | None = None,
    se: str | int | None = None,
    id: str | int | None = None,
    true: bool = False,
    format: str | None = None,
    where: Where | None = None,
    sheet: str | None = None,
    encoding: str | None = None,
) -> pd.DataFrame:
    """Read scores from a table, or from a score file of BILOG-MG, PARSCALE, MULTILOG or flexMIRT.

    Args:
        theta, se, id: the columns, by name or by number from 1, where their names leave a doubt.
        true: whether true abilities are wanted, so that a column `true_theta` beats any estimate.
        format, where, sheet, encoding: as in `read_bank`.

    Returns:
        A DataFrame of `theta`, and of `se` if the file has SEs. Its index holds the file's ids; without any, it
        counts from 1 and is named "file_row". `.attrs` describes the file: its `source`, its `program`, and the
        `rounding` of θ and of the SE, which is half a unit of the last digit printed.
    """
    scores = read_score_table(
        path, theta=theta, se=se, id=id, true=true, format=format, where=where, sheet=sheet, encoding=encoding
    )
    rounding = dict(zip(("theta", "se"), scores.printed_rounding, strict=True))
    scores.table.attrs = {"rounding": rounding, "program": scores.program, "source": scores.source}
    return scores.table


def as_score_table(scores: Any, people: pd.Index, *, true: bool = False) -> ScoreTable:
    """Scores for these people, from a file, a DataFrame, a Series or an array. `true` is as in `read_scores`."""
    if isinstance(scores, ScoreTable):
        return scores
    if isinstance(scores, str | Path):
        return read_score_table(scores, true=true)
    if not isinstance(scores, pd.DataFrame):
        if np.ndim(scores) != 1:
            raise InputError(f"The scores have the shape {np.shape(scores)}. Give one θ a person, or a DataFrame.")
        series = scores if isinstance(scores, pd.Series) else pd.Series(scores).rename_axis(_ROW)
        scores = series.to_frame("theta")
    if true and TRUE_THETA in scores:
        scores = scores.assign(theta=scores[TRUE_THETA])
    if "theta" not in scores:
        raise InputError(f"The scores have the columns {listed(scores.columns)}. Call θ theta, and its SE se.")
    try:
        table = scores.astype({name: float for name in ("theta", "se") if name in scores})
    except (TypeError, ValueError) as error:
        raise InputError(f"The scores must be numbers: {error}.") from None

    source, program = scores.attrs.get("source"), scores.attrs.get("program")  # for messages and headings
    if table.index.names == [None] and (column := _id_column_of_frame(table, people)) is not None:
        return ScoreTable(table.set_index(column, drop=False), "ids", source, program)
    if table.index.name == _ROW:
        return ScoreTable(table, "nothing", source, program)
    return ScoreTable(table, "row numbers" if counts_rows(table.index) else "ids", source, program)


def read_score_table(
    path: PathLike,
    *,
    theta: str | int | None = None,
    se: str | int | None = None,
    id: str | int | None = None,
    true: bool = False,
    format: str | None = None,
    where: Where | None = None,
    sheet: str | None = None,
    encoding: str | None = None,
) -> ScoreTable:
    """As `read_scores`, with all that is known about the file."""
    source = Source(path, encoding)
    by_column = theta is not None or se is not None
    format = choose(
        "format", format or ("table" if by_column else legacy.score_format(source)), ["table", *legacy.PROGRAMS]
    )
    if format == "table":
        stated = {plain(name) for name in (theta, se, id) if isinstance(name, str) and not name.isdecimal()}
        known = {*stated, plain(TRUE_THETA), *_THETA, *_METHODS, *_SE, *cells.PERSON_COLUMNS}
        table = open_table(source, Expected(lambda name: plain(name) in known), sheet)
    else:
        if sheet is not None:
            raise UnusedOption("sheet", f"{source.name} is not a workbook. Leave sheet out.")
        table = legacy.read_scores(format, source, where, id)
    if true and theta is None and (k := cells.first_named([plain(TRUE_THETA)], table.names)) is not None:
        theta = table.names[k]
    columns = _columns(table, theta, se, id)
    batch = table.whole(where)
    if not len(batch.lines):
        source.refuse_empty(where, "scores in it")

    person = columns.pop("id", None)
    ids_are_named = person is not None
    if not ids_are_named and format == "table":
        person = _id_column_of_file(table.names, batch, columns)
    refuse_summary(batch.columns[person or 0], batch.lines, source)

    values = {role: numbers(batch.columns[k], batch.lines, table.names[k], table) for role, k in columns.items()}
    frame = pd.DataFrame(values, columns=sorted(values, reverse=True), dtype=float)
    rounding = {role: _rounding(batch.columns[k]) for role, k in columns.items()}
    program = None if format == "table" else legacy.PROGRAMS[format].NAME
    described = partial(
        ScoreTable, source=source.name, program=program, printed_rounding=(rounding["theta"], rounding.get("se", 0.0))
    )
    ids_from = "no ids"
    if person is None:
        scores = described(frame.set_axis(pd.RangeIndex(1, len(frame) + 1, name=_ROW)), "nothing")
    elif not ids_are_named and (count := _count(batch.columns[person])) is not None:
        scores = described(frame.set_axis(count.rename("person")), "row numbers")
    else:
        labels = ids(batch.columns[person], batch.lines, source, are_floats(batch.columns[person]))
        frame.index = pd.Index(labels.to_pandas(), name="person")
        scores = described(frame, "ids", unnamed_ids=None if ids_are_named else table.names[person])
        ids_from = f"ids from {table.names[person] or 'the row names'!r}"
    origins = [f"{role} from {table.names[columns[role]]!r}" for role in frame.columns]
    source.report([f"{program} scores" if program else "table", *origins, ids_from])
    return scores


def _columns(table: FileTable, theta: str | int | None, se: str | int | None, id: str | int | None) -> dict[str, int]:
    names, source = table.names, table.source
    spelled = [plain(name) for name in names]
    stated = {"theta": theta, "se": se, "id": id}
    found = {role: cells.find_column(name, names, source.name) for role, name in stated.items() if name is not None}
    estimates = [
        k
        for k, name in enumerate(spelled)
        if name in _THETA or name.removeprefix("theta").removesuffix("theta") in _METHODS
    ]
    if "theta" not in found:
        options = [k for k in estimates if spelled[k] == "theta"] or estimates
        if len(names) == 1:
            options = [0]
        if len(options) != 1:
            choices = listed([names[k] for k in options] or names, 12)
            source.refuse(
                f"the scores could be in any of the columns {choices}. Name one with theta=, and its standard "
                "errors with se= (--theta-column, --se-column)"
            )
        found["theta"] = options[0]
    if "se" not in found:
        own = spelled[found["theta"]]
        paired: Sequence[str] = [name for word in _SE for name in (own + word, word + own)]
        alone = estimates == [found["theta"]] or not estimates or own == "theta"
        if (k := cells.first_named([*paired, *(_SE if alone else ())], names)) is not None:
            found["se"] = cells.find_column(names[k], names, source.name)  # refuses a repeated name
    if table.row_labels is not None:
        found.setdefault("id", table.row_labels)
    if "id" not in found and (k := cells.first_named(cells.PERSON_COLUMNS, names)) is not None:
        found["id"] = k
    return found


def _id_column_of_file(names: list[str], batch: Batch, used: Mapping[str, int]) -> int | None:
    """The first spare column that could hold ids. One that only counts the rows comes last."""
    decimal = "," if pc.any(pc.match_substring(batch.columns[used["theta"]], ",")).as_py() else "."
    considered = names if len(batch.lines) > 1 else names[:1]  # in one row, every value is distinct
    options = [
        k
        for k, name in enumerate(considered)
        if k not in used.values() and _could_hold_ids(name, batch.columns[k], decimal)
    ]
    return min(options, key=lambda k: _count(batch.columns[k]) is not None, default=None)


def _id_column_of_frame(scores: pd.DataFrame, people: pd.Index) -> Any:
    """The column that is named as ids or, in a table without labels, the first that holds the responses' ids."""
    named = cells.first_named(cells.PERSON_COLUMNS, [str(name) for name in scores.columns])
    if named is not None and scores.iloc[:, named].is_unique:
        return scores.columns[named]
    if not isinstance(scores.index, pd.RangeIndex):
        return None
    ours = person_ids(people).map(str)
    least_share = 1.0 if counts_rows(people) else 0.5
    for name, column in scores.drop(columns=["theta", "se", TRUE_THETA], errors="ignore").items():
        if column.is_unique:
            text = column.map(str)
            if text.isin(ours).mean() >= least_share and _could_hold_ids(str(name), pa.array(text.tolist())):
                return name
    return None


def _could_hold_ids(name: str, column: pa.Array, decimal: str = ".") -> bool:
    """Ids are words or whole numbers, nearly all different, and not named like a count, a score, a rank or a time.

    Values alone cannot decide it: ranks look like ids that count from 1, and seconds like any others.
    """
    if _MEASURE.search(name.casefold().replace("_", " ")):
        return False
    labels = column.filter(pc.invert(pc.is_in(pc.utf8_lower(column), pa.array(sorted(cells.BLANKS))))).unique()
    fractions = pc.match_substring_regex(labels, rf"^[-+]?\d*[{decimal}]\d*[1-9]\d*([eE][-+]?\d+)?$")
    return len(labels) > 0.9 * len(column) and not pc.any(fractions).as_py()


def _count(column: pa.Array) -> pd.RangeIndex | None:
    """The column's values, if they count from 0 or from 1."""
    start = 0 if column[0].as_py() == "0" else 1
    counts = pa.array(np.arange(len(column)) + start).cast(pa.string())
    return pd.RangeIndex(start, start + len(column)) if column.equals(counts) else None


def _rounding(column: pa.Array) -> float:
    """Half a unit in the last place that the column prints; a trailing zero may have been dropped from a cell."""
    parts = pc.extract_regex(column, r"^[^\d.,]*(?P<whole>\d*)[.,]?(?P<decimals>\d*)(?:[eE]\+?(?P<power>-?\d+))?$")
    parts = parts.drop_null()
    parts = parts.filter(pc.or_(pc.not_equal(parts.field("whole"), ""), pc.not_equal(parts.field("decimals"), "")))
    if not len(parts):
        return 0.0
    power = pc.if_else(pc.equal(parts.field("power"), ""), "0", parts.field("power")).cast(pa.float64()).to_numpy()
    places = pc.utf8_length(parts.field("decimals")).to_numpy() - power
    # The most places that a tenth of the cells reach: one mistyped or tiny number does not set the precision.
    return float(
        0.5 * 10.0 ** -np.clip(np.quantile(places, 0.85, method="lower" if len(places) > 9 else "higher"), -300, 300)
    )
