"""Kernels between a block of rows and a set of landmarks."""

from collections.abc import Callable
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


def _scaled_squares(rows: Array, landmarks: Array, scale: float) -> Array:
    """A multiple of the squared distances, from one matrix product."""
    left = np.column_stack([rows, np.einsum("ij,ij->i", rows, rows), np.ones(len(rows))])
    lengths = np.einsum("ij,ij->i", landmarks, landmarks)
    return left @ (scale * np.vstack([-2 * landmarks.T, np.ones(len(landmarks)), lengths]))


def squared_distances(rows: Array, landmarks: Array) -> Array:
    """Squared Euclidean distances, (rows, landmarks). The columns should be roughly centred."""
    distances = _scaled_squares(rows, landmarks, 1.0)
    return np.maximum(distances, 0, out=distances)


def gaussian(rows: Array, landmarks: Array, gamma: float = 0.5, dtype: Any = float) -> Array:
    """exp(-gamma |x - l|^2)."""
    values = _scaled_squares(rows, landmarks, -gamma)
    # Subnormal numbers would slow every later product.
    values = values.astype(dtype, copy=False)
    values.clip(-60, 0, out=values)
    return np.exp(values, out=values)


def matern(rows: Array, landmarks: Array, order: float = 2.5) -> Array:
    """The Matern kernel of order 3/2 or 5/2, whose functions have one derivative or two.

    A unit of distance is one e-folding of its exponential factor.
    """
    distances, decay = _decay(rows, landmarks)
    if order > 2:
        distances *= 1 + distances / 3
    distances += 1
    return np.multiply(distances, decay, out=decay)


def matern_and_slope(rows: Array, landmarks: Array, order: float) -> tuple[Array, Array]:
    """:func:`matern`, and s such that its gradient in a row is ``s * (landmark - row)``."""
    distances, decay = _decay(rows, landmarks)
    values = (1 + distances) * decay
    if order < 2:
        return values, decay
    decay *= np.square(distances, out=distances)
    return values + decay / 3, values / 3


def _decay(rows: Array, landmarks: Array) -> tuple[Array, Array]:
    distances = squared_distances(rows, landmarks)
    np.sqrt(np.minimum(distances, 60**2, out=distances), out=distances)
    decay = np.negative(distances)
    return distances, np.exp(decay, out=decay)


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
