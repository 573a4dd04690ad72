"""Excel, Parquet and SPSS files, through their libraries."""

import re
import warnings
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from functools import partial
from itertools import islice
from typing import Any

import pyarrow as pa

from pyirtbridge.errors import InputError, listed, suggestion
from pyirtbridge.io.cells import number, text
from pyirtbridge.io.layout import Row
from pyirtbridge.io.source import Source

Batches = Callable[[], Iterator[tuple[list[pa.Array], float]]]
MOST_SHEET_CELLS = 50_000_000


@contextmanager
def _reading(source: Source, kind: str) -> Iterator[None]:
    """The libraries raise errors of every class on a damaged file."""
    try:
        yield
    except (InputError, MemoryError):
        raise
    except Exception as error:
        source.refuse(f"this cannot be read as {kind} ({error}). Save it again, or as CSV")


def parquet(source: Source, codes: frozenset[str], cells: int) -> tuple[list[str], Batches]:
    from pyarrow.parquet import ParquetFile

    with _reading(source, "Parquet"), ParquetFile(source.path) as file:
        names, total = file.schema_arrow.names, file.metadata.num_rows
        nested = [field.name for field in file.schema_arrow if pa.types.is_nested(field.type)]
    if nested:
        source.refuse(f"the column {nested[0]!r} holds lists or records. Give each item a column of its own")
    order = sorted(range(len(names)), key=lambda k: names[k] != "__index_level_0__")  # pandas' row names

    def batches() -> Iterator[tuple[list[pa.Array], float]]:
        done = 0
        with _reading(source, "Parquet"), ParquetFile(source.path, pre_buffer=False, buffer_size=1 << 16) as file:
            for batch in file.iter_batches(max(cells // len(names), 256), use_threads=False):
                done += batch.num_rows
                yield [batch.column(k) for k in order], done / total

    return [names[k].replace("__index_level_0__", "") for k in order], batches


def spss(source: Source, codes: frozenset[str], cells: int) -> tuple[list[str], Batches]:
    """A value that the file marks as missing is blank, unless the user gave its code a meaning."""
    import pyreadstat

    with _reading(source, "an SPSS file"):
        frame, meta = pyreadstat.read_sav(str(source.path), user_missing=True)
    declared = [value for code in codes for value in (number(code), code, code.upper()) if value is not None]
    missing: dict[str, Any] = meta.missing_ranges
    for name, ranges in missing.items():
        for ends in ranges:
            frame[name] = frame[name].mask(frame[name].between(ends["lo"], ends["hi"]) & ~frame[name].isin(declared))
    table = pa.Table.from_pandas(frame, preserve_index=False)

    def batches() -> Iterator[tuple[list[pa.Array], float]]:
        done = 0
        for batch in table.to_batches(max(cells // table.num_columns, 256)):
            done += batch.num_rows
            yield batch.columns, done / table.num_rows

    return table.column_names, batches


def worksheet(source: Source, sheet: str | None, is_name: Callable[[str], bool]) -> list[Row]:
    """The rows of the sheet named, or of the only visible one that could hold the table, all of one width."""
    with _reading(source, "an Excel workbook"), (_xlsx if source.kind == "xlsx" else _xls)(source) as sheets:
        names = [name for name, (visible, rows) in sheets.items() if visible and any(map(any, rows()))]
        if sheet is None and len(names) > 1:  # notes have neither rows of numbers nor known names
            names = [
                name for name in names if any(_is_tabular(row, is_name) for row in islice(sheets[name][1](), 60))
            ] or names
        if sheet is None and len(names) > 1:
            source.refuse(
                f"the workbook has the sheets {listed(names)}. Name one with sheet= (--sheet, --bank-sheet "
                "or --scores-sheet)"
            )
        if sheet is not None and sheet not in sheets:
            source.refuse(f"there is no sheet {sheet!r}.{suggestion(sheet, sheets)} Choose among {listed(sheets)}")
        grid, width = [], 0
        for line, row in enumerate(sheets[sheet or names[0]][1]() if sheet or names else (), 1):
            while row and not row[-1]:
                row.pop()
            grid.append((line, row))
            width = max(width, len(row))
            if row and line * width > MOST_SHEET_CELLS:
                source.refuse(f"the sheet passes the limit of {MOST_SHEET_CELLS:,} cells. Save it as CSV")
    filled = [k for k, (_, row) in enumerate(grid) if row]
    margin = min((next(j for j, cell in enumerate(grid[k][1]) if cell) for k in filled), default=0)
    grid = grid[filled[0] : filled[-1] + 1] if filled else []
    return [(line, (row + [""] * (width - len(row)))[margin:]) for line, row in grid]


def _is_tabular(row: list[str], is_name: Callable[[str], bool]) -> bool:
    return sum(len(cell) == 1 or number(cell) is not None or is_name(cell) for cell in row if cell) > 1


Sheets = dict[str, tuple[bool, Callable[[], Iterator[list[str]]]]]


@contextmanager
def _xlsx(source: Source) -> Iterator[Sheets]:
    from openpyxl import load_workbook

    def shown(cell: Any) -> str:
        padded = isinstance(cell.value, int) and re.fullmatch("00+", cell.number_format or "")
        return text(cell.value).zfill(len(cell.number_format) if padded else 0)

    def result(formula: Any, saved: Any) -> str:
        """A formula that no spreadsheet has computed yet stays its text: it must not pass for a blank."""
        return shown(formula if saved.value is None and saved.data_type == "n" else saved)

    def rows(name: str) -> Iterator[list[str]]:
        results = enumerate(_rows_of(values[name]))  # read only as far as there are formulas
        for k, row in enumerate(_rows_of(book[name])):
            if any(cell.data_type == "f" for cell in row):
                yield list(map(result, row, next(saved for j, saved in results if j == k)))
            else:
                yield list(map(shown, row))

    with (
        source.path.open("rb") as file,
        warnings.catch_warnings(action="ignore", category=UserWarning),  # about styles that it drops
        closing(load_workbook(file, read_only=True)) as book,
        source.path.open("rb") as again,
        closing(load_workbook(again, read_only=True, data_only=True)) as values,
    ):
        yield {sheet.title: (sheet.sheet_state == "visible", partial(rows, sheet.title)) for sheet in book.worksheets}


def _rows_of(sheet: Any) -> Iterator[Any]:
    sheet.reset_dimensions()  # some programs record a wrong size
    yield from sheet.iter_rows()


@contextmanager
def _xls(source: Source) -> Iterator[Sheets]:
    import xlrd

    def shown(cell: Any) -> str:
        return xlrd.error_text_from_code[cell.value] if cell.ctype == xlrd.XL_CELL_ERROR else text(cell.value)

    def rows(sheet: Any) -> Callable[[], Iterator[list[str]]]:
        return lambda: ([shown(cell) for cell in row] for row in sheet.get_rows())

    with xlrd.open_workbook(source.path) as book:
        yield {sheet.name: (not sheet.visibility, rows(sheet)) for sheet in book.sheets()}
