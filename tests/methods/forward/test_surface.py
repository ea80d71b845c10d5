"""Surfaces and likelihoods, against the exact process, SciPy's laws and finite differences."""

import numpy as np
import pytest
from scipy import integrate, stats

from suffice.methods.forward.likelihoods import Branches, Classes, Ordinal, Student
from suffice.methods.forward.responses import plausible_likelihoods
from suffice.methods.forward.surface import Prior, Surface, choose_knots

rng = np.random.default_rng(0)
U = rng.normal(size=(60, 2))
Y = np.sin(2 * U[:, 0]) + U[:, 0] * U[:, 1] + 0.3 * rng.normal(size=60)
WEIGHTS = rng.uniform(5, 15, 60)
PRIOR = Prior(np.array([100, 0.5, 0.2, 0.8]), np.array([[0.9, 0.1], [-0.2, 0.5]]))
KNOTS = choose_knots(U @ PRIOR.metric, 60)
ZEROS = np.zeros(60)


def fitted(prior=PRIOR):
    surface = Surface(U, KNOTS, prior)
    surface.fit(Y[None], WEIGHTS[None])
    return surface


def evidence(surface):
    return stats.norm.logpdf(Y, surface.values[0], WEIGHTS**-0.5).sum() - surface.complexity


def test_surface_is_the_exact_gaussian_process():
    squares = np.einsum("ia,ib->iab", U, U) - np.eye(2)
    smooth = np.exp(-0.5 * np.sum(((U[:, None] - U) @ PRIOR.metric) ** 2, axis=2))
    signal = 100 + 0.5 * U @ U.T + 0.2 * np.einsum("iab,jab->ij", squares, squares) + 0.8 * smooth
    covariance = signal + np.diag(1 / WEIGHTS)
    surface = fitted()
    assert len(KNOTS) < 40
    np.testing.assert_allclose(
        surface.values[0], signal @ np.linalg.solve(covariance, Y), atol=0.01
    )
    exact = stats.multivariate_normal.logpdf(Y, cov=covariance)
    assert evidence(surface) == pytest.approx(exact, abs=0.05)


def test_gradients_match_finite_differences():
    surface = fitted()
    slopes = [(surface.predict(U + 1e-5 * e) - surface.predict(U - 1e-5 * e)) for e in np.eye(2)]
    np.testing.assert_allclose(surface.gradients(), np.stack(slopes, axis=2) / 2e-5, atol=1e-5)


def test_metric_slope_matches_finite_differences():
    stretch = np.array([[0.3, -0.7], [-0.7, 1.0]])
    above, below = (
        evidence(fitted(Prior(PRIOR.amplitudes, PRIOR.metric @ (np.eye(2) + step * stretch))))
        for step in (1e-5, -1e-5)
    )
    slope = np.sum(fitted()._metric_slope() * stretch)
    assert slope == pytest.approx((above - below) / 2e-5, rel=1e-3)


LAWS = {
    "t": Student("y", Y, ZEROS, ZEROS, 3.0),
    "skewed t": Student("y", Y, ZEROS, ZEROS, 3.0, 0.4),
    "branches": Branches(Y, ZEROS, ZEROS),
    "ordinal": Ordinal(np.floor(Y), np.floor(Y) + 1, ZEROS),
    "two classes": Classes.of((Y > 0).astype(int), ""),
    "three classes": Classes.of(np.digitize(Y, [-0.5, 0.5]), ""),
}


@pytest.mark.parametrize("law", LAWS.values(), ids=LAWS)
def test_scores_are_derivatives(law):
    draw = np.random.default_rng(1).normal
    location, change = draw(size=(2, *law.initial().shape))
    log_scale = draw(scale=0.3, size=60)

    def slope(along, widen):
        above, below = (
            law.terms(location + step * along, log_scale + step * widen).log_likelihood
            for step in (1e-6, -1e-6)
        )
        return (above - below) / 2e-6

    score = law.terms(location, log_scale).score
    np.testing.assert_allclose(np.sum(score * change, axis=0), slope(change, 0), atol=1e-6)
    np.testing.assert_allclose(
        law.scale_terms(location, log_scale, ZEROS)[0], slope(0, 1), atol=1e-6
    )


def test_student_is_scipys():
    logs = LAWS["t"].terms(U.T[:1], U[:, 1]).log_likelihood
    np.testing.assert_allclose(logs, stats.t.logpdf(Y, 3, U[:, 0], np.exp(U[:, 1])))


def test_skewed_and_branched_densities_integrate_to_one():
    grid = np.linspace(-40, 40, 40_001)
    flat = np.zeros_like(grid)
    for law in (Student("y", grid, flat, flat, 5.0, 0.5), Branches(grid, flat, flat)):
        location = (
            np.zeros_like(law.initial()) + np.array([[0.5], [-2], [0.3]])[: len(law.initial())]
        )
        density = np.exp(law.terms(location, flat - 0.2).log_likelihood)
        assert integrate.trapezoid(density, grid) == pytest.approx(1, abs=1e-3)


def test_transformations_are_compared_with_their_jacobians():
    y = np.sort(np.exp(np.random.default_rng(2).normal(size=2000)))
    scores, raw, logs = plausible_likelihoods(y, classes=False)[:3]
    for law in (scores, logs):
        slopes = np.diff(law.values) / np.diff(raw.values)
        implied = np.exp(law.offsets - raw.offsets)[1:]
        np.testing.assert_allclose(slopes[20:-20], implied[20:-20], rtol=0.05)
