"""What every linear method starts from: sliced, summarised and whitened data."""

from dataclasses import dataclass, fields, replace
from functools import cached_property, partial
from typing import Any, NamedTuple, Self

import numpy as np
from scipy.special import chdtrc

from suffice.core.errors import InputError
from suffice.core.typing import Array
from suffice.core.whitening import Whitening, whiten
from suffice.data.moments import SliceMoments
from suffice.data.rows import ArrayRows, Rows, require_finite
from suffice.data.sampling import subsample
from suffice.data.slicing import Response, Slicing
from suffice.data.study import Study

MAX_COLUMNS = 5000
_PILOT_ROWS, _MOST_PILOT_CELLS = 2000, 4_000_000
_NARROWEST = 10  # a row costs more than its cells: its position, its scores for each slice
_MOST_COLUMNS_TO_SETTLE = 1000
# Fewer values leave no room to tell a smooth trend from none.
_FEWEST_CODES = 4


class Pilot(NamedTuple):
    """Whitened rows that stand in for all. The weights add up to each slice's full count."""

    Z: Array
    response: Response
    weights: Array | None


@dataclass(frozen=True)
class Problem:
    """A regression, ready for a linear method. Its properties are in whitened coordinates."""

    rows: Rows
    response: Response
    weights: Array | None
    moments: SliceMoments
    whitening: Whitening
    groups: Array | None = None
    # The pilot's rows, where fetching them later would cost a pass.
    fetched: Array | None = None
    # What a method that streams has summed over all rows, and over random folds of them.
    tally: Any = None
    folds: tuple[Any, ...] | None = None
    clusters: Array | None = None

    @classmethod
    def extending(cls, problem: "Problem", **more: Any) -> Self:
        """A problem of this subclass, from a plain one and the fields that the subclass adds."""
        return cls(**{field.name: getattr(problem, field.name) for field in fields(Problem)} | more)

    @property
    def n(self) -> float:
        """The number of rows, counting repeats."""
        return self.moments.n

    @property
    def rank(self) -> int:
        """The number of whitened coordinates."""
        return self.whitening.rank

    @cached_property
    def shares(self) -> Array:
        """The share of the rows in each slice."""
        return self.moments.counts / self.n

    @cached_property
    def slice_means(self) -> Array:
        """The mean of z in each slice, (slices, rank)."""
        return self.moments.deviations @ self.whitening.matrix

    @cached_property
    def slice_covariances(self) -> Array:
        """The covariance of z in each slice, (slices, rank, rank), if it was asked for."""
        return self.whitening.matrix.T @ self.moments.slice_covariances @ self.whitening.matrix

    @cached_property
    def Z(self) -> Array:
        """Every row, whitened. This is a copy of X: prefer ``rows.reduce`` or ``pilot``."""
        return self.rows.map(self.whitening)

    @cached_property
    def pilot_positions(self) -> Array:
        """Which rows the pilot holds."""
        return _pilot_indices(self.rows, self.response)

    @cached_property
    def pilot(self) -> Pilot:
        """A subsample, or every row if there are few."""
        indices = self.pilot_positions
        if len(indices) == len(self.rows) and self.fetched is None:
            return Pilot(self.Z, self.response, self.weights)
        X = self.rows.take(indices) if self.fetched is None else self.fetched
        response = self.response.take(indices)
        weights = None if self.weights is None else self.weights[indices]
        weights = pilot_weights(response.codes, weights, self.moments.counts)
        return Pilot(self.whitening(X), response, weights)

    @cached_property
    def has_scarce_clusters(self) -> bool:
        """Whether the columns can fit two thirds of whatever differs between the clusters."""
        if self.clusters is None or (count := len(np.unique(self.clusters))) > 1.5 * self.rank + 1:
            return False
        Z, _, weights = self.pilot
        mass = np.ones(len(Z)) if weights is None else weights
        codes = np.unique(self.clusters[self.pilot_positions], return_inverse=True)[1]
        members = (codes == np.arange(codes.max() + 1)[:, None]) * mass
        between = np.sum((members @ Z) ** 2 / members.sum(axis=1, keepdims=True)) / mass.sum()
        return bool(count < 1.5 * between + 1)

    def trend(self, basis: Array) -> Array | None:
        """Each score's covariance with the rank of its slice, or None if y has no order."""
        ranks = self.response.ranks(self.shares)
        return None if ranks is None else (ranks * self.shares) @ self.slice_means @ basis

    def on(
        self, Z: Array, response: Response, weights: Array | None, groups: Array | None = None
    ) -> "Problem":
        """The same kind of problem on other whitened rows, such as shuffled or resampled ones."""
        by_slice = len(self.moments.products) > 1
        moments = SliceMoments.of(Z, response.codes, weights, response.n_slices, by_slice)
        if self.whitening.ridge:  # whitening again would undo the ridge
            identity = np.eye(Z.shape[1])
            whitening = Whitening(moments.mean, identity, moments.covariance, self.whitening.ridge)
        else:
            whitening = whiten(moments.mean, moments.covariance, moments.n)
        return Problem(ArrayRows(Z), response, weights, moments, whitening, groups)


def prepare(
    study: Study, response: Response, ridge: Any = "auto", by_slice: bool = False
) -> Problem:
    """Summarise the rows in one pass. ``by_slice`` adds each slice's covariance."""
    rows = study.rows
    check_width(rows)
    wanted = None if rows.in_memory else rows.marks(_pilot_indices(rows, response))
    summarise = partial(_summarise, response.n_slices, by_slice)
    moments, fetched = rows.reduce(summarise, response.codes, study.weights, wanted)
    return assemble(study, response, moments, ridge, np.concatenate(fetched) if fetched else None)


def slice_moments(
    rows: Rows, response: Response, weights: Array | None, by_slice: bool = False
) -> SliceMoments:
    """The moments of each slice, in one pass."""
    summarise = partial(SliceMoments.of, n_slices=response.n_slices, by_slice=by_slice)
    return rows.reduce(summarise, response.codes, weights)


def check_width(rows: Rows) -> None:
    """Refuse more columns than a covariance matrix can reasonably have."""
    if rows.shape[1] > MAX_COLUMNS:
        raise InputError(
            f"X has {rows.shape[1]:,} columns, and this method's limit is {MAX_COLUMNS:,}. "
            "Use SparseSlicedInverseRegression or SparsePrincipalSVM."
        )


def assemble(
    study: Study,
    response: Response,
    moments: SliceMoments,
    ridge: Any,
    pilot_rows: Array | None = None,
) -> Problem:
    """The problem whose rows have these moments."""
    rows = study.rows
    if not np.isfinite(moments.peak).all():
        if rows.in_memory:
            require_finite(rows.to_array(), study.names)
        raise InputError("X has values too large to square. Rescale them.")
    whitening = whiten(moments.mean, moments.covariance, moments.n, ridge, precision_of(rows.dtype))
    return settle_order(
        Problem(
            rows,
            response,
            study.weights,
            moments,
            whitening,
            study.groups,
            pilot_rows,
            clusters=study.clusters,
        )
    )


def precision_of(dtype: np.dtype[Any]) -> float:
    """The relative rounding error of values stored in this type, once they are float64."""
    return float(np.finfo(dtype if dtype.kind == "f" and dtype.itemsize < 8 else float).eps)


def settle_order(problem: Problem) -> Problem:
    """Treat whole numbers as class codes if the slice means are far from a smooth trend in them."""
    response = problem.response
    if not response.may_be_codes or response.labels is None or response.n_slices < _FEWEST_CODES:
        return problem
    degree = min(3, response.n_slices - 2)
    roots = np.sqrt(problem.shares)[:, None]
    positions = np.linspace(-1, 1, response.n_slices)
    trend = np.linalg.qr(roots * np.vander(positions, degree + 1))[0]
    means = roots * problem.slice_means
    rough = problem.n * np.sum((means - trend @ (trend.T @ means)) ** 2)
    total = problem.n * np.sum(means**2)
    freedom = problem.rank * (response.n_slices - degree - 1)
    signal = total - problem.rank * (response.n_slices - 1)
    if chdtrc(freedom, rough) < 1e-6 and rough - freedom > 0.25 * signal:
        return replace(problem, response=response.as_classes())
    return problem


def settled(study: Study, response: Response) -> Response:
    """The slices as `prepare` would leave them, for a method that needs no `Problem`."""
    undecided = response.may_be_codes and response.n_slices >= _FEWEST_CODES
    if undecided and study.rows.shape[1] <= _MOST_COLUMNS_TO_SETTLE:
        return prepare(study, response).response
    return response


def has_classes(study: Study, response: str = "auto") -> bool:
    """Whether y is classes: labels, two whole numbers, or whole numbers that X shows are codes.

    Every method and function goes by this, so that they agree. ``response`` is the user's word.
    """
    if response != "auto" or not study.ordered:
        return response != "ordered"
    first = study.y[:100]
    if study.y.ndim == 2 or study.event is not None or (first != np.round(first)).any():
        return False
    return settled(study, Slicing()(study)).has_classes


def pilot_size(n: int, p: int) -> int:
    """How many of n rows a pilot takes."""
    return min(n, max(_PILOT_ROWS, 20 * p, min(n // 32, _MOST_PILOT_CELLS // max(p, _NARROWEST))))


def pilot_weights(codes: Array, weights: Array | None, counts: Array) -> Array:
    """Weights for the pilot's rows that add up, in each slice, to that slice's full count."""
    factors = (counts / np.bincount(codes, weights, len(counts)))[codes]
    return factors if weights is None else factors * weights


def _pilot_indices(rows: Rows, response: Response) -> Array:
    return subsample(
        len(rows), pilot_size(*rows.shape), strata=response.codes, sizes=response.sizes
    )


def _summarise(
    n_slices: int,
    by_slice: bool,
    block: Array,
    codes: Array,
    weights: Array | None,
    wanted: Array | None,
) -> tuple[SliceMoments, list[Array]]:
    moments = SliceMoments.of(block, codes, weights, n_slices, by_slice)
    return moments, [] if wanted is None else [block[wanted]]
