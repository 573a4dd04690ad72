"""`check_items`."""

from __future__ import annotations

from os import PathLike
from typing import Any

import numpy as np

from pyirtbridge.arguments import checked
from pyirtbridge.checks.dependence import dependence
from pyirtbridge.checks.distractors import distractors
from pyirtbridge.checks.residuals import has_points, residuals
from pyirtbridge.checks.result import ItemCheck, ModelFit
from pyirtbridge.errors import InputError, listed
from pyirtbridge.io import Choices, is_keyed, read_responses
from pyirtbridge.items import ItemBank, check_bank
from pyirtbridge.responses import align
from pyirtbridge.scoring import Estimator, score


@checked
def check_items(
    responses: Any,
    bank: Any = None,
    *,
    method: Estimator | str | None = None,
    workers: int | None = None,
    **options: Any,
) -> ItemCheck:
    """Look for wrong keys, items that misfit, and pairs of items that depend on each other.

    A key gives the distractor tables, and a bank gives infit, outfit and Q3. Every person counts once.
    R: mirt's itemfit(fit_stats = "infit") and residuals(type = "Q3"); TAM's msq.itemfitWLE and tam.ctt.

    Args:
        responses: the path of a file, a table of people by items, or `LongResponses`. With a key, they hold the raw
            options.
        bank: an `ItemBank`, or a result that has one, such as a calibration.
        method: the estimator of θ at which residuals are taken; "wle" by default.
        options: those of `read_responses`, such as key="BCAD". A table takes only those that say what codes mean.
        workers: threads; every core by default. The result does not depend on it.
    """
    options = {name: value for name, value in options.items() if value is not None}
    bank, keyed = getattr(bank, "bank", bank), is_keyed(options)
    if bank is not None:
        check_bank(bank)
    elif not keyed:
        raise InputError(
            "There is nothing to check against. Give a key (key=, --key) for distractor tables, a bank (--bank) for "
            "infit, outfit and Q3, or both."
        )
    elif method is not None:
        raise InputError("method (--method) serves infit, outfit and Q3, which need a bank. Give one, or leave it out.")

    choices = Choices(responses, bank, options) if keyed else None
    if choices is not None and not any((block.choice >= 0).any() for block in choices.entries()):
        raise InputError("Nobody answered an item that has a key. Check the responses, and the codes for no answer.")
    if bank is None:
        assert choices is not None
        return ItemCheck.of(distractors(choices), None, len(choices))
    answers = _scored(responses, bank, options) if choices is None else choices.scored()
    fit = _model_fit(bank, answers, method or "wle", options.get("first_category"), workers)
    return ItemCheck.of(None if choices is None else distractors(choices), fit, fit.n_people)


def _scored(responses: Any, bank: ItemBank, options: dict[str, Any]) -> Any:
    if isinstance(responses, str | PathLike):
        return read_responses(responses, bank, **options)
    if others := sorted(options.keys() - {"first_category"}):
        raise InputError(f"{listed(others)} serves a file or a key, and there is neither. Leave it out.")
    return responses


def _model_fit(bank: ItemBank, responses: Any, method: Any, first_category: Any, workers: int | None) -> ModelFit:
    scores = score(bank, responses, method, first_category=first_category, workers=workers)
    theta = scores["theta"].to_numpy()
    matrix, mean_squares = residuals(align(bank, responses, first_category), theta)
    if not mean_squares["n"].any():
        raise InputError(
            "No answer has a residual, which needs an item that is not nominal and a person with a finite θ. For "
            "nominal items, see a calibration's item_fit."
        )
    return ModelFit(
        mean_squares=mean_squares[mean_squares["n"] > 0],
        dependence=dependence(matrix, bank.names, workers),
        scoring=scores.attrs["settings"],
        n_people=len(theta),
        n_unscored=int(np.count_nonzero(~np.isfinite(theta))),
        nominal=mean_squares.index[~has_points(bank)].tolist(),
        unanswered=mean_squares.index[has_points(bank) & (mean_squares["n"] == 0)].tolist(),
    )
