"""Kernels between a block of rows and a set of landmarks."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from suffice.core.typing import Array

Kernel = str | Callable[[Array, Array], float]

# The additive and exponential chi-squared kernels are defined only for non-negative columns.
HISTOGRAM_KERNELS = ("additive_chi2", "chi2")
GAUSSIAN_KERNELS = ("rbf", "gaussian")
# These have no bandwidth.
FIXED_KERNELS = ("linear", "cosine", "additive_chi2")
KERNELS = (
    *GAUSSIAN_KERNELS,
    *("polynomial", "poly", "laplacian", "sigmoid", "chi2"),
    *FIXED_KERNELS,
)
_CELLS_IN_CACHE = 40_000


def _left(rows: Array) -> Array:
    """Its product with `_right` of the landmarks is the squared distances."""
    return np.column_stack([rows, np.einsum("ij,ij->i", rows, rows), np.ones(len(rows))])


def _right(landmarks: Array) -> Array:
    lengths = np.einsum("ij,ij->i", landmarks, landmarks)
    return np.vstack([-2 * landmarks.T, np.ones(len(landmarks)), lengths])


def squared_distances(rows: Array, landmarks: Array) -> Array:
    """Squared Euclidean distances, (rows, landmarks). The columns should be roughly centred."""
    distances = _left(rows) @ _right(landmarks)
    return np.maximum(distances, 0, out=distances)


def gaussian(rows: Array, landmarks: Array, gamma: float = 0.5, dtype: Any = float) -> Array:
    """exp(-gamma |x - l|^2)."""
    values = _left(rows) @ (-gamma * _right(landmarks))
    # Subnormal numbers would slow every later product.
    values = values.astype(dtype, copy=False)
    values.clip(-60, 0, out=values)
    return np.exp(values, out=values)


def matern(rows: Array, landmarks: Array, order: float = 2.5) -> Array:
    """The Matern kernel of order 3/2 or 5/2, whose functions have one derivative or two.

    A unit of distance is one e-folding of its exponential factor.
    """
    values, right = np.empty((len(rows), len(landmarks))), _right(landmarks)
    for some, left in _in_cache(rows, len(landmarks)):
        _matern_of(np.matmul(left, right, out=values[some]), order)
    return values


def matern_and_slope(rows: Array, landmarks: Array, order: float) -> tuple[Array, Array]:
    """:func:`matern`, and s such that its gradient in a row is ``s * (landmark - row)``."""
    (values, slopes), right = np.empty((2, len(rows), len(landmarks))), _right(landmarks)
    for some, left in _in_cache(rows, len(landmarks)):
        _matern_of(np.matmul(left, right, out=values[some]), order, slopes[some])
    return values, slopes


def matern_sum(rows: Array, landmarks: Array, coefficients: Array, order: float) -> Array:
    """``matern(rows, landmarks, order) @ coefficients``, in the landmarks' precision.

    Distances and sums are always in double, so a row's result does not depend on its batch.
    """
    sums, right = np.empty((len(rows), coefficients.shape[1])), _right(landmarks.astype(float))
    for some, left in _in_cache(rows, len(landmarks)):
        squares = (left @ right).astype(landmarks.dtype, copy=False)
        sums[some] = _matern_of(squares, order) @ coefficients
    return sums


def _in_cache(rows: Array, width: int) -> Iterator[tuple[slice, Array]]:
    left, step = _left(rows), max(_CELLS_IN_CACHE // max(width, 1), 8)
    for start in range(0, len(rows), step):
        yield slice(start, start + step), left[start : start + step]


def _matern_of(squares: Array, order: float, slopes: Array | None = None) -> Array:
    """Overwrite squared distances with the kernel, and fill in any slopes."""
    distances = np.sqrt(squares.clip(0, 60**2, out=squares))
    decay = np.negative(distances)
    np.exp(decay, out=decay)
    distances += 1
    if slopes is not None:
        np.multiply(decay, 1 if order < 2 else distances / 3, out=slopes)
    if order > 2:
        squares *= 1 / 3
        distances += squares
    return np.multiply(distances, decay, out=squares)


def kernel_values(
    rows: Array, landmarks: Array, kernel: Kernel, gamma: float, degree: int, coef0: float
) -> Array:
    """Any of ``KERNELS``, or a function of two rows, as scikit-learn defines them."""
    if kernel in GAUSSIAN_KERNELS:
        return gaussian(rows, landmarks, gamma)
    from sklearn.metrics.pairwise import pairwise_kernels  # which is slow to import

    options: dict[str, Any] = {}
    if not callable(kernel):
        options = {"gamma": gamma, "degree": degree, "coef0": coef0, "filter_params": True}
    return pairwise_kernels(rows, landmarks, metric=kernel, **options)
