"""What the methods that compare slice covariances share."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from suffice.core.declaration import estimator
from suffice.core.typing import Array
from suffice.data.folds import N_FOLDS, tally_folds
from suffice.data.moments import SliceMoments
from suffice.data.problem import Problem
from suffice.fitting.method import Method, Traits
from suffice.fitting.spectral import Candidate, DimensionTest, Spectral
from suffice.fitting.streaming import MAX_KEPT_NUMBERS, slice_summing
from suffice.methods.batches import Batched
from suffice.methods.linear import Sliced, SpectralReduction
from suffice.selection.sign_flip import sign_flip_test

Build = Callable[[Problem], Candidate]

TRAITS = Traits(
    sees_symmetry=True,
    needs=("linearity", "constant variance"),
    several_responses=True,
    censoring=True,
    out_of_core=True,
)
_STEP = 1e-5


@estimator
class SecondOrderReduction(Batched, Sliced, SpectralReduction):
    """Base of the estimators of such methods, which usually have 5 slices."""

    traits = TRAITS
    default_slices = 5

    def _second_order(self, spectral: Spectral) -> Method:
        streaming = self._slice_sums(by_slice=True, uses_folds=True)
        return self._spectral(spectral, by_slice=True, streaming=streaming, slices_suffice=True)


def second_order(build: Build, **parts: Any) -> Spectral:
    """A candidate whose factor is a smooth function of the slices' moments, tested on folds.

    The factor must use ``whitening.covariance`` where the formula has I.
    """
    test = partial(_fold_test, build)
    return Spectral(build, large_sample_test=test, test_from_sums=test, **parts)


def _fold_test(build: Build, problem: Problem, candidate: Candidate) -> DimensionTest | None:
    parts, factor = _fold_parts(build, problem, candidate), candidate.factor
    if parts is None or factor is None:
        return None
    return partial(sign_flip_test, factor, candidate.spectrum[1], n=problem.n, parts=parts)


def _fold_parts(build: Build, problem: Problem, candidate: Candidate) -> Array | None:
    """Each fold's contribution to the factor, from the change as its weight grows a little."""
    folds, response, factor = problem.folds, problem.response, np.asarray(candidate.factor)
    if folds is None:
        tally, _, size = slice_summing(True, problem.rows.shape[1], response.n_slices)
        if not len(problem.rows) or size * N_FOLDS > MAX_KEPT_NUMBERS:
            return None
        folds = tally_folds(tally, problem.rows, response.codes, problem.weights, response.values)

    # Differences are taken in whitened coordinates, where rounding is not magnified.
    total = _whitened(problem, problem.moments)
    parts = np.empty((len(folds), *factor.shape))
    for part, fold in zip(parts, folds, strict=True):
        moments = total + _whitened(problem, fold).scaled(_STEP)
        whitening = replace(
            problem.whitening, matrix=np.eye(problem.rank), covariance=moments.covariance
        )
        moved = build(replace(problem, moments=moments, whitening=whitening)).factor
        part[:] = (np.asarray(moved) - factor) / _STEP
    shares = np.array([fold.n for fold in folds]) / problem.n
    return parts + shares[:, None, None] * (factor - parts.sum(axis=0))


def side_by_side(shares: Array, blocks: Array) -> Array:
    """A factor L of the sum of ``share * block @ block.T``."""
    weighted = np.sqrt(shares)[:, None, None] * blocks
    return weighted.transpose(1, 0, 2).reshape(blocks.shape[1], -1)


def _whitened(problem: Problem, moments: SliceMoments) -> SliceMoments:
    matrix, moments = problem.whitening.matrix, moments.about(problem.whitening.mean)
    origin = np.zeros(problem.rank)
    products = matrix.T @ moments.products @ matrix
    return SliceMoments(origin, moments.counts, moments.sums @ matrix, products, origin)
