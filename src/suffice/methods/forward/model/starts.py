"""Directions to start from: moments of residuals, local gradients and a periodogram."""

from typing import NamedTuple

import numpy as np
from scipy.linalg import eigh

from suffice.core.typing import Array
from suffice.data.sampling import subsample
from suffice.methods.forward.local import LocalRegression
from suffice.methods.forward.model.columns import unit_targets
from suffice.methods.forward.model.priors import DirectionPrior
from suffice.methods.forward.model.sample import Sample
from suffice.methods.forward.model.state import Model
from suffice.selection.chi_square import chi_square_mixture

LOCAL_COORDINATES = 30
_LOCAL_ROWS = 500
_ANCHORS = 100
_FEW_COORDINATES = 100
_FEW_TARGETS = 4
_MANY_TARGETS = 10


class Direction(NamedTuple):
    """A direction in a prior's coordinates. Noise alone would give a ``strength`` of about 1."""

    name: str
    vector: Array
    strength: float


def leading(matrix: Array) -> Array:
    """Eigenvectors, the largest eigenvalue's first."""
    return np.linalg.eigh(matrix)[1][:, ::-1]


def residuals(model: Model) -> dict[str, Array]:
    """The (q, n) scores of a model: those of its log scale, and those of its other parameters."""
    groups: dict[str, list[Array]] = {}
    leverage = model.leverage + np.zeros((model.likelihood.parameters[-1].response + 1, 1))
    for which, parameter in enumerate(model.likelihood.parameters):
        terms = model.likelihood.terms(model.values, which)
        score = terms.score
        if parameter.is_log_scale:
            groups.setdefault("spread", []).append(
                np.minimum(score + leverage[parameter.response], 4)
            )
        else:
            groups.setdefault("mean", []).append(
                model.likelihood.residuals(terms) if len(score) == 1 else score
            )
    return {name: np.vstack(group) for name, group in groups.items()}


class Moments:
    """Candidate matrices in a prior's coordinates, shrunk as ridge regression would have them."""

    def __init__(self, prior: DirectionPrior) -> None:
        n = len(prior.X.weights)
        self.prior, self.weights = prior, prior.X.weights
        ridge = prior.variances.sum() / n
        self.shrinkage = np.sqrt(prior.variances / (prior.variances + ridge))[:, None]
        self.size = prior.head.shape[1]

    def trends(self, targets: Array) -> Array:
        """A root of the matrix from the covariances of (q, n) targets with z. It is SIR's kind."""
        return self.prior.gather(unit_targets(targets, self.weights)) * self.shrinkage

    def bends(self, targets: Array) -> Array:
        """The matrix from their covariances with z z', in the leading coordinates: pHd's kind."""
        Z, shrinkage = self.prior.head, self.shrinkage[: self.size]
        most = _MANY_TARGETS if self.size <= _FEW_COORDINATES else 3
        if len(targets) > most:
            # Keep the combinations of many slices whose means differ most.
            trends = self.trends(targets)
            targets = leading(trends.T @ trends)[:, :most].T @ targets
        # Long rows would decide a fourth moment by themselves.
        targets = targets - (targets @ self.weights / self.weights.sum())[:, None]
        targets = unit_targets(targets / np.maximum(self.prior.reach / 2, 1), self.weights)
        targets = targets.astype(Z.dtype)
        shrinkage = shrinkage.astype(Z.dtype)
        hessians = [shrinkage * ((Z.T * target) @ Z) * shrinkage.T for target in targets]
        return np.sum([hessian @ hessian for hessian in hessians], axis=0) / len(targets)

    def direction(self, vectors: Array) -> Array:
        """From shrunken, perhaps leading, coordinates to the prior's."""
        full = np.zeros((self.prior.rank, vectors.shape[1]))
        full[: len(vectors)] = vectors
        return full * self.shrinkage


def residual_directions(model: Model, prior: DirectionPrior, basis: Array) -> list[Direction]:
    """Directions outside the basis along which the model's residuals still show a pattern."""
    moments, found = Moments(prior), []
    span = np.linalg.qr(basis / moments.shrinkage)[0]
    bounded = np.tanh(model.inputs() / 1.5)
    factors = np.vstack([np.ones(bounded.shape[1]), bounded, bounded**2 - 0.25])
    for name, targets in residuals(model).items():
        used = factors if len(targets) <= _FEW_TARGETS else factors[:1]
        root = moments.trends((targets[:, None] * used).reshape(-1, targets.shape[1]))
        root -= span @ (span.T @ root)
        left, values, _ = np.linalg.svd(root, full_matrices=False)
        edge = np.linalg.norm(moments.shrinkage) + np.sqrt(root.shape[1])
        found.append(
            Direction(f"trend in the {name}", moments.direction(left[:, :1]), values[0] / edge)
        )

        matrix, inside = moments.bends(targets), span[: moments.size]
        for _ in range(2):  # project both sides out of the span
            matrix = (matrix - inside @ (inside.T @ matrix)).T
        values, vectors = eigh(matrix, subset_by_index=[len(matrix) - 1] * 2)
        edge = (1 + len(targets) ** -0.5) * (np.linalg.norm(moments.shrinkage[: moments.size]) + 1)
        strength = np.sqrt(max(values[-1], 0)) / edge
        found.append(Direction(f"bend in the {name}", moments.direction(vectors[:, -1:]), strength))
    return sorted(found, key=lambda each: -each.strength)


def trend_p_value(null: Model) -> float:
    """The score test that no mean has a linear trend, in the shrunken coordinates.

    Its moments are those under random signs of the residuals, so it assumes no law for them.
    """
    moments, weights, p_values = Moments(null.prior), null.weights, []
    Z = null.prior.head * moments.shrinkage[: moments.size].T
    for target in residuals(null)["mean"][:_MANY_TARGETS]:
        scores = Z * (target - np.average(target, weights=weights))[:, None]
        covariance = (scores.T * weights) @ scores
        squares = (
            np.sum(covariance**2) - np.minimum(weights, weights**2) @ np.vecdot(scores, scores) ** 2
        )
        statistic = np.sum((weights @ scores) ** 2)
        p_values.append(chi_square_mixture(statistic, np.trace(covariance), squares)[2])
    return min(p_values) * len(p_values)


def fresh_bases(sample: Sample, prior: DirectionPrior, dimension: int) -> dict[str, Array]:
    """The bases of methods that need no fitted link, by name."""
    moments, slices, scores = Moments(prior), sample.slices, sample.scores
    root = moments.trends(slices)
    first, second = (
        root[: moments.size] @ root[: moments.size].T,
        moments.bends(slices) * len(slices),
    )
    bases = {
        "SIR": np.linalg.svd(root, full_matrices=False)[0],
        "DR": leading(second + (first @ first + np.trace(first) * first) / len(sample)),
    }
    targets = slices[:_MANY_TARGETS]
    if scores is not None:
        targets = np.vstack([scores, 0.7 * np.abs(scores)])
        root = moments.trends(targets)[: moments.size]
        bases["PIR and pHd"] = leading(root @ root.T + 0.4 * moments.bends(targets))
    bases = {name: moments.direction(basis[:, :dimension]) for name, basis in bases.items()}
    if prior.rank <= LOCAL_COORDINATES:
        bases["MAVE"] = _local_basis(prior, targets, dimension)
    return {name: basis for name, basis in bases.items() if basis.shape[1] == dimension}


def _local_basis(prior: DirectionPrior, targets: Array, dimension: int) -> Array:
    rows = subsample(targets.shape[1], _LOCAL_ROWS)
    Z = prior.leading(prior.rank, rows)
    local = LocalRegression(Z, targets.T[rows], subsample(len(rows), _ANCHORS))
    return local.path(dimension, dimension, mave=True, max_iter=5, tol=0.02)[0].basis


def strongest_wave(prior: DirectionPrior, residuals: Array) -> Array | None:
    """The frequency w at which ``sum(r exp(i w'z))`` peaks, if that is high and stands out.

    A link that oscillates has no low moments, and local fits in all p dimensions blur it.
    """
    rows = subsample(len(residuals), _LOCAL_ROWS)
    Z = prior.leading(LOCAL_COORDINATES, rows).astype(np.float32)
    residuals = unit_targets(residuals[None, rows], prior.X.weights[rows])[0].astype(np.float32)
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
    if not stands_out or np.linalg.norm(waves[0]) < 1.5:
        return None
    return np.pad(waves[0].astype(float), (0, prior.rank - Z.shape[1]))
