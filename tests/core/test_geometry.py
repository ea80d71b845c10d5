import numpy as np
import pytest
from scipy.linalg import subspace_angles

from suffice import principal_angles, subspace_distance
from suffice.core.whitening import whiten
from suffice.datasets import MODELS, make_model


@pytest.mark.parametrize("seed", range(5))
def test_distances_match_their_definitions(seed):
    rng = np.random.default_rng(seed)
    first, second = rng.standard_normal((7, 3)), rng.standard_normal((7, 1 + seed % 3))
    gap = first @ np.linalg.pinv(first) - second @ np.linalg.pinv(second)
    assert subspace_distance(first, second.T) == pytest.approx(np.linalg.norm(gap))
    np.testing.assert_allclose(principal_angles(first.T, second), subspace_angles(first, second))
    assert subspace_distance(first, first @ rng.standard_normal((3, 3))) < 1e-12


def test_subspaces_of_different_spaces_are_refused():
    with pytest.raises(ValueError, match="3 and 4"):
        subspace_distance(np.ones(3), np.ones(4))


def test_whitening_finds_the_rank_whatever_the_units():
    base = np.random.default_rng(0).standard_normal((200, 3))
    X = np.column_stack([base, base.sum(axis=1), np.zeros(200)]) * [1e-9, 1, 1e9, 1, 1]
    whitening = whiten(X.mean(axis=0), np.cov(X.T, bias=True), 200)
    np.testing.assert_allclose(np.cov(whitening(X).T, bias=True), np.eye(3), atol=1e-12)


@pytest.mark.parametrize("model", MODELS)
def test_simulated_response_depends_on_the_stated_reduction_alone(model):
    sample = make_model(model, 300, 5, noise=0, random_state=0)
    rising = sample.reduction > 1 if model == "V" else slice(None)
    assert (np.diff(sample.y[rising][np.argsort(sample.reduction[rising])]) > 0).all()
    assert not sample.components[:, 2:].any()
