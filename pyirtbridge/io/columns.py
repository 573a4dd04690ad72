"""The part that each column of a response file plays: id, answer, carried along, or left out."""

from collections.abc import Callable, Sequence
from fnmatch import fnmatchcase
from typing import NamedTuple

from pyirtbridge.errors import InputError, listed, suggestion
from pyirtbridge.io import cells
from pyirtbridge.io.coding import symbols
from pyirtbridge.io.declarations import Declarations
from pyirtbridge.io.fixed_width import open_fixed, spread_strings
from pyirtbridge.io.layout import SAMPLE_ROWS, Expected
from pyirtbridge.io.source import Source
from pyirtbridge.io.tables import Table, open_table
from pyirtbridge.items import ItemBank
from pyirtbridge.items.spellings import ROW_NAMES, plain

_ITEM_COLUMNS = ("item", "itemid", "itemname", "question")
_ANSWER_COLUMNS = ("answer", "response", "resp", "score", "value")


class Wide(NamedTuple):
    """A table with a column for each item, and the positions of its parts."""

    table: Table
    id: int | None
    kept: dict[str, int]
    answers: dict[str, int]  # by item
    named: bool  # whether anything but their order says which items these are
    unused: list[str]  # undeclared columns that were left out


class Long(NamedTuple):
    table: Table
    id: int
    kept: dict[str, int]
    item: int
    answer: int


def item_finder(names: Sequence[str]) -> Callable[[str], str | None]:
    """Finds an item's own spelling from one in another letter case, unless two items differ only in that."""
    exact, loose = set(names), dict[str, str | None]()
    for name in names:
        loose[cells.folded(name)] = None if cells.folded(name) in loose else name
    return lambda name: name if name in exact else loose.get(cells.folded(name))


def is_ignored(name: str, stated: Declarations) -> bool:
    patterns = [cells.folded(str(pattern)) for pattern in cells.several(stated.ignore)]
    return any(cells.folded(name) == pattern or fnmatchcase(cells.folded(name), pattern) for pattern in patterns)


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
        self.kept = {self.names[k]: k for k in map(self._position, cells.several(stated.keep))}
        self.id = self._find_id()
        # The columns that have no part yet
        self.open = [
            k
            for k, name in enumerate(self.names[: len(self.names) - by_position])
            if k != self.id
            and (self._is_item(name) or k not in self.kept.values())
            and not (plain(name) in ROW_NAMES and (k == 0 or not any(self.sample[k])))
            and not (not table.has_header and k == len(self.names) - 1 and self._is_trailing(k))
        ]
        self.ignored = [k for k in self.open if self._is_left_out(k)]
        self.open = sorted(set(self.open) - set(self.ignored))

    def _position(self, column: str | int) -> int:
        return cells.find_column(column, self.names, self.source.name)

    def _is_item(self, name: str) -> bool:
        return self.table.has_header and bool(self.find(name))

    def _is_item_at(self, k: int) -> bool:
        return self._is_item(self.names[k])

    def _is_trailing(self, k: int) -> bool:
        """Whether a last column without a name only comes from a separator at the end of each line."""
        return not any(self.sample[k]) and k >= len(self.listing or self.bank or ())

    def _is_left_out(self, k: int) -> bool:
        """A wildcard never takes one of the bank's items; its exact name does."""
        exact = cells.folded(self.names[k]) in {cells.folded(str(name)) for name in cells.several(self.stated.ignore)}
        return exact or (is_ignored(self.names[k], self.stated) and not self._is_item(self.names[k]))

    def _looks_like_answers(self, k: int) -> bool:
        return self.stated.looks_like_answers(self.sample[k], self.bank)

    def _find_id(self) -> int | None:
        if self.stated.id is not None:
            return self._position(self.stated.id)
        names = ["?" if self._is_item(name) or name in self.kept else name for name in self.names]
        named = cells.first_named(cells.PERSON_COLUMNS, names)
        return 0 if named is None and names[0] != "?" and plain(names[0]) in ROW_NAMES else named

    def long(self) -> Long | None:
        if self.stated.long is not None:
            if len(columns := cells.several(self.stated.long)) != 3:
                raise InputError(f"long is {self.stated.long!r}. Name three columns: person, item and answer.")
            person, item, answer = map(self._position, columns)
            return Long(self.table, person, self.kept, item, answer)
        spelled = [plain(name) for name in self.names]
        items, answers = ([k for k in self.open if spelled[k] in words] for words in (_ITEM_COLUMNS, _ANSWER_COLUMNS))
        if not (items and answers) or self.stated.strings is not None or any(map(self._is_item, self.names)):
            return None
        if self.id is None or len(items) > 1 or len(answers) > 1:
            self.source.refuse(
                f"this looks like a long file, but its columns {listed(self.names, 12)} leave a doubt. Name the "
                "person, item and answer: long=(...) (--long PERSON,ITEM,ANSWER)"
            )
        return Long(self.table, self.id, self.kept, items[0], answers[0])

    def strings(self) -> int | None:
        """The column that holds each person's answers as one string."""
        if self.stated.strings is not None:
            return self._position(self.stated.strings)
        count = len(self.listing or self.bank or ())
        if count == 1 or any(map(self._is_item, self.names)) or len(self.open) >= count > 0:
            return None
        usual = {k: max(map(len, self.sample[k]), default=0) for k in self.open}
        fitting = [k for k in self.open if usual[k] == count and not self._is_short_code(k)]
        if not fitting and len(self.open) + (self.id is not None) <= 2:  # the last column, alone or after an id
            fitting = [k for k in self.open[-1:] if usual[k] > 2 and not self._is_short_code(k)]
        if len(fitting) > 1 and self.id is None and fitting[0] == 0:
            del fitting[0]  # ids as long as the strings
        if len(fitting) != 1:
            return None
        name, alphabet = self.names[fitting[0]], set("".join(self.sample[fitting[0]]))
        if (
            self.stated.header is None
            and self.table.has_header
            and len(name) == usual[fitting[0]]
            and set(name) <= alphabet
        ):
            self.source.refuse(
                f"{name!r} could be a header or answers. Pass header=True or False (--header, --no-header)"
            )
        return fitting[0]

    def _is_short_code(self, k: int) -> bool:
        """Whether the column's longest cells are single answers, such as NA or -9."""
        return all(
            len(cell) < 2 or cells.is_blank(cell) or cells.token(cell) in self.stated.codes or cell in ("0.0", "1.0")
            for cell in self.sample[k]
        )

    def _looks_like_ids(self, count: int) -> bool:
        """Whether the first column is a spare one that has another value in every row, and those no answers."""
        spare = self.table.has_header or len(self.open) > max(count, 1)
        unique = len(set(self.sample[0]) - {""}) == len(self.sample[0]) > 0
        return unique and bool(
            self.by_position or (spare and not self._is_item_at(0) and not self._looks_like_answers(0))
        )

    def wide(self) -> Wide:
        count = len(self.listing or self.bank or ())
        if self.id is None and self.open[:1] == [0] and self._looks_like_ids(count):
            self.id = self.open.pop(0)
        by_name = self.table.has_header and not self.by_position
        if by_name and (self.listing or (self.bank and self.bank.named) or all(map(self._is_item_at, self.open))):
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
                "other columns with id=, keep= or ignore= (--id, --ignore), or list the file's items in items= (--items)"
            )
        if has_names and self.bank and set(own) == set(names):
            names = own
        self._refuse_repeats(names)
        chosen = {
            name: k
            for name, k in zip(names, answers, strict=True)
            if not (self.listing and is_ignored(name, self.stated))
        }
        unused = [self.names[k] for k in sorted(set(self.open) - set(answers)) if self.stated.fortran is None]
        return Wide(self.table, self.id, self.kept, chosen, has_names or bool(self.listing or self.bank), unused)

    def _by_name(self) -> Wide:
        matched = [(name, k) for k in self.open if (name := self.find(self.names[k]))]
        self._refuse_repeats([name for name, _ in matched])
        answers = dict(matched)
        unknown = [k for k in self.open if not self.find(self.names[k])]
        absent = [
            name
            for name in self.listing or self.bank or ()
            if name not in answers and not is_ignored(name, self.stated)
        ]
        wildcard = [k for k in self.ignored if self.names[k] not in map(str, cells.several(self.stated.ignore))]
        if self.listing and absent:
            self.source.refuse(
                f"no column is named {listed(absent)}.{suggestion(absent[0], self.names)} Correct items="
            )
        absent = [name for name in self.bank or () if name not in answers] if wildcard and not self.listing else absent
        doubtful = unknown + wildcard if absent else [k for k in unknown if self._looks_like_answers(k)]
        if not self.listing and (doubtful or not answers):
            strays = [self.names[k] for k in doubtful] or self.names
            lacking = f" No column is named {listed(absent)}." if absent else ""
            self.source.refuse(
                f"the bank has no item {listed(strays)}.{suggestion(strays[0], absent) or lacking} Correct the name or, "
                "if it is no item of this test, declare the column with id=, keep= or ignore= (--id, --ignore), or "
                "list the file's items in items= (--items)"
            )
        return Wide(self.table, self.id, self.kept, answers, True, [self.names[k] for k in unknown])

    def _refuse_repeats(self, names: list[str]) -> None:
        if len(set(names)) < len(names):
            seen: set[str] = set()
            repeated = next(name for name in names if name in seen or seen.add(name))  # type: ignore[func-returns-value]
            self.source.refuse(f"there is more than one column {repeated!r}. Keep one of each")
