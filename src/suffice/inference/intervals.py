"""Confidence intervals for the weights of a linear reduction, and for its subspace."""

from typing import Any, Unpack

import numpy as np
import pandas as pd
from scipy.special import fdtri

from suffice.core.errors import InputError
from suffice.core.notes import Note, issue
from suffice.core.parameters import check_number
from suffice.core.resampling import Resampling
from suffice.core.subspace import subspace_distance
from suffice.core.typing import Array, Seed
from suffice.data.design import Design
from suffice.fitting.estimation import Estimation
from suffice.inference.limits import limits
from suffice.inference.uncertainty import Uncertainty, measure, require_weights, weight_names

N_RESAMPLES = 200
# Mean squared errors, in radians, beyond which a component is mostly noise or mixes with another.
_LOST = 0.5
_MIXED = 0.1
# A further direction that was found by searching looks surer than it is. As with a weak instrument,
# it needs ten times the variance of its error (Staiger and Stock 1997).
_BORDERLINE = 0.1


def confidence_intervals(
    estimator: Any,
    X: Any,
    y: Any,
    level: float = 0.95,
    *,
    method: str = "auto",
    n_resamples: int = N_RESAMPLES,
    n_jobs: int | None = None,
    progress: bool = False,
    random_state: Seed = 0,
    **design: Unpack[Design],
) -> pd.DataFrame:
    """Intervals for the weights in ``components_``.

    They are for the method's population directions. A component that may be noise gets none: its
    limits are NaN, and a warning says so.

    Parameters
    ----------
    estimator : a linear reduction, or a predictor that holds one
        Fitted to these data, or unfitted. It is not changed.
    X : array-like of shape (n, p)
    y : array-like of shape (n,)
    level : float
        The coverage wanted of each interval.
    method : {"auto", "asymptotic", "bootstrap"}
        "auto" is asymptotic, with no resampling, where the influence function is known.
    n_resamples : int
        The number of bootstrap samples.
    n_jobs : int, optional
        Workers for joblib. The result is the same for any number.
    progress : bool
        Whether to show a progress bar.
    random_state : int, Generator or None
    **design
        ``sample_weight``, ``clusters`` and the other keywords of ``fit``.

    Returns
    -------
    DataFrame
        One row for each (component, variable), with ``estimate``, ``std_error``, ``lower`` and
        ``upper``. Its ``attrs`` hold the ``method``, the ``level``, and two bounds at that level
        on how far the whole subspace is off: ``subspace_distance``, as the function of that name
        measures it, and ``subspace_angle``, in degrees, between the scores and the true ones.
    """
    check_number("level", level, 0, 1, strict=True)
    if level == 1:
        raise InputError("level must be below 1.")
    resampling = Resampling(n_resamples, n_jobs, progress, random_state)
    estimation = Estimation.of(estimator, X, y, **design)
    require_weights(estimation, "Confidence intervals")
    uncertainty = measure(estimation, method, resampling)
    issue([*estimation.unseen_notes, *cautions(uncertainty, estimation)])
    return interval_table(uncertainty, estimation, level)


def interval_table(uncertainty: Uncertainty, estimation: Estimation, level: float) -> pd.DataFrame:
    """The table that :func:`confidence_intervals` returns."""
    estimate, variables = estimation.fit.components, weight_names(estimation)
    to_raw = uncertainty.problem.whitening.matrix.T
    std_error, lower, upper = limits(uncertainty, level)
    lower, upper = np.minimum(lower, estimate), np.maximum(upper, estimate)
    withheld = _too_uncertain(uncertainty, estimation)
    std_error[withheld] = lower[withheld] = upper[withheld] = np.nan
    columns = {"estimate": estimate, "std_error": std_error, "lower": lower, "upper": upper}
    index = pd.MultiIndex.from_product(
        [range(1, len(estimate) + 1), variables], names=["component", "variable"]
    )
    table = pd.DataFrame({name: values.ravel() for name, values in columns.items()}, index)
    each = float(np.median(uncertainty.freedom))
    sine = np.sqrt(_bound(uncertainty.root, uncertainty.basis, each, level))
    distance = np.sqrt(2 * _bound(uncertainty.root @ to_raw, estimate.T, each, level))
    # The errors are those of the fit without a prior, which may lie elsewhere.
    from_raw = uncertainty.problem.moments.covariance @ to_raw.T
    sine += subspace_distance(estimate @ from_raw, uncertainty.basis.T) / np.sqrt(2)
    distance += subspace_distance(estimate, uncertainty.components)
    if withheld.any():
        sine = distance = np.inf
    table.attrs = {
        "method": uncertainty.method,
        "level": level,
        "subspace_distance": float(min(distance, np.sqrt(2 * len(estimate)))),
        "subspace_angle": float(np.degrees(np.arcsin(min(sine, 1.0)))),
    }
    return table


def cautions(uncertainty: Uncertainty, estimation: Estimation) -> list[Note]:
    """Notes on components that the data do not pin down."""
    found = []
    if uncertainty.separated:
        finding = (
            "The classes are almost separated, so many weights would fit as well and the "
            "intervals describe only this penalised fit."
        )
        found.append(Note("separated", finding, "variable_tests still shows which are needed."))
    if len(lost := np.flatnonzero(_too_uncertain(uncertainty, estimation))):
        which = " and ".join(map(str, lost + 1))
        finding = (
            f"No intervals are given for component {which}: its weights are too uncertain, or it "
            "is mostly noise."
        )
        found.append(Note("noisy-component", finding, "dimension_profile shows what it adds."))
    elif len(mixed := np.flatnonzero(uncertainty.rotation_variance.sum(axis=1) > _MIXED)):
        finding = (
            f"Component {mixed[0] + 1} is about as strong as another, so the two can mix and "
            "their intervals are wide."
        )
        remedy = "Read the bound on the subspace, and variable_tests."
        found.append(Note("mixed-components", finding, remedy))
    return found


def _too_uncertain(uncertainty: Uncertainty, estimation: Estimation) -> Array:
    """For each component, whether the normal approximation to its error would mislead."""
    bars = np.full(len(uncertainty.components), _LOST)
    if estimation.fit.selection is not None:
        bars[1:] = _BORDERLINE
        bars[estimation.fit.dimension :] = -1
    return uncertainty.outside_variance > bars


def _bound(errors: Array, basis: Array, each: float, level: float) -> float:
    """A quantile of the summed squared sines of the angles between the span and the true one.

    The variance in each direction has ``each`` degrees of freedom.
    """
    unit, triangle = np.linalg.qr(basis)
    outside = np.tensordot(np.linalg.pinv(triangle).T, errors - errors @ unit @ unit.T, 1)
    pieces = np.hstack(list(outside))
    lengths = np.vecdot(pieces, pieces)
    if lengths.sum() < 1e-20:
        return 0.0
    freedom = lengths.sum() ** 2 / np.sum((pieces @ pieces.T) ** 2)
    return float(lengths.sum() * fdtri(freedom, freedom * each, level))
