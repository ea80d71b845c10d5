"""The independent units of a study: rows, repeats of rows, or clusters."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.linalg import solve_banded
from scipy.sparse import csr_array

from suffice.core.typing import Array

_SIGNIFICANT = 3.5  # standard errors of an autocorrelation


@dataclass(frozen=True)
class Units:
    """How rows weigh and hang together. Its methods take arrays with a row for each row.

    Attributes
    ----------
    weights : ndarray of shape (n,)
    repeats : ndarray of shape (n,)
        The independent observations that each row stands for: the same within a cluster.
    clusters : ndarray of int or None
        Numbered from 0 without gaps.
    serial, ratio : float
        The working model within a cluster: the correlation of neighbouring rows, and the variance
        of a random intercept over that of the noise.
    exchangeable : bool
        Whether any two rows of a cluster are as alike as any other two.
    has_intercepts : bool
        Whether a cluster's mean error measures its level.
    """

    weights: Array
    repeats: Array
    clusters: Array | None = None
    serial: float = 0.0
    ratio: float = 0.0
    exchangeable: bool = True
    has_intercepts: bool = True

    @classmethod
    def of(cls, n: int, weights: Array | None, counts: bool, clusters: Array | None) -> "Units":
        """The units of n rows. ``counts`` says that the weights are frequencies."""
        weights = np.ones(n) if weights is None else weights
        if clusters is not None:
            return cls(weights, np.ones(n), np.unique(clusters, return_inverse=True)[1])
        return cls(weights, weights if counts else np.ones(n))

    @cached_property
    def count(self) -> float:
        """The number of units."""
        return float(self.sizes.sum())

    @cached_property
    def sizes(self) -> Array:
        """The units that each row of ``sums`` stands for."""
        return self.sums(self.repeats) / self.sums(np.ones(len(self.repeats)))

    @cached_property
    def scales(self) -> Array:
        """The weight of one observation of each row."""
        return self.weights / self.repeats

    @cached_property
    def masses(self) -> Array:
        """What a row's value is multiplied by in a sum whose variance is the sum of squares."""
        return self.weights / np.sqrt(self.repeats)

    def sums(self, values: Array) -> Array:
        """The total over each cluster, or else the rows themselves."""
        return values if self.clusters is None else self._members @ values

    def pieces(self, influence: Array) -> Array:
        """Independent pieces of the error of a weighted mean, from rows on the second axis."""
        return np.array([self.sums(own * self.masses[:, None]) for own in influence])

    def freedom(self, variances: Array) -> Array:
        """Satterthwaite's degrees of freedom for a sum of squares over units, by column.

        ``variances`` is each row's share of its mean (after Bell and McCaffrey 2002).
        """
        shares = self.sums(variances)
        shares = shares / np.maximum(shares.sum(axis=0), 1e-300)
        return np.clip(1 / np.maximum(1 / self.sizes @ shares**2, 1e-300), 1, self.count - 1)

    def whiten(self, columns: Array) -> Array:
        """Transform columns so that least squares on them is that of the working model."""
        if self.serial:
            own, before = self._filter[:, :, None]
            columns = own * columns + np.roll(before * columns, 1, axis=0)
        if self.ratio:
            columns = columns - (1 - self._kept) * self._means(columns)
        return np.sqrt(self.weights)[:, None] * columns

    def colour(self, columns: Array) -> Array:
        """The inverse of ``whiten``."""
        columns = columns / np.sqrt(self.weights)[:, None]
        if self.ratio:
            columns = columns + (1 / self._kept - 1) * self._means(columns)
        return solve_banded((1, 0), self._filter, columns) if self.serial else columns

    def fitted_to(self, residuals: Array) -> "Units":
        """The units with the working model that these residuals suggest, by their moments."""
        n, within = len(residuals), residuals - self._means(residuals)
        pairs = self._continues[:-1]
        serial = np.sum(within[:-1][pairs] * within[1:][pairs]) / max(np.sum(within**2), 1e-300)
        exchangeable = bool(serial * np.sqrt(n) <= _SIGNIFICANT)
        # Rows are in order of time only where a cluster is one stretch of them.
        is_series = not exchangeable and n - pairs.sum() < 1.5 * self.count
        units = replace(self, serial=float(serial) * is_series, exchangeable=exchangeable)
        residuals = units.whiten(residuals) / np.sqrt(self.weights)[:, None]
        means = self._means(residuals)
        noise = np.sum((residuals - means) ** 2) / max(n - self.count, 1)
        between = (np.sum(means**2) - self.count * noise) / n
        return replace(units, ratio=float(max(between, 0) / noise) if noise > 0 else 0.0)

    @cached_property
    def levels(self) -> Array:
        """A whitened column that is constant within each cluster, and of length 1 there."""
        return np.sqrt(self.weights / self.sums(self.weights)[self.clusters])

    def between(self, columns: Array) -> float:
        """The part of the sum of squares of whitened columns that lies between clusters."""
        return float(np.sum(self.sums(self.levels[:, None] * columns) ** 2))

    def varies_within(self, columns: Array) -> bool:
        """Whether these columns differ between the rows of some cluster."""
        return self.clusters is not None and not np.allclose(columns, self._means(columns))

    @cached_property
    def _members(self) -> csr_array:
        n = len(self.weights)
        return csr_array((np.ones(n), (self.clusters, np.arange(n))))

    @cached_property
    def _continues(self) -> Array:
        """Whether the next row is of the same cluster."""
        return np.append(np.diff(np.asarray(self.clusters)) == 0, False)

    @cached_property
    def _filter(self) -> Array:
        """The two diagonals of Prais and Winsten's transformation."""
        own = np.where(np.roll(self._continues, 1), 1, np.sqrt(1 - self.serial**2))
        return np.array([own, -self.serial * self._continues])

    @cached_property
    def _kept(self) -> Array:
        sizes = self.sums(np.ones(len(self.weights)))[self.clusters, None]
        return 1 / np.sqrt(1 + self.ratio * sizes)

    def _means(self, columns: Array) -> Array:
        weights = self.weights[:, None]
        return (self.sums(weights * columns) / self.sums(weights))[self.clusters]
