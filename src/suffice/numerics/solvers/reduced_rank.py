"""Newton's method for a concave likelihood whose matrix of slopes has a given rank.

The slopes are ``A B``, where B has orthonormal rows. A step changes the intercepts and A freely
and rotates B towards its complement. The likelihood is concave for fixed B, so those coefficients
are eliminated block by block, which leaves a small system for the rotation: with independent
columns an iteration is linear in their number.
"""

from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np
from scipy.linalg import cho_factor, cho_solve

from suffice.core.typing import Array
from suffice.numerics.families.likelihood import Curvature, Likelihood, disjoint_matrices

_TINY = 8
_DECREMENT = 1e-9
# The decrement for fixed B below which B is set free.
_SETTLED = 1e-2
# Near a finite maximum steps shrink quadratically; this many flat steps mean there is none.
_FLAT_STEPS = 4
_HALVINGS = 40
_ROUNDING = 1e-5


@dataclass(frozen=True)
class RankFit:
    """Where the solver stopped, and why.

    "diverged" means that the likelihood has levelled off or lost its curvature while the
    coefficients still move: the maximum is at infinity.
    """

    coefficients: Array
    value: float
    n_iter: int
    status: Literal["converged", "diverged", "max_iter"]


class StepSizes(NamedTuple):
    """What is small and what is large for each statistic, of which there are k.

    A step below ``resolution`` (k,) counts as none. At the rows of ``design``, no step moves a
    natural parameter by more than both ``trust_radius`` (k,) and its own size: the gain in other
    columns could otherwise carry one column to where its curvature vanishes.
    """

    resolution: Array
    trust_radius: Array
    design: Array

    def is_negligible(self, point: Array, step: Array) -> bool:
        """Whether a step is below the resolution, or is rounding in a very large coefficient."""
        allowed = self.resolution + _ROUNDING * np.abs(point).max(axis=1)
        return bool((np.abs(step).max(axis=1) < allowed).all())

    def damping(self, point: Array, gradient: Array) -> Array:
        """Curvature to add to each row, so that one wild row need not shorten the whole step."""
        allowed = np.maximum(np.linalg.norm(point, axis=1), self.trust_radius)
        return np.linalg.norm(gradient, axis=1) / allowed

    def first_length(self, point: Array, step: Array) -> float:
        """The share of a step to try first."""
        allowed = np.maximum(np.abs(self.design @ point.T), self.trust_radius)
        return 1 / max(float((np.abs(self.design @ step.T) / allowed).max()), 1.0)


class _Step(NamedTuple):
    linear: Array  # change in the intercepts and A
    rotation: Array  # change in B, in the coordinates of its complement
    decrement: float


def maximise_at_rank(
    likelihood: Likelihood,
    start: Array,
    directions: Array,
    varying: Array,
    sizes: StepSizes,
    max_iter: int,
) -> RankFit:
    """Find a local maximum among the slopes of rank ``len(directions)``.

    Parameters
    ----------
    likelihood : Likelihood
    start : ndarray of shape (k, 1 + r)
        Intercepts and slopes inside the domain, with slopes in the span of ``directions``.
    directions : ndarray of shape (d, r)
        The starting B, with orthonormal rows.
    varying : ndarray of shape (k,)
        Which statistics have slopes; those of the others stay zero.
    sizes : StepSizes
    max_iter : int
    """
    rank = len(directions)
    free = np.column_stack([np.ones_like(varying), np.tile(varying[:, None], rank)])
    frame = _frame(directions)
    point, value = start, likelihood.value(start)
    rotating, flat_steps = False, 0
    for iteration in range(1, max_iter + 1):
        gradient, blocks = likelihood.derivatives(point)
        linear = (point @ frame.T)[:, : 1 + rank]
        blocks = [Curvature(terms, _in_frame(values, frame)) for terms, values in blocks]
        gradient = gradient @ frame.T
        damping = sizes.damping(linear, gradient[:, : 1 + rank] * free)
        try:
            step = _newton_step(gradient, blocks, damping, linear[:, 1:], free, rotating)
        except np.linalg.LinAlgError:
            return RankFit(point, value, iteration, "diverged")
        moved = _move(linear, frame, step, 1.0)[0]
        if not rotating and step.decrement < _SETTLED and 0 < rank < len(frame) - 1:
            rotating = True
        elif step.decrement < _DECREMENT:
            if sizes.is_negligible(point, moved - point):
                return RankFit(moved, value, iteration, "converged")
            flat_steps += 1
            if flat_steps == _FLAT_STEPS:
                return RankFit(point, value, iteration, "diverged")

        rounding = 1e-13 * (abs(value) + np.abs(point).sum())
        for length in sizes.first_length(point, moved - point) * 0.5 ** np.arange(_HALVINGS):
            trial, rotated = _move(linear, frame, step, length)
            trial_value = likelihood.value(trial)
            # A gain too small for the value to show is taken on trust.
            if trial_value >= value - rounding or (
                step.decrement < 1e-3 and trial_value > value - 1e-3
            ):
                break
        else:
            return RankFit(point, value, iteration, "diverged")
        point, value, frame = trial, trial_value, _frame(rotated)
    return RankFit(point, value, max_iter, "max_iter")


def _frame(directions: Array) -> Array:
    """Orthonormal rows: the intercept, the span of the directions, and their complement."""
    frame = np.eye(1 + directions.shape[1])
    frame[1:, 1:] = np.linalg.qr(directions.T, mode="complete")[0].T
    return frame


def _in_frame(values: Array, frame: Array) -> Array:
    """``frame @ values @ frame.T`` as two large products rather than many small ones."""
    half = (values.reshape(-1, len(frame)) @ frame.T).reshape(values.shape)
    return (half.mT.reshape(-1, len(frame)) @ frame.T).reshape(values.shape).mT


def _move(linear: Array, frame: Array, step: _Step, length: float) -> tuple[Array, Array]:
    """The coefficients after a step, and their directions."""
    width = linear.shape[1]
    rows = frame[:width].copy()
    rows[1:] += length * step.rotation @ frame[width:]
    return (linear + length * step.linear) @ rows, rows[1:, 1:]


def _newton_step(
    gradient: Array,
    blocks: list[Curvature],
    damping: Array,
    loadings: Array,
    free: Array,
    rotating: bool,
) -> _Step:
    """Solve the Newton equations, given derivatives in the frame's coordinates."""
    width = free.shape[1]
    rotation = np.zeros((width - 1, gradient.shape[1] - width))
    right_sides = (gradient[:, :width] * free).reshape(-1, 1)
    if rotating:
        mixed, rotation_curvature = _rotation_curvature(gradient, blocks, loadings)
        right_sides = np.hstack([right_sides, mixed * free.reshape(-1, 1)])
    solved = np.zeros_like(right_sides)
    for positions, matrices in disjoint_matrices(blocks, free):
        damped = matrices.copy()
        np.einsum("mii->mi", damped)[...] += damping[positions // width]
        solved[positions] = _solve_positive(damped, right_sides[positions])
    linear, decrement = solved[:, 0], right_sides[:, 0] @ solved[:, 0]
    if rotating:
        score = (loadings.T @ gradient[:, width:]).ravel() - right_sides[:, 1:].T @ linear
        angles = _ascent(rotation_curvature - right_sides[:, 1:].T @ solved[:, 1:], score)
        linear, decrement = linear - solved[:, 1:] @ angles, decrement + score @ angles
        rotation = angles.reshape(rotation.shape)
    return _Step(linear.reshape(free.shape), rotation, float(decrement))


def _rotation_curvature(
    gradient: Array, blocks: list[Curvature], loadings: Array
) -> tuple[Array, Array]:
    """Minus the Hessian between the linear coefficients and the rotation, and within that."""
    (k, rank), q = loadings.shape, gradient.shape[1]
    width = 1 + rank
    loaded = np.zeros((k, rank, q, q - width))
    for terms, values in blocks:
        m, t = terms.shape
        product = loadings[terms].mT[:, None] @ values[..., width:].reshape(m, t, t, -1)
        loaded[terms] += product.reshape(m, t, rank, q, -1)
    mixed = loaded[:, :, :width].transpose(0, 2, 1, 3).copy()
    # The slopes are bilinear in A and the rotation, which brings the gradient into the Hessian.
    mixed[:, 1 + np.arange(rank), np.arange(rank)] -= gradient[:, None, width:]
    within = np.tensordot(loadings, loaded[:, :, width:], (0, 0)).transpose(0, 2, 1, 3)
    size = rank * (q - width)
    return mixed.reshape(-1, size), within.reshape(size, size)


def _solve_positive(matrices: Array, right_sides: Array) -> Array:
    """Solve a stack of systems; raises LinAlgError unless they are positive definite."""
    if len(matrices) == 1:
        factor = cho_factor(matrices[0].T, lower=True, check_finite=False)
        return cho_solve(factor, right_sides[0], check_finite=False)[None]
    if (size := matrices.shape[1]) <= _TINY:  # LAPACK's calls would cost more than its work
        rows = np.concatenate([matrices, right_sides], axis=2).transpose(1, 2, 0).copy()
        for at in range(size):
            if not (rows[at, at] > 0).all():
                raise np.linalg.LinAlgError("Matrix is not positive definite")
            pivot = rows[at] / rows[at, at]
            rows -= rows[:, at, None] * pivot
            rows[at] = pivot
        return rows[:, size:].transpose(2, 0, 1)
    inverse_root = np.linalg.inv(np.linalg.cholesky(matrices))
    return inverse_root.mT @ (inverse_root @ right_sides)


def _ascent(curvature: Array, gradient: Array) -> Array:
    """The Newton step, made uphill at a saddle and limited to 45 degrees along each axis."""
    values, axes = np.linalg.eigh(curvature)
    score = axes.T @ gradient
    # A direction with no loading has no curvature either, and stays where it is.
    return axes @ (score / np.maximum(np.maximum(np.abs(values), np.abs(score)), _DECREMENT))
