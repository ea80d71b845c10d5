"""Candidate matrices, whose leading eigenvectors are the directions, and tests of their rank."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from suffice.core.errors import InputError
from suffice.core.notes import Note
from suffice.core.subspace import leading_eigen
from suffice.core.typing import Array
from suffice.data.folds import N_FOLDS, enough_folds
from suffice.data.moments import SliceMoments
from suffice.data.problem import Pilot, Problem, pilot_weights
from suffice.data.sampling import are_counts, canonical_order, stratified_folds, subsample
from suffice.fitting.influence import Linearised, MatrixInfluence, linearise
from suffice.fitting.result import Fit
from suffice.selection.chi_square import normal_slice_test
from suffice.selection.dimension import DEFAULT_LEVEL
from suffice.selection.large_sample import first_order_test
from suffice.selection.permutation import N_PERMUTATIONS, permutation_p_value
from suffice.selection.sign_flip import sign_flip_test

# Maps a dimension under the null to a statistic and its p-value.
DimensionTest = Callable[[int], tuple[float, float]]

CLUSTER_TEST = "the sign-flip test on clusters"
_ABSENT = 1e-6  # the weight of a fold left out, which leaves no slice empty
_MANY_ROWS = 1000
_MANY_ROWS_PER_COLUMN = 40


@dataclass(frozen=True)
class Candidate:
    """A method's symmetric matrix, in whitened coordinates.

    ``factor`` is L where the matrix is L L', if the method has one. ``results`` and ``notes`` join
    the fit when this is the candidate of the training data.
    """

    matrix: Array
    factor: Array | None = None
    results: Mapping[str, Any] = field(default_factory=dict)
    notes: Sequence[Note] = ()

    @classmethod
    def from_factor(cls, factor: Array, notes: Sequence[Note] = (), **results: Any) -> "Candidate":
        """The candidate ``factor @ factor.T``."""
        return cls(factor @ factor.T, factor, results, notes)

    @cached_property
    def spectrum(self) -> tuple[Array, Array]:
        """Eigenvalues and eigenvectors, by decreasing magnitude."""
        return leading_eigen(self.matrix)


# Gives a test of a candidate's rank that needs no refits, or None where it has none.
RankTester = Callable[[Problem, Candidate], DimensionTest | None]


def full_rank(problem: Problem) -> int:
    """The cap of a method that can find every direction."""
    return problem.rank


def first_order(problem: Problem, candidate: Candidate, scores: Array) -> DimensionTest:
    """The large-sample test of a first-order method.

    ``scores`` is g on the pilot's rows, such that along a direction u that y ignores,
    ``u @ factor`` is about the mean of (z @ u) g.
    """
    pilot, factor = problem.pilot, np.asarray(candidate.factor)
    return lambda k: first_order_test(factor, k, problem.n, pilot.Z, scores, pilot.weights)


def _no_test(problem: Problem, candidate: Candidate) -> None:
    return None


def _no_stand_in(problem: Problem) -> None:
    return None


def _slice_mean_test(problem: Problem, candidate: Candidate) -> DimensionTest:
    values = leading_eigen(problem.slice_means.T * problem.shares @ problem.slice_means)[0]
    return lambda k: normal_slice_test(values, k, problem.n, problem.response.n_slices - 1)[::2]


def _own_spectrum(problem: Problem, candidate: Candidate) -> tuple[Array, Array]:
    return candidate.spectrum


def _usual_penalty(problem: Problem) -> float:
    return float(np.log(problem.n) / np.sqrt(problem.n))


@dataclass(frozen=True)
class Spectral:
    """A spectral method. Only its candidate matrix is required.

    Attributes
    ----------
    candidate : callable
        Maps a problem to the matrix. Tests call it on shuffled and resampled rows.
    cap : callable
        The most directions that it can identify.
    large_sample_test, test_from_sums : callable
        Tests without refits: one that holds its level on many rows, and one for a stream, which
        has no rows. The default of the latter suits a method that spans the slice means.
    matrix_influence : callable or None
        The matrix's influence function, which gives asymptotic intervals.
    spectrum : callable
        The eigenvalues to report, and the directions in whitened coordinates.
    bic_penalty : callable
        What a direction costs in the BIC-type rule, as a share of the largest eigenvalue.
    factored : callable or None
        A candidate of the same span that has a factor, if its own has none.
    stand_in : callable
        A problem of the same dimension to shuffle, where this one would mislead any test; or None.
    """

    candidate: Callable[[Problem], Candidate]
    cap: Callable[[Problem], int] = full_rank
    large_sample_test: RankTester = _no_test
    test_from_sums: RankTester = _slice_mean_test
    matrix_influence: MatrixInfluence | None = None
    spectrum: Callable[[Problem, Candidate], tuple[Array, Array]] = _own_spectrum
    bic_penalty: Callable[[Problem], float] = _usual_penalty
    factored: Callable[[Problem], Candidate] | None = None
    stand_in: Callable[[Problem], Problem | None] = _no_stand_in

    def linearise(self, problem: Problem, fit: Fit, rows: Pilot) -> Linearised:
        """The fitted directions with their influence function."""
        assert self.matrix_influence is not None
        moved = partial(self.matrix_influence, problem)
        return linearise(self.candidate(problem).spectrum, len(fit.components), moved)

    def preferred_test(self, problem: Problem, candidate: Candidate) -> DimensionTest | None:
        """The large-sample test, where there are rows enough to prefer it to shuffling."""
        preferred = has_many_rows(problem) and self.stand_in(problem) is None
        return self.large_sample_test(problem, candidate) if preferred else None

    def default_test(
        self, problem: Problem, candidate: Candidate, rng: np.random.Generator
    ) -> tuple[DimensionTest, str]:
        """The test behind ``n_components="auto"``, and its name."""
        if problem.clusters is not None:
            return self.cluster_test(problem), CLUSTER_TEST
        tester = self.preferred_test if len(problem.rows) else self.test_from_sums
        if (test := tester(problem, candidate)) is not None:
            return test, "the large-sample test"
        if not len(problem.rows):
            raise InputError(
                "n_components='auto' must be set from the first batch on, and in every estimator "
                "that is merged. Give n_components a value."
            )
        return self.permutation_test(problem, candidate, rng), "the permutation test"

    def cluster_test(self, problem: Problem) -> DimensionTest:
        """The sign-flip test on folds of whole clusters, whatever their rows have in common.

        A fold's contribution to the factor is its jackknife pseudo-value, which stays honest when
        a slice holds only a few clusters.
        """
        response, clusters = problem.response, np.asarray(problem.clusters)
        size = 20 * _many_rows(problem)
        rows = subsample(len(clusters), size, strata=response.codes, clusters=clusters)
        Z, response = problem.whitening(problem.rows.take(rows)), response.take(rows)
        weights = np.ones(len(rows)) if problem.weights is None else problem.weights[rows]
        groups = None if problem.groups is None else problem.groups[rows]
        folds = stratified_folds(
            response.values.reshape(len(Z), -1)[:, 0], N_FOLDS, clusters=clusters[rows]
        )

        def factor(mass: Array) -> Array:
            again = problem.on(Z, response, mass, groups)
            # Whitening again may rotate the coordinates, which must stay those of Z.
            left, _, right = np.linalg.svd(again.whitening.matrix, full_matrices=False)
            candidate, turn = (self.factored or self.candidate)(again), left @ right
            return turn @ (
                candidate.matrix @ turn.T if candidate.factor is None else candidate.factor
            )

        rests = (weights * np.where(folds == fold, _ABSENT, 1.0) for fold in np.unique(folds))
        total = weights.sum()
        return _jackknife_test(
            factor(weights), [(r.sum() / total, factor(r)) for r in rests], total
        )

    def cluster_test_from_sums(self, problem: Problem) -> DimensionTest | None:
        """The same test for a stream, whose folds hold whole clusters."""
        if problem.folds is None or not enough_folds(problem.folds):
            return None
        if not isinstance(problem.folds[0], SliceMoments):
            return self.test_from_sums(problem, self.candidate(problem))

        def factor(moments: SliceMoments) -> Array:
            matrix = problem.whitening.matrix
            whitening = replace(
                problem.whitening, covariance=matrix.T @ moments.covariance @ matrix
            )
            return np.asarray(
                self.candidate(replace(problem, moments=moments, whitening=whitening)).factor
            )

        rests = [problem.moments + fold.scaled(_ABSENT - 1) for fold in problem.folds]
        shares = [(rest.n / problem.n, factor(rest)) for rest in rests]
        return _jackknife_test(factor(problem.moments), shares, problem.n)

    def permutation_test(
        self,
        problem: Problem,
        candidate: Candidate,
        rng: np.random.Generator,
        level: float | None = DEFAULT_LEVEL,
        n_permutations: int = N_PERMUTATIONS,
    ) -> DimensionTest:
        """The permutation test. With a ``level`` it stops as soon as the verdict is plain."""
        if (other := self.stand_in(problem)) is not None:
            problem, candidate = other, self.candidate(other)
        values, vectors = candidate.spectrum
        (Z, response, weights), groups = _rows_to_shuffle(problem)
        rotated = Z @ vectors
        size = len(Z) if weights is None else weights.sum()

        def test(dimension: int) -> tuple[float, float]:
            def statistic(rows: Array) -> float:
                matrix = self.candidate(problem.on(rows, response, weights, groups)).matrix
                sizes = np.sort(np.abs(np.linalg.eigvalsh(matrix)))[::-1]
                following = sizes[dimension] if dimension < len(sizes) else 0.0
                return float(size * following)

            observed = float(problem.n * abs(values[dimension]))
            if abs(values[dimension]) <= 1e-12 * abs(values[0]):
                return observed, 1.0
            return observed, permutation_p_value(
                rotated, dimension, observed, statistic, rng, n_permutations, level
            )

        return test


def _jackknife_test(whole: Array, rests: list[tuple[float, Array]], n: float) -> DimensionTest:
    """The sign-flip test on pseudo-values, from the share and the factor left without each fold.

    With few clusters their spread overstates the factor's (Efron and Stein 1981), and understates
    that of their own sum, whose correction of bias is noise too. So half of the correction is kept,
    and less as it nears the factor's own size, as it does when columns outnumber clusters.
    """
    parts = np.array([whole - share * factor for share, factor in rests])
    correction = parts.sum(axis=0) - whole
    kept = max(1 - float(np.sum(correction**2)) / max(float(np.sum(whole**2)), 1e-300), 0) / 2
    parts -= (1 - kept) * np.multiply.outer([1 - share for share, _ in rests], correction)
    return partial(sign_flip_test, whole, leading_eigen(whole @ whole.T)[1], n=n, parts=parts)


def has_many_rows(problem: Problem) -> bool:
    """Whether large-sample tests hold their level."""
    return problem.n >= _many_rows(problem) and not problem.whitening.ridge


def _many_rows(problem: Problem) -> int:
    return max(_MANY_ROWS, _MANY_ROWS_PER_COLUMN * problem.rank)


def _rows_to_shuffle(problem: Problem) -> tuple[Pilot, Array | None]:
    """Rows for the permutation test, and their groups.

    The null law of n times an eigenvalue settles as n grows, so a subsample serves for large n.
    """
    limit = 2 * _many_rows(problem)
    if len(problem.rows) <= limit or problem.groups is not None:
        Z, response, weights = problem.Z, problem.response, problem.weights
        # An order that the data fix makes the result the same however the rows were sorted.
        order = canonical_order(Z, response.codes * (response.kind != "classes"))
        if weights is not None and problem.n <= limit and are_counts(weights):
            order, weights = np.repeat(order, weights[order].astype(int)), None
    else:
        Z, response, weights = problem.pilot
        order = subsample(len(Z), limit, strata=response.codes, sizes=response.sizes)
    if weights is not None:
        weights = pilot_weights(response.codes[order], weights[order], problem.moments.counts)
        weights = weights * (weights.sum() / (weights @ weights))
    groups = None if problem.groups is None else problem.groups[order]
    return Pilot(Z[order], response.take(order), weights), groups
