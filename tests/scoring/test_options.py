"""Priors, quadrature, statuses and the rules for hard patterns."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import softmax
from scipy.stats import norm

import pyirtbridge as irt
from pyirtbridge.priors import as_prior
from tests import reference
from tests.banks import random_table

TABLE = random_table("mixed", 9, 3)
BANK = irt.ItemBank.from_frame(TABLE, first_category=0)
PATTERNS = irt.simulate_responses(BANK, np.linspace(-3, 3, 12), rng=0).to_numpy()
NODES = np.linspace(-4, 4, 9)
HERMITE = np.polynomial.hermite.hermgauss(7)


def items(D=1, **columns):
    return irt.ItemBank.from_frame(columns, D=D)


def one(bank, pattern, *arguments, **options):
    return irt.score(bank, pattern, *arguments, **options).iloc[0]


@pytest.mark.parametrize(
    ("options", "nodes", "weights"),
    [
        ({"quadrature": irt.Quadrature.even(-4, 4, 9)}, NODES, norm.pdf(NODES)),
        (
            {"quadrature": "trapezoid(-4, 4, 9)", "prior": "normal(1, 2)"},
            NODES,
            norm.pdf(NODES, 1, 2) * [0.5, *[1] * 7, 0.5],
        ),
        ({"quadrature": "gauss_hermite(7)", "prior": irt.Normal(1, 2)}, 1 + 2 * 2**0.5 * HERMITE[0], HERMITE[1]),
        ({"quadrature": irt.Quadrature([2, -1, 0])}, np.array([2, -1, 0]), norm.pdf([2, -1, 0])),
        ({"quadrature": irt.Quadrature([2, -1, 0], [1, 2, 5])}, np.array([2, -1, 0]), [1, 2, 5]),
        ({"prior": irt.Histogram([-1, 0, 1], [3, 0, 1])}, np.array([-1, 1]), [3, 1]),
        ({"quadrature": "even(-4, 4, 9)", "prior": "uniform(-2, 2)"}, NODES[2:-2], [1] * 5),
    ],
)
def test_a_quadrature_is_the_sum_that_it_states(options, nodes, weights):
    posterior = softmax(reference.sums(TABLE, PATTERNS, nodes)["l"] + np.log(weights), axis=1)
    mean = posterior @ nodes
    scores = irt.score(BANK, PATTERNS, **options)
    assert_allclose(scores["theta"], mean, atol=1e-10)
    assert_allclose(scores["se"], np.sqrt((posterior * (nodes - mean[:, None]) ** 2).sum(axis=1)), rtol=1e-8)


@pytest.mark.parametrize("method", ["map", "eap"])
def test_a_prior_for_each_person(method):
    means, sds = np.linspace(-40, 9, 12), np.geomspace(5, 0.1, 12)
    scores = irt.score(BANK, PATTERNS, method, prior=irt.Normal(means, sds))
    truth = [reference.score(TABLE, PATTERNS[k], method, (means[k], sds[k])).iloc[0] for k in range(12)]
    assert_allclose(scores["theta"], [row["theta"] for row in truth], atol=1e-6)
    assert_allclose(scores["se"], [row["se"] for row in truth], rtol=1e-6)


@pytest.mark.parametrize("options", [{"method": "map"}, {"quadrature": "even(-4, 4, 9)"}])
def test_means_that_differ_with_one_sd(options):
    means = np.linspace(-1, 1, 12)
    alone = [one(BANK, PATTERNS[k], prior=irt.Normal(means[k], 0.8), **options)["theta"] for k in range(12)]
    assert_allclose(irt.score(BANK, PATTERNS, prior=irt.Normal(means, 0.8), **options)["theta"], alone, atol=1e-9)


def test_the_default_prior_is_the_banks_and_is_recorded():
    scores = irt.score(BANK.replace(prior=irt.Normal(0.57, 0.92)), PATTERNS)
    assert_allclose(scores["theta"], reference.score(TABLE, PATTERNS, "eap", (0.57, 0.92))["theta"], atol=1e-6)
    assert as_prior(scores.attrs["settings"]["prior"]) == irt.Normal(0.57, 0.92)
    assert irt.score(BANK, PATTERNS).attrs["settings"]["prior"] == "normal(0, 1)"


def test_eap_finds_mass_far_beyond_the_prior():
    table = random_table("3PL", 150, slopes=(2, 3)).assign(b=lambda frame: 14 + frame["b"] / 4)
    truth = reference.score(table, np.ones(150), "eap")
    assert truth["theta"].item() > 13
    assert_allclose(
        irt.score(irt.ItemBank.from_frame(table, prior="normal(0, 1)"), np.ones(150))[["theta", "se"]], truth, atol=1e-6
    )


def test_a_bank_on_a_reporting_scale():
    table = random_table("3PL", 12)
    patterns = irt.simulate_responses(irt.ItemBank.from_frame(table), np.linspace(-2, 2, 9), rng=0)
    rescaled = irt.ItemBank.from_frame(table.assign(a=table["a"] / 100, b=500 + 100 * table["b"]))
    for method, prior in (("wle", None), ("map", "normal(500, 100)"), ("eap", "normal(500, 100)")):
        expected = 500 + 100 * reference.score(table, patterns, method)["theta"]
        assert_allclose(irt.score(rescaled, patterns, method, prior=prior)["theta"], expected, atol=1e-6)


def test_infinite_and_clipped():
    bank = items(a=[1, -2], b=[0, 1])
    assert one(bank, [1, 0], "ml")[["theta", "status"]].tolist() == [np.inf, "infinite"]
    assert one(bank, [0, 1], "ml", bounds=(-4, np.inf))[["theta", "status"]].tolist() == [-4, "clipped"]
    assert one(bank, [1, 0], "eap", bounds=(-0.1, 0.1))[["theta", "status"]].tolist() == [0.1, "clipped"]


def test_equal_limits_at_both_infinities():
    bank = items(model=["4PL"] * 2, a=[1, 1], b=[-1, 1], c=[0.2, 0.2], d=[0.8, 0.8])
    scores = one(bank, [0, 1], "ml")
    assert np.isnan(scores["theta"])
    assert scores["status"] == "undefined"


@pytest.mark.parametrize(("shift", "sign"), [(0, -1), (-0.3, 1), (0.3, -1)])
def test_of_tied_peaks_the_one_nearer_zero_wins_then_the_lower(shift, sign):
    scores = one(items(a=[2, 2], b=[-3 + shift, 3 + shift]), [1, 0], "wle")
    assert scores["theta"] == pytest.approx(shift + sign * (3 - np.log(3) / 2), abs=1e-3)
    assert scores["status"] == "multimodal"


@pytest.mark.parametrize(("b", "finite"), [(4.0, True), (6.0, False)])
def test_a_finite_peak_must_beat_the_limit_at_infinity(b, finite):
    table = random_table("3PL", 2).assign(a=[1.0, 2.0], b=[b, -b / 2], c=0.2, D=1)
    curve = reference.sums(table, [1, 0], np.linspace(-60, 0, 6001))["l"][0]
    assert curve.max() - curve[0] > 0
    assert (curve.max() - curve[0] > 1e-6) == finite
    assert np.isfinite(one(irt.ItemBank.from_frame(table), [1, 0], "ml")["theta"]) == finite


def test_an_extreme_score_is_moved_inward_like_tam():
    scores = one(items(b=[0.0] * 10), [1] * 10, "ml", like="TAM")
    assert (scores["theta"], scores["status"]) == (pytest.approx(np.log(9.7 / 0.3)), "adjusted")


def test_an_option_beats_the_convention():
    assert one(items(b=[0.0]), [1], "ml", like="catR")["theta"] == 4
    assert one(items(b=[0.0]), [1], "ml", like="catr", bounds=(-6, 6))["theta"] == 6


def test_a_reporting_scale():
    plain, scaled = irt.score(BANK, PATTERNS), irt.score(BANK, PATTERNS, scale=(50, 10))
    assert_allclose(scaled[["theta", "se"]], [50, 0] + 10 * plain[["theta", "se"]].to_numpy())


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"method": "mle"}, "'mle'; choose one of ml, map"),
        ({"method": "ml", "prior": "normal(0, 1)"}, "ml uses no prior"),
        ({"method": "map", "quadrature": "even(-4, 4, 9)"}, "map uses no quadrature"),
        ({"method": "map", "prior": "histogram(0: 1, 1: 1)"}, "serves EAP alone"),
        ({"method": "ml", "se": "posterior"}, "choose one of expected, observed"),
        ({"method": "map", "like": "TAM"}, "like='TAM', method is 'map'"),
        ({"method": "huber"}, "dichotomous items, but item 'q"),
        ({"prior": "uniform(0, inf)"}, "finite"),
        ({"prior": "normal(0, -1)"}, "SD is -1"),
        ({"prior": irt.Normal([0, 1], 1)}, "for 2 people, but there are 12"),
        ({"prior": "normal(0, 1)", "quadrature": irt.Quadrature([0, 1], [1, 1])}, "weights are the prior"),
        ({"prior": "jeffreys", "quadrature": "gauss_hermite(9)"}, "one normal prior"),
        ({"quadrature": "even(-4, 4, 1e9)"}, "from 2 to 100,000"),
        ({"bounds": (4, -4)}, "lower bound first"),
        ({"scale": (50, 0)}, "SD above 0"),
        ({"workers": 0}, "workers is 0"),
    ],
)
def test_bad_options(options, message):
    with pytest.raises(irt.InputError, match=message):
        irt.score(BANK, PATTERNS, **options)


def test_a_shallow_second_peak_between_two_nodes_is_seen(paper_bank):
    pattern = [int(answer) for answer in "10001110000000001000"]
    assert reference.score(paper_bank.to_frame(), pattern, "wle")["peaks"].item() == 2
    assert one(paper_bank, pattern, "wle")["status"] == "multimodal"


def test_the_higher_peak_wins_just_after_one_peak_splits_in_two(size):
    rng, peaks = np.random.default_rng(0), []
    for _ in range(size(40, 1000)):
        centre, gap, tilt = rng.uniform(-3, 3), rng.uniform(2.063, 2.075), rng.uniform(-1e-5, 1e-5)
        table = random_table("2PL", 2).assign(a=[1, 1 + tilt], D=1.0, b=[centre - gap, centre + gap])
        truth = reference.score(table, [1, 0], "wle").iloc[0]
        assert one(irt.ItemBank.from_frame(table), [1, 0], "wle")["theta"] == pytest.approx(truth["theta"], abs=1e-6)
        peaks.append(truth["peaks"])
    assert np.mean(peaks) > 1.7
