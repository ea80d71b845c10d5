"""Means and covariances by slice, summed over blocks of rows."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.sparse import csc_array

from suffice.core.typing import Array

_DENSE_PRODUCT = 1_000_000


@dataclass(frozen=True)
class SliceMoments:
    """Weighted sums of x - origin, and of its outer products.

    The origin is one of the rows, so a large mean costs no precision, and a constant column
    sums to exactly 0. ``products`` has shape (slices, p, p), or (1, p, p) if only the overall
    covariance is needed. ``peak`` bounds how much any one row adds to a column's scatter.
    """

    origin: Array
    counts: Array
    sums: Array
    products: Array
    peak: Array

    @classmethod
    def of(
        cls, X: Array, codes: Array, weights: Array | None, n_slices: int, by_slice: bool = False
    ) -> "SliceMoments":
        """The moments of one block."""
        origin = X[0].copy()
        counts = np.bincount(codes, weights, n_slices).astype(float)
        with np.errstate(invalid="ignore", over="ignore"):  # the caller names a bad cell
            if by_slice:
                sums, products = _sums_by_slice(X, origin, codes, weights, n_slices)
            else:
                centred = X - origin
                sums = slice_sums(centred, codes, weights, n_slices)
                if weights is not None:
                    centred *= np.sqrt(weights)[:, None]
                products = (centred.T @ centred)[None]
            total, squares = sums.sum(axis=0), products.diagonal(0, 1, 2).sum(axis=0)
            peak = squares - total * total / (len(X) if weights is None else counts.sum())
        return cls(origin, counts, sums, products, peak)

    def __add__(self, other: "SliceMoments") -> "SliceMoments":
        other = other.about(self.origin)
        with np.errstate(invalid="ignore", over="ignore"):
            sums, products = self.sums + other.sums, self.products + other.products
            peak = np.maximum(self.peak, other.peak)
        return SliceMoments(self.origin, self.counts + other.counts, sums, products, peak)

    def about(self, origin: Array) -> "SliceMoments":
        """The same moments, summed about another origin."""
        if origin is self.origin:
            return self
        with np.errstate(invalid="ignore", over="ignore"):
            shift = self.origin - origin
            sums = self.sums + self.counts[:, None] * shift
            ends = self.sums + sums
            if len(self.products) == 1:
                ends = ends.sum(axis=0, keepdims=True)
            cross = ends[:, :, None] * (shift / 2)
            products = self.products + cross + cross.transpose(0, 2, 1)
        return SliceMoments(origin, self.counts, sums, products, self.peak)

    def scaled(self, factor: float) -> "SliceMoments":
        """The moments with every weight multiplied by a factor."""
        parts = (factor * part for part in (self.counts, self.sums, self.products, self.peak))
        return SliceMoments(self.origin, *parts)

    def regrouped(self, membership: Array, by_slice: bool) -> "SliceMoments":
        """The moments of other slices; ``membership`` is 0 or 1, (new slices, old slices)."""
        products = np.tensordot(membership, self.products, 1) if by_slice else self.products
        counts, sums = membership @ self.counts, membership @ self.sums
        return SliceMoments(self.origin, counts, sums, products, self.peak)

    def through(self, matrix: Array) -> "SliceMoments":
        """The moments of ``x @ matrix``."""
        products = matrix.T @ self.products @ matrix
        peak = np.einsum("hjj->j", products)
        return SliceMoments(self.origin @ matrix, self.counts, self.sums @ matrix, products, peak)

    @cached_property
    def n(self) -> float:
        """The number of rows, counting repeats."""
        return float(self.counts.sum())

    @cached_property
    def _offset(self) -> Array:
        return self.sums.sum(axis=0) / self.n

    @cached_property
    def mean(self) -> Array:
        """The mean of x."""
        return self.origin + self._offset

    @cached_property
    def covariance(self) -> Array:
        """The covariance of x, with divisor n."""
        return self.products.sum(axis=0) / self.n - self._offset[:, None] * self._offset

    @property
    def deviations(self) -> Array:
        """Each slice's mean less the overall mean, (slices, p)."""
        return self.sums / self.counts[:, None] - self._offset

    @property
    def slice_covariances(self) -> Array:
        """Each slice's covariance, with its count as divisor, (slices, p, p)."""
        means = self.sums / self.counts[:, None]
        return self.products / self.counts[:, None, None] - means[:, :, None] * means[:, None, :]


def slice_sums(X: Array, codes: Array, weights: Array | None, n_slices: int) -> Array:
    """The weighted sum of the rows in each slice."""
    n = len(codes)
    if n_slices <= n and n_slices * X.size < _DENSE_PRODUCT:
        membership = np.eye(n_slices).take(codes, axis=0).T
        return (membership if weights is None else membership * weights) @ X
    entries = np.ones(n) if weights is None else weights
    pointers = np.arange(n + 1, dtype=np.int32)
    return csc_array((entries, codes.astype(np.int32), pointers), shape=(n_slices, n)) @ X


def _sums_by_slice(
    X: Array, origin: Array, codes: Array, weights: Array | None, n_slices: int
) -> tuple[Array, Array]:
    order = np.argsort(codes, kind="stable")
    centred = X.take(order, axis=0)
    centred -= origin
    roots = np.ones(len(X))
    if weights is not None:
        roots = np.sqrt(weights[order])
        centred *= roots[:, None]
    sums = np.empty((n_slices, X.shape[1]))
    products = np.empty((n_slices, X.shape[1], X.shape[1]))
    start = 0
    for code, stop in enumerate(np.bincount(codes, minlength=n_slices).cumsum().tolist()):
        rows = centred[start:stop]
        np.dot(roots[start:stop], rows, out=sums[code])
        np.dot(rows.T, rows, out=products[code])
        start = stop
    return sums, products
