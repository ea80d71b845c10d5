"""What the forward model needs of a likelihood."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from suffice.core.typing import Array

NUDGE = 1e-5  # the step for a derivative of the score
_MISSPECIFIED = 1.5  # beyond what chance gives a ratio whose mean is 1


class Parameter(NamedTuple):
    """A parameter of the likelihood that the link may vary, and how much it typically does."""

    variance: float
    is_log_scale: bool = False
    response: int = 0


LOCATION = Parameter(1.0)
LOG_ODDS = Parameter(6.0)
LOG_SCALE = Parameter(0.1, is_log_scale=True)


class Terms(NamedTuple):
    """Each row's score in one parameter, and a positive weight for a Newton step, both (k, n).

    A parameter has k > 1 entries only if a common shift changes nothing, as with logits.
    """

    score: Array
    weights: Array


@dataclass(frozen=True)
class Likelihood(ABC):
    """The law of y given the values of its ``parameters``, each a (k, n) array.

    ``data`` has a row for each observation. Log-likelihoods are measured against the marginal law
    of y, so that those of different likelihoods can be compared.
    """

    key: str
    data: Array

    @property
    def parameters(self) -> tuple[Parameter, ...]:
        """In the order of fitting. A response's log scale comes after its other parameters."""
        return LOCATION, LOG_SCALE

    @property
    def name(self) -> str:
        """The likelihood in words."""
        return self.key

    def on(self, data: Array) -> Self:
        """The same likelihood for other observations."""
        return replace(self, data=data)

    def initial(self) -> list[Array]:
        """Values to start from."""
        return [np.zeros((1, len(self.data))) for _ in self.parameters]

    @abstractmethod
    def log_likelihood(self, values: Sequence[Array]) -> Array:
        """One number for each row."""

    @abstractmethod
    def terms(self, values: Sequence[Array], which: int) -> Terms:
        """The derivatives in one parameter."""

    def residuals(self, terms: Terms) -> Array:
        """One location's scores, standardised and drawn in, for finding what a model misses."""
        return np.clip(terms.score / np.sqrt(terms.weights), -3, 3)

    def tuned(self, values: Sequence[Array], which: int, leverage: Array, weights: Array) -> Self:
        """With the constants that go with a log scale refitted, allowing for the leverage."""
        return self

    def unfounded(self, values: Sequence[Array], which: int, weights: Array) -> float:
        """The log-likelihood that a varying log scale owes to noise of another law.

        As far as the score varies more than its curvature says, so does the gain (Kent 1982). It
        does if many rows have no noise at all, as when y is often its baseline unchanged.
        """

        def at(scale: Array) -> list[Array]:
            return [*values[:which], scale, *values[which + 1 :]]

        own = values[which]
        score, nudged = (self.terms(at(own + step), which).score[0] for step in (0, NUDGE))
        variance, curvature = weights @ score**2, weights @ (score - nudged) / NUDGE
        if variance <= _MISSPECIFIED * curvature or not variance:
            return 0.0
        level = np.full_like(own, np.average(own[0], weights=weights))
        gain = weights @ (self.log_likelihood(values) - self.log_likelihood(at(level)))
        return float(max(gain, 0) * min(1 - curvature / variance, 1))

    def log_prior(self, n: float) -> float:
        """The log Occam factor of those constants, given n rows."""
        return 0.0
