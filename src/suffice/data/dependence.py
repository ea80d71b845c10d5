"""The clusters to assume where the user has declared none, and the note that says so."""

from typing import NamedTuple

import numpy as np

from suffice.core.errors import Unsuited
from suffice.core.notes import Note
from suffice.core.typing import Array
from suffice.data.copies import find_copies
from suffice.data.rows import Rows
from suffice.data.runs import find_runs
from suffice.data.sampling import FEWEST_CLUSTERS

COPIES, NEAR_COPIES, RUNS = "copied-rows", "near-copies", "dependent-rows"
_RESPONSES = 3  # runs are sought in so many of several
_OVERRULE = "Pass clusters= to name the true ones, or clusters=False if the rows are independent."


class Dependence(NamedTuple):
    """Clusters that the rows suggest, numbered in order of appearance, and the note on them.

    Runs come with their ``design_effect``.
    """

    clusters: Array
    note: Note
    design_effect: float | None = None


def find_dependence(rows: Rows, y: Array, ordered: bool, given: Array) -> Dependence | None:
    """The clusters to assume, if rows are plainly dependent. Copies are sought only in memory.

    y has a column for each response, and then any event flag. ``given`` are variables that the
    model allows for.
    """
    n, responses = len(y), np.nan_to_num(y[:, :_RESPONSES].T) if y.shape[1] > 1 else y.T
    beside = np.hstack([y[:, 1:], given])
    copies = find_copies(rows, responses[0], ordered, beside) if rows.in_memory else None
    # Neighbouring copies are runs too, so runs are sought among the rows that copy no other.
    separate = np.arange(n) if copies is None else np.unique(copies.codes, return_index=True)[1]
    searches = (find_runs(rows, own, ordered, given, separate) for own in responses)
    if (runs := next(filter(None, searches), None)) is not None:
        clusters, effect = runs.clusters, runs.design_effect
        if copies is not None:
            sizes = np.bincount(copies.codes)
            clusters, effect = clusters[copies.codes], effect * float(sizes @ sizes) / n
        note = runs_note(int(clusters.max()) + 1, runs.length * n / len(separate))
        return Dependence(clusters, note, effect)
    if copies is None:
        return None
    if copies.exact:
        finding = f"{n - len(separate):,} rows copy others, so they add weight but no evidence."
        return Dependence(copies.codes, Note(COPIES, finding, _OVERRULE))
    finding = (
        "Rows come in groups with nearly the same predictors, as replicates do, so the evidence "
        f"counts {len(separate):,} clusters and not {n:,} rows."
    )
    return Dependence(copies.codes, Note(NEAR_COPIES, finding, _OVERRULE))


def runs_note(count: int, length: float) -> Note:
    """The note that runs of this length were taken as so many clusters."""
    finding = (
        "Neighbouring rows are dependent, as in repeated measures or a time series, so the "
        f"evidence counts {count:,} clusters, made of runs of about {length:,.0f} rows."
    )
    return Note(RUNS, finding, _OVERRULE)


def require_clusters(clusters: Array) -> None:
    """Refuse to weigh evidence over too few clusters."""
    if (count := len(np.unique(clusters))) < FEWEST_CLUSTERS:
        raise Unsuited(
            f"{count} clusters are too few to weigh evidence over; at least {FEWEST_CLUSTERS} are "
            "needed. Make them a predictor or an adjusting variable instead, or give n_components."
        )
