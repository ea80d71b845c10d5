"""A document as JSON and arrays, and back. A document is plain data: it holds no model class.

A `Part` is written as an object with a "type". Any other value but a JSON scalar or list is
written as ``{tag: content}``.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from suffice.core.errors import InputError
from suffice.core.typing import Array

_COLLECTIONS = {"tuple": tuple, "set": set, "frozenset": frozenset}
_SHORT = 100
_BIT_GENERATORS = {
    "PCG64": np.random.PCG64,
    "PCG64DXSM": np.random.PCG64DXSM,
    "MT19937": np.random.MT19937,
    "Philox": np.random.Philox,
    "SFC64": np.random.SFC64,
}


@dataclass(frozen=True)
class Part:
    """A piece of a model, under the format's own names."""

    type: str
    fields: dict[str, Any]

    def __getitem__(self, name: str) -> Any:
        return self.fields[name]


def part(type: str, /, **fields: Any) -> Part:
    """A part with these fields."""
    return Part(type, fields)


class UnknownKind(Exception):
    """A tag, type or key that this release does not have."""


def encode(value: Any, arrays: dict[str, Array], where: str) -> Any:
    """The JSON form of a value. Its arrays are put in ``arrays``; ``where`` is for messages."""

    cls = type(value)
    if value is None or cls in (bool, int, str) or (cls is float and math.isfinite(value)):
        return value

    def inner(item: Any) -> Any:
        return encode(item, arrays, where)

    def named(items: Mapping[str, Any]) -> dict[str, Any]:
        return {name: encode(item, arrays, f"{where}.{name}") for name, item in items.items()}

    if isinstance(value, np.generic):
        return inner(value.item())
    if cls is float:
        return {"float": repr(value)}
    if cls is Part:
        return {"type": value.type, **named(value.fields)}
    if cls is list:
        return [inner(item) for item in value]
    if cls in _COLLECTIONS.values():
        return {cls.__name__: inner(list(value))}
    if cls is dict and all(type(key) is str for key in value):
        return {"named": named(value)}
    if cls is dict:
        return {"dict": [[inner(key), inner(item)] for key, item in value.items()]}
    if cls in (range, slice):
        return {cls.__name__: inner([value.start, value.stop, value.step])}
    if isinstance(value, np.ndarray):
        if value.dtype.hasobject:
            return {"objects": [list(value.shape), inner(list(value.ravel()))]}
        name = str(len(arrays))
        arrays[name] = value
        return {"array": name}
    if foreign := _take_apart(value):
        return {foreign[0]: inner(foreign[1])}
    raise InputError(
        f"{where} cannot be saved: it holds a {cls.__name__}, and a saved model holds no code. "
        "Use one of the named choices instead."
    )


def _take_apart(value: Any) -> tuple[str, list[Any]] | None:
    """The tag and the plain pieces of an object from pandas, SciPy or NumPy."""
    if isinstance(value, pd.DataFrame):
        return "frame", [value.index, value.columns, [_values(s) for _, s in value.items()]]
    if isinstance(value, pd.Series):
        return "series", [_values(value), value.index, value.name]
    if isinstance(value, pd.MultiIndex):
        return "multi-index", [[value.get_level_values(at) for at in range(value.nlevels)]]
    if isinstance(value, pd.Index):
        return "index", [_values(value), value.name]
    if isinstance(value, pd.Categorical):
        return "categorical", [value.codes, value.categories, value.ordered]
    if sparse.issparse(value):
        rows = sparse.csr_array(value)
        return "sparse", [rows.data, rows.indices, rows.indptr, rows.shape]
    if isinstance(value, np.random.Generator):
        return "generator", [value.bit_generator.state]
    if isinstance(value, np.random.RandomState):
        return "random-state", [value.get_state()]
    return None


def _values(column: "pd.Series[Any] | pd.Index[Any]") -> Any:
    if isinstance(column.dtype, pd.CategoricalDtype):
        return column.array
    values = column.to_numpy()
    # A member of the archive costs as much as hundreds of numbers in the header.
    short = 0 < len(values) <= _SHORT and values.dtype in (np.float64, np.int64)
    return values.tolist() if short else values


def decode(node: Any, arrays: Mapping[str, Array]) -> Any:
    """The value that ``encode`` wrote."""
    if isinstance(node, list):
        return [decode(item, arrays) for item in node]
    if not isinstance(node, dict):
        return node
    if "type" in node:
        fields = {name: decode(item, arrays) for name, item in node.items()}
        return Part(fields.pop("type"), fields)
    ((tag, content),) = node.items()
    if tag == "array":
        return arrays[content]
    if tag == "named":
        return {name: decode(item, arrays) for name, item in content.items()}
    return _put_together(tag, decode(content, arrays))


def _put_together(tag: str, content: Any) -> Any:
    match tag, content:
        case "float", text:
            return float(text)
        case "dict", pairs:
            return dict(pairs)
        case "range", bounds:
            return range(*bounds)
        case "slice", bounds:
            return slice(*bounds)
        case "objects", [shape, items]:
            return np.fromiter(items, object, len(items)).reshape(shape)
        case "frame", [index, columns, values]:
            return pd.DataFrame(dict(enumerate(values)), index).set_axis(columns, axis=1)
        case "series", [values, index, name]:
            return pd.Series(values, index, name=name)
        case "multi-index", [levels]:
            return pd.MultiIndex.from_arrays(levels)
        case "index", [values, name]:
            return pd.Index(values, name=name, tupleize_cols=False)
        case "categorical", [codes, levels, ordered]:
            return pd.Categorical.from_codes(codes, levels, ordered)
        case "sparse", [values, columns, starts, shape]:
            matrix = sparse.csr_array((values, columns, starts), shape)
            matrix.check_format()
            return matrix
        case "generator", [state]:
            bits = _BIT_GENERATORS[state["bit_generator"]]()
            bits.state = state
            return np.random.Generator(bits)
        case "random-state", [state]:
            legacy = np.random.RandomState()
            legacy.set_state(state)
            return legacy
    if tag not in _COLLECTIONS:
        raise UnknownKind(tag)
    return _COLLECTIONS[tag](content)
