"""Copies of rows, which a flexible link would memorise and then count as evidence."""

import numpy as np

from suffice.core.typing import Array

_FEW_CELLS = 16
_CHANCE = 0.01


def originals(X: Array, y: Array) -> Array:
    """For each row, the position of the first row that it copies, or else its own.

    In a design with few cells, equal rows are separate observations and none is a copy.
    """
    own = np.arange(len(y))
    if len(np.unique(y)) == len(y):
        return own
    points, values = _codes(X), np.unique(y, return_inverse=True)[1]
    _, first, cells = np.unique(points * len(y) + values, return_index=True, return_inverse=True)
    # Separate observations at the same X would often differ in y, unless y itself tells them apart.
    told_apart = len(first) < 1.2 * (max(points.max(), values.max()) + 1)
    if not (_FEW_CELLS < len(first) < len(y) and told_apart):
        return own
    matches = float(len(first))
    for column in (y, *X.T):
        matches *= np.sum((np.unique(column[first], return_counts=True)[1] / len(first)) ** 2)
        if matches < _CHANCE:
            return first[cells]
    return own


def is_original(X: Array, y: Array) -> Array:
    """A mask of the rows that copy no earlier one."""
    return originals(X, y) == np.arange(len(y))


def _codes(X: Array) -> Array:
    """A number for each distinct row, whatever rounding a projection has added to its copies."""
    cells = np.subtract(X, X.min(axis=0), dtype=float, order="C")
    cells = np.round(cells / np.maximum(cells.max(axis=0), 1e-300), 10)
    # Comparing bytes is far quicker than comparing columns.
    return np.unique(cells.view(f"V{cells[0].nbytes}").ravel(), return_inverse=True)[1]
