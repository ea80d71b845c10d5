"""Choosing the kernel's bandwidths and the ridge, on rows that were not fitted.

An isotropic kernel spends most of its basis on directions that y ignores. So the Gaussian kernel
is stretched along the gradients of a first fit, and the stretch is kept if it predicts better in
folds that learn it afresh.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from itertools import islice

import numpy as np

from suffice.core.typing import Array
from suffice.methods.kernel.features import KernelMap
from suffice.methods.kernel.ridge import RIDGES, RidgePath, TuningSample
from suffice.numerics.kernels import FIXED_KERNELS
from suffice.selection.cross_validation import held_out_losses, held_out_rows, standard_error

MULTIPLES = (1 / 16, 1 / 4, 1.0, 4.0)
_LANDMARKS = 250
_METRIC_LANDMARKS = 150
_METRIC_STEPS = 3
# Below a half, so that a direction which one fit neglects can come back in the next.
_METRIC_POWER = 0.35
_METRIC_MOST_COLUMNS = 200
_METRIC_FEWEST_ROWS = 40


@dataclass(frozen=True)
class Grid:
    """What may vary: gamma as multiples of the usual one, unless it is fixed, and the ridge."""

    kernel_map: KernelMap
    multiples: tuple[float, ...] = MULTIPLES
    fixed_gamma: float | None = None
    ridges: Array = field(default_factory=lambda: RIDGES)
    n_basis: int | None = None

    def gamma(self, sample: TuningSample, multiple: float) -> float:
        """Gamma for these points."""
        if self.fixed_gamma is not None:
            return self.fixed_gamma
        # These kernels take distances that are not squared, and are larger by about sqrt(p).
        if self.kernel_map.kernel in ("laplacian", "chi2"):
            return multiple * float(np.sqrt(sample.usual_gamma / sample.points.any(axis=0).sum()))
        return multiple * sample.usual_gamma

    def path(self, sample: TuningSample, multiple: float, size: int = _LANDMARKS) -> RidgePath:
        """The regressions at one bandwidth."""
        gamma = self.gamma(sample, multiple)
        kernel_map = replace(self.kernel_map, landmarks=sample.landmarks(size), gamma=gamma)
        return RidgePath(sample, kernel_map, self.ridges, self.n_basis)

    def paths(self, sample: TuningSample) -> dict[float, RidgePath]:
        """The regressions at every bandwidth, by multiple."""
        kernel = self.kernel_map.kernel
        free = self.fixed_gamma is None and not callable(kernel) and kernel not in FIXED_KERNELS
        return {m: self.path(sample, m) for m in (self.multiples if free else (1.0,))}


@dataclass(frozen=True)
class Tuned:
    """The chosen setting, as a path and a position among its ridges, and all isotropic paths."""

    metric: Array | None
    path: RidgePath
    ridge_index: int
    isotropic: list[RidgePath]

    @property
    def ridge(self) -> float:
        """The ridge, as a share of the largest feature's variance."""
        return float(self.path.ridges[self.ridge_index])


def tune(sample: TuningSample, grid: Grid, learn_metric: bool) -> Tuned:
    """The setting with the least error on rows or clusters left out."""
    paths = isotropic = grid.paths(sample)
    metric = None
    if learn_metric and can_learn_metric(sample):
        multiple = best_multiple(paths)
        steps = _cross_validated_steps(sample, grid, multiple)
        if steps:
            metric = next(islice(learned_metrics(sample, grid, multiple), steps, None))[0]
            paths = grid.paths(sample.through(metric))
    path = paths[best_multiple(paths)]
    losses = overall(path.own_losses, sample.classes)
    # Of ridges that tie to four digits, the largest leaves the best conditioned problem.
    ridge_index = int(np.flatnonzero(losses <= losses.min() * (1 + 1e-4))[-1])
    return Tuned(metric, path, ridge_index, list(isotropic.values()))


def can_learn_metric(sample: TuningSample) -> bool:
    """Whether there are columns to weigh, and rows enough to weigh them."""
    p = int(sample.points.any(axis=0).sum())
    return 1 < p <= _METRIC_MOST_COLUMNS and len(sample) >= max(_METRIC_FEWEST_ROWS, p)


def overall(losses: Array, classes: bool) -> Array:
    """One loss from those of the targets, on the last axis: all classes, or y's best function."""
    return losses.mean(axis=-1) if classes else losses.min(axis=-1)


def best_multiple(paths: dict[float, RidgePath]) -> float:
    """The bandwidth whose best ridge has the least loss."""
    return min(paths, key=lambda m: overall(paths[m].own_losses, paths[m].sample.classes).min())


def learned_metrics(
    sample: TuningSample, grid: Grid, multiple: float
) -> Iterator[tuple[Array, RidgePath]]:
    """Metrics with their fits: the identity, then each from the gradients of the fit before."""
    metric = np.eye(sample.points.shape[1])
    while True:
        path = grid.path(sample.through(metric), multiple, _METRIC_LANDMARKS)
        yield metric, path
        products = metric @ path.gradient_products(path.coefficients) @ metric
        values, vectors = np.linalg.eigh(products)
        lengths = (np.maximum(values, 0) / max(values[-1], 1e-300) + 1e-9) ** _METRIC_POWER
        metric = vectors * lengths @ vectors.T


def clear_gain(before: Array, after: Array, held_out: TuningSample) -> float:
    """The fall in the mean log loss less its standard error, from errors (rows, targets)."""
    weights, clusters = held_out.weights, held_out.clusters
    shares = weights / weights.sum()
    old, new = shares @ before + 1e-9, shares @ after + 1e-9
    influence = (before / old - after / new).mean(axis=1)
    # A heavier row stands for copies, which say no more than the one.
    error = standard_error(
        influence, weights, np.arange(len(weights)) if clusters is None else clusters
    )
    return float(np.log(old / new).mean() - error)


def _cross_validated_steps(sample: TuningSample, grid: Grid, multiple: float) -> int:
    def score(train: Array, test: Array) -> Iterator[tuple[int, Array]]:
        fits = islice(learned_metrics(sample.take(train), grid, multiple), _METRIC_STEPS + 1)
        return enumerate(path.errors_on(sample.take(test).through(metric)) for metric, path in fits)

    before, *after = held_out_losses(sample.splits, score).values()
    held_out = sample.take(held_out_rows(sample.splits))
    return int(np.argmax([0, *(clear_gain(before, errors, held_out) for errors in after)]))
