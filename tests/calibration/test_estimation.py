"""The estimates and their errors, against a naive likelihood and against the truth."""

from itertools import product

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import stats
from scipy.optimize import minimize
from scipy.special import logit

import pyirtbridge as irt
from pyirtbridge.items.families import Cumulative, DivideByTotal, Logistic
from tests.banks import random_table
from tests.calibration import naive
from tests.calibration.naive import simulated


@pytest.mark.parametrize("family", [Logistic, Cumulative, DivideByTotal])
@given(seed=st.integers(0, 2**32))
def test_parameter_derivatives_match_differences(family, seed):
    rng = np.random.default_rng(seed)
    n_logits = 1 if family is Logistic else int(rng.integers(1, 5))
    x = np.append(
        2 - np.cumsum(rng.uniform(0.2, 1.5, n_logits)),
        rng.uniform([0.05, 0.7], [0.4, 0.98]) if family is Logistic else [],
    )
    counts = rng.uniform(0, 5, (n_logits + 1, 1))

    def curves(x):
        slopes, intercepts = np.append(0, np.ones(n_logits)), np.append(0, x[:n_logits])
        return family(np.array([0.3]), slopes[:, None], intercepts[:, None], x[-2:-1], x[-1:])

    assert_allclose(curves(x).parameter_score, naive.gradient(lambda x: curves(x).log_p, x), atol=1e-7)
    expected = -naive.hessian(lambda x: (counts * curves(x).log_p).sum(), x, step=1e-4)
    assert_allclose(curves(x).parameter_curvature(counts)[..., 0], expected, rtol=1e-4, atol=1e-5)


def log_prior(densities, labels):
    def total(x):
        stems = (name.rstrip("0123456789") for _, name in labels)
        return sum(densities[stem](value) for stem, value in zip(stems, x, strict=True) if stem in densities)

    return total


BETA = {"c": stats.beta(5, 17).logpdf}
CASES = {
    "mixed": (["2PL", "3PL", "GRM", "GPCM"], {}, BETA),
    "unit slopes": (["Rasch", "PCM", "Rasch", "Rasch"], {"D": 1.7}, {}),
    "priors": (
        ["3PL", "GRM", "GPCM", "2PL"],
        {"D": 1.7, "item_priors": {"a": "lognormal(0, 0.5)", "b": "normal(0.2, 1)", "logit_c": "normal(-1.4, 0.5)"}},
        {
            "a": stats.lognorm(0.5).logpdf,
            "b": stats.norm(0.2).logpdf,
            "c": lambda c: stats.norm.logpdf(logit(c), -1.4, 0.5),
        },
    ),
    "anchors": (["4PL", "GRM", "2PL", "GPCM"], {"anchors": ["q1", "q2"]}, {}),
}


@pytest.mark.parametrize("case", CASES)
def test_it_is_the_maximum_and_the_observed_information(case):
    models, options, densities = CASES[case]
    bank, answers = simulated([m.replace("Rasch", "1PL") for m in models], 4, 700, 3, blanks=0.1, categories=(3, 3))
    tally = answers.value_counts(dropna=False)
    patterns, weights = tally.index.to_frame(index=False), tally.to_numpy()
    options = options | ({"anchors": bank[options["anchors"]]} if "anchors" in options else {})
    fit = irt.calibrate(patterns, models, weights=weights, weight_type="frequency", tolerance=1e-11, **options)

    likelihood = naive.Likelihood(fit, patterns)
    prior, x = log_prior(densities, likelihood.labels), likelihood.x
    assert fit.log_likelihood == pytest.approx(weights @ likelihood(x), abs=1e-4)
    assert fit.log_prior == pytest.approx(prior(x), abs=1e-9)
    assert fit.n_parameters == len(x)
    assert_allclose(naive.gradient(lambda x: weights @ likelihood(x) + prior(x), x), 0, atol=1e-3)
    expected = np.linalg.inv(-naive.hessian(lambda x: weights @ likelihood(x) + prior(x), x))
    scale = np.sqrt(np.outer(np.diag(expected), np.diag(expected)))
    assert_allclose(fit.vcov().to_numpy() / scale, expected / scale, atol=1e-3)
    assert_allclose(fit.table.query("not fixed")["se"], np.sqrt(np.diag(expected)), rtol=1e-3)


def test_cross_product_and_sandwich():
    _, answers = simulated(["2PL", "GRM"], 4, 300, 1, blanks=0.1)
    weights = np.random.default_rng(0).uniform(0.3, 2, 300)
    answered = weights[answers.notna().any(axis=1)]
    weights *= answered.sum() / (answered**2).sum()  # to the effective sample size
    fits = {se: irt.calibrate(answers, "GRM", weights=weights, se=se) for se in ("observed", "cross_product", None)}
    likelihood = naive.Likelihood(fits[None], answers)
    gradients, bread = naive.gradient(likelihood, likelihood.x), fits["observed"].vcov().to_numpy()
    assert_allclose(fits["cross_product"].vcov(), np.linalg.inv(gradients * weights @ gradients.T), atol=1e-6)
    assert fits[None].settings["se"] == "sandwich"
    assert_allclose(fits[None].vcov(), bread @ (gradients * weights**2 @ gradients.T) @ bread, atol=1e-6)
    rescaled = irt.calibrate(answers, "GRM", weights=weights * 1e-6)
    assert_allclose(rescaled.table[["estimate", "se"]], fits[None].table[["estimate", "se"]], atol=1e-5)


def test_the_1pl_is_the_rasch_model_on_another_scale():
    _, answers = simulated("2PL", 8, 500, blanks=0.1)
    common, rasch = irt.calibrate(answers, "1PL"), irt.calibrate(answers, "Rasch")
    assert common.log_likelihood == pytest.approx(rasch.log_likelihood, abs=1e-4)
    assert_allclose(common.coef(se=True)[["a", "se_a"]], [rasch.table[["estimate", "se"]].iloc[-1]] * 8, atol=1e-4)
    first, second = (fit.coef("intercept", se=True)[["intercept", "se_intercept"]] for fit in (common, rasch))
    assert_allclose(first, second, atol=1e-4)


@pytest.mark.parametrize("model", ["Rasch", "1PL"])
def test_a_fits_bank_means_the_same_model_when_it_goes_back_in(model, tmp_path):
    _, answers = simulated("1PL", 8, 500, latent=(0, 1.5))
    fit = irt.calibrate(answers, model, D=1.7)
    irt.write_bank(fit.bank, tmp_path / "bank.csv")
    bank = irt.read_bank(tmp_path / "bank.csv")
    pd.testing.assert_frame_equal(irt.calibrate(answers, bank.models, D=bank.D).table, fit.table)
    linked = irt.calibrate(answers, bank.models, anchors=bank[:4])
    assert linked.n_parameters == {"Rasch": 4 + 2, "1PL": 4 + 1 + 2}[model]
    assert set(linked.coef()["model"]) == {model}
    if model == "Rasch":
        assert_allclose(linked.coef()[["a", "b"]], fit.coef()[["a", "b"]], atol=1e-4)
        assert (linked.latent.mean, linked.latent.sd) == pytest.approx((0, fit.latent.sd), abs=1e-4)
        assert linked.lr_test(irt.calibrate(answers, "1PL", anchors=bank[:4])).df == 1


def test_weights_count_as_people():
    _, answers = simulated(["GRM", "2PL"], 6, 300)
    weights = np.arange(300) % 3
    answers.loc[0, "q1"] = 9  # who does not count makes no category
    weighted = irt.calibrate(answers.assign(w=weights), "GRM", weights="w", weight_type="frequency")
    repeated = irt.calibrate(answers.loc[answers.index.repeat(weights)], "GRM")
    for name in ("table", "item_fit", "item_statistics", "booklets"):
        pd.testing.assert_frame_equal(getattr(weighted, name), getattr(repeated, name), atol=1e-5)
    assert weighted.bic == pytest.approx(repeated.bic)
    shuffled = irt.calibrate(
        answers, "GRM", weights=pd.Series(weights).sample(frac=1, random_state=0), weight_type="frequency"
    )
    assert shuffled.log_likelihood == weighted.log_likelihood


def test_every_form_of_input_and_number_of_threads_agree():
    _, answers = simulated(["GPCM", "3PL"], 6, 9000, blanks=0.3)
    models = ["GPCM", "3PL"] * 3
    fit = irt.calibrate(answers, models, workers=1)
    for workers in (2, 5):
        pd.testing.assert_frame_equal(
            irt.calibrate(answers, models, workers=workers).table, fit.table, check_exact=True
        )
    long = answers.melt(ignore_index=False).dropna()
    for responses in (answers.to_numpy(), irt.LongResponses(long.index, long["variable"], long["value"])):
        other = irt.calibrate(responses, models)
        assert_allclose(other.table[["estimate", "se"]], fit.table[["estimate", "se"]], atol=1e-5)
        assert_allclose(other.item_fit, fit.item_fit, atol=1e-3)
        assert_allclose(other.item_statistics, fit.item_statistics)


def test_a_sparse_design_gives_the_naive_cross_products():
    _, answers = simulated("1PL", 130, 2500)
    answers = answers.where(np.random.default_rng(0).random(answers.shape).argsort(axis=1) < 5)
    fit = irt.calibrate(answers, "Rasch", se="cross_product")
    theta, b = naive.THETA, fit.coef()["b"].to_numpy()
    p, given, right = 1 / (1 + np.exp(b[:, None] - theta)), answers.notna().to_numpy(), answers.fillna(0).to_numpy()
    posterior = np.exp(right @ np.log(p) + (given - right) @ np.log1p(-p)) * stats.norm.pdf(theta, 0, fit.latent.sd)
    posterior /= posterior.sum(axis=1, keepdims=True)
    of_sd = posterior @ (theta**2 / fit.latent.sd**3 - 1 / fit.latent.sd)
    gradients = np.column_stack([given * (posterior @ p.T) - right, of_sd])
    assert_allclose(fit.vcov(), np.linalg.inv(gradients.T @ gradients), atol=1e-6)


@given(seed=st.integers(0, 2**32), model=st.sampled_from(["1PL", "2PL", "GRM", "GPCM", "PCM"]))
def test_the_fit_is_at_least_as_likely_as_the_truth(seed, model):
    bank, answers = simulated(model, 6, 1500, seed, blanks=0.2, reverse=0.2, categories=(2, 3))
    fit = irt.calibrate(answers, model, se="none")
    assert fit.log_likelihood >= naive.by_person(bank.to_frame().to_dict("records"), answers).sum()
    assert np.sign(fit.bank.slopes[:, 1]).sum() >= 0


def test_the_grid_follows_the_test():
    _, answers = simulated("GRM", 40, 600, slopes=(3, 4))
    fit = irt.calibrate(answers, "GRM", se="none")
    finest = irt.calibrate(answers, anchors=fit.bank, se="none", quadrature="even(-9, 9, 1001)")
    assert fit.log_likelihood == pytest.approx(finest.log_likelihood, abs=1e-3)
    coarse = irt.calibrate(answers, "GRM", quadrature="even(-6, 6, 21)", se="none")
    assert coarse.log_likelihood < fit.log_likelihood - 10
    assert "too coarse" in coarse.notes[0]


@pytest.mark.parametrize("latent", [(0.6, 0.8), (2.5, 0.5), (-1, 2.5)])
def test_new_items_join_the_anchors_scale(latent):
    table = random_table(["2PL", "3PL"], 16, 4, slopes=(1, 2), D=1.7).assign(content="old")
    table = table.assign(a=table["a"] / latent[1], b=latent[0] + latent[1] * table["b"])
    bank = irt.ItemBank.from_frame(table)
    answers = irt.simulate_responses(bank, np.random.default_rng(0).normal(*latent, 4000), rng=1)
    fit = irt.calibrate(answers, ["2PL", "3PL"] * 8, anchors=bank[:6])

    truth = table.set_index("item").T.to_dict() | {"(latent)": {"mean": latent[0], "sd": latent[1]}}
    estimated = fit.table.query("not fixed")
    errors = estimated["estimate"] - [truth[row.item][row.parameter] for row in estimated.itertuples()]
    assert (errors.abs() < 3.5 * estimated["se"]).all()
    assert estimated["se"].iloc[-2:].max() < 0.03 * latent[1]
    kept = fit.bank.to_frame()[:6]
    pd.testing.assert_frame_equal(
        kept[["a", "b", "c", "content"]], table[["a", "b", "c", "content"]][:6], check_exact=True
    )
    assert (fit.bank.D, fit.bank.prior) == (1.7, fit.latent)


def test_a_stated_latent_distribution_only_moves_the_scale():
    _, answers = simulated("GRM", 6, 500)
    standard, t_scale = irt.calibrate(answers, "GRM"), irt.calibrate(answers, "GRM", prior="normal(50, 10)")
    assert_allclose(t_scale.coef()["b1"], 50 + 10 * standard.coef()["b1"], atol=1e-3)
    assert_allclose(
        irt.score(t_scale.bank, answers)["theta"], irt.score(standard.bank, answers, scale=(50, 10))["theta"], atol=1e-3
    )


@pytest.mark.parametrize("seed", [6, 25])
def test_a_reversed_3pl_item_does_not_stay_flat_on_its_guessing(seed):
    """From the usual start, one easy reversed item ends flat, 18 and 8 below the top."""
    rng = np.random.default_rng([seed, 1000])
    table = random_table("3PL", 15, seed, slopes=(0.4, 2.5), D=1.0, reverse=0.2)
    table["b"] *= 1.3
    answers = irt.simulate_responses(irt.ItemBank.from_frame(table), rng.normal(size=1000), rng=rng)
    found = irt.calibrate(answers, "3PL").coef()
    assert_allclose(np.sign(found["a"]), np.sign(table["a"]))
    assert found["b"].abs().max() < 5


@pytest.mark.filterwarnings("ignore:Values in x were outside bounds")  # SLSQP says so in SciPy 1.15
def test_a_3pl_interval_ends_where_the_naive_profile_has_fallen_enough():
    _, answers = simulated(["3PL", "2PL", "2PL", "2PL"], 4, 4000, 3)
    tally = answers.value_counts()
    patterns, weights = tally.index.to_frame(index=False), tally.to_numpy()
    fit = irt.calibrate(patterns, {"q1": "3PL", "*": "2PL"}, weights=weights, weight_type="frequency", D=1.7)
    likelihood, found = naive.Likelihood(fit, patterns), fit.confint(0.9)
    prior = log_prior(BETA, likelihood.labels)

    def fall(others, k, value):
        x = np.insert(others, k, value)
        return fit.log_likelihood + fit.log_prior - weights @ likelihood(x) - prior(x)

    bounds = [(0.1, 9), (-9, 9), (0.01, 0.9), *[(0.1, 9), (-9, 9)] * 3]
    for k, end in product(range(3), ("lower", "upper")):
        options = {"args": (k, found[end].iloc[k]), "bounds": bounds[:k] + bounds[k + 1 :], "method": "SLSQP"}
        deviance = 2 * minimize(fall, np.delete(likelihood.x, k), **options).fun
        assert deviance**0.5 == pytest.approx(stats.norm.ppf(0.95), abs=0.005)
    assert found.attrs["method"] == "profile"
    assert found[3:].equals(fit.confint(0.9, method="wald")[3:])
    assert_allclose(fit.confint(0.9, "intercept").loc["q1", "slope"], 1.7 * found.loc["q1", "a"], rtol=2e-3)
    a, se, *ends = fit.confint(0.9, method="wald").loc["q1", "a"]
    assert_allclose(ends, np.exp(stats.norm.interval(0.9, np.log(a), se / a)))


@pytest.mark.parametrize("model", ["Rasch", "1PL", "2PL", "3PL", "GRM", "PCM", "GPCM"])
@pytest.mark.filterwarnings("ignore::pyirtbridge.calibration.CalibrationWarning")
def test_intervals_cover_the_truth(model, size):
    """Each replication has a new bank. The 3PL's true c is drawn from its prior. `pytest -s` prints the figures."""
    rows = []
    for seed in range(size(4 if model == "3PL" else 15, 300)):
        rng = np.random.default_rng([seed, 1])
        table = random_table(model.replace("Rasch", "1PL"), 15, seed, slopes=(0.8, 2.2), categories=(3, 4), D=1.0)
        table = table.assign(**{"1PL": {"a": 1.4}, "3PL": {"c": rng.beta(5, 17, 15)}}.get(model, {}))
        sd = 1.3 if model in ("Rasch", "PCM") else 1.0
        answers = irt.simulate_responses(irt.ItemBank.from_frame(table), rng.normal(0, sd, 3000), rng=rng)
        found = irt.calibrate(answers.mask(rng.random(answers.shape) < 0.1), model, workers=1).confint()
        truth = table.set_index("item").T.to_dict() | {"(latent)": {"sd": sd}}
        rows.append(found.assign(truth=[truth[item][name] for item, name in found.index]))
    found = pd.concat(rows)
    covered = found["truth"].between(found["lower"], found["upper"])  # a runaway item has no interval, and misses
    errors = found["estimate"] - found["truth"]  # by medians, as b is a ratio and has no mean
    by_kind = covered.groupby(found.index.get_level_values("parameter").str.rstrip("0123456789")).mean()
    centre, spread = errors.median(), errors.abs().median()
    print(f"\n{model}: coverage {covered.mean():.3f} {by_kind.round(3).to_dict()}, {centre=:.4f}, {spread=:.3f}")
    assert covered.mean() == pytest.approx(0.95, abs=size(0.05, 0.007))
    assert abs(centre) < size(0.02, 0.01)
    assert spread < (0.1 if model == "3PL" else 0.06)
