"""A forward model in the course of being fitted."""

from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np
from scipy.linalg import block_diag

from suffice.core.typing import Array
from suffice.methods.forward.model.likelihoods.base import Likelihood
from suffice.methods.forward.model.likelihoods.student import Student
from suffice.methods.forward.model.link import Link, LinkPrior
from suffice.methods.forward.model.priors import DirectionPrior


class Form(NamedTuple):
    """The choice of likelihood: enough to refit a model without a search."""

    law: str
    varying_scale: bool
    skewed: bool


@dataclass(frozen=True, eq=False)
class Model:
    """A likelihood, a prior on the directions, and a link for each of the likelihood's parameters.

    ``basis`` is orthonormal in the prior's coordinates. A parameter whose entry in ``link_priors``
    is None is the same in every row. ``power`` is that of the prior on the directions.

    The fields from ``determined`` on come from the last round. ``determined`` is the effective
    number of the directions' parameters that each link sets, and ``leverage`` what they add to each
    row's. ``blur`` is the posterior variance of a typical row's indices. ``information`` is what
    all the rows say about a change of the indices, and ``pull`` each row's slope in its own.
    """

    likelihood: Likelihood
    prior: DirectionPrior
    basis: Array
    link_priors: tuple[LinkPrior | None, ...]
    values: tuple[Array, ...]
    start: str
    determined: tuple[float, ...]
    power: float = 1.0
    links: tuple[Link, ...] = ()
    blur: float = 1.0
    leverage: Array | float = 0.0
    information: Array = field(default_factory=lambda: np.empty(0))
    pull: Array = field(default_factory=lambda: np.empty(0))
    evidence: float = -np.inf
    converged: bool = False

    @classmethod
    def flat(
        cls, likelihood: Likelihood, prior: DirectionPrior, basis: Array, start: str
    ) -> "Model":
        """A model whose links are yet to be fitted."""
        values = tuple(likelihood.initial())
        priors = (None,) * len(values)
        return cls(likelihood, prior, basis, priors, values, start, (0.0,) * len(values)).varying()

    @property
    def dimension(self) -> int:
        """The number of directions."""
        return int(self.basis.shape[1])

    @property
    def weights(self) -> Array:
        """The rows' weights."""
        return self.prior.X.weights

    @property
    def directions(self) -> Array:
        """The (p, d) weights on the standardised columns."""
        return self.prior.directions(self.basis)

    @property
    def scale_varies(self) -> bool:
        """Whether the spread of the noise depends on the indices."""
        pairs = zip(self.likelihood.parameters, self.link_priors, strict=True)
        return any(parameter.is_log_scale and prior is not None for parameter, prior in pairs)

    @property
    def name(self) -> str:
        """The likelihood in words."""
        return self.likelihood.name + ", varying scale" * self.scale_varies

    @property
    def form(self) -> "Form":
        """Its discrete choices."""
        skewed = isinstance(self.likelihood, Student) and self.likelihood.skew is not None
        return Form(self.likelihood.key, self.scale_varies, skewed)

    @property
    def farthest(self) -> float:
        """How far along the directions the links can be trusted."""
        return 2 * float(np.abs(self.indices()).max(initial=0))

    def slope(self) -> Array:
        """The log-likelihood's (p, d) slope in the weights of every column."""
        return self.prior.X.cross(self.pull.T)

    def inputs(self) -> Array:
        """What the links are functions of: the indices, then the adjusting variables."""
        return np.vstack([self.indices(), self.prior.X.adjust])

    def indices(self) -> Array:
        """The rows' (d, n) places along the directions."""
        return self.prior.indices(self.basis)

    def varying(self) -> "Model":
        """Let every parameter depend on the indices."""
        if not (size := self.dimension + len(self.prior.X.adjust)):
            return self
        priors = tuple(
            prior or LinkPrior.typical(size, parameter.variance)
            for parameter, prior in zip(self.likelihood.parameters, self.link_priors, strict=True)
        )
        return replace(self, link_priors=priors)

    def with_constant_scale(self) -> "Model":
        """Hold the spread of the noise constant."""
        priors = tuple(
            None if parameter.is_log_scale else prior
            for parameter, prior in zip(self.likelihood.parameters, self.link_priors, strict=True)
        )
        return replace(self, link_priors=priors)

    def with_either_scale(self) -> list["Model"]:
        """The model and, if the spread of its noise varies, its rival with a constant one."""
        return [self, self.with_constant_scale()] if self.scale_varies else [self]

    def flattened(self, prior: DirectionPrior) -> "Model":
        """The model with no directions, starting from this one's noise and values."""
        none = np.empty((prior.rank, 0))
        if len(prior.X.adjust):
            return self.moved(prior, none)
        return replace(Model.flat(self.likelihood, prior, none, ""), values=self.values)

    def with_likelihood(self, likelihood: Likelihood) -> "Model":
        """The same directions under another likelihood. One of its kind takes over the links."""
        if isinstance(likelihood, Student) and isinstance(self.likelihood, Student):
            return replace(self, likelihood=likelihood).varying()
        flat = Model.flat(likelihood, self.prior, self.basis, self.start)
        return replace(flat, power=self.power)

    def moved(self, prior: DirectionPrior, basis: Array, start: str | None = None) -> "Model":
        """The model on the span of another basis, perhaps with more directions or fewer."""
        basis = orthonormal(basis)
        shares = self.weights / self.weights.sum()
        overlap = (self.indices() * shares) @ prior.indices(basis).T
        left, cosines, right = np.linalg.svd(overlap, full_matrices=False)
        overlap = block_diag(left * np.minimum(cosines, 1) @ right, np.eye(len(prior.X.adjust)))
        return replace(
            self,
            prior=prior,
            basis=basis,
            link_priors=tuple(each and each.carried(overlap) for each in self.link_priors),
            start=start or self.start,
        )

    def basis_in(self, prior: DirectionPrior) -> Array:
        """The nearest directions in another prior's coordinates."""
        if not self.dimension:
            return np.empty((prior.rank, 0))
        if prior is self.prior:
            return self.basis
        return orthonormal(prior.gather(self.indices() * (self.weights / self.weights.sum())))

    def predicted(self, inputs: Array) -> tuple[Array, ...]:
        """Each parameter at other inputs. A scale stays within the range that was fitted."""
        parts = zip(
            predict(self.links, inputs), self.values, self.likelihood.parameters, strict=True
        )
        return tuple(
            np.clip(new, old.min(), old.max()) if parameter.is_log_scale else new
            for new, old, parameter in parts
        )

    def extended(self, prior: DirectionPrior, data: Array) -> "Model":
        """The model on other rows: the prior's, whose observations are ``data``."""
        values = self.predicted(np.vstack([prior.indices(self.basis), prior.X.adjust]))
        return replace(
            self,
            likelihood=self.likelihood.on(data),
            prior=prior,
            values=values,
            leverage=0.0,
        )


def predict(links: tuple[Link, ...], inputs: Array) -> list[Array]:
    """The value of each parameter at (D, n) inputs."""
    return [link.coefficients @ link.features(inputs[: len(link.metric)]) for link in links]


def orthonormal(basis: Array) -> Array:
    """The nearest matrix with orthonormal columns."""
    left, _, right = np.linalg.svd(basis, full_matrices=False)
    return left @ right
