"""An interior-point method for many small hinge-loss problems at once."""

from typing import Any

import numpy as np

from suffice.core.typing import Array
from suffice.numerics.solvers.newton import BatchResult

_POLISH_ROUNDS = 4
_STIFFNESS, _MULTIPLIER_STEPS = 1e8, 3
_OPPOSITE = np.array([1.0, -1.0])[:, None, None]


def minimise_hinges(
    design: Array, targets: Array, costs: Array, tilt: Array, start: Array, max_iter: int
) -> BatchResult:
    """For each problem, minimise over x = (w, b), to a duality gap near rounding error:

        w'w - tilt b + sum_i costs_i max(0, targets_i - design_i @ x)

    ``design`` is (problems, rows, unknowns), and its last column holds only 1 and -1. Where
    the best b is an interval, its midpoint is returned. This is Mehrotra's predictor-corrector.
    """
    across = np.ascontiguousarray(design.transpose(0, 2, 1))
    penalty = np.append(np.full(design.shape[2] - 1, 2.0), 0.0)
    linear = np.zeros_like(start)
    linear[:, -1] = -tilt

    points = start.copy()
    residual = targets - _times(design, points)
    # Each row's multiplier and its distance from its upper bound, and the slacks that they pair
    # with: how far the row is on the safe side of the margin, and how far on the wrong side.
    real = costs > 0
    sizes = np.log(np.stack([np.abs(residual) + 1e-6, np.where(real, costs, 1)]))
    typical, usual_cost = np.exp(np.vecdot(sizes, real) / real.sum(axis=1))[:, :, None]
    # Heavy rows start nearer their bounds, so that every row begins with a like share of the gap.
    shares = 2 * usual_cost / np.maximum(costs, 2 * usual_cost)
    gaps = 0.6 * typical * shares
    spread = np.hypot(residual, 2 * gaps) + 2 * gaps
    slacks = np.stack([spread - residual, spread + residual]) / 2
    duals = slacks[::-1] / slacks.sum(axis=0)
    total = 2 * np.vecdot(costs, shares)

    ridge, softness, scaled = np.diag(penalty), 1e-11 * costs, np.empty_like(across)
    for n_iter in range(1, max_iter + 1):  # noqa: B007
        gap = np.vecdot(costs, duals[0] * slacks[0] + duals[1] * slacks[1])
        dual_residual = penalty * points + linear - _times(across, costs * duals[0])
        norms = np.vecdot(points[:, :-1], points[:, :-1])
        scale = norms + np.vecdot(costs, slacks[1])
        stopped = done = gap <= 1e-8 * norms + 1e-12 * scale
        ratios = slacks / duals
        # Capping a row's stiffness keeps the penalty from being rounded away beside it.
        stiffness = 1 / (ratios[0] + ratios[1] + softness)
        weights = costs * stiffness
        if np.count_nonzero(done):
            done = done & (np.vecdot(dual_residual, dual_residual) <= 1e-12 * scale**2)
            # Rounding can hold the gradient above its tolerance while the gap falls on to nothing.
            stopped = done | (gap <= 1e-18 * scale)
            if stopped.all():
                break

        np.multiply(across, np.sqrt(weights)[:, None, :], out=scaled)
        matrix = scaled @ scaled.mT + ridge
        wanted = -slacks
        primal_residual = targets - _times(design, points) + slacks[0] - slacks[1]
        for correcting in (False, True):
            right_side = wanted[0] - wanted[1] + primal_residual
            force = _times(across, weights * right_side) - dual_residual
            move = np.linalg.solve(matrix, force[:, :, None])[:, :, 0]
            change = stiffness * (right_side - _times(design, move))
            dual_moves = change * _OPPOSITE
            slack_moves = wanted - ratios * dual_moves
            shrinks = np.minimum(dual_moves / duals, slack_moves / slacks)
            shrink = np.minimum(shrinks[0], shrinks[1]).min(axis=1)
            size = 1 / np.maximum(-shrink / (0.995 if correcting else 1), 1)
            if not correcting:
                centre = np.maximum(1 - size, 0.03) ** 3 * gap / total
                cross = dual_moves * slack_moves * size[:, None]
                wanted = (centre[:, None] * shares - cross) / duals - slacks
        size[stopped] = 0
        points += size[:, None] * move
        duals += size[:, None] * dual_moves
        slacks += size[:, None] * slack_moves

    # A row that is far stiffer than the penalty is on the margin.
    points = _polish(design, targets, costs, linear, points, weights > 1)
    points[np.linalg.norm(points[:, :-1], axis=1) <= 1e-12 * np.minimum(scale, 1), :-1] = 0
    points[:, -1] = _central_offsets(design, targets, costs, tilt, points)
    return BatchResult(points, done, n_iter)


def _times(matrices: Array, vectors: Array) -> Array:
    return (matrices @ vectors[:, :, None])[:, :, 0]


def _polish(
    design: Array, targets: Array, costs: Array, linear: Array, points: Array, on_margin: Array
) -> Array:
    """Remove the last of the error, by solving exactly once the rows on the margin are known."""

    def measure(x: Array, at: Any) -> tuple[Array, Array]:
        residual = targets[at] - _times(design[at], x)
        penalty = np.vecdot(x[:, :-1], x[:, :-1]) + np.vecdot(linear[at], x)
        return residual, penalty + np.vecdot(costs[at], np.maximum(residual, 0))

    at: Any = slice(None)
    (residual, before), problems = measure(points, at), np.arange(len(points))
    for _ in range(_POLISH_ROUNDS):
        parts = (part[at] for part in (design, residual, costs, linear, points, on_margin))
        moved, after = measure(polished := _solve_on_margin(*parts), at)
        better = after <= before[at] + 1e-13 * np.abs(before[at])
        points[problems[at][better]] = polished[better]
        crossed = (moved * residual[at] < 0) & ~on_margin[at] & (costs[at] > 0) & ~better[:, None]
        if not (again := crossed.any(axis=1)).any():
            break
        # The first row to cross on the way belongs on the margin too.
        first = np.where(crossed, np.abs(moved / (residual[at] + 1e-300)), 0).argmax(axis=1)
        at = problems[at][again]
        on_margin[at, first[again]] = True
    return points


def _solve_on_margin(
    design: Array, residual: Array, costs: Array, linear: Array, points: Array, on_margin: Array
) -> Array:
    """The exact minimum, if these rows are on the margin and the rest keep their sides."""
    # The method of multipliers, which minds no repeated row, ends at once when so stiff.
    held = design.mT * on_margin[:, None, :]
    penalty = np.append(np.full(design.shape[2] - 1, 2.0), 0.0)
    matrix = _STIFFNESS * (held @ design)
    np.einsum("mjj->mj", matrix)[:] += penalty + 1e-10
    pull = ((costs * (~on_margin & (residual > 0)))[:, None, :] @ design)[:, 0] - linear
    multipliers = np.zeros_like(residual)
    for _ in range(_MULTIPLIER_STEPS):
        force = held @ (multipliers + _STIFFNESS * residual)[:, :, None]
        move = np.linalg.solve(matrix, force + (pull - penalty * points)[:, :, None])
        points, residual = points + move[:, :, 0], residual - (design @ move)[:, :, 0]
        multipliers += _STIFFNESS * residual
    return points


def _central_offsets(
    design: Array, targets: Array, costs: Array, tilt: Array, points: Array
) -> Array:
    """With w fixed the objective is piecewise linear in b: find where its slope passes 0."""
    signs = design[:, :, -1]
    corners = (targets - _times(design[:, :, :-1], points[:, :-1])) * signs
    order = np.argsort(corners, axis=1)
    problems = np.arange(len(points))
    initial = tilt + np.vecdot(costs, signs > 0)
    slopes = np.cumsum(costs[problems[:, None], order], axis=1) - initial[:, None]
    level = 1e-11 * initial[:, None]
    ends = (slopes >= -level).argmax(axis=1), (slopes > level).argmax(axis=1)
    return corners[problems, order[problems, np.array(ends)]].mean(axis=0)
