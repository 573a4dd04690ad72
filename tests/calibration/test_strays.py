"""Columns that are no items are refused; tests whose items have free-form names are not."""

import numpy as np
import pytest

import pyirtbridge as irt
from tests.calibration.naive import simulated

WORDS = ["tired", "sad", "hopeless", "alone", "restless", "guilty", "slow", "empty"]
NUMBERED = simulated("2PL", 8, 1000, blanks=0.1, reverse=0.4)[1]
WORDED = NUMBERED.set_axis(WORDS, axis=1)
GRADED = simulated("GRM", 8, 1000, categories=(4, 4))[1].set_axis(WORDS, axis=1)
COIN = np.random.default_rng(5).integers(2, size=1000)
ABLE = NUMBERED["q1"].fillna(0).where(COIN > 0, NUMBERED["q2"].fillna(1))


def inside(answers, name, values):
    answers = answers.copy()
    answers.insert(4, name, values)
    return answers


@pytest.mark.parametrize(
    ("responses", "model", "message"),
    [
        (NUMBERED.assign(sex=COIN, group=ABLE), "2PL", "'sex' is not named like.*'group' is not named like"),
        (inside(NUMBERED, "scholarship", ABLE), "Rasch", "'scholarship' is not named like the others. Leave"),
        (NUMBERED.assign(grade=COIN + 7), "3PL", "'grade'"),
        (NUMBERED.assign(grade9=ABLE), "2PL", "'grade9' is named like a background"),
        (WORDED.add_prefix("dep_").assign(inpatient=ABLE), "2PL", "'inpatient' is not named like"),
        (WORDED.assign(is_female=ABLE), "2PL", "'is_female' is named like a background"),
        (WORDED.assign(Gender=np.where(COIN, "f", "m")), "2PL", "'Gender' is named like a background"),
        (inside(GRADED, "grade", GRADED.sum(axis=1) // 9), "GRM", "'grade' is named like a background"),
        (inside(WORDED, "smoker", COIN), "2PL", "'smoker' is unrelated"),
    ],
)
def test_a_column_that_is_evidently_no_item_is_refused(responses, model, message):
    with pytest.raises(irt.InputError, match=message):
        irt.calibrate(responses, model)


@pytest.mark.parametrize(
    ("responses", "model"),
    [
        (WORDED, "2PL"),
        (GRADED.rename(columns={"alone": "sex", "sad": "school"}), "GRM"),
        (GRADED.assign(empty=GRADED["empty"] // 2), "GRM"),
        (NUMBERED.set_axis(["school1", "school2", "school3", "home1", "home2", "HI7", "q4a", "q4b"], axis=1), "2PL"),
        (NUMBERED.assign(q9=COIN), "2PL"),
        (NUMBERED.assign(sex=COIN), {"sex": "2PL", "*": "2PL"}),
    ],
)
def test_items_are_not_refused(responses, model):
    assert irt.calibrate(responses, model).bank.names == tuple(responses)


def test_the_commands_remedies_work(command, tmp_path):
    NUMBERED.assign(sex=COIN).to_csv(file := tmp_path / "answers.csv", index=False)
    code, _, error = command("calibrate", file, "-o", tmp_path / "bank.csv")
    assert code and "'sex'" in error and not (tmp_path / "bank.csv").exists()
    for remedy, count in (("--ignore=sex", 8), ("--model=2PL,sex=2PL", 9), ("--items=q1,q2,q3,q4,sex", 5)):
        assert command("calibrate", file, remedy, "-o", tmp_path / "bank.csv")[0] == 0
        assert len(irt.read_bank(tmp_path / "bank.csv")) == count
