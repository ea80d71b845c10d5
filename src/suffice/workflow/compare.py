"""Cross-validated scores of reductions, beside the methods that they would replace."""

import time
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from sklearn import config_context
from sklearn.model_selection import check_cv

from suffice.core.errors import InputError
from suffice.core.notes import Note, issue
from suffice.core.parameters import check_choice, check_number, generator
from suffice.core.progress import track
from suffice.core.typing import Array, Components, Seed
from suffice.data.censoring import censored_times
from suffice.data.design import Design, require_aligned
from suffice.data.encoding import Encoder, as_frame, is_categorical, is_numeric
from suffice.data.problem import has_classes
from suffice.data.response import read_response
from suffice.data.sampling import canonical_order, column_scales, stratified_folds
from suffice.data.study import Study, read_study
from suffice.selection.cross_validation import Split, held_out_rows, splits
from suffice.workflow.compare_baselines import MAIN, baselines, survival_baselines
from suffice.workflow.compare_runs import Run, Tables, named_methods, run_baseline, run_method
from suffice.workflow.compare_scores import summary_scores

_ENOUGH_HELD_OUT = 1000


_RESPONSES = {"auto": "auto", "regression": "ordered", "classification": "classes"}


def compare(
    X: Any,
    y: Any,
    methods: Sequence[Any] | Mapping[str, Any] = ("auto", "psvm", "sir", "dr"),
    *,
    n_components: Components = "auto",
    cv: Any = 5,
    groups: Any = None,
    sample_weight: Any = None,
    frequency_weight: Any = None,
    clusters: Any = None,
    adjust: Any = None,
    task: str = "auto",
    random_state: Seed = 0,
) -> pd.DataFrame:
    """Score reductions on rows that they were not fitted to, beside the usual alternatives.

    Those are OLS, PCR, ridge, PLS, histogram boosting and a constant, and for classes linear
    discriminant analysis too. For censored times they are Cox's model and a constant. Every step
    is refitted in each fold: the encoding, the reduction, its dimension, the link, and the tuning
    of the linear methods.

    Parameters
    ----------
    X : DataFrame or array-like of shape (n, p)
        Numbers and categories, with or without missing values.
    y : array-like of shape (n,) or (n, responses)
        Several responses may have gaps, and are scored by their mean R^2.
    methods : sequence or dict
        Keys such as "sir" or "kcca", reductions, or any scikit-learn predictors. A dict names them.
    n_components : int or "auto"
        For the methods given by key, and for PCR and PLS.
    cv : int, splitter or iterable of splits
        A number gives random folds that each span y, whatever the order of the rows.
    groups : array-like of shape (n,), optional
        For a splitter such as ``GroupKFold``.
    sample_weight, frequency_weight, clusters, adjust : array-like, optional
        As for ``fit``. Weights weight the fits and the scores, and a cluster stays in one fold.
    task : {"auto", "regression", "classification"}
        "auto" takes y for classes where the reductions do: labels, two whole numbers, or codes.
    random_state : int, Generator or None

    Returns
    -------
    DataFrame
        One row for each method, best first. ``score`` is the folds' mean R^2, accuracy or
        concordance (``attrs["metric"]`` says which), with its ``std_error``; ``dimension`` and
        ``seconds`` are means for a fold. Classes also get ``balanced_accuracy`` and the ``brier``
        score, which orders the rows. A method that refuses the data scores NaN, with a warning.
    """
    table, notes = score_methods(
        X,
        y,
        methods,
        n_components=n_components,
        cv=cv,
        groups=groups,
        design=Design(
            sample_weight=sample_weight,
            frequency_weight=frequency_weight,
            clusters=clusters,
            adjust=adjust,
        ),
        task=task,
        random_state=random_state,
    )
    issue(notes)
    return table


def score_methods(
    X: Any,
    y: Any,
    methods: Sequence[Any] | Mapping[str, Any],
    *,
    n_components: Components = "auto",
    cv: Any,
    groups: Any = None,
    design: Design,
    task: str = "auto",
    random_state: Seed,
    brief: bool = False,
) -> tuple[pd.DataFrame, list[Note]]:
    """The table of `compare`, and a note for each method that refused the data.

    A ``brief`` one has only the main baselines, and three of the folds if they are large.
    """
    check_choice("task", task, tuple(_RESPONSES))
    check_number("n_components", n_components, 1, integer=True, auto=True)
    seed = int(generator(random_state).integers(2**31))
    seed = random_state if isinstance(random_state, int) else seed
    require_aligned(X, {"y": y, **design})
    frame = _with_categories(as_frame(X))
    encoded = Encoder.fit(frame).matrix(frame)  # a fault in X is the caller's, not one method's
    study = read_study(encoded, y, response_gaps=True, **design)
    if task == "regression" and not study.ordered:
        raise InputError("y must be numbers for regression.")
    if task == "classification" and study.y.ndim > 1:
        raise InputError("y must be one column of classes.")
    if study.event is not None and task == "classification":
        raise InputError("Censored times are not classes. Leave task='auto'.")
    if study.y.min() == study.y.max():
        raise InputError("y is constant (one class), so there is nothing to explain.")
    classes = has_classes(study, _RESPONSES[task])
    kept = np.arange(len(frame)) if study.positions is None else study.positions
    values = np.unique(study.y, return_inverse=True)[1] if classes else study.y
    n_classes, weights = int(values.max()) + 1 if classes else 0, study.weights
    metric = "accuracy" if classes else "R^2"
    usual = baselines(classes, weights is not None, n_components)
    if study.event is not None:
        values = censored_times(study.event, study.y)
        metric, usual = "concordance", survival_baselines()
    order = _canonical_order(study)
    if np.isscalar(cv):
        if groups is not None:
            raise InputError("groups needs a splitter as cv, such as GroupKFold(5).")
        parts = _random_splits(study, order, cv, classes, seed)
    else:
        whole = read_response(y, True).values
        given = check_cv(cv, whole, classifier=classes).split(whole, whole, groups)
        places = kept[order]
        parts = [(order[np.isin(places, a)], order[np.isin(places, b)]) for a, b in given]
    frame, notes = frame.iloc[kept], [study.assumed] if study.assumed else []

    runs: dict[str, Run] = {
        name: partial(run_method, method)
        for name, method in named_methods(methods, n_components, seed).items()
    }
    for name, baseline in usual.items():
        if name in MAIN or not brief:
            runs.setdefault(name, partial(run_baseline, baseline))
    if brief and len(held_out_rows(parts[:3])) >= _ENOUGH_HELD_OUT:
        parts = parts[:3]
    trials: dict[str, list[tuple[Array, float, float]]] = {name: [] for name in runs}
    for train, test in track(parts, "Comparing"):
        own = None if weights is None else weights[train]
        within = _design_of(study, train)
        adjust = None if study.adjust is None else study.adjust[test]
        fold = Tables(
            frame.iloc[train], values[train], own, frame.iloc[test], n_classes, seed, within, adjust
        )
        for name, run in list(runs.items()):
            start = time.perf_counter()
            try:
                with config_context(transform_output="default", enable_metadata_routing=False):
                    trials[name].append((*run(fold), time.perf_counter() - start))
            except InputError as error:
                notes.append(Note("not-scored", f"{name} was not scored. {error}"))
                del runs[name]
                if not runs:
                    raise
    mass = np.ones(len(values)) if weights is None else weights
    rows = {name: summary_scores(trials[name], parts, values, mass, classes) for name in runs}
    table = pd.DataFrame.from_dict(rows, "index").reindex(pd.Index(list(trials), name="method"))
    table = table.sort_values("brier" if classes else "score", ascending=classes, kind="stable")
    table.attrs = {"metric": metric, "folds": len(parts)}
    return table, notes


def _design_of(study: Study, rows: Array) -> Design:
    """The keywords for a fit to some of a study's rows, whose order no longer shows any runs."""
    design = Design(clusters=False if study.clusters is None else study.clusters[rows])
    if study.weights is not None:
        design["frequency_weight" if study.counts_rows else "sample_weight"] = study.weights[rows]
    if study.adjust is not None:
        design["adjust"] = study.adjust[rows]
    return design


def _with_categories(frame: pd.DataFrame) -> pd.DataFrame:
    # A category that is rare enough to miss a training fold must still be scored.
    others = [name for name, kind in frame.dtypes.items() if not is_numeric(kind)]
    categories = {name: "category" for name in others if is_categorical(frame[name])}
    return frame.astype(categories) if categories else frame


def _canonical_order(study: Study) -> Array:
    keys = study.y if study.weights is None else np.column_stack([study.weights, study.y])
    if study.event is not None:  # so that every fold has its share of the events
        keys = np.column_stack([study.event, keys])
    return canonical_order(study.rows, keys, *column_scales(study.rows, study.weights))


def _random_splits(study: Study, order: Array, count: Any, classes: bool, seed: int) -> list[Split]:
    """Folds that each span y, with their rows in this order. Clusters stay together."""
    check_number("cv", count, 2, len(order) // 2, integer=True)
    y, places = study.y[order], np.arange(len(order))
    clusters = None if study.clusters is None else study.clusters[order]
    strata = y if classes else places // count
    labels = stratified_folds(strata, count, clusters=clusters, rng=generator(seed))
    return [(order[train], order[test]) for train, test in splits(labels)]
