"""Families of one column."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import digamma, gammaln, logit

from suffice.core.typing import Array
from suffice.numerics.families.base import Family, is_count, trigamma


def softplus(eta: Array) -> Array:
    """``log(1 + exp(eta))``, several times faster than ``np.logaddexp``."""
    return np.maximum(eta, 0) + np.log1p(np.exp(-np.abs(eta)))


def logistic_moments(eta: Array) -> tuple[Array, Array]:
    """Mean and variance of a 0/1 value with these log odds, accurate in both tails."""
    odds = np.exp(-np.abs(eta))
    larger = 1 / (1 + odds)
    smaller = odds * larger
    return np.where(eta > 0, larger, smaller), larger * smaller


@dataclass(frozen=True)
class Bernoulli(Family):
    """Values 0 and 1. The statistic is x, and its natural parameter the log odds."""

    name = "bernoulli"
    support = "0 or 1"
    trusted_step = 4.0

    def contains(self, x: Array) -> Array:
        return (x == 0) | (x == 1)

    def interior(self, mean: Array, n_rows: float) -> Array:
        return (mean * n_rows + 0.5) / (n_rows + 1)

    def start(self, mean: Array) -> Array:
        return logit(mean)

    def cumulant(self, eta: Array) -> Array:
        return softplus(eta[..., 0])

    def moments(self, eta: Array) -> tuple[Array, Array]:
        mean, variance = logistic_moments(eta)
        return mean, variance[..., None]


@dataclass(frozen=True)
class Poisson(Family):
    """Counts. The statistic is x, and its natural parameter the log of the mean."""

    name = "poisson"
    support = "whole numbers from 0"
    trusted_step = 4.0

    def contains(self, x: Array) -> Array:
        return is_count(x)

    def log_base(self, x: Array) -> Array:
        return -gammaln(x[..., 0] + 1)

    def start(self, mean: Array) -> Array:
        return np.log(mean)

    def cumulant(self, eta: Array) -> Array:
        return np.exp(eta[..., 0])

    def moments(self, eta: Array) -> tuple[Array, Array]:
        mean = np.exp(eta)
        return mean, mean[..., None]


@dataclass(frozen=True)
class Exponential(Family):
    """Waiting times. The statistic is x, and its natural parameter minus the rate."""

    name = "exponential"
    support = "numbers from 0"

    def contains(self, x: Array) -> Array:
        return x >= 0

    def start(self, mean: Array) -> Array:
        return -1 / mean

    def cumulant(self, eta: Array) -> Array:
        return -np.log(-eta[..., 0])

    def moments(self, eta: Array) -> tuple[Array, Array]:
        return -1 / eta, 1 / eta[..., None] ** 2


@dataclass(frozen=True)
class Gamma(Family):
    """Positive amounts. The statistics x and log x go with minus the rate and the shape."""

    name = "gamma"
    support = "numbers above 0"

    def contains(self, x: Array) -> Array:
        return x > 0

    def statistics(self, x: Array) -> Array:
        return np.concatenate([x, np.log(x)], axis=-1)

    def terms(self, names: Sequence[str]) -> list[str]:
        return [names[0], f"log({names[0]})"]

    def log_base(self, x: Array) -> Array:
        return -np.log(x[..., 0])

    def start(self, mean: Array) -> Array:
        # Minka's approximation to the maximum-likelihood shape, good to 1.5%.
        gap = np.maximum(np.log(mean[..., 0]) - mean[..., 1], 1e-15)
        shape = (3 - gap + np.sqrt((gap - 3) ** 2 + 24 * gap)) / (12 * gap)
        return np.stack([-shape / mean[..., 0], shape], axis=-1)

    def cumulant(self, eta: Array) -> Array:
        rate, shape = -eta[..., 0], eta[..., 1]
        return np.where(shape > 0, gammaln(shape) - shape * np.log(rate), np.inf)

    def moments(self, eta: Array) -> tuple[Array, Array]:
        rate, shape = -eta[..., 0], eta[..., 1]
        mean = np.stack([shape / rate, digamma(shape) - np.log(rate)], axis=-1)
        covariance = np.stack([shape / rate**2, 1 / rate, 1 / rate, trigamma(shape)], axis=-1)
        return mean, covariance.reshape(*eta.shape, 2)
