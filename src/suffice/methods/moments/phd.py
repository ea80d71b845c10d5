"""Principal Hessian directions."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from scipy.special import chdtrc

from suffice.core.declaration import estimator
from suffice.core.errors import InputError
from suffice.core.notes import Note
from suffice.core.parameters import check_choice
from suffice.core.subspace import leading_eigen
from suffice.core.typing import Array
from suffice.data.moments import SliceMoments
from suffice.data.problem import Problem, assemble, check_width, has_classes
from suffice.data.sampling import mid_ranks, normal_scores
from suffice.data.slicing import Response, slice_response
from suffice.data.streaming import Stream
from suffice.data.study import Study
from suffice.data.third_moments import ThirdMoments
from suffice.fitting.method import Method
from suffice.fitting.spectral import Candidate, DimensionTest, Spectral, full_rank
from suffice.fitting.streaming import Streaming, Summing
from suffice.methods.batches import Batched
from suffice.methods.estimator import Result
from suffice.methods.linear import SpectralReduction
from suffice.methods.moments.classical import TESTS, RankTest, rank_tables
from suffice.methods.moments.hessian_tests import hessian_test
from suffice.methods.moments.hessians import Hessians, third_moments
from suffice.methods.moments.second_order import TRAITS
from suffice.selection.sign_flip import sign_flip_test

# Beyond this many columns, the third moments of X cost more than a second pass.
_FEW_COLUMNS = 10
_SIGNIFICANT = 3.5  # standard errors of the rank correlations
_HEAVY_TAILS = Note(
    "heavy-tails",
    "Rows differ in the scale of all their predictors, as with heavy tails. With clusters or "
    "batches, pHd then finds too many directions.",
    "Take the dimension from AutoReduction.",
)


@estimator
class PrincipalHessianDirections(Batched, SpectralReduction):
    """Principal Hessian directions (Li 1992; Cook 1998): where the mean of y bends.

    With z the whitened predictors and e the residuals of least squares, the directions are the
    eigenvectors of the mean of ``e z z'`` whose eigenvalues are largest in size. It is blind to a
    linear trend. Classes and responses with several columns give one such matrix for each
    standardised column, and the eigenvectors are those of the sum of their squares.

    ``partial_fit`` takes any numeric y. On residuals it keeps p^3 sums, which ``fit`` does only
    for up to 10 columns: with more, start from ``partial_fit`` to add batches or to merge.

    Parameters
    ----------
    {shared}
    residuals : bool
        If false, e is y less its mean.

    Attributes
    ----------
    error_scale_ : float or None
        The standard deviation of e, for one numeric y.
    """

    traits = replace(TRAITS, sees_trend=False, censoring=False)

    residuals: bool = True

    error_scale_ = Result[float | None]()

    def as_method(self) -> Method:
        check_choice("residuals", self.residuals, (True, False))
        check_choice("response", self.response, ("auto", "ordered", "classes"))
        residuals, test = self.residuals, partial(_fold_test, self.residuals)
        streaming = Streaming(
            self._slicing,
            partial(_summing, residuals),
            partial(_restore, self.ridge),
            uses_folds=True,
            slices_numbers=False,
            continues=_has_cubes,
        )
        tests = (*TESTS, *["independence"] * residuals)
        return self._spectral(
            Spectral(
                partial(_candidate, residuals),
                full_rank,
                test,
                test,
                spectrum=_spectrum,
                stand_in=_tamed,
            ),
            prepare=partial(_prepare, residuals, self.response, self.ridge),
            rank_tests=rank_tables(partial(_rank_test, residuals), full_rank, tests),
            streaming=streaming,
        )


def _prepare(residuals: bool, kind: str, ridge: Any, study: Study) -> Problem:
    check_width(study.rows)
    y, width = study.y, study.rows.shape[1]
    classes = has_classes(study, kind) or not study.ordered
    # Two numbers are their own indicator.
    binary = classes and kind == "auto" and study.ordered and len(np.unique(y)) == 2
    response = _unsliced(y, binary)
    if classes and not binary:
        response = slice_response(study, "classes" if kind == "auto" else kind).as_classes()
    depth = (_n_classes(response) or y[0].size) + width * residuals
    if residuals and width > _FEW_COLUMNS:
        depth = 0
    tally = partial(third_moments, _n_classes(response), depth)
    moments = study.rows.reduce(tally, response.codes, study.weights, y)
    return _assemble(ridge, study, response, moments)


def _restore(ridge: Any, stream: Stream, study: Study) -> Problem:
    response = _unsliced(study.y)
    if stream.by_slice:
        study = replace(study, weights=stream.tally.n * stream.tally.mean[: len(stream.keys)])
        response = slice_response(study, "classes")
    return replace(_assemble(ridge, study, response, stream.tally), folds=stream.folds)


def _unsliced(y: Array, binary: bool = False) -> Response:
    return Response(y, "ordered", np.zeros(len(y), np.int16), np.array([len(y)]), binary=binary)


def _assemble(ridge: Any, study: Study, response: Response, moments: ThirdMoments) -> Problem:
    moments = moments.centred()
    q, mean, products = moments.n_targets, moments.origin, moments.products
    if not np.isfinite(products[:q, :q]).all():
        raise InputError("y has values too large to square. Rescale them.")
    if not products.diagonal()[:q].any():
        raise InputError("y is constant (one class), so there is nothing to explain.")
    counts, sums = np.array([moments.n]), np.zeros((1, len(moments.peak)))
    if response.kind == "classes":
        counts, sums = moments.n * mean[:q], products[:q, q:]
    sliced = SliceMoments(mean[q:], counts, sums, products[None, q:, q:], moments.peak)
    return replace(assemble(study, response, sliced, ridge), tally=moments)


def _hessians(residuals: bool, problem: Problem) -> Hessians:
    moments, response = problem.tally, problem.response
    if moments is None:
        tally = partial(third_moments, _n_classes(response), 0)
        moments = problem.rows.reduce(tally, response.codes, problem.weights, response.values)
        moments = moments.centred()
    return Hessians(problem, moments, _n_classes(response), residuals)


def _candidate(residuals: bool, problem: Problem) -> Candidate:
    """The sum of the squared Hessians, for e of variance 1, which tests can compare."""
    hessians, scale = _hessians(residuals, problem), None
    if hessians.moments.n_targets == len(hessians.matrices) == 1:
        scale = float(1 / hessians.errors.coefficients[0, 0])
    # Only the permutation test allows for a shared scale, and it needs independent rows in hand.
    heavy = _has_heavy_sums(problem) if problem.clusters is None else _tamed(problem) is not None
    notes = [_HEAVY_TAILS] * heavy
    return Candidate.from_factor(_joined(hessians.matrices), notes, error_scale=scale)


def _has_heavy_sums(problem: Problem) -> bool:
    """Whether a stream's folds differ in their mean of |z|^2 by more than normal rows would."""
    if len(problem.rows) or problem.folds is None:
        return False
    folds = [fold.of_predictors(False) for fold in problem.folds if fold.n > 0]
    matrix, rank, statistic = problem.whitening.matrix, problem.rank, 0.0
    for fold in folds:
        squares = np.sum(matrix * (fold.about(problem.whitening.mean).products[0] @ matrix))
        statistic += (squares - fold.n * rank) ** 2 / (2 * rank * fold.n)
    return bool(chdtrc(len(folds) - 1, statistic) < 1e-4)


def _spectrum(problem: Problem, candidate: Candidate) -> tuple[Array, Array]:
    scale = candidate.results["error_scale"]
    return candidate.spectrum if scale is None else leading_eigen(scale * candidate.factor)


def _fold_test(residuals: bool, problem: Problem, candidate: Candidate) -> DimensionTest | None:
    factor = np.asarray(candidate.factor)
    if problem.folds is None and not len(problem.rows):
        return None
    if not factor.any():
        return lambda dimension: (0.0, 1.0)
    parts = np.array([_joined(part) for part in _hessians(residuals, problem).fold_parts()])
    parts += (factor - parts.sum(axis=0)) / len(parts)
    return partial(sign_flip_test, factor, candidate.spectrum[1], n=problem.n, parts=parts)


def _tamed(problem: Problem) -> Problem | None:
    """The pilot's rows with y as normal scores, if rows share a scale as in a multivariate t.

    A few far rows then decide the Hessian of y itself, which has full rank besides.
    """
    if not len(problem.rows) or problem.rank < 2:
        return None
    Z, response, weights = problem.pilot
    # Along the whitened axes that are nearest to the columns, independent columns stay so.
    scale = np.sqrt(problem.moments.covariance.diagonal())[:, None]
    left, _, right = np.linalg.svd(scale * problem.whitening.matrix, full_matrices=False)
    sizes = mid_ranks(np.abs(Z @ (left @ right).T).round(9)) - 0.5
    pairs = (sizes.sum(axis=1) ** 2 - np.vecdot(sizes, sizes)) / 2
    if pairs.sum() <= _SIGNIFICANT * np.linalg.norm(pairs):
        return None
    if weights is not None and len(Z) < len(problem.rows):
        weights = weights * (weights.sum() / (weights @ weights))
    if response.kind != "classes":
        response = replace(response, values=normal_scores(response.values, weights))
    return problem.on(Z, response, weights)


def _rank_test(residuals: bool, test: str, problem: Problem) -> RankTest:
    return hessian_test(_hessians(residuals, problem), test)


def _summing(residuals: bool, width: int, n_slices: int, classes: bool) -> Summing:
    n_classes = n_slices * classes
    depth = (n_classes or 1) + width * residuals
    return Summing(partial(third_moments, n_classes, depth), classes, (depth + 1) * width**2)


def _has_cubes(problem: Problem) -> bool:
    return len(problem.tally.cubes) > 0


def _n_classes(response: Response) -> int:
    return response.n_slices if response.kind == "classes" else 0


def _joined(matrices: Array) -> Array:
    return np.hstack(list(matrices)) if len(matrices) else np.zeros(matrices.shape[1:])
