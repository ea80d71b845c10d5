"""From a study and its reduction to a whole model: order the rows, fit the link, calibrate it."""

from copy import deepcopy
from dataclasses import replace
from functools import cache
from typing import Any

import numpy as np
import pandas as pd
from scipy.linalg import block_diag

from suffice.core.typing import Array
from suffice.data.censoring import follow_up_order
from suffice.data.design import read_clusters
from suffice.data.rows import ArrayRows
from suffice.data.sampling import canonical_order, column_scales, merge_copies
from suffice.data.study import Study
from suffice.prediction.conformal import (
    Errors,
    ErrorsByNearness,
    HeldOut,
    fit_errors,
    trust_in_means,
    trust_in_odds,
)
from suffice.prediction.link_fitting import on_reduced_variables, train_link, with_support
from suffice.prediction.model import Model, OtherResponse
from suffice.prediction.reducing import refitted_scores, scores_of, usual_rows
from suffice.prediction.repeats import find_repeats
from suffice.prediction.scale import ResponseScale, choose_scale, without_wild_values
from suffice.prediction.terms import MOST_EXACT_ROWS
from suffice.prediction.training import SMOOTHED, Training
from suffice.selection.cross_validation import N_FOLDS

_MOST_WRITTEN_OUT = 100_000
_WEIGHT_OF_REPEATED = 0.1


def arrange(study: Study, reduction: Any, refit: bool, further: bool) -> tuple[Training, Array]:
    """The rows in an order that the data fix, with copies merged, and their places in the study.

    ``refit`` says that the reduction came from these rows, and ``further`` that the link may go
    beyond it.
    """
    assert study.schema is not None
    assert study.schema.encoder is not None
    encoder, n = study.schema.encoder, len(study.y)
    y = study.y if study.labels is None else study.y.astype(int)
    weights = np.ones(n) if study.weights is None else study.weights
    keys = y if study.event is None else follow_up_order(y, study.event)
    if y.ndim == 2:
        keys = np.unique(np.nan_to_num(y, nan=np.inf), axis=0, return_inverse=True)[1]
    rows, p = study.rows, study.rows.shape[1]
    if study.adjust is not None:
        rows = ArrayRows(np.hstack([rows.to_array(), study.adjust]))
    order = canonical_order(rows, keys, *column_scales(rows, weights))
    clusters = None if study.clusters is None else study.clusters[order]
    columns, most = rows.take(order).astype(float, copy=False), max(n, _MOST_WRITTEN_OUT)
    first, weights = merge_copies(columns, keys[order], weights[order], most, clusters)
    places, columns = order[first], columns[first]
    worth = _as_worth(weights)
    if clusters is not None:
        clusters = read_clusters(clusters[first])  # None if they were only copies

    @cache  # the link and the profile share their folds
    def rescore(positions: bytes) -> Array:
        train = np.frombuffer(positions, dtype=np.intp)
        own = replace(
            study.take(places[train]),
            weights=None if np.allclose(worth, 1) else worth[train],
            counts_rows=False,
            clusters=None if clusters is None else clusters[train],
            assumed=None,
        )
        return np.hstack([refitted_scores(reduction, encoder, own, columns[:, :p]), columns[:, p:]])

    q = columns.shape[1] - p
    data = Training(
        columns,
        np.hstack([scores_of(reduction, encoder, columns[:, :p]), columns[:, p:]]),
        y[places],
        0 if study.labels is None else len(study.labels),
        worth,
        clusters,
        usual_rows(reduction if refit else None, study)[places],
        block_diag(reduction.components_, np.eye(q)) if further else None,
        (lambda train: rescore(train.tobytes())) if refit else None,
        None if study.event is None else study.event[places],
        q,
    )
    declared = study.clusters is not None and study.assumed is None
    # Intervals are for a new cluster of those declared, and only an exact kernel memorises rows.
    if data.has_terms and not (declared or data.n_classes or len(first) > MOST_EXACT_ROWS):
        copies = np.diff(first, append=n).clip(1)
        data = replace(data, repeats=find_repeats(columns, copies, clusters))
    return data, places


def _as_worth(weights: Array) -> Array:
    return weights * (weights.sum() / (weights @ weights))


def fit_model(
    study: Study,
    data: Training,
    table: pd.DataFrame,
    reduction: Any,
    n_folds: int | None,
    rng: np.random.Generator,
) -> Model:
    """The model on a fitted reduction. ``table`` is X at the rows of ``data``, with its gaps."""
    assert study.schema is not None
    if n_folds is None and data.components is None:
        data = replace(data, refit=None)
    # The parts of a link are weighed on held-out rows, even when no calibration is wanted.
    count, observed = n_folds or (N_FOLDS if data.has_terms else None), data.responses()
    scales, working = zip(*map(_on_working_scale, observed), strict=True)
    links, helds = zip(*(train_link(own, count, deepcopy(rng)) for own in working), strict=True)
    further, reduced_links = on_reduced_variables(data, links)
    shared = Model(study.schema, reduction, further, links[0], adjusters=study.adjusters)
    inputs, models = data.scores if further is None else shared.inputs(data.columns), []
    for own, given, scale, link, held in zip(
        working, observed, scales, reduced_links, helds, strict=True
    ):
        model = replace(shared, link=with_support(link, own, inputs), scale=scale)
        held = None if n_folds is None else held
        if own.n_classes:
            model = replace(model, classes=study.labels, class_shares=own.level)
            models.append(model if held is None else _with_calibrated_odds(model, own, held))
            continue
        model = _with_calibrated_mean(model, own, inputs, held)
        models.append(model if held is None else _with_errors(model, given, table, inputs, held))
    others = [OtherResponse(m.link, m.scale, m.trust, m.errors, m.held_out_score) for m in models]
    return replace(models[0], others=others[1:])


def _on_working_scale(data: Training) -> tuple[ResponseScale, Training]:
    if data.n_classes:
        return ResponseScale(), data
    y, usual = without_wild_values(data.y), data.usual
    scale = choose_scale(data.scores[usual, :SMOOTHED], y[usual], data.weights[usual])
    return scale, replace(data, y=scale.working(y))


def _with_calibrated_mean(
    model: Model, data: Training, inputs: Array, held: HeldOut | None
) -> Model:
    usual, scale = data.usual, model.scale
    if held is not None:
        rows, kept = held.rows[usual[held.rows]], held.predictions[usual[held.rows], 0]
        trust = trust_in_means(kept, data.y[rows], data.weights[rows], model.link.level)
        model = replace(model, trust=trust)
    if scale.low is None:
        return model
    fitted, y = model.trusted(model.link.predict(inputs[usual])), scale.value(data.y[usual])
    return replace(model, scale=scale.matching_total(fitted, y, data.weights[usual]))


def _with_calibrated_odds(model: Model, data: Training, held: HeldOut) -> Model:
    codes, weights = data.y[held.rows], data.weights[held.rows]
    model = replace(model, trust=trust_in_odds(held.predictions, codes, weights, data.level))
    right = model.trusted(held.predictions).argmax(axis=1) == codes
    return replace(model, held_out_score=float(np.average(right, weights=weights)))


def _with_errors(
    model: Model, data: Training, table: pd.DataFrame, inputs: Array, held: HeldOut
) -> Model:
    def errors_of(
        held: HeldOut, weights: Array, clusters: Array | None, copies: Array | int = 1
    ) -> Errors:
        rows, centres = held.rows, model.trusted(held.predictions)
        y, columns = data.y[rows], data.columns[rows]
        gaps = model.gap_variances(table.iloc[rows], columns)
        clusters = None if clusters is None else clusters[rows]
        return fit_errors(
            model.scale, y, centres, weights[rows], columns, held, gaps, clusters, copies
        )

    y, weights = data.y[held.rows], data.weights[held.rows]
    scatter = weights @ (y - np.average(y, weights=weights)) ** 2
    misses = y - model.scale.mean(model.trusted(held.predictions))
    score = float(1 - weights @ misses**2 / scatter) if scatter else None
    model, repeats = replace(model, held_out_score=score), data.repeats
    if repeats is None or held.pulls is None or np.isnan(data.y[repeats.repeated]).all():
        return replace(model, errors=errors_of(held, data.weights, data.clusters))

    rows = np.flatnonzero(repeats.repeated & ~np.isnan(data.y))
    values = model.link.predict(inputs[rows]) - held.pulls[rows]
    left_out = HeldOut(rows, data.scores[rows], values, model.link.leverage(inputs[rows]))
    each = data.weights / repeats.copies
    near = errors_of(left_out, _as_worth(each), None, repeats.copies[rows])
    # A new row that repeats none is most like the training rows that none repeats.
    lone = each * np.where(repeats.repeated, _WEIGHT_OF_REPEATED, 1)
    far = errors_of(held, _as_worth(lone), data.clusters)
    return replace(model, errors=ErrorsByNearness(repeats.neighbourhood, near, far))
