"""Coefficient curves of a reduction whose predictors or response are curves."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from suffice.core.errors import InputError
from suffice.core.typing import Array
from suffice.io.tables.patterns import is_monotone
from suffice.methods.curves.functional import FunctionalReduction
from suffice.methods.estimator import Reduction
from suffice.methods.linear import LinearReduction
from suffice.plot.style import COLOURS, DASHES, GREY, axes, legend, reduction_of, results_of


def coefficient_curves(estimator: Any, *, ax: Axes | None = None) -> Axes:
    """Plot beta(t) for each component: a score is the integral of the centred curve times it.

    Parameters
    ----------
    estimator : fitted FunctionalReduction, or any linear reduction of curves
        Without a grid, the axis is the columns' names if they are numbers, such as wavelengths.
    ax : Axes, optional

    Returns
    -------
    Axes
    """
    reduction = reduction_of(estimator)
    if not isinstance(reduction, LinearReduction):
        raise InputError(f"{type(reduction).__name__} is not linear, so it has no weights.")
    named = named_axis(reduction)
    if not isinstance(reduction, FunctionalReduction):
        columns = np.arange(reduction.components_.shape[1]) if named is None else named
        return _draw(columns, reduction.components_, "Column", "Weight", ax)
    if reduction.grid_ is None or reduction.coefficient_curves_ is None:
        raise InputError("The predictors are not curves. Use plot.weights or response_curves.")
    if reduction.grid is None and named is not None:
        return _draw(named, reduction.components_, "Column", "Weight", ax)
    return _draw(reduction.grid_, reduction.coefficient_curves_, "Grid", "Coefficient", ax)


def named_axis(reduction: Reduction) -> Array | None:
    """The columns' names as numbers, if that is what they are and they rise or fall throughout."""
    numbers = pd.to_numeric(pd.Series(reduction.terms_), errors="coerce").to_numpy(float)
    return numbers if len(numbers) > 1 and is_monotone(numbers) else None


def response_curves(estimator: Any, *, ax: Axes | None = None) -> Axes:
    """Plot how a curve response moves with each component: its covariance with the score.

    Parameters
    ----------
    estimator : FunctionalReduction, fitted to a response that is a curve
    ax : Axes, optional

    Returns
    -------
    Axes
    """
    reduction = reduction_of(estimator)
    if results_of(reduction).get("response_curves") is None:
        raise InputError("This needs a FunctionalReduction whose response is a curve.")
    label = "Change in y for one SD of the score"
    return _draw(reduction.response_grid_, reduction.response_curves_, "Grid", label, ax)


def _draw(grid: Array, curves: Array, xlabel: str, ylabel: str, ax: Axes | None) -> Axes:
    ax = axes(ax)
    lines = [
        ax.plot(grid, curve, DASHES[at % len(DASHES)], color=COLOURS[at % len(COLOURS)])[0]
        for at, curve in enumerate(curves)
    ]
    ax.axhline(0, color=GREY, linewidth=0.8, zorder=0)
    ax.set(xlabel=xlabel, ylabel=ylabel)
    if len(lines) > 1:
        legend(ax, lines, range(1, len(lines) + 1), "Component")
    return ax
