"""Where the parts of a table stay between passes: in memory, on disk or on a cluster."""

import pickle
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import IO, Any, Protocol, TypeVar

import pandas as pd

from suffice.core.errors import InputError
from suffice.data.rows import PartitionedRows
from suffice.io.tables.source import Part, read_ahead

_Result = TypeVar("_Result")

MEMORY_BYTES = 64 << 20


class Store(Protocol):
    """Runs work on the parts of a table."""

    def each(self, function: Callable[[Part], _Result], parts: Sequence[Part]) -> Iterator[_Result]:
        """The function of each part, in order, with few results held at once."""

    def fill(self, read: Callable[[Part], pd.DataFrame], parts: Sequence[Part]) -> None:
        """Read each part once and keep it, in place of any that were kept."""

    def map(self, function: Callable[..., _Result], *arguments: Sequence[Any]) -> list[_Result]:
        """The function of each kept frame and of its entry in each of the arguments."""

    def rows(
        self, encode: Callable[[pd.DataFrame], Any], sizes: list[int], names: list[str]
    ) -> PartitionedRows:
        """The kept frames, encoded, as an estimator's X."""


class LocalStore:
    """Keeps the first parts in memory, and the rest in a temporary file that needs no parsing."""

    def __init__(self, overflow: IO[bytes]) -> None:
        self._overflow = overflow
        self._kept: list[pd.DataFrame | int] = []

    def each(self, function: Callable[[Part], _Result], parts: Sequence[Part]) -> Iterator[_Result]:
        return read_ahead(function, parts)

    def fill(self, read: Callable[[Part], pd.DataFrame], parts: Sequence[Part]) -> None:
        size, self._kept = 0, []
        for frame in self.each(read, parts):
            size += 8 * frame.size
            if size <= MEMORY_BYTES:
                self._kept.append(frame)
            else:
                self._kept.append(self._overflow.tell())
                pickle.dump(frame, self._overflow, pickle.HIGHEST_PROTOCOL)

    def map(self, function: Callable[..., _Result], *arguments: Sequence[Any]) -> list[_Result]:
        return list(map(partial(self._apply, function), self._kept, *arguments))

    def rows(
        self, encode: Callable[[pd.DataFrame], Any], sizes: list[int], names: list[str]
    ) -> PartitionedRows:
        loaders = [partial(self._apply, encode, kept) for kept in self._kept]
        return PartitionedRows(loaders, sizes, len(names), names)

    def _apply(self, function: Callable[..., _Result], kept: Any, *arguments: Any) -> _Result:
        if isinstance(kept, int):
            # The file has no name and holds only what this process wrote.
            self._overflow.seek(kept)
            kept = pickle.load(self._overflow)
        return function(kept, *arguments)


@contextmanager
def open_store(scheduler: str | None) -> Iterator[Store]:
    """A store on this machine, or on the Dask cluster at this address."""
    if scheduler is None:
        with tempfile.TemporaryFile() as overflow:
            yield LocalStore(overflow)
        return
    try:
        from suffice.workflow.cluster import connect
    except ImportError:
        raise InputError("--scheduler needs Dask: install suffice with its extra [dask].") from None
    with connect(scheduler) as store:
        yield store
