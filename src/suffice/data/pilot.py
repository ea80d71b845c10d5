"""A subsample that stands in for many rows: for a start, a Hessian or a variance."""

import numpy as np

from suffice.core.typing import Array

_MIN_ROWS = 2000
_MAX_CELLS = 4_000_000
_ROWS_PER_SLICE = 50


def pilot_size(n: int, p: int) -> int:
    """How many of n rows a pilot takes."""
    return min(n, max(_MIN_ROWS, 20 * p, min(n // 32, _MAX_CELLS // p)))


def pilot_indices(codes: Array, sizes: Array, size: int) -> Array:
    """About ``size`` increasing positions, spread over the rows, with no slice left thin."""
    n = len(codes)
    if size >= n:
        return np.arange(n)
    # A fixed seed: the pilot changes how fast an answer is reached, and hardly the answer.
    rng = np.random.default_rng(0)
    chosen = [_spread(n, size, rng)]
    for code in np.flatnonzero(sizes * (size / n) < _ROWS_PER_SLICE / 2):
        members = np.flatnonzero(codes == code)
        chosen.append(members[_spread(len(members), min(len(members), _ROWS_PER_SLICE), rng)])
    return chosen[0] if len(chosen) == 1 else np.unique(np.concatenate(chosen))


def pilot_weights(codes: Array, weights: Array | None, counts: Array) -> Array:
    """Weights for the pilot's rows that add up, in each slice, to that slice's full count."""
    factors = (counts / np.bincount(codes, weights, len(counts)))[codes]
    return factors if weights is None else factors * weights


def _spread(n: int, size: int, rng: np.random.Generator) -> Array:
    edges = np.arange(size + 1) * n // size
    return edges[:-1] + (rng.random(size) * np.diff(edges)).astype(np.intp)
