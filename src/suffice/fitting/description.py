"""The parts of a summary that reductions share."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from suffice.core.summary import Summary
from suffice.data.schema import Schema
from suffice.data.slicing import Slices
from suffice.fitting.result import Fit, Linear

_SLICES_SHOWN = 25


def describe(name: str, schema: Schema, fit: Fit) -> Summary:
    """The rows, the columns, the dimension and the notes."""
    rows = f"{fit.n_rows:,}"
    if fit.outliers is not None:
        rows += f" ({len(fit.outliers):,} outlying rows left out)"
    how = "as given" if fit.selection is None else f"by {fit.selection.method}"
    facts = {
        "Rows": rows,
        "Predictors": f"{schema.width:,}",
        "Dimension": f"{fit.dimension}, {how}",
    }
    summary = Summary(name, facts, notes=[note.text() for note in fit.notes])
    if fit.selection is not None:
        summary.tables["Evidence for the dimension"] = fit.selection.evidence
    return summary


def weight_table(linear: Linear, names: Sequence[str]) -> pd.DataFrame:
    """Each component's raw and standardised weights."""
    components = [f"component {number + 1}" for number in range(linear.n_components)]
    codes = np.indices((2, len(components))).reshape(2, -1).tolist()
    columns = pd.MultiIndex([["raw", "standardised"], components], codes, verify_integrity=False)
    weights = np.vstack([linear.components, linear.components * linear.scale])
    return pd.DataFrame(weights.T, index=list(names), columns=columns)


def eigenvalue_table(fit: Fit) -> pd.DataFrame:
    """The leading eigenvalues, and a few beyond the dimension."""
    shown = fit.results["eigenvalues"][: max(6, fit.projection.n_components + 2)]
    return pd.DataFrame([shown], index=["eigenvalue"], columns=range(1, len(shown) + 1))


def slice_sizes(slices: Slices) -> str:
    """The size of each slice, with the label of each class."""
    sizes = [f"{size:,.0f}" for size in (() if slices.sizes is None else slices.sizes)]
    if slices.kind != "ordered" and slices.labels is not None:
        labels = [f"{x:g}" if isinstance(x, float) else x for x in slices.labels]
        sizes = [f"{label}: {size}" for label, size in zip(labels, sizes, strict=True)]
    return ", ".join(sizes[:_SLICES_SHOWN]) + ", ..." * (len(sizes) > _SLICES_SHOWN)
