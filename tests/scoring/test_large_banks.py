"""Few answers to a large bank give the scores that the answered items alone give, in little memory."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest

import pyirtbridge as irt
from pyirtbridge.likelihood import tables
from tests import reference
from tests.banks import random_bank, random_table


def sparse(bank, n_people, n_used, seed):
    """A small bank, answers to it with many blanks, and the same as a long file. The first person answers nothing."""
    rng = np.random.default_rng(seed)
    small = bank[np.sort(rng.choice(len(bank), n_used, replace=False))]
    wide = irt.simulate_responses(small, rng.normal(0, 1.5, n_people), rng=rng).astype(float)
    wide = wide.mask(rng.random(wide.shape) < 0.7)
    wide.iloc[0] = wide.iloc[:, 3] = np.nan
    cells = wide.melt(ignore_index=False)
    return small, wide, irt.LongResponses(cells.index, cells["variable"], cells["value"])


def assert_same(found, expected):
    pd.testing.assert_frame_equal(found.reset_index(drop=True), expected.reset_index(drop=True), atol=1e-6, rtol=1e-6)


@pytest.fixture(scope="module")
def mixed():
    return random_bank("mixed", 4500, 1, reverse=0.1)


@pytest.mark.parametrize("n_people", [40, 600])  # fewer than the answered categories, and more
@pytest.mark.parametrize("method", ["ml", "map", "eap", "wle", "ml_corrected"])
def test_every_likelihood_method(mixed, method, n_people):
    small, wide, long = sparse(mixed, n_people, 40, n_people)
    for responses in (long, wide):
        assert_same(irt.score(mixed, responses, method), irt.score(small, wide, method))


def test_the_other_results_for_each_person(mixed):
    small, wide, long = sparse(mixed, 50, 40, 2)
    own = irt.Normal(np.linspace(-2, 2, 50), np.linspace(0.01, 3, 50))
    for result, options in [
        (irt.score, {"prior": own}),
        (irt.score, {"prior": "jeffreys"}),
        (irt.person_fit, {"method": "wle"}),
        (irt.posterior_interval, {}),
        (irt.plausible_values, {"rng": 1}),
    ]:
        assert_same(result(mixed, long, **options), result(small, wide, **options))
    assert set(irt.score(mixed, long, "eap_sum")["status"]) == {"incomplete", "no_answers"}


@pytest.mark.parametrize("method", ["huber", "biweight"])
def test_robust_methods(method):
    bank = random_bank("2PL", 3000)
    small, wide, long = sparse(bank, 12, 60, 3)
    assert_same(irt.score(bank, long, method), irt.score(small, wide, method))


def test_a_full_table_of_a_large_bank_beside_the_reference():
    table = random_table("3PL", 4100, 4)
    bank = irt.ItemBank.from_frame(table)
    answers = irt.simulate_responses(bank, [-1.0, 0.7], rng=5).to_numpy()
    found = irt.score(bank, answers, "ml")
    scores = reference.sums(table, answers, found["theta"].to_numpy())["score"]
    assert np.abs(np.diag(scores) * found["se"] ** 2).max() < 1e-6


@pytest.mark.parametrize("method", ["ml", "eap", "wle"])
def test_a_table_is_the_same_when_it_is_made_in_stretches(method, monkeypatch):
    answers = irt.simulate_responses(random_bank("mixed", 18), np.linspace(-4, 4, 200), rng=1)
    whole = irt.score(random_bank("mixed", 18), answers, method)
    monkeypatch.setattr(tables, "_STRETCH_CELLS", 2000)
    assert_same(irt.score(random_bank("mixed", 18), answers, method), whole)


def test_memory_follows_the_answers(mixed):
    long = sparse(mixed, 50, 40, 2)[2]
    irt.score(mixed, long, "wle")
    bank = mixed.replace()
    tracemalloc.start()
    irt.score(bank, long, "wle")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 20e6  # one table of the whole bank takes over 50 MB
