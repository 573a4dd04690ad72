import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import pyirtbridge as irt
from pyirtbridge.calibration.block_diagonal import BlockDiagonal
from pyirtbridge.calibration.constraints import Constraints
from tests.banks import random_bank


@given(seed=st.integers(0, 2**32))
def test_the_constraint_map_is_a_matrix_of_zeros_and_ones(seed):
    rng = np.random.default_rng(seed)
    start, order = rng.normal(size=12), rng.permutation(12)
    fixed, equal = np.isin(np.arange(12), order[:3]), [order[3:6], order[6:8]]
    sets = sorted([*equal, *order[8:, None]], key=min)
    design = np.array([np.isin(np.arange(12), positions) for positions in sets], dtype=float).T
    constraints, x, matrix = Constraints(start, fixed, equal), rng.normal(size=6), rng.normal(size=(9, 9))
    assert_allclose(constraints.values(x), np.where(fixed, start, design @ x))
    assert_allclose(constraints.free(constraints.values(x)), x)
    assert_allclose(constraints.summed(start), start @ design)
    assert_allclose(constraints.summed_matrix(matrix), design[~fixed].T @ matrix @ design[~fixed])
    assert set(np.flatnonzero(constraints.shared)) == set(order[3:8])


@given(seed=st.integers(0, 2**32))
def test_a_block_diagonal_inverse_is_the_dense_one(seed):
    rng = np.random.default_rng(seed)
    sizes = np.append(rng.integers(0, 5, 6), 2)
    shape, kept = BlockDiagonal(sizes), np.append(rng.random(sizes.sum() - 1) < 0.7, True)
    matrix, dense = shape.zeros(), np.zeros((sizes.sum(), sizes.sum()))
    for end, size in zip(np.cumsum(sizes), sizes, strict=True):
        root, own = rng.normal(size=(size, size)), slice(end - size, end)
        matrix[own, :size] = dense[own, own] = root @ root.T + np.eye(size)
    vector = rng.normal(size=sizes.sum())
    assert_allclose(shape.dense(matrix, kept), dense[np.ix_(kept, kept)])
    solved = shape.times(shape.positive_inverse(matrix, kept), vector)
    assert_allclose(solved[kept], np.linalg.solve(dense[np.ix_(kept, kept)], vector[kept]), atol=1e-10)
    assert not solved[~kept].any()


def test_a_bank_gives_its_models_by_name():
    answers = irt.simulate_responses(random_bank("2PL", 5), np.linspace(-2, 2, 400), rng=1)
    first = irt.calibrate(answers, {"q1": "2PL", "*": "Rasch"})
    again = irt.calibrate(answers.iloc[:, ::-1], first.bank)
    assert again.bank.models == first.bank.models[::-1]
    assert again.log_likelihood == pytest.approx(first.log_likelihood, abs=1e-4)
