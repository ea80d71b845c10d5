"""Known subspaces under each kind of noise, and the replicates' spread."""

import numpy as np
import pytest

from suffice import GaussianProcessReduction, subspace_distance, variable_tests
from suffice.core.errors import NoDependenceWarning
from suffice.datasets import make_model

rng = np.random.default_rng(0)
X = rng.normal(size=(300, 6))
TRUTH = np.linalg.qr(rng.normal(size=(6, 2)))[0]
A, B = (X @ TRUTH).T
E, F = rng.normal(size=(2, 300))

CASES = {
    "mean": (A * (B + 1) + 0.2 * E, 2, "normal noise on y", 0.08),
    "oscillating": (np.cos(4 * A) + B + 0.2 * E, 2, "normal noise", 0.1),
    "heavy tails": (np.sin(A) + 0.2 * E / F, 1, "t(1", 0.1),
    "skewed": (A + 0.5 * E**2, 1, "skewed", 0.05),
    "variance": (A + 0.5 * np.exp(B) * E, 2, "varying scale", 0.25),
    "multiplicative": (np.exp(A + 0.3 * E), 1, "log y", 0.1),
    "branches": (np.where(F > 0, 2 * A, B**2) + 0.3 * E, 2, "two branches", 0.15),
    "censored": (np.maximum(A + 0.3 * E, 0), 1, "ordered logit", 0.15),
    "classes": (A**2 + B**2 + 0.3 * E > 1.4, 2, "classes", 0.2),
}


@pytest.mark.parametrize(("y", "d", "likelihood", "bound"), CASES.values(), ids=CASES)
def test_finds_the_dimension_the_likelihood_and_the_subspace(y, d, likelihood, bound):
    fitted = GaussianProcessReduction().fit(X, y)
    assert fitted.dimension_ == d
    assert likelihood in fitted.likelihood_
    assert subspace_distance(fitted.components_, TRUTH[:, :d]) < bound


def test_matches_least_squares_where_that_is_efficient():
    y = A + 0.5 * E
    slopes = np.linalg.lstsq(X - X.mean(axis=0), y)[0]
    assert subspace_distance(GaussianProcessReduction(1).fit(X, y).components_, slopes) < 0.02


@pytest.mark.parametrize("y", [A, A**2, np.append(1e200, A[1:])], ids=["line", "square", "1e200"])
def test_a_response_without_noise_is_recovered(y):
    fitted = GaussianProcessReduction(1).fit(X, y)
    assert subspace_distance(fitted.components_, TRUTH[:, 0]) < 5e-3


def test_every_row_counts_beyond_the_pilot():
    model = make_model("I", 8000, 6, random_state=1)
    fitted = GaussianProcessReduction(1).fit(*model)
    assert fitted.n_rows_used_ == 8000
    assert subspace_distance(fitted.components_, model.components) < 0.008


def test_far_rows_that_follow_the_link_are_kept():
    rows = X.copy()
    rows[:30, 5] *= 15
    fitted = GaussianProcessReduction(1).fit(rows, rows[:, 0] + 0.3 * E)
    assert fitted.n_rows_used_ >= 298


def test_replicates_spread_as_least_squares_does():
    y = X[:, 0] + 0.5 * E
    fitted = GaussianProcessReduction(1).fit(X, y)
    replicate = fitted.replicator(X, y)
    assert subspace_distance(replicate(np.arange(300)), replicate.unselected) < 1e-7
    draws = np.random.default_rng(1).integers(300, size=(300, 300))
    spread = np.std([replicate(rows)[0, 1:] for rows in draws], axis=0)
    assert spread.mean() == pytest.approx(0.5 / np.sqrt(300), rel=0.15)


def test_separated_classes_do_not_make_idle_variables_significant():
    labels = X[:, 0] + X[:, 1] > 0
    tests = variable_tests(GaussianProcessReduction(1), X, labels)
    assert list(tests["p_value"] < 0.01) == [True] * 2 + [False] * 4


def test_responses_with_gaps_share_one_subspace():
    responses = np.column_stack([A + 0.3 * E, B**2 + 0.3 * F])
    responses[::3, 0] = responses[1::3, 1] = np.nan
    fitted = GaussianProcessReduction().fit(X, responses)
    assert fitted.dimension_ == 2
    assert subspace_distance(fitted.components_, TRUTH) < 0.1


def test_an_adjusting_variable_takes_no_direction():
    age = 0.7 * (B + F)
    fitted = GaussianProcessReduction().fit(X, np.sin(A) + age + age**2 + 0.3 * E, adjust=age)
    assert fitted.dimension_ == 1
    assert subspace_distance(fitted.components_, TRUTH[:, 0]) < 0.1


def test_subjects_are_not_memorised():
    subjects = np.arange(300) // 10
    rows = np.column_stack([F[subjects], X[30 + subjects, 1:] + 0.3 * X[:, 1:]])
    y = 2 * X[subjects, 0] + E
    assert GaussianProcessReduction().fit(rows, y, clusters=False).dimension_ > 0
    with pytest.warns(NoDependenceWarning):
        GaussianProcessReduction().fit(rows, y, clusters=subjects)


def visits(seed):
    """40 subjects with eight visits. Their levels dwarf the noise, and two columns are theirs."""
    rng, subjects = np.random.default_rng(seed), np.arange(320) // 8
    rows = np.hstack([rng.normal(size=(320, 3)), rng.normal(size=(40, 2))[subjects]])
    return rows, 1.5 * rng.normal(size=40)[subjects] + 0.4 * rng.normal(size=320), subjects


def test_effects_within_subjects_are_found():
    rows, noise, subjects = visits(0)
    y = noise + 0.6 * rows[:, 0] + 0.5 * rows[:, 1] ** 2
    fitted = GaussianProcessReduction().fit(rows, y, clusters=subjects)
    assert subspace_distance(fitted.components_, np.eye(5)[:2]) < 0.2


def test_a_faint_variable_within_subjects_gets_weight():
    rows, noise, subjects = visits(1)
    y = noise + 3 * rows[:, 0] + 0.3 * rows[:, 1]
    fitted = GaussianProcessReduction().fit(rows, y, clusters=subjects)
    assert fitted.dimension_ == 1
    assert fitted.components_[0, 1] / fitted.components_[0, 0] == pytest.approx(0.1, abs=0.06)


@pytest.mark.parametrize("level", ["mean", "spread"])
def test_the_levels_of_subjects_are_no_dependence(level):
    rows, noise, subjects = visits(2)
    y = noise if level == "mean" else np.exp(noise / 2) * np.random.default_rng(0).normal(size=320)
    with pytest.warns(NoDependenceWarning):
        GaussianProcessReduction().fit(rows, y, clusters=subjects)
