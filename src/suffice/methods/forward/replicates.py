"""Bootstrap replicates of a Gaussian-process fit without refitting, from its influence function."""

from dataclasses import dataclass

import numpy as np

from suffice.core.typing import Array
from suffice.methods.forward.index_model import Round
from suffice.methods.forward.starts import indicators, leading, moment_matrices

_NUDGE = 1e-5


def influence(fit: Round) -> Array:
    """How far each row moves the basis, of shape (n, p, d).

    This is the sandwich form: it stays right where the likelihood is only a working one.
    """
    model = fit.model
    free = [fit.free_columns(which) for which in range(len(fit.surfaces))]
    # The Newton weights are chosen for safe steps. Inference needs the true curvature.
    roots = fit.surfaces[0].roots[:, :, None]
    moves = free[0] / roots
    score = model.law.terms(model.location, model.log_scale).score
    bends = np.empty_like(moves)
    for column in range(moves.shape[2]):
        nudged = model.law.terms(model.location + _NUDGE * moves[:, :, column], model.log_scale)
        bends[:, :, column] = (score - nudged.score) / _NUDGE
    correction = np.tensordot(moves, bends - free[0] * roots, axes=([0, 1], [0, 1]))
    # With very heavy tails the observed curvature can be near 0 by chance.
    shares, axes = np.linalg.eigh(fit.factor @ (correction + correction.T) / 2 @ fit.factor.T)
    root = axes.T @ fit.factor / np.sqrt(np.maximum(1 + shares, 0.15))[:, None]

    scores = np.zeros(moves.shape[1:])
    for surface, columns in zip(fit.surfaces, free, strict=True):
        leverage = surface.leverage + np.sum((columns @ fit.factor.T) ** 2, axis=2)
        residuals = surface.score / surface.roots / np.maximum(1 - leverage, 0.3)
        scores += np.einsum("kn,knq->nq", residuals, columns)
    steps = (scores @ root.T @ root).reshape(len(scores), model.dimension, -1)
    return fit.complement @ steps.mT


def ordering(indices: Array, codes: Array) -> Array:
    """The map from (n, d) indices to uncorrelated unit scores, most tied to the slices first."""
    centred = indices - indices.mean(axis=0)
    values, vectors = np.linalg.eigh(centred.T @ centred / len(centred))
    whitener = vectors / np.sqrt(np.maximum(values, 1e-12 * values[-1]))
    if len(values) == 1:
        return whitener
    first, second = moment_matrices(centred @ whitener, indicators(codes))
    return whitener @ leading(first + 0.25 * second)


@dataclass(frozen=True)
class Replicator:
    """Called with the row numbers of a resample, gives the (d, p) components that it would.

    ``positions`` are the input rows that the fit used, and ``X``, ``codes`` and ``influence``
    follow them. ``influence`` is (rows, p, d), in the units of ``components.T``.
    """

    components: Array
    positions: Array
    X: Array
    codes: Array
    influence: Array

    def __call__(self, rows: Array) -> Array:
        counts = np.bincount(rows, minlength=self.positions.max() + 1)[self.positions]
        directions = self.components.T + np.tensordot(counts - 1.0, self.influence, axes=1)
        drawn = np.repeat(np.arange(len(counts)), counts)
        indices = (self.X @ directions)[drawn]
        turn = ordering(indices, self.codes[drawn])
        return (directions @ (turn * np.where(np.diag(turn) < 0, -1, 1))).T
