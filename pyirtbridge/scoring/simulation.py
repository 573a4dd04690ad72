"""Responses drawn from the model."""

from __future__ import annotations

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from pyirtbridge import parallel
from pyirtbridge.arguments import checked
from pyirtbridge.arrays import Floats, Ints, finite, require
from pyirtbridge.items import ItemBank, check_bank
from pyirtbridge.parallel import Seed
from pyirtbridge.responses import first_categories

_BLOCK_CELLS = 2**19
_CACHED_CELLS = 2**15


def pick_categories(p: Floats, uniforms: Floats) -> NDArray[np.int8]:
    """The category, from 0, in whose stretch of the probabilities [category, ...] each uniform number falls."""
    codes, below = np.zeros(uniforms.shape, dtype=np.int8), np.zeros(())
    for chance in p[:-1]:
        below = below + chance
        codes += uniforms >= below
    return codes


def draw_patterns(bank: ItemBank, theta: Floats, rng: np.random.Generator) -> NDArray[np.int8]:
    """Everyone's categories on every item, as [person, item]."""
    codes = np.empty((len(theta), len(bank)), dtype=np.int8)
    for part in bank.parts:
        for people in parallel.blocks(len(theta), _CACHED_CELLS // len(part.items) + 1):
            p = bank.curves(part, theta[None, people], part.items[:, None]).p
            codes[people, part.items] = pick_categories(p, rng.random(p.shape[1:])).T
    return codes


def draw_answers(bank: ItemBank, theta: Floats, items: Ints, rng: np.random.Generator) -> NDArray[np.int8]:
    """Each person's category on one item of their own."""
    codes, uniforms = np.empty(len(theta), dtype=np.int8), rng.random(len(theta))
    for part in bank.parts:
        here = np.isin(items, part.items) if len(bank.parts) > 1 else slice(None)
        codes[here] = pick_categories(bank.curves(part, theta[here], items[here]).p, uniforms[here])
    return codes


@checked
def simulate_responses(
    bank: ItemBank, theta: ArrayLike, *, blank: float = 0.0, rng: Seed = None, workers: int | None = None
) -> pd.DataFrame:
    """Synthetic answers of people with these abilities, coded from the bank's `first_category` (else 0).

    Each answer is left blank, as NaN, with the probability `blank`; the others are those of the same seed without
    it. A seed gives the same answers whatever the number of threads. R: mirt's simdata, catR's genPattern.
    """
    check_bank(bank)
    abilities = np.atleast_1d(finite("theta", theta))
    first_category = first_categories(bank)
    small = np.abs(first_category).max() + bank.n_categories.max() <= 128
    require("blank", blank, 0 <= blank < 1, "a share from 0 to below 1, such as 0.2")
    whole_type = np.int8 if small else np.int32
    codes = np.empty((len(abilities), len(bank)), dtype=np.float32 if blank else whole_type)
    blocks = parallel.blocks(len(abilities), _BLOCK_CELLS // len(bank) + 1)

    def work(task: tuple[slice, np.random.SeedSequence]) -> None:
        people, seed = task
        generator = np.random.default_rng(seed)
        codes[people] = draw_patterns(bank, abilities[people], generator) + first_category.astype(codes.dtype)
        if blank:
            codes[people][generator.random(codes[people].shape) < blank] = np.nan

    list(parallel.run(work, list(zip(blocks, parallel.seeds(rng, len(blocks)), strict=True)), workers=workers))
    return pd.DataFrame(
        codes,
        index=theta.index if isinstance(theta, pd.Series) else None,
        columns=list(bank.names),
        copy=False,
    )
