"""Bootstrap replicates of a Gaussian-process fit without refitting, from its influence function."""

from dataclasses import dataclass

import numpy as np

from suffice.core.typing import Array
from suffice.methods.forward.fitting import Round
from suffice.methods.forward.index_model import IndexModel
from suffice.methods.forward.likelihoods import Classes
from suffice.methods.forward.starts import indicators, leading, moment_matrices

_NUDGE = 1e-5


def influence(fit: Round) -> Array:
    """How far each row moves the basis, of shape (n, p, d).

    This is the sandwich form: it stays right where the likelihood is only a working one.
    """
    model = fit.model
    if not len(fit.information):
        return np.zeros((len(model.log_scale), *model.basis.shape))
    free = np.concatenate([fit.free_columns(which) for which in range(len(fit.surfaces))])
    roots = np.concatenate([surface.roots for surface in fit.surfaces])[:, :, None]
    leverage = np.concatenate([surface.leverage for surface in fit.surfaces])
    leverage = leverage + np.sum((free @ fit.factor.T) ** 2, axis=2)

    # The Newton weights are chosen for safe steps. Inference needs the true curvature.
    moves = free / roots
    scores = _scores(model, np.zeros(leverage.shape))
    nudged = np.stack([_scores(model, _NUDGE * move) for move in np.moveaxis(moves, 2, 0)], axis=2)
    bends = (scores[:, :, None] - nudged) / _NUDGE
    correction = np.tensordot(moves, bends - free * roots, axes=([0, 1], [0, 1]))
    shares, axes = np.linalg.eigh(fit.factor @ (correction + correction.T) / 2 @ fit.factor.T)
    # With very heavy tails the observed curvature can be near 0 by chance.
    root = axes.T @ fit.factor / np.sqrt(np.maximum(1 + shares, 0.15))[:, None]

    pulls = np.einsum("kn,knq->nq", scores / np.maximum(1 - leverage, 0.3), moves)
    pulls = pulls @ root.T
    if isinstance(model.law, Classes):
        pulls = _topped_up(pulls)
    steps = (pulls @ root).reshape(len(pulls), model.dimension, -1)
    return fit.complement @ steps.mT


def _topped_up(pulls: Array) -> Array:
    """Add noise to whitened pulls wherever their variance is well below the posterior's 1.

    Separated classes have no residuals, so the sandwich alone would claim near certainty.
    """
    variances, axes = np.linalg.eigh(pulls.T @ pulls)
    shortfall = (axes * np.sqrt(np.maximum(0.8 - variances, 0) / len(pulls))) @ axes.T
    noise = np.random.default_rng(0).standard_normal(pulls.shape)
    return pulls + (noise - noise.mean(axis=0)) @ shortfall


def _scores(model: IndexModel, change: Array) -> Array:
    """The scores of the location surfaces, then of a varying scale, after they change."""
    k = len(model.location)
    location, log_scale = model.location + change[:k], model.log_scale + change[k:].sum(axis=0)
    scores = model.law.terms(location, log_scale).score
    if model.scale_prior is None:
        return scores
    scale = model.law.scale_terms(location, log_scale, np.zeros_like(log_scale))[0]
    return np.vstack([scores, scale])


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
