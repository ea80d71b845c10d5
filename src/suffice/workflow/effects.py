"""What a fitted predictor does with each component, and what each variable adds to it."""

from typing import Any

import numpy as np
import pandas as pd

from suffice.core.errors import Unsuited
from suffice.core.typing import Array
from suffice.data.encoding import as_frame, is_numeric
from suffice.data.response import read_response
from suffice.data.sampling import subsample, weighted_draws
from suffice.prediction.base import Predictor
from suffice.prediction.model import Effect

_GRID = np.linspace(0, 1, 80)
_DETERMINED = 1000  # a variance inflation factor
_ROWS_IN_ALL, _MOST_MEASURED = 5000, 20


def partial_effect(
    predictor: Predictor, reduced: Array, column: int, adjust: Any, others: Array | None = None
) -> tuple[Array, Effect]:
    """A grid over the middle 98% of one reduced variable, and the link along it.

    The other variables are held at ``others``, or else at their medians. So are the rows of
    ``adjust``, if there are any: at the median or the commonest category.
    """
    low, high = np.quantile(reduced[:, column], [0.01, 0.99])
    points = np.tile(np.median(reduced, axis=0) if others is None else others, (len(_GRID), 1))
    points[:, column] = low + (high - low) * _GRID
    if adjust is not None:
        usual = {
            name: cells.median() if is_numeric(cells.dtype) else cells.mode()[0]
            for name, cells in pd.DataFrame(adjust).items()
        }
        adjust = pd.DataFrame(usual, range(len(points)))
    return points[:, column], predictor.link_at(points, adjust=adjust)


def variable_importance(
    predictor: Predictor, X: Any, y: Any, sample_weight: Array | None = None, adjust: Any = None
) -> "pd.Series[float]":
    """The share of the variance of y that a variable adds to the others, for the top 20.

    This is the total Sobol index of the predictions, by Jansen's estimator. The part of a variable
    that the others do not predict linearly is twice drawn anew; half of the mean squared change
    in the predictions is its share. For classes the variance is that of their indicators.
    ``attrs["determined"]`` names the variables that have next to no such part.
    """
    encoder, frame = predictor.encoder_, as_frame(X)
    weights = np.ones(len(frame)) if sample_weight is None else sample_weight
    n, p = len(frame), len(encoder.names)
    if encoder.categories or n < 2 * p:
        raise Unsuited("Ranking variables needs a linear reduction, and two rows for each column.")
    encoded = encoder.matrix(frame)
    reduced = predictor.result_.reduce(encoded)
    centred = encoded - np.average(encoded, axis=0, weights=weights)
    rooted = centred * np.sqrt(weights)[:, None]
    lengths = np.linalg.norm(rooted, axis=0)
    centred, rooted = (each / np.where(lengths > 0, lengths, np.inf) for each in (centred, rooted))
    # The ridge lets a column that others determine add nothing.
    precision = np.linalg.inv(rooted.T @ rooted + 1e-9 * np.eye(p))
    slopes = precision @ (rooted.T @ (reduced * np.sqrt(weights)[:, None]))
    unexplained = reduced - centred @ slopes
    if not np.allclose(unexplained, unexplained[0], atol=1e-2):
        raise Unsuited("Ranking variables needs a linear reduction.")

    rows = subsample(n, _ROWS_IN_ALL // min(len(encoder.columns), _MOST_MEASURED))
    donors = weighted_draws(weights, (2, len(rows)), np.random.default_rng(0))
    ends = np.cumsum([len(column.names) for column in encoder.columns])
    terms = dict(zip(frame.columns, np.split(np.arange(p), ends[:-1]), strict=True))

    def change(name: str, every: int) -> float:
        own, some = terms[name], rows[::every]
        to_shift = precision[:, own] @ np.linalg.solve(precision[np.ix_(own, own)], slopes[own])
        moved = reduced[some] + (centred[donors[:, ::every]] - centred[some]) @ to_shift
        known = None if adjust is None else pd.DataFrame(adjust).iloc[some]
        first, second = (predictor.link_at(each, None, adjust=known).estimate for each in moved)
        return np.average((first - second) ** 2, axis=0, weights=weights[some]).sum()

    # A tenth of the rows picks out the variables that are worth measuring well.
    rough = pd.Series({name: change(name, 10) for name in terms})
    chosen = rough.nlargest(_MOST_MEASURED).index
    shares = pd.Series({name: change(name, 1) for name in chosen}, name="adds")
    shares /= 2 * _variance(predictor, y, weights)
    shares = shares.rename_axis("variable").sort_values(ascending=False, kind="stable")
    inflation = np.where(lengths > 0, precision.diagonal(), 1)
    determined = [name for name, own in terms.items() if inflation[own].min() > _DETERMINED]
    shares.attrs = {"determined": determined}
    return shares


def _variance(predictor: Predictor, y: Any, weights: Array) -> float:
    shares = predictor.result_.class_shares
    if shares is not None:
        return float(1 - shares @ shares)
    return float(np.cov(read_response(y).values, aweights=weights, bias=True))
