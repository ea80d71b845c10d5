"""Copies of rows count once, and rows that coincide by chance count in full."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import suffice
from suffice.methods.forward.copies import is_original, originals


def test_copies_are_traced_to_the_first():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(50, 3)), rng.integers(2, size=50)
    rows = np.concatenate([np.arange(50), rng.integers(50, size=70)])
    assert_array_equal(originals(X[rows], y[rows]), rows)


@pytest.mark.parametrize("n_columns", [2, 5, 10])
@pytest.mark.parametrize("error_rate", [0, 0.2])
def test_equal_rows_of_a_discrete_design_are_not_copies(n_columns, error_rate):
    rng = np.random.default_rng(0)
    X = rng.integers(2, size=(1000, n_columns))
    assert is_original(X, X[:, 0] ^ (rng.random(1000) < error_rate)).all()


@pytest.mark.filterwarnings("ignore::suffice.SufficeWarning")
@pytest.mark.parametrize("name", ["MinimumAverageVariance", "GaussianProcessReduction"])
def test_copies_do_not_raise_the_dimension(name):
    table = np.tile(np.random.default_rng(0).normal(size=(100, 5)), (2, 1))
    X, noise = table[:, 1:], table[:, 0]
    method = getattr(suffice, name)
    assert [method().fit(X, y).dimension_ for y in (noise, X[:, 0] + 0.3 * noise)] == [0, 1]
