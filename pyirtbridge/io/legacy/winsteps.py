"""Winsteps' IFILE as aligned text. Saved as CSV or Excel, it is an ordinary table with the same headings."""

import re
from collections.abc import Iterator
from typing import Any

from pyirtbridge.io.legacy.lines import Lines
from pyirtbridge.io.tabular.cells import number

NAME = "Winsteps"
BANK = re.compile(r"^;? *ENTRY +MEASURE +ST\w* .* NAME *$", re.MULTILINE | re.IGNORECASE)
OPTIONS = ()


def read_bank(lines: Lines) -> Iterator[dict[str, Any]]:
    """The name comes last and may hold blanks. A semicolon may stand before an item that has no measure."""
    while not BANK.match((line := lines.next("the headings ENTRY, MEASURE, ..., NAME")).text):
        pass
    *headings, _ = line.text.removeprefix(";").upper().split()
    for line in lines:
        *fields, name = line.text.removeprefix(";").split(maxsplit=len(headings))
        if len(fields) < len(headings) or None in map(number, fields[:3]):
            line.refuse(f"an item's row should have {len(headings)} fields and then its name")
        values = [field if (value := number(field)) is None else value for field in fields]
        yield dict(zip(headings, values, strict=True)) | {"NAME": name}
