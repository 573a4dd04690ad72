"""The column that says whose row it is: ids in one spelling, and rows that are nobody's."""

import re
from collections.abc import Sequence
from itertools import takewhile
from unicodedata import normalize

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from pyirtbridge.arrays import Ints
from pyirtbridge.io.tabular import cells
from pyirtbridge.io.tabular.source import Source
from pyirtbridge.items import plain

_TIME = re.compile(r"(\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.]\d\d(\d\d)?|\d\d?:\d\d)(?!\d)")
_SUMMARIES = frozenset({"total", "totals", "grandtotal", "sum", "mean", "meansd", "average", "median"})
_STATISTICS = re.compile(
    r"n|count|m|[ps]?sd|se|std?(dev\w*|err\w*)?|standard\w+|var(iance)?|m(in|ax)(imum)?|range|skew\w*|kurt\w*"
)


def are_floats(column: pa.Array) -> bool:
    """Whether these ids come from a program that holds them as floats, and so writes 1001 as 1001.0."""
    return bool(pc.all(pc.match_substring_regex(cells.texts(column), r"^(\d+\.0)?$")).as_py())


def could_be_ids(texts: Sequence[str]) -> bool:
    """Ids are words or whole numbers, nearly all different."""
    labels = {text for text in texts if not cells.is_blank(text)}
    numbers = (number for text in labels if (number := cells.number(text)) is not None)
    return len(labels) > 0.9 * len(texts) and all(number.is_integer() for number in numbers)


def count_rows(texts: Sequence[str]) -> bool:
    return any(list(texts) == [str(k + start) for k in range(len(texts))] for start in (0, 1))


def weakness_of(texts: Sequence[str]) -> str | None:
    """Why a column is a poor id, as the end of a sentence."""
    if len(texts) < 2:
        return None
    if len(set(texts)) <= 0.9 * len(texts):
        return "has one value for everybody" if len(set(texts)) == 1 else "repeats its values"
    if count_rows(texts):
        return "only counts the rows"
    return "holds dates or times" if all(map(_TIME.match, filter(None, texts))) else None


def ids(column: pa.Array, lines: Ints, source: Source, floats: bool) -> pa.Array:
    """People's ids as text."""
    labels = cells.texts(column)
    if floats:
        labels = pc.replace_substring_regex(labels, r"^(\d+)\.0$", r"\1")
    if pc.any(pc.match_substring(labels, "+")).as_py():
        rounded = pc.match_substring_regex(labels, r"^\d([.,]\d+)?(E\+\d\d|e\+(1[5-9]|[2-9]\d))$")
        if (k := pc.index(rounded, True).as_py()) >= 0:
            source.refuse(
                f"the id {labels[k].as_py()!r} is a long number that a spreadsheet or a float has rounded. "
                "Export the ids again, as text",
                lines[k],
            )
    return labels


def refuse_lookalikes(people: pd.Index, source: Source) -> None:
    """7 and 7.0, or an accent as part of its letter and apart from it, would split one person's answers."""
    seen: dict[str, str] = {}
    for label in people[people.str.contains(r"\.0$|[^\x00-\x7f]")]:
        usual = normalize("NFC", label.removesuffix(".0"))
        other = usual if usual != label and usual in people else seen.setdefault(usual, label)
        if other != label:
            source.refuse(f"{other!a} and {label!a} could be one person or two. Give one person one id, or rename one")


def refuse_summary(labels: pa.Array, lines: Ints, source: Source) -> None:
    """Rows of totals or statistics below the table are no items or people. A lone Max or M may well be one."""
    last = cells.texts(labels[-20:]).to_pylist()
    words = [plain(label) for label in last]
    known = [not word or word in _SUMMARIES or bool(_STATISTICS.fullmatch(word)) for word in words]
    start = len(words) - len(list(takewhile(bool, reversed(known))))
    numbered = len(list(takewhile(re.compile(r"\d").search, words)))
    if 0 < numbered < start and words[numbered] in _SUMMARIES:  # below q1, q2, ..., whatever follows it
        start = numbered
    below = set(words[start:]) - {""}
    repeated = below.intersection(words[:start]) or any(words[start:].count(word) > 1 for word in below)
    if not repeated and (below & _SUMMARIES or (len(below) > 1 and below != {"m", "n"})):
        first = next(k for k in range(start, len(words)) if words[k])
        source.refuse(
            f"{last[first]!r} looks like a summary of the rows above. Remove or rename it", lines[first - len(words)]
        )
