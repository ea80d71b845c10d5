"""Each method against its definition, written out slowly, and against known identities."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import suffice
from suffice import (
    ContourRegression,
    CumulativeSlicing,
    DirectionalRegression,
    ParametricInverseRegression,
    PrincipalFittedComponents,
    PrincipalHessianDirections,
    SlicedAverageVarianceEstimation,
    SlicedInverseRegression,
    SlicedInverseRegressionII,
    subspace_distance,
)
from suffice.datasets import make_model


def draw(n=150, p=4, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.exponential(size=(n, p)) @ rng.standard_normal((p, p)) + 3
    root = np.linalg.inv(np.linalg.cholesky(np.cov(X.T, bias=True))).T
    Z = (X - X.mean(axis=0)) @ root
    return X, np.round(Z[:, 0] + Z[:, 1] ** 2 + 0.3 * rng.standard_normal(n), 1), Z, root


X, Y, Z, ROOT = draw()
GAPS = Z[:, None] - Z


def assert_candidate(model, matrix, root=ROOT):
    values, vectors = np.linalg.eigh(matrix)
    order = np.argsort(-np.abs(values))
    assert_allclose(model.eigenvalues_, values[order], atol=1e-9)
    assert subspace_distance(model.components_, root @ vectors[:, order[:2]]) < 1e-8


def scatter(gaps):
    gaps = gaps.reshape(-1, gaps.shape[-1])
    return gaps.T @ gaps / len(gaps)


def test_directional_regression_is_its_sum_over_pairs():
    model = DirectionalRegression(2).fit(X, Y)
    slices = [np.searchsorted(model.cuts_, Y) == code for code in range(model.n_slices_)]
    matrix = sum(
        a.mean() * b.mean() * np.linalg.matrix_power(2 * np.eye(4) - scatter(GAPS[a][:, b]), 2)
        for a in slices
        for b in slices
    )
    assert_candidate(model, matrix)


def test_sir_alpha_runs_from_sir_through_save():
    half = SlicedInverseRegressionII(2, alpha=0.5).fit(X, Y)
    save = SlicedAverageVarianceEstimation(2).fit(X, Y)
    assert_allclose(2 * half.eigenvalues_, save.eigenvalues_)
    assert_allclose(half.components_, save.components_, atol=1e-10)
    none = SlicedInverseRegressionII(2, alpha=0).fit(X, Y)
    sir = SlicedInverseRegression(2, n_slices=5).fit(X, Y)
    assert_allclose(none.eigenvalues_, sir.eigenvalues_**2, atol=1e-12)
    assert_allclose(none.components_, sir.components_, atol=1e-9)


@pytest.mark.parametrize("n", [150, 2500])
@pytest.mark.parametrize("coarse", [False, True])
def test_cumulative_slicing_with_ties(n, coarse):
    X, y, Z, root = draw(n)
    y = np.digitize(y, [0, 1, 2]) if coarse else y
    sums = (y[:, None] >= y) @ Z / n
    model = CumulativeSlicing(2, response="ordered").fit(X, y)
    assert_candidate(model, sums.T @ sums / n, root)


def test_contour_regression_is_its_sum_over_pairs():
    model = ContourRegression(2).fit(X, Y)
    close = (np.abs(Y[:, None] - Y) <= model.threshold_ + 1e-9) & ~np.eye(150, dtype=bool)
    assert 0.09 < close.mean() < 0.15
    assert_candidate(model, np.linalg.matrix_power(2 * np.eye(4) - scatter(GAPS[close]), 2))


@pytest.mark.parametrize("p", [4, 12, 30])
@pytest.mark.parametrize("residuals", [True, False])
def test_hessian_directions(p, residuals):
    X, y, Z, root = draw(5000, p)
    errors = y - y.mean() - residuals * Z @ (Z.T @ y / 5000)
    model = PrincipalHessianDirections(2, residuals=residuals).fit(X, y)
    assert_candidate(model, Z.T * errors @ Z / 5000, root)


def test_hessian_directions_of_an_exactly_linear_response():
    with pytest.warns(suffice.SufficeWarning, match="blind to linear trends"):
        assert PrincipalHessianDirections().fit(X, X @ [1, 2, 3, 4]).dimension_ == 0


def test_parametric_inverse_regression_gives_canonical_correlations():
    powers = np.vander(Y, 4)[:, :3]
    cross = Z.T @ np.linalg.qr(powers - powers.mean(axis=0))[0] / np.sqrt(150)
    model = ParametricInverseRegression(2, basis="polynomial")
    assert_candidate(model.fit(X, Y), cross @ cross.T)
    values = model.eigenvalues_
    table = suffice.dimension_tests(model, X, Y, test="chi-square")
    assert_allclose(table.loc[1, ["statistic", "df"]], [146 * (values / (1 - values))[1:].sum(), 6])


@pytest.mark.parametrize("cls", [ParametricInverseRegression, PrincipalFittedComponents])
def test_a_basis_of_slices_gives_sliced_inverse_regression(cls):
    expected = SlicedInverseRegression(2).fit(X, Y).components_
    assert_allclose(cls(2, basis="slices").fit(X, Y).components_, expected, atol=1e-9)


@pytest.mark.parametrize(
    "name",
    [
        "SlicedInverseRegression",
        "DirectionalRegression",
        "PrincipalHessianDirections",
        "ParametricInverseRegression",
        "InverseRegressionEstimator",
        "PrincipalFittedComponents",
        "LikelihoodAcquiredDirections",
    ],
)
def test_each_column_of_the_response_gives_its_direction(name):
    rng = np.random.default_rng(0)
    rows = rng.standard_normal((2000, 5))
    y = rows[:, :2] + rows[:, :2] ** 2 / 3 + 0.1 * rng.standard_normal((2000, 2))
    model = getattr(suffice, name)().fit(rows, y * [1, 1000])
    assert model.dimension_ == 2
    assert subspace_distance(model.components_, np.eye(2, 5)) < 0.3


@pytest.mark.parametrize(
    ("model", "key", "expected"),
    [
        (DirectionalRegression(2), "IV", 0.31),
        (SlicedInverseRegressionII(2), "V", 0.36),
        (ParametricInverseRegression(2), "II", 0.36),
        (CumulativeSlicing(2), "III", 0.58),
        (ContourRegression(2), "IV", 0.35),
    ],
    ids=str,
)
def test_accuracy_on_known_models(model, key, expected):
    samples = [make_model(key, 400, random_state=seed) for seed in range(40)]
    distances = [subspace_distance(model.fit(*s).components_, s.components) for s in samples]
    assert np.mean(distances) == pytest.approx(expected, rel=0.12)


def test_a_quadratic_in_one_score_explains_a_squared_index():
    rng = np.random.default_rng(0)
    rows = rng.standard_normal((2, 200, 10))
    y = (rows[..., 0] + rows[..., 1] + 3) ** 2 + 0.5 * rng.standard_normal((2, 200))
    model = SlicedInverseRegression().fit(rows[0], y[0])
    assert model.dimension_ == 1
    old, new = (model.transform(part)[:, 0] for part in rows)
    residuals = y[1] - np.polyval(np.polyfit(old, y[0], 2), new)
    assert 1 - np.mean(residuals**2) / y[1].var() > 0.97
