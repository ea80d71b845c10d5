"""Average Hessians of y, or of its residuals, from moments up to the third."""

from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from suffice.core.subspace import eigh
from suffice.core.typing import Array
from suffice.data.folds import tally_folds
from suffice.data.problem import Problem
from suffice.data.third_moments import MANY_CELLS, ThirdMoments, origin_for, signed_scatter

# Added to e, of variance 1, this leaves few rows with a negative weight.
_LIFT = 3.0
_FAR = 1e4


def targets_of(n_classes: int, codes: Array, y: Array) -> Array:
    """The columns that stand for y: itself or, if ``n_classes`` is not 0, class indicators."""
    return np.eye(n_classes)[codes] if n_classes else y.reshape(len(y), -1)


def third_moments(
    n_classes: int, depth: int, block: Array, codes: Array, weights: Array | None, y: Array
) -> ThirdMoments:
    """The moments of one block."""
    return ThirdMoments.of(block, targets_of(n_classes, codes, y), weights, depth)


@dataclass(frozen=True)
class Errors:
    """The map from a row to e: the targets or their residuals, uncorrelated with variance 1."""

    n_classes: int
    mean: Array
    coefficients: Array

    def __call__(self, block: Array, codes: Array, y: Array) -> Array:
        targets = targets_of(self.n_classes, codes, y)
        q = targets.shape[1]
        errors = np.dot(targets - self.mean[:q], self.coefficients[:q])
        slopes, mean = self.coefficients[q:], self.mean[q:]
        if (np.abs(mean) @ np.abs(slopes) > _FAR).any():
            return errors + (block - mean) @ slopes
        return errors + (block @ slopes - mean @ slopes)


@dataclass(frozen=True)
class Hessians:
    """For each column of e, the mean of ``e z z'``. ``moments`` are centred."""

    problem: Problem
    moments: ThirdMoments
    n_classes: int
    residuals: bool

    @cached_property
    def errors(self) -> Errors:
        """The map to e, which has no columns if the targets are exactly linear in X."""
        q, matrix = self.moments.n_targets, self.problem.whitening.matrix
        covariance = self.moments.products / self.moments.n
        scale = np.sqrt(np.maximum(covariance.diagonal()[:q], 0))
        coefficients = np.eye(len(covariance), q) / np.where(scale > 0, scale, np.inf)
        if self.residuals:
            coefficients[q:] = -matrix @ (matrix.T @ (covariance[q:, :q] @ coefficients[:q]))
        values, vectors = eigh(coefficients.T @ covariance @ coefficients)
        real = values > 1e-13
        coefficients = coefficients @ (vectors[:, real] / np.sqrt(values[real]))
        return Errors(self.n_classes, self.moments.origin, coefficients)

    @cached_property
    def matrices(self) -> Array:
        """The Hessians, (columns of e, rank, rank)."""
        problem, cubes = self.problem, self.moments.cubes
        raw = _combine(self.errors.coefficients, cubes) if len(cubes) else self._second_pass()
        return problem.whitening.matrix.T @ raw @ problem.whitening.matrix / problem.n

    @cached_property
    def slopes(self) -> Array:
        """The covariance of e with z, (columns of e, rank)."""
        cross = self.errors.coefficients.T @ self.moments.products[:, self.moments.n_targets :]
        return cross @ self.problem.whitening.matrix / self.problem.n

    def fold_parts(self) -> Array:
        """Each fold's contribution to the Hessians, allowing for the fitted mean and slopes."""
        problem, matrix = self.problem, self.problem.whitening.matrix
        folds, coefficients, mean = problem.folds, self.errors.coefficients, self.moments.origin
        if folds is None:
            tally, response = partial(_error_moments, self.errors), problem.response
            folds = tally_folds(
                tally, problem.rows, response.codes, problem.weights, response.values
            )
            count = coefficients.shape[1]
            coefficients = np.eye(count + len(matrix), count)
            mean = np.append(np.zeros(count), problem.whitening.mean)
        parts = []
        for fold in folds:
            fold, q = fold.about(mean), fold.n_targets
            part = matrix.T @ _combine(coefficients, fold.cubes) @ matrix
            part -= (fold.sums @ coefficients)[:, None, None] * problem.whitening.covariance
            shift = self.slopes[:, :, None] * (fold.sums[q:] @ matrix)
            part -= shift + shift.mT
            if self.residuals:
                part -= self._skewness(coefficients.T @ fold.products[:, q:] @ matrix)
            parts.append(part / problem.n)
        return np.array(parts)

    def _second_pass(self) -> Array:
        """The sums of ``e x x'`` about the mean, for when the first pass kept no cubes."""
        problem, response, q = self.problem, self.problem.response, self.moments.n_targets
        origin = mean = problem.whitening.mean
        scatter = self.moments.products[q:, q:]
        if len(problem.rows) * len(mean) > MANY_CELLS:
            origin = origin_for(mean, np.sqrt(problem.moments.covariance.diagonal()))
        summarise = partial(_lifted_scatters, self.errors, origin)
        raw = problem.rows.reduce(summarise, response.codes, problem.weights, response.values)
        shift = mean - origin
        cross = (self.errors.coefficients.T @ self.moments.products[:, q:])[:, :, None] * shift
        return raw - cross - cross.mT - _LIFT * (scatter + problem.n * np.outer(shift, shift))

    def _skewness(self, vectors: Array) -> Array:
        """The mean of ``(z @ v) z z'`` for each row v."""
        problem, q = self.problem, self.moments.n_targets
        if len(self.moments.cubes) > q:
            matrix = problem.whitening.matrix
            return (
                matrix.T @ _combine(matrix @ vectors.T, self.moments.cubes[q:]) @ matrix / problem.n
            )
        Z, _, weights = problem.pilot
        along = vectors @ Z.T * (1.0 if weights is None else weights) / problem.n
        # Removing the mean, which is 0 over all rows, removes much of the pilot's noise.
        flat = along.sum(axis=1)[:, None, None] * np.eye(problem.rank)
        return np.array([(Z.T * row) @ Z for row in along]).reshape(flat.shape) - flat


def _combine(coefficients: Array, cubes: Array) -> Array:
    flat = coefficients[: len(cubes)].T @ cubes.reshape(len(cubes), -1)
    return flat.reshape(len(flat), *cubes.shape[1:])


def _lifted_scatters(
    errors: Errors, origin: Array, block: Array, codes: Array, weights: Array | None, y: Array
) -> Array:
    columns, p = errors(block, codes, y).T + _LIFT, block.shape[1]
    rows = block - origin if origin.any() else block
    scatters = np.empty((len(columns), p, p))
    for scatter, column in zip(scatters, columns, strict=True):
        scatter[:] = signed_scatter(rows, column if weights is None else column * weights)
    return scatters


def _error_moments(
    errors: Errors, block: Array, codes: Array, weights: Array | None, y: Array
) -> ThirdMoments:
    targets = errors(block, codes, y)
    return ThirdMoments.of(block, targets, weights, targets.shape[1])
