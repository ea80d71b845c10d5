"""Dimension, uncertainty and variables together, as ``summary(X, y)`` and the command show them."""

from dataclasses import dataclass, field
from functools import partial

import pandas as pd

from suffice.core.errors import Unsuited
from suffice.core.notes import Note
from suffice.core.resampling import Resampling
from suffice.core.summary import Summary
from suffice.fitting.estimation import Estimation
from suffice.inference.intervals import N_RESAMPLES, cautions, interval_table
from suffice.inference.selection import sequential
from suffice.inference.uncertainty import NeedsRefits, measure, require_weights
from suffice.inference.variables import variable_table
from suffice.selection.dimension import DimensionSelection
from suffice.selection.permutation import N_PERMUTATIONS


@dataclass
class Assessment:
    """What inference adds to a fit. A part that does not suit it is None, and a note says why.

    ``selection`` is what the default rule finds, where the dimension was given.
    """

    intervals: pd.DataFrame | None = None
    tests: pd.DataFrame | None = None
    selection: DimensionSelection | None = None
    notes: list[Note] = field(default_factory=list)

    def add_to(self, summary: Summary) -> None:
        """Put these results in a summary."""
        if (selection := self.selection) is not None:
            summary.tables["Evidence for the dimension"] = selection.evidence
            summary.facts["Dimension"] += f"; {selection.method} finds {selection.dimension}"
        if self.intervals is not None:
            summary.tables["Weights with 95% intervals"] = self.intervals
            summary.facts["Subspace"] = (
                f"within {self.intervals.attrs['subspace_angle']:.2g} degrees of its target, "
                f"with 95% confidence ({self.intervals.attrs['method']})"
            )
        if self.tests is not None:
            summary.tables["Variable tests"] = self.tests
        summary.notes += [note.text() for note in self.notes]


def assess(
    estimation: Estimation, resampling: Resampling | None = None, *, refits: bool = True
) -> Assessment:
    """Intervals and variable tests.

    With ``refits=False``, a method that would need the bootstrap gets no intervals.
    """
    resampling, found = resampling or Resampling(N_RESAMPLES), Assessment()
    given = estimation.method.spectral is not None and estimation.fit.selection is None
    if given and not estimation.problem.has_scarce_clusters:
        found.selection = sequential(estimation, "auto", Resampling(N_PERMUTATIONS))
    uncertainty = partial(measure, estimation, "auto", resampling, refits)
    try:
        require_weights(estimation, "Intervals")
        if estimation.fit.dimension:
            measured = uncertainty()
            found.intervals = interval_table(measured, estimation, 0.95)
            found.notes += cautions(measured, estimation)
    except NeedsRefits:
        finding = f"No intervals are shown. They need {resampling.n_resamples} refits:"
        found.notes.append(Note("needs-refits", finding, "use confidence_intervals."))
    except Unsuited as reason:
        found.notes.append(Note("no-intervals", f"No intervals are shown. {reason}"))
    try:
        found.tests, notes = variable_table(estimation, None, "auto", uncertainty)
        found.notes += notes
    except Unsuited as reason:
        found.notes.append(Note("no-tests", str(reason)))
    return found
