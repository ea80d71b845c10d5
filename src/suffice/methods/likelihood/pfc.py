"""Principal fitted components."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any, cast

import numpy as np

from suffice.core.declaration import estimator
from suffice.core.notes import Note
from suffice.core.parameters import check_choice
from suffice.core.typing import Array
from suffice.core.whitening import Whitening
from suffice.data.problem import Problem
from suffice.data.slicing import Slicing
from suffice.data.streaming import Stream
from suffice.data.study import Study
from suffice.fitting.basis_problem import BasisProblem, n_functions, prepare_basis
from suffice.fitting.linear import scarce_rows
from suffice.fitting.method import Method, Traits
from suffice.fitting.streaming import Streaming, restore_slices, slice_summing
from suffice.methods.likelihood.normal import (
    Maximum,
    NormalModel,
    NormalReduction,
    log_determinant,
    normal_log_likelihood,
)
from suffice.methods.moments.pir import ParametricInverseRegression
from suffice.numerics.bases import check_basis

# The least share of a variance that is left unexplained, which keeps a perfect fit finite.
_FLOOR = 1e-12
_TOLERANCE = 1e-10


@estimator
class PrincipalFittedComponents(NormalReduction):
    """Principal fitted components (Cook 2007; Cook and Forzani 2008).

    The model is ``X = mean + Gamma beta f(y) + error``, with f a basis of functions of y, Gamma
    of rank d, and normal errors of covariance Delta. The reduction is ``inv(Delta) Gamma``.

    Parameters
    ----------
    {shared}
    structure : {"unstructured", "diagonal", "isotropic"}
        The form of Delta. The last two need few rows for their columns, but a redundant column
        changes them, and "isotropic" depends on the units of X.
    basis : {"auto", "ranks", "polynomial", "spline", "slices"}
        Powers of the rank of y, powers of y, natural cubic splines, or indicators of slices.
        "auto" is "ranks". Classes, and a y with ``cuts``, always get indicators.
    degree : int
        The number of powers or splines for each column of y.

    Attributes
    ----------
    log_likelihood_, aic_, bic_ : float
        At ``dimension_``. For every dimension, use ``suffice.select_dimension``.
    n_iter_ : int
    """

    traits = Traits(needs=("linearity",), several_responses=True, out_of_core=True)

    structure: str = "unstructured"
    basis: str = "auto"
    degree: int = 3

    def as_method(self) -> Method:
        check_choice("structure", self.structure, ("unstructured", "diagonal", "isotropic"))
        check_basis(self.basis, self.degree, self.cuts)
        form = self.structure, self.max_iter
        settings = self._slicing, self.ridge, self.basis, self.degree
        summing, restore = partial(slice_summing, False), partial(_restore, *settings)
        return self._normal(
            NormalModel(type(self).__name__, partial(_maxima, *form), partial(_maximum, *form)),
            ParametricInverseRegression,
            prepare=partial(prepare_basis, *settings),
            cap=n_functions,
            iterative=self.structure == "diagonal",
            caveats=partial(_caveats, self.structure, self.ridge),
            streaming=Streaming(self._slicing, summing, restore, continues=_is_sliced),
        )


def _maxima(structure: str, max_iter: int, problem: BasisProblem) -> Iterator[Maximum]:
    for d in range(min(problem.rank, n_functions(problem)) + 1):
        yield _maximum(structure, max_iter, problem, d)


def _maximum(structure: str, max_iter: int, problem: BasisProblem, d: int | None = None) -> Maximum:
    """The fit at dimension d, by default the largest."""
    d = min(problem.rank, n_functions(problem)) if d is None else d
    n_iter, converged, standardising = 1, True, None
    if structure == "unstructured":
        p, cross = problem.rank, problem.whitening.matrix.T @ problem.cross
        basis, correlations, _ = np.linalg.svd(cross, full_matrices=False)
        unexplained = np.log(np.maximum(1 - correlations[:d] ** 2, _FLOOR)).sum()
        log_det, n_variances = log_determinant(problem) + unexplained, p * (p + 1) // 2
    else:
        varies, covariance = problem.whitening.matrix.any(axis=1), problem.moments.covariance
        scale = np.sqrt(covariance.diagonal()[varies])
        correlation = covariance[np.ix_(varies, varies)] / scale / scale[:, None]
        matrix = np.eye(len(covariance))[:, varies] / scale
        standardising = Whitening(problem.whitening.mean, matrix, correlation)
        p, cross = len(scale), problem.cross[varies]
        if structure == "isotropic":
            vectors, values, _ = np.linalg.svd(cross, full_matrices=False)
            unexplained = max(scale @ scale - values[:d] @ values[:d], _FLOOR * scale @ scale)
            basis, log_det, n_variances = vectors * scale[:, None], p * np.log(unexplained / p), 1
        else:
            basis, errors, n_iter, converged = _diagonal(cross / scale[:, None], d, max_iter)
            log_det, n_variances = np.log(errors * scale**2).sum(), p
    count = p + d * (p - d + cross.shape[1]) + n_variances
    value = normal_log_likelihood(problem.n, p, log_det)
    return Maximum(basis[:, :d], value, count, n_iter, converged, standardising)


def _diagonal(cross: Array, d: int, max_iter: int) -> tuple[Array, Array, int, bool]:
    """Alternate between the error variances and an isotropic fit in their units.

    The likelihood may have several maxima, so this starts from no fit and from the full fit.
    """
    results = []
    for errors in (np.ones(len(cross)), np.maximum(1 - np.sum(cross**2, axis=1), _FLOOR)):
        n_iter, change = 0, np.inf
        while change > _TOLERANCE and n_iter < max_iter:
            roots = np.sqrt(errors)[:, None]
            vectors, _, right = np.linalg.svd(cross / roots, full_matrices=False)
            following = np.maximum(1 - np.sum((cross @ right[:d].T) ** 2, axis=1), _FLOOR)
            errors, change, n_iter = following, np.abs(following - errors).max(), n_iter + 1
        results.append((vectors / roots, errors, n_iter, bool(change <= _TOLERANCE)))
    return min(results, key=lambda result: np.log(result[1]).sum())


def _caveats(structure: str, ridge: Any, problem: Problem) -> list[Note]:
    notes = scarce_rows(ridge, False, problem)
    if structure == "unstructured":
        return notes
    finding = (
        f"With {problem.n:.0f} rows for {problem.rows.shape[1]} columns, the directions rest on "
        f"the errors being {structure}, and may be mostly noise."
    )
    notes = [replace(note, finding=finding) for note in notes]
    sizes = problem.response.sizes if len(problem.rows) else problem.moments.counts
    if len(sizes) == 2 and sizes.min() == 1:
        finding = "One of the two classes has one row, so the component is that row's direction."
        notes.append(
            Note("isolated-rows", finding, "Do not share the model if the row is private.")
        )
    return notes


def _is_sliced(problem: Problem) -> bool:
    """Whether the basis is constant within slices, so that their sums are all it needs."""
    return cast(BasisProblem, problem).kind == "slices" or problem.response.labels is not None


def _restore(
    slicing: Slicing, ridge: Any, basis: str, degree: int, stream: Stream, study: Study
) -> Problem:
    return BasisProblem.of(
        restore_slices(slicing, ridge, stream, study), basis, degree, slicing.cuts
    )
