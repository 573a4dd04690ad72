"""A report as plain text, in the manner of an R summary."""

import re
import textwrap

from rich.cells import cell_len

from pyirtbridge.reporting.document import Block, Bullets, Code, Facts, Report, Table

WIDTH = 100
ROWS = 60

_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f]")


class Summary(str):
    """Text that shows itself without quotes at a prompt."""

    def __repr__(self) -> str:
        return str(self)


def summary(report: Report) -> Summary:
    heading = f"{report.title}: {report.subtitle}" if report.subtitle else report.title
    parts = [_wrapped(heading), "\n".join(map(_wrapped, report.verdict.splitlines()))]
    for section in report.summary_sections:
        body = "\n\n".join(text for block in section.blocks if (text := _block(block)))
        parts.append(f"{_plain(section.title)}:\n{textwrap.indent(body, '  ')}" if section.title else body)
    return Summary("\n\n".join(parts))


def _plain(text: str) -> str:
    """The text with its control characters spelled out, so that a name cannot steer the terminal."""
    return _CONTROL.sub(lambda found: repr(found[0])[1:-1], text)


def _wrapped(text: str, first: str = "") -> str:
    return textwrap.fill(
        _plain(" ".join(text.splitlines())),
        WIDTH - 2,
        initial_indent=first,
        subsequent_indent=" " * len(first),
        break_long_words=False,
        break_on_hyphens=False,
    )


def _block(block: Block) -> str:
    match block:
        case Table():
            return _table(block)
        case Facts():
            pairs = [(_plain(name), value) for name, value in block.pairs()]
            width = max((len(name) for name, _ in pairs), default=0)
            return "\n".join(_wrapped(value, f"{name:<{width}}  ") for name, value in pairs)
        case Bullets():
            return "\n".join(_wrapped(line, "- ") for line in block.lines)
        case Code():
            return "\n".join(map(_plain, block.text.splitlines()))
        case _:
            return _wrapped(str(block))


def _table(table: Table) -> str:
    padded = []
    for column in table.columns(ROWS):
        cells = [_plain(cell) for cell in (column.heading, *column.cells)]
        width = max(map(cell_len, cells))
        gaps = [" " * (width - cell_len(cell)) for cell in cells]
        padded.append([g + cell if column.numeric else cell + g for cell, g in zip(cells, gaps, strict=True)])
    rows = ["  ".join(row).rstrip() for row in zip(*padded, strict=True)]
    return "\n".join(filter(None, [*rows, table.left_out(ROWS), _wrapped(table.caption)]))
