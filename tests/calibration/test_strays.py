"""Beside a numbered series, another column must be declared. Otherwise an unrelated one is a problem."""

import numpy as np
import pytest

import pyirtbridge as irt
from pyirtbridge.calibration import CalibrationWarning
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
    ("responses", "strays"),
    [
        (NUMBERED.assign(sex=COIN, group=ABLE), "'sex', 'group'"),
        (inside(NUMBERED, "scholarship", ABLE), "'scholarship'"),
        (NUMBERED.assign(grade9=ABLE), "'grade9'"),
        (NUMBERED.assign(Gender=np.where(COIN, "f", "m")), "'Gender'"),
    ],
)
def test_beside_a_numbered_series_another_column_must_be_declared(responses, strays):
    with pytest.raises(irt.InputError, match=f"with the column {strays}. Leave out"):
        irt.calibrate(responses)


@pytest.mark.parametrize(
    ("responses", "model", "stray"),
    [
        (inside(WORDED, "smoker", COIN), "2PL", "smoker"),
        (inside(GRADED, "smoker", COIN), "GRM", "smoker"),
        (simulated("1PL", 8, 1000)[1].set_axis(WORDS, axis=1).assign(smoker=COIN), "Rasch", "smoker"),
        (inside(WORDED, "smoker", COIN).to_numpy(), "2PL", "item5"),
    ],
)
def test_otherwise_an_unrelated_column_is_a_problem_until_it_is_declared(responses, model, stray):
    with pytest.warns(CalibrationWarning, match=f"Item '{stray}': the answers are unrelated"):
        fit = irt.calibrate(responses, model)
    assert set(fit.table.query("status == 'unrelated'")["item"]) == {stray}
    assert not irt.calibrate(responses, {stray: model, "*": model}).problems


@pytest.mark.parametrize(
    ("responses", "model"),
    [
        (WORDED.set_axis(["year", "season", "date", "day", "month", "state", "county", "town"], axis=1), "2PL"),
        (GRADED.rename(columns={"alone": "sex", "sad": "school", "slow": "b12"}), "GRM"),
        (GRADED.assign(empty=GRADED["empty"] // 2), "GRM"),
        (NUMBERED.set_axis(["school1", "school2", "school3", "home1", "home2", "Q3", "q4a", "q4b"], axis=1), "2PL"),
        (NUMBERED.assign(q9=COIN), "2PL"),
        (NUMBERED.assign(sex=COIN), {"sex": "2PL", "*": "2PL"}),
        (NUMBERED.assign(sex=COIN), ["2PL"] * 9),
    ],
)
def test_items_may_have_everyday_names(responses, model):
    fit = irt.calibrate(responses, model)
    assert (fit.bank.names, fit.problems) == (tuple(responses), ())


def test_the_commands_remedies_work(command, tmp_path):
    NUMBERED.assign(sex=COIN).to_csv(file := tmp_path / "answers.csv", index=False)
    code, _, error = command("calibrate", file, "-o", tmp_path / "bank.csv")
    assert code and "'sex'" in error and not (tmp_path / "bank.csv").exists()
    for remedy, count in (("--ignore=sex", 8), ("--model=2PL,sex=2PL", 9), ("--items=q1,q2,q3,q4,sex", 5)):
        assert command("calibrate", file, remedy, "-o", tmp_path / "bank.csv")[0] == 0
        assert len(irt.read_bank(tmp_path / "bank.csv")) == count
