"""Geometry of subspaces."""

import numpy as np
from numpy.typing import ArrayLike
from scipy.linalg.lapack import dsyevd

from suffice.core.errors import InputError
from suffice.core.typing import Array

_NO_TREND = 1e-4
_SMALL = 20


def subspace_distance(first: ArrayLike, second: ArrayLike) -> float:
    """Frobenius distance between the orthogonal projections on two subspaces.

    Parameters
    ----------
    first, second : array-like of shape (d, p), (p, d) or (p,)
        Directions that span each subspace, as rows (like ``components_``) or as columns.
        The longer side is taken to be p.

    Returns
    -------
    float
        0 for equal subspaces, and at most ``sqrt(2 d)``.
    """
    wider, narrower = _orthonormal_pair(first, second)
    outside = narrower - wider @ (wider.T @ narrower)
    return float(np.sqrt(2 * np.sum(outside**2) + wider.shape[1] - narrower.shape[1]))


def principal_angles(first: ArrayLike, second: ArrayLike) -> Array:
    """Principal angles between two subspaces, in radians, largest first.

    Parameters
    ----------
    first, second : array-like of shape (d, p), (p, d) or (p,)
        As for :func:`subspace_distance`.
    """
    wider, narrower = _orthonormal_pair(first, second)
    inside = wider.T @ narrower
    cosines = np.linalg.svd(inside, compute_uv=False)[::-1]
    sines = np.linalg.svd(narrower - wider @ inside, compute_uv=False)
    return np.arctan2(sines, cosines)


def eigh(matrix: Array) -> tuple[Array, Array]:
    """NumPy's ``eigh``, without the checks that take most of its time on a small matrix."""
    if 0 < len(matrix) <= _SMALL:
        values, vectors, failed = dsyevd(matrix, lower=1)
        if not failed:
            return values, vectors
    return np.linalg.eigh(matrix)


def leading_eigen(matrix: Array) -> tuple[Array, Array]:
    """Eigenvalues and eigenvectors (columns) of a symmetric matrix, by decreasing magnitude."""
    values, vectors = eigh(matrix)
    order = (-np.abs(values)).argsort(kind="stable")
    return values[order], vectors.take(order, axis=1)


def uncorrelate(basis: Array, covariance: Array) -> Array:
    """Gram-Schmidt on the columns, in order, so that ``basis' covariance basis`` is I."""
    excess = (basis.T @ covariance @ basis).ravel()
    excess[:: basis.shape[1] + 1] -= 1
    if excess @ excess < 1e-26:
        return basis
    basis = basis / np.linalg.norm(basis, axis=0)
    orthonormal, triangle = np.linalg.qr(basis)
    orthonormal = orthonormal * np.where(np.diag(triangle) < 0, -1.0, 1.0)
    factor = np.linalg.cholesky(orthonormal.T @ covariance @ orthonormal)
    return np.linalg.solve(factor, orthonormal.T).T


def conventional_signs(loadings: Array, trend: Array | None = None) -> Array:
    """A sign for each score that depends neither on units nor on the order of the rows.

    A score rises with y where it has a ``trend`` (its correlation with y's slice). Otherwise it
    rises with the first column that it clearly correlates with; ``loadings`` (d, p) holds those
    correlations. Taking the first, not the largest, keeps redundant columns from mattering.
    """
    if trend is not None and all(abs(each) > _NO_TREND for each in trend.tolist()):
        return np.sign(trend)
    size = np.abs(loadings)
    clear = size >= np.minimum(0.25, size.max(axis=1, keepdims=True))
    decider = loadings[np.arange(len(loadings)), clear.argmax(axis=1)]
    if trend is not None:
        decider = np.where(np.abs(trend) > _NO_TREND, trend, decider)
    return np.where(decider < 0, -1.0, 1.0)


def _orthonormal_pair(first: ArrayLike, second: ArrayLike) -> list[Array]:
    bases = [_orthonormal(first), _orthonormal(second)]
    if len(bases[0]) != len(bases[1]):
        raise InputError(
            f"The subspaces lie in spaces of {len(bases[0])} and {len(bases[1])} dimensions."
        )
    return sorted(bases, key=lambda basis: -basis.shape[1])


def _orthonormal(directions: ArrayLike) -> Array:
    columns = np.atleast_2d(np.asarray(directions, dtype=float))
    if columns.ndim != 2 or not np.isfinite(columns).all():
        raise InputError("Directions must be a vector or a matrix of finite numbers.")
    if columns.shape[0] <= columns.shape[1]:
        columns = columns.T
    lengths = np.linalg.norm(columns, axis=0)
    columns = columns[:, lengths > 0] / lengths[lengths > 0]
    left, values, _ = np.linalg.svd(columns, full_matrices=False)
    return left[:, values > 1e-12]
