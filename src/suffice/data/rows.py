"""Row sources: X in memory or in pieces, behind one way of passing over it.

A method hands ``reduce`` a function of one block of rows and never learns where the rows are.
Anything with one entry a row (y, slice codes, weights) stays in memory and is cut to match.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from functools import reduce as fold
from itertools import pairwise
from typing import Any, TypeVar

import numpy as np
from scipy.sparse import issparse

from suffice.core.errors import InputError
from suffice.core.progress import track
from suffice.core.threads import thread_map
from suffice.core.typing import Array

_Result = TypeVar("_Result")
# For each part: a function of its rows and its pieces of the columns, the part, and those pieces.
Work = Sequence[tuple[Callable[..., Any], Any, list[Any]]]

MAX_BLOCK_ROWS = 4096
_BLOCK_CELLS = 120_000  # about a core's private cache
_THREADED_CELLS = 600_000
_MAX_TASKS = 16


def add(first: Any, second: Any) -> Any:
    """The default merge: add numbers and arrays, join lists, and go inside tuples."""
    if isinstance(first, tuple):
        return tuple(add(a, b) for a, b in zip(first, second, strict=True))
    return first if second is None else first + second


class Rows(ABC):
    """A matrix of predictors that can be passed over in blocks."""

    shape: tuple[int, int]
    dtype: np.dtype[Any]
    names: Sequence[str] | None = None
    in_memory = False

    def __len__(self) -> int:
        return self.shape[0]

    @abstractmethod
    def reduce(
        self,
        function: Callable[..., _Result],
        *columns: Array | None,
        merge: Callable[[_Result, _Result], _Result] = add,
    ) -> _Result:
        """One pass: merge ``function(block, *parts_of_columns)`` over the blocks, in row order.

        A block is a non-empty float64 array that must not be written to. The function may run
        in another thread or process, so it should hold only small arrays.
        """

    @abstractmethod
    def subset(self, keep: Array) -> "Rows":
        """The rows where a boolean mask is true."""

    def by_position(self, function: Callable[[int, int], Array]) -> Array:
        """A column for ``reduce``, any stretch of which is ``function(size, first_row)``."""
        return function(len(self), 0)

    def marks(self, ascending: Array) -> Array:
        """A column for ``reduce`` that is true at these positions."""
        return self.by_position(partial(_marks, ascending))

    def map(self, function: Callable[..., Array], *columns: Array | None) -> Array:
        """One pass that stacks the function's results."""
        return np.concatenate(self.reduce(partial(_listed, function), *columns))

    def take(self, indices: Array) -> Array:
        """The rows at these positions, in memory."""
        wanted, positions = np.unique(indices, return_inverse=True)
        return self.map(_selected, self.marks(wanted))[positions]

    def to_array(self) -> Array:
        """All the rows in memory, as float64."""
        return self.map(np.asarray)


class ArrayRows(Rows):
    """An array in memory, memory-mapped or CSR, of any type and layout. It is never copied."""

    in_memory = True

    def __init__(self, X: Array) -> None:
        self.X = X
        self.shape = (X.shape[0], X.shape[1])
        self.dtype = X.dtype

    def reduce(
        self,
        function: Callable[..., _Result],
        *columns: Array | None,
        merge: Callable[[_Result, _Result], _Result] = add,
    ) -> _Result:
        n, p = self.shape
        step = min(max(_BLOCK_CELLS // p, 512), MAX_BLOCK_ROWS)
        if n <= step:
            return function(dense(self.X), *columns)

        def apply(start: int) -> _Result:
            rows = slice(start, start + step)
            return function(dense(self.X[rows]), *cut(columns, rows))

        # The grouping depends on the shape alone, so sums are the same on any number of threads.
        starts = range(0, n, step)
        n_tasks = 1 if n * p < _THREADED_CELLS else min(_MAX_TASKS, len(starts))
        bounds = [len(starts) * task // n_tasks for task in range(n_tasks + 1)]
        tasks = [starts[first:last] for first, last in pairwise(bounds)]
        return fold(merge, thread_map(lambda task: fold(merge, map(apply, task)), tasks))

    def subset(self, keep: Array) -> Rows:
        return ArrayRows(self.X[keep])

    def take(self, indices: Array) -> Array:
        X = self.X
        # ``take`` is quicker than indexing, but would first copy an array of another layout.
        plain = type(X) is np.ndarray and X.flags.c_contiguous and indices.dtype.kind == "i"
        return dense(X.take(indices, axis=0) if plain else X[indices])

    def to_array(self) -> Array:
        return dense(self.X)


class PartitionedRows(Rows):
    """Rows that are loaded a piece at a time, afresh on each pass. ``fit`` accepts this as X.

    Parameters
    ----------
    parts : sequence of callables
        Each returns one piece as an array or a numeric data frame.
    sizes : sequence of int
        The number of rows in each piece.
    n_features : int
    names : sequence of str, optional
    dtype : dtype
        The least precise type that a column is stored in.
    """

    def __init__(
        self,
        parts: Sequence[Any],
        sizes: Sequence[int],
        n_features: int,
        names: Sequence[str] | None = None,
        dtype: Any = float,
    ) -> None:
        self.parts = parts
        self.sizes = sizes
        self.shape = (sum(sizes), n_features)
        self.names = names
        self.dtype = np.dtype(dtype)
        self._keep: Array | None = None
        self._known_finite = False

    def reduce(
        self,
        function: Callable[..., _Result],
        *columns: Array | None,
        merge: Callable[[_Result, _Result], _Result] = add,
    ) -> _Result:
        stored = np.cumsum([0, *self.sizes])
        kept = stored
        if self._keep is not None:
            kept = np.cumsum([0, *(np.count_nonzero(self._keep[a:b]) for a, b in pairwise(stored))])
        pieces = [self._divide(self._keep, stored), *(self._divide(c, kept) for c in columns)]
        work = []
        for index in np.flatnonzero(np.diff(kept)).tolist():
            first_row = None if self._known_finite else int(stored[index])
            task = partial(_reduce_part, function, merge, self.names, first_row)
            work.append((task, self.parts[index], [piece[index] for piece in pieces]))
        result = self._run(work, merge)
        self._known_finite = True
        return result

    def subset(self, keep: Array) -> Rows:
        rows = type(self)(self.parts, self.sizes, self.shape[1], self.names, self.dtype)
        rows._keep = np.ones(len(self), bool) if self._keep is None else self._keep.copy()
        rows._keep[rows._keep.copy()] = keep
        rows.shape = (int(keep.sum()), self.shape[1])
        return rows

    def _divide(self, column: Array | None, bounds: Array) -> Sequence[Any]:
        """Each part's share of a column."""
        return [None if column is None else column[a:b] for a, b in pairwise(bounds)]

    def _run(self, work: Work, merge: Callable[[_Result, _Result], _Result]) -> _Result:
        results = (task(load(), *pieces) for task, load, pieces in track(work, "Reading rows"))
        return fold(merge, results)


def is_dask(X: object) -> bool:
    """Whether this is a Dask collection, asked without importing Dask."""
    return hasattr(X, "__dask_graph__")


def dense(X: Any) -> Array:
    """An array or a SciPy sparse matrix as a float64 array."""
    return np.asarray(X.toarray() if type(X) is not np.ndarray and issparse(X) else X, dtype=float)


def mask_of(indices: Array, n: int) -> Array:
    """A boolean mask of length n that is true at these positions."""
    mask = np.zeros(n, dtype=bool)
    mask[indices] = True
    return mask


def column_label(names: Sequence[str] | None, column: int) -> str:
    """How messages refer to a column of X."""
    return f"column {column} (x{column})" if names is None else f"column {names[column]!r}"


def require_finite(X: Any, names: Sequence[str] | None, first_row: int = 0) -> None:
    """Refuse NaN and infinity, naming the column and the row."""
    if X.dtype.kind != "f":
        return
    with np.errstate(all="ignore"):
        if np.isfinite(X.sum()):
            return
    if issparse(X):
        cells = X.tocoo()
        bad = np.column_stack(cells.coords)[~np.isfinite(cells.data)]
    else:
        bad = np.argwhere(~np.isfinite(X))
    if len(bad):
        row, column = bad[0]
        value = "NaN" if np.isnan(X[row, column]) else "infinity"
        raise InputError(
            f"X contains {value} in {column_label(names, column)}, row {first_row + row}. "
            "Drop or fill such rows; "
            "SufficientRegressor and SufficientClassifier accept missing values."
        )


def _reduce_part(
    function: Callable[..., _Result],
    merge: Callable[[_Result, _Result], _Result],
    names: Sequence[str] | None,
    first_row: int | None,
    part: Any,
    keep: Array | None,
    *columns: Array | None,
) -> _Result:
    if np.ma.is_masked(part):
        part = part.astype(float).filled(np.nan)
    X = np.asarray(part) if isinstance(part, np.ndarray) else part.to_numpy(float, na_value=np.nan)
    if first_row is not None:
        require_finite(X if keep is None else np.where(keep[:, None], X, 0), names, first_row)
    return ArrayRows(X if keep is None else X[keep]).reduce(function, *columns, merge=merge)


def cut(columns: Iterable[Array | None], rows: slice) -> list[Any]:
    """These rows of each column that is present."""
    return [None if column is None else column[rows] for column in columns]


def _marks(ascending: Array, size: int, first_row: int) -> Array:
    start, stop = ascending.searchsorted([first_row, first_row + size])
    return mask_of(ascending[start:stop] - first_row, size)


def _listed(function: Callable[..., Array], *arguments: Any) -> list[Array]:
    return [function(*arguments)]


def _selected(block: Array, keep: Array) -> Array:
    return block[keep]
