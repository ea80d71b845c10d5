"""What each reduced variable is worth on held-out rows, and whether it moves the mean or spread."""

from copy import deepcopy
from dataclasses import replace

import numpy as np
import pandas as pd

from suffice.core.errors import InputError
from suffice.core.progress import track
from suffice.core.typing import Array
from suffice.data.rows import ArrayRows
from suffice.data.sampling import column_scales
from suffice.prediction.directions import further_directions
from suffice.prediction.scale import without_wild_values
from suffice.prediction.smooth import fit_smoother
from suffice.prediction.terms import (
    Regression,
    choose_prior,
    fit_quick_term,
    fit_term,
    kernel_orders,
)
from suffice.prediction.training import Training
from suffice.selection.cross_validation import held_out_rows, standard_error

_FITTED_ROWS, _FEWEST_HELD_OUT, _MOST_HELD_OUT = 1500, 400, 3000
_PRECISE, _PRECISE_SHARE = 0.05, 0.1  # a standard error, and its share of the gain in score
_MOST_WITH_FURTHER = 8
_STANDARD_ERRORS = 2
_ROLES = ("none", "spread", "mean", "both")
_LEAST_SPREAD = 0.2  # the standard deviation of the log of the noise, for it to count as varying


def held_out_profile(data: Training, n_folds: int, rng: np.random.Generator) -> pd.DataFrame:
    """The score with the first k reduced variables, with every step refitted without each fold."""
    tables = [_one_profile(own, n_folds, deepcopy(rng)) for own in data.responses()]
    if len(tables) == 1:
        return tables[0]
    tables = [table.iloc[: min(map(len, tables))] for table in tables]
    roles = np.array([table["role"] for table in tables])[:, 1:]
    mean, spread = (np.isin(roles, [role, "both"]).any(axis=0) for role in ("mean", "spread"))
    pooled = pd.concat(tables).groupby("dimension")[["score", "std_error"]].mean()
    pooled["role"] = ["", *np.take(_ROLES, np.atleast_1d(2 * mean + spread)).tolist()]
    own = [table[["score", "role"]].add_suffix(f": {at}") for at, table in enumerate(tables)]
    return pd.concat([pooled, *own], axis=1)


def _one_profile(data: Training, n_folds: int, rng: np.random.Generator) -> pd.DataFrame:
    observed = data.targets
    data = data if data.n_classes else replace(data, y=without_wild_values(data.y))
    parts = data.folds(n_folds, rng, _MOST_HELD_OUT)
    if not parts:
        raise InputError("There are too few distinct rows to cross-validate.")
    whole, found = data.regression(data.scores), []
    for part in track(parts, "Scoring each dimension"):
        found.append(_fold(data, whole, *part, rng))
        width, rows = min(len(fold[0]) for fold in found), held_out_rows(parts[: len(found)])
        reduced, first, shuffled = (
            np.hstack([fold[at][: width + (at == 1)] for fold in found]) for at in range(3)
        )
        weights = data.weights[rows]
        clusters = None if data.clusters is None else data.clusters[rows]
        scores, influences = _scores(data, observed[rows], rows, first)
        uncertainty = standard_error(influences, weights, clusters)
        # A few extreme values of y can decide the score of one fold, however large.
        wanted = min(_PRECISE, _PRECISE_SHARE * np.ptp(scores))
        if len(rows) >= _FEWEST_HELD_OUT and np.max(uncertainty) < wanted:
            break

    def clear(gains: Array) -> bool:
        error = standard_error(gains, weights, clusters)
        return bool(np.average(gains, weights=weights) > _STANDARD_ERRORS * error)

    errors = first[-1] - data.targets[rows]
    sizes = np.abs(errors[:, 0])
    logs, roles = np.log(sizes + 0.1 * np.median(sizes) + 1e-100), [""]
    logs -= np.average(logs, weights=weights)
    for column, moved in zip(reduced[:, :, None], shuffled - data.targets[rows], strict=True):
        mean, spread = clear(np.sum(moved**2 - errors**2, axis=1)), False
        if not data.n_classes:
            fitted = fit_smoother(column, logs, weights, rough=True).left_out(column, logs, weights)
            spread = clear(logs * fitted) and fitted.std() > _LEAST_SPREAD
        roles.append(_ROLES[2 * mean + spread])
    table = {
        "score": scores.round(12) + 0.0,
        "std_error": uncertainty,
        "role": roles,
    }
    return pd.DataFrame(table).rename_axis("dimension")


def _scores(data: Training, observed: Array, rows: Array, first: Array) -> tuple[Array, Array]:
    """The accuracy or R^2 of each set of predictions, and every row's influence on it."""
    weights = data.weights[rows]
    if data.n_classes:
        right = (first.argmax(axis=2) == data.y[rows]).astype(float)
        return np.average(right, 1, weights), right
    scatter = ((data.level if data.n_adjusting else first[0]) - observed)[:, 0] ** 2
    unit = np.average(scatter, weights=weights) or 1
    own = 1 - (first - observed)[:, :, 0] ** 2 / unit
    scores = np.average(own, 1, weights)
    # R^2 is a ratio of two means.
    return scores, own + np.outer(1 - scores, scatter / unit)


def _fold(
    data: Training, whole: Regression, train: Array, test: Array, rng: np.random.Generator
) -> tuple[Array, Array, Array]:
    """The test rows' reduced variables, and two sets of predictions for each k.

    One is from the first k variables, for k from 0. The other is from all, with the k-th shuffled.
    """
    scores, q = data.fold_scores(train, aligned=False), data.n_adjusting
    train = train[data.usual[train]]
    d = scores.shape[1] - q
    inputs = np.roll(scores, q, axis=1)  # the adjusting variables come first, and always count
    if data.components is not None and d < _MOST_WITH_FURTHER:
        further = _further_scores(whole, scores, train)
        inputs = np.hstack([inputs, further[:, : _MOST_WITH_FURTHER - d]])
    mean, factor = column_scales(ArrayRows(inputs[train]), data.weights[train])
    # A few rows beyond the training range would otherwise decide the score.
    inputs = (inputs.clip(inputs[train].min(axis=0), inputs[train].max(axis=0)) - mean) * factor
    own, new = replace(whole, variables=inputs).take(train).at_most(_FITTED_ROWS), inputs[test]
    level = np.average(whole.targets[train], axis=0, weights=whole.weights[train])
    first, shuffled = [] if q else [np.tile(level, (len(test), 1))], []
    for k in range(max(q, 1), inputs.shape[1] + 1):
        term = fit_quick_term(replace(own, variables=own.variables[:, :k]))
        first.append(term.predict(new[:, :k]))
    for k in range(q, inputs.shape[1]):
        mixed = new.copy()
        mixed[:, k] = rng.permutation(new[:, k])
        shuffled.append(term.predict(mixed))
    return new.T[q:], data.level + np.array(first), data.level + np.array(shuffled)


def _further_scores(whole: Regression, scores: Array, train: Array) -> Array:
    own = whole.take(train).at_most(_FITTED_ROWS)
    term = fit_term(own, choose_prior(own, kernel_orders(*own.variables.shape)[0]))
    centred = whole.variables[train] - whole.variables[train].mean(axis=0)
    leading = np.linalg.lstsq(centred, scores[train] - scores[train].mean(axis=0))[0]
    rest, real = further_directions(centred, whole.weights[train], leading, [[term]])
    return whole.variables @ rest[:, real]
