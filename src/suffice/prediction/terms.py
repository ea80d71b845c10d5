"""The terms of a link that draw on many variables: a straight one, a smooth one and a rough one.

Each is a Gaussian process regression of y, or of the indicators of the classes. The smooth term
has a full metric. The rough term sees each variable through its ranks, with a scale and a warp
of its own.
"""

from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.linalg import blas, cho_factor, cho_solve, lapack

from suffice.core.typing import Array
from suffice.data.sampling import mid_ranks, systematic_sample
from suffice.numerics.inducing import RidgePath, choose_points, whitener
from suffice.numerics.kernels import matern, matern_and_slope, matern_sum
from suffice.prediction.metric import (
    RANK_RANGE,
    SEGMENTS,
    Prior,
    first_prior,
    learn_prior,
    trend_basis,
)

_SMOOTH, _ROUGH = 2.5, 1.5  # orders of the Matern kernel
_MOST_MIXED_COLUMNS, _MOST_RANKED_COLUMNS = 500, 100
MOST_EXACT_ROWS, _CENTRES, _MOST_ROWS = 4000, 2000, 100_000
_WAVES, _SCREENING_ROWS = 6, 2000
_QUANTILES = np.linspace(0, 1, SEGMENTS + 1)
_RIDGES = np.logspace(-7, 1.5, 18)
# Indicators tie, so without a floor a metric could gain any likelihood by collapsing a class.
_LEAST_NOISE, _LEAST_NOISE_OF_CLASSES = 1e-7, 0.05
_CENTRES_WORTH_ROUNDING, _ROUNDING_ALLOWED = 500, 5e-4


@dataclass(frozen=True, eq=False)
class Term:
    """An additive trend in some inputs, plus a Matern kernel at each centre.

    The inputs are ``variables @ matrix + offset``. With ``knots``, each input is then replaced by
    its ``ranks``, interpolated, and level beyond them. The ``slopes`` are on their `trend_basis`,
    and the kernel is between ``inputs @ metric`` and the ``centres``, in their precision.
    """

    matrix: Array
    offset: Array
    knots: Array | None
    ranks: Array | None
    intercept: Array
    slopes: Array
    order: float
    metric: Array
    centres: Array
    coefficients: Array

    def predict(self, variables: Array) -> Array:
        """The term at each row, (n, targets)."""
        inputs = self._inputs(variables)
        bends = matern_sum(inputs @ self.metric, self.centres, self.coefficients, self.order)
        return self._trend(inputs) + bends

    def gradients(self, variables: Array) -> Array:
        """The gradient in the variables, (targets, n, variables), taking ranks as straight."""
        inputs = self._inputs(variables)
        points, (n, q), waves = inputs @ self.metric, inputs.shape, self._n_waves
        rises = (trend_basis(inputs + 0.01, waves) - trend_basis(inputs, waves)) / 0.01
        straight = (rises * self.slopes.T[:, None]).reshape(-1, n, 1 + waves, q).sum(axis=2)
        slope = matern_and_slope(points, self.centres, self.order)[1]
        pulls = self.coefficients.T[:, :, None]
        bent = slope @ (pulls * self.centres) - (slope @ pulls) * points
        return (bent @ self.metric.T + straight) @ self.matrix.T

    @property
    def _n_waves(self) -> int:
        return len(self.slopes) // len(self.offset) - 1

    def within(self, variables: Array, reach: float) -> "Term":
        """The term that is level once an input is ``reach`` times its range beyond these rows'."""
        if self.knots is not None:
            return self
        inputs = self._inputs(variables)
        margin = reach * np.ptp(inputs, axis=0)
        ends = np.array([inputs.min(axis=0) - margin, inputs.max(axis=0) + margin])
        return replace(self, knots=ends, ranks=ends)

    def _trend(self, inputs: Array) -> Array:
        return trend_basis(inputs, self._n_waves) @ self.slopes + self.intercept

    def _inputs(self, variables: Array) -> Array:
        return _ranked(variables @ self.matrix + self.offset, self.knots, self.ranks)


@dataclass(frozen=True)
class Regression:
    """Standardised variables, with centred targets, (n, k), and weights of mean about 1."""

    variables: Array
    targets: Array
    weights: Array

    @property
    def least_noise(self) -> float:
        """Relative to a kernel's variance."""
        return _LEAST_NOISE_OF_CLASSES if self.targets.shape[1] > 1 else _LEAST_NOISE

    def take(self, rows: Array) -> "Regression":
        """The rows at these positions."""
        return Regression(self.variables[rows], self.targets[rows], self.weights[rows])

    def at_most(self, size: int) -> "Regression":
        """An even sample of the rows."""
        rows, weights = systematic_sample(np.arange(len(self.weights)), size, self.weights)
        return replace(self.take(rows), weights=weights)


def kernel_orders(n: int, p: int) -> list[float]:
    """The kernel terms for a table of this shape: a full metric needs more rows than columns."""
    return [_SMOOTH, _ROUGH] if p < min(n, _MOST_MIXED_COLUMNS) else [_ROUGH]


def choose_prior(data: Regression, order: float) -> Prior:
    """Learn the prior of the smooth term or of the rough one."""
    data = data.at_most(_MOST_ROWS)
    columns = np.arange(data.variables.shape[1])
    if order == _ROUGH and len(columns) > _MOST_RANKED_COLUMNS:
        columns = _screened(data.at_most(_SCREENING_ROWS))
    start = first_prior(columns, order, _WAVES * (order == _ROUGH))
    return _learned(start, data, rotate=order == _SMOOTH)


def fit_quick_term(data: Regression) -> Term:
    """A smooth term with one scale for each variable."""
    start = first_prior(np.arange(data.variables.shape[1]), _SMOOTH, 0)
    return fit_term(data, _learned(start, data, rotate=False))


def fit_term(data: Regression, prior: Prior) -> Term:
    """The posterior mean: exact for few rows, and on inducing points for many."""
    return _fit_and_check(data.at_most(_MOST_ROWS), prior, 0, None)[0]


def try_term(
    data: Regression, prior: Prior, train: Array, test: Array, clusters: Array | None
) -> tuple[Term, Array]:
    """The term on all these rows, and predictions that have not seen the test rows' own y.

    The prior was learned without the test rows. Their errors are to stand for the term's own, so
    the predictions share its centres; where it is exact, they use all rows outside each cluster.
    """
    some, weights = systematic_sample(train, _MOST_ROWS, data.weights)
    own = data.take(np.concatenate([some, test]))
    own = replace(own, weights=np.concatenate([weights, data.weights[test]]))
    return _fit_and_check(own, prior, len(test), None if clusters is None else clusters[test])


def _fit_and_check(
    data: Regression, prior: Prior, n_held: int, clusters: Array | None
) -> tuple[Term, Array]:
    """The term, and held-out predictions for the last ``n_held`` rows, of these clusters."""
    inputs, knots, ranks = _inputs(data, prior)
    if len(inputs) <= MOST_EXACT_ROWS:
        posterior = _exactly(inputs, data, prior, n_held, clusters)
    else:
        posterior = _on_inducing_points(inputs, data, prior, n_held)
    intercept, slopes, centres, pulls, held_out = posterior
    # Single precision is twice as fast, and will do unless the coefficients nearly cancel.
    rounding = np.finfo(np.float32).eps * np.linalg.norm(pulls)
    if len(centres) > _CENTRES_WORTH_ROUNDING and rounding < _ROUNDING_ALLOWED * data.targets.std():
        centres = centres.astype(np.float32)
    matrix = (np.arange(data.variables.shape[1])[:, None] == prior.columns).astype(float)
    offset = np.zeros(len(prior.columns))
    term = Term(
        matrix, offset, knots, ranks, intercept, slopes, prior.order, prior.metric, centres, pulls
    )
    return term, held_out


def own_pulls(data: Regression, prior: Prior, copies: Array) -> Array:
    """How far an exact fit would move at each row, if one of its copies were left out."""
    factor = prior.factor(_inputs(data, prior)[0], data.weights)
    noise = (prior.noise / data.weights)[:, None]
    residuals = noise * cho_solve((factor, True), data.targets, check_finite=False)
    root = np.tril(lapack.dtrtri(factor, lower=True, overwrite_c=True)[0])
    unlevered = noise * np.vecdot(root.T, root.T)[:, None]
    return residuals * (1 - unlevered) / (copies[:, None] - 1 + unlevered)


def fit_straight_term(data: Regression) -> Term:
    """Ridge regression, at the ridge with the least leave-one-out error."""
    data = data.at_most(_MOST_ROWS)
    values, k = data.variables, data.targets.shape[1]
    slopes, intercept = np.zeros((values.shape[1], k)), np.zeros(k)
    if np.ptp(values, axis=0).any():
        # The slopes lie in the span of the rows, which in a wide table is the smaller space.
        span = np.linalg.qr(values.T)[0] if len(values) < values.shape[1] else np.eye(len(slopes))
        path = RidgePath(values @ span, np.eye(span.shape[1]), data.weights, _RIDGES)
        best = path.losses(data.targets).sum(axis=1).argmin()
        slopes = span @ path.solve(data.targets, np.full(k, best))
        intercept = path.shares @ (data.targets - values @ slopes)
    none = np.zeros((0, k))
    return Term(
        slopes, np.zeros(k), None, None, intercept, np.eye(k), _SMOOTH, np.eye(k), none, none
    )


def _learned(start: Prior, data: Regression, rotate: bool) -> Prior:
    inputs = _inputs(data, start)[0]
    return learn_prior(start, inputs, data.targets, data.weights, data.least_noise, rotate)


def _screened(data: Regression) -> Array:
    """The columns whose ranks explain the most alone, through a curve with a few bends."""
    centred = data.targets - np.average(data.targets, axis=0, weights=data.weights)
    angles = np.pi * mid_ranks(data.variables)
    explained = sum(
        np.sum(((centred.T * data.weights) @ np.cos(k * angles)) ** 2, axis=0) / np.sqrt(k)
        for k in range(1, _WAVES + 2)
    )
    return np.sort(np.argsort(-explained, kind="stable")[:_MOST_RANKED_COLUMNS])


def _inputs(data: Regression, prior: Prior) -> tuple[Array, Array | None, Array | None]:
    """The inputs of a kernel term, with its knots and ranks."""
    inputs = data.variables[:, prior.columns]
    if prior.warp is None:
        return inputs, None, None
    knots = np.quantile(inputs, _QUANTILES, axis=0, method="inverted_cdf", weights=data.weights)
    places = np.column_stack(
        [(column[:, None] == own).argmax(axis=0) for column, own in zip(inputs.T, knots.T)]  # noqa: B905
    )
    ranks = RANK_RANGE * (np.take_along_axis(mid_ranks(inputs, data.weights), places, 0) - 0.5)
    ranks = prior.warped(ranks)
    return _ranked(inputs, knots, ranks), knots, ranks


def _ranked(inputs: Array, knots: Array | None, ranks: Array | None) -> Array:
    if knots is None or ranks is None:
        return inputs
    return np.column_stack(list(map(np.interp, inputs.T, knots.T, ranks.T)))


class _Posterior(NamedTuple):
    intercept: Array
    slopes: Array
    centres: Array
    coefficients: Array
    held_out: Array


def _exactly(
    inputs: Array, data: Regression, prior: Prior, n_held: int, clusters: Array | None
) -> _Posterior:
    factor, last = prior.factor(inputs, data.weights), slice(len(inputs) - n_held, None)
    pulls = cho_solve((factor, True), data.targets, check_finite=False)
    slopes = (trend_basis(inputs, prior.n_waves) * prior.trend_variances).T @ pulls
    precision = cho_solve((factor[last, last], True), np.eye(n_held), check_finite=False)
    errors = pulls[last] / precision.diagonal()[:, None]
    for label in () if clusters is None else np.unique(clusters):
        own = np.flatnonzero(clusters == label)
        errors[own] = np.linalg.solve(precision[np.ix_(own, own)], pulls[last][own])
    held_out = data.targets[last] - errors
    return _Posterior(pulls.sum(axis=0), slopes, inputs @ prior.metric, pulls, held_out)


def _on_inducing_points(inputs: Array, data: Regression, prior: Prior, n_held: int) -> _Posterior:
    points, kernel = inputs @ prior.metric, partial(matern, order=prior.order)
    train, test = np.split(np.arange(len(points)), [len(points) - n_held])
    centres = points[choose_points(points[train], _CENTRES, kernel, prior.noise / 1000)]
    straight = 1 + len(prior.trend_variances)
    root = np.eye(straight + len(centres), order="F")
    root[1:straight] *= np.sqrt(prior.trend_variances)[:, None]
    root[straight:, straight:] = whitener(kernel(centres, centres))
    gram, cross = np.zeros_like(root), np.zeros((len(root), data.targets.shape[1]))
    solution, held_out = np.zeros_like(cross), np.empty_like(data.targets)
    for part in filter(len, (train, test)):
        for rows in np.array_split(part, 1 + len(part) // _CENTRES):
            basis, roots = trend_basis(inputs[rows], prior.n_waves), data.weights[rows, None] ** 0.5
            design = np.hstack([np.ones_like(roots), basis, kernel(points[rows], centres)])
            if part is test:  # the solution so far is that of the training rows
                held_out[rows] = design @ solution
            design *= roots
            gram = blas.dsyrk(1, design.T, 1, gram, overwrite_c=True)
            cross += design.T @ (roots * data.targets[rows])
        solution = _ridge_solution(gram, cross, root, prior.noise + 1e-12 * len(points))
    return _Posterior(
        solution[0], solution[1:straight], centres, solution[straight:], held_out[test]
    )


def _ridge_solution(upper: Array, cross: Array, root: Array, ridge: float) -> Array:
    """The coefficients, from the upper triangle of the design's products and a triangular root."""
    gram = blas.dtrmm(1, root, upper + np.triu(upper, 1).T, side=1, overwrite_b=True)
    gram = blas.dtrmm(1, root, gram, trans_a=1, overwrite_b=True)
    # Whitening magnifies the rounding of the sums, and their asymmetry measures it.
    gram.flat[:: len(gram) + 1] += ridge + np.linalg.norm(gram - gram.T)
    return root @ cho_solve(cho_factor(gram, lower=True, overwrite_a=True), root.T @ cross)
