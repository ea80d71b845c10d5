"""The graph of an Ising model, by l1-penalised pseudo-likelihood (after Cheng et al. 2014)."""

from dataclasses import replace

import numpy as np
from scipy.sparse import coo_array

from suffice.core.progress import track
from suffice.core.typing import Array
from suffice.data.sampling import stratified_folds
from suffice.numerics.families.pseudo import NodeRegressions
from suffice.numerics.solvers.proximal import proximal_gradient, soft_threshold
from suffice.selection.cross_validation import N_FOLDS

_PATH = 0.75 ** np.arange(1, 25)
# The search gives up this far below the best log pseudo-likelihood: some dozens of false terms.
# A plateau is no reason to stop, since correlated terms enter late.
_CLEAR_LOSS = 30
_MAX_NEWTON_STEPS = 50
# The slack in the optimality conditions, as a share of the penalty.
_PATH_SLACK, _FINAL_SLACK = 0.05, 1e-4


class LassoPath:
    """Minimisers of ``-log PL / n + penalty * |coefficients|``, each started from the last.

    The intercepts of the main effects are not penalised.
    """

    def __init__(self, regressions: NodeRegressions) -> None:
        self.regressions = replace(
            regressions, weights=regressions.weights / regressions.weights.sum()
        )
        n_nodes, q = len(regressions.columns), regressions.design.shape[1]
        self.coefficients = np.zeros((n_nodes + len(regressions.edges), q))
        self.penalised = np.ones(self.coefficients.shape, dtype=bool)
        self.penalised[:n_nodes, 0] = False
        self._gradient = np.zeros_like(self.coefficients)
        self.converged = True

    def largest_penalty(self) -> float:
        """The least penalty at which nothing is selected. Call it before any other fit."""
        self.solve(1e3, slack=1e-9)
        return float(np.abs(self._gradient[self.penalised]).max())

    def solve(self, penalty: float, slack: float = _FINAL_SLACK) -> Array:
        """Proximal Newton steps on the coefficients that are non-zero or want to be."""
        l1_weights, tolerance = penalty * self.penalised, slack * penalty
        point, value = self.coefficients, self.regressions.value(self.coefficients)
        self.converged = False
        for _ in range(_MAX_NEWTON_STEPS):
            working = self.support(point) | (np.abs(self._gradient) >= l1_weights)
            self._gradient, nodes = self.regressions.derivatives(point, working)
            violation = np.abs(
                np.where(
                    point,
                    self._gradient - l1_weights * np.sign(point),
                    soft_threshold(self._gradient, l1_weights),
                )
            )
            if violation.max() < tolerance:
                self.converged = True
                break
            step = np.zeros_like(point)
            step[working] = _newton_step(
                point, self._gradient, nodes, working, l1_weights, tolerance / 3
            )
            objective = value - np.vdot(l1_weights, np.abs(point))
            for length in 0.5 ** np.arange(30):
                trial = point + length * step
                value = self.regressions.value(trial)
                if value - np.vdot(l1_weights, np.abs(trial)) >= objective - 1e-12:
                    break
            point = trial
        self.coefficients, self._nodes, self._working = point, nodes, working
        return point

    def support(self, coefficients: Array) -> Array:
        """The non-zero coefficients, and those of the main effects under them.

        Calling a column's other value 1 moves its interactions into main effects, so a model
        without those would depend on the coding.
        """
        support = (coefficients != 0) | ~self.penalised
        edges, functions = np.nonzero(support[len(self.regressions.columns) :])
        support[self.regressions.edges[edges].T, functions] = True
        return support

    def refitted(self) -> Array:
        """The last fit after one Newton step, with no penalty, on its support."""
        point, working = self.coefficients.copy(), self._working
        l1_weights = np.where(self.support(point), 0.0, np.inf)
        tolerance = _PATH_SLACK * np.abs(self._gradient).max()
        point[working] += _newton_step(
            point, self._gradient, self._nodes, working, l1_weights, tolerance
        )
        return point


def sparse_coefficients(
    regressions: NodeRegressions,
    penalty: float | None,
    most: int,
    clusters: Array | None,
    rng: np.random.Generator,
) -> tuple[LassoPath, float]:
    """The fit at the penalty given or, if None, cross-validated; and that penalty.

    Cross-validation stops short of graphs whose refit has over ``most`` coefficients.
    """
    path = LassoPath(regressions)
    penalties = path.largest_penalty() * _PATH
    if penalty is None:
        folds = stratified_folds(
            np.zeros(len(regressions.weights)), N_FOLDS, clusters=clusters, rng=rng
        )
        penalty = _cross_validate(regressions, penalties, most, folds)
    for larger in penalties[penalties > penalty]:
        path.solve(larger, _PATH_SLACK)
    path.solve(penalty)
    return path, penalty


def _cross_validate(
    regressions: NodeRegressions, penalties: Array, most: int, folds: Array
) -> float:
    """The penalty whose selection, once refitted, has the best held-out pseudo-likelihood.

    Scoring the shrunken fit instead would buy less shrinkage with hundreds of false edges.
    """
    held_out = [folds == fold for fold in np.unique(folds)]
    paths = [LassoPath(regressions.subset(~mask)) for mask in held_out]
    tests = [regressions.subset(mask) for mask in held_out]
    scores: list[float] = []
    for penalty in track(penalties, "Choosing the penalty"):
        size = max(_refit_size(path.solve(penalty, _PATH_SLACK)) for path in paths)
        if scores and size > most:
            break
        scores.append(
            sum(own.value(path.refitted()) for own, path in zip(tests, paths, strict=True))
        )
        if scores[-1] < max(scores) - _CLEAR_LOSS:
            break
    return float(penalties[np.argmax(scores)])


def _refit_size(coefficients: Array) -> int:
    """The number of coefficients in the full-rank model on the terms selected."""
    slopes = coefficients[:, 1:]
    return int(np.sum(coefficients.any(axis=1)) + np.sum(slopes.any(axis=1)) * slopes.shape[1])


def _newton_step(
    point: Array,
    gradient: Array,
    nodes: list[tuple[Array, Array]],
    working: Array,
    l1_weights: Array,
    tolerance: float,
) -> Array:
    """The step in the working coefficients that is best for the quadratic expansion."""
    place = np.cumsum(working) - 1
    rows = np.concatenate([place[own].repeat(len(own)) for own, _ in nodes])
    columns = np.concatenate([np.tile(place[own], len(own)) for own, _ in nodes])
    curvature = coo_array(
        (np.concatenate([matrix.ravel() for _, matrix in nodes]), (rows, columns))
    ).tocsr()
    # In these units every coefficient has curvature 1, which keeps rare columns from stalling.
    unit = 1 / np.sqrt(curvature.diagonal() + 1e-8)
    start, score = point[working] / unit, gradient[working] * unit
    thresholds = l1_weights[working] * unit

    def smooth(scaled: Array) -> tuple[float, Array]:
        move = scaled - start
        change = unit * (curvature @ (unit * move))
        return move @ (change / 2 - score), change - score

    result = proximal_gradient(
        smooth,
        lambda values, step: soft_threshold(values, step * thresholds),
        start,
        tol=tolerance * unit.min(),
    )
    return result.point * unit - point[working]
