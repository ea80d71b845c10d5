"""OPG and MAVE, against their formulas written out anchor by anchor, and known subspaces."""

import numpy as np
import pytest
from sklearn.exceptions import ConvergenceWarning

from suffice import MinimumAverageVariance, OuterProductOfGradients, subspace_distance
from suffice.datasets import make_model
from suffice.methods.forward import local
from suffice.methods.forward.local import LocalRegression

rng = np.random.default_rng(0)
Z = rng.normal(size=(90, 4))
TARGETS = np.column_stack([Z[:, 0] * Z[:, 1], np.sin(Z[:, 0])]) + 0.1 * rng.normal(size=(90, 2))
BASIS = np.linalg.qr(rng.normal(size=(4, 2)))[0]
ANCHORS = np.arange(0, 90, 2)


def local_moments():
    for anchor in ANCHORS:
        weights = np.exp(-np.sum(((Z - Z[anchor]) @ BASIS) ** 2, axis=1) / (2 * 0.7**2))
        covariance = np.cov(np.hstack([Z, TARGETS]).T, aweights=weights, bias=True)
        yield covariance[:4, :4], covariance[:4, 4:]


@pytest.fixture(params=[10**6, 200], ids=["one block", "many blocks"])
def regression(request, monkeypatch):
    monkeypatch.setattr(local, "_BLOCK_CELLS", request.param)
    monkeypatch.setattr(local, "_MOMENT_CELLS", request.param)
    return LocalRegression(Z, TARGETS, ANCHORS)


def test_gradient_step_is_the_outer_product_of_local_slopes(regression):
    slopes = [np.linalg.solve(S + np.eye(4) / 90, c) for S, c in local_moments()]
    fit = regression.gradient_step(BASIS, 0.7)
    product = (fit.basis * fit.eigenvalues) @ fit.basis.T
    np.testing.assert_allclose(product, np.mean([b @ b.T for b in slopes], axis=0), atol=1e-10)


def test_variance_step_solves_the_kronecker_system(regression):
    system, pull = np.zeros((8, 8)), np.zeros((4, 2))
    for S, c in local_moments():
        b = np.linalg.solve(BASIS.T @ S @ BASIS + np.eye(2) / 90, BASIS.T @ c)
        system += np.kron(b @ b.T, S)
        pull += c @ b.T
    expected = np.linalg.solve(system, pull.T.ravel()).reshape(2, 4)
    assert subspace_distance(regression.variance_step(BASIS, 0.7).basis, expected) < 1e-7


@pytest.mark.parametrize("method", [MinimumAverageVariance, OuterProductOfGradients])
@pytest.mark.parametrize(("subspace", "bound"), [("mean", 0.15), ("central", 0.25)])
def test_finds_a_product_of_indices(method, subspace, bound):
    model = make_model("III", 400, random_state=1)
    fitted = method(2, subspace=subspace).fit(*model)
    assert subspace_distance(fitted.components_, model.components) < bound


def test_the_central_form_sees_the_variance():
    X, noise = np.split(np.random.default_rng(2).normal(size=(400, 7)), [6], axis=1)
    y = X[:, 0] + 0.5 * np.exp(X[:, 1]) * noise[:, 0]
    assert subspace_distance(MinimumAverageVariance(2).fit(X, y).components_, np.eye(2, 6)) < 0.35


def test_few_anchors_still_use_every_row():
    model = make_model("III", 5000, random_state=3)
    fitted = MinimumAverageVariance(2, subspace="mean", n_anchors=100).fit(*model)
    assert subspace_distance(fitted.components_, model.components) < 0.05


@pytest.mark.parametrize("name", ["I", "II", "IV"])
def test_cross_validation_finds_the_dimension(name):
    model = make_model(name, 300, 6, random_state=4)
    assert MinimumAverageVariance().fit(*model).dimension_ == model.dimension


def test_stopping_early_warns():
    with pytest.warns(ConvergenceWarning, match="max_iter"):
        MinimumAverageVariance(2, max_iter=1).fit(*make_model("II", random_state=0))


@pytest.mark.parametrize("method", [MinimumAverageVariance, OuterProductOfGradients])
@pytest.mark.parametrize("subspace", ["mean", "central"])
def test_weights_are_repeated_rows_in_every_step(method, subspace):
    X, y = make_model("I", 150, 4, random_state=5)
    counts = np.random.default_rng(5).integers(0, 5, size=150)
    weighted = method(subspace=subspace, n_anchors=50).fit(X, y, frequency_weight=counts)
    repeated = method(subspace=subspace, n_anchors=50).fit(
        X.repeat(counts, 0), y.repeat(counts), clusters=False
    )
    np.testing.assert_allclose(weighted.components_, repeated.components_, atol=1e-8)
    np.testing.assert_allclose(weighted.selection_.evidence, repeated.selection_.evidence)


@pytest.mark.parametrize("step", [LocalRegression.gradient_step, LocalRegression.variance_step])
def test_a_weighted_step_is_the_step_on_repeated_rows(step):
    counts = np.random.default_rng(6).integers(1, 5, size=90)
    rows = np.arange(90).repeat(counts)
    repeated = LocalRegression(Z[rows], TARGETS[rows], np.flatnonzero(np.isin(rows, ANCHORS)))
    weighted = LocalRegression(Z, TARGETS, ANCHORS, counts)
    weighted.n = repeated.n
    found, expected = step(weighted, BASIS, 0.7), step(repeated, BASIS, 0.7)
    np.testing.assert_allclose(found.eigenvalues, expected.eigenvalues)
    assert subspace_distance(found.basis[:, :2], expected.basis[:, :2]) < 1e-7


@pytest.mark.parametrize("cls", [MinimumAverageVariance, OuterProductOfGradients])
def test_several_responses_with_gaps_share_their_directions(cls):
    rng = np.random.default_rng(0)
    X = rng.standard_normal((300, 6))
    y = np.column_stack([np.sin(X[:, 0]), 100 * X[:, 1] ** 2]) + [0.1, 10] * rng.normal(
        size=(300, 2)
    )
    y[:30, 0] = y[30:60, 1] = np.nan
    fitted = cls().fit(X, y)
    assert fitted.dimension_ == 2
    assert subspace_distance(fitted.components_, np.eye(2, 6)) < 0.2


def test_several_columns_of_classes_are_not_taken_for_numbers():
    X = np.random.default_rng(0).standard_normal((90, 3))
    with pytest.raises(ValueError, match="Join the classes"):
        MinimumAverageVariance(1, response="classes").fit(X, np.digitize(X[:, :2], [-0.5, 0.5]))


@pytest.mark.parametrize("mave", [True, False])
def test_single_precision_barely_moves_a_fit_with_far_rows_and_a_rare_indicator(mave):
    rng = np.random.default_rng(0)
    X = np.column_stack([rng.standard_t(3, (800, 3)), rng.random(800) < 0.01])
    X = (X - X.mean(axis=0)) / X.std(axis=0)
    targets = np.tanh(X[:, :1] * X[:, 1:2]) + 0.1 * rng.standard_normal((800, 1))
    double, single = (
        LocalRegression(X, targets, np.arange(0, 800, 4), dtype=dtype)
        .path(2, 2, mave=mave, max_iter=4, tol=0)[0]
        .basis
        for dtype in (float, np.float32)
    )
    assert 0 < np.abs(double @ double.T - single @ single.T).max() < 1e-5
