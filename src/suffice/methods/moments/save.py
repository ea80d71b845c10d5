"""Sliced average variance estimation."""

import numpy as np

from suffice.methods.base import Traits
from suffice.methods.problem import Problem
from suffice.methods.spectral import Candidate, SpectralReduction


class SlicedAverageVarianceEstimation(SpectralReduction):
    """Sliced average variance estimation (Cook and Weisberg 1991)."""

    traits = Traits(
        sees_symmetry=True,
        needs=("linearity", "constant variance"),
        several_responses=True,
        out_of_core=True,
    )
    _default_slices = 5
    _uses_slice_covariances = True

    def _candidate(self, problem: Problem) -> Candidate:
        gaps = problem.whitening.covariance - problem.slice_covariances
        return Candidate.from_factor(np.hstack(np.sqrt(problem.shares)[:, None, None] * gaps))
