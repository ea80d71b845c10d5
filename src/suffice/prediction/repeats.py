"""Rows that repeat a training row, exactly or nearly. A kernel predicts them far better."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial import KDTree

from suffice.core.typing import Array
from suffice.data.rows import ArrayRows
from suffice.data.sampling import column_scales

_WIDTH, _NEIGHBOURS = 10, 16
_COST_OF_MISTAKE = 3  # taking a row of a new cluster for a repeat, against missing a repeat
_FEWEST, _LEAST_SHARE = 20, 0.03
_ROUNDING = 1e-7


@dataclass(frozen=True, eq=False)
class Neighbourhood:
    """The rows for which ``(row - mean) @ matrix`` is within ``radius`` of one of ``points``."""

    mean: Array
    matrix: Array
    points: Array
    radius: float

    def holds(self, columns: Array) -> Array:
        """A mask of the rows."""
        points = (columns - self.mean) @ self.matrix
        return np.isfinite(KDTree(self.points).query(points, distance_upper_bound=self.radius)[0])


@dataclass(frozen=True, eq=False)
class Repeats:
    """For each training row, how many were merged into it, and whether another repeats it."""

    neighbourhood: Neighbourhood
    copies: Array
    repeated: Array


def find_repeats(columns: Array, copies: Array, clusters: Array | None) -> Repeats | None:
    """The rows that are nearer to another than separate clusters are, if there are enough."""
    n, p = columns.shape
    if n < _FEWEST or (clusters is None and copies.max() == 1):
        return None
    mean, factor = column_scales(ArrayRows(columns), None)
    # A random projection keeps close rows close, and lets a tree find them.
    mix = np.eye(p) if p <= _WIDTH else np.random.default_rng(0).standard_normal((p, _WIDTH))
    matrix = factor[:, None] * mix
    points, units = (columns - mean) @ matrix, np.arange(n) if clusters is None else clusters
    distances, nearest = KDTree(points).query(points, _NEIGHBOURS)
    apart = np.where(units[nearest] != units[:, None], distances, distances[:, -1:]).min(axis=1)
    gaps = np.where(copies > 1, 0, distances[:, 1]) + _ROUNDING
    radii = np.sort(gaps[gaps < apart])
    if not len(radii):
        return None
    mistaken = np.searchsorted(np.sort(apart), radii) / n
    radius = float(
        radii[np.argmax(np.arange(len(radii)) / len(radii) - _COST_OF_MISTAKE * mistaken)]
    )
    repeated = gaps <= radius
    if repeated.sum() < _FEWEST or copies @ repeated < _LEAST_SHARE * copies.sum():
        return None
    return Repeats(Neighbourhood(mean, matrix, points, radius), copies, repeated)
