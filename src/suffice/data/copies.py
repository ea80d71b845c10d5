"""Finding rows that copy others, exactly or nearly."""

from collections.abc import Callable
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree

from suffice.core.typing import Array
from suffice.data.rows import Rows
from suffice.data.sampling import FEWEST_CLUSTERS, evenly, originals

# Copies are judged on this many rows and columns at most.
_ROWS, _COLUMNS = 4000, 200
# Under this share of copies, variances are off by less than a tenth.
_SHARE_OF_COPIES = 0.05
# Rows are near-copies if the next row is this many times as far. They matter if they exceed
# what chance gives by this share of the rows.
_GAP, _SHARE_OF_NEAR_COPIES, _LARGEST_GROUP = 4.0, 0.25, 12
_SKETCH = 10
_FEW_LEVELS = 20


class Copies(NamedTuple):
    """A code for each row's group, in order of appearance, and whether its rows are equal."""

    codes: Array
    exact: bool


def find_copies(rows: Rows, y: Array, ordered: bool, beside: Array) -> Copies | None:
    """Exact copies, which agree in y and ``beside`` too, or near-copies if those are more."""
    n, (sketch, rounding) = len(rows), _sketcher(rows, 200)
    # The rows around the centre hold one another's copies, so they show if a search is worthwhile.
    lengths = rows.map(lambda block: np.vecdot(points := sketch(block), points))
    central = np.argpartition(lengths, min(n, 500) - 1)[:500]
    points, lengths = sketch(rows.take(central)), lengths[central]
    probes = evenly(len(points), 48)
    squares = np.sort(lengths[probes, None] + lengths - 2 * points[probes] @ points.T)
    distances = np.sqrt(np.maximum(squares[:, : _LARGEST_GROUP + 1] - 1e-12, 0))

    found = None
    if np.count_nonzero(np.diff(np.sort(lengths)) < 1e-12) >= len(lengths) * _SHARE_OF_COPIES / 2:
        nearest = distances.min(axis=1, where=distances > 0, initial=np.inf)
        found = _exact_copies(rows, y, beside, bool(np.median(nearest) <= rounding))
    if np.mean(_group_sizes(distances, rounding) > 1) >= _SHARE_OF_NEAR_COPIES / 2:
        # Scales from a few rows would let their order decide who is near.
        near = _near_copies(rows, *_sketcher(rows, _ROWS))
        if near and not (found and near.codes.max() >= (1 - _SHARE_OF_COPIES) * found.codes.max()):
            found = near
    # With no more groups than classes, rows are alike because they are of one class.
    if found and np.count_nonzero(np.bincount(found.codes) > 1) > _count_classes(y, ordered):
        return found
    return None


def _sketcher(rows: Rows, most: int) -> tuple[Callable[[Array], Array], float]:
    """A map to a few columns, scaled by so many rows, and how far rounding moves a row there."""
    columns = evenly(rows.shape[1], _COLUMNS)
    some = rows.take(np.arange(len(rows))[evenly(len(rows), most)])[:, columns]
    with np.errstate(over="ignore"):
        mean, scale = some.mean(axis=0), some.std(axis=0)
    mix = _sketching(len(mean)) / np.where(scale > 1e-14 * np.abs(mean), scale, np.inf)[:, None]

    def sketch(block: Array) -> Array:
        return (block[:, columns] - mean) @ mix

    return sketch, float(np.linalg.norm(_rounding(some) * mix.T))


def _exact_copies(rows: Rows, y: Array, beside: Array, crowded: bool) -> Copies | None:
    """``crowded`` says that distinct rows are only a step of rounding apart."""
    rest = y
    if beside.size:
        cells = np.nan_to_num(np.column_stack([y, beside]), nan=np.inf)
        rest = np.unique(cells, axis=0, return_inverse=True)[1]
    distinct, codes = np.unique(originals(rows.to_array(), rest), return_inverse=True)
    measured = 2 * len(np.unique(y)) > len(distinct)
    by_chance = not measured and (crowded or _is_a_grid(rows.take(distinct[:_ROWS]), len(distinct)))
    too_few = len(distinct) > (1 - _SHARE_OF_COPIES) * len(y)
    return None if by_chance or too_few else Copies(codes, exact=True)


def _near_copies(rows: Rows, sketch: Callable[[Array], Array], rounding: float) -> Copies | None:
    n = len(rows)
    if n > _ROWS and _is_a_grid(rows.take(np.arange(n)[evenly(n, _ROWS)]), n / _LARGEST_GROUP):
        return None  # which spares the search
    points = rows.map(sketch)
    distances, neighbours = KDTree(points).query(points, min(_LARGEST_GROUP + 1, n))
    sizes = _group_sizes(distances, rounding)[:, None]
    linked, places = np.nonzero((np.arange(neighbours.shape[1]) < sizes) & (sizes > 1))
    links = coo_array((np.ones(len(places)), (linked, neighbours[linked, places])), (n, n))
    count, codes = connected_components(links, directed=False)
    leaders = np.unique(codes, return_index=True)[1]
    if _is_a_grid(rows.take(leaders[:_ROWS]), count):
        return None
    common = np.mean(sizes > 1) >= _SHARE_OF_NEAR_COPIES + _chance_of_gap(points[leaders])
    return Copies(codes, exact=False) if common else None


def _group_sizes(distances: Array, rounding: float) -> Array:
    """How many of each row's ascending distances come before a wide gap.

    Rows that look equal may have been as far apart as ``rounding``.
    """
    before_gap = distances[:, 1:] > _GAP * np.maximum(distances[:, :-1], rounding) + 1e-9
    return (before_gap * np.arange(1, distances.shape[1])).max(axis=1, initial=1)


def _chance_of_gap(points: Array) -> float:
    """The share of independent rows, spread like these, that would have a wide gap.

    In d dimensions the gap after the k-th neighbour has the chance ``_GAP ** -(k * d)``. d is
    estimated as by Levina and Bickel (2005), without the neighbours that grouping has thinned.
    """
    points = np.unique(points, axis=0)
    if len(points) < FEWEST_CLUSTERS:
        return 1.0
    third, seventh = KDTree(points).query(points[evenly(len(points), _ROWS)], [4, 8])[0].T
    dimension = (1 / np.arange(3, 7)).sum() / max(np.log(seventh / third).mean(), 0.01)
    return float(1 / (_GAP ** max(dimension, 1) - 1))


def _is_a_grid(X: Array, count: float) -> bool:
    """Whether the columns take so few values that separate rows would coincide by chance."""
    ascending = np.sort(X[:, :_COLUMNS], axis=0)
    levels = 1 + np.count_nonzero(np.diff(ascending, axis=0), axis=0)
    # Columns of few levels are often closely related, so they are given no credit.
    return bool(np.log(levels[levels >= min(_FEW_LEVELS, len(X))]).sum() < np.log(100 * count))


def _rounding(X: Array) -> Array:
    """The least step of each measured column, and 0 for one of few levels."""
    steps = np.diff(np.sort(X.astype(float), axis=0), axis=0)
    measured = np.count_nonzero(steps, axis=0) >= _FEW_LEVELS
    return np.where(measured, steps.min(axis=0, where=steps > 0, initial=np.inf), 0)


def _count_classes(y: Array, ordered: bool) -> int:
    """The number of labels, or of consecutive whole numbers that may be codes; otherwise 0."""
    values = np.unique(y)
    return len(values) if not ordered or (np.diff(values) == 1).all() else 0


@lru_cache(maxsize=8)
def _sketching(width: int) -> Array:
    """A random projection keeps close rows close, and lets a tree find them."""
    if width <= _SKETCH:
        return np.eye(width)
    return np.random.default_rng(0).standard_normal((width, _SKETCH))
