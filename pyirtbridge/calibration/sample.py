"""The answers to calibrate from: matched, coded, checked for items that cannot be estimated, and laid out."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from hashlib import sha256
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from pyirtbridge import parallel
from pyirtbridge.arrays import Flags, Floats, Ints, whole
from pyirtbridge.calibration.kernels import tally
from pyirtbridge.calibration.strays import undeclared
from pyirtbridge.calibration.weights import WeightType, checked_weights, split_weights
from pyirtbridge.errors import InputError, choose, listed, suggestion
from pyirtbridge.items import MOST_CATEGORIES, ItemBank, Logits, Parsed, check_bank, item_name
from pyirtbridge.likelihood import Rows, layout_of, rows_of
from pyirtbridge.reporting import shown
from pyirtbridge.responses import BLANK, Answers, LongResponses, Patterns, align, linked_by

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
    weights: Floats  # in people: sampling weights sum to the effective sample size
    weight_type: WeightType | None
    counts: Floats  # [item, category], weighted
    counts_stated: Flags  # whether each item's number of categories was known in advance
    named: bool  # whether the items' names are the responses' own
    undeclared: Flags  # the columns that nothing but their presence marks as items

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

    def has_answers(self, responses: Any) -> bool:
        """Whether these are the same answers. Weights go to the people in order."""
        answers = align(self.shape, responses, self.first_category)
        if len(answers) != len(self.weights):
            return False
        coded = _code(answers, self.models)
        blocks = [_block(self.shape, people, patterns, self.weights[people]) for people, patterns in coded]
        return replace(self, blocks=blocks).fingerprint == self.fingerprint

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


def _is_by_name(value: Any) -> bool:
    return isinstance(value, Mapping | pd.Series) and not isinstance(getattr(value, "index", None), pd.RangeIndex)


def given_by_name(value: Any) -> list[str]:
    """The items that an option names."""
    return [item_name(name) for name, _ in value.items() if name != "*"] if _is_by_name(value) else []


def given_singly(value: Any, names: Sequence[str]) -> Sequence[str]:
    """The items to which an option gives a value of their own, by name or in a list."""
    return names if pd.api.types.is_list_like(value) and not _is_by_name(value) else given_by_name(value)


def per_item(argument: str, value: Any, names: Sequence[str]) -> list[Any]:
    """One value for all items, one for each, or a mapping by name, in which "*" is every item not named."""
    if _is_by_name(value):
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
    weight_type: str | None,
    first_category: Any,
    n_categories: Any,
) -> Sample:
    responses, weights = split_weights(_as_table(responses), weights)
    names, named = _item_names(responses)
    anchors = _answered_anchors(anchors, names, named)
    fixed = {} if anchors is None else dict(zip(anchors.names, anchors.n_categories.tolist(), strict=True))
    models = tuple(
        ANCHOR if name in fixed else _model(name, choice)
        for name, choice in zip(names, per_item("model", model, names), strict=True)
    )
    declared = set(names) if isinstance(responses, LongResponses) else {*fixed, *given_singly(model, names)}
    if named:
        doubtful = undeclared(names, declared, getattr(responses, "attrs", {}).get("source", "The responses"))
    else:
        doubtful = np.array([name not in declared for name in names])
    stated = _category_counts(n_categories, names, models, fixed)
    room = _shaped(names, [count or MOST_CATEGORIES for count in stated])
    answers = align(room, responses, _origin(first_category, anchors, names))
    given = checked_weights(weights, weight_type, answers)
    coded = _code(answers, models)
    weights = given.values
    if given.type == "sampling":
        weights = given.as_people(np.concatenate([(patterns.codes >= 0).any(axis=1) for _, patterns in coded]))

    counts = np.zeros((len(names), room.n_categories.max() + 1))
    for people, patterns in coded:
        tally(patterns.codes, patterns.items, weights[people], counts)
    counts = counts[:, 1:]
    highest = ((counts > 0) * np.arange(counts.shape[1])).max(axis=1)
    shape = _shaped(names, [count or max(top + 1, 2) for count, top in zip(stated, highest, strict=True)])
    _check_some_wrong(shape, counts, weights, answers)
    _check_items(shape, models, counts, answers)
    blocks = [_block(shape, people, patterns, weights[people]) for people, patterns in coded]
    counts = counts[:, : shape.n_categories.max()]
    known = np.array([count is not None for count in stated])
    return Sample(
        shape, models, anchors, answers.first_category, blocks, weights, given.type, counts, known, named, doubtful
    )


def _as_table(responses: Any) -> Any:
    if hasattr(responses, "to_pandas"):
        return responses.to_pandas()
    try:
        return pd.DataFrame(responses) if isinstance(responses, Mapping) else responses
    except ValueError as error:
        raise InputError(f"responses is a dict, but no table ({error}). Give each item a column of answers.") from None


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
    if not named:
        raise InputError(
            "Anchors are matched by name, but the responses do not name their items. Give the columns names "
            "(--items), with an anchor's name only for that same item."
        )
    if not anchors.named:
        raise InputError(
            "Anchors are matched by name, but the anchors' table does not name its items. Add a column item, with "
            "the names that the responses use."
        )
    if not (common := [name for name in dict.fromkeys(names) if name in anchors.position]):
        raise InputError(
            f"No anchor ({listed(anchors.names, 3)}) is among the responses' items ({listed(names, 3)}). "
            "Anchors are matched by name: give them the same names."
        )
    return anchors[common]


def _model(name: str, choice: Any) -> str:
    if choice is None:
        raise InputError(f"model names none for item {name!r}. Add it, or give the rest a model under '*'.")
    return choose("model", "GRM" if choice == "graded" else choice, DICHOTOMOUS + POLYTOMOUS)


def _category_counts(
    n_categories: Any, names: list[str], models: Sequence[str], anchored: Mapping[str, int]
) -> list[int | None]:
    """Each item's number of categories, where its model, its anchor or the user states it."""
    known = [anchored.get(name, 2 if model in DICHOTOMOUS else None) for name, model in zip(names, models, strict=True)]
    given = per_item("n_categories", n_categories, names)
    # One number for all is meant for the new polytomous items, if there are any.
    checked = set(given_singly(n_categories, names) if None in known else names)
    counts = []
    for name, own, count in zip(names, known, given, strict=True):
        count = None if count is None else whole(f"n_categories of item {name!r}", count, 2, MOST_CATEGORIES)
        if own and count and count != own and name in checked:
            raise InputError(
                f"n_categories (--n-categories) is {count} for item {name!r}, whose model or anchor has {own}. "
                "Leave it out, or choose the model GRM, GPCM or PCM."
            )
        counts.append(own or count)
    return counts


def _origin(first_category: Any, anchors: ItemBank | None, names: list[str]) -> Any:
    """As given, else as the anchors state it. New items follow anchors that agree: a wrong code is refused."""
    if isinstance(first_category, Mapping | pd.Series):
        return per_item("first_category", first_category, names)
    if first_category is not None or anchors is None or anchors.first_category is None:
        return first_category
    stated = dict(zip(anchors.names, anchors.first_category.tolist(), strict=True))
    shared = min(stated.values()) if len(set(stated.values())) == 1 else 0
    return [stated.get(name, shared) for name in names]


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


def _check_some_wrong(shape: ItemBank, counts: Floats, weights: Floats, answers: Answers) -> None:
    """Answers that are all right, beside blanks, are ticks. Leaving their items out would leave nothing."""
    has_blanks = counts.sum() < (1 - 1e-9) * weights.sum() * len(shape)
    if (shape.n_categories == 2).all() and counts.any() and not counts[:, 0].any() and has_blanks:
        raise InputError(
            f"{answers.where}: every answer is right or blank. If a blank is a wrong answer, use responses.fillna(0), "
            "or read the file with omit='', omit_as='wrong' (--omit '' --omit-as wrong)."
        )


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
            rest = f"; and {len(found) - _MOST_NAMED} more" if len(found) > _MOST_NAMED else ""
            parts.append(f"{'; '.join(found[:_MOST_NAMED])}{rest}. No finite estimate exists. {remedies[remedy]}")
        raise InputError(f"{answers.where}: {' Also, '.join(parts)}")
    if (anchored := np.array(models) == ANCHOR).any() and not counts[anchored].any():
        raise InputError(f"{answers.where}: nobody answered an anchor, so nothing links the scales. Add some who did.")
