"""Local linear fits at anchor points: the arithmetic of OPG and MAVE.

Every row is a neighbour but only the anchors get a fit, so a step is linear in the rows.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from math import ceil
from typing import Any

import numpy as np

from suffice.core.threads import thread_map
from suffice.core.typing import Array
from suffice.numerics.kernels import gaussian

MANY_ROWS = 2000  # beyond these, threads and single precision pay
_BLOCK_CELLS, _FEWEST_IN_BLOCK = 100_000, 64
_MOMENT_CELLS, _KEPT_BYTES = 4_000_000, 32_000_000
_ANCHORS_AT_ONCE = 256


@dataclass(frozen=True)
class LocalFit:
    """An orthonormal basis, with the mean squared gradient along each of its columns."""

    basis: Array
    eigenvalues: Array
    n_iter: int = 0
    converged: bool = True


def _blocks(length: int, size: int) -> Iterator[slice]:
    size = max(size, 1)
    return (slice(start, start + size) for start in range(0, length, size))


def _outer(left: Array, right: Array) -> Array:
    return (left[:, :, None] * right[:, None, :]).reshape(len(left), -1)


class LocalRegression:
    """Kernel-weighted linear fits of the (n, q) targets on whitened Z around the anchor rows.

    A row's weight counts both as a neighbour and as an anchor. Their scale does not matter: the
    bandwidths follow Kish's effective number of rows. Sums over neighbours are in ``dtype``; an
    anchor's own row, which may outweigh them all, is always added in double precision.
    """

    def __init__(
        self,
        Z: Array,
        targets: Array,
        anchors: Array,
        weights: Array | None = None,
        dtype: Any = float,
    ) -> None:
        self.Z, self.targets, self.anchors, self.dtype = Z, targets, anchors, np.dtype(dtype)
        mass = np.ones(len(Z)) if weights is None else weights
        self.weights, self.n = mass[:, None], float(mass.sum() ** 2 / (mass @ mass))
        self.anchor_shares = self.weights[anchors] / mass[anchors].sum()
        self._shares = self.weights / mass.mean()  # of a size that single precision holds
        self._kept: dict[int, Array] = {}

    def path(
        self, lowest: int, highest: int, *, mave: bool, max_iter: int, tol: float
    ) -> list[LocalFit]:
        """Refined fits of each dimension in a range, lowest first.

        The dimension comes down from p by stages: a jump ends in local minima.
        """
        n, p = self.n, self.Z.shape[1]
        rate = n ** (-1 / (2 * (max(p, 3) + 6)))
        # The published constant, 2.34, blurs links that oscillate.
        bandwidth = 1.5 * rate**2
        fit = self.gradient_step(np.eye(p), bandwidth)
        step = self.variance_step if mave else self.gradient_step
        fits, size = [], p
        while size > highest and (size := max(highest, min(size - 1, ceil(0.7 * size)))) > highest:
            bandwidth = max(rate * bandwidth, 1.06 * n ** (-1 / (size + 4)))
            fit = self.gradient_step(fit.basis[:, :size], bandwidth)
        for size in range(highest, lowest - 1, -1):
            floor = 1.06 * n ** (-1 / (size + 4))
            basis, n_iter, converged = fit.basis[:, :size], 0, False
            while n_iter < max_iter and not converged:
                bandwidth = max(min(rate, 0.8) * bandwidth, floor)
                fit = step(basis, bandwidth)
                old, basis = basis, fit.basis[:, :size]
                moved = np.sqrt(2) * np.linalg.norm(basis - old @ (old.T @ basis))
                n_iter, converged = n_iter + 1, bool(bandwidth == floor and moved < tol)
            fit = LocalFit(basis, fit.eigenvalues[:size], n_iter, converged)
            fits.append(fit)
        return fits[::-1]

    def gradient_step(self, basis: Array, bandwidth: float) -> LocalFit:
        """All the eigenvectors of the mean outer product of the local gradients."""
        (n, p), q = self.Z.shape, self.targets.shape[1]
        groups = _blocks(len(self.anchors), min(_ANCHORS_AT_ONCE, _MOMENT_CELLS // (p * (p + q))))
        summarise = partial(self._gradient_products, self.Z @ basis / bandwidth)
        run = thread_map if n > MANY_ROWS else map
        values, vectors = np.linalg.eigh(np.sum(list(run(summarise, list(groups))), axis=0))
        return LocalFit(vectors[:, ::-1], values[::-1])

    def _gradient_products(self, points: Array, group: slice) -> Array:
        (n, p), q, anchors = self.Z.shape, self.targets.shape[1], self.anchors[group]
        sums = self._terms(anchors, float).copy()
        for rows in _blocks(n, _BLOCK_CELLS // _ANCHORS_AT_ONCE):
            if (terms := self._kept.get(rows.start)) is None:
                terms = self._terms(rows, self.dtype)
                if n * terms[0].nbytes <= _KEPT_BYTES:
                    self._kept[rows.start] = terms
            sums += self._kernel(points, anchors, rows) @ terms
        mean, level, cross, upper = np.split(
            sums[:, 1:] / sums[:, :1], np.cumsum([p, q, p * q]), axis=1
        )
        square, (first, second) = np.empty((len(anchors), p, p)), np.triu_indices(p)
        square[:, first, second] = square[:, second, first] = upper
        slopes = self._slopes(square, cross.reshape(-1, p, q), mean, level)
        slopes *= np.sqrt(self.anchor_shares[group, None])
        return np.tensordot(slopes, slopes, axes=([0, 2], [0, 2]))

    def _terms(self, rows: Any, dtype: Any) -> Array:
        """These rows' weighted 1, z, t, z t' and z z'."""
        Z, T, mass = (
            part[rows].T.astype(dtype, "C") for part in (self.Z, self.targets, self._shares)
        )
        wZ = mass * Z
        products = [z * Z[at:] for at, z in enumerate(wZ)]
        return np.vstack([mass, wZ, mass * T, *(wZ[:, None] * T), *products]).T

    def _kernel(self, points: Array, anchors: Array, rows: slice) -> Array:
        """The weights of these rows at the anchors, less each anchor's own."""
        kernel = gaussian(points[anchors], points[rows], dtype=self.dtype)
        own = np.flatnonzero((anchors >= rows.start) & (anchors < rows.stop))
        kernel[own, anchors[own] - rows.start] = 0
        return kernel

    def _slopes(self, square: Array, cross: Array, mean: Array, level: Array) -> Array:
        """Local slopes from each anchor's uncentred moments."""
        covariance = square - mean[:, :, None] * mean[:, None, :]
        rounding = np.finfo(self.dtype).eps * np.vecdot(mean, mean)
        np.einsum("mjj->mj", covariance)[:] += np.maximum(1 / self.n, rounding)[:, None]
        return np.linalg.solve(covariance, cross - mean[:, :, None] * level[:, None, :])

    def variance_step(self, basis: Array, bandwidth: float) -> LocalFit:
        """The basis that minimises the average local variance, the local slopes held fixed.

        Sums over anchors are moved inside sums over rows, so no local p x p covariance is formed.
        """
        Z, T = self.Z, self.targets
        (n, p), q, k = Z.shape, T.shape[1], basis.shape[1]
        U = Z @ basis
        points = U / bandwidth
        columns = self._shares * np.hstack([np.ones((n, 1)), Z, T, _outer(U, T), _outer(U, U)])
        rounded, by_row = columns.astype(self.dtype, copy=False), np.zeros((n, k * k + k * q))
        means, levels, slopes = [], [], []
        for group in _blocks(len(self.anchors), max(_BLOCK_CELLS // n, _FEWEST_IN_BLOCK)):
            anchors = self.anchors[group]
            kernel = self._kernel(points, anchors, slice(0, n))
            sums = kernel @ rounded + columns[anchors]
            mean, level, cross, square = np.split(
                sums[:, 1:] / sums[:, :1], np.cumsum([p, q, k * q]), axis=1
            )
            slope = self._slopes(
                square.reshape(-1, k, k), cross.reshape(-1, k, q), mean @ basis, level
            )
            terms = np.hstack([(slope @ slope.mT).reshape(-1, k * k), slope.reshape(-1, k * q)])
            terms *= self.anchor_shares[group] / sums[:, :1]
            by_row += kernel.T @ terms.astype(self.dtype, copy=False)
            np.add.at(by_row, anchors, terms)
            means.append(mean)
            levels.append(level)
            slopes.append(slope)
        mean, level, slope = np.vstack(means), np.vstack(levels), np.vstack(slopes)
        by_row *= self._shares
        weighted = slope * self.anchor_shares[:, None]
        products = weighted @ slope.mT
        blocks = np.empty((k, p, k, p))
        for a, b in zip(*np.triu_indices(k), strict=True):
            blocks[a, :, b] = blocks[b, :, a] = (Z.T * by_row[:, a * k + b]) @ Z - (
                mean.T * products[:, a, b]
            ) @ mean
        pull = np.einsum("nkq,nq->kn", by_row[:, k * k :].reshape(n, k, q), T) @ Z
        pull -= np.einsum("mkq,mq->km", weighted, level) @ mean
        system = blocks.reshape(k * p, k * p)
        # The ridge pulls towards the present basis, which keeps a flat direction in place.
        ridge = 1e-10 * np.trace(system) / len(system) + 1e-100
        solution = np.linalg.solve(
            system + ridge * np.eye(k * p), pull.ravel() + ridge * basis.T.ravel()
        )
        orthonormal, triangle = np.linalg.qr(solution.reshape(k, p).T)
        values, vectors = np.linalg.eigh(triangle @ products.sum(axis=0) @ triangle.T)
        return LocalFit(orthonormal @ vectors[:, ::-1], values[::-1])
