"""What rows are worth when they come in clusters: alone, and given the others of their cluster."""

from dataclasses import replace

import numpy as np
import pandas as pd
from scipy import sparse

from suffice.core.typing import Array
from suffice.data.sampling import stratified_folds, subsample
from suffice.methods.forward.model.sample import Sample
from suffice.methods.forward.model.starts import leading, residuals
from suffice.methods.forward.model.state import Model
from suffice.selection.cross_validation import N_FOLDS, splits

_MOST_COLUMNS = 300
_RIDGES = np.array([1e-3, 1e-2, 0.1, 1, 10, 1e6])
_MOST_LEVELS = 2
_FEWEST_ROWS = 20
_CONSTANT = 0.01  # a share of the variance
_WORTHWHILE = 1.5  # times the information in a slope, for which a second search is worth its time


class Clusters:
    """The clusters of a sample's rows, from any labels."""

    def __init__(self, labels: Array) -> None:
        self.codes = np.unique(labels, return_inverse=True)[1]
        self.count, rows = self.codes.max() + 1, np.arange(len(labels))
        self.members = sparse.csr_array((np.ones(len(rows)), (self.codes, rows)))

    def counted(self, sample: Sample) -> Sample:
        """The sample with its weights divided by the design effect.

        That is the factor by which dependence inflates the variance of a slope in the worst
        column, of the mean or of the spread. No column then lets the link memorise clusters.
        """
        if self.count < 2:
            return sample
        X, errors = sample.X, self._held_out_errors(sample)
        columns = X.block(subsample(X.shape[1], _MOST_COLUMNS))
        kinds = [errors]
        if sample.scores is not None:
            kinds.append(np.abs(errors) - np.average(np.abs(errors), axis=0, weights=X.weights))
        return sample.discounted(max(self._inflation(each, columns, X.weights) for each in kinds))

    def conditioned(self, sample: Sample, model: Model) -> Sample | None:
        """The sample, adjusted for the level of each cluster. None if that would show little more.

        A row's level is a shrunken mean of the model's errors in the rows before it, in a shuffled
        order. That is the chain rule for random intercepts, so nearly every row counts as new. A
        mean of all the other rows would give away the row's own y, once the cluster was known.
        """
        weights = sample.X.weights * sample.design_effect
        errors = residuals(model)["mean"].T
        errors = errors - np.average(errors, axis=0, weights=weights)
        errors = errors @ leading(errors.T @ errors)[:, :_MOST_LEVELS]
        y = sample.slices if sample.scores is None else sample.scores
        if len(errors) - self.count < _FEWEST_ROWS or self._within(y.T).max() < _CONSTANT:
            return None
        spread = self._within(sample.X.block(subsample(sample.X.shape[1], _MOST_COLUMNS))).max()
        noise = self._within(errors)[0]
        # What contrasts within clusters say about a slope, over what the discounted rows say.
        information = (1 - self.count / len(errors)) * sample.design_effect * spread / noise
        if noise >= 1 or information < _WORTHWHILE:
            return None

        order = np.random.default_rng(0).permutation(len(errors))
        groups = pd.DataFrame(errors[order], index=order).groupby(self.codes[order])
        before = groups.cumsum().sort_index().to_numpy() - errors
        counts = groups.cumcount().sort_index().to_numpy()
        levels = before.T / (counts + noise / (1 - noise))
        adjust = np.vstack([sample.X.adjust, levels / levels[0].std()])
        dense = replace(sample.dense, X=replace(sample.X, weights=weights, adjust=adjust))
        # A cluster's first row has no level, and so a much wider error than the others.
        later = np.flatnonzero(counts)
        rest = replace(sample, dense=dense, design_effect=1.0).take(later)
        rest = Clusters(self.codes[later]).counted(rest)
        # Neighbours in a series stay dependent, whatever the level of their run.
        return rest if information > _WORTHWHILE * rest.design_effect else None

    def _within(self, values: Array) -> Array:
        """The share of each column's variance that is within clusters."""
        means = self.members @ values / self.members.sum(axis=1)[:, None]
        squares = np.sum((values - means[self.codes]) ** 2, axis=0)
        return squares / max(len(values) - self.count, 1) / (values.var(axis=0) + 1e-100) + 1e-9

    def _inflation(self, errors: Array, columns: Array, weights: Array) -> float:
        # Where a cluster's rows are all alike, two intraclass correlations give it (Moulton 1986).
        shared = self._correlations(errors, weights).mean() * self._correlations(columns, weights)
        exchangeable = 1 + shared.max() * (
            np.sum((self.members @ weights) ** 2) / weights.sum() - 1
        )

        # Where neighbours are more alike than others, only the sums of the scores show it. They are
        # noisy, so the columns are pooled.
        between = within = 0.0
        for target in errors.T:
            scores = columns * (target * weights)[:, None]
            scores -= np.outer(weights, scores.sum(axis=0) / weights.sum())
            between += np.sum((self.members @ scores) ** 2) * self.count / (self.count - 1)
            within += np.sum(scores**2 / weights[:, None])
        return float(max(exchangeable, between / (within + 1e-100), 1.0))

    def _correlations(self, values: Array, weights: Array) -> Array:
        """The intraclass correlation of each centred column."""
        weighted = values * weights[:, None]
        products = np.sum((self.members @ weighted) ** 2, axis=0) - np.sum(weighted**2, axis=0)
        pairs = np.sum((self.members @ weights) ** 2) - weights @ weights
        variances = weights @ values**2 / weights.sum()
        return np.clip(products / (max(pairs, 1e-9) * variances + 1e-100), -1, 1)

    def _held_out_errors(self, sample: Sample) -> Array:
        """What ridge regression on the other clusters leaves of y."""
        weights, prior = sample.X.weights, sample.dense
        targets = (sample.slices[:10] if sample.scores is None else sample.scores).T
        targets = targets - np.average(targets, axis=0, weights=weights)
        Z = prior.leading(_MOST_COLUMNS) * np.sqrt(prior.variances[:_MOST_COLUMNS])
        if (adjust := sample.X.adjust.T).size:
            both, roots = np.hstack([targets, Z]), np.sqrt(weights)[:, None]
            both -= adjust @ np.linalg.lstsq(adjust * roots, both * roots)[0]
            targets, Z = np.hsplit(both, [targets.shape[1]])
        folds = stratified_folds(np.arange(len(Z)), N_FOLDS, clusters=self.codes)
        errors = np.repeat(targets[None], len(_RIDGES), axis=0)
        for train, test in splits(folds):
            weighted = Z[train].T * (weights[train] / weights[train].sum())
            values, vectors = np.linalg.eigh(weighted @ Z[train])
            shrunk = np.add.outer(_RIDGES, values)[:, :, None]
            errors[:, test] -= (
                Z[test] @ vectors @ (vectors.T @ (weighted @ targets[train]) / shrunk)
            )
        return errors[np.argmin(np.sum(errors**2, axis=2) @ weights)]
