"""The forward model against the exact process, quadrature, SciPy and finite differences."""

from dataclasses import dataclass

import numpy as np
import pytest
from scipy import integrate, special, stats

from suffice.methods.forward.model.columns import Columns
from suffice.methods.forward.model.likelihoods.base import LOCATION, Likelihood, Terms
from suffice.methods.forward.model.likelihoods.branches import Branches
from suffice.methods.forward.model.likelihoods.choice import plausible_likelihoods
from suffice.methods.forward.model.likelihoods.classes import Classes
from suffice.methods.forward.model.likelihoods.joint import Joint
from suffice.methods.forward.model.likelihoods.ordinal import Ordinal
from suffice.methods.forward.model.likelihoods.student import Student
from suffice.methods.forward.model.link import LinkPrior, Surface
from suffice.methods.forward.model.priors import dense_prior
from suffice.methods.forward.model.race import converge
from suffice.methods.forward.model.starts import trend_p_value
from suffice.methods.forward.model.state import Model, predict

rng = np.random.default_rng(0)
U = rng.normal(size=(60, 2))
Y = np.sin(2 * U[:, 0]) + U[:, 0] * U[:, 1] + 0.3 * rng.normal(size=60)
WEIGHTS = rng.uniform(5, 15, 60)
PRIOR = LinkPrior(np.array([100, 0.5, 0.2, 0.8]), np.array([[0.9, 0.1], [-0.2, 0.5]]))
KNOTS = PRIOR.knots(U.T, 60)
ZEROS = np.zeros(60)


def fitted(prior=PRIOR):
    return Surface(U.T, KNOTS, prior, ZEROS[None], (WEIGHTS * Y)[None], WEIGHTS[None])


def evidence(surface):
    return stats.norm.logpdf(Y, surface.values[0], WEIGHTS**-0.5).sum() - surface.complexity


def exact_covariance(inputs, prior):
    squares = np.einsum("ia,ib->iab", inputs, inputs) - np.eye(inputs.shape[1])
    smooth = 1 / (1 + 0.5 * np.sum(((inputs[:, None] - inputs) @ prior.metric) ** 2, axis=2))
    parts = 1, inputs @ inputs.T, np.einsum("iab,jab->ij", squares, squares), smooth
    return sum(amplitude * part for amplitude, part in zip(prior.amplitudes, parts, strict=True))


def test_surface_is_the_exact_gaussian_process():
    signal, surface = exact_covariance(U, PRIOR), fitted()
    covariance = signal + np.diag(1 / WEIGHTS)
    assert len(KNOTS) < 40
    np.testing.assert_allclose(
        surface.values[0], signal @ np.linalg.solve(covariance, Y), atol=0.01
    )
    exact = stats.multivariate_normal.logpdf(Y, cov=covariance)
    assert evidence(surface) == pytest.approx(exact, abs=0.05)


def test_gradients_match_finite_differences():
    surface = fitted()
    links = (surface.link,)
    slopes = [predict(links, (U + e).T)[0] - predict(links, (U - e).T)[0] for e in 1e-5 * np.eye(2)]
    expected = np.stack(slopes, axis=1) / 2e-5
    np.testing.assert_allclose(surface.link.gradients(surface.features), expected, atol=1e-5)


def test_metric_slope_matches_finite_differences():
    stretch = np.array([[0.3, -0.7], [-0.7, 1.0]])
    above, below = (
        evidence(fitted(LinkPrior(PRIOR.amplitudes, PRIOR.metric @ (np.eye(2) + step * stretch))))
        for step in (1e-5, -1e-5)
    )
    slope = np.sum(fitted().metric_slope() * stretch)
    assert slope == pytest.approx((above - below) / 2e-5, rel=1e-3)


@dataclass(frozen=True)
class KnownNoise(Likelihood):
    """Normal noise of standard deviation 0.3."""

    @property
    def parameters(self):
        return (LOCATION,)

    def log_likelihood(self, values):
        return stats.norm.logpdf(self.data, values[0][0], 0.3)

    def terms(self, values, which):
        return Terms((self.data - values[0]) / 0.09, np.full_like(values[0], 1 / 0.09))


@pytest.mark.parametrize("link", [np.positive, np.square, lambda u: np.sin(2 * u)])
def test_laplace_evidence_matches_quadrature_over_the_direction(link):
    Z = np.sqrt(60) * np.linalg.qr(U - U.mean(axis=0))[0]
    y = link(Z @ [0.6, 0.8]) + 0.3 * np.random.default_rng(1).normal(size=60)
    X = Columns(Z, np.zeros(2), np.ones(60), np.arange(2), np.empty((0, 60)), np.eye(2))
    prior = dense_prior(X)
    start = prior.matrix.T @ np.array([[0.6], [0.8]])
    model = converge(Model.flat(KnownNoise("", y), prior, start, ""))

    def log_likelihood(angle):
        indices = Z @ [[np.cos(angle)], [np.sin(angle)]]
        covariance = exact_covariance(indices, model.link_priors[0]) + 0.09 * np.eye(60)
        return -0.5 * (
            y @ np.linalg.solve(covariance, y) + np.linalg.slogdet(2 * np.pi * covariance)[1]
        )

    logs = [log_likelihood(angle) for angle in np.linspace(0, np.pi, 200, endpoint=False)]
    assert model.evidence == pytest.approx(special.logsumexp(logs, b=1 / 200), abs=0.5)


def classes(codes):
    return Classes("", codes, np.bincount(codes) / len(codes))


PLAIN = np.column_stack([Y, ZEROS, ZEROS])
LIKELIHOODS = {
    "t": Student("y", PLAIN, 3.0),
    "skewed t": Student("y", PLAIN, 3.0, 0.4),
    "branches": Branches("", PLAIN),
    "ordinal": Ordinal("", np.column_stack([np.floor(Y), np.floor(Y) + 1, ZEROS])),
    "two classes": classes((Y > 0).astype(int)),
    "three classes": classes(np.digitize(Y, [-0.5, 0.5])),
}
LIKELIHOODS["joint"] = Joint.of([LIKELIHOODS["t"], LIKELIHOODS["three classes"]], U > -0.5)


@pytest.mark.parametrize("likelihood", LIKELIHOODS.values(), ids=LIKELIHOODS)
def test_scores_are_derivatives(likelihood):
    draw = np.random.default_rng(1).normal
    values = [draw(scale=0.5, size=each.shape) for each in likelihood.initial()]
    for which, value in enumerate(values):
        change = draw(size=value.shape)
        above, below = (
            likelihood.log_likelihood(
                [*values[:which], value + step * change, *values[which + 1 :]]
            )
            for step in (1e-6, -1e-6)
        )
        slope = np.sum(likelihood.terms(values, which).score * change, axis=0)
        np.testing.assert_allclose(slope, (above - below) / 2e-6, atol=1e-6)


def test_student_is_scipys():
    logs = LIKELIHOODS["t"].log_likelihood([U.T[:1], U.T[1:]])
    np.testing.assert_allclose(logs, stats.t.logpdf(Y, 3, U[:, 0], np.exp(U[:, 1])))


def test_skewed_and_branched_densities_integrate_to_one():
    grid = np.linspace(-40, 40, 40_001)
    data = np.column_stack([grid, 0 * grid, 0 * grid])
    for likelihood, levels in (
        (Student("y", data, 5.0, 0.5), [0.5, -0.2]),
        (Branches("", data), [0.5, -2, 0.3, -0.2]),
    ):
        values = [np.full((1, len(grid)), level) for level in levels]
        density = np.exp(likelihood.log_likelihood(values))
        assert integrate.trapezoid(density, grid) == pytest.approx(1, abs=1e-3)


def test_transformations_are_compared_with_their_jacobians():
    y = np.sort(np.exp(np.random.default_rng(2).normal(size=2000)))
    scores, raw, logs = (
        each.data for each in plausible_likelihoods(y, np.ones(2000), classes=False)[:3]
    )
    for data in (scores, logs):
        slopes = np.diff(data[:, 0]) / np.diff(raw[:, 0])
        implied = np.exp(data[:, 1] - raw[:, 1])[1:]
        np.testing.assert_allclose(slopes[20:-20], implied[20:-20], rtol=0.05)


@pytest.mark.parametrize("p", [3, 80])
def test_the_trend_test_has_uniform_p_values_on_noise(p):
    draws, p_values = np.random.default_rng(p), []
    for _ in range(150):
        Z = stats.zscore(draws.lognormal(size=(60, p)))
        X = Columns(Z, np.zeros(p), np.ones(60), np.arange(p), np.empty((0, 60)))
        prior, y = dense_prior(X), 0.3 * draws.normal(size=60)
        null = Model.flat(KnownNoise("", y), prior, np.empty((prior.rank, 0)), "")
        p_values.append(trend_p_value(null))
    assert stats.kstest(p_values, "uniform").pvalue > 0.01
