"""Scores meet the right people, however the ids are held."""

import numpy as np
import pandas as pd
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


@pytest.mark.parametrize("ids", [None, np.arange(200) * 7 + 1000, range(200)])
def test_ids_in_a_data_frame_are_known_by_their_values(paper_bank, answers, ids):
    answers = answers if ids is None else answers.set_axis(ids)
    scores = irt.score(paper_bank, answers)[::-1].rename_axis("pupil").reset_index()
    assert irt.compare(paper_bank, answers, engines=scores, methods="eap").passed


def test_people_without_a_row_are_named_and_spoil_nothing_else(paper_bank, answers, tmp_path):
    answers = answers.astype(float)
    answers.iloc[0] = np.nan
    scores = irt.score(paper_bank, answers, scale=(50, 10))[["theta", "se"]].round(1)
    scores[1:].to_csv(path := tmp_path / "scores.csv")
    assert irt.compare(paper_bank, answers, path, "eap", scale=(50, 10)).passed  # we have no score for p001 either

    scores[6:].assign(area="north").to_csv(path)
    result = irt.compare(paper_bank, answers, path, "eap", scale=(50, 10))
    assert result.table.query("cause == 'unexplained'")["person"].tolist() == list(answers.index[1:6])
    assert "In 5 of those, the other program has no score" in result.summary()
    found = irt.explain(paper_bank, answers, scores[6:].assign(area="north"), by="area")
    assert (found.matched, found.report().passed, found.missing_scores) == (True, False, 5)
    with pytest.raises(irt.InputError, match=r"person 'p001', .* has no finite true ability"):
        irt.compare(paper_bank, answers, path, "eap", theta=path)


def test_an_array_goes_by_position_whatever_the_labels(paper_bank, answers):
    shuffled = answers.reset_index(drop=True).sample(frac=1, random_state=1)
    assert irt.compare(paper_bank, shuffled, irt.score(paper_bank, shuffled)["theta"].to_numpy(), "eap").passed


def test_consecutive_ids_are_ids_all_the_same(paper_bank, answers):
    answers = answers.assign(pupil=np.arange(200) + 1000).set_index("pupil")
    scores = irt.score(paper_bank, answers)
    result = irt.compare(paper_bank, answers[1:], scores[:-1], "eap")
    assert result.table.query("cause != ''")["person"].tolist() == [1199]


@pytest.mark.parametrize("saved", [False, True])
def test_a_rank_or_a_time_is_no_id(paper_bank, answers, tmp_path, saved):
    answers = answers.set_axis(pd.RangeIndex(1, 201, name="person"))
    scores = irt.score(paper_bank, answers)[["theta", "se"]].reset_index(drop=True)
    scores = scores.assign(rank=scores["theta"].rank(method="first").astype(int), seconds=np.arange(200) * 3 + 500)
    scores.to_csv(path := tmp_path / "scores.csv", index=False)
    assert irt.compare(paper_bank, answers, path if saved else scores, "eap").passed


def test_a_column_that_was_taken_for_ids_is_named(paper_bank, answers, tmp_path):
    irt.score(paper_bank, answers).assign(seat=np.arange(200) + 500).to_csv(path := tmp_path / "s.csv", index=False)
    with pytest.raises(irt.InputError, match="column 'seat' was taken for the ids"):
        irt.compare(paper_bank, answers, path, "eap")


@pytest.mark.parametrize("columns", [["theta"], ["theta", "se"]])
def test_what_read_scores_returns_needs_no_attrs(paper_bank, answers, tmp_path, columns):
    """The responses are numbered 1 to 200 out of order, which a file without ids must not be matched to."""
    answers = answers.set_axis(np.random.default_rng(1).permutation(200) + 1)
    scores = irt.score(paper_bank, answers)[columns].round(2)
    scores.to_csv(path := tmp_path / "scores.csv", index=False)
    read = irt.read_scores(path)
    read.attrs.clear()
    assert irt.compare(paper_bank, answers, read, "eap").passed

    scores.set_axis(range(1, 201)).to_csv(path)
    for numbered in (path, irt.read_scores(path)):
        with pytest.raises(irt.InputError, match="either way"):
            irt.compare(paper_bank, answers, numbered, "eap")
