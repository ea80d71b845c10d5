"""The sampling error of fitted components, from an influence function or from the bootstrap."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np
from scipy.optimize import linear_sum_assignment

from suffice.core.errors import InputError, Unsuited
from suffice.core.parameters import check_choice
from suffice.core.resampling import Resampling
from suffice.core.typing import Array
from suffice.data.dependence import require_clusters
from suffice.data.problem import Pilot, Problem, prepare
from suffice.data.rows import ArrayRows
from suffice.data.sampling import are_counts, bootstrap
from suffice.data.study import Study
from suffice.fitting.estimation import Estimation
from suffice.fitting.influence import importance_sample, with_estimated_cuts
from suffice.fitting.method import Method, Replicator
from suffice.fitting.result import Fit
from suffice.inference.resampling import on_resample
from suffice.inference.units import Units

METHODS = ("auto", "asymptotic", "bootstrap")
_SEPARATED = 0.8


@dataclass(frozen=True)
class Uncertainty:
    """Components and independent pieces of their error, in the problem's whitened coordinates.

    ``errors`` is (d, pieces, rank), and the covariance is the sum of the pieces' outer products.
    A piece is a unit's influence or a bootstrap replicate, and stands for ``repeats`` equal ones.
    ``freedom`` is the most degrees of freedom that the design leaves each weight's variance.
    """

    method: str
    problem: Problem
    components: Array
    errors: Array
    repeats: Array
    freedom: Array | float = np.inf
    n_units: float = np.inf
    # The relative errors of the gaps between eigenvalues, (d, first pieces, d), if they are known.
    gaps: Array | None = None
    # Whether the classes are so far apart that a penalty, and not the data, settles the weights.
    separated: bool = False

    @cached_property
    def basis(self) -> Array:
        """The components, whitened: (rank, d)."""
        return _whitened(self.components, self.problem).T

    @cached_property
    def inside(self) -> Array:
        """The errors along each component, (d, pieces, d)."""
        return self.errors @ self.basis

    @cached_property
    def root(self) -> Array:
        """Errors with the same covariance in as few pieces as that takes."""
        d, count, rank = self.errors.shape
        if count <= d * rank:
            return self.errors
        blocks = self.errors.mT[:, None] @ self.errors
        values, vectors = np.linalg.eigh(blocks.transpose(0, 2, 1, 3).reshape(d * rank, -1))
        return (vectors * np.sqrt(np.maximum(values, 0))).reshape(d, rank, -1).mT

    @cached_property
    def outside_variance(self) -> Array:
        """For each component, the mean squared error that lies outside their span."""
        return np.maximum(_sum_of_squares(self.errors) - _sum_of_squares(self.inside), 0)

    @cached_property
    def rotation_variance(self) -> Array:
        """The variance of the angle by which each component turns toward each other, (d, d)."""
        return np.sum(self.inside**2, axis=1) * (1 - np.eye(len(self.errors)))


class NeedsRefits(Unsuited):
    """The error can be measured only by refitting, and that was not allowed."""


def require_weights(estimation: Estimation, what: str) -> None:
    """Refuse a method that gives no weights, or whose weights have no valid error."""
    method = estimation.method
    if method.no_intervals is not None and (reason := method.no_intervals(estimation.fit)):
        raise Unsuited(f"{what} {reason}")
    if method.spectral is None and estimation.fit.projection.linear is None:
        raise Unsuited(
            f"{what} are for linear methods, and {method.name} gives no weights for the variables."
        )
    if estimation.problem.n < 1.5 * estimation.problem.rank + 1:
        raise Unsuited(
            f"{what} need more rows than {estimation.problem.n:.0f} for this many columns. "
            "SparseSlicedInverseRegression selects variables when rows are scarce."
        )
    if estimation.problem.has_scarce_clusters:
        raise Unsuited(f"{what} need more clusters for this many columns.")


def weight_names(estimation: Estimation) -> list[str]:
    """What the columns of ``components_`` weight."""
    expansion = estimation.fit.projection.expansion
    return estimation.study.column_names if expansion is None else list(expansion.names)


def has_theory(estimation: Estimation) -> bool:
    """Whether the influence function is known for this method on these data."""
    if estimation.method.influence is None:
        return False
    problem = estimation.problem
    plain = estimation.study.y.ndim == 1 and estimation.study.event is None
    return not problem.whitening.ridge and problem.groups is None and plain


def measure(
    estimation: Estimation, method: str, resampling: Resampling, refits: bool = True
) -> Uncertainty:
    """The error of the fitted components, by theory where there is one unless told otherwise."""
    check_choice("method", method, METHODS)
    if estimation.study.clusters is not None:
        require_clusters(estimation.study.clusters)
    if method != "bootstrap" and has_theory(estimation):
        return _asymptotic(estimation)
    if method == "asymptotic":
        raise Unsuited(
            f"{estimation.method.name} has no asymptotic theory with these settings. "
            "Use the bootstrap."
        )
    return _bootstrap(estimation, resampling, refits)


def unit_influence(basis: Array, influence: Array, Z: Array) -> tuple[Array, Array]:
    """Carry a basis and its influence through the scaling to uncorrelated unit scores."""
    unit, triangle = np.linalg.qr(basis)
    influence = np.tensordot(np.linalg.inv(triangle).T, influence, 1)
    scores = (Z @ unit).T
    inside = (influence @ unit).transpose(0, 2, 1)
    # Gram-Schmidt corrects each column for the earlier ones, and for half its own length.
    excess = inside + inside.transpose(1, 0, 2) + scores[:, None] * scores
    identity = np.eye(len(scores))[:, :, None]
    excess = (excess - identity) * (np.tri(len(scores))[:, :, None] - identity / 2)
    influence -= excess.transpose(0, 2, 1) @ unit.T
    return unit, influence


def sampled_units(problem: Problem) -> tuple[Pilot, Units]:
    """Enough rows to estimate the variance of a mean, and their units with weights to suit."""
    rows, chances, clusters = importance_sample(problem)
    weights = np.ones(len(chances)) if rows.weights is None else rows.weights
    counts = problem.weights is not None and are_counts(problem.weights)
    units = Units.of(len(chances), weights * chances, counts, clusters)
    return rows, replace(units, weights=weights * np.sqrt(chances) / problem.n)


def _corrected(plain: Uncertainty, Z: Array, units: Units) -> Uncertainty:
    """Add the error that a fit hides by moving toward each unit.

    If it hides a share b of the variance in some direction, what is seen is raised by 1 + b, and
    b^2 of the typical variance is borrowed. That is unbiased where variances are equal, even for
    a category of one row, whose own influence is 0.
    """
    d, _, rank = plain.errors.shape
    shares, directions = np.linalg.eigh(_hidden(Z, units))
    if units.clusters is not None:
        # Errors that a cluster shares are hidden twice over, as the jackknife allows (Hansen 2022).
        shares = np.maximum(2 * shares - 1 / units.count, shares)
    shares = np.clip(shares, 0, 1)
    seen = plain.errors @ (directions * np.sqrt(1 + shares) @ directions.T)
    outside = shares[:, None] * (directions.T - directions.T @ plain.basis @ plain.basis.T)
    spread = np.diag(np.sqrt(plain.outside_variance / max(rank - d, 1)))
    borrowed = (spread[:, :, None, None] * outside).reshape(d, -1, rank)
    squares = (units.masses[:, None] * Z @ _to_weights(plain.problem)) ** 2
    return replace(
        plain,
        errors=np.concatenate([seen, borrowed], axis=1),
        repeats=np.append(plain.repeats, np.full(d * rank, np.inf)),
        freedom=units.freedom(squares),
        n_units=units.count,
    )


def _hidden(Z: Array, units: Units) -> Array:
    """The sum of the squares of the units' shares in the second moments of (1, z), for z."""
    weighted = Z * units.masses[:, None]
    if units.clusters is None:
        return weighted.T * (1 + np.vecdot(Z, Z)) @ weighted
    shares = (units.sums(weighted * column[:, None]) for column in (np.ones(len(Z)), *Z.T))
    return np.sum([share.T @ share for share in shares], axis=0)


def _to_weights(problem: Problem) -> Array:
    """The map from whitened coordinates to standardised weights."""
    return problem.whitening.matrix.T * np.sqrt(np.diag(problem.moments.covariance))


def _asymptotic(estimation: Estimation) -> Uncertainty:
    problem, fit, method = estimation.problem, estimation.fit, estimation.method
    assert method.influence is not None
    rows, units = sampled_units(problem)
    linearised = method.influence(problem, fit, rows)
    of_rows = partial(
        with_estimated_cuts, problem=problem, rows=rows, fixed=method.slicing.cuts is not None
    )
    unit, errors = unit_influence(linearised.basis, of_rows(linearised.influence), rows.Z)
    signs = np.sign(np.vecdot(unit.T, _whitened(fit.components, problem)))
    errors = units.pieces(errors) * signs[:, None, None]
    gaps = None if linearised.gaps is None else units.pieces(of_rows(linearised.gaps))
    plain = Uncertainty("asymptotic", problem, fit.components, errors, units.sizes, gaps=gaps)
    return _corrected(plain, rows.Z, units)


def _bootstrap(estimation: Estimation, resampling: Resampling, refits: bool) -> Uncertainty:
    fit, study, method = estimation.fit, estimation.study, estimation.method
    if not len(fit.components):
        raise Unsuited(
            f"{estimation.method.name} found no linear direction, so there are no weights."
        )
    replicator = method.replicator(estimation.prepared, fit) if method.replicator else None
    counts = None
    if replicator is not None:
        counts = study.weights if study.counts_rows and study.clusters is None else None
        task: Callable[..., Array] = partial(
            _replicate, replicator, len(study.y), counts, study.clusters
        )
    elif not refits:
        raise NeedsRefits
    else:
        estimation.require_memory("The bootstrap")
        task = partial(
            on_resample, study, partial(_components, method.at(len(fit.components)), fit)
        )
    problem = weighted_terms(estimation)
    replicates = _whitened(np.array(resampling.repeat(task, "Resampling")), problem)
    # Where a prior has set weights to 0, replicates spread about the fit that leaves them free.
    centre = fit.components if replicator is None else replicator(np.arange(len(study.y)))
    basis = _whitened(fit.components, problem)
    if replicator is not None:
        centre = np.linalg.lstsq(_whitened(centre, problem).T, basis.T)[0].T @ centre
        centre /= np.maximum(np.linalg.norm(_whitened(centre, problem), axis=1), 1e-12)[:, None]
    errors = np.stack([align(replicate, basis) for replicate in replicates], axis=1)
    errors = (errors - errors.mean(axis=1, keepdims=True)) / np.sqrt(len(replicates) - 1)
    errors /= 1 if counts is None else np.sqrt(counts.min())
    rows, units = sampled_units(problem)
    repeats = np.ones(len(replicates))
    separated = replicator is not None and _are_separated(problem)
    plain = Uncertainty("bootstrap", problem, centre, errors, repeats, separated=separated)
    return _corrected(plain, rows.Z, units)


def align(replicate: Array, estimate: Array) -> Array:
    """Put whitened components, (d, rank), in the order and with the signs of the estimate's."""
    correlations = estimate @ replicate.T
    first, second = linear_sum_assignment(correlations**2, maximize=True)
    return replicate[second] * np.where(correlations[first, second] < 0, -1, 1)[:, None]


def weighted_terms(estimation: Estimation) -> Problem:
    """The problem, with no ridge, whose columns are what the components weight."""
    expansion, problem = estimation.fit.projection.expansion, estimation.problem
    if expansion is not None:
        terms = ArrayRows(estimation.study.rows.map(expansion))
        return prepare(estimation.study.with_rows(terms), problem.response, 0.0)
    return prepare(estimation.study, problem.response, 0.0) if problem.whitening.ridge else problem


def _are_separated(problem: Problem) -> bool:
    """Whether nearly all the variance along some direction lies between classes."""
    response = problem.response
    if response.kind != "classes" and response.labels is None:
        return False
    means = problem.slice_means.T * np.sqrt(problem.shares)
    return bool(np.linalg.norm(means, 2) ** 2 > _SEPARATED)


def _replicate(
    replicator: Replicator,
    n: int,
    counts: Array | None,
    clusters: Array | None,
    rng: np.random.Generator,
) -> Array:
    if counts is None:
        return replicator(bootstrap(n, rng, clusters=clusters)[0])
    # A row that stands for k varies 1 / k as much: it is redrawn that much less often.
    draws = np.where(rng.random(n) < counts.min() / counts, rng.poisson(size=n), 1)
    return replicator(np.repeat(np.arange(n), draws))


def _components(method: Method, fit: Fit, study: Study) -> Array:
    again = method.fit(study)
    own, other = fit.projection.expansion, again.projection.expansion
    if own is not None and other is not None and list(own.names) != list(other.names):
        raise InputError("the terms change from one resample to the next.")
    return again.components


def _whitened(components: Array, problem: Problem) -> Array:
    return components @ problem.moments.covariance @ problem.whitening.matrix


def _sum_of_squares(errors: Array) -> Array:
    return np.einsum("jmk,jmk->j", errors, errors)
