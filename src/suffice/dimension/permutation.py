"""The permutation test of a dimension, on the next eigenvalue (after Cook and Yin 2001)."""

from collections.abc import Callable

import numpy as np

from suffice.core.typing import Array

N_PERMUTATIONS = 199
_ENOUGH_TO_JUDGE_SPREAD = 20


def permutation_p_value(
    rotated: Array,
    dimension: int,
    observed: float,
    statistic: Callable[[Array], float],
    rng: np.random.Generator,
    n_permutations: int = N_PERMUTATIONS,
    level: float | None = None,
) -> float:
    """Shuffle the rows of all but the first ``dimension`` columns, and rank ``observed``.

    ``rotated`` holds the whitened rows in the candidate matrix's eigenbasis. Given a ``level``,
    shuffling stops once the verdict at that level is plain. The p-value is then Besag and
    Clifford's sequential one or, far out in the tail, Cantelli's bound from the shuffles so far.
    """
    shuffled = rotated.copy()
    values = []
    exceeding = 0
    for done in range(1, n_permutations + 1):
        shuffled[:, dimension:] = rotated[rng.permutation(len(rotated)), dimension:]
        values.append(statistic(shuffled))
        exceeding += values[-1] >= observed * (1 - 1e-9)
        if level is None:
            continue
        if (1 + exceeding) / (1 + n_permutations) > level:
            return max(exceeding / done, (1 + exceeding) / (1 + n_permutations))
        if not exceeding and done % _ENOUGH_TO_JUDGE_SPREAD == 0:
            variance = np.var(values, ddof=1)
            bound = float(variance / (variance + (observed - np.mean(values)) ** 2))
            if bound <= level:
                return bound
    return (1 + exceeding) / (1 + n_permutations)
