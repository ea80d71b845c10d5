"""Partial reduction: directions of X that matter within the levels of a grouping variable."""

from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any, TypeGuard

import numpy as np

from suffice.core.declaration import estimator
from suffice.core.errors import InputError
from suffice.core.parameters import check_choice, is_auto
from suffice.core.typing import Array
from suffice.core.whitening import Whitening, whiten
from suffice.data.problem import Problem, precision_of, prepare
from suffice.data.rows import ArrayRows
from suffice.data.slicing import MAX_SLICES, Response, Slicing, slice_response
from suffice.data.study import Study
from suffice.fitting.method import Method
from suffice.fitting.spectral import Spectral
from suffice.methods.batches import Batched
from suffice.methods.linear import Sliced, SpectralReduction
from suffice.selection.coordinates import dropped_directions

_ROWS_PER_CELL = 10


@dataclass(frozen=True)
class GroupedProblem(Problem):
    """A problem whose slices lie within groups, whitened by the covariance within groups.

    ``owners`` gives each slice's group. ``standardisers`` holds, for each slice, the matrix that
    takes its group's deviations to the space that all groups share.
    """

    owners: Array = field(kw_only=True)
    standardisers: Array = field(kw_only=True)
    style: str = field(kw_only=True)

    @cached_property
    def averages(self) -> Array:
        """Each slice's share of its group, (groups, slices)."""
        return _averages(self.owners, self.shares)

    @cached_property
    def within_means(self) -> Array:
        """Each slice's mean less its group's."""
        return self.slice_means - (self.averages @ self.slice_means)[self.owners]

    @cached_property
    def group_covariances(self) -> Array:
        """The covariance of z in each group."""
        return _group_covariances(self.averages, self.within_means, self.slice_covariances)

    @cached_property
    def Z(self) -> Array:
        """Every row, whitened, about its group's mean."""
        means = (self.averages @ self.slice_means)[self.owners]
        return self.rows.map(self.whitening) - means[self.response.codes]

    def on(
        self, Z: Array, response: Response, weights: Array | None, groups: Array | None = None
    ) -> Problem:
        problem = super().on(Z, response, weights, groups)
        return _grouped(problem, self.owners, self.style, None if self.whitening.ridge else 0.0)

    def trend(self, basis: Array) -> None:
        """Slices of different groups have no order."""

    def standardised(self, covariances: Array) -> Array:
        """A covariance for each slice, taken to the space that all groups share."""
        return self.standardisers @ covariances @ self.standardisers.mT

    def losses(self, columns: Array) -> list[Array]:
        """For each group, the map from z to the standardised part that only these columns hold."""
        back = self.whitening.matrix.T @ _pooled_covariance(self, self.owners)[0]
        pooled = self.style == "pooled"
        maps = []
        for covariance in self.group_covariances:
            raw = back.T @ (np.eye(self.rank) if pooled else covariance) @ back
            own = whiten(np.zeros(len(raw)), raw, self.n)
            maps.append(back @ own.matrix @ dropped_directions(own, raw, columns))
        return maps


@estimator
class Partial(Batched, Sliced, SpectralReduction):
    """Base of the methods whose ``fit`` takes ``groups``.

    Parameters
    ----------
    group_covariance : {"own", "pooled", "symmetric"}
        How ``fit(X, y, groups=...)`` standardises each group: by the inverse of its own
        covariance, by the pooled covariance, or by its own symmetric root, which is the default
        of R's dr and depends on the units of X.
    """

    group_covariance: str = "own"

    def _partial(self, spectral: Spectral, by_slice: bool, **parts: Any) -> Method:
        check_choice("group_covariance", self.group_covariance, ("own", "pooled", "symmetric"))
        return self._spectral(
            spectral,
            by_slice=by_slice,
            prepare=partial(_prepare, self._slicing, self.ridge, by_slice, self.group_covariance),
            streaming=self._slice_sums(by_slice, uses_folds=by_slice),
            slices_suffice=True,
            **parts,
        )


def _prepare(slicing: Slicing, ridge: Any, by_slice: bool, style: str, study: Study) -> Problem:
    if study.adjust is not None:
        study = replace(study, groups=_cells(study.adjust, study.groups))
    if study.groups is None:
        return prepare(study, slicing(study), ridge, by_slice)
    response, owners = _slice_groups(slicing, study, np.unique_inverse(study.groups)[1])
    return _grouped(prepare(study, response, ridge, by_slice=True), owners, style, ridge)


def _cells(adjust: Array, groups: Array | None) -> Array:
    """A group for each combination of the adjusting variables' values."""
    keys = adjust if groups is None else np.column_stack([adjust, groups])
    distinct, cells = np.unique(keys, axis=0, return_inverse=True)
    if len(distinct) * _ROWS_PER_CELL > len(keys):
        raise InputError(
            f"The inverse methods adjust by reducing within groups, and these variables make "
            f"{len(distinct):,} groups of {len(keys):,} rows. Bin them, or use AutoReduction."
        )
    return cells


def _slice_groups(slicing: Slicing, study: Study, groups: Array) -> tuple[Response, Array]:
    """Slices within groups, and the group of each."""
    overall, n_groups = slicing(study), groups.max() + 1
    if n_groups > MAX_SLICES:
        raise InputError(f"groups has {n_groups:,} levels; the limit is {MAX_SLICES:,}.")
    codes = overall.codes.astype(np.intp)
    if overall.kind == "ordered" and overall.labels is None and slicing.cuts is None:
        count = slicing.n_slices
        if is_auto(count):
            count = max(2, -(-slicing.default // n_groups))
        responses = study.with_rows(ArrayRows(groups[:, None]))  # which spares copies of X
        for group in range(n_groups):
            members = groups == group
            within = responses.subset(members)
            varies = (within.y != within.y[0]).any()
            codes[members] = slice_response(within, "ordered", count).codes if varies else 0
    width = codes.max() + 1
    cells, codes, sizes = np.unique(groups * width + codes, return_inverse=True, return_counts=True)
    if len(cells) == n_groups:
        raise InputError("y is constant within every group, so there is nothing to explain.")
    if len(cells) > MAX_SLICES:
        raise InputError(f"The groups make over {MAX_SLICES:,} slices. Lower n_slices.")
    events = None if study.event is None else np.bincount(codes, study.event) > 0
    sliced = Response(study.y, overall.kind, codes.astype(np.int16), sizes, events=events)
    return sliced, cells // width


def n_contrasts(problem: Problem) -> int:
    """The number of independent differences between slices, within groups if there are any."""
    n_groups = len(problem.averages) if isinstance(problem, GroupedProblem) else 1
    return problem.response.n_slices - n_groups


def has_own_covariances(problem: Problem) -> TypeGuard[GroupedProblem]:
    """Whether the groups' standardised noise may differ in size, which tests must allow for."""
    return isinstance(problem, GroupedProblem) and problem.style == "own"


def refuse_groups(problem: Problem) -> None:
    """Refuse a general test that has no partial form."""
    if isinstance(problem, GroupedProblem):
        raise InputError("With groups, use test='chi-square' or the default test.")


def _grouped(problem: Problem, owners: Array, style: str, ridge: Any) -> GroupedProblem:
    """Whiten within groups, unless ``ridge`` is None, and standardise each group."""
    pooled, covariances = _pooled_covariance(problem, owners)
    whitening = problem.whitening
    if ridge is not None:
        freedom, precision = problem.n - owners.max(), precision_of(problem.rows.dtype)
        whitening = whiten(whitening.mean, pooled, freedom, ridge, precision)
    matrix, identity = whitening.matrix, np.eye(whitening.rank)
    if style == "pooled":
        standardisers = np.broadcast_to(identity, (len(covariances), *identity.shape))
    elif style == "symmetric":
        standardisers = matrix.T @ _power(pooled, 0.5) @ _power(covariances, -0.5) @ pooled @ matrix
    else:
        # A few rows' worth of the pooled covariance keeps a small group's inverse stable.
        sizes = np.bincount(owners, problem.moments.counts)[:, None, None]
        excess = matrix.T @ (covariances - pooled) @ matrix
        standardisers = np.linalg.inv(identity + excess * sizes / (sizes + len(identity)))
    overall = matrix.T @ problem.moments.covariance @ matrix
    problem = replace(
        problem, whitening=Whitening(whitening.mean, matrix, overall, whitening.ridge)
    )
    return GroupedProblem.extending(
        problem, owners=owners, standardisers=standardisers[owners], style=style
    )


def _pooled_covariance(problem: Problem, owners: Array) -> tuple[Array, Array]:
    """The covariance within groups, and each group's, in the units of X."""
    averages, means = _averages(owners, problem.shares), problem.moments.deviations
    within = means - (averages @ means)[owners]
    covariances = _group_covariances(averages, within, problem.moments.slice_covariances)
    pooled = np.tensordot(np.bincount(owners, problem.shares), covariances, 1)
    # Of a column that only marks the groups, nothing but rounding is left.
    varies = pooled.diagonal() > 1e-12 * problem.moments.covariance.diagonal()
    keep = np.outer(varies, varies)
    return pooled * keep + 0.0, covariances * keep


def _averages(owners: Array, shares: Array) -> Array:
    weights = (owners == np.arange(owners.max() + 1)[:, None]) * shares
    return weights / weights.sum(axis=1, keepdims=True)


def _group_covariances(averages: Array, means: Array, covariances: Array) -> Array:
    return np.tensordot(averages, covariances + means[:, :, None] * means[:, None, :], 1)


def _power(matrices: Array, exponent: float) -> Array:
    values, vectors = np.linalg.eigh(matrices)
    real = values > 1e-13 * values[..., -1:]
    powers = np.where(real, values, 1.0) ** exponent * real
    return vectors * powers[..., None, :] @ vectors.mT
