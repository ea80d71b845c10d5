"""Exact solutions for piecewise linear losses: on all rows, or on those near the margin."""

from functools import partial
from typing import cast

import numpy as np

from suffice.core.typing import Array
from suffice.methods.svm.blocks import Block, Settings, pairs_where, stack_by_machine
from suffice.methods.svm.objective import RoughObjective, StreamedObjective
from suffice.numerics.losses import Hinge
from suffice.numerics.solvers.interior_point import minimise_hinges
from suffice.numerics.solvers.newton import BatchResult, minimise_batch


def band_size(n_unknowns: int) -> int:
    """How many rows on each side of the margin an exact finish keeps."""
    return max(60, 5 * n_unknowns)


def solve_block(block: Block, start: Array, max_iter: int) -> BatchResult:
    """Solve on every row of a small block."""
    weights = _weights(block)
    # For a pair of classes most rows have no weight, and are left out.
    kept = np.argsort(weights == 0, axis=1, kind="stable")[:, : np.count_nonzero(weights, 1).max()]
    machines = np.arange(len(start))[:, None]
    design = block.design(kept) * block.signs[machines, kept, None]
    targets = np.broadcast_to(block.targets, weights.shape)[machines, kept]
    return _solve(block.settings, design, targets, weights[machines, kept], start, max_iter)


def solve_many_rows(
    objective: StreamedObjective, rough: RoughObjective, start: Array, max_iter: int
) -> BatchResult:
    """Narrow a smoothing of the corner until few rows lie in it, then finish exactly on those.

    Ties, or a normal that is exactly 0, keep many rows on the margin. The smoothing then goes
    on narrowing until its effect, which is proportional to its width, is negligible.
    """
    loss, widths = objective.settings.loss, objective.settings.widths
    result = BatchResult(start, np.zeros(len(start), bool), 0)
    # Smoothing over m rows moves the margin past about sqrt(m k) of them; the band must hold those.
    few = band_size(start.shape[1]) ** 2 / (1.2 * start.shape[1])
    pilot = rough.block
    share = pilot.signs.shape[1] / len(objective.rows)
    counts = _count_smoothed(start, pilot) / share
    if counts.mean() > 4 * few:  # the subsample can go one step further by itself
        widths *= 0.35
        rough.slack = 0.2
        result.points = minimise_batch(rough, start, np.arange(len(start)), 4).points
        counts = _count_smoothed(result.points, pilot) / share
    widths *= np.clip(0.9 * few / (counts + 1), 0.3, 1)
    drifts = np.zeros_like(start)
    objective.slack = 0.15

    def advance(which: Array) -> None:
        objective.set_precision(which)
        stage = minimise_batch(objective, result.points[which], which, max_iter)
        result.points[which], result.converged[which] = stage.points, stage.converged
        result.n_iter += stage.n_iter
        counts[which] = objective.reduce(partial(_count_smoothed, stage.points), which)

    def narrow(which: Array, vanishing: Array) -> None:
        points, width = result.points[which], widths[which]
        factor = np.where(vanishing, 0.02, np.clip(0.8 * few / (counts[which] + 1), 0.1, 0.3))
        # A vanishing normal heads for w = 0 and b = +-1; the others keep their course.
        limits = points - width[:, None] * drifts[which]
        limits[vanishing] = np.round(points[vanishing])
        result.points[which] = limits + factor[:, None] * (points - limits)
        widths[which] *= factor
        advance(which)
        drifts[which] = (result.points[which] - points) / (widths[which] - width)[:, None]

    unsolved = np.arange(len(start))
    advance(unsolved)
    while len(unsolved):
        crowded = unsolved
        while len(
            crowded := crowded[(counts[crowded] > 1.4 * few) & (widths[crowded] > loss.final_width)]
        ):
            sizes = np.linalg.norm(result.points[crowded, :-1], axis=1)
            slopes = np.linalg.norm(drifts[crowded, :-1], axis=1)
            vanishing = (sizes < 1.1 * slopes * widths[crowded]) & (sizes < 0.05)
            narrow(crowded, vanishing & (not loss.regresses))
        ready = unsolved[widths[unsolved] > loss.final_width]
        if not len(ready):
            break
        finished = _finish(objective, result.points[ready], ready, max_iter)
        solved, unsolved = ready[finished.converged], ready[~finished.converged]
        result.points[solved], result.converged[solved] = finished.points[finished.converged], True
        if len(unsolved):
            narrow(unsolved, np.zeros(len(unsolved), bool))

    sizes = np.linalg.norm(result.points[:, :-1], axis=1)
    result.points[(widths <= loss.final_width) & (sizes <= 100 * widths), :-1] = 0
    return result


def _finish(
    objective: StreamedObjective, points: Array, which: Array, max_iter: int
) -> BatchResult:
    """Solve exactly on the band, with the other rows replaced by their means on each side.

    By Jensen's inequality that problem is a lower bound. A machine has converged if its full
    objective meets the bound, which happens when no replaced row crosses the margin.
    """
    objective.set_precision(which, exact=True)
    design, targets, weights = _condense(objective, points, which)
    result = _solve(objective.settings[which], design, targets, weights, points, max_iter)
    residuals = targets - (design @ result.points[:, :, None])[:, :, 0]
    bound = np.vecdot(weights, np.maximum(residuals, 0))
    full = objective.reduce(partial(_hinge_sums, result.points), which)
    result.converged &= full - bound <= 1e-12 * full
    return result


def _condense(
    objective: StreamedObjective, points: Array, which: Array
) -> tuple[Array, Array, Array]:
    """Each machine's signed design, targets and weights: four means, then the band's rows."""
    size = band_size(points.shape[1])
    nearest = objective.reduce(partial(_nearest, points, size), which, partial(_merge, size))
    limits = nearest.max(axis=2)
    pieces, pooled = objective.reduce(partial(_divide, points, limits), which)
    machines, near = (np.concatenate(part) for part in zip(*pieces, strict=True))
    order = np.argsort(machines, kind="stable")

    # Columns: the signed design, the target and the weight. Padding has no weight.
    pooled[:, :, :-1] /= np.where(pooled[:, :, -1:] > 0, pooled[:, :, -1:], 1)
    table = np.hstack([pooled, stack_by_machine(near[order], machines[order], len(which))])
    table[table[:, :, -1] == 0, -3:-1] = 1
    table[:, :, -3] = np.sign(table[:, :, -3])
    return table[:, :, :-2].copy(), table[:, :, -2].copy(), table[:, :, -1].copy()


def _solve(
    settings: Settings, design: Array, targets: Array, weights: Array, start: Array, max_iter: int
) -> BatchResult:
    costs = settings.cost * weights
    # z has mean 0, so a term linear in the residual acts on the offset alone.
    tilt = cast(Hinge, settings.loss).tilt(settings.splits.levels) * costs.sum(axis=1)
    return minimise_hinges(design, targets, costs, tilt, start, max_iter)


def _weights(block: Block) -> Array:
    return np.broadcast_to(1.0, block.signs.shape) if block.weights is None else block.weights


def _positions(points: Array, block: Block) -> Array:
    """How far the offset is above the value that would put each row on the margin."""
    positions = block.residuals(points)
    positions *= block.signs
    if block.weights is not None:
        positions[block.weights == 0] = np.inf
    return positions


def _count_smoothed(points: Array, block: Block) -> Array:
    residuals = block.residuals(points)
    inside = (
        np.abs(residuals, out=residuals) < block.settings.widths[:, None].astype(block.dtype) / 2
    )
    if block.weights is not None:
        inside &= block.weights > 0
    return np.bincount(pairs_where(inside)[0], minlength=len(points))


def _nearest(points: Array, size: int, block: Block) -> Array:
    """The distances to the nearest rows on either side of the margin, (2, machines, size)."""
    positions = _positions(points, block)
    positions.sort(axis=1)
    middles = np.array([np.searchsorted(row, 0.0) for row in positions])[:, None]
    steps = np.arange(size)
    places = np.stack([middles - 1 - steps, middles + steps])
    found = np.abs(positions[np.arange(len(points))[:, None], places % positions.shape[1]])
    return np.where((places >= 0) & (places < positions.shape[1]), found, np.inf)


def _merge(size: int, first: Array, second: Array) -> Array:
    return np.sort(np.concatenate([first, second], axis=2), axis=2)[:, :, :size]


def _divide(points: Array, limits: Array, block: Block) -> tuple[list[tuple[Array, Array]], Array]:
    """The rows inside the band, and weighted sums of the rest by label and side."""
    positions = _positions(points, block)
    inside = (positions > -limits[0, :, None]) & (positions < limits[1, :, None])
    upper, above = block.signs > 0, (positions > 0) > inside
    below = ~(above | inside)
    targets = np.broadcast_to(block.targets, inside.shape[1])

    machines, rows = pairs_where(inside)
    design = block.design(rows) * block.signs[machines, rows, None]
    near = np.column_stack([design, targets[rows], _weights(block)[machines, rows]])

    pooled, shares = np.empty((len(points), 4, near.shape[1])), positions
    for group, members in enumerate((below > upper, below & upper, above > upper, above & upper)):
        shares[:] = members if block.weights is None else block.weights * members
        sums = block.sums(shares)
        pooled[:, group, :-2], pooled[:, group, -2:] = sums, -sums[:, -1:]
        if block.columns.targets is not None:
            pooled[:, group, -2] = shares @ targets
    pooled[:, ::2, :-2] *= -1
    return [(machines, near)], pooled


def _hinge_sums(points: Array, block: Block) -> Array:
    excess = block.residuals(points)
    excess.clip(0.0, np.inf, out=excess)
    return excess.sum(axis=1) if block.weights is None else np.vecdot(block.weights, excess)
