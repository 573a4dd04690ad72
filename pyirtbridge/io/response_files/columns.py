"""The part that each column of a response file plays: id, form, answer, carried along, or left out."""

from collections import Counter
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from pyirtbridge.errors import InputError, listed, suggestion
from pyirtbridge.io.response_files.coding import symbols
from pyirtbridge.io.response_files.declarations import Declarations
from pyirtbridge.io.response_files.fixed_width import open_fixed, spread_strings
from pyirtbridge.io.tabular import cells
from pyirtbridge.io.tabular.headers import SAMPLE_ROWS, Expected
from pyirtbridge.io.tabular.labels import are_floats, could_be_ids, count_rows, weakness_of
from pyirtbridge.io.tabular.source import Source
from pyirtbridge.io.tabular.tables import FileTable, open_table
from pyirtbridge.items import ItemBank, is_row_names, item_finder, plain, refuse_unused_names

_ITEM_COLUMNS = ("item", "itemid", "itemname", "question", "questionid")
_ANSWER_COLUMNS = ("answer", "response", "resp", "score", "value")
_DECLARE = "with id=, keep= or ignore= (--id, --ignore), or list the file's items in items= (--items)"
NAME_LONG_COLUMNS = "Name the person, item and answer: long=(...) (--long PERSON,ITEM,ANSWER)"


class WideColumns(NamedTuple):
    """A table with a column for each item, and the positions of its parts."""

    table: FileTable
    id: int | None
    kept: dict[str, int]
    unused: list[str]  # undeclared columns that were left out
    float_ids: bool  # judged once, so that a person has one id in every block
    answers: dict[str, int]  # by item
    form: int | None  # says which row of a key is a person's
    named: bool  # whether anything but their order says which items these are
    by_name: bool  # whether the header said so
    ignored: list[str]  # the columns and items that `ignore` took


class LongColumns(NamedTuple):
    table: FileTable
    id: int
    kept: dict[str, int]
    unused: list[str]
    float_ids: bool
    item: int
    answer: int


def arrange(
    source: Source,
    bank: ItemBank | None,
    stated: Declarations,
    prepare: Callable[[FileTable], FileTable],
    people: bool = True,
) -> WideColumns | LongColumns:
    """Open a response file. `prepare` picks its rows, which are `people` or else keys."""
    listing = [cells.text(name) for name in cells.several(stated.items)]
    expected = listing or (bank.names if bank else ())
    if stated.fortran is not None:
        table, count = open_fixed(source, stated.fortran, len(expected) or None, padded="" in stated.codes)
        return _Columns(prepare(table), bank, stated, listing, people, by_position=count).wide()

    find = item_finder([*listing, *(bank.names if bank else ())])
    words = {plain(name) for name in cells.several(stated.long) if not str(name).isdecimal()}
    words |= {*cells.PERSON_COLUMNS, *_ITEM_COLUMNS, *_ANSWER_COLUMNS}
    known = Expected(lambda name: bool(find(name)) or plain(name) in words, stated.header, stated.codes)
    columns = _Columns(prepare(open_table(source, known, stated.sheet)), bank, stated, listing, people)
    if (long := columns.long()) is not None:
        return long
    if (position := columns.strings()) is not None:
        lengths = [len(cell) for cell in columns.first_cells[position] if cell]
        count = len(expected) or (len(symbols(stated.key)) if stated.key is not None else max(lengths, default=1))
        columns = _Columns(spread_strings(columns.table, position, count), bank, stated, listing, people, count)
    return columns.wide()


class _Columns:
    """Gives each `unassigned` column its part. The last `by_position` columns are answers that have no names."""

    def __init__(
        self,
        table: FileTable,
        bank: ItemBank | None,
        stated: Declarations,
        listing: list[str],
        people: bool,
        by_position: int = 0,
    ) -> None:
        self.table, self.bank, self.stated, self.listing, self.by_position = table, bank, stated, listing, by_position
        self.source, self.names, self.people = table.source, table.names, people
        self.first_cells = [column.to_pylist() for column in table.first(SAMPLE_ROWS).columns]
        self.find = item_finder(listing or (bank.names if bank else ()))
        self.is_ignored = item_finder(map(cells.text, cells.several(stated.ignore)))
        self.count = len(listing or bank or ())  # of the items expected; 0 if unknown
        self.kept = {self.names[k]: k for k in map(self._position, cells.several(stated.keep))}
        self.id, self.form = self._find_id(), self._find_form()
        undecided = [
            k
            for k in range(len(self.names) - by_position)
            if k not in (self.id, self.form)
            and (self._is_item(k) or k not in self.kept.values())
            and not self._is_filler(k)
        ]
        # A wildcard never takes one of the bank's items; its exact name does.
        named = {k for k in undecided if self.is_ignored(self.names[k])}
        self.wildcards = [k for k in undecided if k not in named and stated.ignores(self.names[k])]
        self.wildcards = [k for k in self.wildcards if not self._is_item(k)]
        self.unassigned = sorted(set(undecided) - named - set(self.wildcards))

    def _position(self, column: str | int) -> int:
        return cells.find_column(column, self.names, self.source.name)

    def _is_item(self, k: int) -> bool:
        return self.table.has_header and bool(self.find(self.names[k]))

    def _labels_rows(self, k: int) -> bool:
        """Whether this is the column of R's row names. X is those only if it holds no answers."""
        if not (is_row_names(self.names[k]) and self._is_unique(k)) or self._is_item(k):
            return False
        return k == 0 and (self.names[k] != "X" or not self._could_be_an_item(k))

    def _is_filler(self, k: int) -> bool:
        return self._labels_rows(k) or (not plain(self.names[k]) and not any(self.first_cells[k]))

    def _is_unique(self, k: int) -> bool:
        return len(set(self.first_cells[k]) - {""}) == len(self.first_cells[k]) > 0

    def _has_float_ids(self, k: int | None) -> bool:
        return k is not None and are_floats(pa.array(self.first_cells[k], pa.string()))

    def _looks_like_answers(self, k: int) -> bool:
        return self.stated.looks_like_answers(self.first_cells[k], self.bank)

    def _could_be_an_item(self, k: int) -> bool:
        """For a column of distinct values. Among ten people or more, answers repeat."""
        return len(self.first_cells[k]) < 10 and self._looks_like_answers(k)

    def _find_id(self) -> int | None:
        if self.stated.id is not None:
            return self._position(self.stated.id)
        if self.table.row_labels is not None and not self.is_ignored(self.names[self.table.row_labels]):
            return self.table.row_labels
        free = [
            "" if self._is_item(k) or name in self.kept or self.is_ignored(name) else name
            for k, name in enumerate(self.names)
        ]
        named = cells.first_named(cells.PERSON_COLUMNS, free)
        return 0 if named is None and self._labels_rows(0) else named

    def _find_form(self) -> int | None:
        if not (self.stated.top_rows or self.stated.files):
            return None
        names = ["" if self._is_item(k) else name for k, name in enumerate(self.names)]
        return cells.first_named([*cells.FORM_COLUMNS, *(["group"] if self.stated.fortran else [])], names)

    def _check_id(self, spare: Sequence[int]) -> None:
        """An id that nobody stated must tell people apart, and no worse than one of the `spare` columns."""
        if self.id is None or self.stated.id is not None or self.stated.fortran is not None or not self.people:
            return
        name, ids = self.names[self.id], self.first_cells[self.id]
        if (weakness := weakness_of(ids)) is None:
            return
        by_heading = [k for k in spare if cells.is_person(self.names[k]) or plain(self.names[k]).endswith("id")]
        in_words = [k for k in spare if any(cell and cells.number(cell) is None for cell in self.first_cells[k])]
        rivals = by_heading if cells.is_person(name) and count_rows(ids) else sorted({*by_heading, *in_words})
        better = [
            self.names[k] for k in rivals if could_be_ids(self.first_cells[k]) and not weakness_of(self.first_cells[k])
        ]
        if better or len(set(ids)) == 1:
            other = f", while {listed(better)} could identify people" if better else ""
            self.source.refuse(
                f"the column {name or 1!r} would be the id, but it {weakness}{other}. Name the column of ids with "
                "id= (--id) or, if there is none, leave this one out with ignore= (--ignore)"
            )

    def long(self) -> LongColumns | None:
        if self.stated.long is not None:
            if len(columns := cells.several(self.stated.long)) != 3:
                raise InputError(f"long is {self.stated.long!r}. Name three columns: person, item and answer.")
            person, item, answer = map(self._position, columns)
            if len({person, item, answer}) < 3 or (self.stated.id is not None and self.id != person):
                raise InputError("long must name three different columns, the first of which is the id. Correct it.")
            return self._long(person, item, answer)
        if self.stated.strings is not None or any(map(self._is_item, self.unassigned)) or not self.table.has_header:
            return None
        spelled = [plain(name) for name in self.names]
        items, answers = (
            [k for k in self.unassigned if spelled[k] in words] for words in (_ITEM_COLUMNS, _ANSWER_COLUMNS)
        )
        if self.id is not None and len(items) == len(answers) == 1:
            return self._long(self.id, items[0], answers[0])
        ids = [] if self.id is None or self.stated.id is not None else self.first_cells[self.id]
        if items or 1 < len(set(ids)) <= len(ids) / 2:
            self.source.refuse(
                f"this looks like a long file, but its columns {listed(self.names, 12)} leave a doubt. "
                f"{NAME_LONG_COLUMNS}; if each row is a whole test, name the column of ids with id= (--id), and any "
                "column that is no item with ignore= (--ignore)"
            )
        return None

    def _long(self, person: int, item: int, answer: int) -> LongColumns:
        others = [k for k in {*self.unassigned, self.id} if k is not None and k not in (person, item, answer)]
        unused = [self.names[k] for k in sorted(others)]
        return LongColumns(self.table, person, self.kept, unused, self._has_float_ids(person), item, answer)

    def strings(self) -> int | None:
        """The column that holds each person's answers as one string."""
        position = self._find_strings() if self.stated.strings is None else self._position(self.stated.strings)
        if position is not None and self.table.has_header and self.stated.header is None:
            name = self.names[position]
            if len(name) > 1 and set(name) <= set("".join(self.first_cells[position])):
                self.source.refuse(
                    f"{name!r} could be a header or answers. Pass header=True or False (--header, --no-header)"
                )
        return position

    def _find_strings(self) -> int | None:
        filled = [k for k in self.unassigned if any(self.first_cells[k])]
        if self.count == 1 or len(filled) >= self.count > 0 or any(map(self._is_item, self.unassigned)):
            return None
        lengths = {k: max(map(len, self.first_cells[k])) for k in filled if not self._is_short_code(k)}
        fitting = [k for k, length in lengths.items() if length == self.count]
        if not fitting and len(filled) <= (2 if self.id is None else 1):  # the last column, alone or after an id
            fitting = [k for k in filled[-1:] if lengths.get(k, 0) > 2]
        if len(fitting) > 1 and self.id is None and fitting[0] == 0:
            del fitting[0]  # ids as long as the strings
        return fitting[0] if len(fitting) == 1 else None

    def _is_short_code(self, k: int) -> bool:
        """Whether the column's cells are all single answers, such as NA or -9."""
        return all(
            len(cell) < 2 or cells.is_blank(cell) or cells.token(cell) in self.stated.codes or cell in ("0.0", "1.0")
            for cell in self.first_cells[k]
        )

    def _starts_with_ids(self) -> bool:
        """Whether the first column is a spare one that has another value in every row, and those no answers."""
        if self.unassigned[:1] != [0] or not self._is_unique(0) or self.stated.fortran is not None:
            return False
        spare = self.table.has_header or len(self.unassigned) > max(self.count, 1)
        return bool(self.by_position) or (spare and not self._is_item(0) and not self._could_be_an_item(0))

    def wide(self) -> WideColumns:
        if self.id is None and self._starts_with_ids():
            self.id = self.unassigned.pop(0)
        if not self.table.has_header and self.unassigned and len(self.unassigned) > self.count and not self.by_position:
            self._drop_empty_last_column()
        has_names = self.table.has_header and not self.by_position
        by_name = has_names and bool(self.listing or (self.bank and self.bank.named))
        answers, left_out = self._by_name() if by_name else self._by_order(has_names)
        spare = [k for k in self.unassigned if k not in answers.values() and k not in left_out.values()]
        self._check_id(spare)
        headings = self.names[: len(self.names) - self.by_position]  # the numbers of the others are no names
        ignored = [name for k, name in enumerate(headings) if k not in answers.values() and k != self.id]
        unused = [self.names[k] for k in spare]
        if self.form is not None and self.form not in self.kept.values() and not self.is_ignored(self.names[self.form]):
            unused.append(self.names[self.form])
        selected = {self.names[self._position(column)] for column in self.stated.where or ()}
        unused = [name for name in unused if name not in selected]
        named = has_names or bool(self.listing or self.bank)
        absent = [name for name in self.listing or self.bank or () if name not in answers]
        float_ids = self._has_float_ids(self.id)
        return WideColumns(
            self.table, self.id, self.kept, unused, float_ids, answers, self.form, named, by_name, ignored + absent
        )

    def _drop_empty_last_column(self) -> None:
        """A separator at the end of each line makes one."""
        if not any(self.first_cells[self.unassigned[-1]]):
            self.unassigned.pop()

    def _by_order(self, has_names: bool) -> tuple[dict[str, int], dict[str, int]]:
        """The columns of the items that are read, and of those that are ignored."""
        columns = list(range(len(self.names) - self.by_position, len(self.names))) or self.unassigned
        if has_names and len(columns) > self.count > 0:
            fitting = [k for k in columns if self._looks_like_answers(k) or not any(self.first_cells[k])]
            columns = fitting if len(fitting) == self.count else columns
        own = [self.names[k] if has_names else f"item{n + 1}" for n, k in enumerate(columns)]
        if has_names and self.bank:
            refuse_unused_names(self.bank, own, self.source.name)
        names = self.listing or (list(self.bank.names) if self.bank else own)
        if len(names) != len(columns) or not columns:
            self.source.refuse(
                f"there are {len(columns)} answers a person for {len(names)} items, matched by position. Declare "
                f"other columns {_DECLARE}"
            )
        if has_names and own != names and set(own) == set(names):
            self.source.refuse(
                f"the bank has no names, so its items are called {listed(names, 2)}, and the header has those in "
                "another order. Give the bank a column item or, if those are its rows, list them in items= (--items)"
            )
        if not self.listing and self.people:
            self._refuse_total(columns)
        self._refuse_repeats(names)
        ignores = self.stated.ignores if self.listing else self.is_ignored if self.bank else lambda name: False
        left_out = {name: k for name, k in zip(names, columns, strict=True) if ignores(name)}
        return {name: k for name, k in zip(names, columns, strict=True) if name not in left_out}, left_out

    def _refuse_total(self, columns: list[int]) -> None:
        """A column that is the sum of the others, and reaches higher than any of them, is no item."""
        numbers = {cell: cells.number(cell) or 0.0 for k in columns for cell in set(self.first_cells[k])}
        values = np.array([[numbers[cell] for cell in self.first_cells[k]] for k in columns])
        if len(columns) > 2 and values.size and np.isfinite(values).all():
            highest = values.max(axis=1)
            k = int(highest.argmax())
            if np.array_equal(2 * values[k], values.sum(axis=0)) and (highest == highest[k]).sum() == 1:
                name = self.names[columns[k]]
                self.source.refuse(
                    f"the column {name!r} is the total of the others, not an item. Declare it {_DECLARE}"
                )

    def _by_name(self) -> tuple[dict[str, int], dict[str, int]]:
        matched = [(name, k) for k in self.unassigned if (name := self.find(self.names[k]))]
        self._refuse_repeats([name for name, _ in matched])
        answers = dict(matched)
        unknown = [k for k in self.unassigned if not self.find(self.names[k])]
        absent = [name for name in self.listing or self.bank or () if name not in answers]
        if self.listing:
            if lacking := [name for name in absent if not self.stated.ignores(name)]:
                hint = suggestion(lacking[0], self.names)
                self.source.refuse(f"no column is named {listed(lacking)}.{hint} Correct items= (--items)")
            return answers, {}
        # While an item has no column, any stray column may be that item, misspelt.
        absent = [name for name in absent if not self.is_ignored(name)]
        strays = unknown + self.wildcards if absent else list(filter(self._looks_like_answers, unknown))
        if strays or not answers:
            names = [self.names[k] for k in strays] or self.names
            hint = suggestion(names[0], absent) or (f" No column is named {listed(absent)}." if absent else "")
            if any(self.find(cell) for k in unknown for cell in self.first_cells[k][:5]):
                hint += f" If each row is one answer: {NAME_LONG_COLUMNS}."
            self.source.refuse(
                f"the bank has no item {listed(names)}.{hint} Correct the name or, if it is no item of this "
                f"test, declare the column {_DECLARE}"
            )
        return answers, {}

    def _refuse_repeats(self, names: list[str]) -> None:
        if repeated := [name for name, count in Counter(names).items() if count > 1]:
            self.source.refuse(f"there is more than one column {listed(repeated)}. Keep one of each")
