"""Rows so far out that they would decide a covariance by themselves."""

from collections.abc import Sequence
from functools import partial

import numpy as np
from scipy.special import chdtri

from suffice.core.notes import Note
from suffice.core.typing import Array
from suffice.core.whitening import whiten
from suffice.data.moments import SliceMoments
from suffice.data.rows import MAX_BLOCK_ROWS, Rows, column_label
from suffice.data.sampling import subsample

_DOMINANT_SHARE = 0.25
_FAR = 12.0  # standard deviations of the column's other cells
_REFERENCE_ROWS = 20_000
_TRIMMED = 0.1


def dominant_cell(rows: Rows, moments: SliceMoments, names: Sequence[str] | None) -> Note | None:
    """A note on a cell that makes up much of its column's variance, if there is one."""
    n = moments.n
    scatter = n * moments.covariance.diagonal()
    # Such a cell lifts its block's scatter above that block's fair share. This test is free,
    # and spares nearly all large data sets a pass.
    fair = min(1.0, MAX_BLOCK_ROWS / len(rows))
    suspects = (moments.peak > scatter * (0.2 + 0.75 * fair)).nonzero()[0]
    if n < 20 or not len(suspects):
        return None
    mean, scatter = moments.mean[suspects], scatter[suspects]
    largest = rows.reduce(partial(_largest_deviations, suspects, mean), merge=_greater)
    share = largest**2 * (n / (n - 1))
    dominant = share > _DOMINANT_SHARE * scatter
    if not np.count_nonzero(dominant):
        return None
    rest = (scatter - share) / n
    # A column of two values is a rare indicator, not a mistake.
    dominant &= (largest**2 > _FAR**2 * rest) & (rest > 1e-15 * scatter / n)
    for column in suspects[dominant]:
        cells = rows.map(partial(np.take, indices=column, axis=1))
        row = int(np.abs(cells - moments.mean[column]).argmax())
        if len(np.unique(cells)) > 2:
            return Note(
                "outlier",
                "X has an outlier in {rows}: {value:g} in {column} makes up much of that "
                "column's variance and can distort the directions.",
                "Correct it, or set robust=True.",
                (row,),
                {"value": float(cells[row]), "column": column_label(names, column)},
            )
    return None


def ordinary_rows(rows: Rows, weights: Array | None = None) -> Array:
    """A mask that leaves out the rows far from the bulk of X.

    The bulk is found by trimming repeatedly, from a start that outliers cannot move. A row is
    left out if its distance is well beyond what normal data of this size would show.
    """
    chosen = subsample(len(rows), _REFERENCE_ROWS)
    X = rows.take(chosen)
    mass = np.ones(len(X)) if weights is None else weights[chosen]
    deviations = np.abs(X - _quantile(X, mass, 0.5))
    spread = _quantile(deviations, mass, 1 - _TRIMMED)
    # Rare indicators have no spread to judge by.
    columns = np.flatnonzero(spread > 0)
    if not len(columns):
        return np.ones(len(rows), dtype=bool)
    X = X[:, columns]
    distances = ((deviations[:, columns] / spread[columns]) ** 2).sum(axis=1)
    for _ in range(3):
        bulk = distances <= _quantile(distances, mass, 1 - _TRIMMED) * (1 + 1e-9)
        moments = SliceMoments.of(X[bulk], np.zeros(bulk.sum(), int), mass[bulk], 1)
        whitening = whiten(moments.mean, moments.covariance, moments.n / 2, "auto")
        distances = (whitening(X) ** 2).sum(axis=1)

    n = len(rows) if weights is None else weights.sum()
    normal_extreme = chdtri(whitening.rank, 0.01 / n) / chdtri(whitening.rank, _TRIMMED)
    limit = 2 * normal_extreme * _quantile(distances, mass, 1 - _TRIMMED)
    return rows.map(lambda block: (whitening(block[:, columns]) ** 2).sum(axis=1) <= limit)


def _largest_deviations(columns: Array, mean: Array, block: Array) -> Array:
    cells = block.T[columns]
    return np.maximum(cells.max(axis=1) - mean, mean - cells.min(axis=1))


def _greater(first: Array, second: Array) -> Array:
    return np.maximum(first, second)


def _quantile(values: Array, weights: Array, level: float) -> Array:
    return np.quantile(values, level, axis=0, weights=weights, method="inverted_cdf")
