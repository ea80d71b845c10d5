"""A method's scores, from its predictions in each fold."""

from typing import Any

import numpy as np
import pandas as pd
from sklearn.metrics import recall_score

from suffice.core.typing import Array
from suffice.data.response import is_censored
from suffice.prediction.predictors import mean_r2
from suffice.selection.concordance import Pairs
from suffice.selection.cross_validation import Split, held_out_rows


def summary_scores(
    trials: list[tuple[Array, float, float]],
    parts: list[Split],
    y: Array,
    weights: Array,
    classes: bool,
) -> dict[str, float]:
    """A method's row of the table, from its predictions, dimension and time in each fold."""
    predictions, dimensions, seconds = zip(*trials, strict=True)
    by_fold = pd.Series(
        _score(fitted, y[test], weights[test], classes)
        for fitted, (_, test) in zip(predictions, parts, strict=True)
    )
    row: dict[str, Any] = {"score": by_fold.mean(), "std_error": by_fold.sem()}
    if classes:
        # These pool the folds, since one fold may lack a rare class.
        fitted, held = np.concatenate(predictions), held_out_rows(parts)
        y, weights = y[held], weights[held]
        row["balanced_accuracy"] = recall_score(
            y, fitted.argmax(axis=1), labels=np.unique(y), average="macro", sample_weight=weights
        )
        chances = np.maximum(fitted, 0)  # a fitted indicator may be negative
        errors = chances / chances.sum(axis=1, keepdims=True) - np.eye(fitted.shape[1])[y]
        row["brier"] = np.average((errors**2).sum(axis=1), weights=weights)
    return row | {"dimension": np.mean(dimensions), "seconds": np.mean(seconds)}


def _score(fitted: Array, y: Array, weights: Array, classes: bool) -> float:
    if classes:
        return float(np.average(fitted.argmax(axis=1) == y, weights=weights))
    if not is_censored(y):
        return mean_r2(y, fitted, weights)
    pairs = Pairs.of(fitted[:, 0], y["time"], y["event"], weights)
    return pairs.concordance(weights) if pairs.known.any() else np.nan
