"""Which sums would give a row of the data back, and how folds are pooled so that none does.

A cell is the rows of one slice, or of one slice in one fold. It is thin if its sums determine a
row: a sum gives back one distinct row, a sum with products two, and third moments many more.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from suffice.core.typing import Array
from suffice.data.folds import N_FOLDS
from suffice.data.moments import SliceMoments
from suffice.data.rows import Rows
from suffice.data.third_moments import ThirdMoments

_ROUNDING = 1e-11


def count_distinct(rows: Rows, codes: Array, sizes: Array) -> Array:
    """Of the rows in each slice, how many are distinct. If many, or out of memory, all count."""
    if not rows.in_memory:
        return sizes
    many, sizes = _many_rows(rows.shape[1]), sizes.copy()
    # A few rows settle most slices: rows whose sums differ are distinct.
    some = np.arange(0, len(codes), max(1, len(codes) // (2 * many * len(sizes))))
    sums = np.einsum("ij->i", rows.take(some))
    if np.count_nonzero((ascending := np.sort(sums))[1:] == ascending[:-1]):
        some = some[np.unique(sums, return_index=True)[1]]
    found = np.bincount(codes[some], minlength=len(sizes))
    for code in (found < np.minimum(sizes, many + 1)).nonzero()[0]:
        block = np.ascontiguousarray(rows.take(np.flatnonzero(codes == code)))
        sizes[code] = len(np.unique(block.view(f"V{block.itemsize * block.shape[1]}")))
    return sizes


def _many_rows(p: int) -> int:
    """Folds that hold repeats of fewer rows than this can be diagonalised together into them."""
    return max(N_FOLDS, p + 1) + 1


class Disclosure:
    """Judges the cells of the sums ``total``, over rows that weigh up to ``heaviest``."""

    def __init__(self, total: Any, by_slice: bool, n_rows: int, heaviest: float) -> None:
        self.heaviest = heaviest
        self.total, self.by_slice, self.rows_per_weight = total, by_slice, n_rows / total.n
        self.whole = _cells(total, by_slice=False)
        variances = (
            self.whole.products[0].diagonal() / total.n - (self.whole.sums[0] / total.n) ** 2
        )
        self.precisions = 1 / np.where(variances > 0, variances, np.inf)

    @cached_property
    def on_a_line(self) -> bool:
        """Whether all the rows are, so that a cell on that line is nothing unusual."""
        return bool(self._spans(self.whole)[0] < 2)

    def thin(self, tally: Any) -> Array:
        """Whether each of a tally's cells is thin. An empty one is not."""
        entire = tally is self.total and not self.by_slice
        cells = self.whole if entire else _cells(tally, self.by_slice)
        few = cells.counts * self.rows_per_weight < 2.5
        if entire and not few[0] and np.count_nonzero(self.precisions):
            thin = few  # Only a part of the rows can span less than all do.
        else:
            spans = self._spans(cells)
            thin = spans < 2
            if np.count_nonzero(thin | few) and self.on_a_line:
                thin = (spans < 1) | few
        thin |= _has_lone_indicator(cells, self.heaviest)
        thin &= cells.counts > _ROUNDING * tally.n
        if isinstance(tally, SliceMoments):
            if self.by_slice or tally is self.total:
                return thin
            # A fold's sum for a slice may be one row's. The total's are counted exactly.
            weights = tally.counts[tally.counts > _ROUNDING * tally.n]
            return thin | (weights <= self.heaviest * (1 + _ROUNDING)).any()
        known = tally.marks is not None or tally.n * self.rows_per_weight <= tally.decomposable
        return np.array([tally.n > 0 and (known or thin.any())])

    def pooled(self, folds: tuple[Any, ...], distinct: Array, whole: bool) -> tuple[Any, ...]:
        """The folds with thin cells added to others of their slice. No slice may be thin.

        Folds stay ``whole`` if they hold whole clusters, or have sums that are not kept by slice.
        """
        thin = np.array([self.thin(fold) for fold in folds])
        if whole or not self.by_slice or isinstance(self.total, ThirdMoments):
            return tuple(self._pool(folds, thin.max(axis=1), 0)) if thin.any() else folds
        repeated = self.total.counts >= 2 * distinct
        repeated &= distinct <= _many_rows(len(self.precisions))
        if not (thin.any() or repeated.any()):
            return folds
        slices = []
        for h in range(len(distinct)):
            cells = [_slice(fold, h) for fold in folds]
            if repeated[h]:
                cells = [cell.scaled(0.0) for cell in cells]
                cells[h % len(cells)] = _slice(self.total, h)
            slices.append(cells if repeated[h] else self._pool(cells, thin[:, h], h))
        return tuple(_side_by_side(cells) for cells in zip(*slices, strict=True))

    def _pool(self, cells: Sequence[Any], thin: Array, start: int) -> list[Any]:
        """Add thin cells together until they are not. What is left joins the smallest others.

        Each slice starts at another fold, so that together they still reach many folds.
        """
        cells, carried = list(cells), None
        for at in np.roll(np.flatnonzero(thin), -start):
            carried = cells[at] if carried is None else carried + cells[at]
            cells[at] = carried.scaled(0.0)
            if not self.thin(carried).any():
                cells[at], carried = carried, None
        for at in np.argsort([cell.n for cell in cells], kind="stable"):
            if carried is not None and cells[at].n > 0:
                carried, cells[at] = carried + cells[at], cells[at].scaled(0.0)
                if not self.thin(carried).any():
                    cells[at], carried = carried, None
        if carried is not None:
            cells[0] = carried
        return cells

    def _spans(self, cells: SliceMoments) -> Array:
        """The dimension of the flat that each cell's rows span: 0, 1, or 2 for more."""
        means = cells.sums / np.where(cells.counts > 0, cells.counts, np.inf)[:, None]
        scatter = cells.products - cells.sums[:, :, None] * means[:, None, :]
        trace = scatter.diagonal(0, 1, 2) @ self.precisions
        size = cells.products.diagonal(0, 1, 2) @ self.precisions + cells.counts
        # This is twice the sum of the eigenvalues' products in pairs.
        pairs = trace**2 - scatter**2 @ self.precisions @ self.precisions
        return (trace > _ROUNDING * size) * (1 + (pairs > _ROUNDING * size * trace))


def _has_lone_indicator(cells: SliceMoments, heaviest: float) -> Array:
    """Whether a 0/1 column may set one row of a cell apart. Its products are then that row."""
    counts, squares = cells.counts[:, None], cells.products.diagonal(0, 1, 2)
    # Such a column has a scatter under one row's weight, which rules out most tables at once.
    if not np.count_nonzero(counts * (squares - 2 * heaviest - _ROUNDING * counts) < cells.sums**2):
        return np.zeros(len(counts), bool)
    shift = cells.origin - np.array([0.0, 1.0])[:, None, None]
    first, rounding = cells.sums + counts * shift, _ROUNDING * counts
    second = squares + (cells.sums + first) * shift
    lone = (abs(abs(first) - second) < rounding) & (second > rounding)
    return np.asarray((lone & (second < heaviest + rounding)).any(axis=(0, 2)))


def _cells(tally: Any, by_slice: bool) -> SliceMoments:
    """The sums of x in the cells that have products of their own."""
    if isinstance(tally, ThirdMoments):
        return tally.of_predictors(by_slice)
    if by_slice:
        return tally
    sums, products = tally.sums.sum(axis=0)[None], tally.products.sum(axis=0)[None]
    return SliceMoments(tally.origin, np.array([tally.n]), sums, products, tally.peak)


def _slice(fold: SliceMoments, h: int) -> SliceMoments:
    one = slice(h, h + 1)
    return replace(fold, counts=fold.counts[one], sums=fold.sums[one], products=fold.products[one])


def _side_by_side(cells: Sequence[SliceMoments]) -> SliceMoments:
    # Adding 0 clears the signs that emptied cells would keep.
    counts, sums, products = (
        np.concatenate(parts) + 0.0
        for parts in zip(*((c.counts, c.sums, c.products) for c in cells), strict=True)
    )
    return SliceMoments(cells[0].origin, counts, sums, products, np.zeros(sums.shape[1]))
