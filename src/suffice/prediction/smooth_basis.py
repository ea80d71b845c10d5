"""A basis of smooth functions of a few scores, which continue as straight lines past the data."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from suffice.core.typing import Array
from suffice.data.rows import ArrayRows
from suffice.data.sampling import (
    canonical_order,
    column_scales,
    systematic_sample,
)
from suffice.numerics.inducing import choose_points, whitener
from suffice.numerics.kernels import matern

_TUNING_ROWS = 1500


@dataclass(frozen=True, eq=False)
class SmoothBasis:
    """The standardised scores, followed by a Matern kernel at each knot.

    ``low``, ``high``, ``knots`` and ``lengths`` are in standardised units.
    """

    mean: Array
    factor: Array
    low: Array
    high: Array
    knots: Array
    lengths: Array

    def __call__(self, scores: Array) -> Array:
        """The design matrix, (n, d + knots)."""
        standard = (scores - self.mean) * self.factor
        edge = np.clip(standard, self.low, self.high)
        design = self._inside(edge)
        beyond = np.flatnonzero((standard != edge).any(axis=1))
        if len(beyond):
            # The slope is taken over a standard deviation, since a fit is least sure at its edge.
            step = standard[beyond] - edge[beyond]
            distance = np.linalg.norm(step, axis=1, keepdims=True)
            design[beyond] += distance * (
                design[beyond] - self._inside(edge[beyond] - step / distance)
            )
        return design

    def prior_root(self) -> Array:
        """R such that ``design @ R`` has independent standard normal coefficients a priori."""
        d, knots = len(self.mean), self._points(self.knots)
        root = np.eye(d + len(knots))
        root[d:, d:] = whitener(matern(knots, knots))
        return root

    def with_lengths(self, lengths: Array, n_knots: int | None = None) -> "SmoothBasis":
        """The basis at other length scales, on its first knots: any such set is well spread."""
        return replace(self, lengths=lengths, knots=self.knots[:n_knots])

    def straight_in(self, others: Array, weights: Array) -> "SmoothBasis":
        """The basis on its scores followed by these, in which it does not bend."""
        mean, factor = column_scales(ArrayRows(others), weights)
        endless = np.full(len(mean), np.inf)
        return SmoothBasis(
            np.append(self.mean, mean),
            np.append(self.factor, factor),
            np.append(self.low, -endless),
            np.append(self.high, endless),
            np.pad(self.knots, [(0, 0), (0, len(mean))]),
            np.append(self.lengths, endless),
        )

    def _inside(self, standard: Array) -> Array:
        return np.hstack([standard, matern(self._points(standard), self._points(self.knots))])

    def _points(self, standard: Array) -> Array:
        return standard * (np.sqrt(5) / self.lengths)


def lay_out(
    scores: Array, y: Array, weights: Array, n_knots: int
) -> tuple[SmoothBasis, Array, Array]:
    """A basis for these scores, and the positions and weights of the rows to tune it on."""
    rows = ArrayRows(scores)
    mean, factor = column_scales(rows, weights)
    standard = (scores - mean) * factor
    chosen, mass = systematic_sample(canonical_order(rows, y, mean, factor), _TUNING_ROWS, weights)
    candidates = standard[chosen]
    # Drawing in the tails keeps a few stray rows from taking most of the knots.
    lower, centre, upper = np.quantile(
        candidates, [0.1, 0.5, 0.9], axis=0, weights=mass, method="inverted_cdf"
    )
    drawn_in = np.arcsinh((candidates - centre) / np.maximum((upper - lower) / 2, 0.01))
    knots = candidates[choose_points(drawn_in, n_knots, partial(matern, order=1.5), 1e-6)]
    low, high = standard.min(axis=0), standard.max(axis=0)
    return SmoothBasis(mean, factor, low, high, knots, np.ones(len(mean))), chosen, mass
