"""Integrate the directions out of the evidence, by Laplace's method.

Their information is close to the Kronecker product of a d x d matrix with X'X, which is diagonal
in the prior's coordinates. So the determinant and the inverse cost next to nothing.
"""

from collections.abc import Callable

import numpy as np

from suffice.core.typing import Array
from suffice.methods.forward.model.state import Model
from suffice.numerics.inducing import inverse_factor

_POWER_PRECISION = 4.0
_LOOSE = 0.05
_NARROWINGS = (1.0, 0.6, 0.3)


class Laplace:
    """The posterior of the basis, from each row's (d * d, n) information in its indices.

    The prior is normal, with a (d, d) scale that the evidence chooses. ``turn`` takes the basis to
    one in which that scale and the information are both diagonal, and the entries then have these
    ``variances``. A row's indices have the covariance ``blur`` times its ``exposure``.
    """

    def __init__(self, model: Model, information: Array) -> None:
        self.model, prior, basis = model, model.prior, model.basis
        d, weights = model.dimension, model.weights
        self.log_variances = np.log(prior.variances / prior.variances[0])[:, None]
        self.precisions = np.exp(-model.power * self.log_variances)
        whitener = inverse_factor(basis.T @ (self.precisions * basis))
        root = np.linalg.inv(whitener)
        # A move within the span changes nothing that the link cannot undo.
        self.free = free = np.maximum(1 - np.vecdot(basis, basis), 0)
        relief, self.scales = np.ones(len(weights)), np.full(d, free.sum() + 1)
        for _ in range(3):
            strengths, axes = np.linalg.eigh(root.T @ (information @ relief).reshape(d, d) @ root)
            strengths = np.maximum(strengths, 0)
            for _ in range(3):
                self.variances = 1 / (strengths + self.scales * self.precisions)
                self.scales = strengths * (free @ self.variances) + 1
            self.errors = root @ axes * np.sqrt(free @ self.variances)
            self.blur = self.errors @ self.errors.T
            # A row cannot be fitted more than once. Where a few rows hold most of the information
            # the Kronecker form overstates it, by an amount that random-matrix theory gives.
            self.determined = self.scales.sum() - d
            room = max(1 - self.determined / weights.sum(), 0.02)
            relief = 1 / (room + prior.reach * (self.blur.ravel() @ information) / weights)
        self.turn, self.ratios = whitener.T @ axes, strengths * self.variances
        self.exposure, self.rebate = prior.reach * relief, max(float(weights @ np.log(relief)), 0)

    def log_occam(self) -> float:
        """The log of the share of the prior that the data leave standing."""
        volume = (self.free @ np.log(np.maximum(1 - self.ratios, 1e-16))).sum() + self.rebate
        power = _POWER_PRECISION * (self.model.power - 1) ** 2
        laplace = self.model.prior.log_odds + (volume - self.determined - power) / 2
        return float(laplace - self._excess_loss())

    def _excess_loss(self) -> float:
        """What a variational bound takes off Laplace's evidence, where the directions are loose.

        Laplace's method supposes the log-likelihood to be quadratic over the errors that each row's
        indices may have. A link with a step, fitted to noise in many columns, is far from that.
        """
        model, d = self.model, self.model.dimension
        if np.trace(self.blur) < _LOOSE:
            return 0.0
        inputs, count, n = model.inputs(), self.free.sum() * d, len(model.weights)
        signs = 1 - 2 * (np.arange(n) >> np.arange(d)[:, None] & 1)
        errors = np.zeros_like(inputs)
        errors[:d] = self.errors @ signs * np.sqrt(self.exposure)
        fitted, best = model.likelihood.log_likelihood(model.values), np.inf
        for share in _NARROWINGS:
            shift = np.sqrt(share) * errors
            both = model.predicted(np.hstack([inputs + shift, inputs - shift]))
            moved = ([each[:, side] for each in both] for side in (slice(n), slice(n, None)))
            loss = (fitted - sum(map(model.likelihood.log_likelihood, moved)) / 2) @ model.weights
            # The loss that Laplace's method allows for, less the divergence that narrowing adds.
            allowed = share * self.determined + count * (np.log(share) + 1 - share)
            previous, best = best, min(best, loss - allowed / 2)
            if best <= 0 or best == previous:
                break
        return float(max(best, 0))

    def prior_slope(self, basis: Array) -> Array:
        """The prior's precision times a (rank, d) matrix."""
        return self.precisions * (basis @ ((self.turn * self.scales) @ self.turn.T))

    def preconditioner(self) -> Callable[[Array], Array]:
        """Multiplies a (rank, d) slope by the covariance of moves at right angles to the basis."""
        basis, variances = self.model.basis, self.variances.T[:, :, None]
        back, spread = np.linalg.inv(self.turn), variances * basis
        inside = np.linalg.solve(basis.T @ spread, spread.mT)

        def precondition(slope: Array) -> Array:
            turned = (slope @ back.T).T[:, :, None]
            return (variances * turned - spread @ (inside @ turned))[:, :, 0].T @ back

        return precondition

    def improved_power(self, rate: float) -> float:
        """One step of Fisher scoring in the power of the prior."""
        power, squares = self.model.power, self.precisions * (self.model.basis @ self.turn) ** 2
        logs = self.log_variances
        logs = logs - np.sum(self.ratios * logs, axis=0) / (self.ratios.sum(axis=0) + 1e-100)
        slope = 0.5 * np.sum(logs * squares * self.scales) - _POWER_PRECISION * (power - 1)
        information = 0.5 * np.sum((self.ratios * logs) ** 2) + _POWER_PRECISION
        return float(np.clip(power + rate * np.clip(slope / information, -0.25, 0.25), 0, 2))
