"""The one description of a study: predictors, response and weights, validated and encoded."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from operator import attrgetter
from typing import Any, Literal, Unpack

import numpy as np
import pandas as pd
from scipy.sparse import issparse

from suffice.core.errors import InputError
from suffice.core.notes import Note
from suffice.core.typing import Array
from suffice.data.dependence import COPIES, find_dependence
from suffice.data.design import (
    Design,
    given,
    read_clusters,
    read_weights,
    require_aligned,
    require_rows,
)
from suffice.data.encoding import Encoder, as_frame
from suffice.data.response import factorise, read_response
from suffice.data.rows import ArrayRows, Rows, is_dask, mask_of, require_finite
from suffice.data.scattered import Scattered
from suffice.data.schema import Schema, has_categories, numbered, numeric_matrix

_MOST_CELLS_TO_FILL = 1_000_000  # the search for dependence makes a sparse matrix dense
_HEAD = 20_000  # more rows than the search for runs reads
_PER_ROW = ("y", "weights", "groups", "clusters", "adjust", "event", "positions")


@dataclass(frozen=True)
class Study:
    """Validated training data, made once by `read_study` and passed on.

    Attributes
    ----------
    rows : Rows
        The encoded predictors.
    y : ndarray of shape (n,) or (n, k)
        Floats. If y came as ``labels`` these are their positions, and ``ordered`` says whether
        they have an order.
    weights : ndarray or None
        Positive. They add up to the number of rows that the study is worth; times
        ``weight_unit`` they are as given. ``counts_rows`` says that they are frequencies.
    names : sequence of str or None
        Of the encoded columns.
    groups, clusters : ndarray of int or None
        Codes of the levels to reduce within, and of the sets of dependent rows.
    adjust : ndarray of shape (n, q) or None
        Variables that the link may use and the reduction leaves out, encoded by ``adjusters``.
    event : ndarray of bool or None
        For censored times, whether each is that of the event.
    assumed : Note or None
        Why the clusters were assumed, if the user did not declare them.
    design_effect : float or None
        The factor by which assumed runs inflate the variance of a slope, as the search measured it.
    positions : ndarray of int or None
        Each row's place in the user's X, once some have been left out.
    shared_terms : mapping
        The positions of the columns of each variable that encoding has changed.
    categories : mapping
        The levels of each column that holds codes, for a method that models categories itself.
    schema : Schema or None
        How X became the rows. None if they were derived from other rows.
    """

    rows: Rows
    y: Array
    weights: Array | None = None
    names: Sequence[str] | None = None
    labels: Array | None = None
    ordered: bool = True
    groups: Array | None = None
    clusters: Array | None = None
    adjust: Array | None = None
    weight_unit: float = 1.0
    counts_rows: bool = True
    shared_terms: Mapping[str, list[int]] = field(default_factory=dict)
    categories: Mapping[int, list[str]] = field(default_factory=dict)
    schema: Schema | None = None
    adjusters: Encoder | None = None
    event: Array | None = None
    assumed: Note | None = None
    design_effect: float | None = None
    positions: Array | None = None

    @property
    def n(self) -> float:
        """The number of rows, counting repeats."""
        return float(len(self.y) if self.weights is None else self.weights.sum())

    @property
    def column_names(self) -> list[str]:
        """The names of the encoded columns, or x0, x1, ..."""
        return list(self.names or numbered(self.rows.shape[1]))

    @property
    def terms(self) -> dict[str, list[int]]:
        """Every variable with the positions of its columns, in the order of X."""
        taken = {column for columns in self.shared_terms.values() for column in columns}
        alone = {name: [at] for at, name in enumerate(self.column_names) if at not in taken}
        return dict(sorted({**alone, **self.shared_terms}.items(), key=lambda term: term[1]))

    def subset(self, keep: Array) -> "Study":
        """The rows where a boolean mask is true."""
        return self._at(keep, self.rows.subset(keep))

    def take(self, indices: Array) -> "Study":
        """The rows at these positions, in memory."""
        return self._at(indices, ArrayRows(self.rows.take(indices)))

    def traced(self) -> "Study":
        """The study with its ``positions`` filled in, so that its subsets keep them."""
        return (
            self if self.positions is not None else replace(self, positions=np.arange(len(self.y)))
        )

    def with_dependence(self) -> "Study":
        """The study with the clusters that its rows suggest, if any."""
        if isinstance(self.y, Scattered):
            # The first rows decide. Clusters take a label for each row, and so y may as well come.
            head = replace(self, y=self.y[np.arange(_HEAD)]).with_dependence()
            if head.clusters is None:
                return self
            return replace(self, y=np.asarray(self.y)).with_dependence()
        n = len(self.y)
        y = self.y.reshape(n, -1) if self.event is None else np.column_stack([self.y, self.event])
        given = np.empty((n, 0)) if self.adjust is None else self.adjust
        if self.groups is not None:
            given = np.hstack([given, self.groups[:, None] == np.unique(self.groups)])
        found = find_dependence(self.rows, y, self.ordered, given)
        if found is None:
            return self
        return replace(
            self, clusters=found.clusters, assumed=found.note, design_effect=found.design_effect
        )

    def without_copies(self) -> "Study":
        """Each set of exact copies as one row, with their weight as a sampling weight."""
        if self.assumed is None or self.assumed.kind != COPIES or self.clusters is None:
            return self
        first, codes = np.unique(self.clusters, return_index=True, return_inverse=True)[1:]
        weights = read_weights(np.bincount(codes, self.weights) * self.weight_unit)
        merged = self.traced()._at(first, self.rows.subset(mask_of(first, len(codes))))
        return replace(
            merged,
            weights=weights.values,
            weight_unit=weights.unit,
            counts_rows=False,
            clusters=None,
        )

    def with_rows(self, rows: Rows, names: Sequence[str] | None = None) -> "Study":
        """The same response on other predictors, such as scores."""
        return replace(self, rows=rows, names=names, shared_terms={}, categories={}, schema=None)

    def select(self, columns: Sequence[int]) -> "Study":
        """These encoded columns alone, in memory."""
        names, place = self.column_names, {old: new for new, old in enumerate(columns)}
        rows = ArrayRows(self.rows.map(lambda block: block[:, columns]))
        terms = {
            name: [place[at] for at in own if at in place]
            for name, own in self.shared_terms.items()
        }
        return replace(
            self.with_rows(rows, [names[at] for at in columns]),
            shared_terms={name: own for name, own in terms.items() if own},
            categories={place[at]: own for at, own in self.categories.items() if at in place},
        )

    def _at(self, where: Array, rows: Rows) -> "Study":
        own = zip(_PER_ROW, attrgetter(*_PER_ROW)(self), strict=True)
        return replace(self, rows=rows, **{name: a[where] for name, a in own if a is not None})


def read_study(
    X: Any,
    y: Any,
    *,
    encoder: Encoder | None = None,
    sparse: bool = False,
    keep_categories: bool = False,
    declared_levels: bool = False,
    response_gaps: bool = False,
    check_finite: bool = True,
    detect: bool | Literal["scarce"] = True,
    min_rows: int = 2,
    scatter: bool = False,
    **design: Unpack[Design],
) -> Study:
    """Validate training data, encode a frame's categories, and look for dependent rows.

    Parameters
    ----------
    X, y, **design
        As users pass them to ``fit``. X may also be a row source.
    encoder : Encoder, optional
        An encoding that is already settled.
    sparse, keep_categories, response_gaps : bool
        Whether the method takes a SciPy matrix, categories as codes, and gaps in several responses.
    declared_levels : bool
        Whether to admit every level of a pandas Categorical, even one with no row here.
    check_finite : bool
        False saves a pass, for a caller that will notice NaN by itself.
    detect : bool or "scarce"
        Whether to look for undeclared dependence; "scarce" looks only under ten rows a column.
    min_rows : int
    scatter : bool
        Whether a long Dask y may stay on the workers, as a `Scattered`.
    """
    columns = given(design)
    if is_dask(X):
        from suffice.data.dask_rows import open_collection

        own = {name: column for name, column in columns.items() if column is not False}
        X, (y, *gathered) = open_collection(X, y, *own.values(), scatter=scatter)
        columns |= zip(own, gathered, strict=True)
    require_aligned(X, {"y": y, **columns})
    mixed = encoder is not None or has_categories(X)
    matrix = X if mixed or isinstance(X, Rows) else numeric_matrix(X, sparse=sparse)
    n, width = matrix.shape
    if n < min_rows:
        raise InputError(f"At least {min_rows} rows are needed; got {n} sample(s).")

    coded = read_response(y, response_gaps)
    require_rows(n, columns if isinstance(y, Scattered) else {"y": coded.values, **columns})
    weights = read_weights(columns.get("sample_weight"), columns.get("frequency_weight"))
    clusters = read_clusters(columns.get("clusters", False))
    if mixed:
        options = {"declared_levels": declared_levels, "keeps_categories": keep_categories}
        encoder = encoder or Encoder.fit(X, weights.values, fills_gaps=False, **options)
        matrix = encoder.matrix(X)
    schema = Schema.of(X, width, encoder)
    detect = n < 10 * matrix.shape[1] if detect == "scarce" else detect
    too_sparse = issparse(matrix) and n * width > _MOST_CELLS_TO_FILL
    detect = detect and not (too_sparse or columns.keys() & {"clusters", "frequency_weight"})
    if (check_finite or detect) and not isinstance(matrix, Rows):
        require_finite(matrix, schema.encoded_names)
    adjusters, adjust = read_adjusters(columns["adjust"]) if "adjust" in columns else (None, None)
    study = Study(
        matrix if isinstance(matrix, Rows) else ArrayRows(matrix),
        coded.values,
        weights.values,
        schema.encoded_names,
        coded.labels,
        coded.ordered,
        groups=factorise(columns["groups"], "groups")[0] if "groups" in columns else None,
        clusters=clusters,
        adjust=adjust,
        event=coded.event,
        weight_unit=weights.unit,
        counts_rows=weights.counts_rows,
        shared_terms={} if encoder is None else encoder.terms,
        categories={} if encoder is None else encoder.categories,
        schema=schema,
        adjusters=adjusters,
    )
    if weights.values is not None and not weights.values.all():
        study = study.traced().subset(weights.values > 0)
    return study.with_dependence() if detect else study


def read_adjusters(adjust: Any, encoder: Encoder | None = None) -> tuple[Encoder, Array]:
    """The encoding of the adjusting variables, a column or a table of them, and their matrix."""
    if np.ndim(adjust) == 1:
        adjust = pd.Series(adjust).to_frame()
    frame = as_frame(adjust)
    for row, column in np.argwhere(frame.isna().to_numpy())[:1]:
        name = f" {frame.columns[column]!r}" * (frame.shape[1] > 1)
        raise InputError(f"adjust{name} is missing (NaN) in row {row}. Drop or fill such rows.")
    encoder = encoder or Encoder.fit(frame, fills_gaps=False)
    return encoder, encoder.matrix(frame).astype(float)
