"""Every choice of rows: orders, ranks, copies, subsamples, folds and bootstrap draws.

``clusters`` is an integer label for each row, or None. The rows of one cluster are taken or left
together. Rows are given and returned as positions.
"""

from collections.abc import Callable
from functools import partial

import numpy as np
from scipy.special import ndtri

from suffice.core.errors import InputError
from suffice.core.typing import Array
from suffice.data.rows import Rows

# With fewer clusters than this, no test at the 1% level can reject.
FEWEST_CLUSTERS = 8
_GOLDEN = (np.sqrt(5) - 1) / 2  # its multiples follow no period
_CHANCE = 0.01


def are_counts(weights: Array) -> bool:
    """Whether weights count repeated rows, or are relative."""
    return bool((weights == np.round(weights)).all())


def mid_ranks(y: Array, weights: Array | None = None) -> Array:
    """The share of the weight below each value, plus half of that tied with it, by column."""
    if y.ndim == 2:
        return np.column_stack([mid_ranks(column, weights) for column in y.T])
    codes = _codes(y)
    mass = np.bincount(codes, weights)
    return ((np.cumsum(mass) - mass / 2) / mass.sum())[codes]


def normal_scores(y: Array, weights: Array | None = None) -> Array:
    """The normal quantile of each value's rank, by column."""
    return ndtri(mid_ranks(y, weights))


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


def canonical_order(
    rows: Rows | Array, y: Array, mean: Array | float = 0.0, factor: Array | float = 1.0
) -> Array:
    """An order that the data fix: by y, then by the length of ``(x - mean) * factor``.

    With whitened rows, or the ``column_scales``, it does not depend on the units of X either.
    """
    responses = tuple(np.atleast_2d(y.T)[::-1])

    def by_row(key: Callable[[Array], Array]) -> Array:
        return rows.map(key) if isinstance(rows, Rows) else key(rows)

    lengths = by_row(partial(_squared_lengths, mean, factor))
    order = np.lexsort((lengths, *responses))
    if np.diff(lengths[order]).all():
        return order
    varies = np.broadcast_to(factor, rows.shape[1]) != 0
    direction = factor * np.sqrt(1 + np.cumsum(varies) * _GOLDEN % 1)
    return np.lexsort((by_row(partial(_along, mean, direction)), lengths, *responses))


def originals(X: Array, y: Array) -> Array:
    """For each row, the position of the first row that it copies, or else its own.

    Held out alone, a copy would vouch for memorising the others. In a design with few cells,
    equal rows are separate observations and none is a copy.
    """
    own, values = np.arange(len(y)), _codes(y)
    if values.max() + 1 == len(y):
        return own
    _, first, cells = np.unique(_codes(X) * len(y) + values, return_index=True, return_inverse=True)
    return own if len(first) == len(y) or _recur(X[first], values[first]) else first[cells]


def merge_copies(
    X: Array, y: Array, weights: Array, most: int, clusters: Array | None = None
) -> tuple[Array, Array]:
    """The positions and weights of the separate observations among rows in canonical order.

    Copies become one heavier row. Where equal rows are separate observations, the weights are
    instead written out as up to about ``most`` rows, so weights and repeats give the same result.
    """
    changes = (X[1:] != X[:-1]).any(axis=1) | (y[1:] != y[:-1])
    if clusters is not None:
        changes |= clusters[1:] != clusters[:-1]
    first = np.flatnonzero(np.append(True, changes))
    mass = np.add.reduceat(weights, first)
    if clusters is not None or mass.sum() < 2 * len(first) or not _recur(X[first], y[first]):
        return first, mass
    repeats = np.ceil(mass * min(1, most / mass.sum())).astype(int)
    return np.repeat(first, repeats), np.repeat(mass / repeats, repeats)


def evenly(count: int, most: int) -> slice:
    """At most so many of ``count`` positions, at equal steps."""
    return slice(None, None, -(-count // most))


def subsample(
    n: int,
    size: int,
    *,
    strata: Array | None = None,
    sizes: Array | None = None,
    least: int = 50,
    clusters: Array | None = None,
    rng: np.random.Generator | None = None,
) -> Array:
    """About ``size`` increasing positions: a random one from each of equal stretches of n rows.

    A stratum that would have under half of ``least`` rows gets ``least``; ``sizes`` saves counting
    them. Clusters are drawn whole, two or more. Without ``rng`` the result is always the same.
    """
    if size >= n:
        return np.arange(n)
    rng = np.random.default_rng(0) if rng is None else rng

    def draw(length: int, count: int, labels: Array | None) -> Array:
        if labels is None:
            return _one_per_stretch(length, count, rng)
        distinct = np.unique(labels)
        count = max(round(count * len(distinct) / length), 2)
        drawn = distinct[_one_per_stretch(len(distinct), count, rng)]
        return np.flatnonzero(np.isin(labels, drawn))

    chosen = [draw(n, size, clusters)]
    if strata is not None:
        sizes = np.bincount(strata) if sizes is None else sizes
        for code in np.flatnonzero((sizes > 0) & (sizes * (size / n) < least / 2)):
            members = (strata == code).nonzero()[0]
            labels = None if clusters is None else clusters[members]
            chosen.append(members[draw(len(members), least, labels)])
    if len(chosen) == 1:
        return chosen[0]
    rows = np.unique(np.concatenate(chosen))
    return rows if clusters is None else np.flatnonzero(np.isin(clusters, clusters[rows]))


def systematic_sample(
    order: Array, size: int, weights: Array | None = None, clusters: Array | None = None
) -> tuple[Array, Array]:
    """About ``size`` rows at equal steps of weight along an order, and their new weights.

    Along the canonical order, a row of weight k is treated exactly as k rows. If there are no
    more than ``size`` rows, all are returned with the weights they had.
    """
    mass = np.ones(len(order)) if weights is None else weights[order]
    if len(order) <= size:
        return order, mass
    if clusters is None:
        hits = _hits(mass, size)
        return order[hits > 0], hits[hits > 0].astype(float)
    units = _cluster_ranks(np.arange(len(order)), clusters[order])
    totals = np.bincount(units, mass)
    hits = _hits(totals, max(round(size * len(totals) / len(order)), 2))
    mass = mass * (hits / totals)[units]
    return order[mass > 0], mass[mass > 0] * (size / mass.sum())


def poisson_sample(chances: Array, clusters: Array | None = None) -> tuple[Array, Array]:
    """Rows taken each with its own chance, or its cluster's largest, and the chances they had."""
    units = np.arange(len(chances)) if clusters is None else _codes(clusters)
    if clusters is not None:
        largest = np.zeros(units.max() + 1)
        np.maximum.at(largest, units, chances)
        chances = largest[units]
    taken = np.flatnonzero(np.random.default_rng(0).random(len(chances))[units] < chances)
    return taken, chances[taken]


def stratified_subsets(
    strata: Array, share: float, count: int, rng: np.random.Generator, clusters: Array | None = None
) -> Array:
    """Random masks, (count, n), that keep this share of every stratum and some of each."""
    if clusters is not None:
        # A cluster belongs to the rarest stratum that it holds, so that none is lost.
        units, rarest = _codes(clusters), np.argsort(np.bincount(strata)[strata], kind="stable")
        first = rarest[np.unique(units[rarest], return_index=True)[1]]
        return stratified_subsets(strata[first], share, count, rng)[:, units]
    sizes = np.bincount(strata)
    order = np.argsort(strata + rng.random((count, len(strata))), axis=1)
    places = np.concatenate([np.arange(size) for size in sizes])
    kept = places < np.repeat(np.maximum(np.round(share * sizes), 1), sizes)
    masks = np.empty(order.shape, dtype=bool)
    np.put_along_axis(masks, order, kept, axis=1)
    return masks


def stratified_folds(
    keys: Array,
    n_folds: int,
    *,
    clusters: Array | None = None,
    rng: np.random.Generator | None = None,
) -> Array:
    """A fold for each row. Rows are dealt out by ``keys``, so every fold spans their range.

    Keys are y, classes, or places in the canonical order. Ties are shuffled if ``rng`` is given.
    """
    ties = np.arange(len(keys)) if rng is None else rng.permutation(len(keys))
    places = np.empty(len(keys), dtype=np.intp)
    places[np.lexsort((ties, keys))] = np.arange(len(keys))
    if clusters is None:
        return places % n_folds
    if (clusters == clusters[0]).all():
        raise InputError("Cross-validation needs at least two clusters.")
    return _cluster_ranks(places, clusters) % n_folds


def bootstrap(
    n: int, rng: np.random.Generator, weights: Array | None = None, clusters: Array | None = None
) -> tuple[Array, Array | None]:
    """The rows of a bootstrap sample, and their weights. Counts are resampled as repeated rows."""
    if clusters is not None:
        units = _codes(clusters)
        count = units.max() + 1
        repeats = np.bincount(rng.integers(count, size=count), minlength=count)
        rows = np.repeat(np.arange(n), repeats[units])
    elif weights is not None and are_counts(weights):
        counts = rng.multinomial(int(weights.sum()), weights / weights.sum())
        return np.flatnonzero(counts), counts[counts > 0].astype(float)
    else:
        rows = rng.integers(n, size=n)
    return rows, None if weights is None else weights[rows]


def weighted_draws(weights: Array, shape: int | tuple[int, ...], rng: np.random.Generator) -> Array:
    """Independent rows, each with a chance in proportion to its weight."""
    return rng.choice(len(weights), shape, p=weights / weights.sum())


def _codes(values: Array) -> Array:
    """A number from 0 for each distinct value, or for each row that is distinct beyond rounding."""
    if values.ndim == 2:
        cells = np.subtract(values, values.min(axis=0), dtype=float, order="C")
        cells = np.round(cells / np.maximum(cells.max(axis=0), 1e-300), 10)
        # Comparing bytes is far quicker than comparing columns.
        values = cells.view(f"V{cells[0].nbytes}").ravel()
    return np.unique(values, return_inverse=True)[1]


def _recur(X: Array, y: Array) -> bool:
    """Whether these distinct rows are cells of a design, which new rows will fall into again."""
    n = len(y)
    # Separate observations at the same X would often differ in y.
    if n >= 1.2 * (max(_codes(X).max(), _codes(y).max()) + 1):
        return True
    matches = float(n)  # expected of one row, were the columns independent
    for column in (y, *X.T):
        counts = np.unique(column, return_counts=True)[1]
        matches *= float(counts @ (counts - 1) + 1) / (n * (n - 1) + 1)  # pairs that tie, plus one
        if matches < _CHANCE:
            return False
    return True


def _cluster_ranks(places: Array, clusters: Array) -> Array:
    """For each row, its cluster's rank by the mean place of its rows, whatever the labels are."""
    units = _codes(clusters)
    first = np.full(units.max() + 1, len(places))
    np.minimum.at(first, units, places)
    return np.argsort(np.lexsort((first, np.bincount(units, places) / np.bincount(units))))[units]


def _one_per_stretch(n: int, size: int, rng: np.random.Generator) -> Array:
    edges = np.arange(min(size, n) + 1) * n // min(size, n)
    return edges[:-1] + (rng.random(len(edges) - 1) * np.diff(edges)).astype(np.intp)


def _hits(mass: Array, size: int) -> Array:
    """How many of ``size`` equal steps along the cumulative mass land on each unit."""
    reached = np.cumsum(mass)
    steps = (np.arange(size) + _GOLDEN) / size * reached[-1]
    return np.bincount(np.searchsorted(reached, steps), minlength=len(mass))


def _sums_about(origin: Array, block: Array, weights: Array | None) -> tuple[Array, Array]:
    mass = np.ones(len(block)) if weights is None else weights
    centred = block - origin
    return mass @ centred, mass @ centred**2


def _squared_lengths(mean: Array | float, factor: Array | float, block: Array) -> Array:
    standard = (block - mean) * factor
    # Rounding keeps the last bits from deciding between rows of a symmetric design.
    return np.round(np.einsum("ij,ij->i", standard, standard), 7)


def _along(mean: Array | float, direction: Array, block: Array) -> Array:
    return (block - mean) @ direction
