"""Choosing the dimension by likelihood, and data on which the likelihood is unbounded."""

import numpy as np
import pytest

import suffice
from suffice import (
    CovarianceReduction,
    LikelihoodAcquiredDirections,
    PrincipalFittedComponents,
    subspace_distance,
)


def draw(n=900):
    """Three classes: x0 shifts in mean, and x1 changes in spread."""
    rng = np.random.default_rng(0)
    y, X = np.arange(n) % 3, rng.standard_normal((n, 5))
    X[:, 0] += y
    X[:, 1] *= 1 + y
    return X, y


@pytest.mark.parametrize(
    ("model", "columns"),
    [
        (PrincipalFittedComponents(), [0]),
        (PrincipalFittedComponents(structure="diagonal"), [0]),
        (CovarianceReduction(), [1]),
        (LikelihoodAcquiredDirections(), [0, 1]),
    ],
    ids=str,
)
def test_each_model_finds_the_differences_that_it_allows(model, columns):
    X, y = draw()
    model.fit(X, y)
    assert subspace_distance(model.components_, np.eye(5)[columns]) < 0.25
    assert model.bic_ == pytest.approx(model.selection_.evidence["bic"].min())
    p_values = suffice.dimension_tests(model, X, y, "likelihood-ratio")["p_value"]
    assert p_values[len(columns) - 1] < 1e-6
    assert p_values[len(columns)] > 0.01


def test_a_column_that_is_constant_in_one_class():
    X, y = draw()
    X[y == 0, 4] = 0
    with pytest.warns(suffice.SufficeWarning, match="shrunk"):
        model = LikelihoodAcquiredDirections(3).fit(X, y)
    assert np.isfinite(model.log_likelihood_)
    assert subspace_distance(model.components_, np.eye(5)[[0, 1, 4]]) < 0.25


def test_isotropic_errors_need_no_more_rows_than_columns():
    rng = np.random.default_rng(0)
    y, direction = rng.standard_normal(40), rng.standard_normal(100)
    X = np.outer(y, direction) + rng.standard_normal((40, 100))
    model = PrincipalFittedComponents(1, structure="isotropic", basis="polynomial", degree=1)
    with pytest.warns(suffice.SufficeWarning, match="isotropic"):
        model.fit(X, y)
    assert subspace_distance(model.components_, (y - y.mean()) @ X) < 1e-9


@pytest.mark.filterwarnings("ignore::suffice.SufficeWarning")
@pytest.mark.parametrize("cls", [LikelihoodAcquiredDirections, CovarianceReduction])
def test_heavy_tails_do_not_pass_for_structure(cls):
    rng = np.random.default_rng(0)
    samples = rng.standard_normal((20, 400, 6)) / np.sqrt(rng.chisquare(5, (20, 400, 1)) / 5)
    assert sum(cls().fit(X, rng.standard_normal(400)).dimension_ == 0 for X in samples) >= 19
    assert cls().fit(samples[0], samples[0, :, 0] ** 2).dimension_ == 1
