"""Solving every machine of a principal SVM together, in the primal."""

from dataclasses import dataclass, replace

import numpy as np

from suffice.core.typing import Array
from suffice.data.problem import Pilot, Problem, pilot_size
from suffice.data.slicing import Response
from suffice.methods.svm import exact
from suffice.methods.svm.blocks import Block, Columns, Frame, Settings
from suffice.methods.svm.objective import Objective, RoughObjective, StreamedObjective
from suffice.methods.svm.splits import Splits
from suffice.numerics.losses import LeastSquares, Loss
from suffice.numerics.solvers.newton import BatchResult, minimise_batch

_PILOT_ERROR = 0.08
_CLASSES_PER_TILE = 4
_STEPS_IN_SINGLE = 15


@dataclass(frozen=True)
class Machines:
    """One machine for each split: minimise w'w + cost * mean(loss) over (w, b)."""

    problem: Problem
    splits: Splits
    loss: Loss
    cost: float

    def solve(self, tol: float = 1e-7, max_iter: int = 200) -> BatchResult:
        """The points (w, b), in whitened coordinates."""
        problem = self.problem
        # A high cost magnifies a small error in w into a large gradient.
        tol *= min(max(10 / self.cost, 1e-3), 1)
        if isinstance(self.loss, LeastSquares):
            return BatchResult(self._least_squares(), np.ones(len(self.splits), bool), 1)
        pairs = problem.response.cuts is None and problem.response.events is None
        if len(self.splits) > 70 and pairs and problem.rows.in_memory:
            return self._solve_in_tiles(tol, max_iter)
        return self._solve_on(None, tol, max_iter)

    def block(self, pilot: Pilot, width: float = 0.01, rough: bool = False) -> Block:
        """The machines on some whitened rows, with the loss smoothed over ``width``."""
        widths = np.full(len(self.splits), width)
        settings = Settings(self.splits, self.loss, self.cost / self.problem.n, widths)
        dtype = np.float32 if rough and settings.bear_single else float
        return Block(settings, pilot.Z, self.columns(pilot.response, pilot.weights), dtype)

    def columns(self, response: Response, weights: Array | None) -> Columns:
        """What the objective needs of these rows besides x."""
        targets = None
        if self.loss.regresses:
            y, all_weights = self.problem.response.values, self.problem.weights
            mean = np.average(y, weights=all_weights)
            spread = np.sqrt(np.average((y - mean) ** 2, weights=all_weights))
            targets = (response.values - mean) / spread
        return Columns(response.codes, weights, targets)

    def _solve_on(self, slices: Array | None, tol: float, max_iter: int) -> BatchResult:
        """Solve on all rows, or on those of the slices marked, if the others have no weight."""
        problem, pilot = self.problem, self.problem.pilot
        rows, response, weights = problem.rows, problem.response, problem.weights
        whole = len(pilot.Z) == len(rows)
        if slices is not None:
            keep = slices[response.codes]
            rows, response = rows.subset(keep), response.take(keep)
            weights = None if weights is None else weights[keep]
            whole = whole or len(rows) <= pilot_size(*rows.shape)
            keep = slices[pilot.response.codes]
            if whole:
                pilot = Pilot(rows.map(problem.whitening), response, weights)
            else:
                mass = None if pilot.weights is None else pilot.weights[keep]
                pilot = Pilot(pilot.Z[keep], pilot.response.take(keep), mass)

        piecewise = self.loss.piecewise_linear
        width, start = 1.0 if piecewise else 0.1, self._start()
        everyone = np.arange(len(start))
        if whole and not piecewise:
            return _minimise(Objective(self.block(pilot, width), tol), start, max_iter)
        if whole and len(pilot.Z) <= 4 * exact.band_size(start.shape[1]):
            return exact.solve_block(self.block(pilot, width), start, max_iter)

        block = self.block(pilot, width, rough=True)
        rough = RoughObjective(block, tol, problem.whitening)
        rough.slack = _PILOT_ERROR / width
        start = minimise_batch(rough, start, everyone, 10).points
        frame = Frame.of(problem.whitening, np.sqrt(problem.moments.covariance.diagonal()))
        objective = StreamedObjective(block, tol, rows, self.columns(response, weights), frame)
        if piecewise:
            return exact.solve_many_rows(objective, rough, start, max_iter)
        # Changing precision can cost a pass, which is dear where rows must be loaded for it.
        objective.set_precision(everyone, exact=max_iter == 1 or not rows.in_memory)
        if not objective.single:
            return _minimise(objective, start, max_iter)
        near = minimise_batch(objective, start, everyone, min(max_iter - 1, _STEPS_IN_SINGLE))
        objective.set_precision(everyone, exact=True)
        return minimise_batch(objective, near, everyone, max_iter)

    def _solve_in_tiles(self, tol: float, max_iter: int) -> BatchResult:
        """With many classes, solve a few pairs at a time, on the rows of their classes alone."""
        n_slices = self.problem.response.n_slices
        first, second = np.array(np.triu_indices(n_slices, 1)) // _CLASSES_PER_TILE
        tiles = first * n_slices + second
        result = BatchResult(self._start(), np.zeros(len(tiles), bool), 0)
        for tile in np.unique(tiles):
            which = np.flatnonzero(tiles == tile)
            part = replace(self, splits=self.splits[which])
            slices = part.splits.masses(self.problem.shares).sum(axis=0) > 0
            solved = part._solve_on(slices, tol, max_iter)
            result.points[which], result.converged[which] = solved.points, solved.converged
            result.n_iter = max(result.n_iter, solved.n_iter)
        return result

    def _start(self) -> Array:
        """Nearly the least-squares solution, from the slice means alone."""
        problem = self.problem
        start = np.zeros((len(self.splits), problem.rank + 1))
        if self.loss.regresses:
            return start
        masses = self.splits.masses(problem.shares)
        totals = masses.sum(axis=1, keepdims=True)
        balance = np.vecdot(masses, self.splits.signs)[:, None] / totals
        covariances = (masses * (self.splits.signs - balance)) @ problem.slice_means
        variances = problem.whitening.covariance.diagonal()
        start[:, :-1] = covariances / (2 / self.cost + totals * variances)
        centres = masses @ problem.slice_means / totals
        start[:, -1] = np.vecdot(start[:, :-1], centres) - balance[:, 0]
        return start

    def _least_squares(self) -> Array:
        """The closed form, which needs only each slice's moments."""
        problem, rank = self.problem, self.problem.rank
        means = np.column_stack([problem.slice_means, -np.ones(len(problem.shares))])
        squares = means[:, :, None] * means[:, None, :]
        squares[:, :rank, :rank] += problem.slice_covariances
        masses = self.splits.masses(problem.shares)
        hessians = np.tensordot(masses, squares, 1)
        hessians[:, :rank, :rank] += 2 / self.cost * np.eye(rank)
        pulls = (masses * self.splits.signs) @ means
        return np.linalg.solve(hessians, pulls[:, :, None])[:, :, 0]


def _minimise(objective: Objective, start: Array, max_iter: int) -> BatchResult:
    """Newton's method, with any smoothing narrowed until the solution stops moving."""
    which, widths = np.arange(len(start)), objective.settings.widths
    final_width = objective.settings.loss.final_width
    strictness = 1e-3 if objective.cheap_hessians else 1
    result = minimise_batch(objective, start, which, max_iter)
    while final_width and len(which) and widths[which[0]] > 1.5 * final_width:
        widths[which] /= 10
        stage = minimise_batch(objective, result.points[which], which, max_iter)
        result.n_iter += stage.n_iter
        # Once the width is negligible, a stage that rounding defeats is no loss.
        usable = stage.converged | (widths[which] > 2e-8)
        which, points = which[usable], stage.points[usable]
        moves = np.linalg.norm(points - result.points[which], axis=1)
        result.points[which], result.converged[which] = points, stage.converged[usable]
        which = which[moves > objective.tolerances(points, which) * strictness]
    return result
