import json

import numpy as np
import pandas as pd
import pytest
from sklearn.exceptions import ConvergenceWarning
from sklearn.svm import SVC

from suffice import PrincipalSVM, subspace_distance
from suffice.datasets import make_model


@pytest.mark.parametrize("case", range(8))
def test_reference_solutions(reference, case):
    expected = json.loads((reference / "principal_svm/expected.json").read_text())
    data = pd.read_csv(reference / "principal_svm/input.csv")
    X, y, fit = data.drop(columns="y").to_numpy(), data["y"], expected["fits"][case]
    root = np.linalg.cholesky(np.cov(X.T, bias=True))
    tolerance = 1e-4 if fit["q"] == 1 else 1e-6
    for scale in ("whitened", "raw"):
        svm = PrincipalSVM(2, q=fit["q"], cost=fit["cost"], n_slices=6, scale=scale).fit(X, y)
        np.testing.assert_allclose(svm.cuts_, expected["cuts"])
        errors = np.linalg.norm((svm.normals_ - fit["normals"]) @ root, axis=1)
        assert (errors <= tolerance * np.linalg.norm(fit["normals"] @ root, axis=1) + 1e-9).all()
        eigenvalues = fit[scale]["eigenvalues"]
        np.testing.assert_allclose(svm.eigenvalues_, eigenvalues, atol=tolerance * eigenvalues[0])
        assert subspace_distance(svm.components_, fit[scale]["directions"]) < 10 * tolerance
    if fit["offsets"] is not None:
        np.testing.assert_allclose(svm.offsets_, fit["offsets"], atol=1e-6)


def test_classes_get_a_machine_for_each_pair():
    rng = np.random.default_rng(0)
    labels = rng.integers(0, 14, 420)
    X = rng.standard_normal((420, 4)) + rng.standard_normal((14, 4))[labels]
    svm = PrincipalSVM(2, q=1, response="classes").fit(X, labels)
    root = np.linalg.cholesky(np.cov(X.T, bias=True))
    Z = np.linalg.solve(root, (X - X.mean(axis=0)).T).T
    for normal, pair in zip(svm.normals_, np.transpose(np.triu_indices(14, 1)), strict=True):
        rows = np.isin(labels, pair)
        peer = SVC(kernel="linear", C=10 / (2 * 420), tol=1e-9).fit(Z[rows], labels[rows])
        np.testing.assert_allclose(normal @ root, peer.coef_[0], atol=1e-5)


@pytest.mark.parametrize("n", [40, 4000])
def test_hinge_offset_is_the_midpoint_of_its_interval(n):
    X, y = make_model("I", n, 3, random_state=0)
    svm = PrincipalSVM(1, q=1, cost=0.01, n_slices=2).fit(X, y)
    u, upper = (X - svm.mean_) @ svm.normals_[0], y > svm.cuts_[0]
    # At so small a cost every row is inside the margin, and any offset that keeps it so is best.
    assert svm.offsets_[0] == pytest.approx((u[upper].max() + u[~upper].min()) / 2, abs=1e-9)


@pytest.mark.parametrize("n", [200, 6000])
def test_hinge_normal_can_be_exactly_zero(n):
    X, y = make_model("V", n, 3, random_state=0)
    assert not PrincipalSVM(1, q=1).fit(X, y).normals_[0].any()


@pytest.mark.parametrize(("model", "d"), [("I", 1), ("II", 2), ("III", 2)])
@pytest.mark.parametrize(("n", "q"), [(500, 2), (5000, 2), (5000, 1)])
def test_finds_the_dimension_and_the_subspace(model, d, n, q):
    sample = make_model(model, n, 6, random_state=1)
    svm = PrincipalSVM(q=q).fit(*sample)
    assert svm.dimension_ == d
    assert subspace_distance(svm.components_, sample.components) < 10 / np.sqrt(n)


def test_two_classes_give_more_directions_only_when_weighted():
    sample = make_model("II", 3000, 5, random_state=0)
    X, y = sample.X, sample.y > 0.3
    with pytest.raises(ValueError, match="at most 1"):
        PrincipalSVM(2).fit(X, y)
    svm = PrincipalSVM(2, weighting="classes").fit(X, y)
    assert subspace_distance(svm.components_, sample.components) < 0.4


def test_warns_when_stopped_early():
    with pytest.warns(ConvergenceWarning, match="max_iter"):
        PrincipalSVM(1, max_iter=1).fit(*make_model("I", random_state=0))


@pytest.mark.parametrize(
    "bad", [{"q": 0.5}, {"cost": 0}, {"loss": "huber"}, {"loss": np.sin}, {"scale": "unit"}]
)
def test_bad_parameters_are_named(bad):
    with pytest.raises(ValueError, match=next(iter(bad))):
        PrincipalSVM(1, **bad).fit(*make_model("I", random_state=0))


def test_least_squares_streams():
    X, y = make_model("II", 600, 5, random_state=0)
    options = {"loss": "least_squares", "weighting": "balanced", "cuts": [-1, -0.3, 0, 0.3, 1]}
    streamed = PrincipalSVM(2, **options)
    for rows in np.array_split(np.argsort(y), 7):
        streamed.partial_fit(X[rows], y[rows])
    np.testing.assert_allclose(streamed.normals_, PrincipalSVM(2, **options).fit(X, y).normals_)
    assert not hasattr(PrincipalSVM(), "partial_fit")


def test_a_response_with_several_columns():
    rng = np.random.default_rng(0)
    X = rng.standard_normal((600, 5))
    svm = PrincipalSVM().fit(X, X[:, :2] + 0.3 * rng.standard_normal((600, 2)))
    assert svm.dimension_ == 2
    assert subspace_distance(svm.components_, np.eye(2, 5)) < 0.15


@pytest.mark.parametrize("q", [1, 2])
@pytest.mark.parametrize(("unit", "origin"), [(1e60, 0), (1e-60, 0), (1, 1e6)])
def test_columns_that_single_precision_cannot_hold_give_the_same_machines(q, unit, origin):
    X, y = make_model("II", 3000, 3, random_state=0)
    plain, moved = (PrincipalSVM(2, q=q, n_slices=4).fit(A, y) for A in (X, X * unit + origin))
    np.testing.assert_allclose(moved.normals_ * unit, plain.normals_, atol=1e-6)
