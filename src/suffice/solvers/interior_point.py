"""An interior-point method for many small hinge-loss problems at once."""

import numpy as np

from suffice.core.typing import Array
from suffice.solvers.newton import BatchResult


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
    total = 2 * costs.sum(axis=1)

    points = start.copy()
    residual = targets - (points[:, None, :] @ across)[:, 0]
    # Each row's multiplier and its distance from its upper bound, and the slacks that they pair
    # with: how far the row is on the safe side of the margin, and how far on the wrong side.
    spread = np.sqrt(
        residual**2 + (np.vecdot(costs, np.abs(residual)) / total)[:, None] ** 2 + 1e-16
    )
    slacks = np.stack([spread - residual, spread + residual]) / 2 + 1e-3 * spread
    duals = slacks[::-1] / slacks.sum(axis=0)

    for n_iter in range(1, max_iter + 1):  # noqa: B007
        products = duals * slacks
        gap = np.vecdot(costs, products[0] + products[1])
        pull = penalty * points + linear - (across @ (costs * duals[0])[:, :, None])[:, :, 0]
        norms = np.vecdot(points[:, :-1], points[:, :-1])
        scale = norms + np.vecdot(costs, slacks[1])
        done = (gap <= 1e-11 * norms + 1e-13 * scale) & (np.vecdot(pull, pull) <= 1e-12 * scale**2)
        if done.all():
            break

        ratios = slacks / duals
        stiffness = 1 / (ratios[0] + ratios[1])
        weights = costs * stiffness
        matrix = (across * weights[:, None, :]) @ design
        diagonal = np.einsum("mjj->mj", matrix)
        diagonal += penalty + 1e-15 * diagonal

        wanted = -slacks
        for correcting in (False, True):
            drive = wanted[0] - wanted[1]
            move = np.linalg.solve(
                matrix, across @ (weights * drive)[:, :, None] - pull[:, :, None]
            )
            change = stiffness * (drive - (design @ move)[:, :, 0])
            dual_moves = np.stack([change, -change])
            slack_moves = wanted - ratios * dual_moves
            shrink = np.minimum(dual_moves / duals, slack_moves / slacks).min(axis=(0, 2))
            size = 1 / np.maximum(-shrink / (0.995 if correcting else 1), 1)
            if not correcting:
                centre = np.maximum(1 - size, 0.03) ** 3 * gap / total
                cross = dual_moves * slack_moves * size[:, None]
                wanted = (centre[:, None] - cross) / duals - slacks
        size[done] = 0
        points += size[:, None] * move[:, :, 0]
        duals += size[:, None] * dual_moves
        slacks += size[:, None] * slack_moves

    # The gap bounds the squared error in w, so a normal this short is 0.
    points[done & (norms <= 10 * gap + 1e-20 * scale**2), :-1] = 0
    points[:, -1] = _central_offsets(design, targets, costs, tilt, points)
    return BatchResult(points, done, n_iter)


def _central_offsets(
    design: Array, targets: Array, costs: Array, tilt: Array, points: Array
) -> Array:
    """With w fixed the objective is piecewise linear in b: find where its slope passes 0."""
    signs = design[:, :, -1]
    corners = (targets - (design[:, :, :-1] @ points[:, :-1, None])[:, :, 0]) * signs
    order = np.argsort(corners, axis=1)
    problems = np.arange(len(points))
    initial = tilt + np.vecdot(costs, signs > 0)
    slopes = np.cumsum(costs[problems[:, None], order], axis=1) - initial[:, None]
    level = 1e-11 * initial[:, None]
    ends = (slopes >= -level).argmax(axis=1), (slopes > level).argmax(axis=1)
    return sum(corners[problems, order[problems, end]] for end in ends) / 2
