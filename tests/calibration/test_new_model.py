"""A response model is added in one place, from outside, and is then read, scored and calibrated."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from scipy.optimize import minimize
from scipy.special import expit

import pyirtbridge as irt
from pyirtbridge.items import MODELS, Cumulative, Dichotomous, Logistic, Logits, Model, Parameter
from tests.calibration import naive

THETA = np.linspace(-8, 8, 81)
MASSES = stats.norm.pdf(THETA) / stats.norm.pdf(THETA).sum()


class Symmetric(Model):
    """Three graded categories with the thresholds b − t1 and b + t1. Calibration gives all items one t1."""

    n_categories = 3

    def read(self, row):
        return self.logits({"slope": row.take("a") * row.take("D"), "b": row.take("b"), "t1": row.take("t1")})

    def write(self, item, form, D):
        slope, (first, second) = item.slopes[0], item.intercepts
        return {"a": slope / D, "D": D, "b": -(first + second) / slope / 2, "t1": (first - second) / slope / 2}

    def parameters(self, n_categories):
        return [Parameter("slope", "slope"), Parameter("b"), Parameter("t1", constraint="shared")]

    def logits(self, values):
        slope, b, t = values["slope"], values["b"], values["t1"]
        return Logits([slope, slope], [-slope * (b - t), -slope * (b + t)])

    def start(self, counts, mean, sd, D):
        return {"slope": 1 / sd, "b": mean, "t1": sd}

    def is_valid(self, values):
        return values["slope"] * values["t1"] > 0


def symmetric(a, b, t):
    """P as [item, category, θ], without the package."""
    first, second = (expit(a[:, None] * (THETA - b[:, None] + step)) for step in (t, -t))
    return np.stack([1 - first, first - second, second], axis=1)


def ceiling(a, b, d):
    right = d * expit(a[:, None] * (THETA - b[:, None]))
    return np.stack([1 - right, right], axis=1)


def joint(p, codes):
    return p[np.arange(len(p)), codes].prod(axis=1) * MASSES


def naive_fit(curves, answers, start, bounds):
    """The estimates, their SEs and the log-likelihood, from a general optimiser."""
    patterns, counts = np.unique(answers, axis=0, return_counts=True)

    def loss(x):
        return -counts @ np.log(joint(curves(x), patterns).sum(axis=1))

    found = minimize(loss, start, jac="3-point", bounds=bounds, options={"ftol": 1e-15, "gtol": 1e-7})
    return found.x, np.sqrt(np.diag(np.linalg.inv(naive.hessian(loss, found.x)))), -found.fun


def test_a_model_with_a_shared_parameter_and_logits_that_are_not_linear(monkeypatch, tmp_path):
    monkeypatch.setitem(MODELS, "SYM", Symmetric("SYM", Cumulative))
    a, b = np.array([0.9, 1.3, 1.8, 1.1]), np.array([-0.8, 0.1, 0.5, 1.0])
    table = pd.DataFrame({"item": ["q1", "q2", "q3", "q4"], "model": "SYM", "a": a, "b": b, "t1": 0.7, "D": 1})
    table.to_csv(tmp_path / "bank.csv", index=False)
    bank = irt.read_bank(tmp_path / "bank.csv")
    answers = irt.simulate_responses(bank, np.random.default_rng(0).normal(size=3000), rng=1)

    posterior = joint(symmetric(a, b, 0.7), answers.to_numpy())
    assert_allclose(irt.score(bank, answers)["theta"], posterior @ THETA / posterior.sum(axis=1), atol=1e-6)

    fit = irt.calibrate(answers, "SYM", tolerance=1e-11)
    x, se, log_likelihood = naive_fit(
        lambda x: symmetric(x[:4], x[4:8], x[8]), answers, [*a, *b, 0.7], [(0.2, 5)] * 4 + [(-3, 3)] * 4 + [(0.1, 3)]
    )
    found = fit.coef(se=True)
    assert (fit.n_parameters, fit.problems, fit.bank.models) == (9, (), ("SYM",) * 4)
    assert fit.log_likelihood == pytest.approx(log_likelihood, abs=1e-4)
    assert_allclose([*found["a"], *found["b"], *found["t1"]], [*x, *[x[8]] * 3], atol=1e-4)
    assert_allclose([*found["se_a"], *found["se_b"], *found["se_t1"]], [*se, *[se[8]] * 3], rtol=1e-3)
    assert "4 SYM" in fit.summary()


def test_a_model_with_an_upper_asymptote_beside_a_built_in_one(monkeypatch):
    monkeypatch.setitem(MODELS, "3PLu", Dichotomous("3PLu", Logistic, asymptotes="d"))
    a, b, models = np.array([2.0, 1.3, 1.8, 1.1, 1.5]), np.array([-1.0, 0.1, 0.5, 1.0, -0.4]), ["3PLu"] + ["2PL"] * 4
    bank = irt.ItemBank.from_frame({"model": models, "a": a, "b": b, "d": [0.8, 1, 1, 1, 1], "D": 1})
    answers = irt.simulate_responses(bank, np.random.default_rng(0).normal(size=8000), rng=1)

    fit = irt.calibrate(answers, models, item_priors={"d": None}, tolerance=1e-11)
    x, se, log_likelihood = naive_fit(
        lambda x: ceiling(x[:5], x[5:10], np.array([[x[10]], [1], [1], [1], [1]])),
        answers,
        [*a, *b, 0.8],
        [(0.2, 6)] * 5 + [(-3, 3)] * 5 + [(0.5, 0.99)],
    )
    found = fit.coef(se=True)
    assert fit.log_likelihood == pytest.approx(log_likelihood, abs=1e-4)
    assert_allclose([*found["a"], *found["b"], found["d"].iloc[0]], x, atol=1e-4)
    assert_allclose([*found["se_a"], *found["se_b"], found["se_d"].iloc[0]], se, rtol=1e-3)
    assert fit.confint().attrs["method"] == "profile"
