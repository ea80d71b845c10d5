"""Choices of rows that ignore the order of the rows, and treat weights as repeats."""

from functools import partial

import numpy as np

from suffice.core.typing import Array
from suffice.data.rows import Rows

_GOLDEN = (np.sqrt(5) - 1) / 2
_FEW_CELLS = 16


def column_scales(rows: Rows, weights: Array | None) -> tuple[Array, Array]:
    """Each column's mean, and the factor that standardises it: 0 for a constant column."""
    n = len(rows) if weights is None else weights.sum()
    origin = rows.take(np.array([0]))[0]
    sums, squares = rows.reduce(partial(_sums_about, origin), weights)
    mean = origin + sums / n
    scale = np.sqrt(np.maximum(squares / n - (sums / n) ** 2, 0))
    # A column that moves only in its last bits is constant.
    varies = scale > np.finfo(float).eps * np.abs(mean)
    return mean, np.divide(1, scale, out=np.zeros_like(scale), where=varies)


def canonical_order(rows: Rows, y: Array, mean: Array, factor: Array) -> Array:
    """An order that the data fix, whatever their units: by y, then by distance from the mean."""
    mix = np.zeros(len(mean))
    mix[factor > 0] = 1 + np.arange(np.count_nonzero(factor)) * _GOLDEN % 1
    lengths, sides = rows.map(partial(_sort_keys, mean, factor, mix)).T
    return np.lexsort((sides, lengths, *np.atleast_2d(y.T)))


def evenly_spaced(order: Array, weights: Array | None, size: int) -> tuple[Array, Array]:
    """At most ``size`` rows at equal steps of weight along an order, and their new weights.

    If there are no more rows than that, all are returned with the weights they had.
    """
    mass = np.ones(len(order)) if weights is None else weights[order]
    if len(order) <= size:
        return order, mass
    reached = np.cumsum(mass)
    steps = (np.arange(size) + _GOLDEN) / size * reached[-1]
    positions, counts = np.unique(np.searchsorted(reached, steps), return_counts=True)
    return order[positions], counts.astype(float)


def merge_copies(X: Array, y: Array, weights: Array, most: int) -> tuple[Array, Array]:
    """The positions and weights of the separate observations among rows in canonical order.

    Copies of a row become one heavier row: held out alone, a copy would vouch for memorising the
    others. In a design with few cells equal rows are separate observations, and new rows will
    repeat them too, so there weights are written out as up to about ``most`` rows.
    """
    first = np.flatnonzero(np.append(True, (X[1:] != X[:-1]).any(axis=1) | (y[1:] != y[:-1])))
    mass = np.add.reduceat(weights, first)
    if mass.sum() < 2 * len(first) or (
        _FEW_CELLS < len(first) < 1.2 * len(np.unique(X[first], axis=0))
    ):
        return first, mass
    repeats = np.ceil(mass * min(1, most / mass.sum())).astype(int)
    return np.repeat(first, repeats), np.repeat(mass / repeats, repeats)


def farthest_points(points: Array, size: int) -> Array:
    """Positions of up to ``size`` distinct points, each the farthest from those before it."""
    columns = np.ascontiguousarray(points.T)
    chosen = [int(np.round((columns**2).sum(axis=0), 9).argmin())]
    gaps = np.full(len(points), np.inf)
    while len(chosen) < size:
        np.minimum(gaps, ((columns - columns[:, chosen[-1], None]) ** 2).sum(axis=0), out=gaps)
        if gaps.max() < 1e-10:
            break
        chosen.append(int(gaps.argmax()))
    return np.array(chosen)


def _sums_about(origin: Array, block: Array, weights: Array | None) -> tuple[Array, Array]:
    mass = np.ones(len(block)) if weights is None else weights
    centred = block - origin
    return mass @ centred, mass @ centred**2


def _sort_keys(mean: Array, factor: Array, mix: Array, block: Array) -> Array:
    standard = (block - mean) * factor
    # Rounding keeps the last bits from deciding between rows of a symmetric design.
    return np.column_stack([np.round(standard**2 @ mix, 7), standard @ np.sqrt(mix)])
