"""The rows that give each item's key, omit code and not-presented code: one for everybody, or one for each form."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

from pyirtbridge.errors import listed
from pyirtbridge.io.response_files.columns import WideColumns, arrange
from pyirtbridge.io.response_files.declarations import Declarations
from pyirtbridge.io.tabular import cells
from pyirtbridge.io.tabular.source import Source
from pyirtbridge.io.tabular.tables import Batch
from pyirtbridge.items import ItemBank

MOST_FORMS = 1000
Entries = dict[str, str]  # by item


class _Row(NamedTuple):
    kind: str
    form: str
    entries: Entries
    source: Source
    line: int


def read_key_rows(
    source: Source, responses: WideColumns, bank: ItemBank | None, stated: Declarations
) -> dict[str | None, dict[str, Entries]]:
    """Each kind's entries for each form. The one form None stands for everybody."""
    by_kind: dict[str, dict[str, Entries]] = {}
    for row in _rows(source, bank, stated):
        forms = by_kind.setdefault(row.kind, {})
        if forms and (responses.form is None or not row.form or forms.keys() & {"", row.form}):
            row.source.refuse(
                f"this is a further {row.kind} row, and nothing says whose it is. Give each row its own value in a "
                "column or field form, which the responses have too. If the keys are the first rows of the "
                "responses, pass key_rows= (--key-rows) and no such file",
                row.line,
            )
        forms[row.form] = row.entries

    # A lone row beside a group serves everybody, as BILOG-MG's does.
    named_form = responses.form is not None and responses.table.names[responses.form] != "group"
    differing = {kind: rows for kind, rows in by_kind.items() if len(rows) > 1 or (named_form and "" not in rows)}
    shared = {kind: next(iter(rows.values())) for kind, rows in by_kind.items() if kind not in differing}
    if not differing:
        return {None: shared}
    names = set[str]().union(*differing.values())
    for kind, rows in differing.items():
        if lacking := names - rows.keys():
            source.refuse(f"there is no {kind} row for the form {listed(sorted(lacking))}. Give one for each form")
    return {name: shared | {kind: rows[name] for kind, rows in differing.items()} for name in sorted(names)}


def _rows(source: Source, bank: ItemBank | None, stated: Declarations) -> Iterator[_Row]:
    if kinds := stated.top_rows:
        wide = _arranged(source, bank, stated, kinds[0])
        yield from _labelled(wide, wide.table.first(len(kinds)), kinds)
    for kind, path in stated.files.items():
        own = replace(stated, id=None, keep=(), strings=None, sheet=None, where=None)
        wide = _arranged(Source(path, stated.encoding), bank, own, kind)
        batch = wide.table.first(MOST_FORMS + 1)
        if not 0 < len(batch.lines) <= MOST_FORMS:
            wide.table.source.refuse(f"there should be one {kind} row, or one for each of up to {MOST_FORMS:,} forms")
        yield from _labelled(wide, batch, [kind] * len(batch.lines))


def _arranged(source: Source, bank: ItemBank | None, stated: Declarations, kind: str) -> WideColumns:
    arranged = arrange(source, bank, stated, lambda table: table, people=False)
    if not isinstance(arranged, WideColumns):
        source.refuse(f"there is no {kind} row. Give one row, with an entry for each item")
    return arranged


def _labelled(wide: WideColumns, batch: Batch, kinds: list[str]) -> Iterator[_Row]:
    for k, kind in enumerate(kinds):
        entries = {item: cells.text(batch.columns[column][k].as_py()) for item, column in wide.answers.items()}
        form = "" if wide.form is None else cells.token(batch.columns[wide.form][k].as_py())
        yield _Row(kind, form, entries, wide.table.source, batch.lines[k])
