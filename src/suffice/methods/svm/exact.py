"""Exact solutions for piecewise linear losses: on all rows, or on those near the margin."""

from functools import partial
from typing import cast

import numpy as np

from suffice.core.typing import Array
from suffice.methods.svm.objective import Block, Settings, StreamedObjective
from suffice.objectives.losses import Hinge
from suffice.solvers.interior_point import minimise_hinges
from suffice.solvers.newton import BatchResult


def band_size(n_unknowns: int) -> int:
    """How many rows on each side of the margin an exact finish keeps."""
    return max(60, 5 * n_unknowns)


def solve_block(block: Block, start: Array, max_iter: int) -> BatchResult:
    """Solve on every row of a small block."""
    weights = _weights(block)
    # For a pair of classes most rows have no weight, and are left out.
    kept = np.argsort(weights == 0, axis=1, kind="stable")[:, : np.count_nonzero(weights, 1).max()]
    machines = np.arange(len(start))[:, None]
    design = block.design[kept] * block.signs[machines, kept, None]
    targets = np.broadcast_to(block.targets, weights.shape)[machines, kept]
    return _solve(block.settings, design, targets, weights[machines, kept], start, max_iter)


def band_limits(objective: StreamedObjective, points: Array, which: Array) -> Array:
    """How far from the margin each machine's band reaches on either side, (2, machines)."""
    size = band_size(points.shape[1])

    def merge(first: Array, second: Array) -> Array:
        return _smallest(np.concatenate([first, second], axis=2), size)

    return objective.reduce(partial(_nearest, points, size), which, merge).max(axis=2)


def finish(
    objective: StreamedObjective, points: Array, which: Array, limits: Array, max_iter: int
) -> BatchResult:
    """Solve exactly on the band, with the other rows replaced by their means on each side.

    By Jensen's inequality that problem is a lower bound. A machine has converged if its full
    objective meets the bound, which happens when no replaced row crosses the margin.
    """
    pieces, pooled = objective.reduce(partial(_divide, points, limits), which)
    machines, near = (np.concatenate(part) for part in zip(*pieces, strict=True))
    order = np.argsort(machines, kind="stable")
    machines, counts = machines[order], np.bincount(machines, minlength=len(which))
    places = np.arange(len(machines)) - (np.cumsum(counts) - counts)[machines]

    # Columns: the signed design, the target and the weight. Padding has no weight.
    table = np.zeros((len(which), 4 + counts.max(), near.shape[1]))
    table[:, :, -3:-1] = 1
    table[machines, 4 + places] = near[order]
    filled = pooled[:, :, -1] > 0
    pooled[filled, :-1] /= pooled[filled, -1:]
    table[:, :4][filled] = pooled[filled]
    design, targets, weights = table[:, :, :-2].copy(), table[:, :, -2].copy(), table[:, :, -1]
    design[:, :, -1] = np.sign(design[:, :, -1])

    result = _solve(objective.settings[which], design, targets, weights, points, max_iter)
    residuals = targets - (design @ result.points[:, :, None])[:, :, 0]
    bound = np.vecdot(weights, np.maximum(residuals, 0))
    full = objective.reduce(partial(_hinge_sums, result.points), which)
    result.converged &= full - bound <= 1e-12 * full
    return result


def _solve(
    settings: Settings, design: Array, targets: Array, weights: Array, start: Array, max_iter: int
) -> BatchResult:
    costs = settings.cost * weights
    # z has mean 0, so a term linear in the residual acts on the offset alone.
    tilt = cast(Hinge, settings.loss).tilt(settings.splits.levels) * costs.sum(axis=1)
    return minimise_hinges(design, targets, costs, tilt, start, max_iter)


def _weights(block: Block) -> Array:
    return np.ones(block.signs.shape) if block.weights is None else block.weights


def _positions(points: Array, block: Block) -> Array:
    """How far the offset is above the value that would put each row on the margin."""
    positions = block.residuals(points) * block.signs
    if block.weights is not None:
        positions[block.weights == 0] = np.inf
    return positions


def _smallest(values: Array, size: int) -> Array:
    return values if values.shape[2] <= size else np.partition(values, size, axis=2)[:, :, :size]


def _nearest(points: Array, size: int, block: Block) -> Array:
    positions = _positions(points, block)
    sides = np.stack([-positions, positions])
    return _smallest(np.where(sides >= 0, sides, np.inf), size)


def _divide(points: Array, limits: Array, block: Block) -> tuple[list[tuple[Array, Array]], Array]:
    """The rows inside the band, and weighted sums of the rest by label and side."""
    positions, weights = _positions(points, block), _weights(block)
    inside = (positions > -limits[0, :, None]) & (positions < limits[1, :, None])
    table = np.ones((len(block.design), points.shape[1] + 2))
    table[:, :-2], table[:, -2] = block.design, block.targets

    machines, rows = np.nonzero(inside)
    near = table[rows]
    near[:, :-2] *= block.signs[machines, rows, None]
    near[:, -1] = weights[machines, rows]

    pooled = np.empty((len(points), 4, table.shape[1]))
    upper, above = block.signs > 0, positions > 0
    for group in range(4):
        members = (upper == bool(group & 1)) & (above == bool(group & 2)) & ~inside
        pooled[:, group] = (weights * members) @ table
    pooled[:, ::2, :-2] *= -1
    return [(machines, near)], pooled


def _hinge_sums(points: Array, block: Block) -> Array:
    return np.vecdot(_weights(block), np.maximum(block.residuals(points), 0))
