"""Reading a whole table."""

from collections.abc import Iterable, Sequence
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from suffice.core.notes import issue
from suffice.io.tables.codes import refuse_codes
from suffice.io.tables.columns import Column
from suffice.io.tables.options import split_options
from suffice.io.tables.roles import ResponseNames, check_levels, header_names, select
from suffice.io.tables.source import Part, PathName, open_source, read_ahead


def read_table(
    path: PathName, response: ResponseNames | None = None, **options: Any
) -> pd.DataFrame:
    """Read a table as it was saved: text, a workbook, Parquet or a statistical package's file.

    Parameters
    ----------
    path : str or path
        A file, a folder of files that have the same columns, or "-" for standard input.
    response : str or list of str, optional
        The response's name, which also marks the header. If it is given, the table is the one
        to fit: identifiers, row numbers, dates and rows with no response are left out, and the
        response comes last.
    **options
        ``predictors``, ``exclude``, ``categories``, ``weights``, ``counts``, ``cluster``,
        ``event`` and ``adjust`` say what columns are for.
        ``delimiter``, ``decimal``, ``encoding``, ``sheet``, ``names``, ``missing``,
        ``drop_rows``, ``transpose``, ``no_header``, ``header_row``, ``real``, ``all_rows`` and
        ``below_limit`` settle an ambiguous file. Each is the command's option of that name.

    Returns
    -------
    DataFrame
        Numbers are floats and labels are categories; missing values are NaN.
        ``attrs["left_out"]`` gives the reason for each column that was left out unasked.
        ``attrs["source"]`` names the file, with its sheet.

    Raises
    ------
    InputError
        Naming the cell or column that cannot be read, and the option that settles it.
    """
    roles, format = split_options(options)
    source = open_source(path, header_names(response), format, fits_in_memory=True)
    selection = select(source, response, roles, format)
    frames = read_ahead(partial(Part.read, columns=selection.columns), source.parts)
    table = _gather(
        frames,
        len(source.parts),
        selection.columns,
        limit_levels=response is not None and not selection.cluster,
    )
    refuse_codes(lambda survey: [survey(table)], selection.measurements, source.name, format)
    issue(source.notes)
    responses = [column.name for column in selection.responses]
    if any(table[name].hasnans for name in responses):
        table = table.dropna(subset=responses, how="all", ignore_index=True)
    table.attrs = {"source": source.name, "left_out": selection.left_out}
    return table


def _gather(
    frames: Iterable[pd.DataFrame], n_frames: int, columns: Sequence[Column], limit_levels: bool
) -> pd.DataFrame:
    """Like `stack`, but the numbers go into one array as they come, so few are held twice."""
    is_label = np.array([column.kind == "label" for column in columns], dtype=bool)
    names = pd.Index([column.name for column in columns])
    numbers, labels = np.empty((0, (~is_label).sum())), []
    stop = 0
    for done, frame in enumerate(frames, start=1):
        for name in names[is_label] if limit_levels else ():
            check_levels(name, frame[name].cat.categories)
        if n_frames == 1:
            return frame.reset_index(drop=True)
        start, stop = stop, stop + len(frame)
        if stop > len(numbers):
            # Spare room costs nothing until it is written to. Frames hold columns, so this does.
            expected = stop + len(frame) * (n_frames - done) * 3 // 2
            filled = numbers[:start]
            numbers = np.empty((min(expected, 64 * stop), numbers.shape[1]), order="F")
            numbers[:start] = filled
            del filled
        numbers[start:stop] = frame.iloc[:, ~is_label] if is_label.any() else frame
        if is_label.any():
            labels.append(frame.iloc[:, is_label].copy())
    table = pd.DataFrame(numbers[:stop], columns=names[~is_label], copy=False)
    if single := {c.name: c.dtype for c in columns if c.kind != "label" and c.dtype is np.float32}:
        table = table.astype(np.float32 if len(single) == table.shape[1] else single)
    return pd.concat([table, stack(labels)], axis=1)[names] if is_label.any() else table


def stack(
    frames: Sequence[pd.DataFrame], levels: dict[str, pd.CategoricalDtype] | None = None
) -> pd.DataFrame:
    """Parts one above the other. Categorical columns get these levels, or those of all parts."""
    levels = levels or {
        name: pd.CategoricalDtype(sorted({x for f in frames for x in f[name].cat.categories}))
        for name in frames[0].select_dtypes("category").columns
    }
    return pd.concat([_with_levels(frame, levels) for frame in frames], ignore_index=True)


def _with_levels(frame: pd.DataFrame, levels: dict[str, pd.CategoricalDtype]) -> pd.DataFrame:
    frame = frame.copy(deep=False)
    for name, dtype in levels.items():
        frame[name] = frame[name].cat.set_categories(dtype.categories)
    return frame
