"""Blocks of rows with each machine's labels, whitened or as they are stored.

A point is (w, b) in whitened coordinates. A row's design is (z, -1), and its decision value is
u = w'z - b. Far from the solution single precision is enough, and twice as fast.
"""

from copy import copy
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from suffice.core.typing import Array
from suffice.core.whitening import Whitening
from suffice.methods.svm.splits import Splits
from suffice.numerics.losses import Loss

_OUTER_PRODUCT_CELLS = 250_000
_NARROWEST_IN_SINGLE = 1e-3
_MOST_MAGNIFIED = 100.0
_LARGEST_IN_SINGLE = 1e15


class Columns(NamedTuple):
    """What is known of each row besides x. ``targets`` is standardised y, for a regression."""

    codes: Array
    weights: Array | None
    targets: Array | None


@dataclass(frozen=True)
class Settings:
    """The machines, less the rows. ``cost`` is that of one row; ``widths`` changes in place."""

    splits: Splits
    loss: Loss
    cost: float
    widths: Array

    def __getitem__(self, which: Array) -> "Settings":
        if len(which) == len(self.widths):
            return self
        return Settings(self.splits[which], self.loss, self.cost, self.widths[which])

    @property
    def bear_single(self) -> bool:
        """Whether the loss and its smoothing are coarse enough for single precision."""
        return self.loss.bears_single and self.widths.min() > _NARROWEST_IN_SINGLE


class Frame(NamedTuple):
    """How stored rows are whitened, whether to centre them first, and if float32 can hold them."""

    whitening: Whitening
    centres: bool
    bears_single: bool

    @classmethod
    def of(cls, whitening: Whitening, scale: Array) -> "Frame":
        """The frame for columns with these standard deviations."""
        sizes, matrix = np.abs([whitening.mean, scale]), np.abs(whitening.matrix)
        by_mean, by_spread = (sizes @ matrix).max(axis=1) > _MOST_MAGNIFIED
        extreme = max(sizes.max(), matrix.max()) > _LARGEST_IN_SINGLE
        return cls(whitening, by_mean, not (by_spread or extreme))


class Block:
    """Whitened rows in memory. ``which``, where it is taken, picks machines."""

    def __init__(self, settings: Settings, Z: Array, columns: Columns, dtype: Any = float) -> None:
        self.settings, self.columns, self.dtype = settings, columns, np.dtype(dtype)
        splits, (codes, weights, targets) = settings.splits, columns
        self.targets = 1.0 if targets is None else self._cast(targets)
        self.signs = self._cast(splits.signs).take(codes, axis=1)
        self.weights = None if weights is None else self._cast(weights)
        if splits.weights is not None:
            own = self._cast(splits.weights).take(codes, axis=1)
            self.weights = own if self.weights is None else own * self.weights
        elif self.weights is not None:
            self.weights = np.broadcast_to(self.weights, self.signs.shape)
        self._outer_products: Array | None = None
        self._hold(Z)

    def __getitem__(self, which: Array) -> "Block":
        """The same rows, for only these machines."""
        if len(which) == len(self.signs):
            return self
        block = copy(self)
        block.settings, block.signs = self.settings[which], self.signs[which]
        block.weights = None if self.weights is None else self.weights[which]
        return block

    def design(self, rows: Array | None = None) -> Array:
        """The design of these rows, or of all."""
        return self._rows if rows is None else self._rows.take(rows, axis=0)

    def decisions(self, points: Array) -> Array:
        """The decision values, for each point and row."""
        return self._cast(points) @ self._rows.T

    def sums(self, factors: Array) -> Array:
        """For each row of ``factors``, the weighted sum of the design."""
        return np.asarray(factors @ self._rows, dtype=float)

    def residuals(self, points: Array, which: Any = slice(None)) -> Array:
        """The argument of the loss, for each machine and row."""
        decisions = self.decisions(points)
        decisions *= self.signs[which]
        return np.subtract(self.targets, decisions, out=decisions)

    def pulls(self, points: Array, which: Any = slice(None)) -> tuple[Array, Array]:
        """The summed losses, and minus the derivative of each row's loss in its decision value."""
        loss, residuals = self.settings.loss, self.residuals(points, which)
        if self.weights is None:
            totals, slopes = loss.total(residuals, *self._shape(which))
        else:
            values, slopes = loss.evaluate(residuals, *self._shape(which))
            totals = np.vecdot(values, weights := self.weights[which])
            slopes *= weights
        slopes *= self.signs[which]
        return np.asarray(totals, dtype=float), slopes

    def curvatures(self, points: Array, which: Any = slice(None)) -> Array:
        """The second derivative of each row's loss."""
        residuals = self.residuals(points, which)
        curvatures = self.settings.loss.curvature(residuals, *self._shape(which))
        return curvatures if self.weights is None else curvatures * self.weights[which]

    @property
    def is_small(self) -> bool:
        """Whether every row's outer product is kept."""
        return self.signs.shape[1] * self.size**2 <= _OUTER_PRODUCT_CELLS

    def gram(self, weights: Array, earlier: tuple[Array, Any] | None = None) -> Array:
        """For each row of ``weights``, the weighted sum of the design's outer products.

        ``earlier`` holds other weights and their sums, which may differ in few rows.
        """
        n, size = self.signs.shape[1], self.size
        if self.is_small:
            if self._outer_products is None:
                design = self.design()
                self._outer_products = np.einsum("ij,ik->ijk", design, design).reshape(n, -1)
            return np.asarray(weights @ self._outer_products, dtype=float).reshape(-1, size, size)
        active = weights > 0
        if np.count_nonzero(active) <= n:
            machines, rows = pairs_where(active)
            scaled = self.design(rows) * np.sqrt(weights[machines, rows])[:, None]
            stacked = stack_by_machine(scaled, machines, len(weights))
            return np.asarray(stacked.mT @ stacked, dtype=float)
        # A sum starts from nothing, the last machine's or the earlier one: whichever is nearest.
        starts = [np.zeros((len(weights), 1)), np.roll(weights, 1, axis=0)]
        starts += [] if earlier is None else [earlier[0]]
        distances = np.array([np.count_nonzero(weights != start, axis=1) for start in starts])
        distances[1, 0] = n
        distances[1:] *= 2  # a change has no symmetric product
        design, sums = self.design(), np.empty((len(weights), size, size))
        for at, nearest in enumerate(distances.argmin(axis=0).tolist()):
            change = weights[at] - starts[nearest][at].astype(weights.dtype, copy=False)
            rows = (change != 0).nonzero()[0]
            part, change = design.take(rows, axis=0), change.take(rows)
            if nearest:
                known = sums[at - 1] if nearest == 1 or earlier is None else earlier[1][at]
                np.add(known, part.T * change @ part, out=sums[at])
            else:
                part *= np.sqrt(change)[:, None]
                sums[at] = part.T @ part
        return sums

    def _hold(self, Z: Array) -> None:
        self.size = Z.shape[1] + 1
        self._rows = np.empty((len(Z), self.size), self.dtype)
        self._rows[:, :-1], self._rows[:, -1] = Z, -1.0

    def _cast(self, values: Array) -> Array:
        return values.astype(self.dtype, copy=False)

    def _shape(self, which: Any) -> tuple[Array, Array]:
        widths, levels = self.settings.widths, self.settings.splits.levels
        return self._cast(widths[which, None]), self._cast(levels[which, None])


class StoredBlock(Block):
    """Rows as they are stored. Whitening goes into the coefficients, which spares a product."""

    def __init__(
        self, settings: Settings, X: Array, columns: Columns, dtype: Any, frame: Frame
    ) -> None:
        self.frame = frame
        super().__init__(settings, X, columns, dtype)

    def design(self, rows: Array | None = None) -> Array:
        matrix = np.zeros((len(self._mean), self.size), self.dtype)
        matrix[:, :-1] = self.frame.whitening.matrix
        design = (self._rows if rows is None else self._rows.take(rows, axis=0)) @ matrix
        design -= self._cast(np.append(self._mean @ matrix[:, :-1], 1.0))
        return design

    def decisions(self, points: Array) -> Array:
        normals = self._cast(points[:, :-1] @ self.frame.whitening.matrix.T)
        decisions = normals @ self._rows.T
        decisions -= self._cast(points[:, -1] + normals @ self._mean)[:, None]
        return decisions

    def sums(self, factors: Array) -> Array:
        sums = np.empty((len(factors), self.size))
        sums[:, -1] = -(factors @ np.ones(len(self._rows), self.dtype))
        centred = factors @ self._rows + sums[:, -1:] * self._mean
        sums[:, :-1] = centred @ self.frame.whitening.matrix
        return sums

    def _hold(self, Z: Array) -> None:
        mean, centres = self.frame.whitening.mean, self.frame.centres
        self.size = self.frame.whitening.rank + 1
        self._rows = self._cast(Z - mean if centres else Z)
        self._mean = np.zeros_like(mean) if centres else mean


def pairs_where(mask: Array) -> tuple[Array, Array]:
    """The machine and the row of each true cell, in order of machine."""
    return np.divmod(mask.ravel().nonzero()[0], mask.shape[1])


def stack_by_machine(rows: Array, machines: Array, n_machines: int) -> Array:
    """Rows in order of machine as one table for each, padded with zeros."""
    counts = np.bincount(machines, minlength=n_machines)
    stacked = np.zeros((n_machines, counts.max(), rows.shape[1]), rows.dtype)
    stacked[machines, np.arange(len(machines)) - (counts.cumsum() - counts)[machines]] = rows
    return stacked
