"""Tables out: whole or not at all, with text that stays text."""

from __future__ import annotations

import math
import re
import shutil
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from itertools import chain
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from pyirtbridge.arguments import checked
from pyirtbridge.errors import InputError, listed
from pyirtbridge.files import PathLike, replacing
from pyirtbridge.io.tabular.cells import guarded

SHEET_ROWS, SHEET_COLUMNS, CELL_CHARACTERS = 1_048_576, 16_384, 32_767


@checked
def write_table(table: pd.DataFrame | Iterable[pd.DataFrame], path: PathLike | None = None) -> None:
    """Write a table, or its consecutive blocks, in the format that the suffix names.

    The formats are .csv, .tsv, .txt (tabs), either with .gz, .xlsx, .parquet and .sav. No path, or "-", is CSV
    on standard output. The index is written first, as `id` if it has no name, unless it has no name and holds
    whole numbers. Numbers keep every digit. In text formats, text that a spreadsheet would run as a formula gets
    a leading apostrophe, which this package's readers take off again.
    """
    write = writer_for(path)
    blocks = map(_arrow, [table] if isinstance(table, pd.DataFrame) else table)
    with _to_standard_output() if is_standard_output(path) else replacing(str(path)) as draft:
        first = next(blocks)
        try:
            write(first, chain([first], blocks), draft)
        except _Unfit as reason:
            raise InputError(f"{path}: {reason}. Write a .csv or .parquet file.") from None


class _Unfit(Exception):
    """The table does not fit the format."""


def is_standard_output(path: PathLike | None) -> bool:
    return path is None or str(path) == "-"


def _name_and_suffix(path: PathLike | None) -> tuple[str, str]:
    name = "" if is_standard_output(path) else Path(str(path)).name.lower()
    return name, Path(name.removesuffix(".gz")).suffix


def is_text(path: PathLike | None) -> bool:
    return _name_and_suffix(path)[1] in ("", ".csv", ".tsv", ".txt")


def writer_for(path: PathLike | None) -> Callable[[pa.Table, Iterable[pa.Table], Path], None]:
    """The writer of this file's format. Call it early to refuse an unknown suffix before any work."""
    name, suffix = _name_and_suffix(path)
    if is_text(path):
        separator = "\t" if suffix in (".tsv", ".txt") else ","
        return lambda first, blocks, draft: _text(first, blocks, draft, separator, name.endswith(".gz"))
    writers = {".xlsx": _xlsx, ".parquet": _parquet, ".sav": _spss}
    if suffix not in writers or name.endswith(".gz"):
        raise InputError(f"{path}: this format cannot be written. End the name in .csv, .tsv, {', '.join(writers)}.")
    return writers[suffix]


@contextmanager
def _to_standard_output() -> Iterator[Path]:
    """Hold the output back until it is whole, so that a pipeline never goes on with part of it."""
    with TemporaryDirectory(prefix="pyirtbridge-") as folder:
        yield (draft := Path(folder, "table.csv"))
        sys.stdout.flush()
        raw = getattr(sys.stdout, "buffer", None)  # a notebook has none
        with draft.open("rb") if raw else draft.open(encoding="utf-8") as file:
            shutil.copyfileobj(file, raw or sys.stdout)  # type: ignore[misc]
        sys.stdout.flush()


def _arrow(frame: pd.DataFrame) -> pa.Table:
    if not isinstance(frame, pd.DataFrame):
        raise InputError(f"table holds a {type(frame).__name__}. Give a DataFrame, or several that follow one another.")
    if frame.index.names == [None] and len(frame) and not pd.api.types.is_integer_dtype(frame.index):
        frame = frame.rename_axis("id")
    levels = [(name, frame.index.get_level_values(k)) for k, name in enumerate(frame.index.names) if name]
    named = [*levels, *frame.items()]
    return pa.table([_column(column) for _, column in named], names=[str(name) for name, _ in named])


def _column(values: Any) -> pa.Array:
    try:
        column = pa.array(values, from_pandas=True)
    except (pa.ArrowInvalid, pa.ArrowTypeError):
        column = None
    if column is None or pa.types.is_nested(column.type):
        return pa.array([None if value is None or value != value else str(value) for value in values], pa.string())
    column = column.combine_chunks() if isinstance(column, pa.ChunkedArray) else column
    column = column.dictionary_decode() if pa.types.is_dictionary(column.type) else column
    return column.cast(pa.string()) if pa.types.is_large_string(column.type) else column


def _text(first: pa.Table, blocks: Iterable[pa.Table], draft: Path, separator: str, compressed: bool) -> None:
    def write(columns: list[pa.Array], sink: Any) -> None:
        texts = [guarded(column) for column in columns if column.type == pa.string()]
        special = any(pc.any(pc.match_substring_regex(text, '[",;|\t\r\n]')).as_py() for text in texts)
        safe = iter(texts)
        columns = [next(safe) if column.type == pa.string() else column for column in columns]
        options = pyarrow.csv.WriteOptions(
            include_header=False, batch_size=8192, delimiter=separator, quoting_style="needed" if special else "none"
        )
        pyarrow.csv.write_csv(pa.table(columns, names=first.column_names), sink, options)

    with draft.open("wb") as file, pa.output_stream(file, compression="gzip" if compressed else None) as sink:
        write([pa.array([name]) for name in first.column_names], sink)
        for block in blocks:
            write([column.combine_chunks() for column in block.columns], sink)


def _parquet(first: pa.Table, blocks: Iterable[pa.Table], draft: Path) -> None:
    from pyarrow.parquet import ParquetWriter

    with ParquetWriter(draft, first.schema) as writer:
        for block in blocks:
            writer.write_table(block.cast(first.schema))


def _xlsx(first: pa.Table, blocks: Iterable[pa.Table], draft: Path) -> None:
    from openpyxl import Workbook
    from openpyxl.cell import WriteOnlyCell
    from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE

    def cell(value: Any) -> Any:
        if getattr(value, "tzinfo", None) or (isinstance(value, int) and abs(value) >= 10**15):
            value = str(value)  # a sheet would lose the time zone, or the last digits
        if not isinstance(value, str | float):
            return value
        made = WriteOnlyCell(sheet, str(value))
        made.data_type = "n" if isinstance(value, float) and math.isfinite(value) else "s"  # never a formula
        return made

    held, rows = [], 1
    for block in blocks:
        held.append(block)
        rows += block.num_rows
        if rows > SHEET_ROWS or block.num_columns > SHEET_COLUMNS:
            raise _Unfit(f"a sheet holds at most {SHEET_ROWS:,} rows and {SHEET_COLUMNS:,} columns")
        texts = (column.to_pylist() for column in block.columns if column.type == pa.string())
        for value in filter(None, chain(block.column_names, *texts)):
            if len(value) > CELL_CHARACTERS or ILLEGAL_CHARACTERS_RE.search(value):
                raise _Unfit(f"a cell cannot hold {value[:40]!r}, which is too long or has control characters")
    book = Workbook(write_only=True)
    sheet = book.create_sheet()
    sheet.freeze_panes = "A2"
    sheet.append([cell(name) for name in first.column_names])
    for block in held:
        for row in zip(*(column.to_pylist() for column in block.columns), strict=True):
            sheet.append([cell(value) for value in row])
    book.save(draft)


def _for_spss(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """SPSS holds every number as a float, and has no time zones. What that would damage becomes text."""
    too_long = pa.types.is_integer(column.type) and (pc.max(pc.abs(column)).as_py() or 0) > 2**53
    if too_long or getattr(column.type, "tz", None):
        return column.cast(pa.string())
    return column.cast(pa.float64()) if pa.types.is_decimal(column.type) else column


def _spss(first: pa.Table, blocks: Iterable[pa.Table], draft: Path) -> None:
    import pyreadstat

    if unfit := [name for name in first.column_names if not re.fullmatch(r"[^\W\d_][\w.]{0,63}", name)]:
        raise _Unfit(f"SPSS does not allow the column name {listed(unfit)}")
    table = pa.concat_tables(blocks, promote_options="permissive")
    frame = pa.table([_for_spss(column) for column in table.columns], names=table.column_names).to_pandas()
    try:
        pyreadstat.write_sav(frame, str(draft))
    except (pyreadstat.ReadstatError, pyreadstat.PyreadstatError) as error:
        raise _Unfit(f"the SPSS file could not be written ({error})") from None
