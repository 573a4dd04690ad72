"""Which of a bank's items the columns of some answers are: by name, or by position where a side has no names."""

import unicodedata
from collections.abc import Callable, Iterable, Sequence

from pyirtbridge.errors import InputError
from pyirtbridge.items.bank import ItemBank
from pyirtbridge.items.table import item_name
from pyirtbridge.items.vocabulary import plain


def folded(name: str) -> str:
    return unicodedata.normalize("NFC", name).casefold()


def item_finder(names: Iterable[str]) -> Callable[[str], str | None]:
    """Finds an item's own spelling from one in another letter case, unless two items differ only in that."""
    exact, loose = set(names), dict[str, str | None]()
    for name in exact:
        loose[folded(name)] = None if folded(name) in loose else name
    return lambda name: name if name in exact else loose.get(folded(name))


def refuse_unused_names(bank: ItemBank, headings: Sequence[str], where: str) -> None:
    """Before answers with a header are matched by position: an attribute of the bank must not hold their names."""
    theirs = [plain(heading) for heading in headings]
    for attribute, column in bank.attributes.items():
        ours = [plain(item_name(cell)) for cell in column]
        if ours != theirs and column.is_unique and 2 * len(set(ours) & set(theirs)) > min(len(ours), len(theirs)):
            raise InputError(
                f"{where}: the bank's items have no names, but its column {attribute!r} holds the headings of these "
                f"answers. To match by it, read the bank with columns={{'item': {attribute!r}}} (--columns "
                f"item={attribute}); to match by position, remove that column."
            )
