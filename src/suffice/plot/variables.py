"""How much each variable counts in a component."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from suffice.core.errors import InputError
from suffice.plot.style import BLUE, GREY, axes, check_component, name_rows, reduction_of
from suffice.workflow.weights import largest, weight_tables

MOST_ROWS = 20


def weights(
    estimator: Any,
    intervals: pd.DataFrame | None = None,
    component: int = 1,
    *,
    ax: Axes | None = None,
) -> Axes:
    """Plot the 20 largest standardised weights of a component, with their intervals.

    A standardised weight is the change in the component for one standard deviation of the
    variable. A hollow grey dot is one whose interval holds 0. Given intervals, weights are
    ordered by the end nearest 0.

    Parameters
    ----------
    estimator : fitted linear reduction, or a predictor on one
    intervals : DataFrame, optional
        From `confidence_intervals`.
    component : int
        Counted from 1.
    ax : Axes, optional

    Returns
    -------
    Axes
    """
    reduction = reduction_of(estimator)
    tables = weight_tables(estimator, intervals)
    if not tables:
        raise InputError(f"{type(reduction).__name__} is not linear, so it has no weights.")
    check_component(component, len(tables))
    everything = tables[component - 1]
    table = largest(everything, MOST_ROWS)
    ax, rows = axes(ax, height=1.2 + 0.26 * len(table)), np.arange(len(table))
    ax.axvline(0, color=GREY, linewidth=0.8)
    if "lower" in table:
        unsure = ((table["lower"] <= 0) & (table["upper"] >= 0)).to_numpy()
        colours = np.where(unsure, GREY, BLUE).tolist()
        ax.hlines(rows, table["lower"], table["upper"], colours, linewidth=2)
        fills = np.where(unsure, "white", BLUE).tolist()
        ax.scatter(table["standardised"], rows, c=fills, edgecolors=colours, zorder=3)
    else:
        ax.barh(rows, table["standardised"], 0.6, color=BLUE)
    name_rows(ax, table.index)
    ax.locator_params("x", nbins=5)  # long names leave the axis little room
    ax.spines["left"].set_visible(False)
    cut = f"\n({len(table)} largest of {len(everything):,})" * (len(table) < len(everything))
    ax.set_xlabel(f"Standardised weight in component {component}{cut}")
    return ax
