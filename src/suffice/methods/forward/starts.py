"""Starting directions for a forward fit, from inverse moments, local gradients and residuals."""

import numpy as np

from suffice.core.typing import Array
from suffice.methods.forward.index_model import IndexModel
from suffice.methods.forward.local import LocalFit, LocalRegression
from suffice.methods.forward.surface import even_rows

_ANCHORS = 150
_WAVE_ROWS = 500
_LOCAL_ROWS = 1000
_LOCAL_COLUMNS = 50
_LOCAL_DIMENSIONS = 3


def leading(matrix: Array) -> Array:
    """Eigenvectors, the largest eigenvalue's first."""
    return np.linalg.eigh(matrix)[1][:, ::-1]


def indicators(codes: Array) -> Array:
    """A column for each code that occurs."""
    return 1.0 * (codes[:, None] == np.unique(codes))


def moment_matrices(Z: Array, targets: Array) -> tuple[Array, Array]:
    """Candidate matrices from the covariances of (n, q) targets with z and with z z'.

    With slice indicators as targets these are SIR and SAVE; with y, least squares and pHd.
    """
    targets = targets - targets.mean(axis=0)
    targets = targets / np.sqrt(len(Z) * np.sum(targets**2, axis=0) + 1e-100)
    first = Z.T @ targets
    second = np.array([(Z.T * target) @ Z for target in targets.T])
    return first @ first.T, np.sum(second @ second, axis=0)


class Starts:
    """Bases that need no fitted link, from slice codes and, for an ordered y, its normal scores."""

    def __init__(self, Z: Array, codes: Array, scores: Array | None) -> None:
        n, p = Z.shape
        targets = indicators(codes)
        first, second = moment_matrices(Z, targets)
        self.ordered = {
            "SIR": leading(first),
            "DR": leading(second + first @ first + np.trace(first) * first),
        }
        if scores is not None:
            targets = np.column_stack([scores, 0.7 * np.abs(scores)])
            first, second = moment_matrices(Z, targets)
            self.ordered["PIR and pHd"] = leading(first + 0.2 * second)
        self.local: list[LocalFit] = []
        if p <= _LOCAL_COLUMNS:
            rows = even_rows(n, _LOCAL_ROWS)
            local = LocalRegression(Z[rows], targets[rows], even_rows(len(rows), _ANCHORS))
            self.local = local.path(1, min(_LOCAL_DIMENSIONS, p), mave=True, max_iter=5, tol=0.02)

    def at(self, dimension: int) -> dict[str, Array]:
        """Each method's basis of this dimension, by name."""
        bases = {name: vectors[:, :dimension] for name, vectors in self.ordered.items()}
        if dimension <= len(self.local):
            bases["MAVE"] = self.local[dimension - 1].basis
        return bases


def residual_directions(Z: Array, model: IndexModel) -> list[Array]:
    """Unit directions outside the model's along which its residuals still show a pattern."""
    law, indices = model.law, Z @ model.basis
    complement = np.linalg.qr(model.basis, mode="complete")[0][:, model.dimension :]
    terms = law.terms(model.location, model.log_scale)
    others = Z @ complement
    if law.has_scale:
        location = (terms.score * np.exp(model.log_scale)).T
        scale = law.scale_terms(model.location, model.log_scale, np.zeros(len(Z)))[0]
        groups = [location, np.minimum(scale, 4)[:, None]]
    else:
        groups = [terms.score.T]
    bounded = np.tanh(indices / 1.5)
    directions = []
    for residuals in groups:
        first, second = moment_matrices(others, residuals)
        for factor in np.hstack([bounded, bounded**2 - 0.25]).T:
            mixed = residuals * factor[:, None]
            mixed = others.T @ (mixed / np.sqrt(len(Z) * np.sum(mixed**2, axis=0) + 1e-100))
            first += mixed @ mixed.T
        directions += [complement @ leading(matrix)[:, :1] for matrix in (first, second)]
    return directions


def strongest_wave(Z: Array, residuals: Array) -> Array | None:
    """The frequency w at which ``sum(r exp(i w'z))`` peaks, if that is high and stands out.

    A link that oscillates has no low moments, and local fits in all p dimensions blur it.
    """
    rows = even_rows(len(Z), _WAVE_ROWS)
    Z, residuals = Z[rows].astype(np.float32), residuals[rows] - residuals[rows].mean()
    residuals = (residuals / (np.linalg.norm(residuals) + 1e-100)).astype(np.float32)
    units = Z / (np.linalg.norm(Z, axis=1, keepdims=True) + np.float32(1e-9))
    waves = np.vstack([2 * units, 3.5 * units])
    columns = np.column_stack([residuals, residuals[:, None] * Z])
    for survivors in (1000, 400, 200, 100, 50, 20, 20, 20, 20, 20):
        phases = waves @ Z.T
        sums = np.cos(phases) @ columns + np.complex64(1j) * (np.sin(phases) @ columns)
        best = np.argsort(-np.abs(sums[:, 0]))[:survivors]
        # Newton's step for the logarithm of a peak, whose curvature is 1 in whitened data.
        steps = -(sums[best, 1:] / (sums[best, :1] + np.float32(1e-9))).imag
        waves = waves[best] + steps / np.maximum(np.linalg.norm(steps, axis=1, keepdims=True), 1)
    stands_out = np.abs(sums[best[0], 0]) ** 2 > 6 + 1.5 * Z.shape[1]
    return waves[0].astype(float) if stands_out and np.linalg.norm(waves[0]) > 1.5 else None
