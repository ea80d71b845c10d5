"""Fit a link: try its parts on held-out rows, weigh them, and fit the useful ones to every row."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.special import softmax

from suffice.core.errors import InputError
from suffice.core.progress import track
from suffice.core.typing import Array
from suffice.data.rows import ArrayRows
from suffice.data.sampling import column_scales, stratified_folds
from suffice.prediction.conformal import HeldOut
from suffice.prediction.directions import FurtherDirections, further_directions, on_reduced
from suffice.prediction.link import Link, blend_means, blend_odds
from suffice.prediction.metric import Prior, mean_prior
from suffice.prediction.repeats import Repeats
from suffice.prediction.smooth import Smoother, choose_basis, fit_on_basis
from suffice.prediction.smooth_classes import ClassPrior, ClassSmoother, choose_class_prior
from suffice.prediction.smooth_resistant import fit_resistant_smoother
from suffice.prediction.terms import (
    Regression,
    Term,
    choose_prior,
    fit_straight_term,
    fit_term,
    held_out_values,
    kernel_orders,
    own_pulls,
)
from suffice.selection.cross_validation import Split, compare_losses, splits

SMOOTHED = 4  # the leading scores that a smoother takes beside further directions
_SCORES_FOR_TERMS = 3
_ROWS_FOR_TERMS = 20
# Folds stop once this many rows are held out: of a smoother alone, or of the costlier terms.
_ENOUGH, ENOUGH_WITH_TERMS, _MOST_HELD_OUT = 3000, 400, 20_000
# Up to this many weights for each row, a reduction's optimism is known well enough without refits.
_SLIGHT = 0.1
_CHANCE_GAIN = 6  # what fitting the shares gains by chance, in the mean losses of single rows


@dataclass(frozen=True)
class Training:
    """Rows in canonical order, with copies merged.

    Attributes
    ----------
    columns, scores : ndarray
        Encoded X, and its reduction. Each ends in the ``n_adjusting`` encoded adjusting variables.
    y : ndarray of shape (n,) or (n, responses)
        Numbers, NaN where unknown, or positions among ``n_classes``, which is 0 for numbers.
    weights : ndarray
        They add up to the number of rows that they are worth.
    usual : ndarray of bool
        False where y is unknown, or the row is too far out to set any slope or scale. Such a row
        is still a centre of the kernels, and is held out and scored.
    components : ndarray of shape (d, p) or None
        Those of a linear reduction, if the link may use further directions of X.
    refit : callable or None
        Given training rows, the scores of every row under a reduction of those alone.
    event : ndarray of bool or None
        For censored times.
    repeats : Repeats or None
        If new rows can be expected to repeat these.
    """

    columns: Array
    scores: Array
    y: Array
    n_classes: int
    weights: Array
    clusters: Array | None
    usual: Array
    components: Array | None
    refit: Callable[[Array], Array] | None
    event: Array | None = None
    n_adjusting: int = 0
    repeats: Repeats | None = None

    def responses(self) -> list["Training"]:
        """The data for each response alone."""
        if self.y.ndim == 1:
            return [self]
        return [replace(self, y=y, usual=self.usual & ~np.isnan(y)) for y in self.y.T]

    @property
    def has_terms(self) -> bool:
        """Whether the link has more parts than a smoother."""
        wide = self.components is not None or self.scores.shape[1] >= _SCORES_FOR_TERMS
        return wide and int(self.usual.sum()) >= _ROWS_FOR_TERMS

    @property
    def weights_per_row(self) -> float:
        """The free weights of the linear reduction, over the rows or clusters that set them."""
        assert self.components is not None
        d, p = self.components.shape
        n = self.weights.sum() if self.clusters is None else len(np.unique(self.clusters))
        return float(d * (p - d) / n)

    @cached_property
    def targets(self) -> Array:
        """y as a column, or the indicators of the classes."""
        return np.eye(self.n_classes)[self.y] if self.n_classes else self.y[:, None]

    @cached_property
    def level(self) -> Array:
        """The mean of the targets."""
        return np.average(np.nan_to_num(self.targets), 0, self.weights * ~np.isnan(self.y))

    @cached_property
    def scales(self) -> tuple[Array, Array]:
        """The means of the terms' variables, and the factors that standardise them."""
        values = (self.scores if self.components is None else self.columns)[self.usual]
        mean, factor = column_scales(ArrayRows(values), self.weights[self.usual])
        # Standardising a rare category would put its rows far from all others.
        low, high = values.min(axis=0), values.max(axis=0)
        binary = ((values == low) | (values == high)).all(axis=0) & (factor > 0)
        return mean, np.divide(2, high - low, out=factor, where=binary)

    def regression(self, scores: Array) -> Regression:
        """What the terms are fitted to."""
        mean, factor = self.scales
        variables = ((scores if self.components is None else self.columns) - mean) * factor
        weights = self.weights / self.weights.mean()
        return Regression(variables, self.targets - self.level, weights)

    @cached_property
    def whole_smoother(self) -> Smoother | ClassSmoother:
        """The smooth function of the scores."""
        own = self._smoothed(self.scores, np.flatnonzero(self.usual))
        return self._class_prior.fit(*own) if self.n_classes else fit_resistant_smoother(*own)

    def smoother(self, scores: Array, rows: Array) -> Smoother | ClassSmoother:
        """A smoother on the basis of the whole one, fitted to these rows."""
        own = self._smoothed(scores, rows)
        if self.n_classes:
            return self._class_prior.fit(*own)
        return fit_resistant_smoother(*own, self.whole_smoother.basis)

    @cached_property
    def _class_prior(self) -> ClassPrior:
        scores, codes, weights = self._smoothed(self.scores, np.flatnonzero(self.usual))
        return choose_class_prior(scores, codes, self.n_classes, weights)

    def _smoothed(self, scores: Array, rows: Array) -> tuple[Array, Array, Array]:
        width = None if self.components is None else SMOOTHED  # a given reduction is used whole
        return scores[rows, :width], self.y[rows], self.weights[rows]

    def folds(self, n_folds: int, rng: np.random.Generator, enough: int) -> list[Split]:
        """Folds that each span y. A class of one or two rows is never held out."""
        everyone = np.arange(len(self.y))
        rare = np.bincount(self.y)[self.y] <= 2 if self.n_classes else np.zeros(len(self.y), bool)
        count = max(n_folds, len(everyone) // _MOST_HELD_OUT)
        labels = stratified_folds(everyone // count, count, clusters=self.clusters, rng=rng)
        if self.clusters is not None:
            rare = np.isin(self.clusters, self.clusters[rare])
        parts = [test[~rare[test]] for _, test in splits(labels, enough)]
        found = [(np.delete(everyone, test), test[~np.isnan(self.y[test])]) for test in parts]
        return [(train, test) for train, test in found if len(test) and self.usual[train].any()]

    def fold_scores(self, train: Array, aligned: bool = True) -> Array:
        """The scores under a reduction of these rows, ``aligned`` with those of the final one."""
        if self.refit is None:
            return self.scores
        if not aligned:
            return self.refit(train)
        design = np.column_stack([np.ones(len(self.y)), self.refit(train)])
        train = train[self.usual[train]]
        return design @ np.linalg.lstsq(design[train], self.scores[train])[0]


@dataclass(frozen=True, eq=False)
class Trial:
    """One fold: the value of each part on its held-out rows, (parts, rows, targets)."""

    rows: Array
    scores: Array
    leverages: Array
    values: Array
    priors: list[Prior]


def train_link(
    data: Training, n_folds: int | None, rng: np.random.Generator
) -> tuple[Link, HeldOut | None]:
    """The link and its held-out predictions. Its terms still take the columns, or the scores."""
    enough = ENOUGH_WITH_TERMS if data.has_terms else _ENOUGH
    trials = [] if n_folds is None else _try_folds(data, data.folds(n_folds, rng, enough))
    link = Link(data.whole_smoother, 1.0, [], 0 * data.level, None)
    if not trials:
        return link, None

    shares, intercept = _blend(data, *_pooled(trials))
    predictions = []
    for trial in trials:
        # On the few rows of a table that needs several folds, shares would flatter their own.
        others = [other for other in trials if other is not trial]
        own = _blend(data, *_pooled(others)) if len(others) > 1 else (shares, intercept)
        predictions.append(np.tensordot(own[0], trial.values, 1) + own[1])
    held = HeldOut(
        np.concatenate([trial.rows for trial in trials]),
        np.concatenate([trial.scores for trial in trials]),
        np.concatenate(predictions),
        np.concatenate([trial.leverages for trial in trials]),
    )
    known = np.flatnonzero(~np.isnan(data.y))
    priors = [mean_prior(own) for own in zip(*(trial.priors for trial in trials), strict=True)]
    kernels = [(share, prior) for share, prior in zip(shares[2:], priors, strict=True) if share]
    if data.repeats is not None and _can_leave_out(data, shares[0]):
        held = replace(held, pulls=_pulls(data, known, data.repeats.copies[known], kernels))
    if not shares[1:].any():
        return link, held
    whole = data.regression(data.scores)
    terms = [_in_units(fit_term(whole.take(known), prior), share, data) for share, prior in kernels]
    if shares[1]:
        straight = fit_straight_term(whole.take(np.flatnonzero(data.usual)))
        terms.insert(0, _in_units(straight, shares[1], data))
    intercept = intercept + shares[1:].sum() * data.level
    return Link(link.smooth, float(shares[0]), terms, intercept, None), held


def _can_leave_out(data: Training, smooth_share: float) -> bool:
    """Whether the kernels alone set a row's error apart from that of a new repeat of it.

    A copy has the row's own error. A near-copy does not, if the reduction has fitted its noise.
    """
    if data.clusters is None:
        return True
    return data.components is not None and (not smooth_share or data.weights_per_row <= _SLIGHT)


def _pulls(
    data: Training, known: Array, copies: Array, kernels: list[tuple[float, Prior]]
) -> Array:
    own, pulls = data.regression(data.scores).take(known), np.zeros(data.targets.shape)
    for share, prior in kernels:
        pulls[known] += share * own_pulls(own, prior, copies)
    return pulls


def with_support(link: Link, data: Training, reduced: Array) -> Link:
    """The link with the smoother that sizes its band: it bends in the leading variables alone."""
    target, weights = data.targets[data.usual, data.level.argmax()], data.weights[data.usual]
    leading, rest = np.hsplit(reduced[data.usual], [SMOOTHED])
    basis = choose_basis(leading, target, weights)
    basis = basis.straight_in(rest, weights) if rest.size else basis
    return replace(link, support=fit_on_basis(basis, reduced[data.usual], target, weights))


def _try_folds(data: Training, parts: list[Split]) -> list[Trial]:
    """Every part's values on each fold. The reduction is refitted only if honesty needs it."""
    checks = track(list(enumerate(parts)), "Checking on held-out rows")
    if not (parts and data.has_terms and data.components is not None):
        return [trial for _, part in checks if (trial := _refitted(data, *part))]
    # The terms do not use the reduction, so one that saw every row flatters only the smoother.
    tried = [_try_fold(data, data.scores, *part) for part in track(parts, "Trying links")]
    tried, is_slight = _without_optimism(data, data.components, tried)
    trials: list[Trial | None] = list(tried)
    for at, part in () if is_slight else checks:
        if not _blend(data, *_pooled(list(filter(None, trials))))[0][0]:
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
        information = max(1 - float(purity), _SLIGHT**2)
    step = min(used * data.weights_per_row, _SLIGHT) / information
    moved = []
    for trial in trials:
        smooth, *terms = trial.values
        errors = data.targets[trial.rows] - (np.exp(smooth) if data.n_classes else smooth)
        moved.append(replace(trial, values=np.array([smooth - step * errors, *terms])))
    return moved, data.weights_per_row <= _SLIGHT * information


def _try_fold(
    data: Training, scores: Array, train: Array, test: Array, earlier: Trial | None = None
) -> Trial:
    train, known = train[data.usual[train]], train[~np.isnan(data.y[train])]
    smooth = Link(data.smoother(scores, train), 1.0, [], 0 * data.level, None)
    values, priors = [smooth.predict(scores[test])], []
    if earlier is not None:
        values, priors = [*values, *earlier.values[1:]], earlier.priors
    elif data.has_terms:
        whole = data.regression(scores)
        own = whole.take(train)
        orders = kernel_orders(len(data.y), own.variables.shape[1])
        priors = [choose_prior(own, order) for order in orders]
        found = [fit_straight_term(own).predict(whole.variables[test])]
        found += [held_out_values(whole, prior, known, test, data.clusters) for prior in priors]
        values += [data.level + each for each in found]
    return Trial(test, scores[test], smooth.leverage(scores[test]), np.array(values), priors)


def _pooled(trials: list[Trial]) -> tuple[Array, Array]:
    rows = np.concatenate([trial.rows for trial in trials])
    return rows, np.concatenate([trial.values for trial in trials], axis=1)


def _blend(data: Training, rows: Array, values: Array) -> tuple[Array, Array]:
    """The weight of each part, and the intercept.

    It is the first that chance could have put behind the best: the smoother alone, the terms
    alone, or all.
    """
    blends = [(np.eye(len(values))[0], 0 * data.level)]
    rows, values = rows[data.usual[rows]], values[:, data.usual[rows]]
    if len(values) == 1 or not len(rows):
        return blends[0]
    y, weights = data.y[rows], data.weights[rows]
    shares = blend_means(values[1:], data.targets[rows], weights)
    if data.n_classes:
        # The terms are mixed by least squares, which is steadier on few rows than the likelihood.
        pair = np.array([values[0], np.tensordot(shares, values[1:], 1)])
        (size,), intercept = blend_odds(pair[1:], y, weights, data.level, False)
        blends.append((np.append(0, size * shares), intercept))
        (own, size), intercept = blend_odds(pair, y, weights, data.level, True)
        blends.append((np.append(own, size * shares), intercept))
    else:
        whole = blend_means(values, data.targets[rows], weights)
        blends += [(np.append(0, shares), np.zeros(1)), (whole, np.zeros(1))]
    fitted = np.array([np.tensordot(shares, values, 1) + intercept for shares, intercept in blends])
    if data.n_classes:
        fitted = softmax(fitted, axis=2)
    losses = np.sum((fitted - data.targets[rows]) ** 2, axis=2)
    clusters = None if data.clusters is None else data.clusters[rows]
    means, errors = compare_losses(losses, weights, clusters)
    # One wild miss, however large, is only a standard error, so that cannot be the whole test.
    allowed = np.minimum(errors, _CHANCE_GAIN * means.min() / len(rows))
    return blends[int(np.argmax(means - means.min() <= allowed))]


def _in_units(term: Term, share: float, data: Training) -> Term:
    """A share of the term, as a function of variables that are not standardised."""
    mean, factor = data.scales
    matrix = factor[:, None] * term.matrix
    return replace(
        term,
        matrix=matrix,
        offset=-mean @ matrix,
        intercept=share * term.intercept,
        slopes=share * term.slopes,
        coefficients=share * term.coefficients,
    )


def on_reduced_variables(
    data: Training, links: Sequence[Link]
) -> tuple[FurtherDirections | None, list[Link]]:
    """The directions that the links' terms need, and the links on the reduced variables."""
    if data.components is None or not any(link.terms for link in links):
        return None, list(links)
    (mean, factor), weights = data.scales, data.weights[data.usual]
    spread = np.divide(1, factor, where=factor > 0, out=0 * factor)[:, None]
    groups = [
        [
            replace(t, matrix=spread * t.matrix, offset=t.offset + mean @ t.matrix)
            for t in link.terms
        ]
        for link in links
    ]
    leading, variables = spread * data.components.T, (data.columns[data.usual] - mean) * factor
    rest, real = further_directions(variables, weights, leading, groups)
    p = len(mean) - data.n_adjusting
    rest[p:, real] = 0  # the link has the adjusting variables already
    centre = np.average(data.scores[data.usual], axis=0, weights=weights)
    origin = np.concatenate([centre, np.zeros(real.sum())])
    directions, kept = np.hstack([leading, rest]), np.append(np.ones(len(centre), bool), real)
    further = FurtherDirections(mean[:p], (factor[:, None] * rest[:, real])[:p])
    return further, [
        replace(link, terms=[on_reduced(term, directions, kept, origin) for term in terms])
        for link, terms in zip(links, groups, strict=True)
    ]
