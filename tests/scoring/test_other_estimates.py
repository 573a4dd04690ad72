"""Sum scores, corrected and robust ML, intervals, draws, person fit and simulation, each beside naive formulas."""

from functools import partial
from itertools import product

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal
from scipy import stats
from scipy.integrate import cumulative_simpson
from scipy.interpolate import CubicSpline

import pyirtbridge as irt
from tests import reference
from tests.banks import random_bank, random_table

GRID = np.linspace(-10, 10, 8001)


def sample(models, n_items, count, seed=0, **options):
    table, rng = random_table(models, n_items, seed, **options), np.random.default_rng(seed)
    bank = irt.ItemBank.from_frame(table, first_category=0)
    return table, bank, irt.simulate_responses(bank, rng.normal(size=count), rng=rng).to_numpy()


def test_the_sum_score_table_equals_an_enumeration():
    table, bank, _ = sample(["3PL", "GRM", "GPCM"], 5, 0, seed=2, categories=(3, 4), reverse=0.5)
    bank, reverse = bank.replace(reverse="negative"), table["a"].to_numpy() < 0
    assert 0 < reverse.sum() < 5
    patterns = np.array(list(product(*map(range, bank.n_categories))))
    sums = np.where(reverse, bank.n_categories - 1 - patterns, patterns).sum(axis=1)
    joint = pd.DataFrame(np.exp(reference.sums(table, patterns, GRID[::10])["l"])).groupby(sums).sum().to_numpy()
    joint = joint * stats.norm.pdf(GRID[::10], 0.5, 1.2) * 0.025
    mass = joint.sum(axis=1)
    mean = joint @ GRID[::10] / mass
    ours = irt.sum_score_table(bank, prior="normal(0.5, 1.2)", first_category=1)
    expected = [np.arange(len(mass)) + 5, mean, np.sqrt(joint @ GRID[::10] ** 2 / mass - mean**2), mass]
    assert_allclose(ours, np.transpose(expected), atol=1e-7)
    assert_allclose(irt.score(bank, patterns, "eap_sum", prior="normal(0.5, 1.2)")["theta"], mean[sums], atol=1e-7)
    assert irt.score(bank, [1, 1, None, 1, 1], "eap_sum")["status"].item() == "incomplete"


def test_corrected_ml():
    table, bank, patterns = sample("mixed", 9, 60)
    ml = reference.score(table, patterns, "ml")["theta"].to_numpy()
    at = reference.sums(table, patterns[np.isfinite(ml)], ml[np.isfinite(ml)], paired=True)
    expected = ml.copy()
    expected[np.isfinite(ml)] += at["warm"] / (2 * at["expected"] ** 2)
    assert_allclose(irt.score(bank, patterns, "ml_corrected")["theta"], expected, atol=1e-6)


def test_a_correction_beyond_the_se_is_flagged(paper_bank):
    scores = irt.score(
        paper_bank, [[0, 1, 1, 1, 1, 1, 1, 1, 1, 1] + [0] * 10, [1] + [0] * 19, [0] * 20], "ml_corrected"
    )
    assert scores["status"].tolist()[::2] == ["ok", "infinite"]
    flat = irt.ItemBank.from_frame({"a": [1, 2], "b": [4, -2], "c": [0.2, 0.2]}, D=1)
    assert irt.score(flat, [1, 0], "ml_corrected")["status"].item() == "unstable"


@pytest.mark.parametrize(("method", "tuning"), [("huber", 1.0), ("huber", 2.5), ("biweight", 4.0)])
def test_robust_estimates(method, tuning):
    table, bank, patterns = sample(["2PL", "3PL"], 16, 40, slopes=(0.6, 1.5), reverse=0.2)
    ours = irt.score(bank, patterns, method, tuning=tuning)

    def terms(theta):
        """The weighted score and the two sums of the SE, as [pattern, θ]."""
        total = np.zeros((3, len(patterns), len(theta)))
        for item, answers in zip(table.to_dict("records"), patterns.T, strict=True):
            p, first, _ = reference.curves(item, theta)
            r = np.abs(item["D"] * item["a"] * (theta - item["b"]))
            weight = (
                np.minimum(1, tuning / r)
                if method == "huber"
                else np.where(r < tuning, (1 - (r / tuning) ** 2) ** 2, 0)
            )
            information = (first**2 / p).sum(axis=0)
            total += np.broadcast_arrays(weight * (first / p)[answers], weight * information, weight**2 * information)
        return total

    finite = np.isfinite(ours["theta"].to_numpy())
    best = GRID[cumulative_simpson(terms(GRID)[0], x=GRID, initial=0).argmax(axis=1)]
    assert finite.mean() > 0.8
    assert_allclose(ours["theta"][finite], best[finite], atol=0.0025)
    f, once, twice = np.diagonal(terms(ours["theta"].where(finite, 0).to_numpy()), axis1=1, axis2=2)
    assert_allclose(f[finite], 0, atol=1e-6)
    assert_allclose(ours["se"][finite], (np.sqrt(twice) / once)[finite], rtol=1e-6)


@pytest.mark.parametrize("prior", [(0.3, 1.1), "uniform"])
def test_intervals_and_draws_follow_the_posterior(prior):
    table, bank, patterns = sample(["3PL", "GRM"], 6, 8)
    grid, stated = (GRID / 4, irt.Uniform(-2.5, 2.5)) if prior == "uniform" else (GRID, irt.Normal(*prior))
    density = np.exp(reference.sums(table, patterns, grid)["l"] + reference.log_prior(prior, None, grid))
    below = cumulative_simpson(density, x=grid, initial=0)
    interval = irt.posterior_interval(bank, patterns, level=0.9, prior=stated).to_numpy()
    draws = irt.plausible_values(bank, patterns, n=500, rng=1, prior=stated).to_numpy()
    shares = []
    for person in range(len(patterns)):
        cdf = CubicSpline(grid, below[person] / below[person, -1])
        assert_allclose(cdf(interval[person]), [0.05, 0.95], atol=1e-7)
        shares.extend(cdf(draws[person]))
    assert stats.kstest(shares, "uniform").pvalue > 0.01


def test_draws_under_a_histogram_are_its_nodes():
    bank = irt.ItemBank.from_frame({"b": [0.0]}, D=1)
    draws = irt.plausible_values(bank, [[1], [None]], n=4000, rng=0, prior=irt.Histogram([-1, 0, 1], [1, 0, 1]))
    assert set(draws.iloc[0]) == {-1, 1}
    assert (draws.iloc[0] == 1).mean() == pytest.approx(1 / (1 + np.exp(-1)), abs=0.025)
    assert draws.iloc[1].isna().all()


@pytest.mark.parametrize("method", ["ml", "map", "wle"])
def test_person_fit_is_snijders_formula(method):
    table, bank, patterns = sample("3PL", 25, 30)
    theta = reference.score(table, patterns, method)["theta"].to_numpy()
    patterns, theta = patterns[np.isfinite(theta)], theta[np.isfinite(theta)]
    p, first, second = np.array([reference.curves(item, theta) for item in table.to_dict("records")])[
        :, :, 1
    ].transpose(1, 2, 0)
    w, r = np.log(p / (1 - p)), first / (p * (1 - p))
    c = (first * w).sum(axis=1) / (first * r).sum(axis=1)
    r0 = {"ml": 0, "map": -theta, "wle": (second * r).sum(axis=1) / (2 * (first * r).sum(axis=1))}[method]
    residual = ((patterns - p) * w).sum(axis=1)
    ours = irt.person_fit(bank, patterns, method)
    assert_allclose(ours["lz"], residual / np.sqrt((w**2 * p * (1 - p)).sum(axis=1)), atol=1e-5)
    assert_allclose(
        ours["lz_star"], (residual + c * r0) / np.sqrt(((w - c[:, None] * r) ** 2 * p * (1 - p)).sum(axis=1)), atol=1e-5
    )


def test_lz_star_is_about_standard_for_polytomous_items():
    _, bank, patterns = sample("GRM", 60, 4000)
    lz_star = irt.person_fit(bank, patterns, "wle")["lz_star"]
    assert (lz_star.mean(), lz_star.std()) == (pytest.approx(0, abs=0.1), pytest.approx(1, abs=0.05))


def test_log_likelihood_and_its_limits():
    table, bank, patterns = sample("mixed", 9, 5)
    theta = np.linspace(-2, 2, 5)
    assert_allclose(irt.log_likelihood(bank, patterns, theta), reference.sums(table, patterns, theta, paired=True)["l"])
    guessing = irt.ItemBank.from_frame({"a": [1, 1], "b": [0, 0], "c": [0.25, 0.1]}, D=1)
    assert_allclose(irt.log_likelihood(guessing, [[1, 0]] * 2, [-np.inf, np.inf]), [np.log(0.25 * 0.9), -np.inf])


def test_simulated_answers_follow_the_model():
    table = random_table("mixed", 9, reverse=0.3)
    answers = irt.simulate_responses(irt.ItemBank.from_frame(table, first_category=1), np.full(20_000, 0.4), rng=0)
    for item in table.to_dict("records"):
        p = reference.curves(item, 0.4)[0][:, 0]
        assert stats.chisquare(np.bincount(answers[item["item"]] - 1, minlength=len(p)), 20_000 * p).pvalue > 1e-3


def test_a_seed_fixes_the_answers_on_any_number_of_threads():
    bank, theta = random_bank("3PL", 60), np.zeros(30_000)
    assert_frame_equal(
        irt.simulate_responses(bank, theta, rng=1, workers=1), irt.simulate_responses(bank, theta, rng=1, workers=4)
    )
    assert not irt.simulate_responses(bank, theta[:9], rng=1).equals(irt.simulate_responses(bank, theta[:9], rng=2))


def test_labelled_abilities_go_to_their_own_people(paper_bank):
    theta = pd.Series([1.0, -1.5, 0.2], index=["a", "b", "c"])
    answers = irt.simulate_responses(paper_bank, theta, rng=0)
    for given in (theta, theta.sort_values()):
        assert_frame_equal(
            irt.person_fit(paper_bank, answers, theta=given),
            irt.person_fit(paper_bank, answers, theta=theta.to_numpy()),
        )
        assert_allclose(
            irt.log_likelihood(paper_bank, answers, given), irt.log_likelihood(paper_bank, answers, theta.to_numpy())
        )


@pytest.mark.parametrize(
    "verb",
    [
        irt.score,
        irt.posterior_interval,
        partial(irt.plausible_values, rng=1),
        partial(irt.person_fit, method="map"),
        lambda bank, answers, prior: irt.bias(bank, 0.5, "map", responses=answers, prior=prior),
    ],
)
def test_labelled_priors_go_to_their_own_people(paper_bank, verb):
    mean = pd.Series([1.0, -1.5, 0.2, 9.0], index=["a", "b", "c", "absent"])
    sd = pd.Series([0.5, 0.7, 1.2, 9.0], index=mean.index)
    answers = irt.simulate_responses(paper_bank, mean[:3], rng=0)
    assert_frame_equal(
        verb(paper_bank, answers, prior=irt.Normal(mean.sort_values(), sd[::-1])),
        verb(paper_bank, answers, prior=irt.Normal([1.0, -1.5, 0.2], [0.5, 0.7, 1.2])),
    )


def test_labels_that_miss_a_person_are_refused(paper_bank):
    answers = irt.simulate_responses(paper_bank, pd.Series([0.0, 1.0], index=["007", "012"]), rng=0)
    values = pd.Series([1.0, 0.0], index=[12, 7])
    with pytest.raises(irt.InputError, match=r"The prior is matched .* none for '007'"):
        irt.score(paper_bank, answers, prior=irt.Normal(values, 1))
    with pytest.raises(irt.InputError, match=r"theta is matched .* none for '007'"):
        irt.log_likelihood(paper_bank, answers, values)


def test_an_array_beside_a_series_stays_in_row_order(paper_bank):
    answers = irt.simulate_responses(paper_bank, pd.Series([0.0, 1.0], index=["a", "b"]), rng=0)
    assert_frame_equal(
        irt.score(paper_bank, answers, prior=irt.Normal(pd.Series({"b": 1.0, "a": 0.0}), [0.1, 2])),
        irt.score(paper_bank, answers, prior=irt.Normal([0, 1], [0.1, 2])),
    )


def test_a_count_from_0_does_not_label_people_who_are_counted_from_1(paper_bank):
    answers = irt.simulate_responses(paper_bank, pd.Series([0.0, 1.0], index=[1, 2]), rng=0)
    with pytest.raises(irt.InputError, match="for 3 people, but there are 2"):
        irt.score(paper_bank, answers, prior=irt.Normal(pd.Series([-2.0, 0, 2]), 1))


@pytest.mark.parametrize(("reverse", "flipped"), [("none", []), ("negative", [1]), (["a", "b"], [0, 1])])
def test_the_user_says_which_answers_a_sum_reverses(reverse, flipped):
    slopes, nodes = np.array([1.1, -0.05, 1.6]), np.linspace(-9, 9, 2001)
    bank = irt.ItemBank.from_frame({"item": list("abc"), "slope": slopes, "intercept": 0.3})
    patterns = (np.arange(8)[:, None] >> np.arange(3)) % 2
    for verb in (irt.sum_score_table, lambda bank: irt.score(bank, patterns, "eap_sum")):
        with pytest.raises(irt.InputError, match=r"'b' is negative.*--reverse"):
            verb(bank)
    right = 1 / (1 + np.exp(-(nodes[:, None] * slopes + 0.3)))
    joint = np.where(patterns[:, None], right, 1 - right).prod(axis=2) * np.exp(-(nodes**2) / 2)
    sums = np.where(np.isin(np.arange(3), flipped), 1 - patterns, patterns).sum(axis=1)
    expected = np.array([np.average(nodes, weights=joint[sums == total].sum(axis=0)) for total in sums])
    stated = bank.replace(reverse=reverse)
    assert irt.score(stated, patterns, "eap_sum")["theta"].to_numpy() == pytest.approx(expected, abs=1e-7)
    chance = joint[:, 1000] / joint[:, 1000].sum()  # at θ = 0
    assert irt.audit(stated, [0], "eap_sum").table["bias"].item() == pytest.approx(chance @ expected, abs=1e-7)
