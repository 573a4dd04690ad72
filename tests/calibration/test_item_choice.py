"""The choice of single anchors, and items that are set aside."""

import json

import numpy as np
import pandas as pd
import pytest

import pyirtbridge as irt
from pyirtbridge.calibration import has_answers
from tests.calibration.naive import simulated


def test_chosen_and_released_anchors_equal_a_smaller_bank(command, tmp_path, monkeypatch):
    bank, answers = simulated("2PL", 6, 800, latent=(0.5, 1.2))
    expected = irt.calibrate(answers, anchors=bank[["q1", "q3"]])
    for options in ({"anchor_items": ["q3", "q1"]}, {"release": ["q2", "q4", "q5", "q6"]}):
        fit = irt.calibrate(answers, anchors=bank, **options)
        pd.testing.assert_frame_equal(fit.table, expected.table)
        assert (fit.settings["release"], fit.notes) == (["q2", "q4", "q5", "q6"], ())
    held, released = (irt.calibrate(answers, anchors=bank, release=items) for items in (None, "q2"))
    assert held.lr_test(released).df == 2

    monkeypatch.chdir(tmp_path)
    answers.rename_axis("id").to_csv("answers.csv")
    irt.write_bank(bank, "old.csv")
    options = ["--anchors", "old.csv", "--anchor-items", "q[1-3]", "--release", "q2", "--json"]
    found = json.loads(command("calibrate", "answers.csv", *options)[1])
    assert found["log_likelihood"] == pytest.approx(expected.log_likelihood)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"release": "q1", "anchors": None}, "no anchors"),
        ({"release": "q5"}, "names 'q5', but the anchors are 'q1', 'q2'"),
        ({"anchor_items": "q9"}, "no such item"),
        ({"release": ["q1", "q2"]}, "leaves no anchor"),
        ({"fixed": {"a": {"q1": 1}}}, "'q1', which is an anchor. Release it"),
    ],
)
def test_refusals(options, message):
    bank, answers = simulated("2PL", 6, 200)
    with pytest.raises(irt.InputError, match=message):
        irt.calibrate(answers, **{"anchors": bank[:2]} | options)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("form", ["wide", "long", "array"])
def test_setting_aside_is_dropping(form, seed):
    rng, model = np.random.default_rng(seed), ["2PL", "RSM", "GRM"][seed]
    answers = simulated(model, 12, 400, seed, categories=(3, 3))[1].astype(float)
    constant = np.sort(rng.choice(12, 4, replace=False))
    answers.iloc[:, constant] = [0, 1, 1, 0]
    answers = answers.mask(rng.random(answers.shape) < 0.2)
    answers.iloc[0, np.setdiff1d(np.arange(12), constant)] = np.nan  # this person no longer counts
    options = {"weights": rng.uniform(0.5, 2, 400), "groups": np.arange(400) % 2}
    expected = irt.calibrate(answers.drop(columns=answers.columns[constant]), model, **options)
    given = {"wide": answers, "array": answers.to_numpy()}.get(form)
    if form == "long":
        table = answers.rename_axis("id").reset_index().melt("id")
        table = table[table["value"].notna() | (table["variable"] == "q1")]
        given = irt.LongResponses(table["id"], table["variable"], table["value"])
    with pytest.raises(irt.InputError, match=r"set_aside_constant=True|end below"):
        irt.calibrate(given, model, **options)
    fit = irt.calibrate(given, model, set_aside_constant=True, **options)
    np.testing.assert_allclose(fit.table[["estimate", "se"]], expected.table[["estimate", "se"]], atol=1e-7)
    np.testing.assert_allclose(fit.score()["theta"], expected.score()["theta"], atol=1e-7)
    assert fit.set_aside[["position", "answer"]].to_numpy().T.tolist() == [constant.tolist(), [0, 1, 1, 0]]
    assert has_answers(fit.solution.data, given)
    assert "8 items" in fit.summary()
    assert "4 set aside" in fit.summary()


def test_every_item_that_is_set_aside_is_listed(command, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    answers = simulated("2PL", 6, 200)[1]
    constant = pd.DataFrame(1.0, answers.index, [f"q{k}" for k in range(7, 300)]).assign(q7=np.nan)
    pd.concat([answers, constant], axis=1).astype("Int64").rename_axis("id").to_csv("answers.csv")
    code, out, _ = command("calibrate", "answers.csv", "--set-aside-constant", "--set-aside-list", "list.csv", "--json")
    found = pd.read_csv("list.csv")
    assert (code, found["item"].tolist(), found["n"].tolist()) == (0, list(constant), [0] + [200] * 292)
    assert [row["item"] for row in json.loads(out)["set_aside"]] == list(constant)
    with pytest.raises(irt.InputError, match="nothing is left"):
        irt.calibrate(constant.assign(q7=0), set_aside_constant=True)
