"""Every kind of response as a least-squares regression on standardised columns."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from suffice.core.typing import Array
from suffice.data.rows import ArrayRows
from suffice.data.sampling import column_scales, normal_scores, subsample
from suffice.data.study import Study
from suffice.inference.units import Units

# Limits on the work. Any sample of the rows gives a valid test.
_ROWS, _CELLS, _FEWEST_ROWS = 10_000, 4_000_000, 1000
_TARGETS = 12
_PERIODS = 8


@dataclass(frozen=True)
class Sample:
    """One regression.

    Attributes
    ----------
    X : ndarray of shape (n, p + q)
        The predictors, and then the columns that are always adjusted for.
    targets : ndarray of shape (n, t)
    kind : {"number", "classes", "hazard"}
        For a hazard a row is a period at risk, and the last column of X says which.
    units : Units
    """

    X: Array
    targets: Array
    kind: str
    units: Units

    def choices(self) -> list["Sample"]:
        """The sample with each scale that suits its target: its own, and normal scores."""
        if self.kind != "number":
            return [self]
        return [self, replace(self, targets=normal_scores(self.targets, self.units.weights))]


def affordable(study: Study, classes: bool) -> Study:
    """The study, or a sample of a large one that keeps its rare classes."""
    size = min(max(_CELLS // study.rows.shape[1], _FEWEST_ROWS), _ROWS)
    strata = np.unique(study.y, return_inverse=True)[1] if classes else None
    return study.take(subsample(len(study.y), size, strata=strata, clusters=study.clusters))


def design_matrix(study: Study) -> tuple[Array, list[list[int]], Array]:
    """Standardised columns; the places there of each of the study's; the factors that scaled them.

    Codes become indicators. Adjusting variables and groups come last.
    """
    X = study.rows.to_array()
    blocks = [
        _indicators(column) if at in study.categories else column[:, None]
        for at, column in enumerate(X.T)
    ]
    edges = np.cumsum([0, *(block.shape[1] for block in blocks)])
    blocks += [] if study.adjust is None else [study.adjust]
    blocks += [] if study.groups is None else [_indicators(study.groups)]
    X = np.hstack(blocks, dtype=float)
    mean, factor = column_scales(ArrayRows(X), study.weights)
    places = [list(range(*ends)) for ends in pairwise(edges)]
    return (X - mean) * factor, places, factor


def samples(study: Study, X: Array, classes: bool) -> Iterator[Sample]:
    """A regression for each response, on the rows that have it."""

    def sample(rows: Array, targets: Array, kind: str) -> Sample:
        weights = None if study.weights is None else study.weights[rows]
        clusters = None if study.clusters is None else study.clusters[rows]
        units = Units.of(len(rows), weights, study.counts_rows, clusters)
        return Sample(X[rows], targets, kind, units)

    everyone = np.arange(len(X))
    if study.event is not None:
        rows, periods, events, exposure = _periods_at_risk(study.y, study.event, study.weights)
        own = sample(rows, events[:, None], "hazard")
        time = (periods - periods.mean()) / (periods.std() or 1)
        # An early event leaves few periods and a large mean error, though they are uncorrelated.
        units = replace(own.units, weights=own.units.weights * exposure, has_intercepts=False)
        if units.clusters is None:
            units = replace(units, clusters=np.unique(rows, return_inverse=True)[1])
        else:
            units = replace(units, exchangeable=False)
        yield replace(own, X=np.column_stack([own.X, time]), units=units)
    elif classes:
        indicators = _indicators(study.y)
        commonest = np.argsort(-indicators.sum(axis=0), kind="stable")[:_TARGETS]
        yield sample(everyone, indicators[:, commonest], "classes")
    else:
        for column in _responses(study.y).T:
            rows = everyone[~np.isnan(column)]
            values = column[rows, None] - column[rows].mean()
            if np.ptp(values):
                yield sample(rows, values / np.abs(values).max(), "number")


def _responses(y: Array) -> Array:
    """The columns of y or, if there are very many, its leading principal components."""
    y = y.reshape(len(y), -1)
    if y.shape[1] <= _TARGETS:
        return y
    spread = np.nanstd(y, axis=0)
    standard = np.nan_to_num((y - np.nanmean(y, axis=0)) / np.where(spread > 0, spread, 1))
    return np.linalg.svd(standard, full_matrices=False)[0][:, :_TARGETS]


def _periods_at_risk(
    time: Array, event: Array, weights: Array | None
) -> tuple[Array, Array, Array, Array]:
    """A life table: each row's periods at risk, whether it failed in each, and its exposure.

    The hazard, unlike the time observed, does not depend on what drives the censoring.
    """
    mass = np.ones(len(time)) if weights is None else weights
    order = np.argsort(time[event], kind="stable")
    failed = np.append(0, np.cumsum(mass[event][order]))
    # The clock is the share of all events so far, so that each period has as many.
    clock = _PERIODS * failed[np.searchsorted(time[event][order], time, "right")] / failed[-1]
    rows, periods = np.nonzero(clock[:, None] > np.arange(_PERIODS) + 1e-9)
    left = clock[rows] - periods
    events = event[rows] & (left <= 1 + 1e-9)
    return rows, periods, 1.0 * events, np.where(events, 1.0, np.minimum(left, 1))


def _indicators(codes: Array) -> Array:
    return 1.0 * (codes[:, None] == np.unique(codes))
