"""Laws of y given a location surface and a scale surface.

Each law reports, row by row, its log-likelihood and the score and weight that a Newton step needs.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple, Protocol

import numpy as np
from scipy import special

from suffice.core.typing import Array
from suffice.methods.forward.surface import CONSTANT_VARIANCE

_DEGREES = np.array([1.0, 1.5, 2.2, 3.2, 5.0, 8.0, 15.0, 1000.0])
# Log odds vary more than a standardised y, whose prior they share.
_ODDS_SCALE = 3.0
# The log Occam factor of the skew.
_SKEW_COST = 3.0


class Terms(NamedTuple):
    """Each row's log-likelihood, then its score and Newton weight in the location."""

    log_likelihood: Array
    score: Array
    weights: Array


class Likelihood(Protocol):
    """What the fitting loop needs of a law. ``location`` is (k, n) and ``log_scale`` is (n,)."""

    @property
    def name(self) -> str: ...

    @property
    def key(self) -> str: ...

    @property
    def has_scale(self) -> bool: ...

    @property
    def typical_variance(self) -> float: ...

    def take(self, rows: Array) -> "Likelihood": ...

    def initial(self) -> Array: ...

    def terms(self, location: Array, log_scale: Array) -> Terms: ...

    def scale_terms(
        self, location: Array, log_scale: Array, leverage: Array
    ) -> tuple[Array, Array]: ...


@dataclass(frozen=True)
class Student:
    """A transformed response with Student's t noise, which at many degrees of freedom is normal.

    ``offsets`` is the log Jacobian less the log marginal density, so that the log-likelihood is a
    gain over independence. ``rounding`` is the variance lost to ties. With a ``skew``, the scale
    is ``exp(skew)`` times wider above the mode and as much narrower below it.
    """

    transform: str
    values: Array
    offsets: Array
    rounding: Array
    degrees: float = 5.0
    skew: float | None = None
    has_scale = True
    typical_variance = 1.0

    @property
    def name(self) -> str:
        noise = "normal" if self.degrees == _DEGREES[-1] else f"t({self.degrees:g})"
        return f"{'' if self.skew is None else 'skewed '}{noise} noise on {self.transform}"

    @property
    def key(self) -> str:
        return self.transform

    def take(self, rows: Array) -> "Student":
        return replace(
            self, values=self.values[rows], offsets=self.offsets[rows], rounding=self.rounding[rows]
        )

    def initial(self) -> Array:
        return np.zeros((1, len(self.values)))

    def _squares(self, location: Array, log_scale: Array) -> Array:
        return ((self.values - location[0]) ** 2 + self.rounding) * self._precisions(
            location, log_scale
        )

    def _precisions(self, location: Array, log_scale: Array) -> Array:
        if self.skew:
            log_scale = log_scale + self.skew * np.sign(self.values - location[0])
        return np.exp(-2 * log_scale)

    def terms(self, location: Array, log_scale: Array) -> Terms:
        squares = self._squares(location, log_scale)
        weights = (
            (self.degrees + 1) / (self.degrees + squares) * self._precisions(location, log_scale)
        )
        logs = _t_log_density(squares, self.degrees) + self.offsets - log_scale
        if self.skew is not None:
            logs -= np.log(np.cosh(self.skew)) + _SKEW_COST / len(logs)
        return Terms(logs, weights * (self.values - location), weights[None])

    def scale_terms(
        self, location: Array, log_scale: Array, leverage: Array
    ) -> tuple[Array, Array]:
        squares = self._squares(location, log_scale)
        score = (self.degrees + 1) * squares / (self.degrees + squares) - 1 + leverage
        return score, 2 * self.degrees / (self.degrees + 3) + 0.7 * np.maximum(score - 1, 0)

    def is_lopsided(self, location: Array, log_scale: Array) -> bool:
        """Whether the residuals' mean lies far enough from their median to try a skew."""
        residuals = np.clip((self.values - location[0]) * np.exp(-log_scale), -4, 4)
        gap = abs(residuals.mean() - np.median(residuals))
        return bool(gap > residuals.std() / np.sqrt(len(residuals)))

    def with_best_tails(self, location: Array, log_scale: Array, leverage: Array) -> "Student":
        """The degrees of freedom that fit best, each at its own best scale, and the skew."""
        squares = (
            self._squares(location, log_scale) / np.maximum(1 - leverage, 0.05) + 0.1 * leverage
        )
        degrees = _DEGREES[:, None]
        variance = np.ones_like(degrees)
        for _ in range(3):
            weights = 1 / (degrees + squares / variance)
            variance = (weights @ squares / weights.sum(axis=1))[:, None]
        fits = np.sum(_t_log_density(squares / variance, degrees) - 0.5 * np.log(variance), axis=1)
        fits[-1] += 1  # normal noise has one parameter fewer
        law = replace(self, degrees=float(_DEGREES[np.argmax(fits)]))
        if self.skew is None:
            return law
        # Each side's scale goes as the cube root of its sum of squares. Some of what the fit
        # absorbed goes to both, or the short side would shrink to nothing.
        sides = np.sign(self.values - location[0])
        weighted = self._squares(location, log_scale) * np.exp(2 * self.skew * sides)
        weighted *= (law.degrees + 1) / (law.degrees + squares)
        absorbed = 0.2 * leverage.sum() / np.cosh(2 * self.skew)
        below, above = np.bincount(sides > 0, weighted, 2) + absorbed + 1e-9
        return replace(law, skew=float(np.clip(np.log(above / below) / 6, -1, 1)))


def _t_log_density(squares: Array, degrees: Array | float) -> Array:
    constant = -special.betaln(degrees / 2, 0.5) - 0.5 * np.log(degrees)
    return constant - (degrees + 1) / 2 * np.log1p(squares / degrees)


@dataclass(frozen=True)
class Branches:
    """Two normal regressions, and a third surface for the odds between them."""

    values: Array
    offsets: Array
    rounding: Array
    name = key = "two branches of y"
    has_scale = True
    typical_variance = 1.0

    def take(self, rows: Array) -> "Branches":
        return Branches(self.values[rows], self.offsets[rows], self.rounding[rows])

    def initial(self) -> Array:
        levels = np.append(np.quantile(self.values, [0.2, 0.8]), 0)
        return np.repeat(levels[:, None], len(self.values), axis=1)

    def _split(self, location: Array, log_scale: Array) -> tuple[Array, Array, Array]:
        """Each row's log density, and each branch's share of it and squared residual."""
        squares = ((self.values - location[:2]) ** 2 + self.rounding) * np.exp(-2 * log_scale)
        joint = special.log_expit(_ODDS_SCALE * location[2] * [[-1], [1]]) - squares / 2
        logs = np.logaddexp(joint[0], joint[1])
        return logs - log_scale - 0.5 * np.log(2 * np.pi), np.exp(joint - logs), squares

    def terms(self, location: Array, log_scale: Array) -> Terms:
        logs, shares, _ = self._split(location, log_scale)
        chance = special.expit(_ODDS_SCALE * location[2])
        surprise = shares[1] - chance
        precisions = shares * np.exp(-2 * log_scale)
        score = np.vstack([precisions * (self.values - location[:2]), _ODDS_SCALE * surprise])
        curvature = _ODDS_SCALE**2 * np.maximum(chance * (1 - chance), np.abs(surprise) / 6)
        return Terms(logs + self.offsets, score, np.vstack([precisions, curvature]) + 1e-6)

    def scale_terms(
        self, location: Array, log_scale: Array, leverage: Array
    ) -> tuple[Array, Array]:
        _, shares, squares = self._split(location, log_scale)
        score = np.sum(shares * squares, axis=0) - 1 + leverage
        return score, 2 + 0.7 * np.maximum(score - 1, 0)


@dataclass(frozen=True)
class Ordinal:
    """A response with many ties: a latent value with logistic noise lies in each row's interval."""

    lower: Array
    upper: Array
    offsets: Array
    name = key = "ordered logit"
    has_scale = True
    typical_variance = 1.0

    def take(self, rows: Array) -> "Ordinal":
        return Ordinal(self.lower[rows], self.upper[rows], self.offsets[rows])

    def initial(self) -> Array:
        return np.zeros((1, len(self.lower)))

    def _ends(self, location: Array, log_scale: Array) -> tuple[Array, Array, Array]:
        precision = 1.7 * np.exp(-log_scale)
        return (
            (self.lower - location[0]) * precision,
            (self.upper - location[0]) * precision,
            precision,
        )

    def terms(self, location: Array, log_scale: Array) -> Terms:
        low, high, precision = self._ends(location, log_scale)
        below, above = special.expit(low), special.expit(-high)
        logs = special.log_expit(high) + special.log_expit(-low) + np.log(-np.expm1(low - high))
        score = below - above
        weights = np.maximum(below * (1 - below) + above * (1 - above), np.abs(score) / 3) + 1e-6
        return Terms(logs + self.offsets, (score * precision)[None], (weights * precision**2)[None])

    def scale_terms(
        self, location: Array, log_scale: Array, leverage: Array
    ) -> tuple[Array, Array]:
        low, high, _ = self._ends(location, log_scale)
        below, above = special.expit(low), special.expit(-high)
        width = (high - low) * np.exp(low - high) / -np.expm1(low - high)
        score = low * below - high * above - width
        weights = low**2 * below * (1 - below) + high**2 * above * (1 - above) + width
        return score + leverage, weights + np.maximum(score, 0) + 1e-3


@dataclass(frozen=True)
class Classes:
    """The logit of two classes, or the softmax of more, from (k, n) indicators."""

    name: str
    indicators: Array
    offsets: Array
    has_scale = False
    typical_variance = 6.0

    @classmethod
    def of(cls, codes: Array, name: str) -> "Classes":
        """From codes 0 .. k - 1, all of which occur."""
        shares = np.bincount(codes) / len(codes)
        indicators = 1.0 * (codes == np.arange(len(shares))[:, None])
        if len(shares) == 2:
            return cls(name, indicators[1:], -np.log(shares[codes]))
        # Every law is given the marginal of y free, so this one pays for one intercept, not k.
        intercepts = 0.5 * np.log1p(CONSTANT_VARIANCE * len(codes) * shares * (1 - shares))
        refund = (intercepts.sum() - intercepts.max()) / len(codes)
        return cls(name, indicators, refund - np.log(shares[codes]))

    @property
    def key(self) -> str:
        return self.name

    def take(self, rows: Array) -> "Classes":
        return Classes(self.name, self.indicators[:, rows], self.offsets[rows])

    def initial(self) -> Array:
        shares = (self.indicators.sum(axis=1, keepdims=True) + 0.5) / (len(self.offsets) + 1)
        logits = special.logit(shares) if len(shares) == 1 else np.log(shares * len(shares))
        return np.repeat(logits, len(self.offsets), axis=1)

    def terms(self, location: Array, log_scale: Array) -> Terms:
        binary = len(location) == 1
        if binary:
            normaliser = np.logaddexp(0, location[0])
        else:
            top = location.max(axis=0)
            normaliser = top + np.log(np.exp(location - top).sum(axis=0))
        chances = np.exp(location - normaliser)
        score = self.indicators - chances
        # The classes are updated side by side, which would overshoot at their own curvature.
        weights = chances * (1 - chances) * (1.0 if binary else 1.5)
        logs = np.sum(self.indicators * location, axis=0) + self.offsets - normaliser
        return Terms(logs, score, np.maximum(weights, np.abs(score) / 6) + 1e-6)

    def scale_terms(
        self, location: Array, log_scale: Array, leverage: Array
    ) -> tuple[Array, Array]:
        return np.zeros_like(log_scale), np.ones_like(log_scale)
