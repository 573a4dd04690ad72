"""The two facts on which the search for a mode rests: how far a score can stray, and where roots can hide."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from numba import njit
from numpy.polynomial import chebyshev

import pyirtbridge as irt
from pyirtbridge.scoring.panels import panels_of
from pyirtbridge.scoring.scan import scan_of
from pyirtbridge.scoring.series import LOBATTO, simple_piece
from pyirtbridge.scoring.tables import category_curves, layout_of
from tests import reference
from tests.banks import MODELS, random_table


@given(seed=st.integers(0, 2**32), models=st.lists(st.sampled_from(MODELS), min_size=1, max_size=3))
def test_no_score_strays_further_from_its_chords_than_the_scan_allows(seed, models):
    table, rng = random_table(models, 4, seed, slopes=(0.3, 10), reverse=0.2), np.random.default_rng(seed)
    bank = irt.ItemBank.from_frame(table)
    panels = panels_of(bank)
    scan, _ = scan_of(
        panels, category_curves(bank, "score", panels.nodes().ravel()), layout_of(bank).first, None, False
    )
    theta, of_all, of_one = (
        row[: scan.n_nodes * (len(panels) + 1)].reshape(scan.n_nodes, -1).T.ravel()[: scan.n_nodes * len(panels) + 1]
        for row in (scan.theta, scan.stray_of_all, scan.stray_of_one)
    )
    patterns = np.where(rng.random((12, 4)) < 0.5, np.nan, rng.integers(bank.n_categories, size=(12, 4)))
    dense = np.linspace(theta[:-1], theta[1:], 41, axis=1)
    scores = reference.sums(table, patterns, dense.ravel())["score"].reshape(12, *dense.shape)
    strays = np.abs(scores - np.linspace(scores[..., 0], scores[..., -1], 41, axis=2)).max(axis=2)
    allowed = np.minimum(of_all[:-1], np.outer(np.isfinite(patterns).sum(axis=1), of_one[:-1]))
    near = np.abs(dense).max(axis=1) < 12  # further out, the reference clips its logits
    assert (strays <= allowed + 1e-7)[:, near].all()


@njit
def piece_from(series, low):
    return simple_piece(series, low, 1.0, 1e-13, np.empty(len(series)))[0]


@given(centre=st.floats(-0.9, 0.9), gaps=st.lists(st.floats(1e-3, 0.04), min_size=1, max_size=2))
def test_roots_between_two_nodes_fall_in_different_pieces(centre, gaps):
    roots = centre + np.cumsum([0, *gaps])
    series, ends = chebyshev.chebval(LOBATTO.nodes, chebyshev.chebfromroots(roots)) @ LOBATTO.to_series, [-1.0]
    while ends[-1] < 1:
        ends.append(piece_from(series, ends[-1]))
    inside = (np.array(ends[:-1])[:, None] + 1e-7 < roots) & (roots < np.array(ends[1:])[:, None] - 1e-7)
    assert inside.sum(axis=1).max() <= 1
