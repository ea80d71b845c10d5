"""A smooth regression on a few scores, in time linear in the rows.

It is a Gaussian process on a fixed number of knots, with a linear trend. The length scales and
the noise are chosen by marginal likelihood.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache

import numpy as np

from suffice.core.threads import single_threaded
from suffice.core.typing import Array
from suffice.data.rows import ArrayRows
from suffice.prediction.smooth_basis import SmoothBasis, lay_out

_RIDGES = np.logspace(-12, 3, 61)
_SHORTEST, _LONGEST = -2, 5  # powers of 2
_MOST_SEPARATE_LENGTHS = 4


@dataclass(frozen=True, eq=False)
class Smoother:
    """A fitted smooth function. ``noise`` is the residual standard deviation at weight 1."""

    basis: SmoothBasis
    centre: Array
    level: float
    coefficients: Array
    posterior_root: Array
    n: float
    noise: float

    @property
    def width(self) -> int:
        """The number of scores that it takes."""
        return len(self.basis.mean)

    def predict(self, scores: Array) -> Array:
        """The function at each row of scores, (n, d)."""
        return self.level + ArrayRows(scores).map(
            lambda block: (self.basis(block) - self.centre) @ self.coefficients
        )

    def leverage(self, scores: Array) -> Array:
        """The variance of the fitted function at each row, over that of the noise."""
        return 1 / self.n + ArrayRows(scores).map(
            lambda block: (((self.basis(block) - self.centre) @ self.posterior_root) ** 2).sum(1)
        )

    def left_out(self, scores: Array, y: Array, weights: Array) -> Array:
        """For the rows that were fitted, the value at each if it had been left out."""
        fitted, own = self.predict(scores), np.minimum(self.leverage(scores) * weights, 0.9)
        return fitted - own / (1 - own) * (y - fitted)

    def std_error(self, scores: Array) -> Array:
        """The standard error of ``predict``, taking the scores as given."""
        return self.noise * np.sqrt(self.leverage(scores))


def fit_smoother(
    scores: Array, y: Array, weights: Array | None = None, *, rough: bool = False
) -> Smoother:
    """Fit y, (n,), as a smooth function of the scores, (n, d). Weights count repeated rows.

    ``rough`` takes few knots and one length scale, which is enough for a very noisy y.
    """
    mass = np.ones(len(y)) if weights is None else weights
    return fit_on_basis(choose_basis(scores, y, mass, rough), scores, y, mass)


def choose_basis(scores: Array, y: Array, weights: Array, rough: bool = False) -> SmoothBasis:
    """Knots among the scores, at the length scales that suit y."""
    d = scores.shape[1]
    few, many = (30, 30) if rough else (min(30 * d, 90), min(70 * d, 280))
    with single_threaded():
        basis, chosen, mass = lay_out(scores, y, weights, few if weights.sum() <= 500 else many)
        tuning = scores[chosen], y[chosen], mass

        def misfit(lengths: Array) -> float:
            return _fit(basis.with_lengths(lengths, few), *tuning)[1]

        return basis.with_lengths(search_lengths(misfit, d, separately=not rough))


def fit_on_basis(basis: SmoothBasis, scores: Array, y: Array, weights: Array) -> Smoother:
    """`fit_smoother`, with the knots and the length scales given."""
    return _fit(basis, scores, y, weights)[0]


def search_lengths(misfit: Callable[[Array], float], d: int, separately: bool) -> Array:
    """Double or halve the length scales while the misfit falls: together, then one at a time."""

    @cache
    def at(powers: tuple[int, ...]) -> float:
        return misfit(2.0 ** np.array(powers))

    moves = [np.ones(d, dtype=int)]
    if separately and 1 < d <= _MOST_SEPARATE_LENGTHS:
        moves += list(np.eye(d, dtype=int)[::-1])
    # Two starts: a long scale alone can mistake a fast oscillation for noise.
    best = min((0,) * d, (2,) * d, key=at)
    for move in moves:
        for sign in (1, -1):
            while True:
                trial = tuple(np.clip(best + sign * move, _SHORTEST, _LONGEST).tolist())
                if at(trial) > at(best) - 0.01:
                    break
                best = trial
    return 2.0 ** np.array(best)


def _fit(basis: SmoothBasis, scores: Array, y: Array, weights: Array) -> tuple[Smoother, float]:
    """The fit at the best ridge, and its negative log marginal likelihood."""
    n, root = float(weights.sum()), basis.prior_root()
    level = float(weights @ y / n)

    def sums(block: Array, target: Array, mass: Array) -> tuple[Array, Array, Array, Array]:
        design, roots = basis(block), np.sqrt(mass)
        features = design @ root * roots[:, None]
        return mass @ design, roots @ features, features.T @ features, (roots * target) @ features

    total, feature_total, gram, cross = ArrayRows(scores).reduce(sums, y - level, weights)
    values, vectors = np.linalg.eigh(gram - np.outer(feature_total, feature_total / n))
    values = np.maximum(values, 0)
    cross = np.where(values > 1e-13 * values[-1], cross @ vectors, 0)
    scatter = float(weights @ (y - level) ** 2)
    ridges = n * _RIDGES[:, None]
    # The floor is above rounding error, which would otherwise choose the fit to an exact y.
    unexplained = np.maximum(scatter - (cross**2 / (values + ridges)).sum(axis=1), 0)
    unexplained += 1e-8 * scatter + np.finfo(float).tiny
    misfits = (n - 1) * np.log(unexplained) + np.log1p(values / ridges).sum(axis=1)
    best = int(misfits.argmin())
    shrinkage = 1 / np.sqrt(values + ridges[best])
    posterior_root = root @ vectors * shrinkage
    coefficients = posterior_root @ (shrinkage * cross)
    noise = float(np.sqrt(unexplained[best] / max(n - 1, 1)))
    smoother = Smoother(basis, total / n, level, coefficients, posterior_root, n, noise)
    return smoother, float(misfits[best] / 2)
