"""The files of R and MATLAB, which hold named variables rather than one table."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse import issparse

from suffice.core.errors import InputError, listing
from suffice.io.tables.cells import File, Grid
from suffice.io.tables.frames import open_frame
from suffice.io.tables.names import Names
from suffice.io.tables.options import Format
from suffice.io.tables.packages import reading, with_labels

# Classes that add nothing to the values beneath them.
_PLAIN_CLASSES = ("AsIs", "labelled", "difftime", "table", "ts", "mts")
_FRAME_CLASSES = ("data.frame", "tbl_df", "spec_tbl_df", "grouped_df", "data.table")


def open_matlab(file: File, wanted: Sequence[str], format: Format) -> Grid:
    """A .mat file."""
    from scipy.io import loadmat

    if file.start(10) == b"MATLAB 7.3":
        raise InputError(f"{file.name} is in MATLAB's version 7.3. Save it with save(..., '-v7').")
    with reading(file, "a MATLAB file"):
        variables = loadmat(file.in_memory(), simplify_cells=True)
    own = {name: value for name, value in variables.items() if not name.startswith("__")}
    return _open_variables(own, file.name, wanted, format)


def open_r(file: File, wanted: Sequence[str], format: Format) -> Grid:
    """An .rds, .rda or .RData file."""
    with reading(file, "an R file"):
        import rdata

        classes: dict[Any, Any] = {
            **rdata.conversion.DEFAULT_CLASS_MAP,
            **dict.fromkeys(_PLAIN_CLASSES, lambda value, _: value),
            **dict.fromkeys(_FRAME_CLASSES, _data_frame),
            **dict.fromkeys(("factor", "ordered"), _factor),
            "Date": lambda days, _: pd.to_datetime(days, unit="D").to_numpy(),
            "POSIXct": lambda seconds, _: pd.to_datetime(seconds, unit="s").to_numpy(),
            "haven_labelled": _labelled,
        }
        read = rdata.read_rda if file.start(2) == b"RD" else rdata.read_rds
        encoding = format.encoding or "utf-8"
        value = read(file.in_memory(), constructor_dict=classes, default_encoding=encoding)
    variables = value if isinstance(value, Mapping) else {"x": value}
    return _open_variables(variables, file.name, wanted, format)


def _data_frame(columns: Mapping[str, Any], attributes: Mapping[str, Any]) -> pd.DataFrame:
    """Unlike the library's own, this takes a matrix as a column, as spectra are often stored."""
    blocks = [
        block if list(block.columns) == [name] else _prefixed(block, name)
        for name, block in _blocks(columns)
    ]
    frame = pd.concat(blocks, axis=1) if blocks else pd.DataFrame()
    if attributes["row.names"].dtype.kind == "U":
        frame = pd.concat([pd.DataFrame({"": attributes["row.names"]}), frame], axis=1)
    frame.attrs["is_table"] = True
    return frame


def _prefixed(block: pd.DataFrame, name: str) -> pd.DataFrame:
    return block.rename(columns=lambda c: c if c.startswith(f"{name}.") else f"{name}.{c}")


def _factor(codes: Any, attributes: Mapping[str, Any]) -> pd.Categorical:
    return pd.Categorical(np.array([None, *attributes["levels"]], object)[np.ma.filled(codes, 0)])


def _labelled(codes: Any, attributes: Mapping[str, Any]) -> Any:
    """A column that came to R from Stata or SPSS."""
    labels = attributes["labels"].to_series() if "labels" in attributes else pd.Series()
    present = pd.Series(codes).mask(lambda values: values.isin(attributes.get("na_values", ())))
    return with_labels(present, dict(zip(labels, labels.index, strict=True))).array


def _blocks(variables: Mapping[str, Any], path: str = "") -> Iterator[tuple[str, pd.DataFrame]]:
    """Each vector, matrix and data frame as columns, with those inside lists and structures."""
    for key, value in variables.items():
        name = f"{path}{key}"
        if isinstance(value, Mapping):
            yield from _blocks(value, f"{name}.")
        elif isinstance(value, pd.DataFrame):
            yield name, value
        elif not isinstance(value, list | tuple) and np.ndim(value) in (1, 2):
            yield name, _columns(name, value)


def _columns(name: str, value: Any) -> pd.DataFrame:
    labels: list[str] = []
    if issparse(value):
        value = value.toarray()
    elif not isinstance(value, np.ndarray | pd.api.extensions.ExtensionArray):
        # An xarray, in which rdata holds whatever has names.
        labels = list(map(str, value.indexes.get(value.dims[-1], ())))
        value = value.to_numpy()
    if isinstance(value, np.ndarray) and value.dtype.names:
        return pd.DataFrame()
    if value.dtype == object:
        # MATLAB's cells, of which an empty one is an array of nothing.
        value = np.where(np.vectorize(np.size, otypes=[bool])(value), value, None)
    frame = pd.DataFrame(value) if value.ndim == 2 else pd.Series(value).to_frame()
    if frame.shape[1] == 1:
        return frame.set_axis([name], axis=1)
    return frame.set_axis(labels or _numbered(name, frame.shape[1]), axis=1)


def _numbered(name: str, count: int) -> list[str]:
    return [f"{name}.{at}" for at in range(1, count + 1)]


def _open_variables(
    variables: Mapping[str, Any], file: str, wanted: Sequence[str], format: Format
) -> Grid:
    """The data frame that has the wanted columns, or all the arrays that are as long as they."""
    blocks = {name: block for name, block in _blocks(variables) if block.size}
    if not blocks:
        raise InputError(f"{file} holds no data frame, matrix or vector. Save the table as CSV.")
    chosen = [name.strip() for name in format.sheet.split(",")] if format.sheet else list(blocks)
    for name in set(chosen) - set(blocks):
        raise InputError(f"{file} has no variable {name!r}. It has {listing(blocks)}.")

    holders = [name for name in chosen if any(map(Names(blocks[name].columns).get, wanted[:1]))]
    first = holders[0] if holders else max(chosen, key=lambda name: blocks[name].size)
    if blocks[first].attrs.get("is_table") and not format.sheet:
        chosen = [first]
    n_rows, used = len(blocks[first]), {}
    for name in chosen:
        block = blocks[name]
        if len(block) != n_rows and list(block.columns) == _numbered(name, n_rows):
            block = pd.DataFrame(block.to_numpy().T, columns=_numbered(name, len(block)))
        if len(block) == n_rows:
            used[name] = block
    table = pd.concat(used.values(), axis=1)
    if table.columns.has_duplicates:
        table = pd.concat([b if n == first else _prefixed(b, n) for n, b in used.items()], axis=1)
    title = file if len(blocks) == 1 else f"{file} ({listing(used, 6)})"
    others = [name for name in blocks if name not in used and not format.sheet]
    return replace(open_frame(table, title), not_read=others)
