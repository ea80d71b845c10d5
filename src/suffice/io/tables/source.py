"""A file, a folder of files or a data frame as one table that is read a part at a time."""

from collections import deque
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from os import PathLike
from pathlib import Path
from typing import Any, TypeAlias, TypeVar

import joblib
import numpy as np
import pandas as pd
import pyarrow as pa

from suffice.core.errors import InputError, listing
from suffice.core.notes import Note
from suffice.core.progress import track
from suffice.core.typing import Array
from suffice.io.tables.cells import MISSING, Cells, Grid, is_text
from suffice.io.tables.columns import Column, infer_columns
from suffice.io.tables.files import list_files, open_file
from suffice.io.tables.frames import open_frame
from suffice.io.tables.header import SIDEWAYS, UNNAMED
from suffice.io.tables.names import Names
from suffice.io.tables.options import Format
from suffice.io.tables.sheets import transposed
from suffice.io.tables.stray_rows import refuse_stray_rows
from suffice.io.tables.values import as_text, to_labels, to_numbers

PathName: TypeAlias = str | PathLike[str]
_Result = TypeVar("_Result")

_MAX_THREADS = 6
_LARGE_BYTES = 32 << 20
# Columns are judged from at least this many rows, or this many cells of a wide table.
_JUDGED_ROWS, _JUDGED_CELLS = 1000, 100_000


@dataclass(frozen=True)
class Part:
    """Some rows of a table, not yet read. It can be sent to another process.

    ``is_first`` and ``is_last`` give its place in its file. ``sample`` reads a few first rows.
    """

    load: Callable[[Collection[str]], Cells]
    format: Format
    partition: Mapping[str, str | None]
    is_typed: bool
    is_first: bool
    is_last: bool
    sample: Callable[[Collection[str]], Cells] | None = None
    keeps_empty_rows: bool = False

    def cells(self, names: Sequence[str]) -> Cells:
        """The raw cells of these columns, however this file spells their names."""
        return self._named(self._rows(()), names)

    def _rows(self, numeric: Collection[str]) -> Cells:
        cells = self.load(numeric)
        if self.format.drop_rows is not None:
            cells = cells.where(~self.format.is_dropped(cells.row_numbers))
        return cells if self.is_typed or self.keeps_empty_rows else cells.without_empty_rows()

    def _named(self, cells: Cells, names: Sequence[str]) -> Cells:
        found = {
            key: pa.repeat(pa.scalar(value, pa.string()), len(cells))
            for key, value in self.partition.items()
        } | cells.columns
        if not found.keys() >= set(names):
            known = Names(found, cells.file)
            found = {name: found[known.one(name)] for name in names}
        return replace(cells, columns=found)

    def read(self, columns: Sequence[Column]) -> pd.DataFrame:
        """Floats and categories, indexed by row number. ``attrs["file"]`` names the file."""
        cells = self._rows({c.name for c in columns if c.kind == "number" and c.decimal != ","})
        if not (self.is_typed or self.format.all_rows):
            refuse_stray_rows(cells, self.is_first, self.is_last)
        cells = self._named(cells, [column.name for column in columns])
        frames = []
        for dtype in np.float64, np.float32:
            numeric = [c for c in columns if c.kind != "label" and c.dtype is dtype]
            block = _empty((len(cells), len(numeric)), dtype)
            for at, column in enumerate(numeric):
                block[:, at] = to_numbers(
                    cells, column.name, column.decimal, column.limit, self.format
                )
            names = [column.name for column in numeric]
            frames.append(pd.DataFrame(block, cells.row_numbers, names, copy=False))
        frame = frames[0]
        if frame.shape[1] < len(columns):
            labels = {
                column.name: to_labels(cells, column.name, self._missing_labels(column))
                for column in columns
                if column.kind == "label"
            }
            frame = pd.concat([*frames, pd.DataFrame(labels, frame.index)], axis=1)
            frame = frame[[column.name for column in columns]]
        frame.attrs["file"] = cells.file
        return frame

    def _missing_labels(self, column: Column) -> list[str]:
        usual = [mark for mark in MISSING if mark not in column.labels]
        return usual + self.format.missing_in(column.name)

    def text(self, names: Sequence[str]) -> pd.DataFrame:
        """These columns as they were written, so that an identifier such as 007 survives."""
        cells = self.cells(names)
        return pd.DataFrame(
            {name: as_text(cells.columns[name], [""]).to_pandas() for name in names}
        )


@dataclass(frozen=True)
class Source:
    """A table's name, its column names and its parts.

    ``index`` names the columns of a stored index, and ``not_read`` what lies beside the table.
    """

    name: str
    names: list[str]
    parts: list[Part]
    index: Sequence[str] = ()
    not_read: Sequence[str] = ()

    @property
    def notes(self) -> list[Note]:
        """A note of what was not read, if anything."""
        finding = f"Not read from {self.name}: {listing(self.not_read)}."
        return [Note("not-read", finding)] if self.not_read else []

    def refuse_sideways(self, name: str) -> None:
        """Say so if a name that no column has stands in the first column instead."""
        for part in self.parts[:1] + self.parts[1:][-1:]:
            for column in filter(is_text, list(part.cells([]).columns.values())[:2]):
                cells = column.drop_null().to_pylist()
                are_names = len(set(cells)) > 0.9 * len(cells) and not part.format.transpose
                if are_names and Names(cells).get(name):
                    raise InputError(SIDEWAYS.format(self.name, name))

    def columns(self) -> dict[str, Column]:
        """What each column holds, from the first rows in which it has values."""
        columns: dict[str, Column] = {}
        undecided, pieces = self.names, []
        for part in self.parts:
            pieces.append(replace(part, load=part.sample or part.load).cells(undecided))
            n_rows = sum(map(len, pieces))
            enough = n_rows >= _JUDGED_ROWS or n_rows * len(undecided) >= _JUDGED_CELLS
            if not n_rows or not (enough or part is self.parts[-1]):
                continue
            columns |= infer_columns(Cells.stacked(pieces, undecided), undecided, part.format)
            undecided, pieces = _undecided(columns, undecided), []
            if undecided and part.sample:
                columns |= infer_columns(part.cells(undecided), undecided, part.format)
                undecided = _undecided(columns, undecided)
            if not undecided:
                break
        if not columns:
            raise InputError(f"{self.name} has no rows of data.")
        return {
            name: replace(column, nature="index") if name in self.index else column
            for name, column in columns.items()
            if not (column.kind == "empty" and UNNAMED.fullmatch(name))
        }


def _empty(shape: tuple[int, int], dtype: Any) -> Array:
    """A matrix stored by columns. Arrow's pool fills a large one much faster than fresh memory."""
    size = shape[0] * shape[1] * np.dtype(dtype).itemsize
    return np.ndarray(
        shape, dtype, pa.allocate_buffer(size) if size > _LARGE_BYTES else None, order="F"
    )


def _undecided(columns: Mapping[str, Column], names: Sequence[str]) -> list[str]:
    return [n for n in names if columns[n].nature == "empty" and not UNNAMED.fullmatch(n)]


def read_ahead(function: Callable[[Part], _Result], parts: Sequence[Part]) -> Iterator[_Result]:
    """The function of each part, in order, while a few threads work on the next ones."""
    if len(parts) < 2:
        yield from map(function, parts)
        return
    n_threads = min(joblib.cpu_count(), _MAX_THREADS)
    if n_threads == 1:
        yield from map(function, track(parts, "Reading"))
        return
    with ThreadPoolExecutor(n_threads) as pool:
        running = deque(pool.submit(function, part) for part in parts[:n_threads])
        for at in track(range(n_threads, len(parts) + n_threads), "Reading"):
            if at < len(parts):
                running.append(pool.submit(function, parts[at]))
            yield running.popleft().result()


def open_source(
    data: Any, wanted: Sequence[str], format: Format, fits_in_memory: bool = False
) -> Source:
    """Open a file, a folder or a data frame. ``wanted`` are names by which to know the header.

    With ``fits_in_memory`` the parts may be of any size, which is quicker.
    """
    format.check()
    if not isinstance(data, str | PathLike):
        title = data.attrs.get("name") if isinstance(data, pd.DataFrame) else None
        grid = open_frame(data, str(title or "the DataFrame"))
        grid = transposed(grid, wanted, format) if format.transpose else grid
        return Source(grid.name, grid.names, _parts(grid, format, {}))
    path = Path(data)
    files, others = list_files(path)
    grids = [
        open_file(file, [name for name in wanted if name not in partition], format, fits_in_memory)
        for file, partition in files.items()
    ]
    first, partitions = grids[0], list(files.values())
    return Source(
        path.name if path.is_dir() else first.name,
        list(dict.fromkeys([*first.names, *partitions[0]])),
        [part for g, own in zip(grids, partitions, strict=True) for part in _parts(g, format, own)],
        first.index,
        [*others, *first.not_read],
    )


def _parts(grid: Grid, format: Format, partition: Mapping[str, str | None]) -> list[Part]:
    last = len(grid.parts) - 1
    return [
        Part(
            load, format, partition, grid.is_typed, at == 0, at == last, None if at else grid.sample
        )
        for at, load in enumerate(grid.parts)
    ]
