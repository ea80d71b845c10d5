"""A number for each row, left in pieces on Dask's workers because the client could not hold all.

It stands in for y, the slice codes and masks, in the methods that need only the slices of y.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np

from suffice.core.typing import Array

# Each piece offers this many values, which is over twice the most slices. The grid keeps so many.
_SKETCH, _GRID = 2048, 20_000
_PIECES_AT_ONCE = 64


class Scattered:
    """Delayed pieces of a vector, with the few operations of an array that need not gather it."""

    ndim = 1

    def __init__(self, pieces: Sequence[Any], sizes: Sequence[int]) -> None:
        self.pieces, self.bounds = pieces, np.cumsum([0, *sizes])
        self.shape = (int(self.bounds[-1]),)

    @classmethod
    def generated(cls, function: Callable[[int, int], Array], sizes: Sequence[int]) -> "Scattered":
        """The vector whose pieces are ``function(size, first_row)``."""
        from dask import delayed

        shared, starts = delayed(function, pure=False), np.cumsum([0, *sizes]).tolist()
        return cls([shared(*place) for place in zip(sizes, starts, strict=False)], sizes)

    def __len__(self) -> int:
        return self.shape[0]

    def __array__(self, dtype: Any = None, copy: Any = None) -> Array:
        return np.concatenate(_computed(self.pieces), dtype=dtype)

    def __getitem__(self, indices: Array) -> Array:
        wanted, positions = np.unique(indices, return_inverse=True)
        shares = np.split(wanted, wanted.searchsorted(self.bounds[1:-1]))
        work = zip(self.pieces, shares, self.bounds, strict=False)
        taken = [piece[share - start] for piece, share, start in work if len(share)]
        return np.concatenate(_computed(taken))[positions]

    def __eq__(self, value: object) -> "Scattered":  # type: ignore[override]
        return self.map(partial(np.equal, value))

    def map(self, function: Callable[[Array], Any]) -> "Scattered":
        """A function of each piece, to be computed where it is used."""
        from dask import delayed

        shared = delayed(function, pure=False)
        return Scattered(list(map(shared, self.pieces)), np.diff(self.bounds).tolist())

    def max(self) -> float:
        """The greatest value."""
        return max(_computed(self.map(partial(np.max, initial=-np.inf)).pieces))

    def nonzero(self) -> tuple[Array]:
        """The positions of the true values."""
        found = _computed(self.map(np.flatnonzero).pieces)
        return (np.concatenate(list(map(np.add, found, self.bounds))),)

    def tabulate(self, n_slices: int, cuts: Array) -> tuple[Array, Array]:
        """Ascending values with counts, which slice exactly as the vector does.

        Sketches of the pieces give a grid, and each value is counted at the point above it. Those
        around the quantiles for ``n_slices`` are then counted as themselves.
        """
        ordered = self.map(np.sort)
        grid = np.union1d(_merged(list(map(_merged, ordered._in_batches(_sketch)))), cuts)
        batches = ordered._in_batches(partial(_count, grid))
        counts = np.sum([np.sum(batch, axis=0) for batch in batches], axis=0)
        cells = counts.cumsum().searchsorted(np.arange(1, n_slices) * len(self) / n_slices)
        opened = np.isin(np.arange(len(grid)), cells)
        found = _computed(ordered.map(partial(_values_in, grid, opened)).pieces)
        closed = (counts > 0) & ~opened
        values, counts = map(
            np.concatenate, zip((grid[closed], counts[closed]), *found, strict=True)
        )
        values, places = np.unique(values, return_inverse=True)
        return values, np.bincount(places, counts)

    def _in_batches(self, function: Callable[[Array], Array]) -> Iterator[tuple[Array, ...]]:
        pieces = self.map(function).pieces
        for start in range(0, len(pieces), _PIECES_AT_ONCE):
            yield _computed(pieces[start : start + _PIECES_AT_ONCE])


def _computed(pieces: Sequence[Any]) -> tuple[Any, ...]:
    from dask import compute

    return compute(*pieces)


def _thinned(ascending: Array, most: int) -> Array:
    """Evenly spaced values, and the last two: a cut may have to move below the greatest."""
    return np.append(ascending[:: len(ascending) // most + 1], ascending[-2:])


def _sketch(ascending: Array) -> Array:
    # Ties could fill the quantiles, and hide how many values there are.
    return np.append(_thinned(ascending, _SKETCH), _thinned(np.unique(ascending), _SKETCH))


def _merged(sketches: Sequence[Array]) -> Array:
    return _thinned(np.unique(np.concatenate(sketches)), _GRID)


def _count(grid: Array, ascending: Array) -> Array:
    return np.diff(ascending.searchsorted(grid, "right"), prepend=0)


def _values_in(grid: Array, opened: Array, ascending: Array) -> tuple[Array, Array]:
    return np.unique(ascending[opened.repeat(_count(grid, ascending))], return_counts=True)
