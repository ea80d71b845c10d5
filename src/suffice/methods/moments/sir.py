"""Sliced inverse regression."""

import numpy as np

from suffice.core.typing import Array
from suffice.methods.base import Traits
from suffice.methods.problem import Pilot, Problem
from suffice.methods.spectral import Candidate, SpectralReduction


class SlicedInverseRegression(SpectralReduction):
    """Sliced inverse regression (Li 1991): the directions in which slice means differ."""

    traits = Traits(needs=("linearity",), several_responses=True, out_of_core=True)

    def _cap(self, problem: Problem) -> int:
        return problem.response.n_slices - 1

    def _candidate(self, problem: Problem) -> Candidate:
        return Candidate.from_factor(problem.slice_means.T * np.sqrt(problem.shares))

    def _row_scores(self, problem: Problem, candidate: Candidate, pilot: Pilot) -> Array:
        return np.diag(problem.shares**-0.5)[pilot.response.codes]
