"""What the text in a cell means."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from math import inf
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from pyirtbridge.errors import InputError, listed, suggestion
from pyirtbridge.items import folded, item_name, plain

PADDING = " \t\r\n\0\xa0\u200b\u3000\ufeff"
BLANKS = frozenset({"", ".", "na", "n/a", "nan", "<na>", "null", "#null!"})
DASHES = frozenset({"-", "--", "---", "–", "—"})  # "does not apply", in a table of parameters
TRUTHS = {"true": 1.0, "false": 0.0}
PERSON_COLUMNS = tuple(
    stem + ending
    for stem in ("person", "", "student", "examinee", "respondent", "candidate", "participant", "subject", "case")
    for ending in ("id", "")
    if stem + ending
)
FORM_COLUMNS = ("form", "formid", "testform", "booklet", "bookletid")
_NUMBER = re.compile(r"[+-]?((\d+[.,]?\d*|[.,]\d+)(e[+-]?\d+)?|inf|infinity)", re.IGNORECASE | re.ASCII)

# A spreadsheet would run text that starts like a formula, so CSV output puts an apostrophe before it.
# Text that already looks guarded gets one more, so that reading always takes exactly one away.
_FORMULA = r"'*[=+\-@\t\r]"


def guarded(texts: pa.Array) -> pa.Array:
    if not pc.any(risky := pc.match_substring_regex(texts, f"^{_FORMULA}")).as_py():
        return texts
    risky = pc.and_not(risky, pc.match_substring_regex(texts, r"^-(\d+[.,]?\d*|[.,]\d+)([eE][-+]?\d+)?$"))
    return pc.if_else(risky, pc.replace_substring_regex(texts, "^(.)", r"'\1"), texts)


def unguarded(texts: pa.Array) -> pa.Array:
    if not pc.any(pc.starts_with(texts, "'")).as_py():
        return texts
    return pc.replace_substring_regex(texts, f"^'({_FORMULA})", r"\1")


def texts(column: pa.Array) -> pa.Array:
    """A column of any type as clean text, with "" for a blank."""
    if pa.types.is_floating(column.type):  # SPSS holds whole-number ids as floats
        column = pa.array(map(text, column.to_pylist()), pa.string())
    return pc.utf8_trim(column.cast(pa.string()).fill_null(""), PADDING)


def text(cell: Any) -> str:
    """A value of any type as it would be typed. A float too large to hold its last digits does not show any."""
    if isinstance(cell, float) and 2**53 <= abs(cell) < inf:
        return f"{cell:.15E}"
    return "" if cell is None or cell != cell else item_name(cell).strip(PADDING)


def is_blank(cell: str) -> bool:
    return cell.casefold() in BLANKS


def number(cell: str) -> float | None:
    """The number that a cell spells, with a decimal point or comma."""
    if not cell.isascii():
        cell = unicodedata.normalize("NFKC", cell).replace("−", "-").replace("–", "-")
    return float(cell.replace(",", ".")) if _NUMBER.fullmatch(cell) else None


def token(cell: Any) -> str:
    """A code in one spelling, so that 9, "9.0" and " 9", or "b" and "B", are equal."""
    spelled = text(cell)
    value = number(spelled) if len(spelled) < 16 else None
    return folded(spelled) if value is None else item_name(value)


def grouped(mark: str) -> str:
    """The pattern of a number such as 1,234, in which this mark could as well part thousands as decimals."""
    return rf"^[-+]?[1-9]\d{{0,2}}{re.escape(mark)}\d{{3}}$" if mark else "^$."


def several(values: Any) -> list[Any]:
    """One value or many as a list."""
    if values is None:
        return []
    return list(values) if isinstance(values, Iterable) and not isinstance(values, str) else [values]


def find_column(wanted: str | int, names: Sequence[str], source: str) -> int:
    """The position of a column given by its name, in any letter case, or by its number from 1."""
    for spell in (str, plain):
        matches = [k for k, name in enumerate(names) if spell(name) == spell(wanted)]
        if len(matches) == 1 and not isinstance(wanted, int):
            return matches[0]
    if str(wanted).isdecimal() and 1 <= int(wanted) <= len(names):
        return int(wanted) - 1
    if len(matches) > 1:
        raise InputError(f"{source} has more than one column {wanted!r}. Give its number, from 1.")
    raise InputError(
        f"{source} has no column {wanted!r}.{suggestion(wanted, names)} Its columns are {listed(names, 12)}."
    )


def is_person(name: str) -> bool:
    return plain(name) in PERSON_COLUMNS


def first_named(words: Iterable[str], names: Sequence[str]) -> int | None:
    """The position of the column that spells the earliest of these words."""
    spelled = [plain(name) for name in names]
    return next((spelled.index(word) for word in words if word in spelled), None)
