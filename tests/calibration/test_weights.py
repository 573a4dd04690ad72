"""Sampling weights move the estimates, and inflate nothing."""

import pickle

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import pyirtbridge as irt
from tests.banks import random_bank
from tests.calibration.naive import simulated

ANSWERS = simulated("3PL", 10, 600)[1]
SURVEY = np.random.default_rng(0).integers(500, 4000, 600)
PRIORS = {"a": "lognormal(0, 0.5)"}


def test_equal_sampling_weights_are_no_weights():
    plain = irt.calibrate(ANSWERS, "3PL", item_priors=PRIORS)
    options = {"weights": np.full(600, 2000), "weight_type": "sampling", "se": "observed"}
    weighted = irt.calibrate(ANSWERS, "3PL", item_priors=PRIORS, **options)
    for name in ("table", "item_fit", "item_statistics"):
        pd.testing.assert_frame_equal(getattr(weighted, name), getattr(plain, name))
    assert (weighted.aic, weighted.bic) == pytest.approx((plain.aic, plain.bic))


def test_the_unit_of_sampling_weights_changes_nothing():
    whole = irt.calibrate(ANSWERS, "3PL", item_priors=PRIORS, weights=SURVEY, weight_type="sampling")
    shares = irt.calibrate(ANSWERS, "3PL", item_priors=PRIORS, weights=SURVEY / SURVEY.sum())
    for name in ("table", "item_fit"):
        pd.testing.assert_frame_equal(getattr(whole, name), getattr(shares, name), atol=1e-5)
    assert whole.bic == pytest.approx(shares.bic)
    assert whole.settings["se"] == "sandwich"


def test_the_effective_sample_size_counts_only_those_who_answered():
    answers = ANSWERS.reindex(range(601))
    fit = irt.calibrate(answers, weights=[1, 3] * 300 + [1000], weight_type="sampling")
    assert fit.n_people == pytest.approx(1200**2 / 3000)


def test_the_command_asks_what_whole_weights_are(command, tmp_path):
    ANSWERS.assign(w=[1, 3] * 300).to_csv(file := tmp_path / "answers.csv", index=False)
    start = ["calibrate", file, "--weights", "w"]
    code, _, error = command(*start)
    assert (code, "--weight-type" in error) == (2, True)
    assert "1,200 people in 600 rows" in command(*start, "--weight-type", "frequency")[1]
    assert "480.0" in command(*start, "--weight-type", "sampling")[1]


def stratified(bank, people, rng):
    """A sample of N(0, 1) in which those above 0 are four times as likely, with weights that undo that."""
    able = rng.random(people) < 0.8
    theta = np.abs(rng.normal(size=people)) * np.where(able, 1, -1)
    return irt.simulate_responses(bank, theta, rng=rng), np.where(able, 1000, 4000)


def test_the_tests_keep_their_level_under_sampling_weights(size):
    bank, rng = random_bank("1PL", 10, 1, D=1.0), np.random.default_rng(1)
    fit_p, ratio_p = [], []
    for _ in range(size(20, 500)):
        answers, weights = stratified(bank, 1500, rng)
        options = {"weights": weights, "weight_type": "sampling", "se": "none"}
        common, free = (irt.calibrate(answers, model, **options) for model in ("1PL", "2PL"))
        fit_p += free.item_fit["p"].tolist()
        ratio_p.append(free.lr_test(common).p)
    for name, p in (("S-X²", fit_p), ("likelihood ratio", ratio_p)):
        rejected = int((np.array(p) < 0.05).sum())
        print(f"{name}: {rejected} of {len(p)} rejected at 5%")
        assert stats.binomtest(rejected, len(p), 0.05, alternative="greater").pvalue > 0.001


@pytest.mark.parametrize("column", ["weight", "group"])
def test_a_weight_or_group_that_reading_left_out_is_refused(column, command, tmp_path):
    bank = simulated("3PL", 10, 600)[0]
    ANSWERS.assign(**{column: SURVEY}).rename_axis("id").to_csv(file := tmp_path / "answers.csv")
    answers = irt.read_responses(file, bank)
    answers.attrs.clear()
    assert irt.score(bank, answers)["theta"].tolist() == irt.score(bank, ANSWERS)["theta"].tolist()
    for derived in (answers, answers.iloc[:300, :8].fillna(0), pickle.loads(pickle.dumps(answers))):
        with pytest.raises(irt.InputError, match=f"without their column '{column}'"):
            irt.calibrate(derived)
    with pytest.raises(irt.InputError, match="without their column"):
        irt.calibrate(pd.concat([answers[:300], answers[300:]]))
    code, _, error = command("calibrate", file, "--items", ",".join(bank.names))
    assert (code, f"'{column}'" in error) == (2, True)
    ignored = irt.calibrate(irt.read_responses(file, bank, ignore=column))
    assert ignored.log_likelihood == irt.calibrate(ANSWERS).log_likelihood
