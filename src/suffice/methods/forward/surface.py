"""A Gaussian process on a few indices, in a basis of inducing points.

The prior of a surface is a constant, a linear and a quadratic trend, and a squared-exponential
process with a full metric. Each part has its own amplitude, so a polynomial link costs no more
than its coefficients, and a direction that a surface ignores costs nothing.
"""

from dataclasses import dataclass, replace
from functools import cache

import numpy as np
from scipy.linalg import lapack

from suffice.core.typing import Array

CONSTANT_VARIANCE = 100.0
_JITTER = 1e-6
_ROUNDING = 1e-12
_KNOT_POOL = 200
# Precisions of the hyperpriors, on the log scale.
_AMPLITUDE_PULL, _METRIC_PULL = 0.06, 1.5


@dataclass(frozen=True)
class Prior:
    """``u @ metric`` has unit length scales.

    ``amplitudes`` are the variances of the constant, linear, quadratic and smooth parts.
    """

    amplitudes: Array
    metric: Array

    @classmethod
    def initial(cls, dimension: int, variance: float) -> "Prior":
        """A smooth, isotropic prior for a surface of about this variance."""
        amplitudes = np.array([CONSTANT_VARIANCE, 0.5 * variance, 0.2 * variance, 0.3 * variance])
        return cls(amplitudes, 0.7 * np.eye(dimension))

    def carried(self, overlap: Array) -> "Prior":
        """The prior in new indices, given the inner products of the old and new directions."""
        square = overlap.T @ self.metric @ self.metric.T @ overlap
        square += 0.25 * (np.eye(overlap.shape[1]) - overlap.T @ overlap)
        return replace(self, metric=np.linalg.cholesky(square))


def inverse_factor(matrix: Array) -> Array:
    """The inverse of the lower Cholesky factor."""
    if not len(matrix):
        return matrix
    factor, failed = lapack.dpotrf(matrix, lower=True, clean=True)
    if failed:
        raise np.linalg.LinAlgError("The matrix is not positive definite.")
    return lapack.dtrtri(factor, lower=True, overwrite_c=True)[0]


def gaussian_kernel(left: Array, right: Array) -> Array:
    """``exp(-|a - b|^2 / 2)`` for each pair of rows."""
    exponent = left @ right.T
    exponent -= 0.5 * np.einsum("ij,ij->i", left, left)[:, None]
    exponent -= 0.5 * np.einsum("ij,ij->i", right, right)
    # Subnormal numbers would slow every later product.
    return np.exp(np.maximum(exponent, -60, out=exponent), out=exponent)


def even_rows(n: int, limit: int) -> Array:
    """At most ``limit`` evenly spaced row numbers."""
    return np.linspace(0, n - 1, min(n, limit)).round().astype(int)


def choose_knots(points: Array, limit: int) -> Array:
    """Rows that span the kernel's space, by pivoted Cholesky on an even sample."""
    pool = even_rows(len(points), _KNOT_POOL)
    kernel = gaussian_kernel(points[pool], points[pool])
    # Every pivot starts at 1: tilt them so that rounding does not choose among ties.
    kernel.flat[:: len(pool) + 1] = 1 + np.linspace(1e-7, 0, len(pool))
    _, pivots, rank, _ = lapack.dpstrf(kernel, tol=3e-4, lower=True, overwrite_a=True)
    return pool[pivots[: min(rank, limit)] - 1]


@cache
def pairs(dimension: int) -> tuple[Array, Array, Array]:
    """Indices of the upper triangle, with the weights that make its basis orthonormal."""
    first, second = np.triu_indices(dimension)
    return first, second, np.where(first == second, 1.0, np.sqrt(2))


class Surface:
    """The posterior of k surfaces with one prior, given weighted working responses.

    Parameters
    ----------
    indices : ndarray of shape (n, d)
    knots : ndarray of int
        The rows that serve as inducing points.
    prior : Prior
    """

    def __init__(self, indices: Array, knots: Array, prior: Prior) -> None:
        d = indices.shape[1]
        self.indices, self.prior = indices, prior
        self.points = indices @ prior.metric
        self.centres = self.points[knots]
        self.kernel = gaussian_kernel(self.points, self.centres)
        self.knot_kernel = self.kernel[knots]
        self.whitener = inverse_factor(self.knot_kernel + _JITTER * np.eye(len(knots)))
        self.parts = np.repeat(np.arange(4), [1, d, d * (d + 1) // 2, len(knots)])
        self.smooth = slice(len(self.parts) - len(knots), None)
        self.features = self._features(indices, self.kernel)

    def _features(self, indices: Array, kernel: Array) -> Array:
        """Basis functions, scaled so that their coefficients are standard normal a priori."""
        first, second, scale = pairs(indices.shape[1])
        quadratic = (indices[:, first] * indices[:, second] - (first == second)) * scale
        parts = [np.ones((len(indices), 1)), indices, quadratic, kernel @ self.whitener.T]
        features = np.concatenate(parts, axis=1)
        features *= np.sqrt(self.prior.amplitudes[self.parts])
        return features

    def predict(self, indices: Array) -> Array:
        """The fitted surfaces at other rows, of shape (k, n)."""
        kernel = gaussian_kernel(indices @ self.prior.metric, self.centres)
        return self.coefficients @ self._features(indices, kernel).T

    def fit(self, target: Array, weights: Array) -> None:
        """Condition on targets of these precisions, both of shape (k, n)."""
        size = len(self.parts)
        self.roots = np.sqrt(weights)
        weighted = self.features * self.roots[:, :, None]
        self.factors = np.empty((len(target), size, size))
        for output, design in enumerate(weighted):
            precision = design.T @ design
            precision.flat[:: size + 1] += 1 + _ROUNDING * precision.diagonal()
            self.factors[output] = inverse_factor(precision)
        # The weighted hat matrix of an output is hat_root @ hat_root.T.
        self.hat_root = weighted @ self.factors.mT
        self.coefficients = (((target * self.roots)[:, None] @ self.hat_root) @ self.factors)[:, 0]
        self.values = self.coefficients @ self.features.T
        self.score = weights * (target - self.values)
        self.leverage = np.einsum("knm,knm->kn", self.hat_root, self.hat_root)
        self.complexity = 0.5 * np.sum(self.coefficients**2) - np.sum(
            np.log(np.diagonal(self.factors, axis1=1, axis2=2))
        )

    def unexplained(self, columns: Array) -> Array:
        """The information in (k, n, q) weighted columns that the surfaces cannot absorb."""
        k, n, q = columns.shape
        flat = columns.reshape(k * n, q)
        absorbed = (self.hat_root.mT @ columns).reshape(k * len(self.parts), q)
        total = flat.T @ flat
        total.flat[:: len(total) + 1] *= 1 + 1e4 * _ROUNDING
        return total - absorbed.T @ absorbed

    def _knot_weights(self) -> Array:
        return np.sqrt(self.prior.amplitudes[-1]) * (
            self.coefficients[:, self.smooth] @ self.whitener
        )

    def gradients(self) -> Array:
        """Each surface's gradient in the indices at each row, of shape (k, n, d)."""
        d = self.indices.shape[1]
        first, second, scale = pairs(d)
        weights = self._knot_weights()[:, :, None]
        smooth = self.kernel @ (weights * self.centres) - (self.kernel @ weights) * self.points
        trend = self.coefficients * np.sqrt(self.prior.amplitudes[self.parts])
        quadratic = np.zeros((len(trend), d, d))
        quadratic[:, first, second] = trend[:, 1 + d : self.smooth.start] * scale
        return (
            smooth @ self.prior.metric.T
            + trend[:, None, 1 : 1 + d]
            + self.indices @ (quadratic + quadratic.mT)
        )

    def improved_prior(self, typical: Prior, rate: float) -> Prior:
        """One average-information step up the marginal likelihood.

        The step is in the logarithms of the amplitudes and of the metric. A weak pull towards
        the typical prior settles what the data leave open.
        """
        d = self.indices.shape[1]
        first, second, scale = pairs(d)
        membership = self.parts[:, None] == np.arange(1, 4)
        variances = np.einsum("kij,kij->kj", self.factors, self.factors)
        amplitude_slope = 0.5 * np.sum(self.coefficients**2 + variances - 1, axis=0) @ membership
        metric_slope = self._metric_slope()[first, second] * scale
        columns = np.concatenate(
            [self.features @ (self.coefficients[:, :, None] * membership), self._stretch()], axis=2
        )
        information = 0.5 * self.unexplained(columns * self.roots[:, :, None])

        values, vectors = np.linalg.eigh(self.prior.metric.T @ self.prior.metric)
        log_metric = (vectors * (0.5 * np.log(values) - np.log(0.6))) @ vectors.T
        offset = np.concatenate([
            np.log(self.prior.amplitudes / typical.amplitudes)[1:],
            log_metric[first, second] * scale,
        ])  # fmt: skip
        pull = np.repeat([_AMPLITUDE_PULL, _METRIC_PULL], [3, len(first)])
        slope = np.concatenate([amplitude_slope, metric_slope]) - pull * offset
        damping = np.repeat([0.4, 2.0], [3, len(first)])
        step = rate * np.linalg.solve(information + np.diag(pull + damping), slope)
        step /= max(1.0, np.abs(step[:3]).max() / 2, np.abs(step[3:]).max() / 0.35)

        stretch = np.zeros((d, d))
        stretch[first, second] = stretch[second, first] = step[3:] / scale
        return Prior(
            self.prior.amplitudes * np.exp(np.concatenate([[0], step[:3]])),
            self.prior.metric @ (np.eye(d) + stretch + 0.5 * stretch @ stretch),
        )

    def _metric_slope(self) -> Array:
        """The evidence's gradient in S, where the points move to ``points @ (I + S)``."""
        smooth = self.smooth
        coefficients = self.coefficients[:, smooth]
        by_feature = self.score.T @ coefficients - np.sum(
            (self.hat_root @ self.factors[:, :, smooth]) * self.roots[:, :, None], axis=0
        )
        by_kernel = np.sqrt(self.prior.amplitudes[-1]) * by_feature @ self.whitener
        by_knots = (
            -0.5 * self.whitener.T @ (self.features[:, smooth].T @ by_feature) @ self.whitener
        )
        return -_scatter(by_kernel * self.kernel, self.points, self.centres) - _scatter(
            by_knots * self.knot_kernel, self.centres, self.centres
        )

    def _stretch(self) -> Array:
        """How each entry of S changes the surfaces, of shape (k, n, d(d + 1) / 2)."""
        first, second, scale = pairs(self.indices.shape[1])
        weights = self._knot_weights()[:, :, None]
        points, centres = self.points, self.centres
        linear = self.kernel @ (weights * centres)
        return -scale * (
            (self.kernel @ weights) * (points[:, first] * points[:, second])
            - linear[:, :, first] * points[:, second]
            - linear[:, :, second] * points[:, first]
            + self.kernel @ (weights * (centres[:, first] * centres[:, second]))
        )


def _scatter(weights: Array, left: Array, right: Array) -> Array:
    """The sum over pairs of ``weight * (a - b)(a - b)'``."""
    cross = left.T @ (weights @ right)
    return (
        (left.T * weights.sum(axis=1)) @ left
        + (right.T * weights.sum(axis=0)) @ right
        - cross
        - cross.T
    )
