"""Summaries of random folds of the rows. Their spread shows how much of an estimate is noise."""

from collections.abc import Callable, Iterator
from functools import partial, reduce
from operator import add
from typing import Any

import numpy as np
import pandas as pd

from suffice.core.typing import Array
from suffice.data.encoding import label_of
from suffice.data.moments import SliceMoments
from suffice.data.response import factorise
from suffice.data.rows import ArrayRows, Rows
from suffice.data.sampling import are_counts
from suffice.data.third_moments import ThirdMoments

N_FOLDS = 16
_CELLS_AT_ONCE = 240_000
_MOST_SIMULATED = 4000

# Summarises a block, given its slice codes, its weights and its y.
Tally = Callable[[Array, Array, Array | None, Array], Any]


def assign_folds(n: int, first_row: int = 0) -> Array:
    """A fold for each row. It depends on the position alone, so batches fall as the whole would."""
    draws = np.random.Generator(np.random.PCG64(0).advance(first_row)).random(n)
    return (draws * N_FOLDS).astype(np.int8)


def folds_of_clusters(labels: Any) -> Array:
    """A fold for each row. It depends on the label alone, so a cluster may span batches."""
    codes, distinct = factorise(labels, "clusters")
    texts = np.array([label_of(label) for label in distinct.tolist()], dtype=object)
    return (pd.util.hash_array(texts) % N_FOLDS).astype(np.int8)[codes]


def split_weights(folds: Array, weights: Array) -> Iterator[tuple[Array, Array]]:
    """Each fold's rows and their weights in it. A row's repeats fall into folds independently."""
    if weights.max() <= 1 or not are_counts(weights):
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
    tally: Tally,
    rows: Rows,
    codes: Array,
    weights: Array | None,
    y: Array,
    folds: Array | None = None,
) -> tuple[Any, ...]:
    """One summary for each fold, in one pass. The folds are random unless they are given."""
    columns = rows.by_position(assign_folds) if folds is None else folds, codes, weights, y
    if isinstance(rows, ArrayRows):  # blocks would leave too few rows in each fold to be quick
        return _split(tally, rows.X, *columns)
    return rows.reduce(partial(_split, tally), *columns)


def enough_folds(folds: tuple[Any, ...]) -> bool:
    """Whether half the folds are in effect left, and a quarter within the average slice.

    A sign-flip test on k equal folds has no p-value below 2^(1 - k).
    """
    counts = np.array([f.counts if isinstance(f, SliceMoments) else [f.n] for f in folds])
    overall = counts.sum() ** 2 / np.sum(counts.sum(axis=1) ** 2)
    within = np.sum(counts.sum(axis=0) ** 2) / np.sum(counts**2)
    return bool(overall >= N_FOLDS / 2 and within >= N_FOLDS / 4)


def simulated_folds(total: Any) -> tuple[Any, ...]:
    """Folds that add up to ``total``, and differ as folds of normal rows would."""
    rng, share = np.random.default_rng(0), min(1.0, _MOST_SIMULATED / total.n)

    def draw(n: float, sums: Array, products: Array) -> Array:
        values, vectors = np.linalg.eigh(products / n - np.outer(sums, sums) / n**2)
        noise = rng.standard_normal((int(np.ceil(n * share)), len(sums)))
        return total.origin + sums / n + (noise * np.sqrt(np.maximum(values, 0))) @ vectors.T

    if isinstance(total, ThirdMoments):
        y, X = np.hsplit(draw(total.n, total.sums, total.products), [total.n_targets])
    else:
        blocks = list(map(draw, total.counts, total.sums, total.products))
        X, y = np.concatenate(blocks), np.repeat(np.arange(len(blocks)), list(map(len, blocks)))

    def tally(block: Array, _: Array, weights: Array | None, y: Array) -> Any:
        if isinstance(total, ThirdMoments):
            return ThirdMoments.of(block, y, weights, len(total.cubes))
        return SliceMoments.of(block, y, weights, len(total.counts), by_slice=True)

    folds = [fold.scaled(share**-0.5) for fold in tally_folds(tally, ArrayRows(X), y, None, y)]
    rest = (total + reduce(add, folds).scaled(-1.0)).scaled(1 / N_FOLDS)
    return tuple(rest + fold for fold in folds)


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
