"""Bootstrap replicates of a forward fit without refitting, from its influence function."""

from dataclasses import dataclass

import numpy as np

from suffice.core.typing import Array
from suffice.methods.forward.model.columns import unit_targets
from suffice.methods.forward.model.likelihoods.base import NUDGE
from suffice.methods.forward.model.likelihoods.classes import Classes
from suffice.methods.forward.model.link import Surface, curvature
from suffice.methods.forward.model.starts import leading
from suffice.methods.forward.model.state import Model
from suffice.methods.forward.model.step import Round, place_knots
from suffice.numerics.inducing import inverse_factor


def influence(model: Model) -> Array:
    """How far each row moves the basis, of shape (n, rank, d).

    This is the sandwich form: it stays right where the likelihood is only a working one. It leaves
    out the prior, so its sum over the rows is the step that undoes the prior's shrinkage.
    """
    fit = Round(model, place_knots(model))
    model, d, n = fit.model, model.dimension, len(model.weights)
    complement = np.linalg.qr(model.basis, mode="complete")[0][:, d:]
    if not complement.size:
        return np.zeros((n, *model.basis.shape))
    others = model.prior.indices(complement)
    scale = (fit.laplace.turn * fit.laplace.scales) @ fit.laplace.turn.T
    precision = np.kron(scale, complement.T @ (fit.laplace.precisions * complement))
    expected, observed = precision.copy(), np.zeros_like(precision)
    moves, leverage = {}, {}
    for which, surface in fit.surfaces.items():
        moves[which], leverage[which] = _free_moves(surface, fit.rooted[which], others)
        flat = moves[which].reshape(len(precision), -1)
        expected += (flat * surface.weights.ravel()) @ flat.T

    # The Newton weights are chosen for safe steps. Inference needs the true curvature.
    scores = _scores(model, list(moves), {})
    for which, own in moves.items():
        if own.shape[1] > 1:
            weights = fit.surfaces[which].weights
            bends = np.array([curvature(weights, move) for move in own])
            observed += own.reshape(len(own), -1) @ bends.reshape(len(own), -1).T
            continue
        for other, nudged in _scores(model, list(moves), {which: NUDGE}).items():
            observed += (own[:, 0] * (scores[other] - nudged) / NUDGE) @ moves[other][:, 0].T
    factor = inverse_factor(expected)
    shares, axes = np.linalg.eigh(factor @ (observed + observed.T) / 2 @ factor.T)
    # With very heavy tails the observed curvature can be near 0 by chance.
    root = axes.T @ factor / np.sqrt(np.maximum(shares, 0.15))[:, None]

    pulls = np.zeros((len(root), n))
    for which, own in moves.items():
        spread = np.tensordot(factor, own, 1)
        fitted = leverage[which] + np.sum(spread**2, axis=0) * fit.surfaces[which].weights
        pulls += np.einsum("kn,qkn->qn", scores[which] / np.sqrt(np.maximum(1 - fitted, 0.1)), own)
    pulls = pulls.T @ root.T
    if isinstance(model.likelihood, Classes):
        pulls = _topped_up(pulls)
    return complement @ (pulls @ root).reshape(n, d, -1).mT


def _free_moves(surface: Surface, rooted: Array, others: Array) -> tuple[Array, Array]:
    """The (q, k, n) derivatives of a link in the directions, less what refitting it would absorb.

    With them comes the link's own (k, n) leverage.
    """
    features, roots = surface.root @ surface.features, np.sqrt(surface.weights)
    moves, leverage = [], []
    for gradients, root in zip(rooted, roots, strict=True):
        weighted = features * root
        gram = weighted @ weighted.T
        hat_root = inverse_factor(gram + np.diag(1 + 1e-12 * gram.diagonal())) @ weighted
        columns = (gradients[:, None] * others).reshape(-1, len(root))
        moves.append((columns - (columns @ hat_root.T) @ hat_root) / root)
        leverage.append(np.sum(hat_root**2, axis=0))
    return np.stack(moves, axis=1), np.array(leverage)


def _scores(model: Model, varying: list[int], nudges: dict[int, float]) -> dict[int, Array]:
    values = [each + nudges.get(which, 0.0) for which, each in enumerate(model.values)]
    return {which: model.likelihood.terms(values, which).score * model.weights for which in varying}


def _topped_up(pulls: Array) -> Array:
    """Add noise to whitened pulls wherever their variance is well below the posterior's 1.

    Separated classes have no residuals, so the sandwich alone would claim near certainty.
    """
    variances, axes = np.linalg.eigh(pulls.T @ pulls)
    shortfall = (axes * np.sqrt(np.maximum(0.8 - variances, 0) / len(pulls))) @ axes.T
    noise = np.random.default_rng(0).standard_normal(pulls.shape)
    return pulls + (noise - noise.mean(axis=0)) @ shortfall


def ordering(indices: Array, codes: Array, weights: Array) -> Array:
    """The map from (n, d) indices to uncorrelated unit scores, most tied to the slices first."""
    shares = weights / weights.sum()
    centred = indices - shares @ indices
    values, vectors = np.linalg.eigh((centred.T * shares) @ centred)
    whitener = vectors / np.sqrt(np.maximum(values, 1e-12 * values[-1]))
    if len(values) == 1:
        return whitener
    scores, targets = (
        centred @ whitener,
        unit_targets(1.0 * (np.unique(codes)[:, None] == codes), weights),
    )
    means = targets @ scores
    spreads = np.tensordot(targets, scores[:, :, None] * scores[:, None], 1)
    return whitener @ leading(means.T @ means + 0.25 * np.sum(spreads @ spreads, axis=0))


@dataclass(frozen=True)
class Replicator:
    """Called with the row numbers of a resample, gives the (d, p) components that it would.

    ``positions`` are the input rows that the fit held, and ``X``, ``codes``, ``weights`` and
    ``influence`` follow them. ``influence`` is (rows, p, d), in the units of ``components.T``.
    ``unselected`` are the components when no prior selects or shrinks them: the replicates
    spread about those.
    """

    unselected: Array
    positions: Array
    X: Array
    codes: Array
    weights: Array
    influence: Array

    def __call__(self, rows: Array) -> Array:
        counts = np.bincount(rows, minlength=self.positions.max() + 1)[self.positions]
        directions = self.unselected.T + np.tensordot(counts - 1.0, self.influence, axes=1)
        drawn = counts > 0
        indices, weights = (self.X @ directions)[drawn], (counts * self.weights)[drawn]
        turn = ordering(indices, self.codes[drawn], weights)
        return (directions @ (turn * np.where(np.diag(turn) < 0, -1, 1))).T
