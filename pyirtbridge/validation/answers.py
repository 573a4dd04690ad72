"""The answers that every program gets: the user's, or simulated ones."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from pyirtbridge import parallel
from pyirtbridge.arrays import Floats, finite, frozen, whole
from pyirtbridge.errors import InputError
from pyirtbridge.items import ItemBank, prior_for
from pyirtbridge.priors import Prior
from pyirtbridge.responses import align
from pyirtbridge.scoring import simulate_responses

MOST_ANSWERS = 10**9  # every engine gets them as one table


class CodedAnswers(NamedTuple):
    people: pd.Index
    codes: NDArray[np.int8]  # [person, item], with categories from 0 and −1 for a blank


def coded(bank: ItemBank, responses: Any, first_category: ArrayLike | None) -> CodedAnswers:
    answers = align(bank, responses, first_category)
    _check_size(len(answers), bank)
    codes = frozen(answers.dense())
    if (codes < 0).all():
        raise InputError("Nobody has answered any item, so there is nothing to compare. Check the codes for no answer.")
    return CodedAnswers(answers.index, codes)


def simulated(
    bank: ItemBank, theta: ArrayLike | None, replications: int | None, prior: Prior | str | None, rng: parallel.Seed
) -> tuple[Floats, CodedAnswers]:
    """True abilities, and answers drawn at them: `replications` people at each θ or, without any, from the prior."""
    if theta is None and replications is None:
        raise InputError("There is nothing to score. Give responses or, to simulate them, theta or replications.")
    generator = parallel.generator(rng)
    count = 1 if replications is None else whole("replications", replications)
    _check_size(count if theta is None else count * np.size(theta), bank)
    if theta is None:
        abilities = prior_for(bank, prior).sample(count, generator)
    else:
        abilities = np.repeat(finite("theta", theta), count)
    responses = simulate_responses(bank, abilities, rng=generator)
    return abilities, coded(bank, responses, 0 if bank.first_category is None else None)


def _check_size(people: int, bank: ItemBank) -> None:
    if not people:
        raise InputError("The responses have no people. Give at least one row of answers.")
    if people * len(bank) > MOST_ANSWERS:
        raise InputError(
            f"{people:,} people on {len(bank):,} items pass compare's limit of {MOST_ANSWERS:,} answers. Use a sample."
        )
