"""The refusal of answers whose likelihood has no maximum."""

from collections.abc import Sequence

import numpy as np

from pyirtbridge.arrays import Floats, Ints
from pyirtbridge.calibration.data import ANCHOR
from pyirtbridge.errors import InputError, listed
from pyirtbridge.items import MODELS, ItemBank
from pyirtbridge.reporting import shown
from pyirtbridge.responses import Answers

_MOST_NAMED = 20


def check_some_wrong(shape: ItemBank, counts: Floats, weights: Floats, answers: Answers) -> None:
    """Answers that are all right, beside blanks, are ticks. Leaving their items out would leave nothing."""
    has_blanks = counts.sum() < (1 - 1e-9) * weights.sum() * len(shape)
    if (shape.n_categories == 2).all() and counts.any() and not counts[:, 0].any() and has_blanks:
        raise InputError(
            f"{answers.where}: every answer is right or blank. If a blank is a wrong answer, use responses.fillna(0), "
            "or read the file with omit='', omit_as='wrong' (--omit '' --omit-as wrong)."
        )


def check_scales(shape: ItemBank, models: Sequence[str], stated: Sequence[int | None], answers: Answers) -> None:
    """Items that would share their steps may end at different answers by design, or because a category went unused."""
    for model in set(models) - {ANCHOR}:
        own = np.array(models) == model
        most = int(shape.n_categories[own].max())
        short = own & (shape.n_categories < most) & np.array([count is None for count in stated])
        if short.any() and MODELS[model].shares_steps(most):
            raise InputError(
                f"{answers.where}: the answers to {listed(np.array(shape.names)[short])} end below the {most} "
                f"categories of other {model} items. If they share one scale, pass n_categories={most} "
                "(--n-categories). If not, give n_categories by item, and each number gets steps of its own."
            )


def _placed_by_others(shape: ItemBank, models: Sequence[str], counts: Floats, item: int) -> bool:
    """Whether the item shares steps that some answers place, and its own answers are not all at one end."""
    count = int(shape.n_categories[item])
    if not MODELS[models[item]].shares_steps(count):
        return False
    pooled = counts[(np.array(models) == models[item]) & (shape.n_categories == count), :count].sum(axis=0)
    return bool(pooled.all() and counts[item, 1:count].any() and counts[item, : count - 1].any())


def check_items(shape: ItemBank, models: Sequence[str], counts: Floats, first_category: Ints, where: str) -> None:
    """Refuse, all at once, the items whose likelihood has no maximum."""
    faults: dict[str, list[str]] = {}
    for k, (name, model) in enumerate(zip(shape.names, models, strict=True)):
        own = counts[k, : shape.n_categories[k]]
        if model == ANCHOR or own.all() or _placed_by_others(shape, models, counts, k):
            continue
        codes = first_category[k] + np.arange(len(own))
        if not own.any():
            fault, remedy = "has no answers", "leave"
        elif np.count_nonzero(own) > 1:
            empty = shown(codes[own == 0])
            fault, remedy = f"has nobody in category {empty} of {codes[0]} to {codes[-1]}", "merge"
        elif MODELS[model].n_categories == 2:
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
        raise InputError(f"{where}: {' Also, '.join(parts)}")
    if (anchored := np.array(models) == ANCHOR).any() and not counts[anchored].any():
        raise InputError(f"{where}: nobody answered an anchor, so nothing links the scales. Add some who did.")
