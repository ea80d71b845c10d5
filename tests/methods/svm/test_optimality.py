"""The solutions satisfy the optimality conditions, checked by independent code."""

import numpy as np
import pytest
from scipy.optimize import linprog, minimize

from suffice import PrincipalSVM

pytestmark = [
    pytest.mark.filterwarnings("error::sklearn.exceptions.ConvergenceWarning"),
    pytest.mark.filterwarnings("error::RuntimeWarning"),
    pytest.mark.filterwarnings("ignore::suffice.SufficeWarning"),
]

SHAPES = ["plain", "separable", "tied", "rare class", "discrete", "rare column", "skewed"]


def draw(seed, n):
    rng = np.random.default_rng(seed)
    shape, p = SHAPES[seed % len(SHAPES)], rng.integers(2, 9)
    X = rng.standard_normal((n, p)) @ rng.standard_normal((p, p))
    if shape == "discrete":
        X = rng.integers(0, 3, (n, p)).astype(float)
    if shape == "skewed":
        X = np.exp(rng.standard_normal((n, p)))
    y = X[:, 0] * (1 + 0.3 * X[:, 1]) + rng.standard_normal(n)
    if shape == "separable":
        y = X[:, 0] + X[:, 1]
    if shape == "tied":
        y = np.maximum(np.round(y), 0) + 0.5
    if shape == "rare class":
        y = 1.0 * (y >= np.sort(y)[-3])
    if shape == "rare column":
        X[:, -1] = y >= np.sort(y)[-2]
    return X + rng.uniform(-5, 5, p), y, rng.choice([0.01, 1, 10, 1e3, 1e6]), rng


def whitened(svm, X):
    root = np.linalg.cholesky(np.cov(X.T, bias=True))
    Z = np.linalg.solve(root, (X - X.mean(axis=0)).T).T
    points = np.column_stack([svm.normals_ @ root, svm.offsets_])
    return np.column_stack([Z, -np.ones(len(X))]), points


def penalty_gradient(point):
    return np.append(2 * point[:-1], 0)


@pytest.mark.parametrize("n", [60, 3000])
@pytest.mark.parametrize("seed", range(28))
def test_gradient_vanishes(seed, n):
    X, y, cost, rng = draw(seed, n)
    q = rng.choice([2, rng.uniform(1.3, 2), rng.uniform(2, 5)])
    svm = PrincipalSVM(1, q=q, cost=cost, n_slices=6).fit(X, y)
    design, points = whitened(svm, X)
    for point, cut in zip(points, svm.cuts_, strict=True):
        t = np.where(y > cut, 1, -1)
        pulls = cost / n * t * np.maximum(1 - t * (design @ point), 0) ** (q - 1)
        gradient = penalty_gradient(point) - pulls @ design
        assert np.linalg.norm(gradient) <= 1e-5 * np.abs(pulls).sum()


def assert_subgradient_vanishes(point, rows, residuals, cost, lower=0.0, upper=1.0):
    """Some multipliers for the rows on the margin must cancel the rest of the gradient."""
    on = np.abs(residuals) < 1e-6 * (1 + np.linalg.norm(point))
    rest = penalty_gradient(point) / cost - np.where(residuals > 0, upper, lower)[~on] @ rows[~on]
    size = len(point)
    fit = linprog(
        np.append(np.zeros(on.sum()), np.ones(2 * size)),
        A_eq=np.hstack([rows[on].T, np.eye(size), -np.eye(size)]),
        b_eq=rest,
        bounds=[(lower, upper)] * on.sum() + [(0, None)] * (2 * size),
    )
    assert fit.fun * cost <= 1e-4 * np.linalg.norm(point[:-1]) + 1e-9 * cost * len(rows)


@pytest.mark.parametrize("n", [60, 3000])
@pytest.mark.parametrize("seed", range(28))
def test_hinge_subgradient_vanishes(seed, n):
    X, y, cost, _ = draw(seed, n)
    svm = PrincipalSVM(1, q=1, cost=cost, n_slices=6).fit(X, y)
    design, points = whitened(svm, X)
    for point, cut in zip(points, svm.cuts_, strict=True):
        rows = np.where(y > cut, 1, -1)[:, None] * design
        assert_subgradient_vanishes(point, rows, 1 - rows @ point, cost / n)


@pytest.mark.parametrize("n", [60, 3000])
@pytest.mark.parametrize("seed", range(7))
def test_quantile_subgradient_vanishes(seed, n):
    X, y, cost, _ = draw(seed, n)
    svm = PrincipalSVM(1, loss="quantile", cost=cost, n_slices=4, response="ordered").fit(X, y)
    design, points = whitened(svm, X)
    for point, level in zip(points, [0.25, 0.5, 0.75], strict=True):
        residuals = (y - y.mean()) / y.std() - design @ point
        assert_subgradient_vanishes(point, design, residuals, cost / n, level - 1, level)


@pytest.mark.parametrize("n", [60, 3000])
@pytest.mark.parametrize("seed", range(7))
def test_powers_near_one_approach_the_hinge(seed, n):
    X, y, cost, _ = draw(seed, n)
    q = 1.01

    def objectives(svm):
        design, points = whitened(svm, X)
        excess = np.maximum(1 - np.where(y > svm.cuts_[:, None], 1, -1) * (points @ design.T), 0)
        return (points[:, :-1] ** 2).sum(axis=1) + cost / q * (excess**q).mean(axis=1)

    near, hinge = (PrincipalSVM(1, q=v, cost=cost, n_slices=4).fit(X, y) for v in (q, 1))
    assert (objectives(near) <= objectives(hinge) * (1 + 1e-7)).all()


def exponential(margin):
    return np.exp(-margin)


FORMULAS = {
    "least_squares": lambda margin: (1 - margin) ** 2 / 2,
    "logistic": lambda margin: np.logaddexp(0, -margin),
    exponential: exponential,
}


def assert_minimises(point, loss):
    best = minimize(lambda x: x[:-1] @ x[:-1] + 10 * loss(x), 0 * point, jac="3-point", tol=1e-10)
    np.testing.assert_allclose(point, best.x, atol=2e-6)


@pytest.mark.parametrize("n", [80, 2500])
@pytest.mark.parametrize("weighting", ["equal", "balanced", "classes"])
@pytest.mark.parametrize("loss", FORMULAS)
def test_smooth_losses_match_a_general_solver(loss, weighting, n):
    X, y, _, _ = draw(0, n)
    if weighting == "classes":
        y = 1.0 * (y > np.median(y))
    svm = PrincipalSVM(1, loss=loss, weighting=weighting, n_slices=4).fit(X, y)
    design, points = whitened(svm, X)
    for r, point in enumerate(points):
        upper = y > svm.cuts_[0 if weighting == "classes" else r]
        weights = {
            "equal": 1,
            "balanced": 0.5 / np.where(upper, upper.mean(), 1 - upper.mean()),
            "classes": np.where(upper, 1 - (r + 1) / 4, (r + 1) / 4),
        }[weighting]
        rows = np.where(upper, 1, -1)[:, None] * design
        assert_minimises(point, lambda x, r=rows, w=weights: np.mean(w * FORMULAS[loss](r @ x)))


@pytest.mark.parametrize("n", [80, 2500])
def test_expectiles_match_a_general_solver(n):
    X, y, _, _ = draw(0, n)
    design, points = whitened(PrincipalSVM(1, loss="expectile", n_slices=4).fit(X, y), X)
    for point, level in zip(points, [0.25, 0.5, 0.75], strict=True):

        def loss(x, level=level):
            residuals = (y - y.mean()) / y.std() - design @ x
            return np.mean(residuals**2 * np.abs(level - (residuals < 0)))

        assert_minimises(point, loss)


def test_a_loss_with_a_corner_can_be_given_as_a_function():
    X, y, _, _ = draw(0, 100)
    own = PrincipalSVM(1, loss=lambda margin: np.maximum(1 - margin, 0), n_slices=4).fit(X, y)
    exact = PrincipalSVM(1, q=1, n_slices=4).fit(X, y)
    np.testing.assert_allclose(
        whitened(own, X)[1][:, :-1], whitened(exact, X)[1][:, :-1], atol=1e-4
    )
