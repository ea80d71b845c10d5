"""Finding runs of dependent rows, as in repeated measures or a time series."""

import numpy as np
from scipy.optimize import isotonic_regression

from suffice.core.typing import Array
from suffice.data.rows import Rows
from suffice.data.sampling import FEWEST_CLUSTERS, evenly, mid_ranks

# Runs are judged on this many rows and columns at most.
JUDGED_ROWS, _COLUMNS = 4000, 200
_FEWEST_RUNS = 12  # with fewer, a test at the 1% level needs nearly all of them to agree
_FAINT = 0.05  # an autocorrelation that no longer matters
# In standard errors. Once the predictors are plainly dependent, the noise is likely to be so too.
_PLAIN, _LIKELY = 3.5, 2.0


def find_runs(rows: Rows, y: Array, ordered: bool, given: Array, positions: Array) -> Array | None:
    """A run for each of these rows, if dependence plainly inflates the variance of a slope.

    That needs both a predictor and the noise to be correlated along the rows (Bartlett 1935).
    """
    head = positions[:JUDGED_ROWS]
    m = len(head)
    if m < 3 * FEWEST_CLUSTERS:
        return None
    if not rows.in_memory and not _has_runs(_targets(y[head], ordered)[2], _LIKELY):
        return None  # which spares a pass
    X = rows.take(head)[:, evenly(rows.shape[1], _COLUMNS)]
    if not _has_runs(X, _PLAIN):
        return None
    kinds, slices, targets = _targets(y[head], ordered)

    # What a sorted file or a planned design explains is no sign of dependence.
    X = _standard(mid_ranks(X))
    planned = _is_planned(X)
    knots = np.linspace(0, m, round(m**0.25))  # more would take a few clusters for a trend
    trend = np.maximum(1 - np.abs(np.arange(m)[:, None] - knots) / knots[1], 0)
    keys = [X[:, planned] ** power for power in (1, 2, 3)]
    sorted_by_y = bool(np.count_nonzero(np.diff(kinds)) <= 2 * kinds.max())
    known = np.hstack([np.ones((m, 1)), *keys, *[slices] * sorted_by_y])
    free = _residual(_less_monotone(_residual(X[:, ~planned], known)), np.hstack([trend, known]))
    free = _standard(free[:, free.var(axis=0) > _FAINT])
    if not free.size:
        return None
    narrow = 4 * X.shape[1] < m
    explaining = [_standard(given[head]), *[X, *keys] * narrow]
    noise = _standard(_residual(targets, np.hstack(explaining)))
    lags = m // FEWEST_CLUSTERS
    own, shared = _autocorrelations(free, lags), _autocorrelations(noise, lags).mean(axis=1)
    shared += narrow * own.sum(axis=1) / m  # what the regression took (Durbin and Watson 1950)
    # The columns' mean is one more candidate, as sure as the number of them that are unrelated.
    worth = np.append(np.ones(own.shape[1]), free.size**2 / np.sum((free.T @ free) ** 2))
    own = np.column_stack([own, own.mean(axis=1)])
    own *= np.minimum.accumulate(own > _FAINT)
    products = own * shared[:, None]
    # In a file sorted by y the noise looks dependent whatever it is, so X must show more.
    dependent = 1 + 2 * products.sum(axis=0) > (2 if sorted_by_y else 1.2)
    dependent &= own[0] * np.sqrt(m * worth) > _PLAIN
    dependent &= products.sum(axis=0) > _LIKELY * np.sqrt(np.sum(own**2, axis=0) / m)
    if not dependent.any():
        return None

    # Runs much longer than the dependence reaches are nearly independent of one another.
    profile = np.maximum(products[:, dependent].mean(axis=1), 0)
    reach = np.arange(1, lags + 1) @ profile / (0.5 + profile.sum())
    n = len(positions)
    count = int(np.clip(n / (40 * reach), _FEWEST_RUNS, n / 3))
    starts = np.arange(1, count) * n // count
    if n == m:
        starts = _at_jumps(starts, free, min(n // (3 * count), int(np.sum(profile > 0))))
    return np.searchsorted(starts, np.arange(n), "right")


def growing_runs(positions: Array, first: int) -> Array:
    """The run of each row of a stream. Runs start at ``first`` rows and lengthen as it goes on."""
    return (_FEWEST_RUNS * np.log2(1 + positions / (_FEWEST_RUNS * first))).astype(int)


def _at_jumps(starts: Array, X: Array, slack: int) -> Array:
    """Move each start by up to ``slack`` rows, to where X changes most, as between two subjects."""
    near, sums = starts[:, None] + np.arange(-slack, slack + 1), np.cumsum(X, axis=0)
    before, at, after = (sums[near - 1 + step] for step in (-slack, 0, slack))
    jumps = np.sum((before - 2 * at + after) ** 2, axis=2)
    return starts - slack + jumps.round(9).argmax(axis=1)


def _targets(y: Array, ordered: bool) -> tuple[Array, Array, Array]:
    """Each row's class or slice, indicators of the commonest, and the columns that stand for y."""
    ranks = mid_ranks(y)
    kinds = np.unique((10 * ranks).astype(int) if ordered else y, return_inverse=True)[1]
    slices = 1.0 * (kinds[:, None] == np.argsort(-np.bincount(kinds))[:20])
    return kinds, slices, _standard(ranks[:, None] if ordered else slices)


def _has_runs(columns: Array, bar: float) -> bool:
    """Whether a column's first autocorrelation, or their mean, is ``bar`` standard errors up."""
    centred = columns - np.ones(len(columns)) @ columns / len(columns)
    lagged = np.einsum("ij,ij->j", centred[1:], centred[:-1])
    first = lagged / np.maximum(np.einsum("ij,ij->j", centred, centred), 1e-300)
    return bool(max(first.max(), first.sum() / np.sqrt(len(first))) * np.sqrt(len(columns)) > bar)


def _is_planned(X: Array) -> Array:
    """For each column, whether the rows are sorted by it, perhaps within groups, or it cycles."""
    steps = np.diff(X, axis=0)
    ups, downs = (steps > 0).sum(axis=0), (steps < 0).sum(axis=0)
    planned = np.minimum(ups, downs) <= 0.1 * (ups + downs)
    for at in np.flatnonzero(~planned):
        cells = X[:, at].tobytes()
        period = cells.find(cells[: len(X) // 2 * X.itemsize], 1)
        planned[at] = period > 0 and cells[period:] == cells[:-period]
    return planned


def _less_monotone(columns: Array) -> Array:
    """Each column less its rise or fall along the rows, which sorting by a hidden key gives."""
    rises = (np.arange(len(columns)) @ columns > 0).tolist()
    fits = [isotonic_regression(c, increasing=up).x for c, up in zip(columns.T, rises, strict=True)]
    return columns - np.reshape(fits, columns.shape[::-1]).T


def _standard(columns: Array) -> Array:
    centred = columns - columns.mean(axis=0)
    spread = np.sqrt(np.einsum("ij,ij->j", centred, centred) / len(centred))
    return centred / np.where(spread > 1e-12 * np.abs(columns[0]) + 1e-300, spread, np.inf)


def _residual(columns: Array, design: Array) -> Array:
    return columns - design @ np.linalg.lstsq(design, columns, rcond=1e-9)[0]


def _autocorrelations(standard: Array, lags: int) -> Array:
    """Of each column, at lags 1 to ``lags``."""
    n = len(standard)
    power = np.abs(np.fft.rfft(standard, 2 * n, axis=0)) ** 2
    return np.fft.irfft(power, axis=0)[1 : lags + 1] / n
