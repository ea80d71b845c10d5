"""The inverse regression estimator."""

from functools import partial

import numpy as np
from scipy.linalg import lapack

from suffice.core.declaration import estimator
from suffice.core.notes import Note, issue, unconverged
from suffice.core.subspace import leading_eigen
from suffice.core.typing import Array, Seed
from suffice.data.problem import Problem
from suffice.fitting.linear import Directions, leading_eigenvectors
from suffice.fitting.method import Method, Traits
from suffice.fitting.spectral import Spectral
from suffice.methods.estimator import Result
from suffice.methods.linear import Sliced, SpectralReduction
from suffice.methods.moments.classical import RankTest, by_name, lost_directions, rank_tables
from suffice.methods.moments.partial import n_contrasts
from suffice.methods.moments.sir import residual_covariance, slice_mean_candidate, slice_mean_test
from suffice.numerics.solvers.low_rank import LowRankFit, weighted_low_rank
from suffice.selection.chi_square import Verdict, chi_square

_LARGEST_WORKING_DIMENSION = 4
_SLICE_MEANS = Spectral(slice_mean_candidate, n_contrasts, slice_mean_test)


@estimator
class InverseRegressionEstimator(Sliced, SpectralReduction):
    """The inverse regression estimator (Cook and Ni 2005): the efficient use of slice means.

    With zeta the contrasts of the slices' sums of the whitened predictors, and Gamma its
    estimated covariance, it minimises ``n vec(zeta - B C)' inv(Gamma) vec(zeta - B C)`` over a
    basis B and coordinates C. Gamma has order p times the number of slices, and takes several
    times that many rows to estimate. The dimension and ``eigenvalues_`` are those of sliced
    inverse regression, which estimates the same subspace. There are usually 5 slices.

    Parameters
    ----------
    {shared}

    Attributes
    ----------
    discrepancy_ : float
        The minimum.
    """

    traits = Traits(needs=("linearity",), several_responses=True, censoring=True, out_of_core=True)
    default_slices = 5

    discrepancy_ = Result[float]()

    def as_method(self) -> Method:
        return self._spectral(
            _SLICE_MEANS,
            find=partial(_directions, self.random_state),
            rank_tests=rank_tables(_rank_test, n_contrasts),
            coordinate_tests=by_name(_test_coordinates),
            slices_suffice=True,
        )


def _directions(random_state: Seed, problem: Problem, dimension: int | None) -> Directions:
    sliced = leading_eigenvectors(_SLICE_MEANS, random_state, problem, dimension)
    fit = _Discrepancy(problem).minimise(max(int(sliced.chosen), 1))[0]
    explained = fit.basis.T @ slice_mean_candidate(problem).matrix @ fit.basis
    results = {**sliced.results, "discrepancy": problem.n * fit.value}
    basis = fit.basis @ leading_eigen(explained)[1]
    return Directions(basis, sliced.chosen, results, _convergence(fit))


def _convergence(fit: LowRankFit) -> list[Note]:
    note = unconverged("InverseRegressionEstimator", "Lower n_components or n_slices.")
    return [] if fit.converged else [note]


def _rank_test(test: str, problem: Problem) -> RankTest:
    discrepancy, count = _Discrepancy(problem), n_contrasts(problem)

    def verdict(k: int) -> Verdict:
        fit = discrepancy.minimise(k)[0]
        issue(_convergence(fit))
        return chi_square(problem.n * fit.value, (problem.rank - k) * (count - k))

    return verdict


def _test_coordinates(
    test: str, problem: Problem, columns: Array, dimension: int | None
) -> Verdict:
    """A Wald test or, given the dimension, a difference of minima. Neither needs normality.

    "general" takes both minima under one Gamma; "chi-square" under two, as R's dr does.
    """
    lost, discrepancy = lost_directions(problem, columns), _Discrepancy(problem)
    count, n_lost = n_contrasts(problem), lost.shape[1]
    if dimension is None or dimension > problem.rank - n_lost:
        working = min(_LARGEST_WORKING_DIMENSION, problem.rank - 1, count)
        picker = np.kron(np.eye(count), lost)
        covariance = picker.T @ discrepancy.covariance(discrepancy.first_basis(working)) @ picker
        part = picker.T @ discrepancy.zeta.T.ravel()
        return chi_square(problem.n * part @ np.linalg.solve(covariance, part), n_lost * count)
    fit, weight = discrepancy.minimise(dimension)
    issue(_convergence(fit))
    kept = np.linalg.qr(lost, mode="complete")[0][:, n_lost:]
    if test == "chi-square":
        weight = discrepancy.first_weight
    restricted = weighted_low_rank(discrepancy.zeta, weight, kept.T @ fit.basis, within=kept)
    return chi_square(problem.n * max(restricted.value - fit.value, 0), n_lost * dimension)


class _Discrepancy:
    """The quadratic form, for any dimension."""

    def __init__(self, problem: Problem) -> None:
        self.problem = problem
        ones = np.ones((problem.response.n_slices, 1))
        self.contrasts = np.linalg.qr(ones, mode="complete")[0][:, 1:]
        self.zeta = problem.slice_means.T * problem.shares @ self.contrasts
        self.vectors = slice_mean_candidate(problem).spectrum[1]
        self.first_weight = _inverse(self.covariance(np.eye(problem.rank)))

    def covariance(self, basis: Array) -> Array:
        """Gamma, if the slice means lie in the span of this orthonormal basis."""
        problem, identity = self.problem, np.eye(self.problem.rank)
        means = problem.slice_means @ basis @ basis.T
        covariance = residual_covariance(problem, self.contrasts, identity, means)
        if problem.n > len(covariance) + 1 and not problem.whitening.ridge:
            root, failed = lapack.dpotrf(covariance)
            if not failed and (root.diagonal() ** 2 > 1e-10 * covariance.diagonal().max()).all():
                return covariance
        # Too few rows leave it singular. What it would be if y were noise then fills in.
        centred = self.contrasts - problem.shares @ self.contrasts
        plain = np.kron(centred.T * problem.shares @ centred, identity)
        return (problem.n * covariance + len(plain) * plain) / (problem.n + len(plain))

    def first_basis(self, dimension: int) -> Array:
        """The minimiser under the covariance that assumes no dimension."""
        return weighted_low_rank(self.zeta, self.first_weight, self.vectors[:, :dimension]).basis

    def minimise(self, dimension: int) -> tuple[LowRankFit, Array]:
        """The minimum under the covariance at that first basis, and that covariance's inverse."""
        basis = self.first_basis(dimension)
        weight = _inverse(self.covariance(basis))
        return weighted_low_rank(self.zeta, weight, basis), weight


def _inverse(covariance: Array) -> Array:
    inverse = np.linalg.inv(covariance)
    return (inverse + inverse.T) / 2
