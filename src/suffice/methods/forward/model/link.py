"""The link: a Gaussian process on a few indices, in a basis of inducing points.

Its prior is a constant, a linear and a quadratic trend, and a smooth process with a full metric.
Each part has its own amplitude, so a polynomial link costs no more than its coefficients. The
process has Cauchy's kernel, 1 / (1 + r^2 / 2), which mixes length scales and takes a seventh of the
time of an exponential. Its slope in r^2 / 2 is minus its square.

Arrays here have one column for each row of the data.
"""

from dataclasses import dataclass, replace
from functools import cache, cached_property

import numpy as np

from suffice.core.typing import Array
from suffice.methods.forward.model.conjugate import conjugate_gradients
from suffice.numerics.inducing import choose_points, inverse_factor
from suffice.numerics.kernels import squared_distances

CONSTANT_VARIANCE = 100.0
_JITTER = 1e-6
_ROUNDING = 1e-12
_FEW_OUTPUTS = 3
# Precisions of the hyperpriors, on the log scale.
_AMPLITUDE_PULL, _METRIC_PULL = 0.06, 1.5


@dataclass(frozen=True)
class LinkPrior:
    """``u @ metric`` has unit length scales.

    ``amplitudes`` are the variances of the constant, linear, quadratic and smooth parts.
    """

    amplitudes: Array
    metric: Array

    @classmethod
    def typical(cls, n_inputs: int, variance: float) -> "LinkPrior":
        """A smooth, isotropic prior for a link of about this variance."""
        amplitudes = np.array([CONSTANT_VARIANCE, 0.5 * variance, 0.2 * variance, 0.3 * variance])
        return cls(amplitudes, 0.7 * np.eye(n_inputs))

    def carried(self, overlap: Array) -> "LinkPrior":
        """The prior in new indices, given their correlations with the old."""
        square = overlap.T @ self.metric @ self.metric.T @ overlap
        square += 0.25 * (np.eye(overlap.shape[1]) - overlap.T @ overlap)
        return replace(self, metric=np.linalg.cholesky(square))

    def knots(self, inputs: Array, limit: int) -> Array:
        """Rows to serve as inducing points."""
        return choose_points(inputs.T @ self.metric, limit, _cauchy)


def _cauchy(left: Array, right: Array) -> Array:
    return 2 / (2 + squared_distances(left, right))


@cache
def _pairs(size: int) -> tuple[Array, Array, Array]:
    """Indices of the upper triangle, with the weights that make its basis orthonormal."""
    first, second = np.triu_indices(size)
    return first, second, np.where(first == second, 1.0, np.sqrt(2))


@dataclass(frozen=True)
class Link:
    """k functions of D inputs. ``coefficients`` is (k, features) and ``centres`` is (knots, D)."""

    metric: Array
    centres: Array
    coefficients: Array

    def features(self, inputs: Array) -> Array:
        """1, the inputs, their products and the kernel at each centre, from (D, n) inputs."""
        size, n = inputs.shape
        first, second, scale = _pairs(size)
        start = 1 + size + len(first)
        features = np.empty((start + len(self.centres), n))
        features[0], features[1 : 1 + size] = 1, inputs
        products = np.multiply(inputs[first], inputs[second], out=features[1 + size : start])
        products *= scale[:, None]
        products[first == second] -= 1
        left, right = np.ones((len(self.centres), size + 2)), np.ones((size + 2, n))
        left[:, :size], left[:, size] = -self.centres, 1 + np.vecdot(self.centres, self.centres) / 2
        points = np.matmul(self.metric.T, inputs, out=right[:size])
        right[-1] = np.einsum("dn,dn->n", points, points) / 2
        np.reciprocal(np.matmul(left, right, out=features[start:]), out=features[start:])
        return features

    def gradients(self, features: Array) -> Array:
        """Each function's gradient in the inputs, of shape (k, D, n)."""
        size, k = len(self.metric), len(self.coefficients)
        first, second, scale = _pairs(size)
        inputs, start = features[1 : 1 + size], 1 + size + len(first)
        quadratic = np.zeros((k, size, size))
        quadratic[:, first, second] = self.coefficients[:, 1 + size : start] * scale
        factors = np.vstack([self.metric @ self.centres.T, np.ones(len(self.centres))])
        heights = (self.coefficients[:, None, start:] * factors).reshape(k * (size + 1), -1)
        sums = (heights @ features[start:] ** 2).reshape(k, size + 1, -1)
        gradients = (quadratic + quadratic.mT) @ inputs + self.coefficients[:, 1 : 1 + size, None]
        return gradients + sums[:, :-1] - sums[:, -1:] * (self.metric @ self.metric.T @ inputs)


def curvature(weights: Array, change: Array) -> Array:
    """The Newton weights times a (k, n) change. Where k > 1, a common shift changes nothing."""
    weighted = weights * change
    if len(weights) > 1:
        weighted -= weights * (weighted.sum(axis=0) / weights.sum(axis=0))
    return weighted


def _shared(weights: Array) -> Array:
    """The mean of each row's curvature over the k - 1 contrasts."""
    if len(weights) == 1:
        return weights[0]
    total = weights.sum(axis=0)
    return np.maximum(total - (weights**2).sum(axis=0) / total, 1e-12 * total) / (len(weights) - 1)


class Level:
    """The posterior of a parameter that is the same in every row, after one Newton step."""

    def __init__(self, values: Array, score: Array, weights: Array) -> None:
        totals = weights.sum(axis=1, keepdims=True)
        step = np.clip(score.sum(axis=1, keepdims=True) / totals, -1, 1)
        level = np.vecdot(weights, values)[:, None] / totals + step
        self.link = Link(np.empty((0, 0)), np.empty((0, 0)), level)
        self.values = np.repeat(level, values.shape[1], axis=1)
        shared = _shared(weights)
        self.leverage = weights.sum(axis=0) / totals.sum()
        contrasts = max(len(weights) - 1, 1)
        self.complexity = 0.5 * contrasts * float(np.log1p(CONSTANT_VARIANCE * shared.sum()))


class Surface:
    """The posterior of a link, after one Newton step from ``values``.

    Parameters
    ----------
    inputs : ndarray of shape (D, n)
    knots : ndarray of int
        The rows that serve as inducing points.
    prior : LinkPrior
    values, score, weights : ndarray of shape (k, n)
    determined : float
        The effective number of parameters that this link sets in the directions. A steeper link
        pins them down more, which costs evidence, so it is shrunk. Without that cost, many columns
        would separate any classes and fit any noise. For a linear link this gives ridge regression.
    """

    def __init__(
        self,
        inputs: Array,
        knots: Array,
        prior: LinkPrior,
        values: Array,
        score: Array,
        weights: Array,
        determined: float = 0.0,
    ) -> None:
        size, k = len(inputs), len(values)
        self.prior, self.knots, self.weights = prior, knots, weights
        self.parts = np.repeat(np.arange(4), [1, size, size * (size + 1) // 2, len(knots)])
        self.smooth = smooth = slice(len(self.parts) - len(knots), None)
        centres = inputs[:, knots].T @ prior.metric
        self.features = features = Link(prior.metric, centres, np.empty(0)).features(inputs)
        self.whitener = inverse_factor(features[smooth, knots] + _JITTER * np.eye(len(knots)))
        # The coefficients of root @ features are standard normal a priori.
        root = np.eye(len(features))
        root[smooth, smooth] = self.whitener
        self.root = root = root * np.sqrt(prior.amplitudes[self.parts])[:, None]

        centred = values - np.vecdot(weights, values)[:, None] / weights.sum(axis=1, keepdims=True)
        signal = curvature(weights, centred)
        shrinkage = determined / (np.vdot(signal, centred) + 0.5 * determined + 1e-9)
        stiffer = weights * (1 + shrinkage)
        target = score - shrinkage * signal + curvature(stiffer, values)

        # All k outputs share one factorisation, at their mean curvature.
        self.roots = np.sqrt(_shared(stiffer))
        weighted = features * self.roots
        gram = weighted @ weighted.T
        gram.flat[:: len(gram) + 1] *= 1 + _ROUNDING
        self.factor = inverse_factor(root @ gram @ root.T + np.eye(len(gram)))
        # The posterior covariance of the coefficients is spread.T @ spread.
        self.spread = self.factor @ root
        self.hat_root = self.spread @ weighted
        if k == 1:
            self.standard = (target / self.roots) @ self.hat_root.T @ self.factor
        else:
            self.standard = self._solve_together(values, stiffer, target)
        self.link = Link(prior.metric, centres, self.standard @ root)
        self.values = self.link.coefficients @ features
        self.score = score - curvature(weights, self.values - values)
        self.shrunk_score = target - curvature(stiffer, self.values)
        self.leverage = np.einsum("mn,mn->n", self.hat_root, self.hat_root)
        self.contrasts = max(k - 1, 1)
        self.complexity = float(
            0.5 * np.sum(self.standard**2) - self.contrasts * np.log(self.factor.diagonal()).sum()
        )

    def _solve_together(self, values: Array, weights: Array, target: Array) -> Array:
        """Newton's step with each output's own curvature, preconditioned by the shared one."""
        features, covariance = self.root @ self.features, self.factor.T @ self.factor

        def times(standard: Array) -> Array:
            return curvature(weights, standard @ features) @ features.T + standard

        start = ((values - values.mean(axis=0)) * self.roots) @ self.hat_root.T @ self.factor
        rest = target @ features.T - times(start)
        return start + conjugate_gradients(times, lambda residual: residual @ covariance, rest)

    def improved_prior(self, typical: LinkPrior, rate: float) -> LinkPrior:
        """One average-information step up the marginal likelihood.

        The step is in the logarithms of the amplitudes and of the metric. A weak pull towards
        the typical prior settles what the data leave open.
        """
        prior, size = self.prior, len(self.prior.metric)
        first, second, scale = _pairs(size)
        membership = self.parts == np.arange(1, 4)[:, None]
        determined = self.contrasts * (1 - np.einsum("ij,ij->j", self.factor, self.factor))
        amplitude_slope = 0.5 * membership @ (np.sum(self.standard**2, axis=0) - determined)
        slope = np.concatenate([amplitude_slope, self.metric_slope()[first, second] * scale])

        few = self.link.coefficients[:_FEW_OUTPUTS]
        changes = np.concatenate(
            [(few[:, None] * membership) @ self.features, self._stretch(few)], 1
        )
        changes *= self.roots
        absorbed = changes @ self.hat_root.T
        information = np.sum(changes @ changes.mT - absorbed @ absorbed.mT, axis=0)
        information *= 0.5 * len(self.values) / len(few)

        values, vectors = np.linalg.eigh(prior.metric.T @ prior.metric)
        log_metric = (vectors * (0.5 * np.log(values) - np.log(0.6))) @ vectors.T
        offset = np.concatenate([
            np.log(prior.amplitudes / typical.amplitudes)[1:],
            log_metric[first, second] * scale,
        ])  # fmt: skip
        pull = np.repeat([_AMPLITUDE_PULL, _METRIC_PULL], [3, len(first)])
        damping = np.repeat([0.4, 2.0], [3, len(first)])
        step = rate * np.linalg.solve(information + np.diag(pull + damping), slope - pull * offset)
        step /= max(1.0, np.abs(step[:3]).max() / 2, np.abs(step[3:]).max() / 0.35)

        stretch = np.zeros((size, size))
        stretch[first, second] = stretch[second, first] = step[3:] / scale
        return LinkPrior(
            prior.amplitudes * np.exp(np.concatenate([[0], step[:3]])),
            prior.metric @ (np.eye(size) + stretch + 0.5 * stretch @ stretch),
        )

    @cached_property
    def _points(self) -> Array:
        return self.prior.metric.T @ self.features[1 : 1 + len(self.prior.metric)]

    @cached_property
    def _decay(self) -> Array:
        """How fast the kernel falls with half the squared distance."""
        return self.features[self.smooth] ** 2

    def metric_slope(self) -> Array:
        """The evidence's gradient in S, where the points move to ``(I + S) @ points``."""
        smooth, centres = self.smooth, self.link.centres.T
        # The spread is lower triangular, so these columns have nothing above the block.
        heights, spread = self.link.coefficients[:, smooth], self.spread[smooth, smooth]
        by_kernel = spread.T @ self.hat_root[smooth]
        by_kernel *= -self.contrasts * self.roots
        by_kernel += np.dot(heights.T, self.shrunk_score)
        by_kernel *= self._decay
        moments = heights.T @ heights + self.contrasts * (spread.T @ spread)
        inverse = self.contrasts * (self.whitener.T @ self.whitener)
        by_knots = (inverse - moments / self.prior.amplitudes[-1]) * self._decay[:, self.knots] / 2
        # The centres are rows too, so both sums are over pairs of a centre and a row.
        by_kernel[:, self.knots] += by_knots
        cross = centres @ by_kernel @ self._points.T
        own = (centres * by_kernel.sum(axis=1)) @ centres.T
        return cross + cross.T - own - (self._points * by_kernel.sum(axis=0)) @ self._points.T

    def _stretch(self, coefficients: Array) -> Array:
        """How each entry of S changes these functions, of shape (k, D(D + 1) / 2, n)."""
        points, centres, size = self._points, self.link.centres.T, len(self._points)
        first, second, scale = _pairs(size)
        factors = np.vstack([np.ones(len(self.knots)), centres, centres[first] * centres[second]])
        sums = (coefficients[:, None, self.smooth] * factors) @ self._decay
        linear, quadratic = sums[:, 1 : 1 + size], sums[:, 1 + size :]
        half = linear - sums[:, :1] * points / 2
        products = half[:, first] * points[second] + half[:, second] * points[first]
        return scale[:, None] * (products - quadratic)
