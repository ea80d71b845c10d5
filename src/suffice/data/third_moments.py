"""Moments up to the third of a response and the predictors, summed over blocks of rows."""

from dataclasses import dataclass, replace
from zlib import crc32

import numpy as np

from suffice.core.typing import Array
from suffice.data.moments import SliceMoments

MANY_CELLS = 100_000
_NEAR = 30.0


@dataclass(frozen=True)
class ThirdMoments:
    """Weighted sums over u = (t, x) - origin, where t holds q columns made from the response.

    ``cubes[a]`` sums ``u[a] x x'``, for as many leading columns of u as were asked for.
    ``peak`` is as in :class:`SliceMoments`. ``marks`` holds a checksum of each distinct row
    while they are so few that the sums determine them, and is None from then on.
    """

    origin: Array
    n: float
    sums: Array
    products: Array
    cubes: Array
    peak: Array
    marks: frozenset[int] | None = None

    @classmethod
    def of(cls, X: Array, targets: Array, weights: Array | None, depth: int) -> "ThirdMoments":
        """The moments of one block, with cubes for the first ``depth`` columns of u."""
        (n, p), q = X.shape, targets.shape[1]
        with np.errstate(invalid="ignore", over="ignore"):  # the caller names a bad cell
            origin = np.concatenate([targets[0], X[0]])
            if X.size > MANY_CELLS:
                first = np.concatenate([targets[:16], X[:16]], axis=1)
                spread = (first.max(axis=0) - first.min(axis=0)) / 4
                origin[:q] = origin_for(origin[:q], spread[:q])
                origin[q:] = origin_for(origin[q:], spread[q:])
            leading = (targets - origin[:q]).T
            centred = unweighted = X - origin[q:] if origin[q:].any() else X
            mass, weighted = np.ones(n), leading
            if weights is not None:
                mass, weighted = weights, leading * weights
                centred = centred * np.sqrt(weights)[:, None]
            products = np.empty((q + p, q + p))
            products[q:, q:] = scatter = centred.T @ centred
            products[:q, :q] = weighted @ leading.T
            products[:q, q:] = weighted @ unweighted
            products[q:, :q] = products[:q, q:].T
            total, sums = float(mass.sum()), np.concatenate([leading @ mass, mass @ unweighted])
            if depth > q:
                cubes = _cubes(np.vstack([leading, unweighted.T]), centred)
            else:
                cubes = np.empty((depth, p, p))
                for cube, target in zip(cubes, leading, strict=False):
                    # Lifted to be positive, the target enters a cheaper, symmetric product.
                    lowest = target.min()
                    lifted = centred * np.sqrt(target - lowest)[:, None]
                    cube[:] = lifted.T @ lifted + lowest * scatter
            peak = scatter.diagonal() - sums[q:] ** 2 / total
        moments = cls(origin, total, sums, products, cubes, peak)
        if not depth:
            return moments
        some = slice(None, None, max(1, n // (4 * moments.decomposable)))
        return moments._marked(frozenset(map(crc32, np.ascontiguousarray(X[some]))))

    def __add__(self, other: "ThirdMoments") -> "ThirdMoments":
        other = other.about(self.origin)
        with np.errstate(invalid="ignore", over="ignore"):
            total = ThirdMoments(
                self.origin,
                self.n + other.n,
                self.sums + other.sums,
                self.products + other.products,
                self.cubes + other.cubes,
                np.maximum(self.peak, other.peak),
            )
        first, second = (part.marks if part.n else frozenset() for part in (self, other))
        return total if first is None or second is None else total._marked(first | second)

    def _marked(self, marks: frozenset[int]) -> "ThirdMoments":
        return replace(self, marks=marks) if len(marks) <= self.decomposable else self

    @property
    def decomposable(self) -> int:
        """The most rows that the sums can determine: as many unknowns as there are sums."""
        p = len(self.peak)
        n_sums = (p + 1) * (p + 4) // 2 + p * (p + 1) // 2
        if len(self.cubes) > self.n_targets:
            n_sums += p * (p + 1) * (p + 2) // 6
        return n_sums // (p + 1)

    def of_predictors(self, by_class: bool) -> SliceMoments:
        """The moments of x alone: in each class, if t indicates the class, or over all rows."""
        q = self.n_targets
        counts, sums = np.array([self.n]), self.sums[None, q:]
        products = self.products[None, q:, q:]
        if by_class:
            share = self.origin[:q]
            counts = self.sums[:q] + share * counts
            sums = self.products[:q, q:] + share[:, None] * sums
            products = self.cubes[:q] + share[:, None, None] * products
        return SliceMoments(self.origin[q:], counts, sums, products, self.peak)

    @property
    def n_targets(self) -> int:
        """The number of columns of t."""
        return len(self.origin) - len(self.peak)

    @property
    def mean(self) -> Array:
        """The mean of (t, x)."""
        return self.origin + self.sums / self.n

    def about(self, origin: Array) -> "ThirdMoments":
        """The same moments, summed about another origin."""
        if (origin == self.origin).all():
            return self
        with np.errstate(invalid="ignore", over="ignore"):
            return self._shifted(self.origin - origin, origin)

    def centred(self) -> "ThirdMoments":
        """The moments about the mean itself, which no float need equal."""
        with np.errstate(invalid="ignore", over="ignore"):
            return self._shifted(-self.sums / self.n, self.mean)

    def scaled(self, factor: float) -> "ThirdMoments":
        """The moments with every weight multiplied by a factor."""
        sums, products, cubes, peak = (
            factor * part + 0.0 for part in (self.sums, self.products, self.cubes, self.peak)
        )
        return ThirdMoments(self.origin, factor * self.n, sums, products, cubes, peak, self.marks)

    def regrouped(self, membership: Array, by_slice: bool) -> "ThirdMoments":
        """The moments with other classes, where t indicates the class and ``by_slice`` is true."""
        if not by_slice:
            return self
        new, old = membership.shape
        matrix = np.eye(new + len(self.peak), len(self.origin), old - new)
        matrix[:new] = 0
        matrix[:new, :old] = membership
        depth = len(self.cubes)
        cubes = np.tensordot(matrix[: depth + new - old, :depth], self.cubes, 1)
        products = matrix @ self.products @ matrix.T
        origin, sums = matrix @ self.origin, matrix @ self.sums
        return ThirdMoments(origin, self.n, sums, products, cubes, self.peak, self.marks)

    def _shifted(self, shift: Array, origin: Array) -> "ThirdMoments":
        q, depth = self.n_targets, len(self.cubes)
        sums = self.sums + self.n * shift
        cross = (self.sums + sums)[:, None] * (shift / 2)
        products = self.products + cross + cross.T
        cubes = self.cubes
        if depth:
            halfway = self.products[:depth, q:] + self.sums[:depth, None] * (shift[q:] / 2)
            cross = halfway[:, :, None] * shift[q:]
            cubes = cubes + cross + cross.transpose(0, 2, 1)
            cubes += shift[:depth, None, None] * products[q:, q:]
        return ThirdMoments(origin, self.n, sums, products, cubes, self.peak, self.marks)


def origin_for(centre: Array, spread: Array) -> Array:
    """0, which spares a subtraction, if it costs under three digits. Otherwise the centre."""
    return np.zeros_like(centre) if (np.abs(centre) <= _NEAR * spread).all() else centre


def signed_scatter(X: Array, weights: Array) -> Array:
    """The sum of ``weight x x'``. It is quickest if few weights are negative."""
    rows = X * np.sqrt(np.abs(weights))[:, None]
    negative = rows[weights < 0]
    return rows.T @ rows - 2 * (negative.T @ negative)


def _cubes(factors: Array, centred: Array) -> Array:
    """The sums of ``factor x x'``. Each pair of columns is multiplied once."""
    p, columns = centred.shape[1], np.ascontiguousarray(centred.T)
    cubes = np.empty((len(factors), p, p))
    for at in range(p):
        cubes[:, at, at:] = cubes[:, at:, at] = factors @ (columns[at:] * columns[at]).T
    return cubes
