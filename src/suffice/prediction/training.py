"""The rows that a link is fitted to, with their scores, their folds and the smoother on them."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from suffice.core.typing import Array
from suffice.data.rows import ArrayRows
from suffice.data.sampling import column_scales, stratified_folds
from suffice.prediction.repeats import Repeats
from suffice.prediction.smooth import Smoother
from suffice.prediction.smooth_classes import ClassPrior, ClassSmoother, choose_class_prior
from suffice.prediction.smooth_resistant import fit_resistant_smoother
from suffice.prediction.terms import (
    Regression,
)
from suffice.selection.cross_validation import Split, splits

SMOOTHED = 4  # the leading scores that a smoother takes beside further directions
_SCORES_FOR_TERMS = 3
_ROWS_FOR_TERMS, _MOST_HELD_OUT = 20, 20_000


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
