"""Influence functions against finite differences, and covariances against simulation."""

import numpy as np
import pytest
from sklearn.base import clone

import suffice
from suffice.datasets import make_model
from suffice.fitting.estimation import Estimation
from suffice.fitting.influence import importance_sample
from suffice.inference.uncertainty import unit_influence

REPEATS = 1e5


@pytest.fixture(scope="module")
def skewed():
    rng = np.random.default_rng(0)
    X = rng.exponential(size=(300, 4)) @ rng.normal(size=(4, 4))
    y = X[:, 0] / (1 + X[:, 1] ** 2) + 0.2 * rng.normal(size=300)
    return X, y, np.quantile(y, [0.2, 0.5, 0.7]) + 1e-9


def derivative(estimator, X, y, row, attribute):
    weights = np.full(len(y), REPEATS)
    before = getattr(clone(estimator).fit(X, y, weights), attribute)
    weights[row] += 1
    return (getattr(clone(estimator).fit(X, y, weights), attribute) - before) * weights.sum()


@pytest.mark.parametrize(
    "estimator",
    [
        suffice.SlicedInverseRegression(2),
        suffice.SlicedAverageVarianceEstimation(2),
        suffice.SlicedInverseRegressionII(2, alpha=0.3),
        suffice.DirectionalRegression(3),
        suffice.PrincipalSVM(2, tol=1e-12),
        suffice.PrincipalSVM(2, q=3, scale="raw", tol=1e-12),
        suffice.PrincipalSVM(2, loss="logistic", tol=1e-12),
        suffice.PrincipalSVM(2, loss="least_squares"),
    ],
    ids=repr,
)
def test_influence_on_the_components_is_their_derivative(estimator, skewed):
    X, y, cuts = skewed
    estimator = clone(estimator).set_params(cuts=cuts)
    estimation = Estimation.of(estimator, X, y)
    rows = importance_sample(estimation.problem)[0]
    basis, influence, _ = estimation.method.influence(estimation.problem, estimation.fit, rows)
    unit, moves = unit_influence(basis, influence(rows.Z, rows.response.codes), rows.Z)
    to_raw = estimation.problem.whitening.matrix
    signs = np.sign(np.vecdot((to_raw @ unit).T, estimation.fit.components))[:, None]
    expected = derivative(estimator, X, y, 7, "components_")
    np.testing.assert_allclose(signs * moves[:, 7] @ to_raw.T, expected, rtol=1e-3, atol=1e-4)


def test_influence_on_the_normals_of_classes_is_their_derivative(skewed):
    X, y, cuts = skewed
    estimator, classes = (
        suffice.PrincipalSVM(1, tol=1e-12),
        np.array(list("abcd"))[cuts.searchsorted(y)],
    )
    influence = suffice.SVMAsymptotics(estimator, X, classes).influence()
    expected = derivative(estimator, X, classes, 11, "normals_")
    np.testing.assert_allclose(influence[11], expected, atol=1e-4)


def test_covariances_match_the_spread_over_samples():
    estimator = suffice.PrincipalSVM(1, cost=1, n_slices=4)
    fits = [clone(estimator).fit(*make_model("I", 1000, 3, random_state=s)) for s in range(300)]
    theory = suffice.SVMAsymptotics(estimator, *make_model("I", 10_000, 3, random_state=999))
    normals = np.array([fit.normals_ for fit in fits])
    pairs = [
        (normals, np.einsum("mjj->mj", theory.normals_covariance())),
        (normals, np.einsum("mjmj->mj", theory.normals_covariance(joint=True))),
        (normals.mT @ normals, np.einsum("jkjk->jk", theory.candidate_covariance())),
        ([fit.components_ for fit in fits], np.einsum("djdj->dj", theory.directions_covariance())),
    ]
    for draws, variance in pairs:
        # An entry whose limit is 0 times 0 varies only at second order.
        clear = variance > 1e-3 * variance.max()
        np.testing.assert_allclose(
            np.sqrt(10 * variance[clear]), np.std(draws, 0)[clear], rtol=0.13
        )


def test_standard_errors_with_estimated_cuts_match_the_spread():
    draws = []
    for seed in range(400):
        X, y = make_model("III", 2000, 2, random_state=seed)
        draws.append(suffice.DirectionalRegression(1, n_slices=3).fit(X, y).components_[0])
    X, y = make_model("III", 16_000, 2, random_state=999)
    table = suffice.confidence_intervals(suffice.DirectionalRegression(1, n_slices=3), X, y)
    np.testing.assert_allclose(table["std_error"] * 8**0.5, np.std(draws, axis=0), rtol=0.12)


def test_the_hinge_has_no_theory(skewed):
    with pytest.raises(suffice.InputError, match="q > 1"):
        suffice.SVMAsymptotics(suffice.PrincipalSVM(1, q=1), *skewed[:2])
