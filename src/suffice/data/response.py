"""What users pass as y, as numbers with their labels."""

from typing import Any, NamedTuple, cast

import numpy as np
import pandas as pd

from suffice.core.errors import InputError
from suffice.core.typing import Array
from suffice.data.scattered import Scattered
from suffice.data.schema import unmasked

_NUMBERS = ("floating", "integer", "mixed-integer-float", "decimal")


class Coded(NamedTuple):
    """y as floats. If it came as ``labels``, ``values`` holds their positions.

    For censored times, ``event`` is true where the time is that of the event.
    """

    values: Array
    labels: Array | None
    ordered: bool
    event: Array | None = None


def read_response(y: Any, gaps: bool = False) -> Coded:
    """Validate y. Strings, booleans and unordered categoricals have no order.

    ``gaps`` lets a y of several columns hold NaN, if each row has some value.
    """
    if type(y) is np.ndarray and y.ndim == 1 and y.dtype == float and np.isfinite(y).all():
        return Coded(y, None, True)
    if isinstance(y, Scattered):  # which was checked where it is
        return Coded(cast(Array, y), None, True)
    if is_censored(y):
        return _censored(y)
    if isinstance(y, pd.DataFrame) and y.shape[1] == 1:
        y = y.iloc[:, 0]
    if isinstance(y, pd.Series | pd.Index | pd.Categorical) and y.dtype == "category":
        return _declared(pd.Categorical(y))
    values = np.asarray(unmasked(y))
    if values.dtype.kind == "U" and isinstance(y, list | tuple):
        values = np.asarray(y, dtype=object)  # or NaN among labels would become the label "nan"
    if values.ndim == 2 and values.shape[1] == 1:
        values = values[:, 0]
    if values.ndim not in (1, 2) or values.dtype.kind in "cmM":
        raise InputError("y must be a vector or a matrix of real numbers, or a vector of labels.")
    kind = pd.api.types.infer_dtype(values.ravel()) if values.dtype == object else ""
    if values.dtype.kind in "fiu" or kind in _NUMBERS:
        if values.dtype == object:
            values = np.where(pd.isna(values), np.nan, values)
        values = np.asarray(values, dtype=float)
        bad = ~np.isfinite(values)
        if gaps and values.ndim == 2:
            bad = np.isinf(values) | bad.all(axis=1, keepdims=True)
        if bad.any():
            row = np.argwhere(bad)[0, 0]
            raise InputError(f"y contains NaN or infinity in row {row}. Drop such rows.")
        return Coded(values, None, True)
    if values.ndim == 2:
        raise InputError("A response with several columns must be numeric. Code its labels.")
    if kind == "interval":
        return _declared(pd.Categorical(values, ordered=True))
    codes, labels = factorise(values, "y")
    return Coded(codes.astype(float), labels, False)


def is_censored(y: Any) -> bool:
    """Whether y is a structured array, as scikit-survival holds censored times."""
    return isinstance(y, np.ndarray) and y.dtype.names is not None


def factorise(values: Any, name: str) -> tuple[Array, Array]:
    """Each value's position among the sorted labels, and those labels."""
    if not isinstance(values, list) and np.ndim(values) != 1:  # a list may hold tuples
        if np.shape(values)[1:] != (1,):
            raise InputError(f"{name} must be one label for each row. Join its columns into one.")
        values = np.asarray(values)[:, 0]
    codes, labels = pd.factorize(pd.Series(values), sort=True)
    _require_present(codes, name)
    return codes, np.asarray(labels)


def _censored(y: Array) -> Coded:
    fields = y.dtype.names or ()
    if y.ndim != 1 or len(fields) != 2 or y.dtype[0].kind != "b" or y.dtype[1].kind not in "fiu":
        raise InputError("Censored times need two fields: a boolean event, then the time.")
    event = np.array(y[fields[0]])
    if not event.any():
        raise InputError("Every time is censored, so there is no event to explain.")
    return read_response(np.array(y[fields[1]]))._replace(event=event)


def _declared(y: Any) -> Coded:
    """Every declared category keeps its place, so that all batches of rows are coded alike."""
    _require_present(y.codes, "y")
    labels = y.categories
    if isinstance(labels, pd.IntervalIndex):
        labels = labels.astype(str)
    return Coded(y.codes.astype(float), np.asarray(labels), bool(y.ordered))


def _require_present(codes: Array, name: str) -> None:
    if (codes < 0).any():
        raise InputError(f"{name} is missing (NaN) in row {codes.argmin()}. Drop such rows.")
