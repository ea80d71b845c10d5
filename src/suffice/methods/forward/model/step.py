"""One round of fitting: refit the links, weigh the evidence, and find a step for the directions.

The step is Gauss-Newton's, by conjugate gradients that each take two products with X.
"""

from dataclasses import replace

import numpy as np

from suffice.core.typing import Array
from suffice.methods.forward.model.conjugate import conjugate_gradients
from suffice.methods.forward.model.laplace import Laplace
from suffice.methods.forward.model.link import Level, LinkPrior, Surface
from suffice.methods.forward.model.state import Model, orthonormal

_LONGEST_STEP = 0.4
_LOG_SCALE_RANGE = (-7.0, 7.0)
# For its amplitudes and metric, which are fitted and not integrated out.
_VARYING_SCALE_COST = 2.0


def place_knots(model: Model) -> list[Array]:
    """Inducing rows for each of the model's links."""
    inputs = model.inputs()
    size = min(len(inputs), 3)
    return [
        np.empty(0, dtype=int)
        if prior is None
        else prior.knots(inputs, 5 + 8 * size if parameter.is_log_scale else 15 + 20 * size)
        for parameter, prior in zip(model.likelihood.parameters, model.link_priors, strict=True)
    ]


class Round:
    """The links at a model's directions. ``model`` is the result, with its evidence."""

    def __init__(self, model: Model, knots: list[Array]) -> None:
        self.model, before = model, model.values
        self.fits: list[Level | Surface] = []
        self.surfaces: dict[int, Surface] = {}
        self._fit_links(knots)
        model, weights = self.model, model.weights
        evidence = model.likelihood.log_likelihood(model.values) @ weights
        evidence += model.likelihood.log_prior(weights.sum())
        evidence -= _VARYING_SCALE_COST * model.scale_varies
        evidence -= sum(fit.complexity for fit in self.fits)
        if model.dimension:
            self._linearise()
            self.laplace = Laplace(model, np.sum(list(self.net_information.values()), axis=0))
            evidence += self.laplace.log_occam()
            self._record_directions()
        # The Occam factors were taken at the last scale of the noise, and this carries them on.
        for which, parameter in enumerate(model.likelihood.parameters):
            if parameter.is_log_scale:
                leverage = (self.link_leverage + self.model.leverage)[parameter.response]
                evidence += (weights * leverage) @ (model.values[which] - before[which])[0]
                if which in self.surfaces:
                    evidence -= model.likelihood.unfounded(model.values, which, weights)
        if not np.isfinite(evidence):
            raise np.linalg.LinAlgError("The evidence is not finite.")
        self.model = replace(self.model, evidence=float(evidence))

    def _fit_links(self, knots: list[Array]) -> None:
        model = self.model
        inputs, likelihood, values = model.inputs(), model.likelihood, list(model.values)
        leverages = model.leverage + np.zeros(
            (likelihood.parameters[-1].response + 1, inputs.shape[1])
        )
        for which, parameter in enumerate(likelihood.parameters):
            leverage = leverages[parameter.response]
            if parameter.is_log_scale:
                likelihood = likelihood.tuned(values, which, leverage, model.weights)
            score, weights = likelihood.terms(values, which)
            if parameter.is_log_scale:
                # Residuals are smaller than the noise by what the links and directions have fitted.
                score = score + leverage
                weights = weights * np.maximum(1 - leverage, 0.1) + 0.7 * np.maximum(score - 1, 0)
            terms = values[which], score * model.weights, weights * model.weights
            fit: Level | Surface
            if (prior := model.link_priors[which]) is None:
                fit = Level(*terms)
            else:
                fit = Surface(inputs, knots[which], prior, *terms, model.determined[which])
                self.surfaces[which] = fit
            self.fits.append(fit)
            values[which] = fit.values
            if parameter.is_log_scale:
                values[which] = np.clip(fit.values, *_LOG_SCALE_RANGE)
            else:
                leverage[:] = np.minimum(leverage + fit.leverage / model.weights, 0.98)
        self.link_leverage = np.maximum(leverages - model.leverage, 0)
        links = tuple(fit.link for fit in self.fits)
        self.model = replace(model, likelihood=likelihood, values=tuple(values), links=links)

    def _linearise(self) -> None:
        """Each row's slope and (d, d) information in its own indices."""
        d, n = self.model.dimension, len(self.model.weights)
        self.pull, self.row_information = np.zeros((d, n)), np.zeros((d, d, n))
        self.rooted: dict[int, Array] = {}
        # What is left of each link's information when the link may move too.
        self.net_information: dict[int, Array] = {}
        for which, surface in self.surfaces.items():
            gradients, weights = surface.link.gradients(surface.features)[:, :d], surface.weights
            if len(gradients) > 1:
                gradients -= np.einsum("kn,kdn->dn", weights / weights.sum(axis=0), gradients)
            self.pull += np.einsum("kn,kdn->dn", surface.score, gradients)
            self.rooted[which] = rooted = gradients * np.sqrt(weights)[:, None]
            own = np.einsum("kan,kbn->abn", rooted, rooted)
            self.row_information += own
            self.net_information[which] = own.reshape(-1, n) * (1 - surface.leverage)

    def _record_directions(self) -> None:
        """Keep what the next round, and the search, need to know of their posterior."""
        model, laplace, parameters = self.model, self.laplace, self.model.likelihood.parameters
        determined, leverage = [0.0] * len(parameters), np.zeros_like(self.link_leverage)
        for which, own in self.net_information.items():
            fitted = laplace.exposure * (laplace.blur.ravel() @ own)
            determined[which] = fitted.sum()
            if not parameters[which].is_log_scale:
                leverage[parameters[which].response] += fitted / model.weights
        self.model = replace(
            model,
            determined=tuple(determined),
            leverage=leverage,
            blur=float(np.trace(laplace.blur)),
            information=self.row_information.sum(axis=2),
            pull=self.pull,
        )

    def unabsorbed(self, change: Array) -> Array:
        """The information times a (d, n) change of the indices, less what the links would undo."""
        result = np.einsum("abn,bn->an", self.row_information, change)
        for which, rooted in self.rooted.items():
            if len(rooted) == 1:
                surface = self.surfaces[which]
                moved = np.einsum("dn,dn->n", rooted[0], change)
                result -= rooted[0] * ((surface.hat_root @ moved) @ surface.hat_root)
        return result

    def curvature(self, step: Array) -> Array:
        """The posterior's precision times a (rank, d) step."""
        prior = self.model.prior
        return prior.gather(self.unabsorbed(prior.indices(step))) + self.laplace.prior_slope(step)

    def solve(self, slope: Array) -> Array:
        """The Gauss-Newton step for a (rank, d) slope, at right angles to the basis."""
        return conjugate_gradients(self.curvature, self.laplace.preconditioner(), slope)

    def step(self) -> tuple[Array, float]:
        """The step for the basis, and the gain in log-likelihood that it promises."""
        model = self.model
        if model.dimension in (0, model.prior.rank):
            return np.zeros_like(model.basis), 0.0
        slope = model.prior.gather(self.pull) - self.laplace.prior_slope(model.basis)
        step = self.solve(slope)
        return step, float(np.vdot(step, slope)) / 2

    def advanced(self, step: Array, rate: float) -> Model:
        """The model after a step, with its priors improved."""
        model = self.model
        priors = tuple(
            fit.improved_prior(LinkPrior.typical(len(fit.prior.metric), parameter.variance), rate)
            if isinstance(fit, Surface)
            else None
            for fit, parameter in zip(self.fits, model.likelihood.parameters, strict=True)
        )
        if not model.dimension:
            return replace(model, link_priors=priors)
        step = rate * step
        basis = orthonormal(model.basis + step / max(1.0, np.linalg.norm(step) / _LONGEST_STEP))
        return replace(
            model, basis=basis, link_priors=priors, power=self.laplace.improved_power(rate)
        )
