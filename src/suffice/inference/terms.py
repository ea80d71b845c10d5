"""Variables that span several columns, as a category does once it is encoded."""

from collections.abc import Mapping, Sequence
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone, is_classifier

from suffice.core.errors import InputError, suggestion


def encode(
    estimator: Any, X: Any, y: Any, sample_weight: Any
) -> tuple[Any, Any, Any, dict[str, list[str]]]:
    """The reduction, its X and y, and the columns that stand for each categorical variable."""
    if hasattr(estimator, "fit_link"):
        return _open_predictor(estimator, X, y, sample_weight)
    if hasattr(X, "to_pandas"):
        X = X.to_pandas()
    if not isinstance(X, pd.DataFrame) or getattr(estimator, "takes_categories", False):
        return estimator, X, y, {}
    if not any(
        map(_is_category, (cells for _, cells in X.select_dtypes(exclude="number").items()))
    ):
        return estimator, X, y, {}
    parts, terms = [], {}
    for name, cells in X.items():
        if not _is_category(cells):
            parts.append(cells.to_frame(str(name)))
            continue
        if cells.isna().any():
            raise InputError(f"X's column {name!r} is missing in row {cells.isna().argmax()}.")
        levels = cells.astype("category").cat.remove_unused_categories()
        if 2 * len(levels.cat.categories) > len(X):
            raise InputError(f"X's column {name!r} is text with few repeats. Leave it out.")
        dummies = pd.get_dummies(levels, str(name), "=", dtype=float)
        parts.append(dummies.iloc[:, min(1, dummies.shape[1] - 1) :])
        terms[str(name)] = list(parts[-1].columns)
    return estimator, pd.concat(parts, axis=1), y, terms


def group_columns(
    variables: Sequence[str], terms: Mapping[str, Sequence[str | int]]
) -> dict[str, list[int]]:
    """Every term's column positions, in the order of X. A column in no term stands alone."""
    positions = {name: position for position, name in enumerate(variables)}
    grouped = {}
    for term, columns in terms.items():
        if not np.ndim(columns) or not len(columns):
            raise InputError(f"terms must map each name to a list of columns; got {columns!r}.")
        grouped[str(term)] = sorted({_position(column, positions) for column in columns})
    taken = {column for columns in grouped.values() for column in columns}
    for name, position in positions.items():
        if position not in taken and grouped.setdefault(name, [position]) != [position]:
            raise InputError(f"The term {name!r} has the name of a column outside it.")
    return dict(sorted(grouped.items(), key=lambda item: item[1]))


def _position(column: str | int, positions: Mapping[str, int]) -> int:
    if isinstance(column, Integral) and 0 <= int(column) < len(positions):
        return int(column)
    if isinstance(column, str) and column in positions:
        return positions[column]
    hint = suggestion(str(column), positions)
    raise InputError(f"terms mentions {column!r}, which is not a column of X.{hint}")


def _is_category(cells: pd.Series) -> bool:
    return pd.api.types.infer_dtype(cells) in ("string", "categorical")


def _open_predictor(
    predictor: Any, X: Any, y: Any, sample_weight: Any
) -> tuple[Any, Any, Any, dict[str, list[str]]]:
    if not hasattr(predictor, "reduction_"):
        predictor = clone(predictor).set_params(n_folds=None).fit(X, y, sample_weight)
    encoder = predictor.encoder_
    terms = {column.name: column.names for column in encoder.columns}
    if is_classifier(predictor):
        y = pd.Series(np.asarray(y).ravel(), dtype="category")
    encoded = encoder.transform(predictor._check(X))
    return predictor.reduction_, encoded, y, {} if encoder.keeps_categories else terms
