"""A smooth mean that is not led astray by wild values of y, or by noise that varies."""

from collections.abc import Callable
from functools import partial

import numpy as np

from suffice.core.typing import Array
from suffice.prediction.smooth import Smoother, fit_on_basis, fit_smoother
from suffice.prediction.smooth_basis import SmoothBasis

_ROUNDS = 4
_ROWS_TO_REWEIGHT = 50
# The spread of the log of the noise, below which weighting gains less than its error costs.
_UNEVEN = 0.3


def fit_resistant_smoother(
    scores: Array, y: Array, weights: Array, basis: SmoothBasis | None = None
) -> Smoother:
    """Like ``fit_smoother``, with wild values drawn in and noisy regions given less weight."""
    fit = partial(fit_smoother, scores) if basis is None else partial(fit_on_basis, basis, scores)
    smoother, tamed = _without_wild_values(fit, scores, y, weights)
    if weights.sum() < _ROWS_TO_REWEIGHT:
        return smoother
    own = np.minimum(smoother.leverage(scores) * weights, 0.9)
    sizes = np.abs(tamed - smoother.predict(scores)) / np.sqrt(1 - own)
    logs = np.log(sizes + 0.2 * np.median(sizes) + 0.01 * sizes.mean() + 1e-100)
    # A row's weight must not depend on its own y, or skewed noise would bias the mean.
    log_noise = fit_smoother(scores, logs, weights, rough=True).left_out(scores, logs, weights)
    log_noise -= np.average(log_noise, weights=weights)
    if np.average(log_noise**2, weights=weights) < _UNEVEN**2:
        return smoother
    precisions = weights * np.exp(-2 * np.clip(log_noise, -1.5, 3))
    return fit(tamed, precisions * (weights.sum() / precisions.sum()))


def _without_wild_values(
    fit: Callable[[Array, Array], Smoother], scores: Array, y: Array, weights: Array
) -> tuple[Smoother, Array]:
    """The fit, and y with any residual that holds a large share of the squared error cut back.

    So few are cut that under skewed noise this still estimates the mean (adaptive Huber).
    """
    ascending, skipped = np.sort(y), min(len(y) // 100 + 1, len(y) // 4)
    usual_range = ascending[-1 - skipped] - ascending[skipped] or np.inf
    smoother, tamed = fit(y, weights), y
    for _ in range(_ROUNDS):
        fitted = smoother.predict(scores)
        limit = max(_huber_limit(y - fitted, weights), usual_range)
        before, tamed = tamed, np.clip(y, fitted - limit, fitted + limit)
        if np.abs(tamed - before).max() <= 0.1 * limit:
            break
        smoother = fit(tamed, weights)
    return smoother, tamed


def _huber_limit(residuals: Array, weights: Array) -> float:
    """The limit t at which the sum of min(r^2, t^2) is t^2 log n."""
    order = np.argsort(-np.abs(residuals))
    squares, mass = residuals[order] ** 2, weights[order]
    room = np.log(weights.sum()) - (np.cumsum(mass) - mass)
    limits = np.cumsum((mass * squares)[::-1])[::-1][room > 0] / room[room > 0]
    return float(np.sqrt(limits.min())) if len(limits) else np.inf
