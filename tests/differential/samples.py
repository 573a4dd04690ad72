"""Synthetic answers of groups that differ in ability, and in some items."""

import numpy as np
import pandas as pd

import pyirtbridge as irt
from tests.banks import random_table


def banks(model="2PL", n_items=15, shifted=3, shift=0.5):
    """The first group's items, and the others', for whom the first `shifted` are harder."""
    table = random_table(model, n_items, rng=7, slopes=(0.7, 2.0), categories=(3, 4), D=1.0)
    moved = table.copy()
    moved.loc[: shifted - 1, table.columns.str.fullmatch(r"b\d*|intercept1")] += shift
    return tuple(irt.ItemBank.from_frame(each, first_category=0) for each in (table, moved))


def sample(model="2PL", n_items=15, sizes=(800, 800), shifted=3, shift=0.5, rng=0):
    """Answers and labels. Groups B and C lie 1 SD below group A."""
    rng, (first, others) = np.random.default_rng(rng), banks(model, n_items, shifted, shift)
    parts = [
        irt.simulate_responses(others if k else first, rng.normal(-0.5 if k else 0.5, 1, size), rng=rng)
        for k, size in enumerate(sizes)
    ]
    return pd.concat(parts, ignore_index=True), np.repeat(list("ABC")[: len(sizes)], sizes)
