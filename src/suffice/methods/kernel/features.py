"""The kernel feature map: kernel values at landmarks, centred and rotated to be uncorrelated.

With every distinct row as a landmark it is exact. With fewer it is Nystrom's approximation.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeVar

import numpy as np

from suffice.core.errors import InputError
from suffice.core.typing import Array
from suffice.data.moments import SliceMoments
from suffice.data.problem import slice_moments
from suffice.data.rows import ArrayRows, Rows, add
from suffice.data.slicing import Response
from suffice.numerics.inducing import principal_features, whitener
from suffice.numerics.kernels import GAUSSIAN_KERNELS, Kernel, kernel_values

_Result = TypeVar("_Result")

_SMALL_RIDGE = 1e-2
_MOST_STORED_CELLS = 4_000_000


@dataclass(frozen=True, eq=False)
class KernelMap:
    """Kernel values between ``(x - mean) * factor @ metric`` and each of the ``landmarks``.

    ``metric`` is None where it is the identity. The landmarks are stored after that change.
    """

    mean: Array
    factor: Array
    metric: Array | None
    landmarks: Array
    kernel: Kernel = "rbf"
    gamma: float = 1.0
    degree: int = 3
    coef0: float = 1.0

    def __call__(self, block: Array) -> Array:
        """The kernel values of rows of X, (rows, landmarks)."""
        points = (block - self.mean) * self.factor
        return self.at(points if self.metric is None else points @ self.metric)

    def at(self, points: Array) -> Array:
        """The kernel values of points that are already in the landmarks' coordinates."""
        return kernel_values(
            points, self.landmarks, self.kernel, self.gamma, self.degree, self.coef0
        )

    def root(self) -> Array:
        """R such that the functions ``kernel values @ R`` are orthonormal in the kernel's space."""
        gram = self.at(self.landmarks)
        if not np.isfinite(gram).all():
            raise InputError("The kernel's values are not finite. Lower gamma or degree.")
        # Some kernels, such as the sigmoid, have negative eigenvalues.
        return whitener(gram, definite=self.kernel in GAUSSIAN_KERNELS)

    def gradients(self, points: Array, values: Array, coefficients: Array) -> Array:
        """The gradient of ``values @ coefficients`` at each point, for the Gaussian kernel.

        ``coefficients`` is (landmarks,), or (points, landmarks) for a function at each point.
        """
        pulls = values * coefficients
        return 2 * self.gamma * (pulls @ self.landmarks - pulls.sum(axis=1)[:, None] * points)


class MappedRows(Rows):
    """A row source seen through a function of each block, applied afresh on each pass."""

    def __init__(self, rows: Rows, function: Callable[[Array], Array], width: int) -> None:
        self.rows, self.function = rows, function
        self.shape = (len(rows), width)
        self.dtype = np.dtype(float)

    def reduce(
        self,
        function: Callable[..., _Result],
        *columns: Array | None,
        merge: Callable[[_Result, _Result], _Result] = add,
    ) -> _Result:
        mapped = partial(_on_mapped, self.function, function, merge)
        return self.rows.reduce(mapped, *columns, merge=merge)

    def subset(self, keep: Array) -> Rows:
        return MappedRows(self.rows.subset(keep), self.function, self.shape[1])

    def take(self, indices: Array) -> Array:
        return ArrayRows(self.rows.take(indices)).map(self.function)


def kernel_rows(rows: Rows, kernel_map: KernelMap) -> Rows:
    """The kernel values of every row: stored if they are few, and otherwise computed as needed."""
    mapped = MappedRows(rows, kernel_map, len(kernel_map.landmarks))
    small = rows.in_memory and len(rows) * mapped.shape[1] <= _MOST_STORED_CELLS
    return ArrayRows(mapped.to_array()) if small else mapped


def decompose(
    rows: Rows,
    root: Array,
    response: Response,
    weights: Array | None,
    ridge: float,
    by_slice: bool = False,
) -> tuple[SliceMoments, Array, Array]:
    """The moments of rows of kernel values, and their :func:`principal_features`, in one pass."""
    if ridge >= _SMALL_RIDGE:
        moments = slice_moments(rows, response, weights, by_slice)
        return moments, *principal_features(root.T @ moments.covariance @ root, root)
    # Faint features will count, and rounding would swamp them in sums of raw kernel values.
    rotated = MappedRows(rows, root.__rmatmul__, len(root))
    moments = slice_moments(rotated, response, weights, by_slice)
    return moments.through(np.linalg.inv(root)), *principal_features(moments.covariance, root)


def _on_mapped(
    mapping: Callable[[Array], Array],
    function: Callable[..., Any],
    merge: Callable[[Any, Any], Any],
    block: Array,
    *columns: Array | None,
) -> Any:
    return ArrayRows(mapping(block)).reduce(function, *columns, merge=merge)
