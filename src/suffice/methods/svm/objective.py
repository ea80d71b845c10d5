"""The machines' objective, w'w + cost * mean(loss), on rows in memory or on a row source."""

from collections.abc import Callable
from functools import partial, reduce
from typing import Any

import numpy as np

from suffice.core.threads import thread_map
from suffice.core.typing import Array
from suffice.core.whitening import Whitening
from suffice.data.rows import Rows, add
from suffice.methods.svm.blocks import Block, Columns, Frame, Settings, StoredBlock

# How far single precision may misplace a minimum, beside the length of w and absolutely.
_BLUR, _LEAST_BLUR = 1e-6, 3e-7
_CACHED_CELLS = 600_000
_KEPT_CELLS = 8_000_000  # in single precision, as much memory as a pilot may take


class Objective:
    """The objective on one block of rows, as a batch for Newton's method."""

    cheap_hessians = True

    def __init__(self, block: Block, tol: float) -> None:
        self.block, self.settings, self.tol = block, block.settings, tol
        # While smoothing is still being narrowed, this share of its width is accurate enough.
        self.slack = 0.0
        self.single = block.dtype != float
        self._last: tuple[Array, Array, Array] | None = None
        self._penalty = np.array([2.0] * (block.size - 1) + [0.0])

    @property
    def rounding(self) -> float:
        """The relative error of a value."""
        return 2e-6 if self.single else 1e-13

    def evaluate(self, points: Array, which: Array) -> tuple[Array, Array]:
        losses, pulls = self._sums(points, which)
        shrinkage = self._penalty * points
        values = np.vecdot(shrinkage, points) / 2 + self.settings.cost * losses
        return values, shrinkage - self.settings.cost * pulls

    def hessians(self, points: Array, which: Array, exact: bool) -> Array:
        hessians = self.settings.cost * self._grams(points, which, exact)
        diagonal = np.einsum("mjj->mj", hessians)
        # The offset has no penalty, and so no curvature when no row is near the margin.
        lone = diagonal[:, -1] == 0
        diagonal *= 1 + self.rounding / 10
        diagonal += self._penalty
        diagonal[lone, -1] = self.settings.cost
        return hessians

    def tolerances(self, points: Array, which: Array) -> Array:
        widths = self.settings.widths[which]
        if self.slack:
            return self.slack * widths
        normals = points[:, :-1]
        lengths = np.sqrt(np.vecdot(normals, normals))
        if self.single:
            return max(10 * self.tol, _BLUR) * lengths + _LEAST_BLUR
        # An error wider than the smoothing could hide a row on the wrong side of a corner.
        return np.minimum(self.tol * lengths, 1e-3 * widths + 1e-15 * lengths) + 1e-14

    def _sums(self, points: Array, which: Array) -> tuple[Array, Array]:
        return _summed_pulls(points, self.block, self._selector(which))

    def _grams(self, points: Array, which: Array, exact: bool) -> Array:
        curvatures = self.block.curvatures(points, self._selector(which))
        if self.block.is_small:
            return self.block.gram(curvatures)
        earlier = None
        if self._last is not None and np.isin(which, self._last[0]).all():
            places, curvatures_then, grams_then = self._last[0].searchsorted(which), *self._last[1:]
            earlier = curvatures_then[places], [grams_then[at] for at in places]
        self._last = which, curvatures, self.block.gram(curvatures, earlier)
        return self._last[2]

    def _selector(self, which: Array) -> Any:
        return slice(None) if len(which) == len(self.settings.widths) else which


class RoughObjective(Objective):
    """The objective on a subsample, where a start is wanted and a rough Hessian will do."""

    def __init__(self, block: Block, tol: float, whitening: Whitening) -> None:
        super().__init__(block, tol)
        self.variances = whitening.covariance.diagonal()

    def _grams(self, points: Array, which: Array, exact: bool) -> Array:
        curvatures = self.block.curvatures(points, self._selector(which))
        return _elliptical_grams(self.block, points, curvatures, self.variances)


class StreamedObjective(Objective):
    """The objective on a row source. ``pilot`` is a weighted subsample, for estimating Hessians."""

    cheap_hessians = False

    def __init__(
        self, pilot: Block, tol: float, rows: Rows, columns: Columns, frame: Frame
    ) -> None:
        super().__init__(pilot, tol)
        self.rows, self.columns, self.frame, self.single = rows, columns, frame, False
        self._kept: dict[bool, list[Block]] = {}

    def set_precision(self, which: Array, exact: bool = False) -> None:
        """Work in single precision if the rows and these machines bear it, unless ``exact``."""
        single, (n, p) = not exact and self.settings[which].bear_single, self.rows.shape
        # Only a corner takes enough passes to repay a whitened copy.
        keep = self.rows.in_memory and self.settings.loss.piecewise_linear and not exact
        cells = n * (p + len(self.settings.widths))
        keep &= cells <= (_KEPT_CELLS if single else _CACHED_CELLS)
        if keep and single not in self._kept and cells <= _CACHED_CELLS:
            Z, dtype = self.rows.map(self.frame.whitening), np.float32 if single else float
            self._kept[single] = [Block(self.settings, Z, self.columns, dtype)]
        elif keep and single not in self._kept:
            self.single = self.frame.bears_single
            self._kept[single] = self._pass(_whitened, self.settings)
        self.single = single and (keep or self.frame.bears_single)
        self.cheap_hessians = keep and not single

    def reduce(
        self, function: Callable[[Any], Any], which: Array, merge: Callable[..., Any] = add
    ) -> Any:
        """Merge a function of a block, which knows only these machines, over all the rows."""
        if not (kept := self._kept.get(self.single)):
            return self._pass(function, self.settings[which], merge)
        return reduce(merge, thread_map(lambda block: function(block[which]), kept))

    def _pass(
        self, function: Callable[[Any], Any], settings: Settings, merge: Callable[..., Any] = add
    ) -> Any:
        dtype = np.float32 if self.single else float
        apply = partial(_on_block, function, settings, dtype, self.frame)
        return self.rows.reduce(apply, *self.columns, merge=merge)

    def _sums(self, points: Array, which: Array) -> tuple[Array, Array]:
        return self.reduce(partial(_summed_pulls, points), which)

    def _grams(self, points: Array, which: Array, exact: bool) -> Array:
        size = points.shape[1]
        grams = np.empty((len(which), size, size))
        thin = np.ones(len(which), dtype=bool)
        if not exact and (self.block.dtype == float or self.settings[which].bear_single):
            curvatures = self.block.curvatures(points, self._selector(which))
            effective = curvatures.sum(axis=1) ** 2 / (np.vecdot(curvatures, curvatures) + 1e-30)
            variances = self.frame.whitening.covariance.diagonal()
            # Where a ridge has left little variance, the penalty outweighs any error.
            stiffness = self.settings.cost * curvatures.sum(axis=1)[:, None] * variances
            counted = (
                size if variances.min() == 1 else 1 + np.sum(stiffness / (2 + stiffness), axis=1)
            )
            thin = effective < 5 * counted
            if not thin.all():
                curvatures = curvatures[~thin]
                target = _elliptical_grams(self.block, points[~thin], curvatures, variances)
                grams[~thin] = _denoise(self.block.gram(curvatures), target, effective[~thin])
        if thin.any():
            grams[thin] = self.reduce(partial(_exact_gram, points[thin]), which[thin])
        return grams


def _elliptical_grams(block: Block, points: Array, curvatures: Array, variances: Array) -> Array:
    """What the Hessians would be for elliptical z of these variances, at a small part of the cost.

    That is a multiple of the covariance, except in the plane of the normal and the offset.
    """
    variances = np.append(variances, 0.0)
    units = points / (np.sqrt(points**2 @ variances) + 1e-300)[:, None]
    units[:, -1] = 0
    along = block.decisions(units)
    weighted, ones = curvatures * along, np.ones(along.shape[1], along.dtype)
    total, first, second = curvatures @ ones, weighted @ ones, np.vecdot(weighted, along)
    units *= variances
    grams = units[:, :, None] * ((second - total)[:, None] * units)[:, None, :]
    grams[:, -1] = grams[:, :, -1] = -first[:, None] * units
    variances[-1] = 1
    np.einsum("mjj->mj", grams)[:] += total[:, None] * variances
    return grams


def _denoise(grams: Array, target: Array, n_rows: Array) -> Array:
    """Shrink Hessians from this many rows towards a target, as far as noise explains the gap."""
    departure = grams - target
    noise = np.einsum("mjj->m", target) ** 2 / n_rows
    keep = np.maximum(1 - noise / (np.sum(departure**2, axis=(1, 2)) + 1e-300), 0)
    return target + keep[:, None, None] * departure


def _on_block(
    function: Callable[[StoredBlock], Any],
    settings: Settings,
    dtype: Any,
    frame: Frame,
    X: Array,
    *columns: Any,
) -> Any:
    return function(StoredBlock(settings, X, Columns(*columns), dtype, frame))


def _whitened(block: StoredBlock) -> list[Block]:
    return [Block(block.settings, block.design()[:, :-1], block.columns, np.float32)]


def _summed_pulls(points: Array, block: Block, which: Any = slice(None)) -> tuple[Array, Array]:
    losses, pulls = block.pulls(points, which)
    return losses, block.sums(pulls)


def _exact_gram(points: Array, block: Block) -> Array:
    return block.gram(block.curvatures(points))
