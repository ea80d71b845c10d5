"""What held-out rows say about a predictor: how far to trust it, and how wide its errors are."""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import isotonic_regression, minimize_scalar
from scipy.special import log_softmax, stdtrit

from suffice.core.typing import Array
from suffice.data.rows import ArrayRows, mask_of
from suffice.data.sampling import column_scales, stratified_folds
from suffice.numerics.inducing import RidgePath
from suffice.prediction.repeats import Neighbourhood
from suffice.prediction.scale import ResponseScale
from suffice.prediction.smooth import Smoother, fit_smoother
from suffice.selection.cross_validation import N_FOLDS, splits

_ROWS_TO_MODEL_NOISE = 30
_ROWS_FOR_HALF_STRENGTH = 100
_MOST_COLUMNS_TO_MODEL_NOISE = 500
_SCORES_TO_MODEL_NOISE = 4
_RIDGES = np.logspace(-3, 4, 15)
_TAIL_FREEDOM = 4


@dataclass(frozen=True)
class HeldOut:
    """The link's values, (n, targets), at ``rows`` that neither it nor the reduction learned from.

    ``scores`` are the fold's, in the coordinates of the final reduction. If rows repeat,
    ``pulls`` is what every training row adds to the link's value at itself.
    """

    rows: Array
    scores: Array
    predictions: Array
    leverages: Array
    pulls: Array | None = None


@dataclass(frozen=True, eq=False)
class Piles:
    """The chance that y lies exactly at its lower and its upper bound, at each of ``centres``.

    ``tails`` has, for each held-out row, the largest tail at which its interval would hold it.
    """

    centres: Array
    at_low: Array
    at_high: Array
    tails: Array
    levels: Array


@dataclass(frozen=True, eq=False)
class Errors:
    """Held-out errors, each divided by a smooth estimate of its size, in increasing order.

    This is cross-conformal prediction: a new row's standardised error is like one of these.
    The log of the size is smooth in the leading scores, and in the prediction if it
    ``follows_centre``. It is also linear in the columns, since a reduction may miss a direction
    that acts only on the noise.
    """

    log_noise: Smoother
    mean: Array
    slopes: Array
    limits: tuple[float, float]
    strength: float
    unit: float
    standardised: Array
    levels: Array
    follows_centre: bool = False
    piles: Piles | None = None

    def noise(self, columns: Array | None, reduced: Array, centres: Array) -> Array:
        """The size of the noise at each row. Without columns, they are taken to be typical."""
        inputs = np.column_stack([centres, reduced]) if self.follows_centre else reduced
        logs = self.log_noise.predict(inputs[:, : self.log_noise.width])
        if columns is not None:
            logs += (columns - self.mean) @ self.slopes
        return self.unit * np.exp(self.strength * np.clip(logs, *self.limits))

    def ends(self, centres: Array, sizes: Array, level: float) -> Array:
        """Intervals with equal tails, (n, 2). An end is infinite where y is likely at its bound."""
        tail, piles = (1 - level) / 2, self.piles
        if piles is not None and 1 - level >= piles.levels[0]:
            # A row at a bound cannot fall beyond it, which leaves more for the other rows' tails.
            tail = float(np.clip(np.interp(1 - level, piles.levels, piles.tails), tail, 0.5))
        lower = -_upper_quantile(-self.standardised[::-1], 1 - self.levels[::-1], tail)
        upper = _upper_quantile(self.standardised, self.levels, tail)
        ends = centres[:, None] + np.outer(sizes, [lower, upper])
        if piles is not None:
            ends[np.interp(centres, piles.centres, piles.at_low) >= tail, 0] = -np.inf
            ends[np.interp(centres, piles.centres, piles.at_high) >= tail, 1] = np.inf
        return ends


@dataclass(frozen=True, eq=False)
class ErrorsByNearness:
    """The errors of rows that are ``near`` enough to repeat a training row, and of the others."""

    neighbourhood: Neighbourhood
    near: Errors
    far: Errors


def fit_errors(
    scale: ResponseScale,
    y: Array,
    centres: Array,
    weights: Array,
    columns: Array,
    held: HeldOut,
    gap_variances: Array,
    clusters: Array | None,
    copies: Array | int = 1,
) -> Errors:
    """Learn how the size of the errors varies, and the law of what is left.

    A row's ``copies`` count in the law, but say no more about the size than it does alone.
    """
    errors = scale.working(y) - centres
    sizes = np.abs(errors) / np.sqrt(1 + held.leverages)
    complete = gap_variances == 0
    if complete.sum() < _ROWS_TO_MODEL_NOISE:
        complete = np.ones(len(sizes), dtype=bool)
    follows = held.scores.shape[1] > 1
    scores = np.column_stack([centres, held.scores]) if follows else held.scores
    scores = scores[:, :_SCORES_TO_MODEL_NOISE] * (len(sizes) >= _ROWS_TO_MODEL_NOISE)
    # A floor keeps an error that happens to be near 0 from being an outlier among the logs. One
    # floor for all rows would flatten the fit, so a second round takes it from the first.
    typical = np.median(sizes)
    for _ in range(2):
        logs = np.log(sizes + 0.1 * typical + 1e-3 * sizes.mean() + 1e-100)
        log_noise = fit_smoother(scores[complete], logs[complete], weights[complete], rough=True)
        # No row may help to estimate the size of its own error.
        fitted = log_noise.left_out(scores, logs, weights * complete)
        mean, slopes, left_out = _linear_part(columns, logs - fitted, weights, complete)
        fitted += left_out
        typical = np.exp(np.minimum(fitted, logs.max()))
    if clusters is not None:
        fitted = _without_own_cluster(scores, columns, logs, weights, clusters)
    limits = float(np.sort(fitted)[len(fitted) // 50]), float(fitted.max())
    # Few errors show patterns by chance, and intervals that followed those would be too narrow.
    strength = float(1 / (1 + (_ROWS_FOR_HALF_STRENGTH / weights[complete].sum()) ** 2))
    if clusters is not None:
        strength *= trust_in_means(fitted, logs, weights, np.average(logs, weights=weights))
    noise = np.exp(strength * np.clip(fitted, *limits))
    unit = np.sqrt(np.average((sizes / noise)[complete] ** 2, weights=weights[complete])) + 1e-50
    standardised = errors / np.sqrt((unit * noise) ** 2 * (1 + held.leverages) + gap_variances)

    order, levels = _ranked(standardised, weights * copies)
    places = levels[np.argsort(order)]
    piles = _fit_piles(y == scale.low, y == scale.high, centres, places, weights * copies)
    law = standardised[order], levels
    return Errors(log_noise, mean, slopes, limits, strength, float(unit), *law, follows, piles)


def trust_in_means(predictions: Array, y: Array, weights: Array, mean: float) -> float:
    """The factor, up to 1, by which predictions should keep their distance from the mean.

    It is the slope of y on the held-out predictions plus two standard errors, so that only a
    reduction that has plainly fitted noise is shrunk.
    """
    if not len(y):
        return 1.0
    # One wild value, observed or predicted, must not decide the slope.
    low, high = np.quantile(y, [0.01, 0.99], method="nearest")
    predicted, observed = np.clip([predictions, y], low, high) - mean
    scatter = weights @ predicted**2
    if not scatter:
        return 1.0
    slope = weights @ (predicted * observed) / scatter
    spread = np.sqrt(weights @ (predicted * (observed - slope * predicted)) ** 2) / scatter
    return float(np.clip(slope + 2 * spread * np.clip(slope, 0, 1), 0, 1))


def trust_in_odds(log_odds: Array, codes: Array, weights: Array, shares: Array) -> float:
    """The factor, up to 1, on the log odds that gives held-out rows the highest likelihood."""
    own = np.arange(len(codes)), codes

    def loss(trust: float) -> float:
        return -float(weights @ temper(log_odds, shares, trust)[own])

    return float(minimize_scalar(loss, bounds=(0.01, 1), method="bounded").x)


def temper(log_probabilities: Array, shares: Array, trust: float) -> Array:
    """Move log probabilities towards the classes' overall shares."""
    return log_softmax(trust * log_probabilities + (1 - trust) * np.log(shares), axis=1)


def _linear_part(
    columns: Array, target: Array, weights: Array, used: Array
) -> tuple[Array, Array, Array]:
    """A ridge regression on the rows ``used``: its origin, slopes and leave-one-out values."""
    mean, factor = column_scales(ArrayRows(columns[used]), weights[used])
    n, p = columns[used].shape
    if n < _ROWS_TO_MODEL_NOISE or p > _MOST_COLUMNS_TO_MODEL_NOISE or not factor.any():
        return mean, np.zeros(p), np.zeros(len(target))
    standard, known = (columns - mean) * factor, target[used, None]
    path = RidgePath(standard[used], np.eye(p), weights[used], _RIDGES)
    best = path.losses(known).argmin(axis=0)
    slopes = path.solve(known, best)[:, 0]
    values = standard @ slopes
    values[used] = target[used] - path.left_out_errors(known)[:, best[0], 0]
    return mean, slopes * factor, values


def _without_own_cluster(
    scores: Array, columns: Array, logs: Array, weights: Array, clusters: Array
) -> Array:
    """The log of the noise at each row, as estimated from other clusters' rows."""
    fitted = np.full(len(logs), np.average(logs, weights=weights))
    if np.ptp(clusters):
        for train, test in splits(stratified_folds(logs, N_FOLDS, clusters=clusters)):
            smooth = fit_smoother(scores[train], logs[train], weights[train], rough=True)
            values, used = smooth.predict(scores), mask_of(train, len(logs))
            fitted[test] = (values + _linear_part(columns, logs - values, weights, used)[2])[test]
    return fitted


def _ranked(values: Array, weights: Array) -> tuple[Array, Array]:
    """The order of the values, and the chance that a new one falls below each in that order."""
    order = np.argsort(values, kind="stable")
    mass = weights[order] / weights.mean()
    return order, (np.cumsum(mass) + (1 - mass) / 2) / (len(mass) + 1)


def _fit_piles(
    low: Array, high: Array, centres: Array, places: Array, weights: Array
) -> Piles | None:
    """The piles at y's bounds, from masks of their rows and each error's place among all."""
    if not (low | high).any():
        return None
    order = np.argsort(centres, kind="stable")
    low, high, places, weights = low[order], high[order], places[order], weights[order]
    at_low = isotonic_regression(low, weights=weights, increasing=False).x
    at_high = isotonic_regression(high, weights=weights).x
    below = np.where(high, 1, np.where(low, np.maximum(at_low, places), places))
    above = np.where(low, 1, np.where(high, np.maximum(at_high, 1 - places), 1 - places))
    tails = np.minimum(below, above)
    ascending, levels = _ranked(tails, weights)
    return Piles(centres[order], at_low, at_high, tails[ascending], levels)


def _upper_quantile(ascending: Array, levels: Array, tail: float) -> float:
    if 1 - tail <= levels[-1]:
        return float(np.interp(1 - tail, levels, ascending))
    # Too few rows reach this far, so a heavy tail carries on from the largest error.
    growth = stdtrit(_TAIL_FREEDOM, 1 - tail) / stdtrit(_TAIL_FREEDOM, max(levels[-1], 0.6))
    return float(ascending[-1] + (ascending[-1] - np.median(ascending)) * (growth - 1))
