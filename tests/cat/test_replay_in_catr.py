"""Item sequences against catR's: live on two real banks, and recorded on our own."""

from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

import pyirtbridge as irt
from pyirtbridge.cat import Design
from pyirtbridge.validation.adaptive import compare_adaptive
from r_comparison import adaptive
from tests.cat.record_replays import ANY_MODEL, CASES, DICHOTOMOUS, WEIGHTED, compare_case, own_bank

RECORDED = adaptive.RecordedReplays()
NEVER_PART = ("map", "eap", *WEIGHTED)  # their estimates have one peak, so only a near tie could part them


@pytest.fixture(scope="module")
def banks(real):
    binary = pd.read_csv(real / "tcals" / "tcals.txt", sep="\t")
    partial_credit = pd.read_csv(real / "tcals" / "cat_pav.txt", sep="\t", index_col=0).reset_index(drop=True)
    return {
        "tcals": irt.ItemBank.from_frame(binary, D=1, model="3PL"),
        "cat_pav": irt.ItemBank.from_frame(partial_credit.set_axis(["a", "b1", "b2"], axis=1), D=1, model="GPCM"),
    }


@pytest.mark.parametrize(("bank", "name"), [("tcals", n) for n in DICHOTOMOUS] + [("cat_pav", n) for n in ANY_MODEL])
def test_live_on_the_real_banks(catr, banks, size, bank, name):
    people, length = size(6, 100), size(10, 20)
    if name in WEIGHTED:  # catR takes up to three seconds a step
        people, length = size(1, 3 if name == "posterior_variance" or bank == "cat_pav" else 20), size(3, 12)
    theta = np.random.default_rng(1).normal(size=people)
    result = compare_adaptive(
        banks[bank], design=Design(length=length, **DICHOTOMOUS[name]), theta=theta, rng=1, workers=1
    )
    print(bank, name, result.table["same_items"].sum(), result.table["cause"].value_counts().to_dict())
    assert result.passed, result
    assert result.recorded is None
    assert name not in NEVER_PART or set(result.table["cause"]) <= {"same", "near tie"}


@pytest.mark.parametrize(("model", "name"), CASES)
def test_recorded_on_our_own_banks(model, name):
    result = compare_case(model, name, RECORDED)
    assert result.passed, result
    assert "Not a live run" in str(result.summary())
    assert (model == "3PL" and name not in NEVER_PART) or (result.table["cause"] == "same").all()


def test_the_recording_is_what_catr_does(catr):
    live, recorded = (compare_case("3PL", "fixed_step", engine).table for engine in ("catR", RECORDED))
    pd.testing.assert_frame_equal(live, recorded, atol=1e-8)
    assert {"minimum", "mixed pattern"} <= set(live["cause"])


def swap_two_items(replay):
    replay.items[0, [3, 4]] = replay.items[0, [4, 3]]


def stop_early(replay):
    replay.items[0, -1] = -1


def move(part, place, by):
    return lambda replay: getattr(replay, part).__setitem__(place, getattr(replay, part)[place] + by)


@pytest.mark.parametrize(
    "fault",
    [swap_two_items, stop_early, move("theta", (0, 5), 0.002), move("se", (0, 5), 0.01), move("final_theta", 0, 0.002)],
)
def test_a_planted_fault_is_not_explained_away(fault):
    def faulty(request):
        fault(replay := RECORDED.replay(request))
        return replace(replay, recorded=None)

    result = compare_case("3PL", "map", SimpleNamespace(name="faulty", replay=faulty))
    assert list(result.table["cause"]) == ["unexplained"] + ["same"] * 7
    assert result.report().passed is False


def test_what_catr_cannot_replay_is_refused():
    design = Design(length=5, interim="ml", infinite="truncated_normal")
    with pytest.raises(irt.InputError, match="catR has no rule"):
        compare_adaptive(own_bank("3PL"), design=design, engines=[RECORDED])
