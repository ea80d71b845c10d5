"""Kernel ridge regression on a small sample, which is how every setting is judged."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.spatial.distance import pdist

from suffice.core.typing import Array
from suffice.data.rows import Rows
from suffice.data.sampling import (
    FEWEST_CLUSTERS,
    canonical_order,
    merge_copies,
    stratified_folds,
    systematic_sample,
)
from suffice.data.slicing import Response
from suffice.methods.kernel.features import KernelMap
from suffice.methods.kernel.responses import tuning_targets
from suffice.numerics import inducing
from suffice.selection.cross_validation import N_FOLDS, Split, splits

# As shares of the largest feature's variance.
RIDGES = 10 ** np.arange(-7, 0.6, 0.5)
TUNING_ROWS = 2000
_DISTANCE_ROWS = 300
_ENOUGH_HELD_OUT = 400


@dataclass(frozen=True)
class TuningSample:
    """Rows in an order that the data fix, with copies of a row merged into one heavier row.

    ``positions`` are the rows' places in the full sample. ``clusters`` are held out whole.
    """

    points: Array
    targets: Array
    weights: Array
    positions: Array
    classes: bool
    clusters: Array | None = None

    def __len__(self) -> int:
        return len(self.points)

    def take(self, rows: Array) -> "TuningSample":
        """The rows at these positions."""
        parts = self.points, self.targets, self.weights, self.positions
        points, targets, weights, positions = (part[rows] for part in parts)
        clusters = None if self.clusters is None else self.clusters[rows]
        return TuningSample(points, targets, weights, positions, self.classes, clusters)

    def through(self, matrix: Array | None) -> "TuningSample":
        """The same rows in other coordinates."""
        return self if matrix is None else replace(self, points=self.points @ matrix)

    def landmarks(self, size: int) -> Array:
        """At most this many of the points, spread over the range of y."""
        return self.points[systematic_sample(np.arange(len(self)), size)[0]]

    @cached_property
    def usual_gamma(self) -> float:
        """One over the square of the mean distance between rows."""
        distances = pdist(self.landmarks(_DISTANCE_ROWS))
        return float(distances.mean() ** -2) if distances.any() else 1.0

    @cached_property
    def folds(self) -> Array:
        """A fold for each row."""
        return stratified_folds(np.arange(len(self)), N_FOLDS, clusters=self.clusters)

    @cached_property
    def splits(self) -> list[Split]:
        """Training and held-out positions, for as many of the folds as hold out enough rows."""
        return splits(self.folds, _ENOUGH_HELD_OUT)


def tuning_sample(
    rows: Rows,
    response: Response,
    weights: Array | None,
    mean: Array,
    factor: Array,
    size: int,
    clusters: Array | None,
) -> TuningSample:
    """Up to ``size`` rows, as ``(x - mean) * factor``."""
    order = canonical_order(rows, response.values, mean, factor)
    positions, mass = systematic_sample(order, size, weights)
    X, y = rows.take(positions), response.values[positions]
    first, mass = merge_copies(X, y, mass, size)
    classes = response.kind == "classes"
    targets = tuning_targets(y[first], mass, classes)
    positions = positions[first]
    if clusters is not None:
        clusters = clusters[positions] if len(set(clusters[positions])) >= FEWEST_CLUSTERS else None
    return TuningSample((X[first] - mean) * factor, targets, mass, positions, classes, clusters)


class RidgePath(inducing.RidgePath):
    """The ridge path of a subsample on one kernel's features."""

    def __init__(
        self,
        sample: TuningSample,
        kernel_map: KernelMap,
        ridges: Array = RIDGES,
        n_basis: int | None = None,
    ) -> None:
        self.sample, self.kernel_map = sample, kernel_map
        values = kernel_map.at(sample.points)
        super().__init__(values, kernel_map.root(), sample.weights, ridges, n_basis)

    def left_out_errors(self, targets: Array) -> Array:
        """With clusters a whole fold is left out, since a row's neighbours would vouch for it."""
        if self.sample.clusters is None:
            return super().left_out_errors(targets)
        errors = np.empty((len(targets), len(self.ridges), targets.shape[1]))
        for train, test, path in self._without_folds:
            centred, values = (
                targets - path.shares @ targets[train],
                self.values[test] - path.centre,
            )
            for ridge in range(len(self.ridges)):
                slopes = path.solve(centred[train], np.full(targets.shape[1], ridge))
                errors[test, ridge] = centred[test] - values @ slopes
        return errors

    @cached_property
    def _without_folds(self) -> list[tuple[Array, Array, inducing.RidgePath]]:
        root, weights = self.matrix * np.sqrt(self.variances), self.sample.weights
        return [
            (train, test, inducing.RidgePath(self.values[train], root, weights[train], self.ridges))
            for train, test in splits(self.sample.folds)
        ]

    @cached_property
    def own_losses(self) -> Array:
        """The losses for the sample's targets."""
        return self.losses(self.sample.targets)

    @cached_property
    def coefficients(self) -> Array:
        """The fit to each of the sample's targets at its own best ridge, (landmarks, targets)."""
        return self.solve(self.sample.targets, self.own_losses.argmin(axis=0))

    def errors_on(self, other: TuningSample) -> Array:
        """The squared errors of those fits on other rows, (rows, targets)."""
        fitted = (self.kernel_map.at(other.points) - self.centre) @ self.coefficients
        return (other.targets - self.shares @ self.sample.targets - fitted) ** 2

    def gradient_products(self, coefficients: Array) -> Array:
        """The mean outer product of these functions' gradients, added over the functions."""
        total = np.zeros((self.sample.points.shape[1],) * 2)
        for column in coefficients.T:
            gradients = self.kernel_map.gradients(self.sample.points, self.values, column)
            total += (gradients.T * self.shares) @ gradients
        return total
