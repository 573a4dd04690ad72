"""Banks from arrays, on another scale, joined, and with a changed parameter."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import pyirtbridge as irt
from pyirtbridge import InputError, ItemBank
from tests import reference
from tests.banks import random_bank, random_table

THETA = np.linspace(-3, 3, 7)


def assert_has_curves(bank, table, at=THETA):
    """At `at`, the bank has the probabilities that the reference gives the table at THETA."""
    assert len(bank) == len(table)
    for k, item in enumerate(table.to_dict("records")):
        expected = reference.curves(item, THETA)[0].T
        np.testing.assert_allclose(bank.probabilities(at)[:, k, : expected.shape[1]], expected, atol=1e-10)


@given(st.integers(0, 999), st.floats(0.05, 100), st.floats(-500, 500), st.sampled_from([None, "intercept"]))
def test_rescaled_items_have_the_same_curves_on_the_new_scale(seed, slope, intercept, form):
    bank = ItemBank.from_frame(random_bank("mixed", 9, seed, reverse=0.3).to_frame(form))
    moved = bank.rescale(slope, intercept)
    assert_has_curves(moved, random_table("mixed", 9, seed, reverse=0.3), slope * THETA + intercept)
    assert moved.prior == irt.Normal(intercept, slope)


@pytest.mark.parametrize("columns", [{"b": [-1, 0.5], "D": 1.7}, {"intercept": [1.7, -0.85], "model": "1PL"}])
def test_a_slope_that_was_left_out_is_rescaled_too(columns):
    bank = ItemBank.from_frame(columns)
    np.testing.assert_allclose(bank.rescale(10, 50).probabilities(10 * THETA + 50), bank.probabilities(THETA))


@pytest.mark.parametrize("prior", [None, "uniform(-3, 2)", "jeffreys", irt.Histogram([-1, 0, 2], [0.2, 0.5, 0.3])])
def test_scores_move_with_the_scale(prior):
    bank = random_bank("mixed", 9).replace(prior=prior)
    responses = irt.simulate_responses(bank, THETA, rng=1)
    before, after = irt.score(bank, responses), irt.score(bank.rescale(10, 50), responses)
    np.testing.assert_allclose(after[["theta", "se"]], 10 * before[["theta", "se"]] + [50, 0], atol=1e-5)


def test_arrays_give_the_bank_of_their_table():
    thresholds = [[-1, 0.5, 1], [0, 1, np.nan]]
    bank = ItemBank.from_arrays(a=1.2, b=thresholds, D=1.7, model="GRM", names=["x", "y"])
    table = pd.DataFrame(thresholds, columns=["b1", "b2", "b3"]).assign(a=1.2, D=1.7, model="GRM")
    assert_has_curves(bank, table)
    assert bank.names == ("x", "y")
    assert not ItemBank.from_arrays(a=[1, 2], b=[0, 1], c=0.2, D=1).named


def test_joined_banks_keep_each_item_as_it_was():
    first, second = random_table("GRM", 3, 1), random_table(["3PL", "NRM"], 4, 2, D=1)
    second["item"] = list("wxyz")
    bank = ItemBank.from_frame(first, first_category=1).join(
        ItemBank.from_frame(second, first_category=0, prior="normal(1, 2)")
    )
    assert_has_curves(bank, pd.concat([first, second]))
    assert (bank.first_category.tolist(), bank.prior) == ([1, 1, 1, 0, 0, 0, 0], irt.Normal(1, 2))


def test_a_changed_parameter_leaves_the_original_alone():
    table, bank = random_table(["3PL", "GRM"], 4), random_bank(["3PL", "GRM"], 4)
    changed = bank.with_parameters(c=0.1, a={"q2": 0.7})
    assert_has_curves(changed, table.assign(c=[0.1, None, 0.1, None], a=table.a.mask(table.item == "q2", 0.7)))
    assert_has_curves(bank, table)


BANK = random_bank("2PL", 3)


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (lambda: BANK.rescale(-1, 0), "slope"),
        (lambda: BANK.join(BANK), "'q1' is repeated"),
        (lambda: BANK.join(ItemBank.from_arrays(b=[0], D=1, first_category=0)), "Only some .* have names"),
        (lambda: BANK[:1].replace(prior="normal(0, 2)").join(BANK[1:].rescale(10, 50)), "priors"),
        (lambda: BANK.with_parameters(c=0.2), "no parameter 'c'"),
        (lambda: BANK.with_parameters(a=[1, 2]), "2 values for 3 items"),
        (lambda: BANK.with_parameters(a={"q9": 1}), "no item 'q9'"),
        (lambda: BANK.with_parameters(a=0), "a is 0"),
        (lambda: ItemBank.from_arrays(a=[1, 2, 3], b=[0, 1], D=1), "differ in length"),
        (lambda: ItemBank.from_arrays(a=[1, 2], b=[0, 1]), "no D"),
        (lambda: ItemBank.from_arrays(b=[0, 1], D=1, names=["x"]), "1 names for 2 items"),
        (lambda: ItemBank.from_arrays(), "No parameter"),
    ],
)
def test_what_cannot_be_meant_is_refused(edit, message):
    with pytest.raises(InputError, match=message):
        edit()
