"""A legacy file's lines, read by column, with every field checked against its place."""

import re
from collections.abc import Iterator
from typing import NamedTuple, NoReturn

from pyirtbridge.io.tabular.source import Source

DECIMAL = re.compile(r" *[-+]?(\d+\.\d*|\.\d+)([eE][-+]?\d+)?")
_WHOLE = re.compile(r" *\d+")
_REMEDY = "Use the file as the program wrote it"


class Line(NamedTuple):
    source: Source
    number: int
    text: str

    def refuse(self, reason: str) -> NoReturn:
        self.source.refuse(f"{reason}. {_REMEDY}", self.number)

    def field(self, first: int, last: int) -> str:
        """Columns count from 1 and include both ends, as in the programs' manuals."""
        return self.text[first - 1 : last].ljust(last - first + 1)

    def _checked(self, first: int, last: int, what: str, pattern: re.Pattern[str]) -> str:
        if not pattern.fullmatch(field := self.field(first, last)):
            self.refuse(f"columns {first}-{last} should hold {what}, ending in the last of them, but hold {field!r}")
        return field.strip()

    def whole(self, first: int, last: int, what: str) -> int:
        return int(self._checked(first, last, what, _WHOLE))

    def printed(self, first: int, last: int, what: str) -> str:
        """A number as it was printed. One that does not reach its last column has been shifted or cut."""
        return self._checked(first, last, what, DECIMAL)

    def decimal(self, first: int, last: int, what: str) -> float:
        return float(self.printed(first, last, what))

    def error(self, first: int, last: int) -> float:
        """A standard error, which Fortran prints as stars if it is too large."""
        overflowed = not self.field(first, last).strip("*")
        return float("nan") if overflowed else self.decimal(first, last, "a standard error")

    def ends_at(self, last: int) -> None:
        if rest := self.text[last:].strip():
            self.refuse(f"the line should end at column {last}, but goes on with {rest[:30]!r}")


class Lines:
    """The lines in order. Blank ones are passed over, except as titles."""

    def __init__(self, source: Source) -> None:
        if source.kind != "text":
            source.refuse("this is not a text file, so it is no legacy program's. Leave format out")
        self.source, self._lines, self._number = source, source.lines(), 0

    def skip(self, count: int) -> None:
        for _ in range(count):
            self._number, _text = next(self._lines, (self._number, ""))

    def __iter__(self) -> Iterator[Line]:
        for number, text in self._lines:
            self._number = number
            if text.strip() and not text.startswith("```"):
                yield Line(self.source, number, text.rstrip())

    def next(self, what: str) -> Line:
        if (line := next(iter(self), None)) is None:
            self.source.refuse(f"the file ends where {what} should follow. {_REMEDY}", self._number + 1)
        return line

    def counts(self, count: int, width: int, what: str) -> tuple[list[int], Line]:
        """Whole numbers of one width, over as many lines as they take, and the last of those lines."""
        values: list[int] = []
        while True:
            line = self.next(what)
            values += [line.whole(start + 1, start + width, what) for start in range(0, len(line.text), width)]
            if len(values) > count:
                line.refuse(f"there are {len(values)} counts of {what}, but {count} were declared")
            if len(values) == count:
                return values, line

    def end(self, declared: str) -> None:
        for line in self:
            line.refuse(f"the file goes on after the {declared} that it declares")


def score_fields(line: Line, theta: tuple[int, int], se: tuple[int, int]) -> dict[str, str | int]:
    """θ and its SE. An SE of 999 means that the program gave no estimate."""
    fields = {"theta": line.printed(*theta, "θ"), "se": line.printed(*se, "the SE of θ")}
    return {"line": line.number} | (dict.fromkeys(fields, "") if float(fields["se"]) == 999 else fields)
