"""From the user's responses and options to `CalibrationData`: the items, their models, their codes and the weights."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from math import ceil
from typing import Any

import numpy as np
import pandas as pd

from pyirtbridge import parallel
from pyirtbridge.arrays import Floats, whole
from pyirtbridge.calibration.data import ANCHOR, CalibrationData, blocks_of, category_counts, shaped
from pyirtbridge.calibration.estimability import check_items, check_scales, check_some_wrong
from pyirtbridge.calibration.per_item import given_singly, per_item
from pyirtbridge.calibration.per_person import PersonColumns, for_people, split_columns
from pyirtbridge.calibration.population import Population, population_of
from pyirtbridge.calibration.strays import undeclared
from pyirtbridge.calibration.weights import checked_weights
from pyirtbridge.errors import InputError, listed
from pyirtbridge.items import MODELS, MOST_CATEGORIES, ItemBank, check_bank, item_name, model_named
from pyirtbridge.responses import Answers, LongResponses, Patterns, align, columns_left_out

_PIECES = 8  # a small sample is cut this many times, for the threads
_FEWEST_PEOPLE = 1250  # in such a piece


def prepare(
    responses: Any,
    model: Any,
    *,
    anchors: ItemBank | None,
    weights: Any,
    weight_type: str | None,
    first_category: Any,
    n_categories: Any,
    groups: Any,
    reference: Any,
    covariates: Any,
) -> CalibrationData:
    _refuse_left_out(responses, {"weight": weights, "group": groups})
    responses, columns = split_columns(_as_table(responses), weights, groups, covariates)
    names, named = _item_names(responses)
    anchors = _answered_anchors(anchors, names, named)
    fixed = {} if anchors is None else dict(zip(anchors.names, anchors.n_categories.tolist(), strict=True))
    if isinstance(model, ItemBank):
        model = dict(zip(model.names, model.models, strict=True)) if model.named else model.models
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
    widest = shaped(names, [count or MOST_CATEGORIES for count in stated])
    answers = align(widest, responses, _first_category(first_category, anchors, names))
    given = checked_weights(columns.weights, weight_type, answers)
    coded = _code(answers, models)
    answered = np.concatenate([(patterns.codes >= 0).any(axis=1) for _, patterns in coded])
    weights = given.as_people(answered)

    counts = category_counts(widest, coded, weights)
    highest = np.where(counts > 0, np.arange(counts.shape[1]), 0).max(axis=1)
    shape = shaped(names, [count or max(top + 1, 2) for count, top in zip(stated, highest, strict=True)])
    check_some_wrong(shape, counts, weights, answers)
    check_scales(shape, models, stated, answers)
    check_items(shape, models, counts, answers.first_category, answers.where)
    population = _population(answers, columns, reference, weights * answered)
    return CalibrationData(
        shape=shape,
        models=models,
        anchors=anchors,
        first_category=answers.first_category,
        blocks=blocks_of(shape, coded, weights, population.group),
        weights=weights,
        weight_type=given.type,
        counts=counts[:, : shape.n_categories.max()],
        counts_stated=np.array([count is not None for count in stated]),
        named=named,
        undeclared=doubtful,
        population=population,
    )


def has_answers(data: CalibrationData, responses: Any) -> bool:
    """Whether these are the same answers. Weights go to the people in order."""
    data = data.common
    answers = align(data.shape, responses, data.first_category)
    if len(answers) != len(data.weights):
        return False
    blocks = blocks_of(data.shape, _code(answers, data.models), data.weights, data.population.group)
    return replace(data, blocks=blocks).fingerprint == data.fingerprint


def _refuse_left_out(responses: Any, used: Mapping[str, Any]) -> None:
    """`used` holds the option that each such column would be for."""
    for name in columns_left_out(responses):
        if used[name] is None:
            raise InputError(
                f"The responses were read without their column {name!r}, which would change a calibration. Use it "
                f"with keep={name!r} and {name}s={name!r} (--{name}s {name}), choose some rows with where= (--where), "
                "or leave it out with ignore= (--ignore)."
            )


def _population(answers: Answers, columns: PersonColumns, reference: Any, people: Floats) -> Population:
    groups = None if columns.groups is None else for_people("groups", columns.groups, answers.index)
    covariates = [
        (name, for_people(f"The covariate {name!r}", column, answers.index)) for name, column in columns.covariates
    ]
    return population_of(answers, groups, reference, covariates, people)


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
    return model_named(choice, "model").name


def _category_counts(
    n_categories: Any, names: list[str], models: Sequence[str], anchored: Mapping[str, int]
) -> list[int | None]:
    """Each item's number of categories, where its model, its anchor or the user states it."""
    known = [
        anchored[name] if model == ANCHOR else MODELS[model].n_categories
        for name, model in zip(names, models, strict=True)
    ]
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


def _first_category(first_category: Any, anchors: ItemBank | None, names: list[str]) -> Any:
    """As given, else as the anchors state it. New items follow anchors that agree: a wrong code is refused."""
    if isinstance(first_category, Mapping | pd.Series):
        return per_item("first_category", first_category, names)
    if first_category is not None or anchors is None or anchors.first_category is None:
        return first_category
    stated = dict(zip(anchors.names, anchors.first_category.tolist(), strict=True))
    shared = min(stated.values()) if len(set(stated.values())) == 1 else 0
    return [stated.get(name, shared) for name in names]


def _code(answers: Answers, models: Sequence[str]) -> list[tuple[slice, Patterns]]:
    size = max(ceil(len(answers) / _PIECES), _FEWEST_PEOPLE)
    coded = []
    for people in answers.blocks():
        try:
            patterns = answers.block(people)
        except InputError as error:
            if all(model != ANCHOR and MODELS[model].n_categories == 2 for model in models):
                raise InputError(f"{error} For ordered categories, choose the model GRM, GPCM or PCM.") from None
            raise
        for piece in parallel.blocks(len(patterns), size):
            coded.append((slice(people.start + piece.start, people.start + piece.stop), patterns[piece]))
    return coded
