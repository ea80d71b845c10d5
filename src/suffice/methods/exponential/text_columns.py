"""Columns of text or categories in a pandas data frame, as codes."""

from typing import Any

import numpy as np
import pandas as pd

from suffice.core.errors import InputError


def find_levels(X: Any) -> dict[int, list[str]]:
    """The labels of each text or categorical column, by the column's position."""
    levels = {}
    for position, dtype in enumerate(X.dtypes if isinstance(X, pd.DataFrame) else ()):
        if dtype.kind == "O":
            column = X.iloc[:, position]
            if pd.api.types.infer_dtype(column) in ("string", "categorical"):
                levels[position] = [str(label) for label in pd.Categorical(column).categories]
    return levels


def encode(X: Any, levels: dict[int, list[str]]) -> Any:
    """X with each such column replaced by its labels' positions. Missing cells become NaN."""
    if not levels:
        return X
    if not isinstance(X, pd.DataFrame):
        raise InputError("X must be a pandas DataFrame, since the fit had columns of categories.")
    X = X.copy(deep=False)
    for position, labels in levels.items():
        if position >= X.shape[1]:
            break  # validation reports the missing columns
        column = X.iloc[:, position]
        codes, missing = pd.Index(labels).get_indexer(column.astype(str)), column.isna().to_numpy()
        if (unseen := (codes < 0) & ~missing).any():
            raise InputError(
                f"X's column {column.name!r} holds {column[unseen].iloc[0]!r}, a category that "
                "training never saw. Check that the columns are in the order of the fit."
            )
        X.isetitem(position, np.where(missing, np.nan, codes))
    return X
