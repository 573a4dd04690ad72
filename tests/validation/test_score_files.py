"""Score files as programs print them: rounded, scaled and capped."""

import numpy as np
import pytest

import pyirtbridge as irt
from tests.banks import random_bank
from tests.validation.engines import scoring

BANK = random_bank("3PL", 14, 31)
ANSWERS = irt.simulate_responses(BANK, np.linspace(-3, 3, 80), rng=1)


@pytest.mark.parametrize("saved", [False, True])
@pytest.mark.parametrize("method", ["eap", "map"])
def test_whole_t_scores_agree_to_their_rounding_and_another_methods_do_not(method, saved, tmp_path):
    scores = irt.score(BANK, ANSWERS, method, scale=(50, 10))[["theta", "se"]].round()
    if saved:
        scores.to_csv(scores := tmp_path / "scores.csv", index=False)  # as 61.0
    result = irt.compare(BANK, ANSWERS, scores, method, scale=(50, 10))
    assert set(result.causes["cause"]) <= {"tolerance", "follows θ"}
    assert result.report().verdict.startswith("The programs agree, to the precision")
    assert not irt.compare(BANK, ANSWERS, scores, "wle", scale=(50, 10)).passed


def test_one_round_score_is_no_sign_of_rounding():
    near = irt.score(BANK, ANSWERS[40:41])["theta"].round()
    assert not irt.compare(BANK, ANSWERS[40:41], near, "eap").passed


def test_a_cap_is_recognised_on_any_scale():
    scores = irt.score(BANK, ANSWERS, "ml", bounds=(-3, 3), scale=(0.1, 0.7)).round(3)
    result = irt.compare(BANK, ANSWERS, scores, "ml", scale=(0.1, 0.7))
    assert result.passed
    assert "clipped at a bound" in set(result.table["cause"])


def test_nothing_but_blanks_is_no_agreement():
    with pytest.raises(irt.InputError, match="Nobody has answered"):
        irt.compare(BANK, ANSWERS * np.nan, scoring())


def test_a_bank_with_a_histogram_is_compared_by_the_methods_that_take_it():
    result = irt.compare(BANK.replace(prior="histogram(-2: 1, 0: 3, 1.5: 2)"), ANSWERS, scoring())
    assert list(result.agreement["method"]) == ["ml", "eap", "wle"]
