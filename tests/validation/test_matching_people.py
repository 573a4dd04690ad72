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
