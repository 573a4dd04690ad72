"""What a calibration says: its problems, its refusals, its item statistics and its views."""

import json
import pickle
from itertools import product

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import pyirtbridge as irt
from pyirtbridge.calibration import CalibrationWarning
from pyirtbridge.calibration.item_fit import observed_curve, sum_score_fit
from tests.banks import random_bank
from tests.calibration import naive
from tests.calibration.naive import simulated

BANK, RIGHT_WRONG = simulated("2PL", 8, 600)
LONGER = simulated("2PL", 20, 600)
GRADED = simulated("GRM", 5, 600, categories=(4, 4))[1]


@pytest.fixture(scope="module")
def fit():
    return irt.calibrate(RIGHT_WRONG)


@pytest.mark.parametrize(
    ("responses", "options", "message"),
    [
        (RIGHT_WRONG.assign(q2=1, q5=0), {}, "'q2' was answered right by everyone; item 'q5' was answered wrong"),
        (RIGHT_WRONG.assign(q3=np.nan), {}, "'q3' has no answers"),
        (GRADED.assign(q2=GRADED["q2"].replace(1, 2)), {"model": "GPCM"}, "'q2' has nobody in category 1 of 0 to 3"),
        (GRADED.assign(q2=2), {"model": "GRM"}, "'q2' was answered 2 by everyone"),
        (GRADED, {"model": "GRM", "n_categories": {"q4": 5}}, "'q4' has nobody in category 4 of 0 to 4"),
        (GRADED.replace(3, 99), {"model": "GRM"}, "declare a code that means no answer"),
        (GRADED + 1, {"model": "GRM"}, "may count from 0 or from 1"),
        (GRADED + 1, {"model": "GRM", "first_category": 0}, "nobody in category 0 of"),
        (GRADED, {}, "categories run from 0 to 1.*choose the model GRM"),
        (GRADED - 0.5, {"model": "GRM", "first_category": 0}, "person '0' has the answer"),
        (RIGHT_WRONG[["q1", "q2"]], {}, "4 parameters.*only 3"),
        (RIGHT_WRONG[["q1", "q1", "q2"]], {}, "'q1' appears more than once"),
        (RIGHT_WRONG[:0], {}, "0 people"),
        ([1, 0, 1], {}, "1 dimensions"),
        ([[1, 0], [1]], {}, "rows of one length"),
        (RIGHT_WRONG, {"model": "5PL"}, "1PL, Rasch, 2PL, 3PL, 4PL, GRM, GPCM, PCM, RSM, NRM"),
        (RIGHT_WRONG, {"model": ["2PL"] * 3}, "3 entries for 8 items"),
        (RIGHT_WRONG, {"model": {"q1": "3PL"}}, "none for item 'q2'"),
        (RIGHT_WRONG, {"model": {"Q1": "3PL", "*": "2PL"}}, "Did you mean 'q1'"),
        (RIGHT_WRONG, {"weights": np.ones(3)}, "3 weights for 600 people"),
        (RIGHT_WRONG, {"weights": np.arange(600) - 1}, "person '0' has the weight -1"),
        (RIGHT_WRONG, {"weights": [1, np.nan] * 300}, "person '1' has the weight nan"),
        (RIGHT_WRONG, {"weights": [200, 300] * 300}, "weight_type='frequency' or 'sampling'"),
        (RIGHT_WRONG[1:], {"weights": pd.Series(1.0, range(2, 601))}, "has none for 1"),
        (RIGHT_WRONG, {"n_categories": 5}, "is 5 for item 'q1', whose model or anchor has 2"),
        (GRADED, {"model": {"q1": "2PL", "*": "GRM"}, "n_categories": {"q1": 4}}, "is 4 for item 'q1'"),
        (
            RIGHT_WRONG,
            {"model": {"q1": "3PL", "*": "2PL"}, "item_priors": {"c": {"q2": "beta(2, 9)"}}},
            "for item 'q2', which estimates no c",
        ),
        (RIGHT_WRONG, {"weights": "w"}, "no such column"),
        (RIGHT_WRONG, {"item_priors": {"c": "beta(5, 17)"}}, "no item here estimates"),
        (RIGHT_WRONG, {"item_priors": {"a": "beta(2, 2)"}}, "lognormal"),
        (RIGHT_WRONG, {"model": "3PL", "item_priors": {"c": "beta(0.5, 2)"}}, "at least 1"),
        (RIGHT_WRONG, {"item_priors": {"a": "normal(1, 1)", "slope": "normal(1, 1)"}}, "one parameter"),
        (RIGHT_WRONG, {"item_priors": "lognormal(0, 1)"}, "Give a dict"),
        (RIGHT_WRONG, {"prior": "jeffreys"}, "go in item_priors"),
        (RIGHT_WRONG, {"model": "Rasch", "quadrature": "gauss_hermite(21)"}, "Use even nodes"),
        (RIGHT_WRONG, {"anchors": ["q1"]}, "Give an ItemBank"),
        (RIGHT_WRONG.add_prefix("x"), {"anchors": BANK}, "No anchor"),
        (RIGHT_WRONG.assign(q1=np.nan), {"anchors": BANK[:1]}, "nobody answered an anchor"),
        (RIGHT_WRONG, {"anchors": BANK, "prior": "normal(0, 1)"}, "nothing is left"),
        (RIGHT_WRONG.assign(**dict.fromkeys(BANK.names, np.nan)), {"anchors": BANK}, "nobody answered"),
        (RIGHT_WRONG, {"model": "Rasch", "anchors": random_bank("1PL", 3), "D": 1}, "Pass D=1.7"),
        (RIGHT_WRONG, {"se": "oakes"}, "choose one of observed"),
        (RIGHT_WRONG, {"D": 0}, "D is 0"),
        (RIGHT_WRONG, {"tolerance": 0}, "above 0"),
        (RIGHT_WRONG, {"workers": 0}, "workers is 0"),
        (np.tile(np.eye(2, dtype=np.int8), (800, 1600)), {}, "limited to 6,000"),
    ],
)
def test_refusals_name_the_cause(responses, options, message):
    with pytest.raises(irt.InputError, match=message):
        irt.calibrate(responses, **options)


def troubled(responses, message, **options):
    with pytest.warns(CalibrationWarning, match=message):
        fit = irt.calibrate(responses, **options)
    assert fit.report().passed is False
    assert "Do not use" in fit.summary()
    return fit, dict(zip(fit.bank.names, fit.bank.attributes["calibration"], strict=True))


def test_a_runaway_slope_is_named_and_a_prior_cures_it():
    repeated = RIGHT_WRONG.assign(q9=RIGHT_WRONG["q3"])
    fit, status = troubled(repeated, "'q3', 'q9': the slope ran away")
    assert [name for name in status if status[name] != "ok"] == ["q3", "q9"]
    assert fit.coef(se=True)["se_a"].isna().tolist() == [name in ("q3", "q9") for name in status]
    assert not irt.calibrate(repeated, item_priors={"slope": "normal(1, 0.5)"}).problems


def test_a_failure_to_converge_is_named():
    fit, status = troubled(RIGHT_WRONG, "did not converge in 2 iterations", max_iterations=2)
    assert not fit.converged
    assert set(status.values()) == {"not_converged"}


def test_items_that_nobody_answered_with_others_are_not_identified():
    apart = pd.concat([RIGHT_WRONG.drop(columns="q8"), RIGHT_WRONG[["q8"]]], ignore_index=True)
    fit, status = troubled(apart, "Item 'q8': not identified")
    assert status["q8"] == "not_identified"
    alone = irt.calibrate(RIGHT_WRONG.drop(columns="q8"))
    assert_allclose(fit.table["se"], [*alone.table["se"], np.nan, np.nan], rtol=1e-3)


def test_a_latent_sd_of_zero_is_named():
    troubled(RIGHT_WRONG[["q1", "q2"]].assign(q3=1 - RIGHT_WRONG["q1"]), "latent SD fell to 0", model="Rasch")


@pytest.mark.parametrize("options", [{"model": "Rasch"}, {"model": "1PL"}, {"anchors": LONGER[0][:5]}])
def test_a_reversed_item_that_cannot_turn_its_slope_is_named(options):
    _, status = troubled(LONGER[1].assign(q2=1 - LONGER[1]["q2"]), "Item 'q2': the answers run against", **options)
    assert [name for name in status if status[name] == "reversed"] == ["q2"]


def test_unlinked_booklets_are_noted():
    apart = RIGHT_WRONG.mask(np.arange(600)[:, None] % 2 == np.arange(8) // 4)
    assert "2 sets that no person's answers link" in irt.calibrate(apart).notes[0]
    assert not irt.calibrate(apart, anchors=BANK[["q1", "q8"]]).notes
    assert not irt.calibrate(apart.assign(q4=RIGHT_WRONG["q4"])).notes


def test_notes():
    answers = GRADED.assign(q1=3 - GRADED["q1"], q2=GRADED["q2"].clip(upper=2)).reindex(range(603))
    fit = irt.calibrate(answers, "GRM")
    starts = ["Item 'q1': the slope is negative", "Item 'q2': fewer categories than the 4", "3 people answered nothing"]
    assert [note[: len(start)] for note, start in zip(fit.notes, starts, strict=True)] == starts
    assert (fit.n_people, fit.problems) == (600, ())
    assert (
        "lack 2 items of the anchor bank ('q7', 'q8')"
        in irt.calibrate(RIGHT_WRONG.iloc[:, :6], anchors=BANK[3:]).notes[0]
    )


def test_the_prior_on_guessing_is_stated_and_can_be_switched_off():
    default = irt.calibrate(RIGHT_WRONG, "3PL")
    assert "c ~ beta(5, 17)" in default.summary()
    free = irt.calibrate(RIGHT_WRONG, "3PL", item_priors={"c": None})
    assert free.log_prior == 0
    assert free.log_likelihood > max(default.log_likelihood, irt.calibrate(RIGHT_WRONG).log_likelihood)
    at_zero = free.table.query("parameter == 'c' and estimate == 0")
    assert len(at_zero) and at_zero["se"].isna().all() and set(at_zero["status"]) == {"guessing_at_limit"}
    one = irt.calibrate(RIGHT_WRONG, "3PL", item_priors={"c": {"q2": "beta(2, 20)"}})
    c = one.coef()["c"]
    assert one.log_prior == pytest.approx(
        stats.beta.logpdf(c.drop("q2"), 5, 17).sum() + stats.beta.logpdf(c["q2"], 2, 20)
    )


def test_the_bank_carries_its_metric_coding_and_prior(tmp_path):
    answers = pd.concat([GRADED + 1, RIGHT_WRONG.add_prefix("x")], axis=1)
    origin = dict.fromkeys(GRADED, 1) | {"*": 0}
    fit = irt.calibrate(answers, dict.fromkeys(GRADED, "PCM") | {"*": "2PL"}, D=1.7, first_category=origin)
    irt.write_bank(fit.bank, tmp_path / "bank.csv")
    bank = irt.read_bank(tmp_path / "bank.csv")
    assert (bank.D, bank.prior, bank.first_category.tolist()) == (1.7, fit.latent, [1] * 5 + [0] * 8)
    scores = irt.score(bank, answers)
    assert (scores["theta"] ** 2 + scores["se"] ** 2).mean() == pytest.approx(fit.latent.sd**2, rel=1e-4)


def test_both_forms_and_the_intervals(fit):
    threshold, intercept = fit.coef(se=True), fit.coef("intercept", se=True)
    assert list(threshold) == ["model", "a", "se_a", "b", "se_b"]
    assert_allclose(threshold["b"], -intercept["intercept"] / intercept["slope"])
    change = np.array([-threshold.loc["q3", "b"], -1]) / threshold.loc["q3", "a"]
    assert change @ fit.vcov("intercept").loc["q3", "q3"] @ change == pytest.approx(threshold.loc["q3", "se_b"] ** 2)
    interval = fit.confint(0.9).loc["q3", "b"]
    assert_allclose(interval[["lower", "upper"]], stats.norm.interval(0.9, *threshold.loc["q3", ["b", "se_b"]]))
    assert (fit.aic, fit.bic) == pytest.approx(-2 * fit.log_likelihood + 16 * np.array([2, np.log(600)]))
    with pytest.raises(irt.InputError, match="level is 95"):
        fit.confint(95)
    with pytest.raises(irt.InputError, match="se='none'"):
        irt.calibrate(RIGHT_WRONG, se="none").vcov()


def test_the_likelihood_ratio(fit):
    rasch = irt.calibrate(RIGHT_WRONG.iloc[::-1, ::-1], "Rasch")
    test = fit.lr_test(rasch)
    assert (test.statistic, test.df) == (2 * (fit.log_likelihood - rasch.log_likelihood), 7)
    assert test.p == pytest.approx(stats.chi2.sf(test.statistic, 7))
    assert test.p == rasch.lr_test(fit).p
    assert "edge" in irt.calibrate(RIGHT_WRONG, "3PL").lr_test(fit).summary()
    assert irt.calibrate(RIGHT_WRONG, anchors=BANK[:3]).lr_test(fit).df == 4
    anchored = irt.calibrate(RIGHT_WRONG, anchors=BANK[:3], prior="normal(0, 1)")
    for one, other, message in [
        (fit, irt.calibrate(RIGHT_WRONG[1:], "1PL"), "different answers"),
        (rasch, irt.calibrate(RIGHT_WRONG, "1PL"), "Both fits have 9"),
        (irt.calibrate(GRADED, "PCM"), irt.calibrate(GRADED, "GRM"), "'q1' is PCM in the smaller and GRM"),
        (anchored, irt.calibrate(RIGHT_WRONG, anchors=fit.bank[:4], prior="normal(0, 1)"), "other parameters"),
        (anchored, irt.calibrate(RIGHT_WRONG, "1PL", anchors=BANK[:3]), "latent distribution"),
    ]:
        with pytest.raises(irt.InputError, match=message):
            one.lr_test(other)


def test_classical_statistics():
    fit = irt.calibrate(GRADED, "GRM")
    total = GRADED.sum(axis=1)
    assert_allclose(fit.item_statistics["proportion"], GRADED.mean() / 3)
    assert_allclose(fit.item_statistics["item_rest"], [GRADED[name].corr(total - GRADED[name]) for name in GRADED])
    assert fit.alpha == pytest.approx(5 / 4 * (1 - GRADED.var().sum() / total.var()))


def test_s_x2_against_every_pattern():
    _, answers = simulated(["GPCM", "2PL"], 4, 3000, categories=(3, 3))
    answers["q2"] = 1 - answers["q2"]
    fit = irt.calibrate(answers, "GPCM")
    patterns = pd.DataFrame(product(*map(range, fit.bank.n_categories)), columns=answers.columns)
    chances = np.exp(naive.by_person(fit.bank.to_frame().to_dict("records"), patterns))
    totals, pattern_totals = (frame.sum(axis=1) + 1 - 2 * frame["q2"] for frame in (answers, patterns))
    found = sum_score_fit(fit.solution.point, fit._analysis.booklets, least_expected=0)
    for name, n_parameters in zip(answers, fit.bank.n_categories, strict=True):
        observed = pd.crosstab(totals, answers[name]).to_numpy()
        shares = pd.crosstab(pattern_totals, patterns[name], chances, aggfunc="sum", normalize="index").to_numpy()
        expected, possible = shares * observed.sum(axis=1, keepdims=True), shares > 0
        assert found.loc[name, "s_x2"] == pytest.approx(
            ((observed - expected)[possible] ** 2 / expected[possible]).sum(), abs=1e-4
        )
        assert found.loc[name, "df"] == possible.sum() - len(shares) - n_parameters


def test_s_x2_keeps_its_level_in_booklets_and_finds_a_misfit():
    p = []
    for seed in range(10):
        _, answers = simulated(["2PL", "GRM"], 18, 2400, seed)
        fit = irt.calibrate(answers.mask(np.arange(2400)[:, None] % 3 == np.arange(18) // 6), "GRM", se="none")
        p += fit.item_fit["p"].tolist()
    assert stats.kstest(p, "uniform").pvalue > 0.01
    assert fit.booklets[["people", "items"]].to_numpy().tolist() == [[800, 12]] * 3
    assert np.isnan(fit.alpha)
    total = answers.sum(axis=1)
    answers["q19"] = np.random.default_rng(0).random(2400) < np.where(abs(total - total.mean()) > 6, 0.7, 0.3)
    assert "S-X² rejects the fit of 'q19' " in irt.calibrate(answers, "GRM").summary()


def test_observed_shares_lie_on_the_true_curves():
    bank, answers = simulated("GRM", 8, 60_000)
    theta, shares = observed_curve(irt.calibrate(answers, "GRM", se="none").solution.point, 2)
    assert len(theta) >= 8
    assert_allclose(shares.T, bank.probabilities(theta)[:, 2, : len(shares)], atol=0.03)


def test_the_views():
    fit = irt.calibrate(RIGHT_WRONG.rename(columns={"q1": "<b>$x^$1"}), ["2PL"] * 8)
    page = fit.to_html()
    assert "&lt;b&gt;$x^$" in page and "<b>$x" not in page and "Observed and fitted curves" in page
    assert len(fit.plot_items(["q2", "q5"]).axes) == 2
    assert json.loads(fit.to_json())["log_likelihood"] == fit.log_likelihood
    assert pickle.loads(pickle.dumps(fit)).summary() == fit.summary()
