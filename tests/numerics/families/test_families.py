"""Each family's cumulant, moments and density agree with one another and with SciPy."""

from itertools import combinations, product

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from scipy.special import expit, logsumexp, polygamma, softmax

from suffice import families
from suffice.data.rows import ArrayRows
from suffice.numerics.families.base import trigamma
from suffice.numerics.families.likelihood import disjoint_matrices
from suffice.numerics.families.normal import NormalLikelihood
from suffice.numerics.families.pseudo import NodeRegressions, PseudoLikelihood

PRECISION = np.array([[2.0, 0.5], [0.5, 1.0]])
CASES = [
    (families.Bernoulli(), [0.4], [1], stats.bernoulli(expit(0.4)).logpmf(1)),
    (families.Poisson(), [1.2], [4], stats.poisson(np.exp(1.2)).logpmf(4)),
    (families.Exponential(), [-2], [0.7], stats.expon(scale=0.5).logpdf(0.7)),
    (families.Gamma(), [-2, 3], [0.7], stats.gamma(3, scale=0.5).logpdf(0.7)),
    (families.Categorical((1, 2, 5)), [0.3, -1], [5], np.log(softmax([0, 0.3, -1])[2])),
    (families.Multinomial(), [0.3, -1], [0, 1, 0], np.log(softmax([0, 0.3, -1])[1])),
    (
        families.Dirichlet(),
        [2, 3, 1.5],
        [0.2, 0.5, 0.3],
        stats.dirichlet([2, 3, 1.5]).logpdf([0.2, 0.5, 0.3]),
    ),
    (families.Normal(), [1, 2], [0, 0], stats.norm([1, 2]).logpdf([0, 0]).sum()),
    (families.IndependentNormal(), [2, -2], [0.3], stats.norm(0.5, 0.5).logpdf(0.3)),
    (
        families.VaryingNormal(),
        [*PRECISION @ [1, -2], -1, -0.5, -0.5],
        [0.3, 1],
        stats.multivariate_normal([1, -2], np.linalg.inv(PRECISION)).logpdf([0.3, 1]),
    ),
    (families.Ising([(0, 1)]), [0.2, -0.4, 1], [1, 1], 0.8 - logsumexp([0, 0.2, -0.4, 0.8])),
]


def slopes(function, point):
    steps = 1e-5 * np.eye(point.size).reshape(-1, *point.shape)
    return np.array([function(point + step) - function(point - step) for step in steps]) / 2e-5


@pytest.mark.parametrize(
    ("family", "eta", "x", "log_density"), CASES, ids=[c[0].name for c in CASES]
)
def test_density_and_moments(family, eta, x, log_density):
    eta, x = np.array(eta, dtype=float), np.array(x, dtype=float)
    assert family.contains(x).all()
    assert len(family.terms(list("abc")[: len(x)])) == len(eta)
    assert_allclose(
        eta @ family.statistics(x) - family.cumulant(eta) + family.log_base(x), log_density
    )
    mean, covariance = family.moments(eta)
    assert_allclose(mean, slopes(family.cumulant, eta), atol=1e-7)
    assert_allclose(covariance, slopes(lambda e: family.moments(e)[0], eta), rtol=1e-6, atol=1e-7)


@pytest.mark.parametrize("p", [1, 5, 7, 11])
def test_ising_transforms_equal_enumeration(p):
    family = families.Ising(list(combinations(range(p), 2))[::2])
    T = family.statistics(np.array(list(product([0.0, 1.0], repeat=p))))
    eta = np.random.default_rng(p).standard_normal((3, T.shape[1]))
    assert_allclose(family.cumulant(eta), logsumexp(eta @ T.T, axis=1))
    for weights, mean, covariance in zip(softmax(eta @ T.T, 1), *family.moments(eta), strict=True):
        assert_allclose(mean, weights @ T)
        assert_allclose(covariance, np.cov(T.T, aweights=weights, ddof=0), atol=1e-12)


def normal_profile(rng, k, q):
    root = np.linalg.cholesky(np.eye(k) + 0.5)
    return NormalLikelihood(np.arange(k), root, 7.0, rng.standard_normal((k, q)))


def pseudo_likelihood(rng, k, q):
    rows, edges = ArrayRows(rng.integers(2, size=(30, 3))), np.array([(0, 1), (1, 2)])
    regressions = NodeRegressions(
        rows, np.arange(3), edges, rng.normal(size=(30, q)), rng.random(30)
    )
    return PseudoLikelihood(regressions, np.arange(k), ridge=0.3)


@pytest.mark.parametrize(
    ("make", "k", "q"), [(normal_profile, 4, 3), (normal_profile, 2, 5), (pseudo_likelihood, 5, 3)]
)
def test_derivatives_of_special_likelihoods(make, k, q):
    rng = np.random.default_rng(0)
    likelihood, point = make(rng, k, q), rng.standard_normal((k, q))
    gradient, blocks = likelihood.derivatives(point)
    assert_allclose(gradient.ravel(), slopes(likelihood.value, point), atol=1e-6)
    ((_, matrices),) = disjoint_matrices(blocks, np.ones((k, q), dtype=bool))
    assert_allclose(
        -matrices[0], slopes(lambda c: likelihood.derivatives(c)[0].ravel(), point), atol=1e-6
    )


def test_trigamma_is_scipys():
    x = np.geomspace(1e-8, 1e12, 200)
    np.testing.assert_allclose(trigamma(x), polygamma(1, x), rtol=1e-14)
