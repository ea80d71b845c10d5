"""Summaries of random folds of the rows. Their spread shows how much of an estimate is noise."""

from collections.abc import Callable, Iterator
from functools import partial, reduce
from operator import add
from typing import Any

import numpy as np

from suffice.core.typing import Array
from suffice.data.rows import ArrayRows, Rows

N_FOLDS = 16
_CELLS_AT_ONCE = 240_000

# Summarises a block, given its slice codes, its weights and its y.
Tally = Callable[[Array, Array, Array | None, Array], Any]


def assign_folds(n: int, first_row: int = 0) -> Array:
    """A fold for each row. It depends on the position alone, so batches fall as the whole would."""
    draws = np.random.Generator(np.random.PCG64(0).advance(first_row)).random(n)
    return (draws * N_FOLDS).astype(np.int8)


def split_weights(folds: Array, weights: Array) -> Iterator[tuple[Array, Array]]:
    """Each fold's rows and their weights in it. A row's repeats fall into folds independently."""
    if weights.max() <= 1 or (weights != np.round(weights)).any():
        for fold in range(N_FOLDS):
            members = np.flatnonzero(folds == fold)
            yield members, weights[members]
        return
    rng, left = np.random.default_rng(folds[:32].tolist()), weights.astype(np.int64)
    for fold in range(N_FOLDS):
        repeats = rng.binomial(left, 1 / (N_FOLDS - fold))
        left -= repeats
        members = np.flatnonzero(repeats)
        yield members, repeats[members].astype(float)


def tally_folds(
    tally: Tally, rows: Rows, codes: Array, weights: Array | None, y: Array, first_row: int = 0
) -> tuple[Any, ...]:
    """One summary for each fold, in one pass."""
    columns = assign_folds(len(rows), first_row), codes, weights, y
    if isinstance(rows, ArrayRows):  # blocks would leave too few rows in each fold to be quick
        return _split(tally, rows.X, *columns)
    return rows.reduce(partial(_split, tally), *columns)


def _split(
    tally: Tally, X: Array, folds: Array, codes: Array, weights: Array | None, y: Array
) -> tuple[Any, ...]:
    source, step = ArrayRows(X), max(512, _CELLS_AT_ONCE // X.shape[1])

    def summarise(members: Array, mass: Array) -> Any:
        part = None if weights is None else mass
        return tally(source.take(members), codes[members], part, y[members])

    summaries = []
    for members, mass in split_weights(folds, np.ones(len(y)) if weights is None else weights):
        parts = [slice(start, start + step) for start in range(0, len(members), step)]
        if parts:
            summaries.append(reduce(add, (summarise(members[part], mass[part]) for part in parts)))
        else:
            summaries.append(summarise(np.zeros(1, int), np.ones(1)).scaled(0.0))
    return tuple(summaries)
