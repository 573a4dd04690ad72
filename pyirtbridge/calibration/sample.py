"""The answers to calibrate from: matched, coded, checked for items that cannot be estimated, and laid out."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from hashlib import sha256
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from pyirtbridge import parallel
from pyirtbridge.arrays import Flags, Floats, Ints, whole
from pyirtbridge.calibration.kernels import tally
from pyirtbridge.calibration.strays import refuse_strays
from pyirtbridge.errors import InputError, choose, listed, suggestion
from pyirtbridge.items import ItemBank
from pyirtbridge.items.bank import check_bank
from pyirtbridge.items.models import MOST_CATEGORIES, Logits
from pyirtbridge.items.table import Parsed, item_name
from pyirtbridge.reporting.document import shown
from pyirtbridge.scoring.answers import Answers, align
from pyirtbridge.scoring.links import linked_by
from pyirtbridge.scoring.long import LongResponses
from pyirtbridge.scoring.patterns import BLANK, Patterns
from pyirtbridge.scoring.tables import Rows, layout_of, rows_of

DICHOTOMOUS = ("Rasch", "1PL", "2PL", "3PL")
POLYTOMOUS = ("GRM", "PCM", "GPCM")
ANCHOR = "anchor"

_PIECES = 8  # a small sample is cut this many times, for the threads
_FEWEST_PEOPLE = 1250  # in such a piece
_MOST_NAMED = 20


class Block(NamedTuple):
    people: slice
    patterns: Patterns
    rows: Rows
    weights: Floats


@dataclass(frozen=True, eq=False)
class Sample:
    """`shape` is a bank with the items' names and categories, and no meaningful parameters."""

    shape: ItemBank
    models: tuple[str, ...]  # one of DICHOTOMOUS or POLYTOMOUS, or ANCHOR
    anchors: ItemBank | None  # those that were answered, in the order of the responses
    first_category: Ints
    blocks: list[Block]
    weights: Floats
    counts: Floats  # [item, category], weighted
    counts_stated: Flags  # whether each item's number of categories was known in advance

    @cached_property
    def n_answered(self) -> Ints:
        return np.concatenate([block.rows.n_answered for block in self.blocks])

    @cached_property
    def size(self) -> float:
        """The people who answered anything, each counted by their weight."""
        return float(self.weights[self.n_answered > 0].sum())

    @cached_property
    def members(self) -> Ints:
        """The categories of each table row. One more row, with a category of its own, stands for everyone."""
        members = np.pad(layout_of(self.shape).members, ((0, 1), (0, 0)))
        members[-1, 0] = self.shape.n_categories.sum() + 1
        return members

    @cached_property
    def fingerprint(self) -> str:
        """The same for the same weighted answers, whatever the order of the people and the items."""
        keys = np.array([int.from_bytes(sha256(name.encode()).digest()[:8]) for name in self.shape.names], "u8")
        people = []
        for block in self.blocks:
            own, codes = keys[block.patterns.items], block.patterns.codes
            people.append(((own | 1) * (codes + 1).astype("u8")).sum(axis=1))
        patterns, which = np.unique(np.concatenate(people), return_inverse=True)
        totals = np.bincount(which, self.weights).astype(np.float32)
        return sha256(patterns[totals > 0].tobytes() + totals[totals > 0].tobytes()).hexdigest()

    def count_unlinked(self) -> int:
        """How many sets of items have no person in common. The anchors are one set, being on one scale."""
        anchors = np.array(self.models) == ANCHOR
        sets: Ints = np.where(anchors, anchors.argmax(), np.arange(len(anchors)))
        for block in self.blocks:
            if len(np.unique(sets)) == 1:
                break
            sets = linked_by(block.patterns, sets)
        return len(np.unique(sets))

    def dense(self) -> NDArray[np.int8]:
        """Categories from 0, with −1 for a blank, as [person, item]."""
        return np.concatenate([block.patterns.dense(len(self.shape)) for block in self.blocks])


def bank_of(names: Sequence[str], models: Sequence[str], items: list[Logits]) -> ItemBank:
    """A bank for computing with, made without the cost of writing and reading a table."""
    return ItemBank(Parsed(pd.DataFrame({"item": names, "model": models}), list(names), items, None, None))


def _shaped(names: Sequence[str], n_categories: Any) -> ItemBank:
    items = [Logits([1.0] * (count - 1), [0.0] * (count - 1)) for count in map(int, n_categories)]
    return bank_of(names, ["NRM"] * len(names), items)


def per_item(argument: str, value: Any, names: Sequence[str]) -> list[Any]:
    """One value for all items, one for each, or a mapping by name, in which "*" is every item not named."""
    if isinstance(value, Mapping | pd.Series) and not isinstance(getattr(value, "index", None), pd.RangeIndex):
        given = {item_name(name): entry for name, entry in value.items()}
        if unknown := sorted(given.keys() - {*names, "*"}):
            raise InputError(
                f"{argument} names {listed(unknown)}, but the responses have no such item."
                f"{suggestion(unknown[0], names)} Use the responses' names."
            )
        return [given.get(name, given.get("*")) for name in names]
    if not pd.api.types.is_list_like(value):
        return [value] * len(names)
    if len(values := list(value)) != len(names):
        raise InputError(
            f"{argument} has {len(values)} entries for {len(names)} items. Give one for all, one for each "
            "item, or a dict by item name."
        )
    return values


def gather(
    responses: Any,
    model: Any,
    *,
    anchors: ItemBank | None,
    weights: Any,
    first_category: Any,
    n_categories: Any,
) -> Sample:
    responses, weights = _split_weights(_as_table(responses), weights)
    names, named = _item_names(responses)
    anchors = _answered_anchors(anchors, names, named)
    fixed = {} if anchors is None else dict(zip(anchors.names, anchors.n_categories.tolist(), strict=True))
    models = tuple(
        ANCHOR if name in fixed else _model(name, choice)
        for name, choice in zip(names, per_item("model", model, names), strict=True)
    )
    if named and isinstance(responses, pd.DataFrame):
        refuse_strays(responses, names, {*fixed, *_named_in(model, names)})
    stated = [
        fixed.get(name) or (2 if kind in DICHOTOMOUS else _category_count(name, count))
        for name, kind, count in zip(names, models, per_item("n_categories", n_categories, names), strict=True)
    ]
    room = _shaped(names, [count or MOST_CATEGORIES for count in stated])
    answers = align(room, responses, _origin(first_category, anchors, names))
    weights = _weights(weights, answers)
    coded = _code(answers, models)

    counts = np.zeros((len(names), room.n_categories.max() + 1))
    for people, patterns in coded:
        tally(patterns.codes, patterns.items, weights[people], counts)
    counts = counts[:, 1:]
    highest = ((counts > 0) * np.arange(counts.shape[1])).max(axis=1)
    shape = _shaped(names, [count or max(top + 1, 2) for count, top in zip(stated, highest, strict=True)])
    _check_items(shape, models, counts, answers)
    blocks = [_block(shape, people, patterns, weights[people]) for people, patterns in coded]
    counts = counts[:, : shape.n_categories.max()]
    known = np.array([count is not None for count in stated])
    return Sample(shape, models, anchors, answers.first_category, blocks, weights, counts, known)


def _as_table(responses: Any) -> Any:
    if hasattr(responses, "to_pandas"):
        return responses.to_pandas()
    return pd.DataFrame(responses) if isinstance(responses, Mapping) else responses


def _split_weights(responses: Any, weights: Any) -> tuple[Any, Any]:
    if not isinstance(weights, str):
        return responses, weights
    if isinstance(responses, pd.DataFrame) and weights in responses.columns:
        return responses.drop(columns=weights), responses[weights]
    if isinstance(responses, pd.DataFrame) and weights in responses.index.names:  # as read_responses keeps it
        return responses, responses.index.get_level_values(weights)
    raise InputError(
        f"weights is {weights!r}, but the responses have no such column. Name one, or give a number a person."
    )


def _item_names(responses: Any) -> tuple[list[str], bool]:
    """The names, and whether they are the responses' own."""
    if isinstance(responses, pd.DataFrame | LongResponses):
        labels, people = responses.columns, len(responses)
    else:
        size = np.shape(responses) if isinstance(responses, np.ndarray) else np.array(responses, object).shape
        if len(size) != 2:
            raise InputError(
                f"The responses are a {type(responses).__name__} with {len(size)} dimensions. Give a table of "
                "people by items with rows of one length; read a file with read_responses."
            )
        labels, people = pd.RangeIndex(size[1]), size[0]
    if not people or not len(labels):
        raise InputError(f"The responses have {people} people and {len(labels)} items. Give some of each.")
    if labels.equals(pd.RangeIndex(len(labels))):
        return [f"item{k + 1}" for k in range(len(labels))], False
    return [item_name(label) for label in labels], True


def _answered_anchors(anchors: ItemBank | None, names: list[str], named: bool) -> ItemBank | None:
    if anchors is None:
        return None
    check_bank(anchors, "anchors")
    if not (common := [name for name in dict.fromkeys(names) if name in anchors.position]):
        raise InputError(
            f"No anchor ({listed(anchors.names, 3)}) is among the responses' items ({listed(names, 3)}). "
            "Anchors are matched by name: give them the same names."
        )
    if not named and len(common) < len(anchors):
        raise InputError(
            "The responses do not name their items, so only chance would match some to the anchors. "
            "Name the columns (--items on the command line)."
        )
    return anchors[common]


def _model(name: str, choice: Any) -> str:
    if choice is None:
        raise InputError(f"model names none for item {name!r}. Add it, or give the rest a model under '*'.")
    return choose("model", "GRM" if choice == "graded" else choice, DICHOTOMOUS + POLYTOMOUS)


def _named_in(model: Any, names: list[str]) -> list[str]:
    """The items that have a model of their own."""
    if isinstance(model, Mapping):
        return [item_name(name) for name in model]
    return names if pd.api.types.is_list_like(model) else []


def _category_count(name: str, count: Any) -> int | None:
    return None if count is None else whole(f"n_categories of item {name!r}", count, 2, MOST_CATEGORIES)


def _origin(first_category: Any, anchors: ItemBank | None, names: list[str]) -> Any:
    """As given, else as the anchors state it. New items follow anchors that agree: a wrong code is refused."""
    if isinstance(first_category, Mapping | pd.Series):
        return per_item("first_category", first_category, names)
    if first_category is not None or anchors is None or anchors.first_category is None:
        return first_category
    stated = dict(zip(anchors.names, anchors.first_category.tolist(), strict=True))
    shared = min(stated.values()) if len(set(stated.values())) == 1 else 0
    return [stated.get(name, shared) for name in names]


def _weights(weights: Any, answers: Answers) -> Floats:
    if weights is None:
        return np.ones(len(answers))
    if isinstance(weights, pd.Series) and not weights.index.equals(answers.index):
        if weights.index.has_duplicates or not answers.index.isin(weights.index).all():
            raise InputError(
                "The weights are a Series whose labels are not the people's. Give one weight under each "
                "person's label, or an array in the order of the people."
            )
        weights = weights.loc[answers.index]
    if np.shape(weights) != (len(answers),):
        raise InputError(f"There are {np.size(weights):,} weights for {len(answers):,} people. Give one a person.")
    given = pd.Series(weights)
    values = np.array(pd.to_numeric(given.to_numpy(), errors="coerce"), dtype=float)
    if not (valid := np.isfinite(values) & (values >= 0)).all() or not values.any():
        k = int(np.argmin(valid))
        raise InputError(
            f"{answers.where}: person {str(answers.index.get_level_values(0)[k])!r} has the weight {given.iloc[k]}. "
            "Weights must be numbers of 0 or more, and not all 0."
        )
    return values


def _code(answers: Answers, models: Sequence[str]) -> list[tuple[slice, Patterns]]:
    size = max(-(-len(answers) // _PIECES), _FEWEST_PEOPLE)
    coded = []
    for people in answers.blocks():
        try:
            patterns = answers.block(people)
        except InputError as error:
            if set(models) <= set(DICHOTOMOUS):
                raise InputError(f"{error} For ordered categories, choose the model GRM, GPCM or PCM.") from None
            raise
        for piece in parallel.blocks(len(patterns), size):
            coded.append((slice(people.start + piece.start, people.start + piece.stop), patterns[piece]))
    return coded


def _block(shape: ItemBank, people: slice, patterns: Patterns, weights: Floats) -> Block:
    if not weights.all():  # someone who does not count may be alone in a category
        patterns = Patterns(np.where(weights[:, None] > 0, patterns.codes, BLANK), patterns.items)
    rows = rows_of(shape, patterns)
    trimmed = np.ascontiguousarray(rows.rows[:, : rows.n_rows.max(initial=1)])
    return Block(people, patterns, rows._replace(rows=trimmed), weights)


def _check_items(shape: ItemBank, models: Sequence[str], counts: Floats, answers: Answers) -> None:
    """Refuse, all at once, the items whose likelihood has no maximum."""
    faults: dict[str, list[str]] = {}
    for k, (name, model) in enumerate(zip(shape.names, models, strict=True)):
        own = counts[k, : shape.n_categories[k]]
        if model == ANCHOR or own.all():
            continue
        codes = answers.first_category[k] + np.arange(len(own))
        if not own.any():
            fault, remedy = "has no answers", "leave"
        elif np.count_nonzero(own) > 1:
            empty = shown(codes[own == 0])
            fault, remedy = f"has nobody in category {empty} of {codes[0]} to {codes[-1]}", "merge"
        elif model in DICHOTOMOUS:
            fault, remedy = f"was answered {'right' if own[1] else 'wrong'} by everyone", "leave"
        else:
            fault, remedy = f"was answered {codes[np.argmax(own)]} by everyone", "leave"
        faults.setdefault(remedy, []).append(f"item {name!r} {fault}")
    if faults:
        remedies = {
            "leave": "Leave such items out (--ignore on the command line), or hold them fixed as anchors.",
            "merge": "Recode such items so that their categories are consecutive, check first_category, or "
            "declare a code that means no answer.",
        }
        parts = []
        for remedy, found in faults.items():
            rest = f"; and {len(found) - _MOST_NAMED} more" * (len(found) > _MOST_NAMED)
            parts.append(f"{'; '.join(found[:_MOST_NAMED])}{rest}. No finite estimate exists. {remedies[remedy]}")
        raise InputError(f"{answers.where}: {' Also, '.join(parts)}")
    if (anchored := np.array(models) == ANCHOR).any() and not counts[anchored].any():
        raise InputError(f"{answers.where}: nobody answered an anchor, so nothing links the scales. Add some who did.")
