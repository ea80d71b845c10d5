"""From a table of numbers, categories and gaps to the numeric matrix that reductions take."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
import pandas as pd
from sklearn.utils.validation import check_array

from suffice.core.errors import InputError, suggestion
from suffice.core.typing import Array
from suffice.data.rows import is_dask

MAX_LEVELS = 1000
_FEW_LEVELS = 20
_CELLS_AT_ONCE = 1_000_000
# With fewer gaps than this, a column that marks them would only memorise those rows.
_GAPS_TO_MARK = 5
_NUMBERS = ("floating", "integer", "mixed-integer-float", "decimal", "boolean", "empty")


@dataclass(frozen=True, eq=False)
class Column:
    """How one input column is encoded.

    Attributes
    ----------
    name : str
    levels : list of str, or None for numbers
        The commonest comes first. It is the reference, and has no column of its own.
    fills : list of float
        For numbers, the 16th, 50th and 84th percentiles. The median fills a gap.
    marks_gaps : bool
        Whether a last column says which cells were missing.
    """

    name: str
    levels: list[str] | None
    fills: list[float]
    marks_gaps: bool

    @property
    def names(self) -> list[str]:
        """The names of the encoded columns."""
        names = [self.name]
        if self.levels is not None:
            names = [f"{self.name}={level}" for level in self.levels[1:] or self.levels]
        return names + [f"{self.name} is missing"] * self.marks_gaps

    def encode(self, cells: pd.Series, fill: int = 1) -> Array:
        """The encoded columns. ``fill`` is 0, 1 or 2: a low, the usual or another guess at gaps."""
        gaps = cells.isna().to_numpy()
        if self.levels is None:
            values = np.where(gaps, self.fills[fill], _numbers(cells, self.name))[:, None]
        else:
            values = self.codes(cells, fill)[:, None] == np.arange(1, max(len(self.levels), 2))
        return np.column_stack([values, gaps]) if self.marks_gaps else values

    def codes(self, cells: pd.Series, fill: int = 1) -> Array:
        """Each cell's position among the levels."""
        levels = self.levels or []
        codes, seen = _labelled(cells)
        positions = pd.Index(levels, dtype=object).get_indexer(pd.Index(seen, dtype=object))
        if (positions < 0).any():
            unseen = int(positions.argmin())
            known = ", ".join(map(repr, sorted(levels)[:_FEW_LEVELS]))
            raise InputError(
                f"Column {self.name!r} has the category {seen[unseen]!r} in row "
                f"{(codes == unseen).argmax()}, which training never saw."
                f"{suggestion(seen[unseen], levels)} The known categories are {known}"
                + (", ..." if len(levels) > _FEW_LEVELS else ".")
            )
        return np.append(positions, min(fill // 2, len(levels) - 1))[codes]


@dataclass(frozen=True, eq=False)
class Encoder:
    """Numbers keep their values and names. Each category but the commonest becomes a 0/1 column.

    With ``keeps_categories``, for a reduction that models them itself, gaps are only filled.
    Without ``fills_gaps`` they are refused.
    """

    columns: list[Column]
    keeps_categories: bool = False
    fills_gaps: bool = True

    @classmethod
    def fit(
        cls,
        X: Any,
        weights: Array | None = None,
        *,
        declared_levels: bool = False,
        keeps_categories: bool = False,
        fills_gaps: bool = True,
    ) -> "Encoder":
        """Learn the levels and the fills.

        ``declared_levels`` admits every level of a pandas Categorical, even one with no row here.
        """
        frame = as_frame(X)
        mass = np.ones(len(frame)) if weights is None else weights
        marks = fills_gaps and not keeps_categories
        numeric = [is_numeric(kind) for kind in frame.dtypes]
        learned = _learn_numbers(frame.loc[:, numeric], mass, marks)
        columns = [
            next(learned) if plain else _learn(frame.iloc[:, at], mass, declared_levels, marks)
            for at, plain in enumerate(numeric)
        ]
        encoder = cls(columns, keeps_categories, fills_gaps)
        name, count = Counter(encoder.names).most_common(1)[0]
        if count > 1:
            raise InputError(f"Two columns are named {name!r} once encoded. Rename one.")
        return encoder

    @classmethod
    def of_numbers(cls, X: Any) -> "Encoder":
        """The encoding that takes every column for numbers, and allows no gap."""
        columns = [Column(name, None, [0.0] * 3, False) for name in as_frame(X).columns]
        return cls(columns, fills_gaps=False)

    @property
    def names(self) -> list[str]:
        """The names of the encoded columns."""
        if self.keeps_categories:
            return [column.name for column in self.columns]
        return [name for column in self.columns for name in column.names]

    @property
    def terms(self) -> dict[str, list[int]]:
        """The positions of the encoded columns of each variable that encoding changes."""
        terms, start = {}, 0
        for column in () if self.keeps_categories else self.columns:
            names = column.names
            if names != [column.name]:
                terms[column.name] = list(range(start, start + len(names)))
            start += len(names)
        return terms

    @property
    def categories(self) -> dict[int, list[str]]:
        """The levels of each encoded column that still holds categories, by its position."""
        kept = enumerate(self.columns if self.keeps_categories else ())
        return {at: column.levels for at, column in kept if column.levels is not None}

    def matrix(self, X: Any, guess: tuple[int, int] | None = None) -> Array:
        """The encoded table as a matrix, with codes for any categories that it keeps."""
        encoded = self.transform(X, guess)
        for at in self.categories:
            encoded.isetitem(at, encoded.iloc[:, at].cat.codes.to_numpy(float))
        return encoded.to_numpy()

    def transform(self, X: Any, guess: tuple[int, int] | None = None) -> pd.DataFrame:
        """Encode a table with the columns seen in ``fit``, in that order.

        ``guess`` is the position of a column and another ``fill`` for its gaps.
        """
        frame = as_frame(X)
        if frame.shape[1] != len(self.columns):
            raise InputError(f"X has {frame.shape[1]} columns; expected {len(self.columns)}.")
        if self._is_plain(frame):
            values = frame.to_numpy(np.result_type(np.float32, *set(frame.dtypes)))
            return pd.DataFrame(values, frame.index, self.names, copy=False)
        if not self.fills_gaps:
            _refuse_gaps(frame)
        parts: list[Any] = []
        for position, column in enumerate(self.columns):
            cells = frame.iloc[:, position]
            fill = guess[1] if guess and guess[0] == position else 1
            if self.keeps_categories and column.levels is not None:
                levels = pd.Index(column.levels)
                parts.append(pd.Categorical.from_codes(column.codes(cells, fill), levels))
            else:
                parts.extend(column.encode(cells, fill).astype(float).T)
        return pd.DataFrame(dict(zip(self.names, parts, strict=True)), index=frame.index)

    def _is_plain(self, frame: pd.DataFrame) -> bool:
        """Whether encoding would change nothing, which spares wide tables a loop over columns."""
        return (
            all(column.levels is None and not column.marks_gaps for column in self.columns)
            and all(map(is_numeric, set(frame.dtypes)))
            and bool(np.isfinite(frame).all(axis=None))
        )


def as_frame(X: Any) -> pd.DataFrame:
    """Any table or matrix in memory as a pandas frame. Unnamed columns become x0, x1, ..."""
    if is_dask(X):
        raise InputError(
            "Prediction needs its rows in memory. Fit the reduction to the Dask collection, then "
            "pass it to fit_link with a sample of the rows; predict with map_partitions."
        )
    if not isinstance(X, pd.DataFrame) and nw.dependencies.is_into_dataframe(X):
        X = nw.from_native(X, eager_only=True).to_pandas()
    if not isinstance(X, pd.DataFrame):
        cells = np.asarray(X, dtype=object) if isinstance(X, list | tuple) else X
        has_text = getattr(cells, "dtype", np.dtype(float)).kind in "OU" and any(
            isinstance(cell, str) or cell is None for cell in cells.flat
        )
        matrix = check_array(
            cells if has_text else X,
            dtype=None if has_text else [np.float64, np.float32],
            ensure_all_finite=False,
        )
        X = pd.DataFrame(matrix, copy=False)
    if not X.size:
        raise InputError(f"X needs at least one row and one column; its shape is {X.shape}.")
    if all(isinstance(name, str) for name in X.columns):
        return X
    prefix = "x" * X.columns.equals(pd.RangeIndex(X.shape[1]))
    return X.set_axis([prefix + label_of(name) for name in X.columns], axis=1)


def is_numeric(kind: Any) -> bool:
    """Whether a column's type is one of NumPy's real types, which need no look at the cells."""
    return isinstance(kind, np.dtype) and kind.kind in "fiub"


def is_categorical(cells: pd.Series) -> bool:
    """Whether a column holds categories. One that is neither those nor numbers is refused."""
    if isinstance(cells.dtype, pd.CategoricalDtype):
        return True
    kind = pd.api.types.infer_dtype(cells, skipna=True)
    if kind in _NUMBERS or cells.isna().all():
        return False
    if kind in ("string", "interval"):
        return True
    if kind.startswith("mixed"):
        text = next((cell for cell in cells if isinstance(cell, str)), None)
        raise InputError(
            f"Column {cells.name!r} mixes numbers and text, such as {text!r}. Correct it, or "
            "convert it with astype('category')."
        )
    raise InputError(
        f"Column {cells.name!r} holds {kind} values. Convert it to numbers or leave it out."
    )


def _refuse_gaps(frame: pd.DataFrame) -> None:
    for row, column in np.argwhere(frame.isna().to_numpy())[:1]:
        raise InputError(
            f"X contains NaN in column {frame.columns[column]!r}, row {row}. Drop or fill such "
            "rows; SufficientRegressor and SufficientClassifier accept missing values."
        )


def _learn_numbers(frame: pd.DataFrame, weights: Array, marks: bool) -> Iterator[Column]:
    """The encoding of numeric columns, many at a time."""
    step = max(_CELLS_AT_ONCE // len(frame), 1)
    for start in range(0, frame.shape[1], step):
        part = frame.iloc[:, start : start + step]
        values = part.to_numpy(float).T
        for column in np.flatnonzero(np.isinf(values).any(axis=1)).tolist():
            _numbers(part.iloc[:, column], part.columns[column])  # names the cell
        order = np.argsort(values, axis=1)
        ascending = np.take_along_axis(values, order, axis=1)
        reached = np.cumsum(weights[order] * ~np.isnan(ascending), axis=1)
        # Observed values, so that a count stays a count and a binary column binary.
        at = [(reached < reached[:, -1:] * level).sum(axis=1) for level in (0.16, 0.5, 0.84)]
        fills = np.nan_to_num(np.take_along_axis(ascending, np.transpose(at), axis=1))
        marked = marks & (weights.sum() - reached[:, -1] > _GAPS_TO_MARK - 1e-6)
        for name, own, mark in zip(part.columns, fills.tolist(), marked.tolist(), strict=True):
            yield Column(name, None, own, mark)


def _learn(cells: pd.Series, weights: Array, declared: bool, marks: bool) -> Column:
    name = str(cells.name)
    if not is_categorical(cells):
        return next(_learn_numbers(pd.DataFrame({name: _numbers(cells, name)}), weights, marks))
    codes, seen = _labelled(cells)
    gaps = codes < 0
    sizes: Counter[str] = Counter()
    for label, size in zip(seen, np.bincount(codes[~gaps], weights[~gaps]), strict=True):
        sizes[label] += size
    if declared and isinstance(cells.dtype, pd.CategoricalDtype):
        sizes.update(dict.fromkeys(map(label_of, cells.dtype.categories), 0))
    n_rows = max(weights.sum(), np.count_nonzero(weights))  # uneven weights add up to fewer
    # With declared levels these may be a fold or a batch, with fewer rows of each than its table.
    most = n_rows * (0.9 if declared else 0.5)
    if len(sizes) > MAX_LEVELS or len(seen) > max(_FEW_LEVELS, most):
        raise InputError(
            f"Column {name!r} has {len(sizes):,} categories in {len(cells):,} rows, so it looks "
            "like an identifier or like numbers stored as text. Leave it out, convert it, or "
            f"merge its categories (the limit is {MAX_LEVELS:,}, with two rows each on average)."
        )
    commonest = max(sorted(sizes), key=sizes.__getitem__, default="")
    levels = [commonest, *sorted(sizes.keys() - {commonest})]
    return Column(name, levels, [], marks and bool(weights @ gaps >= _GAPS_TO_MARK))


def _numbers(cells: pd.Series, name: str) -> Array:
    if cells.dtype.kind not in "fiub":
        if cells.dtype.kind != "O":
            raise InputError(f"Column {name!r} must hold real numbers, not {cells.dtype}.")
        numbers = pd.to_numeric(cells.astype(object), errors="coerce")
        text = (numbers.isna() & cells.notna()).to_numpy()
        if text.any():
            raise InputError(
                f"Column {name!r} held numbers in training, but has "
                f"{cells.iloc[text.argmax()]!r} in row {text.argmax()}."
            )
        cells = numbers
    values = cells.to_numpy(float, na_value=np.nan)
    if np.isinf(values).any():
        raise InputError(
            f"X contains infinity in column {name!r}, row {np.isinf(values).argmax()}."
        )
    return values


def _labelled(cells: pd.Series) -> tuple[Array, list[str]]:
    """Each cell's position among the distinct labels, or -1 for a gap, and those labels."""
    codes, distinct = pd.factorize(cells)
    return codes, [label_of(value) for value in distinct]


def label_of(value: Any) -> str:
    """A category or a column name as text."""
    # One gap turns a column of codes into floats, and 1.0 is still the category 1.
    return str(int(value) if isinstance(value, float) and value.is_integer() else value)
