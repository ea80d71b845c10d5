"""What an exponential family supplies."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import ClassVar

import numpy as np

from suffice.core.typing import Array


class Family(ABC):
    """A law ``p(x) = h(x) exp(eta' T(x) - psi(eta))`` for one column or a group of columns.

    Write a subclass as a frozen dataclass. Every method works along the last axis, which holds
    the columns of one draw in ``x`` and the statistics in ``eta``; other axes are broadcast.
    """

    #: The name that ``family=`` accepts and ``families_`` reports.
    name: ClassVar[str]
    #: The values allowed, as an error message would put it.
    support: ClassVar[str] = "any number"
    #: Whether all the columns of this family form one draw, rather than a draw each.
    joint: ClassVar[bool] = False
    #: Whether the columns are centred before the statistics are taken.
    centred: ClassVar[bool] = False
    #: Positions of the statistics whose natural parameter does not depend on y.
    constant: ClassVar[tuple[int, ...]] = ()
    #: How far a Newton step can be trusted to move a natural parameter that is near zero. Set it
    #: if the variance dies away exponentially, as it does for log odds and log means.
    trusted_step: ClassVar[float] = np.inf

    def contains(self, x: Array) -> Array:
        """Whether each value is in the support; the shape is that of ``x``."""
        return np.ones(x.shape, dtype=bool)

    def statistics(self, x: Array) -> Array:
        """The sufficient statistics ``T(x)``."""
        return x

    def terms(self, names: Sequence[str]) -> list[str]:
        """A name for each statistic, given the names of the columns of one draw."""
        return list(names)

    def log_base(self, x: Array) -> float | Array:
        """``log h(x)``, one value a draw."""
        return 0.0

    def interior(self, mean: Array, n_rows: float) -> Array:
        """A value of ``T`` near its mean and off the boundary, for pseudo-observations."""
        return mean

    @abstractmethod
    def start(self, mean: Array) -> Array:
        """A natural parameter inside the domain at which ``T`` has roughly this mean."""

    @abstractmethod
    def cumulant(self, eta: Array) -> Array:
        """``psi(eta)``, one value a draw; infinite or NaN outside the domain."""

    @abstractmethod
    def moments(self, eta: Array) -> tuple[Array, Array]:
        """The mean of ``T``, shape (..., t), and its covariance, shape (..., t, t)."""


def is_count(x: Array) -> Array:
    """Whether each value is a whole number from 0."""
    return (x >= 0) & (x == np.floor(x))


def trigamma(x: Array) -> Array:
    """For x > 0, and several times as fast as SciPy: eight terms, then Stirling's series."""
    far = 1 / (x + 8)
    tail = np.polyval([7 / 6, -691 / 2730, 5 / 66, -1 / 30, 1 / 42, -1 / 30, 1 / 6, 1], far * far)
    return sum((1 / np.square(x + step) for step in range(8)), far * (tail + far / 2))


def diagonal_matrices(values: Array) -> Array:
    """The diagonal matrices that hold the last axis."""
    return values[..., None] * np.eye(values.shape[-1])


def outer(values: Array) -> Array:
    """The outer product of the last axis with itself."""
    return values[..., :, None] * values[..., None, :]
