"""Simulated regressions whose true reduction is known."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from suffice.core.parameters import check_choice, check_number, generator
from suffice.core.typing import Array, Seed

_Link = Callable[[Array, Array], Array]


def _radial(a: Array, b: Array) -> Array:
    radius = np.hypot(a, b)
    return radius * np.log(radius)


_LINKS: dict[str, _Link] = {
    "I": lambda a, b: a + b,
    "II": lambda a, b: a / (0.5 + (b + 1) ** 2),
    "III": lambda a, b: a * (a + b + 1),
    "IV": lambda a, b: a**2 + b,
    "V": _radial,
}
MODELS = tuple(_LINKS)


@dataclass(frozen=True)
class Simulation:
    """A simulated sample. It unpacks as ``X, y``.

    Attributes
    ----------
    X : ndarray of shape (n, p)
    y : ndarray of shape (n,)
    components : ndarray of shape (d, p)
        Orthonormal rows that span the central subspace.
    reduction : ndarray of shape (n,)
        The one nonlinear function of X that y depends on.
    """

    X: Array
    y: Array
    components: Array
    reduction: Array

    @property
    def dimension(self) -> int:
        """The dimension of the central subspace."""
        return len(self.components)

    def __iter__(self) -> Iterator[Array]:
        return iter((self.X, self.y))


def make_model(
    model: str = "I",
    n_samples: int = 100,
    n_features: int = 10,
    *,
    noise: float = 0.2,
    random_state: Seed = None,
) -> Simulation:
    """Draw from one of the models of Artemiou and Dong (2016), with standard normal X.

    ======  ==================================  ===
    Model   y, less the noise                   d
    ======  ==================================  ===
    I       x0 + x1                             1
    II      x0 / (0.5 + (x1 + 1)^2)             2
    III     x0 (x0 + x1 + 1)                    2
    IV      x0^2 + x1                           2
    V       r log r, with r^2 = x0^2 + x1^2     2
    ======  ==================================  ===

    Parameters
    ----------
    model : {"I", "II", "III", "IV", "V"}
    n_samples, n_features : int
    noise : float
        The standard deviation of the normal noise added to y.
    random_state : int or Generator, optional

    Returns
    -------
    Simulation
    """
    check_choice("model", model, MODELS)
    check_number("n_samples", n_samples, 1, integer=True)
    check_number("n_features", n_features, 2, integer=True)
    check_number("noise", noise, 0)
    rng = generator(random_state)
    X = rng.standard_normal((n_samples, n_features))
    signal = _LINKS[model](X[:, 0], X[:, 1])
    components = np.eye(2, n_features)
    if model == "I":
        components = components.sum(axis=0, keepdims=True) / np.sqrt(2)
    reduction = X[:, 0] ** 2 + X[:, 1] ** 2 if model == "V" else signal
    return Simulation(X, signal + noise * rng.standard_normal(n_samples), components, reduction)
