"""Scores meet the right people, however the ids are held."""

import numpy as np
import pytest

import pyirtbridge as irt


@pytest.fixture
def answers(paper_bank):
    return irt.read_responses(irt.examples.path("answers.csv"), paper_bank)


def test_columns_kept_in_the_index_are_no_part_of_the_id(paper_bank, answers, tmp_path):
    irt.write_table(irt.score(paper_bank, answers)[::-1], tmp_path / "scores.csv")
    kept = answers.set_index(np.arange(len(answers)) % 2, append=True)
    result = irt.compare(paper_bank, kept, engines=tmp_path / "scores.csv", methods="eap")
    assert result.passed
    assert result.table["person"].tolist() == answers.index.tolist()


def test_ids_in_a_column_of_a_data_frame_are_used(paper_bank, answers):
    scores = irt.score(paper_bank, answers)[::-1].reset_index()
    assert irt.compare(paper_bank, answers, engines=scores, methods="eap").passed


def test_the_grid_of_parscale_is_verified(real):
    folder = real / "parscale-example1"
    bank = irt.read_bank(folder / "items.csv", model="GRM", steps="subtract", D=1.7)
    scores = irt.read_scores(folder / "scores.csv", theta="eap")
    result = irt.compare(bank, irt.read_responses(folder / "responses.csv", bank), engines=scores, methods="eap")
    assert result.passed
    assert set(result.table["cause"]) == {"", "coarse grid", "truncated grid"}


def test_explain_and_compare_give_a_gap_the_same_sign(paper_bank, answers):
    scores = irt.score(paper_bank, answers)
    scores.loc["p001", "theta"] += 0.5
    assert irt.explain(paper_bank, answers, scores).table["gap"].iloc[0] == pytest.approx(0.5)
    assert irt.compare(paper_bank, answers, engines=scores, methods="eap").table["gap"].iloc[0] == pytest.approx(0.5)


def test_a_replay_names_people_by_their_id_alone(paper_bank, answers, tmp_path):
    kept = answers.set_index(np.arange(len(answers)) % 2, append=True)
    result = irt.cat.simulate(paper_bank, irt.cat.Design(length=2), np.zeros(len(kept)), responses=kept)
    irt.write_table(result.history, tmp_path / "history.csv")
    assert irt.read_table(tmp_path / "history.csv")["person"].tolist()[:3] == ["p001", "p001", "p002"]
    assert "Person p002" in [axes.get_title("left") for axes in result.plot_person("p002").axes] + [
        text.get_text() for text in result.plot_person("p002").texts
    ]


@pytest.mark.parametrize("column", ["pid", "pupil"])
def test_ids_under_another_name_are_used(paper_bank, answers, tmp_path, column):
    irt.score(paper_bank, answers)[::-1].rename_axis(column).to_csv(tmp_path / "scores.csv")
    assert irt.compare(paper_bank, answers, engines=tmp_path / "scores.csv", methods="eap").passed


@pytest.mark.parametrize("saved", [False, True])
def test_an_estimate_is_not_taken_for_the_true_ability_beside_it(paper_bank, answers, tmp_path, saved):
    scores = irt.score(paper_bank, answers).assign(true_theta=lambda table: table["theta"] - 1)
    scores.to_csv(tmp_path / "scores.csv")
    truth = tmp_path / "scores.csv" if saved else scores
    result = irt.compare(paper_bank, answers, engines=scores, methods="eap", theta=truth)
    assert result.bias["bias"].to_numpy() == pytest.approx(1)
