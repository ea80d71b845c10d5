"""Directional regression."""

import numpy as np

from suffice.methods.base import Traits
from suffice.methods.problem import Problem
from suffice.methods.spectral import Candidate, SpectralReduction


class DirectionalRegression(SpectralReduction):
    """Directional regression (Li and Wang 2007)."""

    traits = Traits(
        sees_symmetry=True,
        needs=("linearity", "constant variance"),
        several_responses=True,
        out_of_core=True,
    )
    _default_slices = 5
    _uses_slice_covariances = True

    def _candidate(self, problem: Problem) -> Candidate:
        means, roots = problem.slice_means, np.sqrt(problem.shares)
        second = problem.slice_covariances + means[:, :, None] * means[:, None, :]
        gaps = roots[:, None, None] * (second - problem.whitening.covariance)
        first = means.T * roots
        blocks = [*gaps, first @ first.T, np.linalg.norm(first) * first]
        return Candidate.from_factor(np.sqrt(2) * np.hstack(blocks))
