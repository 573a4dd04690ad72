"""Each `like=` record against the live program."""

import numpy as np
import pytest

import pyirtbridge as irt
from pyirtbridge.scoring.conventions import CONVENTIONS
from pyirtbridge.validation.engine import Request
from r_comparison.conversions import to_catr, to_mirt
from r_comparison.engines import CatR, Mirt, Tam
from tests.banks import random_bank
from tests.r_comparison_tests import agreement
from tests.r_comparison_tests.agreement import SE_TOLERANCE, SHARED, THETA_TOLERANCE, answers, gaps, sample
from tests.r_fixtures import need

SMALL = (16, 12)


def assert_agree(program, found):
    assert found[0] < THETA_TOLERANCE[program]
    assert found[1] < SE_TOLERANCE


@pytest.mark.parametrize(
    ("engine", "method", "name"), [(*pair, name) for pair, names in SHARED.items() for name in names]
)
def test_live_r_agrees_under_its_own_conventions(engine, method, name, size):
    need(engine.name)
    *found, left_out = agreement.measure(engine, name, method, size(SMALL, agreement.FULL))
    assert_agree(engine.name, found)
    assert left_out <= 0.5


@pytest.mark.parametrize(("engine", "method"), SHARED)
def test_the_rest_is_called_unsupported(engine, method):
    supported = {name for name in agreement.BANKS if agreement.supports(engine, name, method)}
    assert supported == set(SHARED[engine, method])
    assert bool(supported) == (method in CONVENTIONS[engine.name].methods)


@pytest.mark.parametrize("engine", [Mirt, CatR, Tam])
def test_the_grid_is_the_programs_where_a_grid_matters(engine):
    need(engine.name)
    bank = random_bank("2PL", 150, slopes=(2, 4))
    codes = irt.simulate_responses(bank, [-7, -0.4, 0.9, 7], rng=0).to_numpy(np.int8)
    prior = irt.Normal(0, 3)
    reply = engine().score(Request(bank, codes, "eap", prior))
    ours = irt.score(bank, codes, prior=prior, like=engine.name)
    np.testing.assert_allclose(ours[["theta", "se"]].T, [reply.theta, reply.se], atol=1e-7)
    assert np.abs(irt.score(bank, codes, prior=prior)["theta"] - reply.theta).max() > 0.01


@pytest.mark.parametrize("name", ["3PL", "GRM", "GPCM"])
@pytest.mark.parametrize("engine", [Mirt, CatR])
def test_the_jeffreys_mode_and_its_curvature(engine, name):
    need(engine.name)
    table, bank, codes = sample(name, *SMALL)
    reply = engine().score(Request(bank, codes, "map", irt.Jeffreys()))
    ours = irt.score(bank, answers(codes), "map", prior="jeffreys", like=engine.name)
    assert_agree(engine.name, gaps(ours, reply, agreement.well_behaved(table, codes, "map", "jeffreys")))


@pytest.mark.parametrize(("engine", "model"), [(Mirt, "2PL"), (CatR, "2PL"), (Tam, "1PL"), (Tam, "PCM")])
def test_ml_of_a_perfect_or_zero_score(engine, model):
    """mirt's is infinite, catR's is its bound, and TAM's comes from an adjusted score."""
    need(engine.name)
    bank = random_bank(model, 8, D=1)
    codes = np.array([0 * bank.n_categories, bank.n_categories - 1], dtype=np.int8)
    reply = engine().score(Request(bank, codes, "ml"))
    ours = irt.score(bank, codes, "ml", like=engine.name)
    np.testing.assert_allclose(ours["theta"], reply.theta, atol=THETA_TOLERANCE[engine.name])
    np.testing.assert_allclose(ours["se"].replace(np.inf, np.nan), reply.se, rtol=SE_TOLERANCE)


def test_mirts_eap_for_a_sum_score(r, tmp_path):
    bank, path = random_bank("mixed", 9), tmp_path / "model.rds"
    patterns = irt.simulate_responses(bank, np.linspace(-3, 3, 12), rng=0).to_numpy(float)
    to_mirt(bank, path)
    theirs = r("mirt::fscores(readRDS(path), 'EAPsum', response.pattern = x)", path=path, x=patterns)
    ours = irt.score(bank, patterns, "eap_sum", like="mirt")
    np.testing.assert_allclose(ours[["theta", "se"]], theirs, atol=1e-10)


@pytest.mark.parametrize(("method", "weight", "tuning"), [("huber", "Huber", 1), ("biweight", "Tukey", 12)])
def test_catrs_robust_estimators(catr, method, weight, tuning):
    bank = random_bank("2PL", 30, D=1)
    patterns = irt.simulate_responses(bank, np.linspace(-1.5, 1.5, 8), rng=0).to_numpy(float)
    theta, se = catr(
        """apply(x, 1, function(answers) {
            theta <- catR::thetaEst(it, answers, method = "ROB", weight = weight, tuCo = k)
            c(theta, catR::semTheta(theta, it, answers, method = "ROB", weight = weight, tuCo = k))
        })""",
        it=to_catr(bank).matrix,
        x=patterns,
        weight=weight,
        k=tuning,
    )
    ours = irt.score(bank, patterns, method, tuning=tuning, like="catR")
    assert_agree("catR", (np.abs(ours["theta"] - theta).max(), np.abs(ours["se"] / se - 1).max()))
