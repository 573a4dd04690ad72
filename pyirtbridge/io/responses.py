"""People's answers from files: whole, or block by block."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any, NamedTuple, NoReturn

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from pyirtbridge import parallel
from pyirtbridge.arrays import Flags, Ints
from pyirtbridge.errors import InputError, suggestion
from pyirtbridge.files import PathLike
from pyirtbridge.io import cells
from pyirtbridge.io.coding import INVALID, Categories, Rule, distinct
from pyirtbridge.io.columns import Long, Wide, arrange, item_finder
from pyirtbridge.io.declarations import Declarations
from pyirtbridge.io.labels import ids, refuse_lookalikes, refuse_summary
from pyirtbridge.io.source import Source
from pyirtbridge.io.tables import Batch, Table
from pyirtbridge.items import ItemBank
from pyirtbridge.items.bank import check_bank
from pyirtbridge.progress import progress
from pyirtbridge.scoring.long import LongResponses

MOST_THREADS = 4  # each holds a few chunks of the file, so more would only add memory
_NOBODY = pa.array(["", ".", "NA", "NaN", "nan", "NULL"])  # in a long file, these would merge into one person


def read_responses(path: PathLike, bank: ItemBank | None = None, **options: Any) -> pd.DataFrame | LongResponses:
    """Read answers from text, Excel, Parquet or SPSS; "-" is standard input.

    Pass the bank if there is one: it tells items from other columns, and valid answers from undeclared codes.
    A column is given by its name or its number from 1. Every option is optional.

    Layout:
        id: the column of ids. One named id, person, student, ... or R's row names is found without it.
        keep: columns to carry along. They join the id in the index, so that `score` returns them.
        ignore: the names of columns or items to leave out; * is a wildcard.
        items: the items that the file holds; where it does not name them, in its order.
        header: whether the first row names the columns, if that is in doubt.
        long: the columns (person, item, answer) of a file with a row for each answer.
        strings: the column that holds each person's answers as one string.
        fortran: the format of a fixed-width file, such as "(4A1,1X,20A1)": id, group and weight if any, answers.
        where: read only the rows that hold these values, as {"booklet": 3}.
        sheet, encoding: as in `read_bank`.

    Codes:
        not_presented: codes for no answer, besides a blank, NA and a full stop.
        omit, omit_as: codes for an item that was skipped, and whether that is "wrong" or "missing".
        key: the right options, as "BCAD", a list, or a mapping by item. "A|C" accepts both; "-" is already scored.
        key_column: the bank's column that holds the key.
        key_file, omit_file, not_presented_file: a row of each item's code, in the layout of the responses.
        key_rows: which of "key", "omit" and "not_presented" the file's own first rows are.
        options: every valid option, if they go beyond A to E (or 1 to 5) and the key.
        first_category: the code of the lowest category, if the bank does not say.

    Returns:
        A DataFrame of people by items with NaN for no answer, or `LongResponses` for a long file. People are
        labelled by their ids, as text, or else by their row, from 1.
    """
    return ResponseFile(path, bank, **options).whole()


class Block(NamedTuple):
    """Some of the people: their answers, the columns carried along, and the line of each."""

    answers: Any
    kept: pd.DataFrame
    lines: Ints
    done: float

    def rows(self, rows: slice) -> Block:
        return Block(self.answers.iloc[rows], self.kept.iloc[rows], self.lines[rows], self.done)


class ResponseFile:
    """A response file whose layout is settled. Its answers are read as `blocks` is gone through."""

    def __init__(self, path: PathLike, bank: ItemBank | None = None, **options: Any) -> None:
        if bank is not None:
            check_bank(bank)
        self.bank, self.stated = bank, Declarations(**options)
        self.source = Source(path, self.stated.encoding)
        self.arranged = arrange(self.source, bank, self.stated, self._people)
        self.unused = self.arranged.unused if isinstance(self.arranged, Wide) else []
        if isinstance(self.arranged, Wide):
            self.items = list(self.arranged.answers)
        elif self.stated.top_rows or self.stated.files:
            raise InputError("A long file has no row of keys. Give key= by item, or key_column=.")
        elif bank is None and self.stated.items is None:
            if self.stated.keyed:
                raise InputError("A key for a long file needs the items. Pass the bank.")
            self.items = [""]  # one rule serves every item
        else:
            listing = map(cells.text, cells.several(self.stated.items) or bank or ())
            left_out = set(map(cells.text, cells.several(self.stated.ignore)))
            self.items = [name for name in listing if name not in left_out]
        positions = [] if bank is None else bank.locate(self.items).tolist()
        self.rules = self.stated.rules(self.items, bank, positions, self._key_rows())
        self._find, self._rule_of = item_finder(self.items), dict(zip(self.items, self.rules, strict=True))

    def column_name(self, column: str | int) -> str:
        """A column's name as the file spells it."""
        return (names := self.arranged.table.names)[cells.find_column(column, names, self.source.name)]

    def _people(self, table: Table) -> Table:
        if skipped := len(self.stated.top_rows):
            top = table.first(skipped).lines
            if len(top) < skipped:
                self.source.refuse(f"key_rows names {skipped} rows, but there are {len(top)}. Correct it")
            table = table.mapped(lambda batch: batch.select(batch.lines > top[-1]))
        if where := self.stated.where:
            names = table.names
            table = table.mapped(lambda batch: batch.matching(where, names, self.source.name))
        return table

    def _key_rows(self) -> dict[str, Any]:
        """Each item's entry in the key, omit and not-presented rows, wherever they are."""
        places = {kind: (self.source, k) for k, kind in enumerate(self.stated.top_rows)}
        places |= {kind: (Source(path, self.stated.encoding), 0) for kind, path in self.stated.files.items()}
        rows = {}
        for kind, (source, k) in places.items():
            stated = (
                self.stated
                if source is self.source
                else replace(self.stated, id=None, keep=(), strings=None, sheet=None)
            )
            arranged = arrange(source, self.bank, stated, lambda table: table)
            top = arranged.table.first(k + 1)
            if not isinstance(arranged, Wide) or len(top.lines) <= k:
                source.refuse(f"there is no {kind} row. Give one row, with an entry for each item")
            rows[kind] = {item: cells.text(top.columns[j][k].as_py()) for item, j in arranged.answers.items()}
        return rows

    def whole(self) -> pd.DataFrame | LongResponses:
        """Everyone's answers, as `read_responses` returns them."""
        blocks = list(self.blocks())
        if isinstance(blocks[0].answers, LongResponses):
            if self.stated.keep:
                raise InputError(
                    "A long file's other columns have no place in LongResponses. Read them with read_table."
                )
            return blocks[0].answers
        frame = pd.concat([block.answers for block in blocks])
        frame = frame if frame.isna().to_numpy().any() else frame.astype(np.int32)
        if self.arranged.kept:
            frame = frame.set_index(
                [pd.concat([block.kept[name] for block in blocks]) for name in self.arranged.kept], append=True
            )
        frame.attrs = {"source": self.source.name, "unused": self.unused}
        return frame

    def blocks(self, workers: int | None = None) -> Iterator[Block]:
        """Consecutive blocks of people, at least one. A long file is one block."""
        threads = min(parallel.cores() if workers is None else workers, MOST_THREADS)
        blocks = self._wide_blocks(threads) if isinstance(self.arranged, Wide) else iter([self._long_block(threads)])
        if (first := next(blocks, None)) is None or not len(first.lines):
            self.source.refuse_empty(self.stated.where, "people in it")
        yield first
        yield from blocks

    def _read(self, work: Callable[[Batch], Any], threads: int) -> Iterator[Any]:
        return parallel.run(lambda part: work(part()), self.arranged.table.parts(), workers=threads)

    def _kept(self, batch: Batch) -> pd.DataFrame:
        columns = {name: batch.columns[k] for name, k in self.arranged.kept.items()}
        typed = {name: cells.texts(c) if c.type == pa.string() else c for name, c in columns.items()}
        return pd.DataFrame({name: _series(column) for name, column in typed.items()}, index=range(len(batch.lines)))

    def _refuse(self, batch: Batch, row: int, column: int, item: str, rule: Rule) -> NoReturn:
        person = self.arranged.id
        who = "the answer" if person is None else f"the answer of {cells.text(batch.columns[person][row].as_py())!r}"
        value = cells.text(batch.columns[column][row].as_py())
        self.source.refuse(f"{who} to item {item!r} is {value[:60]!r}, {rule.objection()}", batch.lines[row])

    def _wide_blocks(self, threads: int) -> Iterator[Block]:
        """Without ids, an empty row between people is a person with no answers, so that the rows still line up."""
        count, held = 0, list[Block]()
        for block, filled, chosen in self._read(self._wide_block, threads):
            if self.arranged.id is None:
                rows = pd.RangeIndex(count + 1, count + len(chosen) + 1, name="person")
                block.answers.index, count = rows if chosen.all() else rows[chosen], count + len(rows)
            if filled:
                yield from held
                yield block if filled == len(block.lines) else block.rows(slice(filled))
                held = []
            if filled < len(block.lines):
                held.append(block.rows(slice(filled, None)))

    def _wide_block(self, batch: Batch) -> tuple[Block, int, Flags]:
        """The block, its length up to the last row that is not empty, and which rows of the file it holds."""
        wide = self.arranged
        assert isinstance(wide, Wide)
        filled = batch.filled() if self.source.kind not in ("parquet", "spss") else np.ones(len(batch.lines), bool)
        index = None
        if wide.id is not None:
            batch, filled = batch.select(filled), filled[filled]
            refuse_summary(batch.columns[wide.id], batch.lines, self.source)
            index = pd.Index(
                _series(ids(batch.columns[wide.id], batch.lines, self.source, wide.float_ids)), name="person"
            )
        values = np.empty((len(self.items), len(batch.lines)), np.float32)
        for rule, column, out in zip(self.rules, wide.answers.values(), values, strict=True):
            rule.read(batch.columns[column], out)
        if (values == INVALID).any():
            row, k = np.argwhere(values.T == INVALID)[0]
            self._refuse(batch, row, wide.answers[self.items[k]], self.items[k], self.rules[k])
        answers = pd.DataFrame(values.T, index=index, columns=self.items if wide.named else None, copy=False)
        answers.attrs["source"] = self.source.name
        chosen = np.ones(len(filled), bool) if batch.chosen is None else batch.chosen
        last = int(np.flatnonzero(filled)[-1]) + 1 if filled.any() else 0
        return Block(answers, self._kept(batch), batch.lines, batch.done), last, chosen

    def _long_block(self, threads: int) -> Block:
        parts: list[_LongPart] = []
        with progress("Reading", 1.0) as advance:
            for part in self._read(self._long_part, threads):
                advance(part.done - (parts[-1].done if parts else 0))
                parts.append(part)
        if not any(len(part.lines) for part in parts):
            return Block(None, pd.DataFrame(), np.empty(0, int), 1.0)
        people, items, values, kept, lines, _ = zip(*parts, strict=True)
        person, item = (pa.chunked_array(column).to_pandas() for column in (people, items))
        carried, line, answer = pd.concat(kept, ignore_index=True), np.concatenate(lines), np.concatenate(values)
        first = np.flatnonzero(~person.duplicated())
        refuse_lookalikes(person.cat.categories, self.source)
        for name, column in carried.items():
            codes = column.factorize()[0]
            if len(changes := np.flatnonzero(codes != codes[first][person.factorize()[0]])):
                self.source.refuse(
                    f"{name!r} changes within person {person[changes[0]]!r}. Keep only columns that describe a person",
                    line[changes[0]],
                )
        if not (wanted := item.notna().to_numpy(copy=True)).all():
            # Someone who answered only ignored items stays, with a blank answer.
            wanted[first[~person.iloc[first].isin(person[wanted])]] = True
            item = item.fillna(item.cat.categories[0]) if len(item.cat.categories) else item
            person, item, answer = person[wanted], item[wanted], answer[wanted]
            first = np.flatnonzero(wanted)[~person.duplicated()]
        return Block(
            LongResponses(person, item, answer, source=self.source.name), carried.iloc[first], line[first], 1.0
        )

    def _long_part(self, batch: Batch) -> _LongPart:
        long = self.arranged
        assert isinstance(long, Long)
        batch = batch.select(batch.filled())
        people = ids(batch.columns[long.id], batch.lines, self.source, long.float_ids)
        named = cells.texts(batch.columns[long.item])
        for role, column in (("person", people), ("item", named)):
            if (row := pc.index(pc.is_in(column, _NOBODY), True).as_py()) >= 0:
                self.source.refuse(f"the {role} is blank or NA. Fill it in on every row", batch.lines[row])
        items, spelled = distinct(named)
        names = [self._long_item(name) for name in spelled]
        if "" in names:
            stray = spelled[k := names.index("")]
            self.source.refuse(
                f"the bank has no item {stray!r}.{suggestion(stray, self.items)} Correct the name, or leave the "
                "item out with ignore= (--ignore)",
                batch.lines[np.argmax(items == k)],
            )
        # Each distinct pair of a rule and an answer is read once.
        own, rules = pd.factorize(pd.Series([name and self._rule_of.get(name, self.rules[0]) for name in names]))
        answers, given = distinct(batch.columns[long.answer])
        pair, pairs = pd.factorize(own[items] * len(given) + answers)
        read = [np.nan if p < 0 else rules[p // len(given)].category(given[p % len(given)]) for p in pairs]
        values = np.array(read, np.float32)[pair]
        if len(invalid := np.flatnonzero(values == INVALID)):
            k = items[invalid[0]]
            self._refuse(batch, invalid[0], long.answer, spelled[k], rules[own[k]])
        named = pa.array(names, pa.string()).dictionary_encode().take(items)
        return _LongPart(people.dictionary_encode(), named, values, self._kept(batch), batch.lines, batch.done)

    def _long_item(self, spelled: str) -> str | None:
        """The item's own name; None if it is left out, and "" if it is unknown."""
        if self.items == [""]:
            return None if self.stated.ignores(spelled) else spelled
        unlisted = self.bank is not None and spelled in self.bank.position
        return self._find(spelled) or (None if unlisted or self.stated.ignores(spelled) else "")


class _LongPart(NamedTuple):
    people: pa.Array
    items: pa.Array  # null where the item is left out
    values: Categories
    kept: pd.DataFrame
    lines: Ints
    done: float


def _series(column: pa.Array) -> pd.Series:
    """Whole numbers keep their type whether or not this block has blanks."""
    return column.to_pandas(types_mapper=lambda kind: None if kind == pa.string() else pd.ArrowDtype(kind))
