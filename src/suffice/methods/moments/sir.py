"""Sliced inverse regression."""

from dataclasses import replace
from functools import partial

import numpy as np

from suffice.core.declaration import estimator
from suffice.core.parameters import is_auto
from suffice.core.typing import Array
from suffice.data.problem import Problem, slice_moments
from suffice.data.slicing import Slicing
from suffice.fitting import influence
from suffice.fitting.method import Method, Traits
from suffice.fitting.spectral import Candidate, DimensionTest, Spectral, first_order
from suffice.methods.moments.classical import (
    RankTest,
    by_name,
    feature_covariance,
    lost_directions,
    rank_tables,
)
from suffice.methods.moments.partial import (
    GroupedProblem,
    Partial,
    has_own_covariances,
    n_contrasts,
    refuse_groups,
)
from suffice.selection.chi_square import (
    Verdict,
    chi_square_mixture,
    normal_slice_test,
    weighted_slice_test,
)


@estimator
class SlicedInverseRegression(Partial):
    """Sliced inverse regression (Li 1991): the directions in which slice means differ.

    With f the slices' shares and m their means of the whitened predictors, the directions are
    the leading eigenvectors of ``sum(f m m')``. It finds at most one fewer than there are slices,
    and is blind to a symmetric link. There are usually 10 slices.

    Parameters
    ----------
    {shared}
    """

    traits = Traits(
        needs=("linearity",),
        several_responses=True,
        groups=True,
        adjust=True,
        censoring=True,
        out_of_core=True,
    )

    def as_method(self) -> Method:
        return self._partial(
            Spectral(
                _candidate, n_contrasts, _large_sample_test, matrix_influence=influence.slice_means
            ),
            by_slice=False,
            rank_tests=rank_tables(_rank_test, n_contrasts),
            coordinate_tests=by_name(partial(_test_coordinates, self._slicing)),
        )


def _candidate(problem: Problem) -> Candidate:
    if isinstance(problem, GroupedProblem):
        means = np.einsum("hij,hj->hi", problem.standardisers, problem.within_means)
        return Candidate.from_factor(means.T * np.sqrt(problem.shares))
    return slice_mean_candidate(problem)


def _large_sample_test(problem: Problem, candidate: Candidate) -> DimensionTest | None:
    if problem.groups is None:
        return slice_mean_test(problem, candidate)
    test = _rank_test("general", problem)
    return lambda dimension: test(dimension)[::2]


def _rank_test(test: str, problem: Problem) -> RankTest:
    candidate, n = _candidate(problem), problem.n
    if test == "chi-square" and not has_own_covariances(problem):
        values = candidate.spectrum[0]
        return lambda k: normal_slice_test(values, k, n, n_contrasts(problem))
    roots = np.sqrt(problem.shares)
    if isinstance(problem, GroupedProblem):
        covariances, roots = problem.slice_covariances, np.sqrt(problem.averages)
        if test == "chi-square":
            covariances = problem.group_covariances[problem.owners]
        covariances = problem.standardised(covariances)
    else:
        moments = slice_moments(problem.rows, problem.response, problem.weights, by_slice=True)
        covariances, roots = replace(problem, moments=moments).slice_covariances, roots[None]
    factor, centring = np.asarray(candidate.factor), np.eye(roots.shape[1]) - roots.T @ roots
    return lambda k: weighted_slice_test(factor, k, n, covariances, centring)


def _test_coordinates(
    slicing: Slicing, test: str, problem: Problem, columns: Array, dimension: int | None
) -> Verdict:
    """Cook's (2004) test that the first ``dimension`` directions omit these columns."""
    lost = lost_directions(problem, columns)
    if test == "general":
        refuse_groups(problem)
    if isinstance(problem, GroupedProblem):
        return _partial_coordinate_test(problem, columns)
    candidate, count = slice_mean_candidate(problem), lost.shape[1]
    factor, values = np.asarray(candidate.factor), candidate.spectrum[0]
    d = min(dimension or problem.rank, *factor.shape)
    # Slices that the user set are those of a published analysis, which dr's count reproduces.
    coded = problem.response.ranks(problem.shares) is None or problem.response.may_be_codes
    if dimension is None and not coded and slicing.cuts is None and is_auto(slicing.n_slices):
        # Every contrast of the slices adds to the statistic, though dr counts only p of them.
        d = factor.shape[1]
    kept = np.linalg.svd(factor - lost @ (lost.T @ factor), compute_uv=False) ** 2
    statistic = problem.n * (values[:d].sum() - kept[:d].sum())
    if test == "chi-square":
        weights = 1 - np.pad(values, (0, d))[: min(d, n_contrasts(problem))]
        return chi_square_mixture(statistic, count * weights.sum(), count * weights @ weights)
    contrasts = np.linalg.svd(problem.slice_means.T)[2][:d].T
    contrasts = contrasts / np.sqrt(problem.shares)[:, None]
    covariance = residual_covariance(problem, contrasts, lost, problem.slice_means)
    return chi_square_mixture(statistic, np.trace(covariance), np.sum(covariance**2))


def slice_mean_candidate(problem: Problem) -> Candidate:
    """The covariance of the slice means."""
    return Candidate.from_factor(problem.slice_means.T * np.sqrt(problem.shares))


def slice_mean_test(problem: Problem, candidate: Candidate) -> DimensionTest:
    """The large-sample test of that candidate, whose row scores are scaled slice indicators."""
    scores = np.diag(problem.shares**-0.5)[problem.pilot.response.codes]
    return first_order(problem, candidate, scores)


def residual_covariance(
    problem: Problem, contrasts: Array, directions: Array, means: Array
) -> Array:
    """The covariance of (contrasts of the slice indicators' residuals) x (z along ``directions``).

    The indicators' regression on z is the one that these slice ``means`` imply.
    """
    weighted = problem.shares[:, None] * contrasts
    features = partial(
        _residual_products, contrasts - weighted.sum(axis=0), means.T @ weighted, directions
    )
    return feature_covariance(problem, features, contrasts.shape[1] * directions.shape[1])


def _residual_products(
    centred: Array, slopes: Array, directions: Array, Z: Array, codes: Array, y: Array
) -> Array:
    residuals = centred[codes] - Z @ slopes
    return (residuals[:, :, None] * (Z @ directions)[:, None, :]).reshape(len(Z), -1)


def _partial_coordinate_test(problem: GroupedProblem, columns: Array) -> Verdict:
    """The sum of the groups' own tests."""
    statistic = total = squares = 0.0
    for group, lost in enumerate(problem.losses(columns)):
        own = problem.owners == group
        factor = problem.within_means[own].T * np.sqrt(problem.averages[group, own])
        statistic += problem.moments.counts[own].sum() * np.sum((lost.T @ factor) ** 2)
        explained = factor.T @ factor
        if problem.style != "pooled":
            explained = factor.T @ np.linalg.pinv(problem.group_covariances[group]) @ factor
        weights = 1 - np.linalg.eigvalsh(explained)[1:]
        total += lost.shape[1] * weights.sum()
        squares += lost.shape[1] * weights @ weights
    return chi_square_mixture(statistic, total, squares)
