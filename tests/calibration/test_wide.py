"""Many items and few people. The tables and the dense covariance of the usual shapes are the reference."""

import warnings

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.special import log_expit, logsumexp
from scipy.stats import norm

import pyirtbridge as irt
from pyirtbridge.calibration import data
from pyirtbridge.calibration.api import CalibrationWarning
from pyirtbridge.calibration.covariance import dense_covariance
from pyirtbridge.calibration.wide import low_rank_covariance

SLOPES = {"item_priors": {"a": "lognormal(0, 0.5)"}}


def synthetic(n_people, n_items, *, seed=1, categories=2, filled=1.0, slopes=(0.7, 2.0)):
    """Graded answers, and the true a and first b. Items with an empty category are left out."""
    rng = np.random.default_rng(seed)
    a, b, theta = rng.uniform(*slopes, n_items), rng.normal(0, 0.8, n_items), rng.normal(size=n_people)
    noisy = a * (theta[:, None] - b) + rng.logistic(size=(n_people, n_items))
    codes = np.where(rng.random(noisy.shape) < filled, np.digitize(noisy, np.arange(categories - 1)), np.nan)
    kept = np.all([(codes == k).any(axis=0) for k in range(categories)], axis=0)
    return pd.DataFrame(codes[:, kept]).add_prefix("q"), a[kept], b[kept]


def calibrated(answers, *arguments, **options):
    with warnings.catch_warnings(action="ignore", category=CalibrationWarning):
        return irt.calibrate(answers, *arguments, **options)


def anchors_of(answers, a, b, count):
    return irt.ItemBank.from_frame(pd.DataFrame({"item": answers.columns, "a": a, "b": b}).head(count), D=1)


PEOPLE = np.arange(80)
CASES = {
    "2PL": ("2PL", {}, {}),
    "Rasch": ("Rasch", {}, {}),
    "1PL": ("1PL", {}, {}),
    "3PL": ("3PL", {}, SLOPES),
    "3PL with c at its limit": ("3PL", {}, {"item_priors": {"slope": "normal(1, 0.5)", "c": None}}),
    "GRM": ("GRM", {"categories": 3}, {}),
    "RSM": ("RSM", {"categories": 3}, {}),
    "NRM": ("NRM", {"categories": 3}, {}),
    "groups": ("2PL", {}, {"groups": PEOPLE % 2, "free_items": ["q3"]}),
    "histograms": ("2PL", {}, {"groups": PEOPLE % 2, "latent": "histogram"}),
    "covariates": ("2PL", {}, {"groups": PEOPLE % 2, "covariates": pd.DataFrame({"x": np.sin(PEOPLE)})}),
    "frequencies": ("2PL", {}, {"weights": PEOPLE % 4, "weight_type": "frequency"}),
    "sampling weights": ("2PL", {}, {"weights": 1.5 + np.sin(PEOPLE), **SLOPES}),
    "anchors": ("2PL", {}, {"anchors": 10}),
    "sparse": ("Rasch", {"n_items": 900, "filled": 0.04}, {}),
    "sparse with sampling weights": ("1PL", {"n_items": 900, "filled": 0.04}, {"weights": 1.5 + np.sin(PEOPLE)}),
}


@pytest.mark.parametrize("case", CASES)
def test_the_fit_and_the_covariance_are_those_of_the_tables(case, monkeypatch):
    monkeypatch.setattr(data, "_FEWEST_WIDE", 100)
    model, shape, options = CASES[case]
    answers, a, b = synthetic(len(PEOPLE), **{"n_items": 260} | shape)
    if "anchors" in options:
        options = {"anchors": anchors_of(answers, a, b, options["anchors"])}
    fit = calibrated(answers, model, **options)
    solution, point = fit.solution, fit.solution.point
    assert fit.converged
    assert not fit.grid_error > 1e-3

    tabled = point.objective.tabled_at(point.x)
    assert point.log_likelihood == pytest.approx(tabled.log_likelihood, abs=1e-4)
    assert_allclose(point.gradient, tabled.gradient, atol=1e-4)
    assert_allclose(point.trends, tabled.trends, atol=1e-4)
    assert_allclose(point.counts_of_item(5), tabled.counts_of_item(5), atol=1e-5)

    held = solution.parameters.constraints.free(solution.diagnostics.held)
    ours, unidentified = low_rank_covariance(point, held, sandwich=solution.se == "sandwich")
    dense, expected = dense_covariance(tabled, solution.se, held)
    assert (unidentified == expected).all()
    errors, jacobian = np.sqrt(np.diag(dense.matrix)), solution.estimates("threshold").jacobian
    assert_allclose(ours.matrix / np.outer(errors, errors), dense.matrix / np.outer(errors, errors), atol=2e-4)
    assert_allclose(ours.variances(jacobian), dense.variances(jacobian), rtol=2e-4)


@pytest.fixture(scope="module")
def large():
    answers, _, _ = synthetic(100, 3100)
    return answers, calibrated(answers)


def test_the_log_likelihood_is_the_integral(large):
    answers, fit = large
    theta, (slope, intercept) = np.linspace(-8, 8, 1601), fit.coef("intercept")[["slope", "intercept"]].to_numpy().T
    logits, codes = slope[:, None] * theta + intercept[:, None], answers.to_numpy()
    joint = codes @ log_expit(logits) + (1 - codes) @ log_expit(-logits) + norm.logpdf(theta) + np.log(0.01)
    assert fit.converged
    assert fit.grid_error < 1e-3
    assert fit.log_likelihood == pytest.approx(logsumexp(joint, axis=1).sum(), abs=1e-3)


def test_all_but_the_whole_matrix_is_given_beyond_its_limit(large):
    _, fit = large
    assert fit.confint().query("item == 'q1'").notna().all(axis=None)
    assert fit.plausible_values(1, rng=1).notna().all(axis=None)
    assert len(fit.summary()) < 8000
    with pytest.raises(irt.InputError, match="whole matrix is limited to 6,000"):
        fit.vcov()


def test_cross_products_are_refused(large):
    with pytest.raises(irt.InputError, match="100 people's gradients cannot determine"):
        irt.calibrate(large[0], se="cross_product")


def test_runaway_slopes_are_named_and_the_rest_converge():
    answers, _, _ = synthetic(60, 600)
    best = answers.sum(axis=1).rank(method="first")
    steps = pd.DataFrame({f"q{1000 + k}": best > 60 - k for k in range(1, 3)}).astype(float)
    fit = calibrated(answers.join(steps))
    table = fit.table.set_index("item")
    assert fit.converged
    assert table.loc["q1001", "status"].eq("runaway_slope").all()
    assert table["se"].isna().equals(table["status"] == "runaway_slope")
    assert len(fit.problems) == 1
    assert "q1001" in fit.problems[0]


@pytest.mark.parametrize("options", [{}, {"weights": 1.5 + np.sin(np.arange(60))}], ids=["observed", "sandwich"])
def test_draws_have_the_covariance(options):
    solution = calibrated(synthetic(60, 520)[0], **SLOPES, **options).solution
    rng = np.random.default_rng(2)
    draws = np.array([solution.uncertainty.draw(rng) for _ in range(2000)])
    assert_allclose(draws.var(axis=0), np.diag(solution.covariance), rtol=0.16)  # five SEs
    assert draws.sum(axis=1).var() == pytest.approx(solution.covariance.sum(), rel=0.16)


@pytest.mark.parametrize("model", ["Rasch", "1PL", "2PL"])
def test_the_scale_settles_in_a_few_steps(model):
    assert calibrated(synthetic(200, 700)[0], model, se="none").iterations < 15


def test_an_extreme_item_among_many_is_not_called_unrelated():
    answers = synthetic(300, 600)[0]
    lone = answers.sum(axis=1).rank(method="first") == 200
    assert "unrelated" not in set(calibrated(answers.assign(lone=lone).to_numpy(float), se="none").table["status"])


def test_intervals_cover_the_truth(size):
    """The items of a sample share the error of its scale, so the samples are the independent units."""
    shares = []
    for seed in range(size(4, 40)):
        answers, a, b = synthetic(300, 1000, seed=seed)
        intervals = calibrated(answers).confint().loc[answers.columns]
        truth = np.column_stack([a, b]).ravel()
        shares.append(((intervals["lower"] < truth) & (truth < intervals["upper"])).to_numpy().reshape(-1, 2).mean(0))
    print(f"Coverage of a and b: {np.mean(shares, axis=0)}, SE {np.std(shares, axis=0) / np.sqrt(len(shares))}")
    assert_allclose(np.mean(shares, axis=0), 0.95, atol=size(0.03, 0.01))


def test_a_refit_reaches_the_fit_with_that_item_freed():
    answers, groups = synthetic(60, 520)[0], np.arange(60) % 2
    solution = calibrated(answers, groups=groups, se="none", **SLOPES).solution
    freed = calibrated(answers, groups=groups, free_items="q3", se="none", **SLOPES)
    refit = solution.search.refit(solution.fit, ["q3"])
    assert refit.point.log_likelihood == pytest.approx(freed.log_likelihood, abs=2e-3)
