"""Where a table is in its file: the separator, and the header among the rows above the data."""

import csv
import io
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import islice

from pyirtbridge.io.tabular.cells import PADDING, TRUTHS, is_blank, number, token
from pyirtbridge.io.tabular.source import LONGEST_LINE, Chunk, Source

Row = tuple[int, list[str]]  # its line, and its cells
SAMPLE_ROWS = 200
_MOST_TITLES = 40
_STATED = re.compile(r'^"?sep=(.)"?\n', re.IGNORECASE)  # a first line for Excel

csv.field_size_limit(max(csv.field_size_limit(), LONGEST_LINE))


@dataclass(frozen=True)
class Expected:
    """What a reader knows of its table beforehand."""

    is_name: Callable[[str], bool] = lambda name: False
    header: bool | None = None
    codes: frozenset[str] = frozenset()  # declared answer codes, which are data whatever they spell
    ragged: Callable[[list[str]], bool] = lambda names: False  # whether rows may leave off their last, blank cells
    blank_rows: bool = True  # whether a row may hold an id alone, as a person's may and an item's may not


def split(chunk: Chunk, separator: str) -> Iterator[Row]:
    """The rows that are not empty lines. A separator of " " is any run of blanks."""
    lines: Iterable[str] = io.StringIO(_STATED.sub("\n", chunk.text, 1) if chunk.line == 1 else chunk.text)
    if separator == " ":
        lines = (line.replace("\t", " ").strip() for line in lines)
    reader, line = csv.reader(lines, delimiter=separator, skipinitialspace=True), chunk.line
    for cells in reader:
        if len(cells) > 1 or (cells and cells[0].strip(PADDING) and not cells[0].startswith("```")):
            yield line, cells
        line = chunk.line + reader.line_num


def find_separator(source: Source, expected: Expected) -> str:
    """The separator that shows the most known names or, failing that, the most rows of one width."""
    if stated := _STATED.match(source.head):
        return stated[1]

    def merit(separator: str) -> tuple[int, float]:
        rows = [cells for _, cells in islice(split(Chunk(source.head, 1, 0), separator), 60)]
        width = usual_width(rows)
        if width < 2:
            return 0, (0.5 if separator == "\t" else 0.0)  # a single column is split at tabs, which it lacks
        full = [row for row in rows[:_MOST_TITLES] if separator != " " or len(row) in (width - 1, width)]
        names = max(_known(row, expected) for row in full or [[]])
        share = sum(len(row) == width for row in rows) / len(rows)
        usual = separator != " " and 2 * sum(len(row) > 1 for row in rows) >= len(rows)
        # Blanks also occur within cells, so a mark that most rows hold beats them.
        return names, (share + 1 if usual else share)

    return max((mark for mark in "\t;|, " if mark == "\t" or mark in source.head), key=merit)


def usual_width(rows: list[list[str]]) -> int:
    counts = Counter(map(len, rows[len(rows) // 2 :] if len(rows) < 12 else rows))
    return max(counts, key=lambda width: (counts[width], width), default=0)


def _is_code(cell: str, expected: Expected) -> bool:
    """Whether a cell is what an answer or a parameter looks like, and a name does not."""
    word = token(cell)
    return len(word) < 2 or is_blank(word) or number(word) is not None or word in expected.codes or word in TRUTHS


def _known(cells: list[str], expected: Expected) -> int:
    return sum(map(expected.is_name, {cell.strip(PADDING) for cell in cells} - {""}))


def find_header(source: Source, sample: list[Row], expected: Expected) -> tuple[int, bool]:
    """The position in the sample of the table's first row, and whether that row is a header."""
    rows = [[cell.strip(PADDING) for cell in cells] for _, cells in sample]
    width = usual_width(rows)
    top = next((k for k, row in enumerate(rows) if not _is_title(row, rows[-1], width, expected)), 0)
    if expected.header is False:
        return _headless(source, sample, top, width, expected)
    body = [row for row in rows[max(len(rows) // 2, top + 1) :] if len(row) == width]
    columns = [[cell for cell in column if cell] for column in zip(*body[:30], strict=True)]
    coded = [k for k, cells in enumerate(columns) if sum(_is_code(cell, expected) for cell in cells) > 0.7 * len(cells)]
    coded = coded if body or width < 3 else list(range(width))

    lettered = not body or any(len(cell) == 1 and cell.isalpha() for k in coded for cell in columns[k])

    def digits_below(cell: str) -> bool:
        return len(cell) == 1 and not lettered and token(cell) not in expected.codes

    # A header has words where the rows below have codes, or it has known names. It lies above the first full
    # row of data. Of several such rows, the one with the most known names wins.
    candidates = []
    for k, row in enumerate(rows[:_MOST_TITLES]):
        aligned = [""] * (width - len(row)) + row
        filled = [aligned[column] for column in coded if aligned[column]]
        words = {cell for cell in filled if not _is_code(cell, expected) or (cell.isalpha() and digits_below(cell))}
        known = _known(row, expected)
        named = known > 1 and (expected.header or any(map(expected.is_name, set(row) - _codes(row, expected))))
        if len(row) < width - 1 or not any(row):
            continue
        if (
            named
            or (2 * len(words) > len(filled) and 3 * len(words) >= len(coded))
            or (not coded and k == top and _heads_strings(row, body))
        ):
            candidates.append((known, len(words), -k))
        elif 2 * sum(map(bool, row)) > width:
            break
    if candidates:
        return -max(candidates)[2], True
    first = next((k for k in range(top, len(rows)) if sum(map(bool, rows[k])) > min(1, width - 1)), top)
    if expected.header or _is_coded_header(source, sample[first][0], rows[first], rows[first + 1 :], expected):
        return first, True
    return _headless(source, sample, top, width, expected)


def _headless(source: Source, sample: list[Row], top: int, width: int, expected: Expected) -> tuple[int, bool]:
    """With no header below it, a full row that holds one phrase above a column of ids may be a person."""
    if expected.blank_rows and top and _holds_ids([row[0] for _, row in sample[top:]], expected):
        for line, row in sample[:top]:
            if len(row) == width and row[0].strip(PADDING) and not "".join(row[1:]).strip(PADDING):
                source.refuse(
                    f"{row[0]!r} could be a title, or the id of someone with no answers. Delete a title; for a "
                    "person, add a header or write NA in the next column",
                    line,
                )
    return top, False


def _holds_ids(column: list[str], expected: Expected) -> bool:
    """Ids differ from row to row, or are words. Answers repeat."""
    return len(set(column)) == len(column) or not all(_is_code(cell, expected) for cell in column)


def _codes(row: list[str], expected: Expected) -> set[str]:
    return {cell for cell in row if _is_code(cell, expected)}


def _is_title(row: list[str], last: list[str], width: int, expected: Expected) -> bool:
    """A row of words that is not as wide as the table, or one phrase where the ids below are single words."""
    if len(row) in (width - 1, width):
        return width > 2 and not any(row[1:]) and " " in row[0] and " " not in last[0]
    words = sum(len(cell.split()) for cell in row if not _is_code(cell, expected))
    return not any(row) or words > max(1, len(row) / 2)


def _heads_strings(row: list[str], body: list[list[str]]) -> bool:
    """In a table of text alone, a header differs in length from the answer strings below it."""
    return bool(body) and max(map(len, row)) not in {max(map(len, other)) for other in body}


def _is_coded_header(source: Source, line: int, row: list[str], body: list[list[str]], expected: Expected) -> bool:
    """Whether a row such as 1, 2, 3 or A, B, C names the columns."""
    if row and (not row[0] or not _is_code(row[0], expected)):
        row, body = row[1:], [other[1:] for other in body]  # the column of ids says nothing
    if len(row) < 2 or len(set(row)) < len(row) or any(len(cell) > 1 and not cell.isdigit() for cell in row):
        return False
    unseen = set(row) - {cell for other in body for cell in other}
    known = _known(row, expected) == len(row)
    if len(body) > 1 and ((known and unseen) or len(unseen) >= max(3, len(row) / 2)):
        return True
    counts = [str(k) for k in range(len(row) + 1)]
    if known or (len(row) > 2 and row in (counts[1:], counts[:-1])):
        source.refuse(
            "this row could be the header or a person's answers. Pass header=True or header=False "
            "(--header, --no-header)",
            line,
        )
    return False
