"""The two facts on which the search for a mode rests: how far a score can stray, and where roots can hide."""

import numpy as np
from hypothesis import example, given
from hypothesis import strategies as st
from numba import njit
from numpy.polynomial import chebyshev

import pyirtbridge as irt
from pyirtbridge.likelihood.panels import axis_of, panels_of
from pyirtbridge.likelihood.scan import Survey, scan_of
from pyirtbridge.likelihood.series import LOBATTO, simple_piece
from pyirtbridge.likelihood.tables import category_curves, row_index_of
from tests import reference
from tests.banks import MODELS, random_table


@given(seed=st.integers(0, 2**32), models=st.lists(st.sampled_from(MODELS), min_size=1, max_size=3))
def test_no_score_strays_further_from_its_chords_than_the_scan_allows(seed, models):
    table, rng = random_table(models, 4, seed, slopes=(0.3, 10), reverse=0.2), np.random.default_rng(seed)
    bank = irt.ItemBank.from_frame(table)
    panels = panels_of(bank)
    survey = Survey.of(category_curves(bank, "score", panels.nodes().ravel()), row_index_of(bank).first, None, False)
    scan, _ = scan_of(panels, axis_of(bank), survey)
    theta, of_all, of_one = (
        row[: scan.n_nodes * (len(panels) + 1)].reshape(scan.n_nodes, -1).T.ravel()[: scan.n_nodes * len(panels) + 1]
        for row in (scan.theta, scan.chord_error_of_all, scan.chord_error_of_one)
    )
    patterns = np.where(rng.random((12, 4)) < 0.5, np.nan, rng.integers(bank.n_categories, size=(12, 4)))
    dense = np.linspace(theta[:-1], theta[1:], 41, axis=1)
    scores = reference.sums(table, patterns, dense.ravel())["score"].reshape(12, *dense.shape)
    chord_errors = np.abs(scores - np.linspace(scores[..., 0], scores[..., -1], 41, axis=2)).max(axis=2)
    allowed = np.minimum(of_all[:-1], np.outer(np.isfinite(patterns).sum(axis=1), of_one[:-1]))
    near = np.abs(dense).max(axis=1) < 12  # further out, the reference clips its logits
    assert (chord_errors <= allowed + 1e-7)[:, near].all()


@njit
def piece_from(series, low, noise):
    return simple_piece(series, low, 1.0, noise, np.empty(len(series)))


@given(first=st.floats(-0.9, 0.9), gaps=st.lists(st.floats(2e-3, 0.04), min_size=1, max_size=2))
@example(first=0.24, gaps=[0.01])  # halving lands on a root
def test_the_pieces_show_every_root_however_close(first, gaps):
    roots, noise = first + np.cumsum([0, *gaps]), 1e-12
    series = chebyshev.chebval(LOBATTO.nodes, chebyshev.chebfromroots(roots)) @ LOBATTO.to_series
    points = [(-1.0, np.prod(-1 - roots))]
    while points[-1][0] < 1:
        points.append(piece_from(series, points[-1][0], noise))
    signs = [np.sign(value) for _, value in points if abs(value) > noise]
    assert np.count_nonzero(np.diff(signs)) == len(roots)
