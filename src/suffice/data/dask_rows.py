"""Dask arrays and data frames as row sources. Imported only when one is passed."""

import re
from collections import deque
from collections.abc import Callable, Sequence
from functools import cached_property, partial
from functools import reduce as fold
from typing import Any, TypeVar, cast

import dask
import dask.array as da
import numpy as np
import pandas as pd
from dask.utils import key_split

from suffice.core.errors import InputError
from suffice.core.typing import Array
from suffice.data.rows import PartitionedRows, Work
from suffice.data.scattered import Scattered

_Result = TypeVar("_Result")

_MERGE_WIDTH = 16
_MESSAGE_BYTES = 4_000_000
_COLUMNS_KEPT = 4
_GATHERED_ROWS = 1_000_000
# The tasks of shuffles that put rows in the order of their arrival.
_UNORDERED = re.compile(
    r"diskshuffle|(shuffle|hash-join)-transfer|(shuffle|join)_?p2p", re.IGNORECASE
)


class DaskRows(PartitionedRows):
    """Pieces held as Dask delayed objects; each pass runs where the pieces are."""

    @cached_property
    def _sent(self) -> deque[tuple[Array, Sequence[Any]]]:
        return deque(maxlen=_COLUMNS_KEPT)

    def by_position(self, function: Callable[[int, int], Array]) -> Array:
        if self._keep is not None or len(self) <= _GATHERED_ROWS:
            return super().by_position(function)
        return cast(Array, Scattered.generated(function, self.sizes))

    def _divide(self, column: Array | None, bounds: Array) -> Sequence[Any]:
        """Send a column to the workers once, however many passes use it."""
        if isinstance(column, Scattered):
            return column.pieces
        pieces = super()._divide(column, bounds)
        if column is None or column.nbytes < _MESSAGE_BYTES // 8:
            return pieces
        for known, sent in self._sent:
            if known is column:
                return sent
        # Persisted, not scattered: the scheduler can restore these if a worker dies.
        held = [dask.delayed(np.asarray, pure=False)(piece) for piece in pieces]
        step = max(1, len(held) * _MESSAGE_BYTES // column.nbytes)
        batches = (dask.persist(*held[start : start + step]) for start in range(0, len(held), step))
        self._sent.append((column, [piece for batch in batches for piece in batch]))
        return self._sent[-1][1]

    def _run(self, work: Work, merge: Callable[[_Result, _Result], _Result]) -> _Result:
        results = [dask.delayed(task, pure=False)(part, *pieces) for task, part, pieces in work]
        # A fixed tree gives the same sums whichever worker finishes first.
        while len(results) > _MERGE_WIDTH:
            results = [
                dask.delayed(fold, pure=False)(merge, results[start : start + _MERGE_WIDTH])
                for start in range(0, len(results), _MERGE_WIDTH)
            ]
        return fold(merge, dask.compute(*results))


def open_collection(X: Any, *per_row: Any, scatter: bool = False) -> tuple[DaskRows, list[Any]]:
    """X as a row source, and y and the weights gathered, with at most one pass over X.

    With ``scatter``, a y that comes alone stays on the workers if it is many finite numbers.
    """
    if isinstance(X, da.Array):
        if X.ndim != 2:
            raise InputError(f"X must have 2 dimensions; got {X.ndim}.")
        names, dtype, sizes = None, X.dtype, list(X.chunks[0])
    else:
        require_numeric(X.dtypes)
        sizes = [np.nan]
        names = list(X.columns) if all(isinstance(name, str) for name in X.columns) else None
        dtype = np.float32 if any(kind == np.float32 for kind in X.dtypes) else float
    parts = _pieces(X)
    if np.isnan(sizes).any():
        sizes = [dask.delayed(len)(part) for part in parts]
    # Delayed pieces of one graph share their loading, which separate collections may not.
    lazy = [_pieces(values) if dask.is_dask_collection(values) else None for values in per_row]
    n_features = X.shape[1] if isinstance(X, da.Array) else len(X.columns)
    y, *others = per_row
    if scatter and not others and lazy[0] and y.ndim == 1 and y.dtype.kind in "fiu":
        sizes, lazy = dask.persist(sizes, [list(map(dask.delayed(_floats), lazy[0]))])
        sizes, counts = dask.compute(sizes, list(map(dask.delayed(_count_finite), lazy[0])))
        if sizes == counts and sum(sizes) > _GATHERED_ROWS:
            return DaskRows(parts, sizes, n_features, names, dtype), [Scattered(lazy[0], sizes)]
    sizes, pieces = dask.compute(sizes, lazy)
    gathered = [
        values if own is None else _join(own) for values, own in zip(per_row, pieces, strict=True)
    ]
    return DaskRows(parts, sizes, n_features, names, dtype), gathered


def header_of(X: Any) -> Any:
    """An empty table with the columns of X, to check them before anything is computed."""
    return (
        np.empty((0, *X.shape[1:])) if isinstance(X, da.Array) else pd.DataFrame(columns=X.columns)
    )


def map_rows(X: Any, function: Callable[[Any], Array], names: Sequence[str]) -> Any:
    """Apply a function of rows lazily; the result is the same kind of collection as X."""
    if isinstance(X, da.Array):
        X = X.rechunk({1: -1})
        return X.map_blocks(
            partial(_on_array, function, len(names)),
            chunks=(X.chunks[0], (len(names),)),
            meta=np.empty((0, len(names))),
        )
    apply = partial(_on_frame, function, list(names))
    return X.map_partitions(apply, meta=dict.fromkeys(names, float))


def require_numeric(dtypes: pd.Series) -> None:
    """Refuse text columns before any rows are read."""
    for name, dtype in dtypes.items():
        if not pd.api.types.is_numeric_dtype(dtype):
            raise InputError(f"X's column {name!r} is not numeric. Encode it or leave it out.")


def _pieces(values: Any) -> list[Any]:
    """Delayed blocks of whole rows, which come in the same order every time they are computed."""
    if isinstance(values, da.Array):
        pieces = list(values.rechunk({1: -1} if values.ndim == 2 else {}).to_delayed().ravel())
    else:
        with dask.config.set({"dataframe.shuffle.method": "tasks"}):
            pieces = values.to_delayed()
    if any(_UNORDERED.search(key_split(key)) for key in pieces[0].dask):
        raise InputError(
            "These rows come from a shuffle that orders them differently each time it runs, so X "
            "and y would not match. Call .persist() on the frame before taking X and y from it."
        )
    return pieces


def _floats(piece: Any) -> Array:
    if isinstance(piece, np.ndarray):
        return np.ma.filled(piece.astype(float, copy=False), np.nan)
    return piece.to_numpy(float, na_value=np.nan)


def _count_finite(piece: Array) -> int:
    """The length, or -1 if a value is not finite."""
    return len(piece) if np.isfinite(piece).all() else -1


def _join(pieces: list[Any]) -> Any:
    if isinstance(pieces[0], np.ndarray):
        join: Any = np.ma.concatenate if any(map(np.ma.is_masked, pieces)) else np.concatenate
        return join(pieces)
    joined = pd.concat(pieces)
    # pandas drops categories that differ between the pieces, and codes would pass for numbers.
    was_categorical = joined.ndim == 1 and isinstance(pieces[0].dtype, pd.CategoricalDtype)
    return joined.astype("category") if was_categorical else joined


def _on_array(function: Callable[[Any], Array], width: int, block: Any) -> Array:
    return function(block) if len(block) else np.empty((0, width))


def _on_frame(
    function: Callable[[Any], Array], names: list[str], frame: pd.DataFrame
) -> pd.DataFrame:
    return pd.DataFrame(_on_array(function, len(names), frame), index=frame.index, columns=names)
