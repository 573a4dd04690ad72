"""Other programs' scores, from a plain table or from the programs' own files."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from pyirtbridge.arguments import checked
from pyirtbridge.errors import UnusedOption, choose, listed
from pyirtbridge.files import PathLike
from pyirtbridge.io import legacy
from pyirtbridge.io.tabular import cells
from pyirtbridge.io.tabular.headers import Expected
from pyirtbridge.io.tabular.labels import are_floats, ids, refuse_summary
from pyirtbridge.io.tabular.source import Source
from pyirtbridge.io.tabular.tables import Batch, Table, Where, numbers, open_table
from pyirtbridge.items import plain

TRUE_THETA = "true_theta"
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
        A DataFrame of `theta` and `se`, with NaN where the file has none. Its `.attrs` hold `rounding` (for
        each of the two, half a unit of the last digit printed), `labelled` (whether the index holds the file's
        ids, and not a count from 1; absent if a column counts the rows, and so could be either), `guessed_id`
        (the column of ids, if only its values suggest it), `has_se`, `program` and `source`.
    """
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

    person, named = columns.pop("id", None), True
    if person is None and format == "table":
        person, named = _unnamed_ids(table.names, batch, columns), False
    refuse_summary(batch.columns[person or 0], batch.lines, source)
    if person is None:
        index, labelled = pd.RangeIndex(1, len(batch.lines) + 1), {"labelled": False}
    elif not named and (count := _count(batch.columns[person])) is not None:
        index, labelled = count, {}
    else:
        labels = ids(batch.columns[person], batch.lines, source, are_floats(batch.columns[person]))
        index, labelled = pd.Index(labels.to_pandas()), {"labelled": True}
    scores = pd.DataFrame({"theta": np.nan, "se": np.nan}, index=index.rename("person"))
    rounding = {"theta": 0.0, "se": 0.0}
    for role, k in columns.items():
        scores[role] = numbers(batch.columns[k], batch.lines, table.names[k], table)
        rounding[role] = _rounding(batch.columns[k])
    program = legacy.PROGRAMS[format].NAME if format != "table" else None
    scores.attrs = {
        "rounding": rounding,
        "program": program,
        "source": source.name,
        "has_se": "se" in columns,
        **labelled,
    }
    if person is not None and not named and labelled:
        scores.attrs["guessed_id"] = table.names[person]
    facts = [
        f"{program} scores" if program else "table",
        *(f"{role} from {table.names[k]!r}" for role, k in sorted(columns.items(), reverse=True)),
    ]
    labels_from = "no ids" if person is None or not labelled else f"ids from {table.names[person] or 'the row names'!r}"
    source.report([*facts, labels_from])
    return scores


def _columns(table: Table, theta: str | int | None, se: str | int | None, id: str | int | None) -> dict[str, int]:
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
        options = [k for k in estimates if spelled[k] == "theta"] or estimates or [0] * (len(names) == 1)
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


def is_measure(name: object) -> bool:
    """Whether a column is named like a count, a score, a rank or a time, whose values may all differ as ids do."""
    return bool(_MEASURE.search(str(name).casefold().replace("_", " ")))


def _unnamed_ids(names: list[str], batch: Batch, used: Mapping[str, int]) -> int | None:
    """The spare column that could hold ids, whatever its name. One that only counts the rows comes last."""
    decimal = "," if pc.any(pc.match_substring(batch.columns[used["theta"]], ",")).as_py() else "."
    options = [
        k
        for k, name in enumerate(names[: None if len(batch.lines) > 1 else 1])  # in one row, every value is distinct
        if k not in used.values() and not is_measure(name) and _could_be_ids(batch.columns[k], decimal)
    ]
    return min(options, key=lambda k: _count(batch.columns[k]) is not None, default=None)


def _could_be_ids(column: pa.Array, decimal: str) -> bool:
    """Ids are words or whole numbers, nearly all different."""
    labels = column.filter(pc.invert(pc.is_in(pc.utf8_lower(column), pa.array(sorted(cells.BLANKS))))).unique()
    fractions = pc.match_substring_regex(labels, rf"^[-+]?\d*[{decimal}]\d*[1-9]\d*([eE][-+]?\d+)?$")
    return len(labels) > 0.9 * len(column) and not pc.any(fractions).as_py()


def _count(column: pa.Array) -> pd.RangeIndex | None:
    """The column's values, if they count from 0 or from 1."""
    start = int(column[0].as_py() != "0")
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
