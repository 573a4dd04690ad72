"""Every gap with the live R programs has a cause, and a fault planted in them does not."""

import re
from dataclasses import replace
from functools import cache
from itertools import product

import numpy as np
import pandas as pd
import pytest

import pyirtbridge as irt
from pyirtbridge.validation import find_engine
from pyirtbridge.validation.failures import ACCEPTABLE
from tests.banks import random_bank
from tests.r_fixtures import need
from tests.scoring.test_accuracy import HARD_CASES, hard_table
from tests.validation.engines import Scripted, shifted, swapped, wrong_prior
from tests.validation.samples import SAMPLES, sample

PROGRAMS = ["mirt", "catR", "TAM"]


@cache
def live(name):
    need(name)
    return find_engine(name)


def assert_explained(comparison):
    """TAM's own flag fails the gate on some samples, and nothing else may."""
    refused = {cause for text in comparison.objections for cause in re.findall(r"'([^']+)' for \d", text)}
    assert comparison.passed or (len(comparison.objections), refused) == (1, {"not converged"}), comparison
    assert "theirs" not in set(comparison.table["higher"])


@pytest.mark.parametrize(
    ("name", "program"),
    [
        (name, program)
        for name in SAMPLES
        for program in PROGRAMS
        if not (name.startswith("mixed") and program != "mirt") and not (name.startswith("graded") and program == "TAM")
    ],
)
def test_no_gap_is_unexplained(name, program, size):
    assert_explained(irt.compare(*sample(name, size(60, 2000)), live(program)))


@pytest.mark.parametrize("program", PROGRAMS)
def test_no_gap_on_a_hard_case_is_unexplained(program):
    for case in HARD_CASES:
        bank = irt.ItemBank.from_frame(hard_table(case), first_category=0)
        assert_explained(irt.compare(bank, case["responses"], live(program), accept=ACCEPTABLE))


@pytest.mark.parametrize("fault", [shifted, swapped, wrong_prior])
@pytest.mark.parametrize("program", PROGRAMS)
def test_a_planted_fault_is_caught_and_gets_no_false_cause(program, fault, size):
    data, methods = sample("paper", size(60, 1000)), ["map", "eap"] + ["ml"] * (fault is not wrong_prior)
    before, after = (irt.compare(*data, engine, methods) for engine in (live(program), fault(live(program))))
    moved = (after.table["theta"] - before.table["theta"]).abs() > 3e-3
    assert not after.passed
    assert moved.mean() > 0.1
    assert set(after.table["theta_cause"][moved]) <= {"unexplained", ""}


def test_catr_failing_for_everybody_fails_the_gate():
    result = irt.compare(*sample("paper", 5), live("catR"), "map", arguments={"catR": {"priorDist": "nrom"}})
    assert (set(result.table["cause"]), result.passed) == ({"failed"}, False)


def test_catrs_slips_with_d_are_avoided_unless_asked_for():
    bank = random_bank("GPCM", 5, 7)
    options = {"engines": live("catR"), "methods": "map", "replications": 20, "rng": 1}
    assert set(irt.compare(bank, **options).table["cause"]) == {""}
    assert set(irt.compare(bank, show_slips=True, **options).table["cause"]) == {"slip with D"}


def test_accurate_mode_and_the_users_arguments_reach_the_program():
    data, tam = sample("paper", 30), live("TAM")
    assert set(irt.compare(*data, tam, "eap", mode="accurate").table["cause"]) == {""}
    coarse = irt.compare(*data, live("mirt"), "eap", arguments={"mirt": {"quadpts": 9}})
    assert "coarse grid" in set(coarse.table["cause"])
    assert coarse.passed


@pytest.mark.parametrize("program", PROGRAMS)
def test_very_steep_items_reversed_items_and_blank_rows(program):
    bank, rng = random_bank("2PL", 12, 8, slopes=(1, 10), reverse=0.2), np.random.default_rng(0)
    answers = irt.simulate_responses(bank, rng.normal(size=60), rng=rng).astype(float)
    answers = answers.mask(rng.random(answers.shape) < 0.1, 1 - answers)
    answers.iloc[:3] = np.array([[np.nan], [0], [1]])
    assert_explained(irt.compare(bank, answers, live(program), prior=irt.Normal(0.5, 0.8)))


def test_lsat7(r, command, tmp_path):
    r_code = "m <- mirt::mirt(mirt::expand.table(mirt::LSAT7), 1, verbose = FALSE); saveRDS(m, path); m@Data$data"
    answers = r(r_code, path=str(tmp_path / "lsat.rds"))
    pd.DataFrame(answers.astype(int), columns=[f"Item.{k}" for k in range(1, 6)]).to_csv(
        tmp_path / "a.csv", index=False
    )
    code, output, _ = command("compare", tmp_path / "lsat.rds", tmp_path / "a.csv")
    assert code == 0
    assert "1,000 people, 5 items" in output


def test_promis(r, real, command):
    files = [real / "promis-depression" / f"depression_{name}.csv" for name in ("items", "responses")]
    options = ["--D", 1, "--model", "GRM", "--first-category", 1, "-e", "mirt", "-m", "map,eap"]
    code, output, _ = command("compare", *files, *options)
    assert code == 0
    assert "747 people, 28 items (GRM)" in output


def test_the_example(r, command):
    code, output, _ = command("compare", "--example")
    assert code == 0
    assert output.splitlines()[2] == "The programs differ, and every gap has a verified cause."


def test_catrs_exact_se_is_verified_by_scoring_every_pattern():
    bank, rng = random_bank("2PL", 4, 2), np.random.default_rng(1)
    answers = irt.simulate_responses(bank, rng.normal(size=8), rng=rng).astype(float)
    answers.iloc[:3, 0] = np.nan
    options = {"prior": irt.Normal(np.arange(8) % 2, 1.2), "arguments": {"catR": {"sem.exact": True}}}
    exact = irt.compare(bank, answers, live("catR"), **options)
    assert set(exact.table["se_cause"]) - {""} == {"exact SE"}

    def inflated(request):
        return replace(reply := live("catR").score(request), se=reply.se * 1.002)

    wrong = irt.compare(bank, answers, Scripted(inflated, "catR"), ["map", "eap"], **options)
    assert set(wrong.table["se_cause"]) == {"unexplained"}


def test_an_exact_se_stays_unexplained_if_catr_misses_the_maximum_of_some_pattern():
    bank, patterns = random_bank("3PL", 3, 2), np.array(list(product((0, 1), repeat=3)))
    result = irt.compare(bank, patterns, live("catR"), "ml", arguments={"catR": {"sem.exact": True}}).table
    assert set(result["theta_cause"]) - {"", "clipped at a bound"}
    assert "unexplained" in set(result["se_cause"])
