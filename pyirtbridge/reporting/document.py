"""What a report says, apart from how it is shown. All of its text is plain text, never markup."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pandas as pd

if TYPE_CHECKING:
    from matplotlib.figure import Figure

BLANK = "–"


def counted(count: int, one: str, many: str | None = None) -> str:
    """A count with its noun, such as "1 person" or "2,000 people"."""
    return f"{count:,} {one if count == 1 else many or one + 's'}"


def shown(value: Any, spec: str | None = None) -> str:
    """A value as a reader sees it. `spec` is the format of a number."""
    if isinstance(value, Mapping):
        return ", ".join(f"{key}: {shown(inner)}" for key, inner in value.items()) or BLANK
    if isinstance(value, list | tuple | np.ndarray | pd.Series | pd.Index):
        rest = f" and {len(value) - 12:,} more" if len(value) > 12 else ""
        return ", ".join(shown(inner) for inner in list(value[:12])) + rest or BLANK
    if pd.api.types.is_scalar(value) and pd.isna(value):
        return BLANK
    if pd.api.types.is_bool(value):
        return "yes" if value else "no"
    if pd.api.types.is_float(value):
        return format(value, spec or "g") if np.isfinite(value) else str(value)
    if pd.api.types.is_integer(value) and spec:
        return format(value, spec)
    return str(value)


def with_labels(frame: pd.DataFrame) -> pd.DataFrame:
    """The frame with a named index as its first columns. An index without a name is only row numbers."""
    named = [name for name in frame.index.names if name is not None and name not in frame.columns]
    return frame.reset_index(named) if named else frame


def person_ids(index: pd.Index) -> pd.Index:
    """One label a person. Columns that were carried along in the index are left out, if the id alone will do."""
    ids = index.get_level_values(0)
    return ids if index.nlevels == 1 or ids.is_unique else index.to_flat_index().map(str)


class Column(NamedTuple):
    heading: str
    cells: list[str]
    numeric: bool


@dataclass(frozen=True, eq=False)
class Table:
    """A table. Its index is shown if it has a name, and a long one says how many rows were left out."""

    frame: pd.DataFrame
    caption: str = ""
    formats: Mapping[str, str] = field(default_factory=dict)  # by column: ".1%", ",d", or "" to align right
    digits: int = 3  # decimals of the other floats
    most: int | None = None  # rows shown; by default 60 in a summary and 500 on a page

    def columns(self, most: int) -> list[Column]:
        frame = with_labels(self.frame.head(self.most or most))
        return [self._column(str(heading), values) for heading, values in frame.items()]

    def left_out(self, most: int) -> str:
        rest = len(self.frame) - (self.most or most)
        return f"... and {counted(rest, 'more row')}" if rest > 0 else ""

    def _column(self, heading: str, values: pd.Series) -> Column:
        def spec(value: Any) -> str | None:
            if heading in self.formats or not pd.api.types.is_float(value):
                return self.formats.get(heading)
            return f"z.{self.digits}f" if abs(value) < 1e7 else ".2e"

        numeric = pd.api.types.is_numeric_dtype(values) and not pd.api.types.is_bool_dtype(values)
        return Column(heading, [shown(value, spec(value)) for value in values], numeric or heading in self.formats)


@dataclass(frozen=True)
class Facts:
    """Names and values, such as settings."""

    values: Mapping[str, Any]

    def pairs(self) -> list[tuple[str, str]]:
        return [(str(name), shown(value)) for name, value in self.values.items() if value is not None]


@dataclass(frozen=True)
class Bullets:
    lines: Sequence[str]


@dataclass(frozen=True)
class Code:
    """Text to be copied as it is, such as a command."""

    text: str


@dataclass(frozen=True)
class Chart:
    """A figure, drawn only when a page or `plot(name)` needs it. A summary leaves it out."""

    name: str
    draw: Callable[[], Figure]
    caption: str = ""


Block = str | Table | Facts | Bullets | Code | Chart


@dataclass(frozen=True)
class Section:
    title: str
    blocks: Sequence[Block]  # a string is a paragraph
    in_summary: bool = True  # False keeps it for the page alone


@dataclass(frozen=True)
class Report:
    title: str
    verdict: str  # in plain words; its first line is the headline, and each further line a paragraph
    sections: Sequence[Section] = ()
    passed: bool | None = None  # None where nothing is judged; False makes a command exit with 1
    subtitle: str = ""  # what was analysed, such as "2,000 people, 20 items"

    @property
    def charts(self) -> dict[str, Chart]:
        blocks = (block for section in self.sections for block in section.blocks)
        return {block.name: block for block in blocks if isinstance(block, Chart)}

    @property
    def summary_sections(self) -> list[Section]:
        """The sections of a summary, without their charts."""
        brief = (
            Section(section.title, [block for block in section.blocks if not isinstance(block, Chart)])
            for section in self.sections
            if section.in_summary
        )
        return [section for section in brief if section.blocks]
