"""The column that says whose row it is: ids in one spelling, and rows that are nobody's."""

from itertools import takewhile

import pyarrow as pa
import pyarrow.compute as pc

from pyirtbridge.arrays import Ints
from pyirtbridge.io import cells
from pyirtbridge.io.source import Source
from pyirtbridge.items.vocabulary import plain

_SUMMARIES = frozenset({"total", "totals", "grandtotal", "sum", "mean", "meansd", "average", "median"})
_STATISTICS = frozenset({"n", "count", "m", "sd", "std", "stdev", "se", "min", "minimum", "max", "maximum", "range"})


def ids(column: pa.Array, lines: Ints, source: Source) -> pa.Array:
    """People's ids as text. 1001.0 is how a program that holds them as floats writes 1001."""
    labels = cells.texts(column)
    if pc.any(pc.ends_with(labels, ".0")).as_py():
        labels = pc.replace_substring_regex(labels, r"^(\d+)\.0$", r"\1")
    if pc.any(pc.match_substring(labels, "+")).as_py():
        rounded = pc.match_substring_regex(labels, r"^\d([.,]\d+)?E\+\d\d$")
        if (k := pc.index(rounded, True).as_py()) >= 0:
            source.refuse(
                f"the id {labels[k].as_py()!r} is a long number that a spreadsheet has rounded. Export the ids "
                "again, as text",
                lines[k],
            )
    return labels


def refuse_summary(labels: pa.Array, lines: Ints, source: Source) -> None:
    """Rows of totals or statistics below the table are no items or people. A lone Max or M may well be one."""
    last = cells.texts(labels[-10:]).to_pylist()
    below = list(takewhile(lambda label: plain(label) in _SUMMARIES | _STATISTICS, reversed(last)))
    words = set(map(plain, below))
    if words & _SUMMARIES or (len(words) > 1 and words != {"m", "n"}):
        source.refuse(f"{below[-1]!r} looks like a summary of the rows above. Remove or rename it", lines[-len(below)])
