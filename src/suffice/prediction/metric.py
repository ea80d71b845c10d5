"""The metric of a kernel, learned by marginal likelihood on small blocks of rows.

The prior is a constant, an additive trend and a Matern process on ``inputs @ metric``. A step sees
one block, so the cost does not grow with the rows. Blocks are in turn spread out, which shows
the long scales, and close together, which shows the short ones.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.polynomial.chebyshev import chebvander
from scipy.linalg import blas, cho_factor, lapack
from scipy.special import softmax

from suffice.core.typing import Array
from suffice.data.sampling import subsample
from suffice.numerics.kernels import matern, matern_and_slope

RANK_RANGE = np.sqrt(12)  # ranks spread evenly over this have variance 1
SEGMENTS = 16  # of that range, each of which a warp stretches or shrinks
_BLOCKS, _POOL = (200, 300), 4000
_MOST_MIXED_FOR_NEIGHBOURS = 100
_RATE = 0.25
# A slope of the log likelihood that is well below this moves its parameter little.
_FAINT_SLOPE = 0.3
_WARP_PRECISION = 12.0
_ROUNDING = 1e-10


@dataclass(frozen=True)
class Prior:
    """A Gaussian process on some columns. Variances are relative to the Matern part's.

    If the columns are seen through their ranks, ``warp`` has for each the share of the range that
    each segment of ranks takes up. A large share lets the process step there.
    """

    columns: Array
    order: float
    metric: Array
    noise: float
    trend: Array
    n_waves: int
    warp: Array | None = None

    @property
    def trend_variances(self) -> Array:
        """The variance of the slope on each of `trend_basis`: one for lines and one for waves."""
        return np.repeat(self.trend, [len(self.columns), len(self.columns) * self.n_waves])

    def warped(self, ranks: Array) -> Array:
        """The inputs at these ranks."""
        if self.warp is None:
            return ranks
        cells, passed = _segments(ranks)
        starts = np.cumsum(self.warp, axis=1) - self.warp
        return RANK_RANGE * (starts.take(cells) + passed * self.warp.take(cells) - 0.5)

    def by_stretch(self, ranks: Array, by_input: Array) -> Array:
        """From a gradient in the inputs at these ranks, that in the logs of the shares."""
        assert self.warp is not None
        cells, passed = _segments(ranks)
        whole, part = (
            np.bincount(cells.ravel(), each.ravel(), self.warp.size).reshape(self.warp.shape)
            for each in (by_input, by_input * passed)
        )
        # A longer segment moves every row above it, and those within it in part.
        slope = RANK_RANGE * (whole.sum(axis=1, keepdims=True) - whole.cumsum(axis=1) + part)
        return self.warp * (slope - np.vecdot(slope, self.warp)[:, None])

    def factor(self, inputs: Array, weights: Array) -> Array:
        """In its lower triangle, the Cholesky factor of the covariance of these observations."""
        points = inputs @ self.metric
        basis = trend_basis(inputs, self.n_waves) * np.sqrt(self.trend_variances)
        return _factor(matern(points, points, self.order), basis, self.noise / weights)


def trend_basis(inputs: Array, n_waves: int) -> Array:
    """The inputs, then ever shorter and fainter cosines of each, for inputs that are ranks."""
    if not n_waves:
        return inputs
    waves = chebvander(np.cos((inputs / RANK_RANGE + 0.5) * np.pi), n_waves + 1)
    return np.hstack([inputs, *(waves[:, :, k] / k for k in range(2, n_waves + 2))])


def mean_prior(priors: Sequence[Prior]) -> Prior:
    """The prior whose squared distances and warps are the mean of these priors'."""
    columns = np.unique(np.concatenate([prior.columns for prior in priors]))
    square, warp = np.zeros((len(columns),) * 2), np.zeros((len(columns), SEGMENTS))
    for prior in priors:
        own = np.searchsorted(columns, prior.columns)
        square[np.ix_(own, own)] += prior.metric @ prior.metric.T / len(priors)
        warp[own] += 1 if prior.warp is None else prior.warp
    values, vectors = np.linalg.eigh(square)
    noise, *trend = np.exp(np.log([(prior.noise, *prior.trend) for prior in priors]).mean(axis=0))
    return replace(
        priors[0],
        columns=columns,
        metric=vectors * np.sqrt(np.abs(values)),
        noise=noise,
        trend=np.array(trend),
        warp=None if priors[0].warp is None else warp / warp.sum(axis=1, keepdims=True),
    )


def first_prior(columns: Array, order: float, n_waves: int) -> Prior:
    """An isotropic prior for standardised inputs, or for ranks if it has waves."""
    q = len(columns)
    warp = np.full((q, SEGMENTS), 1 / SEGMENTS) if n_waves else None
    return Prior(columns, order, np.eye(q) / np.sqrt(q), 0.08, np.full(2, 0.37 / q), n_waves, warp)


def learn_prior(
    start: Prior, inputs: Array, targets: Array, weights: Array, least_noise: float, rotate: bool
) -> Prior:
    """Learn each input's scale and warp, the noise and the trend, by Adam from a diagonal metric.

    With ``rotate`` the metric also mixes the inputs. The few steps keep it from fitting noise, as
    do weak priors: that the scales are alike, and that nothing is mixed or warped.
    """
    rng = np.random.default_rng(0)
    pool = subsample(len(inputs), _POOL, rng=rng)
    inputs, targets, weights = inputs[pool], targets[pool], weights[pool]
    n, q = inputs.shape
    size = min(int(np.clip(n // 4, *_BLOCKS)), n)
    steps = 30 + 30 * rotate + 10 * (start.warp is not None)
    logs = np.log([*start.metric.diagonal(), start.noise, *start.trend])
    pace, mixing, stretches = np.append(np.ones(q), [2, 2, 2]), np.eye(q), np.zeros((q, SEGMENTS))

    def current() -> Prior:
        return replace(
            start,
            metric=np.exp(logs[:q, None]) * mixing,
            noise=float(np.exp(logs[q])) + least_noise,
            trend=np.exp(logs[q + 1 :]),
            warp=None if start.warp is None else softmax(stretches, axis=1),
        )

    log_steps, mixing_steps, warp_steps = _Adam(), _Adam(), _Adam()
    share = size / n  # of the evidence, and so of the priors, that one block has
    for step in range(steps):
        prior, scales = current(), np.exp(logs[:q])
        if step % 2 and n > size:
            mixes, points = rotate and q < _MOST_MIXED_FOR_NEIGHBOURS, prior.warped(inputs)
            block = _neighbours(points @ prior.metric if mixes else points * scales, size, rng)
        else:
            block = subsample(n, size, rng=rng)
        own = prior.warped(inputs[block])
        by_point, by_variance = _slopes(prior, own, targets[block], weights[block])
        by_variance[0] *= 1 - least_noise / prior.noise
        by_input = by_point @ prior.metric.T if rotate else by_point * scales
        by_scale = 2 * np.sum(by_input * own, axis=0) - share * np.tanh(logs[:q] - logs[:q].mean())
        slope, rate = np.append(by_scale, by_variance), _RATE * min(1, 2 * (1 - step / steps))
        logs += rate * pace * log_steps(slope, slope**2)
        if rotate:
            slope = (own * scales).T @ by_point - share * q * (mixing - np.diag(mixing.diagonal()))
            mixing += rate * mixing_steps(slope, np.sum(slope**2))
        if prior.warp is not None:
            # A warp can isolate single rows, so it is held back most where a block is all there is.
            slope = 2 * prior.by_stretch(inputs[block], by_input)
            slope -= _WARP_PRECISION * share**2 * stretches
            stretches += 2 * rate * warp_steps(slope, slope**2)
    return current()


def _neighbours(points: Array, size: int, rng: np.random.Generator) -> Array:
    """The rows nearest to a random one. Rounding keeps the last bits from settling ties."""
    gaps = points - points[rng.integers(len(points))]
    return np.argsort(np.vecdot(gaps, gaps).astype(np.float32), kind="stable")[:size]


def _segments(ranks: Array) -> tuple[Array, Array]:
    """Each rank's place in a flattened warp, and how much of that segment lies below it."""
    places = (ranks / RANK_RANGE + 0.5) * SEGMENTS
    own = places.astype(np.intp).clip(0, SEGMENTS - 1)
    return own + SEGMENTS * np.arange(ranks.shape[1]), places - own


def _slopes(prior: Prior, inputs: Array, targets: Array, weights: Array) -> tuple[Array, Array]:
    """The log likelihood's gradient in the points, and in the logs of the noise and the trend.

    It is the mean over the targets, with their overall variance at its best value.
    """
    q = len(prior.columns)
    points = inputs @ prior.metric
    basis = trend_basis(inputs, prior.n_waves) * np.sqrt(prior.trend_variances)
    kernel, slope = matern_and_slope(points, points, prior.order)
    # Each matrix is symmetric, so BLAS works on its lower triangle, in place.
    factor = _factor(kernel, basis, prior.noise / weights)
    precision = lapack.dpotri(factor, lower=True, overwrite_c=True)[0]
    solved = blas.dsymm(1, precision, targets, lower=True)
    size = len(basis) / (np.vdot(solved, targets) + 1e-100)
    surplus = blas.dsyrk(size, solved, -1, precision, lower=True, overwrite_c=True)
    by_noise = prior.noise * np.sum(surplus.diagonal() / weights)
    by_trend = np.sum(blas.dsymm(1, surplus, basis, lower=True) * basis, axis=0)
    by_variance = np.array([by_noise, by_trend[:q].sum(), by_trend[q:].sum()]) / 2
    surplus *= slope.T
    pulls = blas.dsymm(1, surplus, np.column_stack([points, np.ones(len(points))]), lower=True)
    return pulls[:, :-1] - pulls[:, -1:] * points, by_variance


def _factor(kernel: Array, basis: Array, noise: Array) -> Array:
    """Add the constant, the trend and the noise to the kernel, and factor it, in place."""
    basis = np.column_stack([basis, np.ones(len(basis))])
    total = blas.dsyrk(1, basis, 1, kernel.T, lower=True, overwrite_c=True)
    np.fill_diagonal(total, (1 + _ROUNDING) * total.diagonal() + noise)
    return cho_factor(total, lower=True, overwrite_a=True, check_finite=False)[0]


class _Adam:
    """Steps of about unit size along the recent mean of noisy gradients (Kingma and Ba)."""

    def __init__(self) -> None:
        self.count, self.mean, self.square = 0, np.zeros(()), np.zeros(())

    def __call__(self, slope: Array, square: Array) -> Array:
        self.count += 1
        self.mean = self.mean + (slope - self.mean) * 0.3 / (1 - 0.7**self.count)
        self.square = self.square + (square - self.square) * 0.1 / (1 - 0.9**self.count)
        return self.mean / (np.sqrt(self.square) + _FAINT_SLOPE)
