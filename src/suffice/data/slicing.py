"""Slices of the response."""

import math
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Literal

import numpy as np

from suffice.core.errors import InputError
from suffice.core.parameters import check_choice, check_number, is_auto
from suffice.core.typing import Array
from suffice.data.censoring import RiskSets
from suffice.data.sampling import mid_ranks
from suffice.data.scattered import Scattered
from suffice.data.study import Study

MAX_CODES = 50
MAX_SLICES = 1000
_ROWS_PER_CODE = 10
_SMALL, _CACHED = 300, 32_768


Kind = Literal["ordered", "classes", "censored"]


@dataclass(frozen=True, eq=False)
class Slices:
    """How y was treated, with nothing that belongs to one row."""

    kind: Kind
    count: int
    cuts: Array | None = None
    labels: Array | None = None
    sizes: Array | None = None


@dataclass(frozen=True)
class Response:
    """A sliced response.

    ``values`` is y as in :class:`Study`. ``codes`` gives each row's slice, and ``sizes`` the
    rows in each slice, ignoring weights. ``cuts`` exists for one ordered column, and ``labels``
    where each distinct value is a slice. ``may_be_codes`` marks numbers that could be classes,
    and ``binary`` two such numbers. Slices of censored times run from early to late, and
    ``events`` marks those that hold events.
    """

    values: Array
    kind: Kind
    codes: Array
    sizes: Array
    cuts: Array | None = None
    labels: Array | None = None
    may_be_codes: bool = False
    binary: bool = False
    events: Array | None = None

    @property
    def n_slices(self) -> int:
        """The number of slices, none of them empty."""
        return len(self.sizes)

    @property
    def has_classes(self) -> bool:
        """Whether y is classes. Two whole numbers are, though their order still fixes signs."""
        return self.kind == "classes" or self.binary

    def outline(self, counts: Array | None = None) -> Slices:
        """What a fitted model keeps of it, with the weight in each slice if that is at hand."""
        if self.events is not None:
            labels = np.where(self.events, "event", "censored")
            return Slices("censored", self.n_slices, None, labels, counts)
        kind: Kind = "classes" if self.has_classes else "ordered"
        return Slices(kind, self.n_slices, self.cuts, self.labels, counts)

    def discreet_outline(self) -> Slices:
        """With no cuts if a slice has one row: among so many slices, they would list every y."""
        if self.kind == "classes" or self.events is not None or self.sizes.min() > 1:
            return self.outline()
        return replace(self.outline(), cuts=None, labels=None)

    def ranks(self, shares: Array) -> Array | None:
        """The mid-rank of y in slices with these shares of the rows, or None if it has no order."""
        if self.events is not None:
            return RiskSets.of(np.arange(self.n_slices), self.events, shares).ranks(self.events)
        return None if self.cuts is None else shares.cumsum() - shares / 2

    def take(self, indices: Array) -> "Response":
        """The same slices on other rows, which must leave none empty."""
        codes = self.codes[indices]
        sizes = np.bincount(codes, minlength=self.n_slices)
        return replace(self, values=self.values[indices], codes=codes, sizes=sizes)

    def as_classes(self) -> "Response":
        """The same slices with their order forgotten."""
        return replace(self, kind="classes", cuts=None, may_be_codes=False)


@dataclass(frozen=True, eq=False)
class Slicing:
    """The parameters that say how to slice y. ``default`` is the method's usual count."""

    response: str = "auto"
    n_slices: Any = "auto"
    cuts: Any = None
    default: int = 10

    def __call__(self, study: Study) -> Response:
        """Slice the study's response."""
        return slice_response(study, self.response, self.n_slices, self.cuts, self.default)


def slice_response(
    study: Study,
    response: str = "auto",
    n_slices: Any = "auto",
    cuts: Any = None,
    default_slices: int = 10,
) -> Response:
    """Slice y by the parameters that estimators share."""
    check_choice("response", response, ("auto", "ordered", "classes"))
    if study.y.ndim == 2:
        if cuts is not None:
            raise InputError("cuts needs a response with one column.")
        return _slice_columns(study, response, default_slices if is_auto(n_slices) else n_slices)
    check_number("n_slices", n_slices, 2, MAX_SLICES, integer=True, auto=True)
    if isinstance(y := study.y, Scattered):
        count = default_slices if is_auto(n_slices) else n_slices
        values, counts = y.tabulate(count, np.empty(0) if cuts is None else check_cuts(cuts))
        table = replace(study, y=values, weights=counts)
        sliced = slice_response(table, response, n_slices, cuts, default_slices)
        codes = y.map(partial(assign, cuts=values[np.diff(sliced.codes).nonzero()]))
        sizes = np.bincount(sliced.codes, counts).astype(int)
        return replace(sliced, values=y, codes=codes, sizes=sizes)
    if study.event is not None:
        if response == "classes":
            raise InputError("Censored times are not classes. Leave response='auto'.")
        return _slice_censored(study, cuts, default_slices if is_auto(n_slices) else n_slices)
    if response == "ordered" and not study.ordered and study.y.max() > 1:
        raise InputError("response='ordered' needs numbers or an ordered categorical, not labels.")
    classes = response == "classes" or (response == "auto" and not study.ordered)
    if classes and cuts is not None:
        raise InputError("cuts needs an ordered response; classes are never merged or split.")

    y, ascending = study.y, np.sort(study.y)
    if ascending[0] == ascending[-1]:
        raise InputError("y is constant (one class), so there is nothing to explain.")
    rises = ascending[1:] != ascending[:-1]
    n_distinct = int(np.count_nonzero(rises)) + 1
    n_rows = max(study.n, len(y))  # uneven weights add up to fewer
    if classes:
        _check_classes(n_distinct, n_rows)
    wanted = default_slices if is_auto(n_slices) else n_slices

    labels, whole = None, False
    if cuts is not None:
        points = _occupied_cuts(check_cuts(cuts), ascending)
    else:
        if classes or n_distinct <= max(wanted, MAX_CODES):
            distinct = np.append(ascending[:-1][rises], ascending[-1])
            whole = bool((distinct == np.round(distinct)).all())
            many_repeats = n_distinct <= MAX_CODES and n_rows >= _ROWS_PER_CODE * n_distinct
            if classes or n_distinct <= wanted or (is_auto(n_slices) and whole and many_repeats):
                labels = distinct
        points = (
            _quantile_cuts(y, ascending, study.weights, wanted) if labels is None else labels[:-1]
        )

    edges = np.concatenate(([0], ascending.searchsorted(points, "right"), [len(y)]))
    may_be_codes = response == "auto" and whole and labels is not None and study.labels is None
    binary = may_be_codes and n_distinct == 2
    if labels is not None and study.labels is not None:
        labels = study.labels[labels.astype(int)]
    sliced = Response(
        y,
        "ordered",
        assign(y, points),
        edges[1:] - edges[:-1],
        points,
        labels,
        may_be_codes,
        binary,
    )
    return sliced.as_classes() if classes else sliced


def assign(y: Array, cuts: Array) -> Array:
    """Each value's slice: the number of cuts below it."""
    if len(y) < _SMALL or len(cuts) > 100:
        return np.searchsorted(cuts, y).astype(np.int16)
    # Comparing with every cut has no branches to mispredict, and beats bisection severalfold.
    if len(y) > _CACHED:
        return np.concatenate(
            [assign(y[at : at + _CACHED], cuts) for at in range(0, len(y), _CACHED)]
        )
    above = np.ascontiguousarray(y) > cuts[:, None]
    return np.add.reduce(above.view(np.uint8), dtype=np.uint8).astype(np.int16)


def check_cuts(cuts: Any) -> Array:
    """Fixed cut points, sorted."""
    try:
        points = np.unique(np.asarray(cuts, dtype=float))
    except (TypeError, ValueError):
        points = np.array([])
    if not 0 < len(points) < MAX_SLICES or not np.isfinite(points).all():
        raise InputError(f"cuts must be from 1 to {MAX_SLICES - 1} finite numbers; got {cuts!r}.")
    return points


def _check_classes(n_classes: int, n: float) -> None:
    if n_classes >= n:
        raise InputError(
            "Every row is its own class, but classes need repeats. "
            "If y is a measurement, pass it as numbers with response='ordered'."
        )
    check_class_count(n_classes)


def check_class_count(n_classes: int) -> None:
    """Refuse more classes than there can be slices."""
    if n_classes > MAX_SLICES:
        raise InputError(f"y has {n_classes:,} classes; the limit is {MAX_SLICES:,}.")


def _quantile_cuts(y: Array, ascending: Array, weights: Array | None, n_slices: int) -> Array:
    n = len(y)
    if weights is None:
        positions = np.arange(n - 1, n * n_slices - 1, n) // n_slices
    else:
        reached = np.cumsum(weights[np.argsort(y)])
        positions = reached.searchsorted(reached[-1] * (np.arange(1, n_slices) / n_slices - 1e-12))
    below_top = max(int(ascending.searchsorted(ascending[-1])) - 1, 0)
    return np.array(sorted(set(ascending[np.minimum(positions, below_top)].tolist())))


def _occupied_cuts(cuts: Array, ascending: Array) -> Array:
    below = np.searchsorted(ascending, cuts, side="right")
    cuts = cuts[(np.diff(below, prepend=0) > 0) & (below < len(ascending))]
    if not len(cuts):
        raise InputError("cuts leaves every row in one slice; at least two are needed.")
    return cuts


def _slice_censored(study: Study, cuts: Any, n_slices: int) -> Response:
    """Double slicing: the events by their times, and the censored rows by theirs.

    The two share the slices by their weights. Censored rows too few for one join the events.
    """
    y, event = study.y, np.asarray(study.event)
    weights = np.ones(len(y)) if study.weights is None else study.weights
    n_censored = min(int(n_slices * np.average(~event, weights=weights) + 0.5 + 1e-9), n_slices - 1)
    event = event | (n_censored == 0)
    codes = np.zeros(len(y), dtype=np.intp)
    for rows, count in ((event, n_slices - n_censored), (~event, n_censored)):
        if cuts is not None:
            codes[rows] = assign(y[rows], check_cuts(cuts))
        elif count > 1 and rows.any():
            codes[rows] = assign(y[rows], _cuts_within(y[rows], weights[rows], count))
    cells, codes = np.unique(2 * codes + ~event, return_inverse=True)
    if len(cells) < 2:
        raise InputError("Every time is in one slice, so there is nothing to explain.")
    places = np.bincount(codes, weights * mid_ranks(y, weights)) / np.bincount(codes, weights)
    order = np.lexsort((cells % 2, places.round(12)))
    codes = np.argsort(order)[codes].astype(np.int16)
    return Response(y, "ordered", codes, np.bincount(codes), events=cells[order] % 2 == 0)


def _cuts_within(y: Array, weights: Array | None, count: int) -> Array:
    distinct = np.unique(y)
    return (
        distinct[:-1] if len(distinct) <= count else _quantile_cuts(y, np.sort(y), weights, count)
    )


def _slice_columns(study: Study, response: str, n_slices: Any) -> Response:
    """Slice the first column, then the second within each of those slices, and so on."""
    y, width = study.y, study.y.shape[1]
    counts = list(n_slices) if np.ndim(n_slices) else [n_slices]
    for count in counts:
        check_number("n_slices", count, 2, MAX_SLICES, integer=True)
    if not np.ndim(n_slices):
        counts = [max(2, math.ceil(n_slices ** (1 / width) - 1e-9))] * width
    if len(counts) != width:
        raise InputError(f"n_slices has {len(counts)} entries but y has {width} columns.")

    codes = np.zeros(len(y), dtype=np.intp)
    for column, count in zip(y.T, counts, strict=True):
        within = np.zeros_like(codes)
        for cell in range(codes.max() + 1):
            rows = np.flatnonzero(codes == cell)
            weights = None if study.weights is None else study.weights[rows]
            cuts = _cuts_within(column[rows], weights, len(y) if response == "classes" else count)
            within[rows] = np.searchsorted(cuts, column[rows])
        codes = np.unique(codes * (within.max() + 1) + within, return_inverse=True)[1]
        if codes.max() >= MAX_SLICES:
            raise InputError(f"y's {width} columns make over {MAX_SLICES:,} slices. Use fewer.")
    if not codes.any():
        raise InputError("y is constant (one class), so there is nothing to explain.")
    sliced = Response(y, "ordered", codes.astype(np.int16), np.bincount(codes))
    return sliced.as_classes() if response == "classes" else sliced
