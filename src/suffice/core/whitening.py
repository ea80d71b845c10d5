"""Whitening that is blind to units and aware of rank."""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from suffice.core.errors import InputError
from suffice.core.subspace import eigh
from suffice.core.typing import Array

# Eigenvalues of a correlation matrix are themselves uncertain by about p * 1e-16 of the largest.
_RANK_TOLERANCE, _NEVER_ROUNDING = 1e-12, 1e-4
_FLOAT64_PRECISION = float(np.finfo(float).eps)


@dataclass(frozen=True)
class Whitening:
    """The map z = (x - mean) @ matrix, to one coordinate for each independent column.

    ``covariance`` is that of z: the identity, unless ``ridge`` is positive.
    """

    mean: Array
    matrix: Array
    covariance: Array
    ridge: float = 0.0

    @property
    def rank(self) -> int:
        """The number of whitened coordinates."""
        return self.matrix.shape[1]

    def __call__(self, X: Array) -> Array:
        """Whiten rows."""
        return (X - self.mean) @ self.matrix


def whiten(
    mean: Array,
    covariance: Array,
    n: float,
    ridge: float | Literal["auto"] = 0.0,
    precision: float = _FLOAT64_PRECISION,
) -> Whitening:
    """The whitening for these moments, from ``n`` rows stored with this relative precision.

    ``ridge`` is added to the correlation matrix; "auto" adds some only when rows are scarce.
    At full rank the root is the symmetric one, so that z changes smoothly with the data.
    """
    scale, size = np.sqrt(covariance.diagonal()), np.abs(mean)
    # A column that moves only in its last bits is constant.
    varies, width = scale > precision * size, len(mean)
    if (count := np.count_nonzero(varies)) < width:
        if not count:
            raise InputError("Every column of X is constant.")
        inner = whiten(mean[varies], covariance[np.ix_(varies, varies)], n, ridge, precision)
        matrix = np.zeros((width, inner.rank))
        matrix[varies] = inner.matrix
        return replace(inner, mean=mean, matrix=matrix)

    by_row = scale[:, None]
    values, vectors = eigh(covariance / scale / by_row)
    if values[0] <= _NEVER_ROUNDING:
        rounding = np.minimum((precision * (1 + size / scale)) ** 2 @ vectors**2, _NEVER_ROUNDING)
        real = values > np.maximum(_RANK_TOLERANCE * values[-1], rounding)
        values, vectors = values[real], vectors[:, real]

    if isinstance(ridge, str):
        scarce = n < 1.5 * len(values) + 1 or n <= width
        ridge = 0.25 * (width / n) ** 2 if scarce else 0.0
    root = vectors / np.sqrt(values + ridge)
    whitened = np.diag(values / (values + ridge)) if ridge else np.eye(len(values))
    if len(values) == width:
        root = root @ vectors.T
        if ridge:
            whitened = vectors @ whitened @ vectors.T
    return Whitening(mean, np.divide(root, by_row, order="C"), whitened, float(ridge))
