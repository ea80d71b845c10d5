"""Smooth class probabilities from a few scores, in time linear in the rows.

The log odds are Gaussian processes with a linear trend. Their length scale and amplitude are
chosen by Laplace's approximation to the marginal likelihood.
"""

from dataclasses import dataclass

import numpy as np
from scipy.sparse.linalg import LinearOperator, cg
from scipy.special import log_softmax

from suffice.core.threads import single_threaded
from suffice.core.typing import Array
from suffice.data.rows import ArrayRows
from suffice.prediction.smooth_basis import SmoothBasis, lay_out

_LENGTHS = (4.0, 1.5, 0.5)
_AMPLITUDES = (0.1, 0.7, 2.0, 6.0, 18.0, 54.0)
# Prior standard deviations, in log odds. They keep the fit to separated classes finite.
_INTERCEPT, _SLOPE = 10.0, 4.0


@dataclass(frozen=True, eq=False)
class ClassSmoother:
    """Fitted smooth log odds, one for each class."""

    basis: SmoothBasis
    intercepts: Array
    coefficients: Array

    @property
    def width(self) -> int:
        """The number of scores that it takes."""
        return len(self.basis.mean)

    def predict(self, scores: Array) -> Array:
        """The log of each class's probability, (n, classes)."""
        logits = ArrayRows(scores).map(lambda block: self.basis(block) @ self.coefficients)
        return log_softmax(logits + self.intercepts, axis=1)


@dataclass(frozen=True, eq=False)
class ClassPrior:
    """The basis and the amplitude of the log odds, with a solution from which to start."""

    basis: SmoothBasis
    amplitude: float
    start: Array

    def fit(self, scores: Array, codes: Array, weights: Array) -> ClassSmoother:
        """The probabilities of classes 0, 1, ... as smooth functions of the scores, (n, d)."""
        root, precisions = self.basis.prior_root(), _precisions(self.basis, self.amplitude)
        features = _features(self.basis, root, scores)
        solution = _solve(features, codes, weights, precisions, self.start, 1e-10)[0]
        return ClassSmoother(self.basis, solution[0], root @ solution[1:])


def choose_class_prior(scores: Array, codes: Array, n_classes: int, weights: Array) -> ClassPrior:
    """The prior with the greatest marginal likelihood."""
    d = scores.shape[1]
    with single_threaded():
        basis, chosen, tuning_mass = lay_out(scores, codes, weights, min(20 * d, 80))
        stretch = np.sqrt(max(d / 2, 1))  # rows lie farther apart in more dimensions
        trials = []
        for length in _LENGTHS:
            trial = basis.with_lengths(np.full(d, length * stretch))
            misfit, amplitude, solution = _best_amplitude(
                trial, scores[chosen], codes[chosen], tuning_mass, n_classes
            )
            trials.append((misfit, ClassPrior(trial, amplitude, solution)))
    return min(trials, key=lambda trial: trial[0])[1]


def _features(basis: SmoothBasis, root: Array, scores: Array) -> Array:
    return ArrayRows(scores).map(
        lambda block: np.column_stack([np.ones(len(block)), basis(block) @ root])
    )


def _precisions(basis: SmoothBasis, amplitude: float) -> Array:
    counts = [1, len(basis.mean), len(basis.knots)]
    return np.repeat([_INTERCEPT, _SLOPE, amplitude], counts)[:, None] ** -2.0


def _best_amplitude(
    basis: SmoothBasis, scores: Array, codes: Array, weights: Array, n_classes: int
) -> tuple[float, float, Array]:
    """Raise the amplitude until the marginal likelihood clearly falls."""
    features = _features(basis, basis.prior_root(), scores)
    solution = np.zeros((features.shape[1], n_classes))
    best = (np.inf, 0.0, solution)
    for amplitude in _AMPLITUDES:
        precisions = _precisions(basis, amplitude)
        solution, misfit = _solve(features, codes, weights, precisions, solution, 0.05)
        if misfit < best[0]:
            best = (misfit, amplitude, solution)
        elif misfit > best[0] + 1:
            break
    return best


def _solve(
    features: Array, codes: Array, weights: Array, precisions: Array, start: Array, tol: float
) -> tuple[Array, float]:
    """The posterior mode by Newton's method, and the negative log marginal likelihood."""
    own = np.arange(len(codes)), codes

    def evaluate(solution: Array) -> tuple[float, Array]:
        logs = log_softmax(features @ solution, axis=1)
        return (precisions * solution**2).sum() / 2 - weights @ logs[own], np.exp(logs)

    solution = start
    loss, probabilities = evaluate(solution)
    for _ in range(100):
        errors = probabilities.copy()
        errors[own] -= 1
        gradient = features.T @ (weights[:, None] * errors) + precisions * solution
        step, log_volume = _newton_step(features, weights, precisions, probabilities, gradient)
        decrease = float((step * gradient).sum())
        for size in 0.5 ** np.arange(30):
            trial_loss, probabilities = evaluate(solution - size * step)
            if trial_loss <= loss * (1 + 1e-12) - 1e-4 * size * decrease:
                break
        solution, loss = solution - size * step, trial_loss
        if decrease < tol:
            break
    return solution, loss + log_volume / 2


def _newton_step(
    features: Array, weights: Array, precisions: Array, probabilities: Array, gradient: Array
) -> tuple[Array, float]:
    """The step, and the log determinant of the Hessian relative to the prior's.

    Each class's own block stands in for the Hessian, whose size grows with the square of the
    number of classes. The blocks are exact for two classes, and precondition the step for more.
    """
    n_classes = probabilities.shape[1]
    free = (n_classes - 1) / n_classes
    curvatures = weights[:, None] * probabilities * (1 - probabilities) / free
    blocks = []
    for curvature in curvatures.T[: 1 if n_classes == 2 else None]:
        scaled = features * np.sqrt(curvature)[:, None]
        blocks.append(scaled.T @ scaled + np.diag(precisions[:, 0]))
    log_volume = np.linalg.slogdet(blocks)[1].mean() - np.log(precisions).sum()
    if n_classes == 2:
        return np.linalg.solve(blocks[0], gradient), float(log_volume)
    inverses = np.linalg.inv(blocks)

    def hessian(flat: Array) -> Array:
        direction = flat.reshape(gradient.shape)
        change = features @ direction
        change -= (probabilities * change).sum(axis=1, keepdims=True)
        change *= weights[:, None] * probabilities
        return (features.T @ change + precisions * direction).ravel()

    def precondition(flat: Array) -> Array:
        solved = np.einsum("kij,jk->ik", inverses, flat.reshape(gradient.shape))
        return (solved - solved.mean(axis=1, keepdims=True)).ravel()

    shape = (gradient.size, gradient.size)
    step = cg(
        LinearOperator(shape, hessian, dtype=float),
        gradient.ravel(),
        rtol=0.01,
        atol=1e-10,
        maxiter=30,
        M=LinearOperator(shape, precondition, dtype=float),
    )[0]
    return step.reshape(gradient.shape), float((n_classes - 1) * log_volume)
