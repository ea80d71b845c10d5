"""Normal models in which the slices' covariances differ only within a subspace: LAD and CORE."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from suffice.core.declaration import estimator
from suffice.core.notes import Note
from suffice.core.typing import Array
from suffice.data.problem import Problem
from suffice.fitting.linear import scarce_rows
from suffice.fitting.method import Method, Traits
from suffice.methods.likelihood.normal import (
    Maximum,
    NormalModel,
    NormalReduction,
    log_determinant,
    normal_log_likelihood,
)
from suffice.methods.likelihood.search import nested_minima
from suffice.methods.moments.directional import DirectionalRegression
from suffice.methods.moments.sir2 import SlicedInverseRegressionII
from suffice.numerics.log_determinants import LogDeterminants

_SINGULAR = 1e-9
# Kurtosis is estimated on the pilot, which on many rows may have no more than these.
_PILOT_ROWS = 2000


class _CovarianceModel(NormalReduction):
    default_slices = 5

    def _covariances(self, free_means: bool, twin: type) -> Method:
        """``free_means`` lets the slices' means differ outside the subspace too."""
        maxima = partial(_maxima, free_means, self.max_iter)
        return self._normal(
            NormalModel(type(self).__name__, maxima, partial(_saturated, free_means), _dispersion),
            twin,
            by_slice=True,
            caveats=partial(_caveats, self.ridge),
            streaming=self._slice_sums(by_slice=True),
            slices_suffice=True,
        )


@estimator
class LikelihoodAcquiredDirections(_CovarianceModel):
    """Likelihood acquired directions (Cook and Forzani 2009).

    X is normal in each slice, with a mean and a covariance that vary only within the subspace.
    With S the covariance of X, and S_h and f_h those of the slices and their shares, the basis B
    maximises ``log det(B' S B) - sum(f_h log det(B' S_h B))``. There are usually 5 slices.

    Parameters
    ----------
    {shared}

    Attributes
    ----------
    log_likelihood_, aic_, bic_ : float
        At ``dimension_``. For every dimension, use ``suffice.select_dimension``.
    n_iter_ : int
    """

    traits = Traits(
        sees_symmetry=True,
        needs=("linearity", "constant variance"),
        several_responses=True,
        censoring=True,
        out_of_core=True,
    )

    def as_method(self) -> Method:
        return self._covariances(free_means=False, twin=DirectionalRegression)


@estimator
class CovarianceReduction(_CovarianceModel):
    """Covariance reduction (Cook and Forzani 2008): where the classes' covariances differ.

    The means are left free, so it is blind to differences between them. With S_h and f_h the
    covariances and shares of the classes or slices, and S their weighted mean, the basis B
    maximises ``log det(B' S B) - sum(f_h log det(B' S_h B))``. There are usually 5 slices.

    Parameters
    ----------
    {shared}

    Attributes
    ----------
    log_likelihood_, aic_, bic_ : float
        At ``dimension_``. For every dimension, use ``suffice.select_dimension``.
    n_iter_ : int
    """

    traits = replace(LikelihoodAcquiredDirections.traits, sees_trend=False)

    def as_method(self) -> Method:
        return self._covariances(free_means=True, twin=SlicedInverseRegressionII)


def _maxima(free_means: bool, max_iter: int, problem: Problem) -> Iterator[Maximum]:
    objective = _objective(free_means, problem)
    yield _maximum(free_means, problem, objective, np.empty((problem.rank, 0)))
    for result in nested_minima(objective, max_iter):
        maximum = _maximum(free_means, problem, objective, result.basis)
        yield maximum._replace(n_iter=result.n_iter, converged=result.converged)


def _saturated(free_means: bool, problem: Problem) -> Maximum:
    return _maximum(free_means, problem, _objective(free_means, problem), np.eye(problem.rank))


def _objective(free_means: bool, problem: Problem) -> LogDeterminants:
    """The first matrix is the covariance that all slices share at dimension 0."""
    covariances, identity = _ridged_covariances(problem), np.eye(problem.rank)
    # A singular covariance makes the likelihood unbounded. Such a slice gets a row's worth
    # of the overall covariance for each column.
    shrinkage = problem.rank / (problem.rank + problem.moments.counts) * _singular(covariances)
    covariances = covariances + shrinkage[:, None, None] * (identity - covariances)
    shared = np.tensordot(problem.shares, covariances, 1)
    if not free_means:
        shared += problem.slice_means.T * problem.shares @ problem.slice_means
    return LogDeterminants(np.concatenate([[shared], covariances]), np.append(-1.0, problem.shares))


def _maximum(
    free_means: bool, problem: Problem, objective: LogDeterminants, basis: Array
) -> Maximum:
    (p, d), n_contrasts = basis.shape, problem.response.n_slices - 1
    shared = log_determinant(problem) + np.linalg.slogdet(objective.matrices[0])[1]
    value = normal_log_likelihood(problem.n, p, shared + objective.value(basis[None])[0])
    n_means = p + n_contrasts * (p if free_means else d)
    n_variances = p * (p + 1) // 2 + n_contrasts * d * (d + 1) // 2
    return Maximum(basis, value, n_means + d * (p - d) + n_variances)


def _dispersion(problem: Problem) -> float:
    """Heavy tails make covariances differ by chance, in proportion to Mardia's kurtosis.

    It counts once it is three standard errors above that of the normal.
    """
    if not len(problem.rows) or problem.whitening.ridge:
        return 1.0
    (Z, _, weights), p = problem.pilot, problem.rank
    kurtosis, normal = np.average(np.vecdot(Z, Z) ** 2, weights=weights), p * (p + 2)
    if kurtosis < normal + 3 * np.sqrt(8 * normal / min(problem.n, _PILOT_ROWS)):
        return 1.0
    return float((kurtosis - p) / (normal - p))


def _caveats(ridge: Any, problem: Problem) -> list[Note]:
    notes = scarce_rows(ridge, True, problem)
    if notes or not _singular(_ridged_covariances(problem)).any():
        return notes
    finding = (
        "A class or slice has too few rows for the columns, or a column that is constant in it, "
        "so its covariance was shrunk toward the overall one."
    )
    return [Note("singular-slice", finding, "Use fewer slices, or DirectionalRegression.")]


def _ridged_covariances(problem: Problem) -> Array:
    return problem.slice_covariances + (np.eye(problem.rank) - problem.whitening.covariance)


def _singular(covariances: Array) -> Array:
    return np.linalg.eigvalsh(covariances)[:, 0] < _SINGULAR
