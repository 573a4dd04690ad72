"""PARSCALE's .PAR and .SCO files."""

import re
from collections.abc import Iterator
from typing import Any

from pyirtbridge.errors import choose
from pyirtbridge.io.legacy.lines import Line, Lines, score_fields
from pyirtbridge.items import MOST_CATEGORIES

NAME = "PARSCALE"
BANK = re.compile(r"^[^,;\t\n]{8}[ \d]{4}\d[^,;\t\n]{4}([ \d-]{4}\.\d{5}){6} *\n([ \d-]{4}\.\d{5})+ *$", re.MULTILINE)
_SCORE_LINE = r"[^,;\t\n]{53}([ \d.-]{11}\d){2} *$"
SCORES = re.compile(rf"\A(?!{_SCORE_LINE}).*\n{_SCORE_LINE}(?!\n{_SCORE_LINE})", re.MULTILINE)  # on every second line
OPTIONS = ("steps",)


def read_bank(lines: Lines, *, steps: str | None) -> Iterator[dict[str, Any]]:
    """Several subtests follow one another, each from its own line of counts."""
    lines.skip(2)
    yield from _subtest(lines.next("the line of counts"), lines, steps)
    for head in lines:
        yield from _subtest(head, lines, steps)


def _subtest(head: Line, lines: Lines, steps: str | None) -> Iterator[dict[str, Any]]:
    blocks, total, code, _, groups = (
        head.whole(start, start + 4, f"the {what}")
        for start, what in zip(
            range(9, 34, 5),
            ("number of blocks", "number of items", "model code", "DIF code", "number of groups"),
            strict=True,
        )
    )
    head.ends_at(33)
    if not 1 <= code <= 8 or groups < 1:
        head.refuse(
            f"the model code is {code} and there are {groups} groups, but codes run from 1 to 8 and groups from 1"
        )
    if code % 2 == 0 and steps is None:
        lines.source.refuse(
            f"model code {code} has no separate location, and the sign of its category parameters is not known. Pass "
            "steps='add' if they are the thresholds, or steps='subtract' if they are their negatives (--steps)",
            head.number,
        )
    if code % 2 and str(steps).lower() == "add":
        lines.source.refuse(f"under model code {code}, threshold = location − step. Leave steps out", head.number)
    sign = -1 if choose("steps", steps or "subtract", ("add", "subtract")) == "subtract" else 1
    counts, last = lines.counts(blocks, 5, "items in each block")
    if sum(counts) != total:
        last.refuse(f"the blocks have {sum(counts)} items, but line {head.number} declares {total}")
    for group in range(1, groups + 1):
        if not (line := lines.next("the line GROUP")).text.upper().startswith("GROUP"):
            line.refuse(f"the line GROUP {group:02} should stand here")
        seen: set[str] = set()
        for count in counts:
            for row in _block(lines, count, graded=code < 5, sign=sign, seen=seen):
                yield row | {"subtest": head.field(1, 8).strip(), "group": group}


def _block(lines: Lines, count: int, *, graded: bool, sign: int, seen: set[str]) -> Iterator[dict[str, Any]]:
    """A row for each item, then the category parameters that they share, then those parameters' SEs."""
    rows, categories = [], 0
    for _ in range(count):
        line = lines.next("an item")
        own = line.whole(9, 13, "the number of categories")
        if not 2 <= own <= MOST_CATEGORIES or own != (categories := categories or own):
            line.refuse(f"an item of this block cannot have {own} categories")
        row: dict[str, Any] = {"item": line.field(14, 17).strip(), "block": line.field(1, 8).strip()}
        for name, what, start in (
            ("a", "the slope", 18),
            ("b", "the location", 38),
            ("c", "the guessing parameter", 58),
        ):
            row |= {name: line.decimal(start, start + 9, what), f"se_{name}": line.error(start + 10, start + 19)}
        line.ends_at(77)
        if row["item"] in seen or not row["item"]:
            line.refuse(f"the item name {row['item']!r} is blank or repeated")
        seen.add(row["item"])
        rows.append(row)
    line, values = _categories(lines, categories)
    _categories(lines, categories, errors=True)
    padding = values.pop(-1 if graded else 0)
    if padding != 0:
        line.refuse(f"the {'last' if graded else 'first'} category parameter should be 0, but is {padding}")
    for row in rows:
        location, c = row.pop("b"), row.pop("c")
        thresholds = [round(location + sign * value, 5) for value in values]
        if categories == 2:
            yield row | {"model": "3PL" if c else "2PL", "b": thresholds[0], "c": c or None}
        else:
            series = {f"b{k}": threshold for k, threshold in enumerate(thresholds, 1)}
            yield row | {"model": "GRM" if graded else "GPCM", "c": c or None} | series


def _categories(lines: Lines, count: int, errors: bool = False) -> tuple[Line, list[float]]:
    line = lines.next("a row of category parameters")
    line.ends_at(10 * count)
    starts = range(1, 10 * count, 10)
    return line, [line.error(k, k + 9) if errors else line.decimal(k, k + 9, "a category parameter") for k in starts]


def read_scores(lines: Lines, id: object) -> Iterator[dict[str, Any]]:
    """Two lines a person: the id, then the scores."""
    for line in lines:
        if re.fullmatch(r"( *-?\d*\.\d+){2}", line.field(54, 77)):
            line.refuse("these scores follow no line with a person's id. A file of several subtests cannot be read")
        yield {"id": line.field(1, 21).strip(" |")} | score_fields(lines.next("a line of scores"), (54, 65), (66, 77))
