import numpy as np
import pytest
from scipy import stats

import pyirtbridge as irt
from pyirtbridge.validation import Claims
from tests.validation.engines import scoring, shifted

CLIPPING = scoring(Claims(bounds=(-4, 4)), bounds=(-4, 4))


def test_one_rule_for_all_and_the_sign_flips_with_it(paper_bank):
    options = {"engines": CLIPPING, "methods": "ml", "theta": -1, "replications": 20_000, "rng": 1}
    ours, theirs = (row for _, row in irt.compare(paper_bank, **options).bias.iterrows())
    assert ours["bias"] == pytest.approx(theirs["bias"], abs=1e-6)
    assert ours["bias"] == pytest.approx(0.12, abs=0.005 + 3 * ours["bias_mc"])
    assert theirs["own_bias"] == pytest.approx(-0.09, abs=0.005 + 3 * theirs["own_bias_mc"])
    assert ours["n"] < theirs["own_n"] == 20_000
    clipped = irt.compare(paper_bank, infinite="clip", **options).bias
    assert clipped["bias"].tolist() == pytest.approx([-0.09, -0.09], abs=0.005 + 3 * clipped["bias_mc"].max())


def test_monte_carlo_errors_are_the_spread_of_repeated_runs(paper_bank):
    theta = np.arange(25) * 1e-9  # 25 independent runs at one ability
    bias = irt.compare(paper_bank, None, scoring(), "eap", theta=theta, replications=400, rng=2).bias[:25]
    for figure in ("bias", "se", "rmse"):
        spread = 24 * bias[figure].var() / (bias[f"{figure}_mc"] ** 2).mean()
        assert stats.chi2.ppf(0.001, 24) < spread < stats.chi2.ppf(0.999, 24)


def test_equivalence_is_two_one_sided_paired_tests(paper_bank):
    engines = {"same": scoring(), "grid": scoring(like="TAM"), "moved": shifted(scoring(), 0.02)}
    result = irt.compare(paper_bank, None, engines, "eap", theta=[0.0], replications=50, margin=0.005, rng=3)
    tests, gaps = result.equivalence.set_index("engine"), result.table.query("engine == 'grid'")["gap"]
    sides = [stats.ttest_1samp(gaps, edge, alternative=side) for edge, side in ((-0.005, "greater"), (0.005, "less"))]
    assert tests.loc["grid", "p"] == pytest.approx(max(side.pvalue for side in sides))
    assert tests.loc[["same", "moved"], "equivalent"].tolist() == [True, False]


def test_given_abilities_are_grouped_and_a_seed_is_recorded(paper_bank):
    first = irt.compare(paper_bank, None, scoring(), "eap", replications=500)
    again = irt.compare(paper_bank, None, scoring(), "eap", replications=500, rng=first.settings["seed"])
    assert first.table.equals(again.table)
    lowest = first.table.nsmallest(100, "true_theta")
    assert first.bias["n"].tolist() == [100] * 10
    assert first.bias["bias"][0] == pytest.approx((lowest["our_theta"] - lowest["true_theta"]).mean())
    assert {"bias", "own"} <= set(first.report().charts)
