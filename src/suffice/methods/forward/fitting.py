"""Fit an index model from one start.

Each round refits the surfaces at the present directions, improves their priors, and takes a
Gauss-Newton step in the directions with the surfaces integrated out. The evidence integrates out
the directions too, by Laplace's method, so it can compare dimensions.
"""

from dataclasses import replace

import numpy as np

from suffice.core.typing import Array
from suffice.methods.forward.index_model import SCALE_VARIANCE, IndexModel
from suffice.methods.forward.likelihoods import Classes, Likelihood, Student, Terms
from suffice.methods.forward.surface import (
    CONSTANT_VARIANCE,
    Prior,
    Surface,
    choose_knots,
    inverse_factor,
)

_LONGEST_STEP = 0.4
_LOG_SCALE_RANGE = (-7.0, 7.0)
# A constant scale is not charged for its level, so a varying one gets part of that back.
_VARYING_CREDIT = 2.0


class Round:
    """The surfaces at a model's directions, and a quadratic model of a move away from them.

    A move adds ``complement @ theta.T`` to the basis. ``slope`` is the gradient in the (d, p - d)
    matrix theta, flattened, and ``factor.T @ factor`` is its posterior covariance.
    """

    def __init__(
        self,
        Z: Array,
        model: IndexModel,
        knots: list[Array] | None = None,
        leverage: Array | float = 0.0,
    ) -> None:
        self.model = model
        self.complement = np.linalg.qr(model.basis, mode="complete")[0][:, model.dimension :]
        self.surfaces: list[Surface] = []
        self.columns: list[Array] = []
        self._fit_surfaces(Z @ model.basis, knots or place_knots(Z, model), leverage)
        occam = self._linearise(Z @ self.complement)
        model = self.model
        fit = float(model.law.terms(model.location, model.log_scale).log_likelihood.sum())
        evidence = fit + occam - sum(surface.complexity for surface in self.surfaces)
        evidence += _VARYING_CREDIT * (model.scale_prior is not None)
        self.model = replace(model, log_likelihood=fit, evidence=evidence)

    def _fit_surfaces(self, indices: Array, knots: list[Array], leverage: Array | float) -> None:
        model, law, log_scale = self.model, self.model.law, self.model.log_scale
        terms = law.terms(model.location, log_scale)
        surface = Surface(indices, knots[0], model.prior)
        surface.fit(*_tempered(model, terms))
        self.surfaces.append(surface)
        if law.has_scale:
            # Residuals are smaller than the noise by what the surface and the directions fitted.
            leverage = np.minimum(leverage + surface.leverage.sum(axis=0), 0.98)
            if isinstance(law, Student):
                law = law.with_best_tails(surface.values, log_scale, leverage)
            score, weights = law.scale_terms(surface.values, log_scale, leverage)
            if model.scale_prior is None:
                log_scale = log_scale + np.clip(score.sum() / weights.sum(), -0.7, 0.7)
            else:
                scale = Surface(indices, knots[1], model.scale_prior)
                scale.fit((log_scale + score / weights)[None], weights[None])
                self.surfaces.append(scale)
                log_scale = scale.values[0]
        log_scale = np.clip(log_scale, *_LOG_SCALE_RANGE)
        self.model = replace(model, law=law, location=surface.values, log_scale=log_scale)

    def _linearise(self, others: Array) -> float:
        """Set the slope and the information, and return the log Occam factor of the directions."""
        basis, precision = self.model.basis, self.model.shrinkage.precision
        p = len(basis)
        inside = inverse_factor(basis.T @ precision @ basis)
        pull = p * inside.T @ inside
        outside = self.complement.T @ precision
        size = basis.shape[1] * others.shape[1]
        prior = (pull[:, None, :, None] * (outside @ self.complement)[:, None]).reshape(size, size)
        self.information = prior.copy()
        self.slope = -(pull @ (outside @ basis).T).ravel()
        for surface in self.surfaces:
            gradients = surface.gradients()
            if len(gradients) > 1 and isinstance(self.model.law, Classes):
                # Only differences between the logits of the classes matter.
                chances = np.exp(surface.values - surface.values.max(axis=0))
                gradients -= np.einsum("kn,knd->nd", chances / chances.sum(axis=0), gradients)
            weighted = gradients * surface.roots[:, :, None]
            columns = (weighted[..., None] * others[:, None, :]).reshape(*weighted.shape[:2], size)
            self.columns.append(columns)
            self.information += surface.unexplained(columns)
            self.slope += (np.einsum("kn,knd->dn", surface.score, gradients) @ others).ravel()
        self.factor = inverse_factor(self.information)
        determined = size - np.sum((self.factor @ prior) * self.factor)
        self.model = replace(self.model, determined=float(determined))
        log_prior = p * np.sum(np.log(np.diag(inside)))
        return float(log_prior + np.sum(np.log(np.sqrt(p) * np.diag(self.factor))) - determined / 2)

    def free_columns(self, which: int = 0) -> Array:
        """Weighted derivatives of a surface in theta, less what refitting it would absorb."""
        hat_root, columns = self.surfaces[which].hat_root, self.columns[which]
        return columns - hat_root @ (hat_root.mT @ columns)

    def direction_leverage(self) -> Array:
        """What fitting the directions adds to each row's leverage on the location."""
        return np.sum((self.free_columns() @ self.factor.T) ** 2, axis=(0, 2))

    def displacement(self, step: Array) -> Array:
        """The (p, d) change of basis for a step measured in posterior standard deviations."""
        return self.complement @ (step @ self.factor).reshape(self.model.dimension, -1).T

    def advanced(self, displacement: Array, rate: float) -> IndexModel:
        """The model with its directions displaced and its priors improved."""
        model = self.model
        shortened = displacement / max(1.0, float(np.linalg.norm(displacement)) / _LONGEST_STEP)
        left, _, right = np.linalg.svd(model.basis + shortened, full_matrices=False)
        variances = [model.law.typical_variance, SCALE_VARIANCE]
        priors = [
            surface.improved_prior(Prior.initial(model.dimension, variance), rate)
            for surface, variance in zip(self.surfaces, variances, strict=False)
        ]
        scale_prior = priors[1] if len(priors) > 1 else None
        return replace(model, basis=left @ right, prior=priors[0], scale_prior=scale_prior)

    def extended(self, Z: Array, law: Likelihood) -> IndexModel:
        """The model on other rows, whose responses are in ``law``, with its surfaces' values."""
        model, indices = self.model, Z @ self.model.basis
        if isinstance(law, Student) and isinstance(model.law, Student):
            law = replace(law, degrees=model.law.degrees, skew=model.law.skew)
        log_scale = np.full(len(Z), model.log_scale[0])
        if model.scale_prior is not None:
            fitted = model.log_scale.min(), model.log_scale.max()
            log_scale = np.clip(self.surfaces[1].predict(indices)[0], *fitted)
        location = self.surfaces[0].predict(indices)
        return replace(model, law=law, location=location, log_scale=log_scale)


def _tempered(model: IndexModel, terms: Terms) -> tuple[Array, Array]:
    """Working responses and weights, for classes shrunk by what the directions could fit in noise.

    A steeper link pins the directions down more, which costs evidence. Without that cost, many
    columns separate any classes and the link steepens without end.
    """
    target = model.location + terms.score / terms.weights
    if not isinstance(model.law, Classes):
        return target, terms.weights
    level = np.average(model.location, axis=1, weights=terms.weights, keepdims=True)
    signal = np.sum(terms.weights * (model.location - level) ** 2)
    factor = 1 + model.determined / (signal + 0.5 * model.determined + 1e-9)
    return level + (target - level) / factor, terms.weights * factor


def place_knots(Z: Array, model: IndexModel) -> list[Array]:
    """Inducing rows for each of the model's surfaces."""
    indices, size = Z @ model.basis, min(model.dimension, 3)
    limit = min(15 + 20 * size, 15 + 150 // len(model.location))
    knots = [choose_knots(indices @ model.prior.metric, limit)]
    if model.scale_prior is not None:
        knots.append(choose_knots(indices @ model.scale_prior.metric, 5 + 8 * size))
    return knots


def refine(Z: Array, model: IndexModel, max_iter: int, tol: float = 0.1) -> IndexModel:
    """Climb until a step would gain less than ``tol`` in log-likelihood."""
    leverage: Array | float = 0.0
    previous, rate, evidence = np.zeros_like(model.basis), 1.0, -np.inf
    knots = place_knots(Z, model)
    for iteration in range(1, max_iter + 1):
        current = Round(Z, model, knots, leverage)
        step = current.factor @ current.slope
        gain, evidence = current.model.evidence - evidence, current.model.evidence
        converged = bool(step @ step < 2 * tol and abs(gain) < 4 * tol + 1e-4 * len(Z))
        if converged or iteration == max_iter:
            break
        displacement = current.displacement(step)
        reverses = np.sum(displacement * previous) < -0.5 * np.sum(previous**2)
        rate = max(0.6 * rate, 0.15) if reverses else min(1.25 * rate, 1.0)
        previous = displacement
        if model.law.has_scale:
            leverage = current.direction_leverage()
        model = current.advanced(rate * displacement, rate)
        if iteration in (2, 5, 10):
            knots = place_knots(Z, model)
    return replace(current.model, converged=converged)


def null_evidence(law: Likelihood) -> float:
    """The evidence of the law with no directions at all."""
    location = law.initial()
    log_scale = np.zeros(location.shape[1])
    for _ in range(40 if law.has_scale else 0):
        terms = law.terms(location, log_scale)
        location = location + (terms.score.sum(axis=1) / terms.weights.sum(axis=1))[:, None]
        if isinstance(law, Student):
            law = law.with_best_tails(location, log_scale, np.zeros_like(log_scale))
        score, weights = law.scale_terms(location, log_scale, np.zeros_like(log_scale))
        step = np.clip(score.sum() / weights.sum(), -0.7, 0.7)
        log_scale = np.clip(log_scale + step, *_LOG_SCALE_RANGE)
        if len(log_scale) * step**2 < 0.01:
            break
    terms = law.terms(location, log_scale)
    complexity = 0.5 * np.log1p(CONSTANT_VARIANCE * terms.weights.sum(axis=1))
    return float(terms.log_likelihood.sum() - complexity.sum())
