"""The part that each column of a response file plays: id, answer, carried along, or left out."""

from collections import Counter
from collections.abc import Callable, Sequence
from typing import NamedTuple

import pyarrow as pa

from pyirtbridge.errors import InputError, listed, suggestion
from pyirtbridge.io import cells
from pyirtbridge.io.coding import symbols
from pyirtbridge.io.declarations import Declarations
from pyirtbridge.io.fixed_width import open_fixed, spread_strings
from pyirtbridge.io.labels import are_floats
from pyirtbridge.io.layout import SAMPLE_ROWS, Expected
from pyirtbridge.io.source import Source
from pyirtbridge.io.tables import Table, open_table
from pyirtbridge.items import ItemBank
from pyirtbridge.items.vocabulary import ROW_NAMES, plain

_ITEM_COLUMNS = ("item", "itemid", "itemname", "question")
_DECLARE = "with id=, keep= or ignore= (--id, --ignore), or list the file's items in items= (--items)"
_ANSWER_COLUMNS = ("answer", "response", "resp", "score", "value")
_TOTAL_COLUMNS = ("total", "sum", "totalscore", "sumscore", "rawscore")


class Wide(NamedTuple):
    """A table with a column for each item, and the positions of its parts."""

    table: Table
    id: int | None
    kept: dict[str, int]
    answers: dict[str, int]  # by item
    named: bool  # whether anything but their order says which items these are
    unused: list[str]  # undeclared columns that were left out
    float_ids: bool  # judged once, so that a person has one id in every block


class Long(NamedTuple):
    table: Table
    id: int
    kept: dict[str, int]
    item: int
    answer: int
    float_ids: bool


def item_finder(names: Sequence[str]) -> Callable[[str], str | None]:
    """Finds an item's own spelling from one in another letter case, unless two items differ only in that."""
    exact, loose = set(names), dict[str, str | None]()
    for name in names:
        loose[cells.folded(name)] = None if cells.folded(name) in loose else name
    return lambda name: name if name in exact else loose.get(cells.folded(name))


def arrange(
    source: Source, bank: ItemBank | None, stated: Declarations, prepare: Callable[[Table], Table]
) -> Wide | Long:
    """Open a response file. `prepare` picks its rows, before any of them is taken apart."""
    listing = [cells.text(name) for name in cells.several(stated.items)]
    expected = listing or (bank.names if bank else ())
    if stated.fortran is not None:
        table, count = open_fixed(source, stated.fortran, len(expected) or None, padded="" in stated.codes)
        return _Columns(prepare(table), bank, stated, listing, by_position=count).wide()

    find = item_finder([*listing, *(bank.names if bank else ())])
    words = {plain(name) for name in cells.several(stated.long) if not str(name).isdecimal()}
    words |= {*cells.PERSON_COLUMNS, *_ITEM_COLUMNS, *_ANSWER_COLUMNS}
    known = Expected(lambda name: bool(find(name)) or plain(name) in words, stated.header, stated.codes)
    columns = _Columns(prepare(open_table(source, known, stated.sheet)), bank, stated, listing)
    if (long := columns.long()) is not None:
        return long
    if (position := columns.strings()) is not None:
        lengths = [len(cell) for cell in columns.sample[position] if cell]
        count = len(expected) or (len(symbols(stated.key)) if stated.key is not None else max(lengths, default=1))
        columns = _Columns(spread_strings(columns.table, position, count), bank, stated, listing, by_position=count)
    return columns.wide()


class _Columns:
    """`by_position` is how many of the table's last columns are answers that have no names."""

    def __init__(
        self, table: Table, bank: ItemBank | None, stated: Declarations, listing: list[str], by_position: int = 0
    ) -> None:
        self.table, self.bank, self.stated, self.listing, self.by_position = table, bank, stated, listing, by_position
        self.source, self.names = table.source, table.names
        self.sample = [column.to_pylist() for column in table.first(SAMPLE_ROWS).columns]
        self.find = item_finder(listing or (bank.names if bank else ()))
        self.ignored = set(filter(item_finder([*map(cells.text, cells.several(stated.ignore))]), self.names))
        self.count = len(listing or bank or ())  # of the items expected; 0 if unknown
        self.kept = {self.names[k]: k for k in map(self._position, cells.several(stated.keep))}
        self.id = self._find_id()
        undecided = [
            k
            for k in range(len(self.names) - by_position)
            if k != self.id and (self._is_item(k) or k not in self.kept.values()) and not self._is_filler(k)
        ]
        # A wildcard never takes one of the bank's items; its exact name does.
        self.wildcards = [k for k in undecided if self.names[k] not in self.ignored and stated.ignores(self.names[k])]
        self.wildcards = [k for k in self.wildcards if not self._is_item(k)]
        self.open = sorted({k for k in undecided if self.names[k] not in self.ignored} - set(self.wildcards))

    def _position(self, column: str | int) -> int:
        return cells.find_column(column, self.names, self.source.name)

    def _is_item(self, k: int) -> bool:
        return self.table.has_header and bool(self.find(self.names[k]))

    def _is_filler(self, k: int) -> bool:
        """Whether a column has no name, and is empty or only labels the rows."""
        return plain(self.names[k]) in ROW_NAMES and (not any(self.sample[k]) or (k == 0 and self._is_unique(k)))

    def _is_unique(self, k: int) -> bool:
        return len(set(self.sample[k]) - {""}) == len(self.sample[k]) > 0

    def _has_float_ids(self, k: int | None) -> bool:
        return k is not None and are_floats(pa.array(self.sample[k], pa.string()))

    def _looks_like_answers(self, k: int) -> bool:
        return self.stated.looks_like_answers(self.sample[k], self.bank)

    def _find_id(self) -> int | None:
        if self.stated.id is not None:
            return self._position(self.stated.id)
        names = ["taken" if self._is_item(k) or name in self.kept else name for k, name in enumerate(self.names)]
        named = cells.first_named(cells.PERSON_COLUMNS, names)
        return 0 if named is None and plain(names[0]) in ROW_NAMES and self._is_unique(0) else named

    def long(self) -> Long | None:
        if self.stated.long is not None:
            if len(columns := cells.several(self.stated.long)) != 3:
                raise InputError(f"long is {self.stated.long!r}. Name three columns: person, item and answer.")
            person, item, answer = map(self._position, columns)
            return Long(self.table, person, self.kept, item, answer, self._has_float_ids(person))
        spelled = [plain(name) for name in self.names]
        items, answers = ([k for k in self.open if spelled[k] in words] for words in (_ITEM_COLUMNS, _ANSWER_COLUMNS))
        if not (items and answers) or self.stated.strings is not None or any(map(self._is_item, self.open)):
            return None
        if self.id is None or len(items) > 1 or len(answers) > 1:
            self.source.refuse(
                f"this looks like a long file, but its columns {listed(self.names, 12)} leave a doubt. Name the "
                "person, item and answer: long=(...) (--long PERSON,ITEM,ANSWER)"
            )
        return Long(self.table, self.id, self.kept, items[0], answers[0], self._has_float_ids(self.id))

    def strings(self) -> int | None:
        """The column that holds each person's answers as one string."""
        position = self._find_strings() if self.stated.strings is None else self._position(self.stated.strings)
        if position is not None and self.table.has_header and self.stated.header is None:
            name = self.names[position]
            if len(name) > 1 and set(name) <= set("".join(self.sample[position])):
                self.source.refuse(
                    f"{name!r} could be a header or answers. Pass header=True or False (--header, --no-header)"
                )
        return position

    def _find_strings(self) -> int | None:
        filled = [k for k in self.open if any(self.sample[k])]
        if self.count == 1 or len(filled) >= self.count > 0 or any(map(self._is_item, self.open)):
            return None
        lengths = {k: max(map(len, self.sample[k])) for k in filled if not self._is_short_code(k)}
        fitting = [k for k, length in lengths.items() if length == self.count]
        if not fitting and len(filled) + (self.id is not None) <= 2:  # the last column, alone or after an id
            fitting = [k for k in filled[-1:] if lengths.get(k, 0) > 2]
        if len(fitting) > 1 and self.id is None and fitting[0] == 0:
            del fitting[0]  # ids as long as the strings
        return fitting[0] if len(fitting) == 1 else None

    def _is_short_code(self, k: int) -> bool:
        """Whether the column's cells are all single answers, such as NA or -9."""
        return all(
            len(cell) < 2 or cells.is_blank(cell) or cells.token(cell) in self.stated.codes or cell in ("0.0", "1.0")
            for cell in self.sample[k]
        )

    def _starts_with_ids(self) -> bool:
        """Whether the first column is a spare one that has another value in every row, and those no answers."""
        if self.open[:1] != [0] or not self._is_unique(0):
            return False
        spare = self.table.has_header or len(self.open) > max(self.count, 1)
        answers = len(self.sample[0]) < 10 and self._looks_like_answers(0)  # among more people, answers repeat
        return bool(self.by_position) or (spare and not self._is_item(0) and not answers)

    def wide(self) -> Wide:
        count = self.count
        if self.id is None and self._starts_with_ids():
            self.id = self.open.pop(0)
        if not self.table.has_header and len(self.open) > count and not any(self.sample[self.open[-1]]):
            self.open.pop()  # a separator at the end of each line
        by_name = self.table.has_header and not self.by_position
        if by_name and (self.listing or (self.bank and self.bank.named) or all(map(self._is_item, self.open))):
            return self._by_name()
        if self.by_position:
            answers = list(range(len(self.names) - self.by_position, len(self.names)))
        elif len(self.open) > count > 0 and self.table.has_header:
            answers = [k for k in self.open if self._looks_like_answers(k) or not any(self.sample[k])]
            answers = answers if len(answers) == count else self.open
        else:
            answers = self.open
        return self._by_order(answers, by_name)

    def _by_order(self, answers: list[int], has_names: bool) -> Wide:
        own = [self.names[k] if has_names else f"item{n + 1}" for n, k in enumerate(answers)]
        names = self.listing or (list(self.bank.names) if self.bank else own)
        if len(names) != len(answers) or not answers:
            self.source.refuse(
                f"there are {len(answers)} answers a person for {len(names)} items, matched by position. Declare "
                f"other columns {_DECLARE}"
            )
        if not self.listing and (totals := [name for name in own if plain(name) in _TOTAL_COLUMNS]):
            self.source.refuse(f"the column {totals[0]!r} looks like a total, not an item. Declare it {_DECLARE}")
        if has_names and self.bank and set(own) == set(names):
            names = own
        self._refuse_repeats(names)
        chosen = {
            name: k for name, k in zip(names, answers, strict=True) if not (self.listing and self.stated.ignores(name))
        }
        unused = [self.names[k] for k in sorted(set(self.open) - set(answers)) if self.stated.fortran is None]
        named = has_names or bool(self.listing or self.bank)
        return Wide(self.table, self.id, self.kept, chosen, named, unused, self._has_float_ids(self.id))

    def _by_name(self) -> Wide:
        matched = [(name, k) for k in self.open if (name := self.find(self.names[k]))]
        self._refuse_repeats([name for name, _ in matched])
        answers = dict(matched)
        unknown = [k for k in self.open if not self.find(self.names[k])]
        absent = [name for name in self.listing or self.bank or () if name not in answers]
        if self.listing:
            if lacking := [name for name in absent if not self.stated.ignores(name)]:
                hint = suggestion(lacking[0], self.names)
                self.source.refuse(f"no column is named {listed(lacking)}.{hint} Correct items= (--items)")
        else:
            # While an item has no column, any stray column may be that item, misspelt.
            absent = [name for name in absent if name not in self.ignored]
            strays = unknown + self.wildcards if absent else list(filter(self._looks_like_answers, unknown))
            if strays or not answers:
                names = [self.names[k] for k in strays] or self.names
                hint = suggestion(names[0], absent) or f" No column is named {listed(absent)}." * bool(absent)
                self.source.refuse(
                    f"the bank has no item {listed(names)}.{hint} Correct the name or, if it is no item of this "
                    f"test, declare the column {_DECLARE}"
                )
        unused = [self.names[k] for k in unknown]
        return Wide(self.table, self.id, self.kept, answers, True, unused, self._has_float_ids(self.id))

    def _refuse_repeats(self, names: list[str]) -> None:
        if repeated := [name for name, count in Counter(names).items() if count > 1]:
            self.source.refuse(f"there is more than one column {listed(repeated)}. Keep one of each")
