"""Convex losses of a residual: 1 - t u for a label t = +-1, or y - u for a regression.

Residuals have one row for each problem and one column for each observation. ``width`` is each
problem's smoothing and ``level`` its asymmetry, both as columns; most losses ignore them.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from suffice.core.errors import InputError
from suffice.core.parameters import check_choice
from suffice.core.typing import Array

LOSSES = ("hinge", "least_squares", "logistic", "quantile", "expectile")


class Loss:
    """A convex loss, with the derivatives that Newton's method needs."""

    # Whether the residual is y - u, and not 1 - t u.
    regresses = False
    # If positive, Newton's method needs smoothing, which is narrowed step by step to this.
    final_width = 0.0
    piecewise_linear = False
    # Whether float32 keeps its values finite and accurate.
    bears_single = False

    def evaluate(self, residual: Array, width: Array, level: Array) -> tuple[Array, Array]:
        """Each problem's values and slopes. ``residual`` may be overwritten."""
        raise NotImplementedError

    def total(self, residual: Array, width: Array, level: Array) -> tuple[Array, Array]:
        """As ``evaluate``, with each problem's values summed. Common losses do this faster."""
        values, slopes = self.evaluate(residual, width, level)
        return values.sum(axis=1), slopes

    def curvature(self, residual: Array, width: Array, level: Array) -> Array:
        """The second derivatives."""
        raise NotImplementedError

    def smooth_relative(self) -> "Loss":
        """This loss if it has a usable Hessian, or else the nearest one that has."""
        return self


class SquaredHinge(Loss):
    """max(0, r)^2 / 2."""

    bears_single = True

    def evaluate(self, residual: Array, width: Array, level: Array) -> tuple[Array, Array]:
        slope = residual.clip(0.0, np.inf, out=residual)
        value = slope * slope
        value *= 0.5
        return value, slope

    def total(self, residual: Array, width: Array, level: Array) -> tuple[Array, Array]:
        slope = residual.clip(0.0, np.inf, out=residual)
        return np.vecdot(slope, slope) / 2, slope

    def curvature(self, residual: Array, width: Array, level: Array) -> Array:
        return (residual > 0).astype(residual.dtype)


@dataclass(frozen=True)
class PowerHinge(Loss):
    """max(0, r)^q / q, for q > 1. Below q = 2 it is made quadratic within ``width`` of 0."""

    q: float

    def __post_init__(self) -> None:
        object.__setattr__(self, "final_width", 1e-12 if self.q < 2 else 0.0)

    def evaluate(self, residual: Array, width: Array, level: Array) -> tuple[Array, Array]:
        excess = np.maximum(residual, 0.0, out=residual)
        if self.q > 2:
            slope = excess ** (self.q - 1)
            return slope * excess / self.q, slope
        outer = np.maximum(excess, width)
        ratio = outer ** (self.q - 2)
        value = ratio * (outer**2 / self.q + (excess**2 - outer**2) / 2)
        return value - width**self.q * (1 / self.q - 0.5), ratio * excess

    def curvature(self, residual: Array, width: Array, level: Array) -> Array:
        if self.q > 2:
            return (self.q - 1) * np.maximum(residual, 0.0) ** (self.q - 2)
        factor = np.where(residual > width, self.q - 1, residual > 0)
        return factor * np.maximum(residual, width) ** (self.q - 2)

    def smooth_relative(self) -> Loss:
        return self if self.q >= 1.5 else SquaredHinge()


class Hinge(Loss):
    """max(0, r), with its corner rounded over ``width``."""

    final_width = 1e-8
    piecewise_linear = bears_single = True

    def evaluate(self, residual: Array, width: Array, level: Array) -> tuple[Array, Array]:
        slope = _ramp(residual, width)
        return slope * (residual + (1 - slope) * width / 2), slope

    def total(self, residual: Array, width: Array, level: Array) -> tuple[Array, Array]:
        slope = _ramp(residual, width)
        rounding = slope @ np.ones(slope.shape[1], slope.dtype) - np.vecdot(slope, slope)
        return np.vecdot(slope, residual) + rounding * width[:, 0] / 2, slope

    def curvature(self, residual: Array, width: Array, level: Array) -> Array:
        return (np.abs(residual) < width / 2) * (1 / width)

    def tilt(self, level: Array) -> Array:
        """The loss is max(0, r) less this multiple of r."""
        return np.zeros_like(level)

    def smooth_relative(self) -> Loss:
        return SquaredHinge()


class Quantile(Hinge):
    """r (level - [r < 0])."""

    regresses = True

    def evaluate(self, residual: Array, width: Array, level: Array) -> tuple[Array, Array]:
        linear = self.tilt(level) * residual
        value, slope = super().evaluate(residual, width, level)
        return value - linear, slope - self.tilt(level)

    total = Loss.total

    def tilt(self, level: Array) -> Array:
        return 1 - level

    def smooth_relative(self) -> Loss:
        return Expectile()


class Expectile(Loss):
    """r^2 |level - [r < 0]|."""

    regresses = bears_single = True

    def evaluate(self, residual: Array, width: Array, level: Array) -> tuple[Array, Array]:
        slope = self.curvature(residual, width, level) * residual
        return slope * residual / 2, slope

    def curvature(self, residual: Array, width: Array, level: Array) -> Array:
        return np.where(residual > 0, 2 * level, 2 - 2 * level)


class LeastSquares(Loss):
    """r^2 / 2."""

    def evaluate(self, residual: Array, width: Array, level: Array) -> tuple[Array, Array]:
        return residual**2 / 2, residual

    def curvature(self, residual: Array, width: Array, level: Array) -> Array:
        return np.ones_like(residual)


class Logistic(Loss):
    """log(1 + exp(r - 1)), which is log(1 + exp(-t u))."""

    bears_single = True

    def evaluate(self, residual: Array, width: Array, level: Array) -> tuple[Array, Array]:
        residual -= 1
        value = np.log1p(np.exp(-np.abs(residual)))
        value += np.maximum(residual, 0.0)
        return value, np.exp(residual - value)

    def curvature(self, residual: Array, width: Array, level: Array) -> Array:
        slope = expit(residual - 1)
        return slope * (1 - slope)


@dataclass(frozen=True)
class MarginFunction(Loss):
    """A user's function of the margin t u, averaged over ``width`` so that corners do no harm."""

    function: Callable[[Array], Array]
    final_width = 1e-5

    def __post_init__(self) -> None:
        margins = np.linspace(-3, 3, 61)[None]
        values = np.asarray(self.function(margins))
        if values.shape != margins.shape or not np.isfinite(values).all():
            raise InputError("loss must map an array of margins to finite values of that shape.")
        if np.diff(values, 2).min() < -1e-9 * np.abs(values).max():
            raise InputError("loss must be a convex function of the margin.")

    def evaluate(self, residual: Array, width: Array, level: Array) -> tuple[Array, Array]:
        below, at, above = (self.function(1 - residual - step * width) for step in (-1, 0, 1))
        return (below + 4 * at + above) / 6, (above - below) / (2 * width)

    def curvature(self, residual: Array, width: Array, level: Array) -> Array:
        slopes = [self.evaluate(residual + step * width, width, level)[1] for step in (-0.1, 0.1)]
        return np.maximum(slopes[1] - slopes[0], 0.0) / (0.2 * width)

    def smooth_relative(self) -> Loss:
        return SquaredHinge()


def _ramp(residual: Array, width: Array) -> Array:
    slope = residual * (1 / width)
    slope += 0.5
    return slope.clip(0.0, 1.0, out=slope)


def get_loss(loss: str | Callable[[Array], Array], q: float) -> Loss:
    """The loss for a name or a function. ``q`` is the hinge's power."""
    if callable(loss):
        return MarginFunction(loss)
    check_choice("loss", loss, LOSSES)
    if loss == "hinge":
        return Hinge() if q == 1 else SquaredHinge() if q == 2 else PowerHinge(q)
    named: dict[str, Loss] = {
        "least_squares": LeastSquares(),
        "logistic": Logistic(),
        "quantile": Quantile(),
        "expectile": Expectile(),
    }
    return named[loss]
