"""Families that share out a whole: categories, counts of categories, and compositions."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import digamma, gammaln

from suffice.core.typing import Array
from suffice.numerics.families.base import Family, diagonal_matrices, is_count, outer, trigamma


class _LogOdds(Family):
    """One trial, with natural parameters that are log odds against the first category."""

    trusted_step = 4.0

    def start(self, mean: Array) -> Array:
        return np.log(mean / (1 - mean.sum(axis=-1, keepdims=True)))

    def cumulant(self, eta: Array) -> Array:
        top = eta.max(axis=-1, initial=0)
        return top + np.log(np.exp(-top) + np.exp(eta - top[..., None]).sum(axis=-1))

    def moments(self, eta: Array) -> tuple[Array, Array]:
        mean = np.exp(eta - self.cumulant(eta)[..., None])
        return mean, diagonal_matrices(mean) - outer(mean)


@dataclass(frozen=True)
class Categorical(_LogOdds):
    """A column of category codes. The statistics indicate each level but the first.

    Parameters
    ----------
    levels : tuple of float
        The codes; by default those found in the training rows.
    labels : tuple of str
        What each level is called in the names of terms; by default its code.
    """

    name = "categorical"
    support = "the levels seen in training"

    levels: tuple[float, ...] = ()
    labels: tuple[str, ...] = ()

    def contains(self, x: Array) -> Array:
        return np.isin(x, self.levels)

    def statistics(self, x: Array) -> Array:
        return (x == np.array(self.levels[1:])).astype(float)

    def terms(self, names: Sequence[str]) -> list[str]:
        labels = self.labels or [f"{level:.15g}" for level in self.levels]
        return [f"{names[0]}={label}" for label in labels[1:]]


@dataclass(frozen=True)
class Multinomial(_LogOdds):
    """Columns that count the categories of each row's trials, given the row's total.

    The statistics are the counts of each category but the first.
    """

    name = "multinomial"
    support = "whole numbers from 0"
    joint = True

    def contains(self, x: Array) -> Array:
        return is_count(x)

    def statistics(self, x: Array) -> Array:
        return x[..., 1:]

    def terms(self, names: Sequence[str]) -> list[str]:
        return list(names[1:])

    def log_base(self, x: Array) -> Array:
        return gammaln(x.sum(axis=-1) + 1) - gammaln(x + 1).sum(axis=-1)


@dataclass(frozen=True)
class Dirichlet(Family):
    """Columns that are the parts of a whole. The statistics are the logs of the shares.

    Each row is divided by its total, so percentages and proportions give the same fit.
    """

    name = "dirichlet"
    support = "numbers above 0"
    joint = True

    def contains(self, x: Array) -> Array:
        return x > 0

    def statistics(self, x: Array) -> Array:
        return np.log(x / x.sum(axis=-1, keepdims=True))

    def terms(self, names: Sequence[str]) -> list[str]:
        return [f"log({name})" for name in names]

    def log_base(self, x: Array) -> Array:
        return -self.statistics(x).sum(axis=-1)

    def start(self, mean: Array) -> Array:
        # Solves the likelihood equations with digamma(a) replaced by log(a - 1/2).
        geometric = np.exp(mean)
        shortfall = np.maximum(1 - geometric.sum(axis=-1, keepdims=True), 1e-15)
        return 0.5 + geometric * (mean.shape[-1] - 1) / (2 * shortfall)

    def cumulant(self, eta: Array) -> Array:
        value = gammaln(eta).sum(axis=-1) - gammaln(eta.sum(axis=-1))
        return np.where(eta.min(axis=-1) > 0, value, np.inf)

    def moments(self, eta: Array) -> tuple[Array, Array]:
        total = eta.sum(axis=-1, keepdims=True)
        covariance = diagonal_matrices(trigamma(eta)) - trigamma(total)[..., None]
        return digamma(eta) - digamma(total), covariance
