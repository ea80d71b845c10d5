"""Newton's method for many small convex problems that are evaluated together."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np
from scipy.linalg.lapack import dposv

from suffice.core.typing import Array

_MAX_TRIALS = 40
_FEW_UNKNOWNS = 30
_VANISHED = 1e-20  # a squared gradient that falls so far shows that the Hessian still holds
_SLOW = 0.6  # a step this large, relative to the last, means that the Hessian is poor


class Batch(Protocol):
    """Problems numbered 0, 1, ...; ``points`` has a row for each number in ``which``."""

    # Whether a Hessian costs about as little as a gradient, and is exact unasked.
    cheap_hessians: bool

    @property
    def rounding(self) -> float:
        """The relative error of a value."""

    def evaluate(self, points: Array, which: Array) -> tuple[Array, Array]:
        """Values and gradients."""

    def hessians(self, points: Array, which: Array, exact: bool) -> Array:
        """Positive definite Hessians, which may be estimates unless ``exact``."""

    def tolerances(self, points: Array, which: Array) -> Array:
        """How far from its minimum each point may be left."""


@dataclass
class BatchResult:
    """The points reached, whether each converged, and the iterations taken.

    Dear ``hessians`` are kept, with the ``lengths`` of the last steps, to go on from.
    """

    points: Array
    converged: Array
    n_iter: int
    hessians: Array | None = None
    lengths: Array | None = None


def minimise_batch(
    batch: Batch, start: Array | BatchResult, which: Array, max_iter: int
) -> BatchResult:
    """Minimise each problem from its row of ``start``, or from where a rougher batch ended.

    Dear Hessians are estimated once and improved by BFGS updates; exact ones are computed only
    for problems that then make slow progress. The full gradient alone decides convergence.
    """
    if not isinstance(start, BatchResult):
        start = BatchResult(start, which[:0], 0)
    points, hessians, last, count = start.points, start.hessians, start.lengths, len(which)
    result, places = (
        BatchResult(points.copy(), np.zeros(count, bool), start.n_iter),
        np.arange(count),
    )
    values, gradients = batch.evaluate(points, which)
    if hessians is None:
        hessians = batch.hessians(points, which, exact=False)
    if not batch.cheap_hessians:
        result.hessians, result.lengths = np.empty_like(hessians), np.empty(count)
    while True:
        result.n_iter += 1
        steps = _newton_steps(hessians, gradients)
        errors = lengths = np.sqrt(np.vecdot(steps, steps))
        tolerances = batch.tolerances(points, which)
        if not batch.cheap_hessians and last is not None:
            rates = lengths / (last + 1e-300)
            # The step about to be taken removes most of the remaining error.
            errors = lengths * np.clip(2 * rates, 0.05, 1)
            slow = (rates > _SLOW) & (errors > tolerances)
            if result.n_iter > start.n_iter + 2 and slow.any():
                hessians[slow] = batch.hessians(points[slow], which[slow], exact=True)
                steps[slow] = _newton_steps(hessians[slow], gradients[slow])
                errors[slow] = lengths[slow] = np.sqrt(np.vecdot(steps[slow], steps[slow]))
        if result.hessians is not None and result.lengths is not None:
            result.hessians[places], result.lengths[places] = hessians, lengths

        done = errors <= tolerances
        if n_done := np.count_nonzero(done):
            result.points[places], result.converged[places] = points + steps, done
            if n_done == len(done):
                return result
            state = (places, which, points, values, gradients, hessians, steps, lengths)
            going = (~done).nonzero()[0]
            places, which, points, values, gradients, hessians, steps, lengths = (
                part.take(going, axis=0) for part in state
            )
        if result.n_iter >= max_iter:
            result.points[places] = points
            return result

        moves, values, new_gradients = _line_search(batch, which, points, values, gradients, steps)
        points, last = points + moves, lengths
        if not batch.cheap_hessians:
            _bfgs_update(hessians, moves, new_gradients - gradients)
        elif np.vdot(new_gradients, new_gradients) > _VANISHED * np.vdot(gradients, gradients):
            hessians = batch.hessians(points, which, exact=True)
        gradients = new_gradients


def _newton_steps(hessians: Array, gradients: Array) -> Array:
    if gradients.shape[1] > _FEW_UNKNOWNS:  # Cholesky's half of the work repays a loop
        _, steps, failed = zip(*map(dposv, hessians.mT, gradients), strict=True)
        if not any(failed):
            return -np.array(steps)
    try:
        return -np.linalg.solve(hessians, gradients[:, :, None])[:, :, 0]
    except np.linalg.LinAlgError:  # one enormous curvature has rounded the others away
        return -(np.linalg.pinv(hessians) @ gradients[:, :, None])[:, :, 0]


def _bfgs_update(hessians: Array, moves: Array, changes: Array) -> None:
    """BFGS, skipped where the move showed too little curvature to keep the matrix well posed."""
    predicted = (hessians @ moves[:, :, None])[:, :, 0]
    seen, expected = np.vecdot(moves, changes), np.vecdot(moves, predicted)
    usable = seen > 1e-3 * expected
    for vectors, size in ((changes, seen), (predicted, -expected)):
        scaled = vectors / np.where(usable, size, np.inf)[:, None]
        hessians += scaled[:, :, None] * vectors[:, None, :]


def _line_search(
    batch: Batch, which: Array, points: Array, values: Array, gradients: Array, steps: Array
) -> tuple[Array, Array, Array]:
    """Take each whole step if it descends, or else find nearly the minimum along it."""
    new_values, new_gradients = batch.evaluate(points + steps, which)
    slopes = np.vecdot(gradients, steps)
    # Close to the minimum, differences of values are lost in rounding.
    noise = batch.rounding * np.abs(values)
    descends = new_values <= values + 1e-4 * slopes + noise
    if np.count_nonzero(descends) == len(steps):
        return steps, new_values, new_gradients

    sizes = np.ones(len(steps))
    low = np.stack([np.zeros(len(steps)), values, slopes])
    high = np.stack([sizes, new_values, np.vecdot(new_gradients, steps)])
    open_ = np.flatnonzero(~(descends | (high[2] <= 0)))
    for attempt in range(_MAX_TRIALS):
        if not len(open_):
            break
        sizes[open_] = _interpolate(low[:, open_], high[:, open_], corner=attempt % 2 == 1)
        trial = points[open_] + sizes[open_, None] * steps[open_]
        new_values[open_], new_gradients[open_] = batch.evaluate(trial, which[open_])
        found = np.stack([sizes, new_values, np.vecdot(new_gradients, steps)])
        short = found[2, open_] <= 0
        low[:, open_[short]] = found[:, open_[short]]
        high[:, open_[~short]] = found[:, open_[~short]]
        flat = np.abs(found[2]) <= -0.5 * slopes
        open_ = open_[~(flat & ((found[2] <= 0) | (new_values <= values + noise)))[open_]]
    return steps * sizes[:, None], new_values, new_gradients


def _interpolate(low: Array, high: Array, corner: bool) -> Array:
    """Where the slope is 0, between two (size, value, slope) triples.

    The model is straight at one end and quadratic at the other, which is exact both for a
    quadratic and for a row that crosses the margin on the way. It creeps towards a sharp
    ``corner``, for which the meeting point of the two tangents is exact.
    """
    span, rise = high[0] - low[0], high[2] - low[2]
    with np.errstate(all="ignore"):
        bend = np.clip((high[2] - (high[1] - low[1]) / span) / rise, 0.02, 0.98)
        first, last = np.maximum(2 * bend - 1, 0), np.minimum(2 * bend, 1)
        fraction = bend if corner else first - (last - first) * low[2] / rise
    return low[0] + span * np.clip(np.nan_to_num(fraction, nan=0.1), 1e-3, 0.999)
