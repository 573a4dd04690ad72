from io import StringIO

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import norm

import pyirtbridge as irt
from tests import reference
from tests.banks import MODELS, random_bank, random_table

STUDENTS = norm.ppf((np.arange(88) + 0.5) / 88, 0.71, 0.79)


def test_the_papers_theoretical_figures(paper_bank):
    ml, mode = (irt.bias(paper_bank, [2.67, 2.10, -1, 1], method)["bias"] for method in ("ml", "map"))
    assert ml[0] == pytest.approx(0.134, abs=5e-4)
    assert list(mode[:2]) == pytest.approx([-0.404, -0.203], abs=5e-4)
    assert list(mode[2:]) == pytest.approx([0.4606, -0.0542], abs=5e-5)

    along = irt.bias(paper_bank, np.linspace(-3, 4, 7001))
    precise = along.loc[along["se"] < 0.4, "theta"]
    assert [precise.min(), precise.max()] == pytest.approx([-0.38, 2.46], abs=0.01)

    means = [irt.bias(paper_bank, STUDENTS, method)[["bias", "se"]].mean() for method in ("ml", "map")]
    assert np.ravel(means) == pytest.approx([0.007, 0.337, -0.037, 0.314], abs=5e-4)


@given(st.integers(0, 1000))
def test_ml_bias_is_lords_formula_for_the_3pl(seed):
    table, theta = random_table("3PL", 8, seed), np.linspace(-2, 2, 5)
    slope, c = 1.7 * table["a"].to_numpy(), table["c"].to_numpy()
    phi = 1 / (1 + np.exp(-slope * (theta[:, None] - table["b"].to_numpy())))
    p = c + (1 - c) * phi
    information = slope**2 * phi**2 * (1 - p) / p
    lord = (slope * information * (phi - 0.5)).sum(axis=1) / information.sum(axis=1) ** 2
    np.testing.assert_allclose(irt.bias(irt.ItemBank.from_frame(table), theta)["bias"], lord, rtol=1e-9)


@pytest.mark.parametrize("model", [*MODELS, "mixed"])
def test_each_person_on_the_items_that_they_answered(model):
    table, bank, rng = random_table(model, 12), random_bank(model, 12), np.random.default_rng(1)
    theta = rng.normal(size=30)
    answers = irt.simulate_responses(bank, theta, rng=1).where(rng.random((30, 12)) < 0.7)
    sums = reference.sums(table, answers, theta, paired=True)
    information = sums["expected"]
    ml = -sums["warm"] / (2 * information**2)
    for method, prior, bias, precision in [
        ("ml", None, ml, 0),
        ("wle", None, 0 * ml, 0),
        ("map", "normal(0.57, 0.92)", ml - (theta - 0.57) / (0.92**2 * information), 0.92**-2),
        ("map", "jeffreys", ml + sums["slope"] / (2 * information**2), 0),
    ]:
        found = irt.bias(bank, theta, method, prior=prior, responses=answers)
        np.testing.assert_allclose(found["bias"], bias, rtol=1e-5, atol=1e-7)
        np.testing.assert_allclose(found["se"], (information + precision) ** -0.5, rtol=1e-6)


def test_people_keep_their_labels_and_those_without_an_estimate_get_nan(paper_bank):
    answers = pd.DataFrame([[1] * 20, [1, 0] * 10, [None] * 20], index=["ana", "bo", "cy"], columns=paper_bank.names)
    theta = irt.score(paper_bank, answers, "ml")["theta"]
    found = irt.bias(paper_bank, theta[::-1], responses=answers)
    assert found["bias"].isna().to_dict() == {"ana": True, "bo": False, "cy": True}
    assert found.loc["bo", "bias"] == pytest.approx(irt.bias(paper_bank, theta["bo"])["bias"][0], rel=1e-5)


def test_a_uniform_prior_has_no_formula_outside_its_ends(paper_bank):
    found = irt.bias(paper_bank, [1, 3], "map", prior="uniform(-2, 2)")["bias"]
    assert found[0] == irt.bias(paper_bank, 1)["bias"][0]
    assert np.isnan(found[1])


def test_eap_is_sent_to_the_audit(paper_bank):
    with pytest.raises(irt.InputError, match=r"no bias formula for eap.*audit"):
        irt.bias(paper_bank, 0, "eap")


def test_the_command(command, paper_bank):
    items, answers = irt.examples.path("items.csv"), irt.examples.path("answers.csv")
    code, printed, _ = command("bias", items, "--theta", "-1:1:0.5", "-m", "map")
    expected = irt.bias(paper_bank, [-1, -0.5, 0, 0.5, 1], "map")
    assert code == 0
    np.testing.assert_allclose(pd.read_csv(StringIO(printed)), expected, atol=1e-6)

    printed = pd.read_csv(StringIO(command("bias", items, "--responses", answers, "-m", "wle")[1]))
    scores = irt.score(paper_bank, irt.read_responses(answers, paper_bank), "wle")
    np.testing.assert_allclose(printed[["theta", "se"]], scores[["theta", "se"]], atol=1e-5)
    for wrong in ("3:1:1", "0:1:0", "0:1", "0:inf:1"):
        assert "LOW:HIGH:STEP" in command("bias", items, "--theta", wrong)[2]
