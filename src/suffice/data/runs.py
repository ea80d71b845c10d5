"""Finding runs of dependent rows, as in repeated measures or a time series."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.optimize import isotonic_regression

from suffice.core.typing import Array
from suffice.data.moments import slice_sums
from suffice.data.rows import Rows
from suffice.data.sampling import FEWEST_CLUSTERS, evenly, mid_ranks

# Runs are judged on this many rows and columns at most.
JUDGED_ROWS, _COLUMNS = 4000, 200
_FEWEST_RUNS = 12  # with fewer, a test at the 1% level needs nearly all of them to agree
_FAINT = 0.05  # an autocorrelation that no longer matters
# In standard errors. Once the predictors are plainly dependent, the noise is likely to be so too.
_PLAIN, _LIKELY = 3.5, 2.0
# A run of k times the reach of the dependence misses a k-th of the variance.
_AMPLE_REACHES, _FEWEST_REACHES, _FEWEST_IF_DEALT = 40, 20, 10
_AMPLE_RUNS = 100
_LEAST_REACH = 0.5  # a shorter one is within the error of its estimate
_RUNS_DEALT = 8  # to each cluster, where y is sorted


class Runs(NamedTuple):
    """A cluster for each row, the mean length of a run, and the factor on a slope's variance."""

    clusters: Array
    length: float
    design_effect: float


def find_runs(rows: Rows, y: Array, ordered: bool, given: Array, positions: Array) -> Runs | None:
    """The runs of these rows, if dependence plainly inflates the variance of a slope.

    That needs both a predictor and the noise to be correlated along the rows (Bartlett 1935).
    """
    head = _judged(positions, y)
    m = len(head)
    if m < 3 * FEWEST_CLUSTERS:
        return None
    if not rows.in_memory and not _has_runs(_targets(y[head], ordered)[1], _LIKELY):
        return None  # which spares a pass
    X = rows.take(head)[:, evenly(rows.shape[1], _COLUMNS)]
    if not _has_runs(X, _PLAIN):
        return None
    kinds, targets = _targets(y[head], ordered)
    sorted_by_y = _is_sorted(y[head], kinds, ordered)

    # What a sorted file or a planned design explains is no sign of dependence.
    X = _standard(mid_ranks(X))
    planned = _is_planned(X)
    keys = np.hstack([X[:, planned] ** power for power in (1, 2, 3)])
    free = _unplanned(X[:, ~planned], keys, kinds * sorted_by_y)
    if not free.size:
        return None
    narrow = 4 * X.shape[1] < m
    noise = _residual(targets, np.hstack([_standard(given[head]), *[X, keys] * narrow]))
    products, plain = _autocorrelations_of_scores(free, _standard(noise), narrow)
    effects = 1 + 2 * products.sum(axis=0)
    dependent = plain & (effects > 1.2)
    # In a file sorted by y the noise looks dependent whatever it is, and so does any further key.
    # Replicates show in most columns.
    effect = np.median(effects) if sorted_by_y else effects[dependent].max(initial=1)
    if not dependent.any() or (sorted_by_y and effect < 2):
        return None
    # A column has about m / (2 effect) independent values, and its trend took some of them.
    effect /= max(1 - 2 * effect * (_n_knots(m) + 2) / m, 0.5)

    profile, n = np.maximum(products[:, dependent].mean(axis=1), 0), len(positions)
    count = _count(profile, n, _FEWEST_IF_DEALT if sorted_by_y else _FEWEST_REACHES)
    starts = np.arange(1, count) * n // count
    if n == m:
        marks = np.column_stack([free, _PLAIN * np.cumsum(np.diff(y[head], prepend=0) != 0)])
        starts = _at_jumps(starts, marks, min(n // (3 * count), int(np.sum(profile > 0))))
    runs = np.searchsorted(starts, np.arange(n), "right")
    return Runs(_dealt(runs, y[positions]) if sorted_by_y else runs, n / count, float(effect))


def growing_runs(positions: Array, first: int) -> Array:
    """The run of each row of a stream. Runs start at ``first`` rows and lengthen as it goes on."""
    return (_FEWEST_RUNS * np.log2(1 + positions / (_FEWEST_RUNS * first))).astype(int)


def _judged(positions: Array, y: Array) -> Array:
    """The first rows or, if one class fills half of those, the rows around its end."""
    head = positions[:JUDGED_ROWS]
    if len(head) == len(positions) or np.ptp(y[head[: JUDGED_ROWS // 2]]):
        return head
    change = int(np.argmax(y[positions] != y[positions[0]]))
    start = np.clip(change - JUDGED_ROWS // 2, 0, len(positions) - JUDGED_ROWS)
    return positions[start : start + JUDGED_ROWS]


def _n_knots(m: int) -> int:
    """The knots of a trend along m rows. More would take a few clusters for a trend."""
    return round(m**0.25)


def _unplanned(X: Array, keys: Array, strata: Array) -> Array:
    """What still varies in the columns, given the keys, the strata and a trend along the rows."""
    knots = np.linspace(0, len(X), _n_knots(len(X)))
    trend = np.maximum(1 - np.abs(np.arange(len(X))[:, None] - knots) / knots[1], 0)
    keys = _within(keys, strata)
    free = _less_monotone(_residual(_within(X, strata), keys))
    free = _residual(_within(free, strata), np.hstack([_within(trend, strata), keys]))
    return _standard(free[:, free.var(axis=0) > _FAINT])


def _autocorrelations_of_scores(X: Array, noise: Array, regressed: bool) -> tuple[Array, Array]:
    """Those of each column times the noise, (lags, p + 1), and whether they are beyond chance.

    The last is for the columns' mean, which is as sure as the number of them that are unrelated.
    """
    m = len(X)
    lags = m // FEWEST_CLUSTERS
    own, shared = _autocorrelations(X, lags), _autocorrelations(noise, lags).mean(axis=1)
    shared += regressed * own.sum(axis=1) / m  # what the regression took (Durbin and Watson 1950)
    shared[_positive_lags(shared) :] = 0
    worth = np.append(np.ones(own.shape[1]), X.size**2 / np.sum((X.T @ X) ** 2))
    own = np.column_stack([own, own.mean(axis=1)])
    own *= np.minimum.accumulate(own > _FAINT)
    products = own * shared[:, None]
    likely = products.sum(axis=0) > _LIKELY * np.sqrt(np.sum(own**2, axis=0) / m)
    return products, likely & (own[0] * np.sqrt(m * worth) > _PLAIN)


def _count(profile: Array, n: int, fewest_reaches: float) -> int:
    """How many runs n rows can make that are nearly independent, given their autocorrelations."""
    reach = np.arange(1, len(profile) + 1) @ profile / (0.5 + profile.sum())
    most = n / (fewest_reaches * max(reach, _LEAST_REACH))
    count = min(max(n / (_AMPLE_REACHES * reach), _AMPLE_RUNS), most)
    return int(np.clip(count, _FEWEST_RUNS, n / 3))


def _dealt(runs: Array, y: Array) -> Array:
    """Clusters of runs, each of which spans y.

    In a sorted file a run holds one level of y, so what differs between the levels, which is the
    signal, would pass for the noise between clusters.
    """
    levels = np.bincount(runs, y) / np.bincount(runs)
    places = np.argsort(np.argsort(levels, kind="stable"))
    return pd.factorize(places[runs] % max(len(levels) // _RUNS_DEALT, _FEWEST_RUNS))[0]


def _at_jumps(starts: Array, X: Array, slack: int) -> Array:
    """Move each start by up to ``slack`` rows, to where X changes most, as between two subjects."""
    near, sums = starts[:, None] + np.arange(-slack, slack + 1), np.cumsum(X, axis=0)
    before, at, after = (sums[near - 1 + step] for step in (-slack, 0, slack))
    jumps = np.sum((before - 2 * at + after) ** 2, axis=2)
    return starts - slack + jumps.round(9).argmax(axis=1)


def _targets(y: Array, ordered: bool) -> tuple[Array, Array]:
    """Each row's class or slice, and the columns that stand for y."""
    ranks = mid_ranks(y)
    kinds = np.unique((10 * ranks).astype(int) if ordered else y, return_inverse=True)[1]
    commonest = np.argsort(-np.bincount(kinds))[:20]
    return kinds, _standard(ranks[:, None] if ordered else 1.0 * (kinds[:, None] == commonest))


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
    # A category that the file is sorted by has indicators that go up once and down once.
    planned = (np.minimum(ups, downs) <= 0.1 * (ups + downs)) | (ups + downs <= 2)
    while planned.any():  # further keys move one way wherever the keys so far stand still
        still = steps[~steps[:, planned].any(axis=1)]
        ups, downs = (still > 0).sum(axis=0), (still < 0).sum(axis=0)
        if not (further := (ups * downs == 0) & (ups + downs > 2)).any():
            break
        planned |= further
    for at in np.flatnonzero(~planned):
        cells = X[:, at].tobytes()
        period = cells.find(cells[: len(X) // 2 * X.itemsize], 1)
        planned[at] = period > 0 and cells[period:] == cells[:-period]
    return planned


def _is_sorted(y: Array, kinds: Array, ordered: bool) -> bool:
    """Whether y is sorted, perhaps within groups, or lies mostly in a few stretches of one kind."""
    shares = np.diff(np.flatnonzero(np.diff(kinds, prepend=-1, append=-1))) / len(kinds)
    in_order = _is_planned(y[:, None])[0] if ordered else len(shares) < 2 * (kinds.max() + 1)
    return bool(in_order or FEWEST_CLUSTERS * shares @ shares > 1)


def _positive_lags(autocorrelations: Array) -> int:
    """How many lags come before the first doubling of the lag whose mean is not positive.

    Beyond them, a long sum would add up only chance, and the misfit of a sorted column.
    """
    starts = 2 ** np.arange(len(autocorrelations).bit_length()) - 1
    ended = starts[np.add.reduceat(autocorrelations, starts) <= 0]
    return int(ended[0]) if len(ended) else len(autocorrelations)


def _within(columns: Array, kinds: Array) -> Array:
    counts = np.bincount(kinds)
    return columns - (slice_sums(columns, kinds, None, len(counts)) / counts[:, None])[kinds]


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
