"""Try the parts of a link on held-out rows, and weigh them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import softmax

from suffice.core.errors import InputError
from suffice.core.progress import track
from suffice.core.typing import Array
from suffice.prediction.link import Link, blend_means, blend_odds
from suffice.prediction.metric import Prior
from suffice.prediction.terms import (
    Term,
    choose_prior,
    fit_straight_term,
    kernel_orders,
    try_term,
)
from suffice.prediction.training import Training

# Folds stop once this many rows are held out: of a smoother alone, or of the costlier terms.
_ENOUGH, _ENOUGH_WITH_TERMS = 3000, 550
# Up to this many weights for each row, a reduction's optimism is known well enough without refits.
SLIGHT = 0.1
_UNTRIMMED = 0.95
_CHANCE_GAIN = 2  # Akaike's price of one more share, in the mean losses of single rows


@dataclass(frozen=True, eq=False)
class Trial:
    """One fold: the value of each part on its held-out rows, (parts, rows, targets).

    ``terms`` are those of the ``priors``, fitted to the held-out rows as well.
    """

    rows: Array
    scores: Array
    leverages: Array
    values: Array
    priors: Sequence[Prior] = ()
    terms: Sequence[Term] = ()


def try_folds(data: Training, n_folds: int, rng: np.random.Generator) -> list[Trial]:
    """Every part's values on each fold. The reduction is refitted only if honesty needs it."""
    parts = data.folds(n_folds, rng, _ENOUGH_WITH_TERMS if data.has_terms else _ENOUGH)
    checks = track(list(enumerate(parts)), "Checking on held-out rows")
    if not (parts and data.has_terms and data.components is not None):
        return [trial for _, part in checks if (trial := _refitted(data, *part))]
    # The terms do not use the reduction, so one that saw every row flatters only the smoother.
    tried = [_try_fold(data, data.scores, *part) for part in track(parts, "Trying links")]
    tried, is_slight = _without_optimism(data, data.components, tried)
    trials: list[Trial | None] = list(tried)
    for at, part in () if is_slight else checks:
        if not blend(data, list(filter(None, trials)))[0][0]:
            break
        trials[at] = _refitted(data, *part, tried[at])
    return list(filter(None, trials))


def _refitted(
    data: Training, train: Array, test: Array, earlier: Trial | None = None
) -> Trial | None:
    try:
        return _try_fold(data, data.fold_scores(train), train, test, earlier)
    except InputError:  # such as a column that varies only within this fold
        return None


def _without_optimism(
    data: Training, components: Array, trials: list[Trial]
) -> tuple[list[Trial], bool]:
    """The trials as if the reduction had not seen their rows, and whether that can be relied on.

    Leaving a row out moves the fit there away from its y, by its error times the number of weights
    over the information in all rows. Where that is not slight, it is understated here.
    """
    rows, values = _pooled(trials)
    used, information = components.any(axis=0).mean(), 1.0
    if data.n_classes:
        purity = np.average(np.sum(np.exp(2 * values[0]), axis=1), weights=data.weights[rows])
        information = max(1 - float(purity), SLIGHT**2)
    step = min(used * data.weights_per_row, SLIGHT) / information
    moved = []
    for trial in trials:
        smooth, *terms = trial.values
        errors = data.targets[trial.rows] - (np.exp(smooth) if data.n_classes else smooth)
        moved.append(replace(trial, values=np.array([smooth - step * errors, *terms])))
    return moved, data.weights_per_row <= SLIGHT * information


def _try_fold(
    data: Training, scores: Array, train: Array, test: Array, earlier: Trial | None = None
) -> Trial:
    train, known = train[data.usual[train]], train[~np.isnan(data.y[train])]
    smooth = Link(data.smoother(scores, train), 1.0, [], 0 * data.level, None)
    first = smooth.predict(scores[test])
    trial = Trial(test, scores[test], smooth.leverage(scores[test]), first[None])
    if earlier is not None:
        values = np.array([first, *earlier.values[1:]])
        return replace(trial, values=values, priors=earlier.priors, terms=earlier.terms)
    if not data.has_terms:
        return trial
    whole = data.regression(scores)
    own = whole.take(train)
    orders = kernel_orders(len(data.y), own.variables.shape[1])
    priors = [choose_prior(own, order) for order in orders]
    tried = [try_term(whole, prior, known, test, data.clusters) for prior in priors]
    terms, found = zip(*tried, strict=True)
    straight = fit_straight_term(own).predict(whole.variables[test])
    values = np.array([first, *(data.level + each for each in (straight, *found))])
    return replace(trial, values=values, priors=priors, terms=terms)


def _pooled(trials: list[Trial]) -> tuple[Array, Array]:
    rows = np.concatenate([trial.rows for trial in trials])
    return rows, np.concatenate([trial.values for trial in trials], axis=1)


def blend(data: Training, trials: list[Trial]) -> tuple[Array, Array]:
    """The weight of each part, and the intercept.

    It is the first that chance could have put behind the best: the smoother alone, the terms
    alone, or all.
    """
    rows, values = _pooled(trials)
    blends = [(np.eye(len(values))[0], 0 * data.level)]
    rows, values = rows[data.usual[rows]], values[:, data.usual[rows]]
    if len(values) == 1 or not len(rows):
        return blends[0]
    y, weights = data.y[rows], data.weights[rows]
    # A row with hundreds of copies says no more than any other about which part is best.
    trimmed = np.minimum(weights, np.quantile(weights, _UNTRIMMED))
    shares = blend_means(values[1:], data.targets[rows], trimmed)
    if data.n_classes:
        # The terms are mixed by least squares, which is steadier on few rows than the likelihood.
        pair = np.array([values[0], np.tensordot(shares, values[1:], 1)])
        (size,), intercept = blend_odds(pair[1:], y, weights, data.level, False)
        blends.append((np.append(0, size * shares), intercept))
        (own, size), intercept = blend_odds(pair, y, weights, data.level, True)
        blends.append((np.append(own, size * shares), intercept))
    else:
        whole = blend_means(values, data.targets[rows], trimmed)
        blends += [(np.append(0, shares), np.zeros(1)), (whole, np.zeros(1))]
    fitted = np.array([np.tensordot(shares, values, 1) + intercept for shares, intercept in blends])
    if data.n_classes:
        fitted = softmax(fitted, axis=2)
    losses = np.average(np.sum((fitted - data.targets[rows]) ** 2, axis=2), 1, trimmed)
    # A standard error would not do: one wild miss, however large, is within one.
    return blends[int(np.argmax(losses <= losses.min() * (1 + _CHANCE_GAIN / len(rows))))]
