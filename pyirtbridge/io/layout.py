"""Where a table is in its file: the separator, and the header among the rows above the data."""

import csv
import io
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import islice

from pyirtbridge.io.cells import PADDING, is_blank, number, token
from pyirtbridge.io.source import LONGEST_LINE, Chunk, Source

Row = tuple[int, list[str]]  # its line, and its cells
SAMPLE_ROWS = 200
_MOST_TITLES = 40

csv.field_size_limit(max(csv.field_size_limit(), LONGEST_LINE))


@dataclass(frozen=True)
class Expected:
    """What a reader knows of its table beforehand."""

    is_name: Callable[[str], bool] = lambda name: False
    header: bool | None = None
    codes: frozenset[str] = frozenset()  # declared answer codes, which are data whatever they spell
    ragged: bool = False  # whether a row may stop before its last, blank cells


def split(chunk: Chunk, separator: str) -> Iterator[Row]:
    """The rows that are not empty lines. A separator of " " is any run of blanks."""
    lines: Iterable[str] = io.StringIO(chunk.text)
    if separator == " ":
        lines = (line.replace("\t", " ").strip() for line in lines)
    reader, line = csv.reader(lines, delimiter=separator, skipinitialspace=True), chunk.line
    for cells in reader:
        if len(cells) > 1 or (cells and cells[0].strip(PADDING) and not cells[0].startswith("```")):
            yield line, cells
        line = chunk.line + reader.line_num


def find_separator(source: Source, expected: Expected) -> str:
    """The separator that shows the most known names or, failing that, the most rows of one width."""
    if stated := re.match(r'"?sep=(.)"?\n', source.head, re.IGNORECASE):
        return stated[1]

    def merit(separator: str) -> tuple[int, float]:
        rows = [cells for _, cells in islice(split(Chunk(source.head, 1, 0), separator), 60)]
        width = usual_width(rows)
        if width < 2:
            return 0, 0.5 * (separator == "\t")
        full = [row for row in rows[:_MOST_TITLES] if separator != " " or len(row) in (width - 1, width)]
        names = max(_known(row, expected) for row in full or [[]])
        share = sum(len(row) == width for row in rows) / len(rows)
        return names, share if separator == " " else 1 + share

    return max((mark for mark in "\t;|, " if mark == "\t" or mark in source.head), key=merit)


def usual_width(rows: list[list[str]]) -> int:
    counts = Counter(map(len, rows[len(rows) // 2 :] if len(rows) < 12 else rows))
    return max(counts, key=lambda width: (counts[width], width), default=0)


def _is_code(cell: str, expected: Expected) -> bool:
    word = token(cell)
    return len(word) < 2 or is_blank(word) or number(word) is not None or word in expected.codes | {"true", "false"}


def _known(cells: list[str], expected: Expected) -> int:
    return sum(map(expected.is_name, {cell.strip(PADDING) for cell in cells} - {""}))


def find_header(source: Source, sample: list[Row], expected: Expected) -> tuple[int, bool]:
    """The position in the sample of the table's first row, and whether that row is a header."""
    rows = [[cell.strip(PADDING) for cell in cells] for _, cells in sample]
    width = usual_width(rows)
    titles = next((k for k, row in enumerate(rows) if not _is_title(row, width, expected)), 0)
    if expected.header is False:
        return titles, False
    # A header lies above the first row of data. Of several candidates, the one with most known names wins.
    body = [row for row in rows[max(len(rows) // 2, titles + 1) :] if len(row) == width]
    coded = [k for k in range(width) if body and 10 * sum(_is_code(r[k], expected) for r in body) > 7 * len(body)]
    coded = coded if body or width < 3 else list(range(width))
    candidates = []
    for k, row in enumerate(rows[:_MOST_TITLES]):
        if len(row) >= width - 1 and any(row):
            cells = [([""] * (width - len(row)) + row)[column] for column in coded]
            filled = [cell for cell in cells if cell]
            words = {cell for cell in filled if not _is_code(cell, expected) or _is_letter_name(cell, expected, row)}
            if 2 * len(words) > len(filled) or (not coded and k == titles and _heads_strings(row, body)):
                candidates.append((_known(row, expected), len(words), -k))
            elif _known(row, expected) > 1 and not any(_is_code(cell, expected) for cell in row if cell):
                candidates.append((_known(row, expected), 0, -k))
            elif 2 * sum(map(bool, row)) > width:
                break
    if candidates:
        return -max(candidates)[2], True
    first = next((k for k in range(titles, len(rows)) if sum(map(bool, rows[k])) > min(1, width - 1)), titles)
    if expected.header or _is_coded_header(source, sample[first][0], rows[first], rows[first + 1 :], expected):
        return first, True
    return titles, False


def _is_title(row: list[str], width: int, expected: Expected) -> bool:
    words = sum(not _is_code(cell, expected) for cell in row)
    return (not any(row) and len(row) != width) or (len(row) not in (width - 1, width) and 2 * words >= len(row))


def _is_letter_name(cell: str, expected: Expected, row: list[str]) -> bool:
    """A bank's a, b and c are names, although they are as short as answers."""
    return expected.header is True and cell.isalpha() and expected.is_name(cell)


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
