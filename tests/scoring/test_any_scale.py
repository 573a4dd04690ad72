"""Scores move with the θ scale, and no item or person is missed for lying far from the others."""

import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.special import expit, softmax

import pyirtbridge as irt
from pyirtbridge.scoring.settings import BAYESIAN, METHODS, TUNING
from tests import reference
from tests.banks import MODELS, random_table
from tests.scoring.test_accuracy import mixed_patterns

CASES = [(method, None) for method in METHODS if method not in BAYESIAN] + [
    (method, prior) for method in BAYESIAN for prior in ("normal", "uniform", "jeffreys")
]


def moved(table, shift, stretch):
    """The same items and population on the scale shift + stretch·θ."""
    table = table.copy()
    for name in table.filter(regex=r"^b\d*$"):
        table[name] = shift + stretch * table[name]
    for name in table.filter(regex=r"^t\d+$"):
        table[name] *= stretch
    for name in table.filter(regex=r"^(a|slope\d+)$"):
        table[name] /= stretch
    for name in table.filter(regex=r"^slope\d+$"):
        table[name.replace("slope", "intercept")] -= shift * table[name]
    return irt.ItemBank.from_frame(table, first_category=0, prior=irt.Normal(shift, stretch))


def prior_on(name, shift, stretch):
    priors = {
        "normal": irt.Normal(shift + 0.4 * stretch, 1.3 * stretch),
        "uniform": irt.Uniform(shift - 3 * stretch, shift + 2 * stretch),
        "jeffreys": irt.Jeffreys(),
    }
    return priors.get(name)


def check_scores_move(method, prior, seed, models, n_items, distance, stretch):
    if method in TUNING:
        models = [model if model.endswith("PL") else "4PL" for model in models]
    table, shift = random_table(models, n_items, seed, slopes=(0.3, 10), reverse=0.2), distance * stretch
    plain_bank = moved(table, 0, 1)
    patterns = mixed_patterns(plain_bank, 24, seed)
    plain = irt.score(plain_bank, patterns, method, prior=prior_on(prior, 0, 1))
    scores = irt.score(moved(table, shift, stretch), patterns, method, prior=prior_on(prior, shift, stretch))
    placed = ~(plain["se"] > 1e3) & (plain["status"] != "unstable")  # rounding decides the rest
    assert_allclose(((scores["theta"] - shift) / stretch)[placed], plain["theta"][placed], atol=1e-6, rtol=0)
    assert_allclose(scores["se"][placed] / stretch, plain["se"][placed], rtol=1e-5)
    assert list(scores["status"] == "infinite") == list(plain["status"] == "infinite")


@pytest.mark.parametrize(("method", "prior"), CASES)
@given(
    seed=st.integers(0, 2**32),
    models=st.lists(st.sampled_from(MODELS), min_size=1, max_size=3),
    n_items=st.integers(1, 8),
    distance=st.floats(-1000, 1000),
    stretch=st.floats(-3, 3).map(lambda power: 10**power),
)
@example(seed=1, models=["4PL"], n_items=2, distance=200, stretch=1)
def test_scores_move_with_the_scale(method, prior, seed, models, n_items, distance, stretch):
    check_scores_move(method, prior, seed, models, n_items, distance, stretch)
