"""Cross-validated scores of reductions, beside the linear methods that they would replace."""

import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.metrics import accuracy_score, r2_score
from sklearn.model_selection import KFold, StratifiedKFold, check_cv

from suffice.core.errors import InputError, warn
from suffice.core.parameters import check_choice, check_number, generator
from suffice.core.progress import track
from suffice.core.typing import Array, Components, Seed
from suffice.data.sample import read_response
from suffice.registry import find
from suffice.workflow.compare_baselines import CLASSIFIERS, REGRESSORS, fit_baseline
from suffice.workflow.encoding import Encoder, as_frame, is_categorical
from suffice.workflow.predict import SufficientClassifier, SufficientRegressor
from suffice.workflow.predict_base import Predictor, quietly

# Maps a training frame and its y to a function that predicts, and the dimension used.
_Fit = Callable[[pd.DataFrame, Array], tuple[Callable[[pd.DataFrame], Array], float]]


@dataclass(frozen=True)
class _Fold:
    train: pd.DataFrame
    train_y: Array
    test: pd.DataFrame
    test_y: Array


def compare(
    X: Any,
    y: Any,
    methods: Sequence[Any] | Mapping[str, Any] = ("auto", "psvm", "sir", "dr"),
    *,
    n_components: Components = "auto",
    cv: Any = 5,
    groups: Any = None,
    task: str = "auto",
    random_state: Seed = 0,
) -> pd.DataFrame:
    """Score reductions on rows that they were not fitted to, beside OLS, PCR, ridge and PLS.

    Every step is refitted in each fold: the encoding, the reduction, its dimension, the smooth
    link, and the tuning of the linear methods. For classes, those regress the class indicators,
    and linear discriminant analysis joins them.

    Parameters
    ----------
    X : DataFrame or array-like of shape (n, p)
        Numbers and categories, with or without missing values.
    y : array-like of shape (n,)
    methods : sequence or dict
        Keys such as "sir" or "kcca", reductions, or any scikit-learn predictors. A dict names them.
    n_components : int or "auto"
        For the methods given by key, and for PCR and PLS.
    cv : int, splitter or iterable of splits
        A number gives shuffled folds, stratified for classes.
    groups : array-like of shape (n,), optional
        For a splitter such as ``GroupKFold``.
    task : {"auto", "regression", "classification"}
        "auto" takes text, booleans and categoricals for classes.
    random_state : int, Generator or None

    Returns
    -------
    DataFrame
        One row for each method, best first. ``score`` is the mean R^2 or accuracy over the folds
        (``attrs["metric"]`` says which), with its ``std_error``; ``dimension`` and ``seconds`` are
        means for a fold. A method that refuses the data scores NaN, with a warning.
    """
    check_choice("task", task, ("auto", "regression", "classification"))
    check_number("n_components", n_components, 1, integer=True, auto=True)
    values, labels, _ = read_response(y)
    classes = task == "classification" or (task == "auto" and labels is not None)
    if values.ndim > 1 or (labels is not None and not classes):
        raise InputError("y must be one column: numbers for regression, or classes.")
    if classes:
        values = np.unique(values, return_inverse=True)[1]
    seed = int(generator(random_state).integers(2**31))
    seed = random_state if isinstance(random_state, int) else seed

    predictor = SufficientClassifier if classes else SufficientRegressor
    fits: dict[str, _Fit] = {
        name: partial(_fit_method, predictor, method)
        for name, method in _named(methods, n_components, seed).items()
    }
    for name in CLASSIFIERS if classes else REGRESSORS:
        baseline = partial(fit_baseline, name, classes, n_components, seed)
        fits.setdefault(name, partial(_fit_encoded, baseline))
    folds = _folds(as_frame(X), values, cv, groups, classes, seed)
    metric = accuracy_score if classes else r2_score
    rows = [_score(name, fits[name], folds, metric) for name in track(fits, "Comparing", len(fits))]
    columns = ["score", "std_error", "dimension", "seconds"]
    table = pd.DataFrame(rows, pd.Index(list(fits), name="method"), columns)
    table = table.sort_values("score", ascending=False, kind="stable")
    table.attrs = {"metric": "accuracy" if classes else "R^2", "folds": len(folds)}
    return table


def _named(methods: Any, n_components: Components, seed: int) -> dict[str, Any]:
    if isinstance(methods, str) or hasattr(methods, "fit"):
        methods = [methods]
    if not isinstance(methods, Mapping):
        methods = {m if isinstance(m, str) else " ".join(repr(m).split()): m for m in methods}
    named = {}
    for name, method in methods.items():
        if isinstance(method, str):
            if find(method).role != "reduction":
                raise InputError(f"{method!r} wraps another method: pass it as an estimator.")
            method = find(method).load()(n_components)
            if "random_state" in method.get_params():
                method.set_params(random_state=seed)
        if isinstance(method, type) or not hasattr(method, "fit"):
            raise InputError(f"methods must hold keys or estimators; got {method!r}.")
        named[name] = method
    return named


def _folds(
    frame: pd.DataFrame, y: Array, cv: Any, groups: Any, classes: bool, seed: int
) -> list[_Fold]:
    if len(frame) != len(y):
        raise InputError(f"X has {len(frame)} rows but y has {len(y)}.")
    if y.min() == y.max():
        raise InputError("y is constant (one class), so there is nothing to explain.")
    Encoder.fit(frame)  # a fault in X is the caller's, not one method's
    # A category that is rare enough to miss a training fold must still be scored.
    frame = frame.astype({name: "category" for name in frame if is_categorical(frame[name])})
    if np.isscalar(cv):
        check_number("cv", cv, 2, len(y) // 2, integer=True)
        if groups is not None:
            raise InputError("groups needs a splitter as cv, such as GroupKFold(5).")
        cv = (StratifiedKFold if classes else KFold)(cv, shuffle=True, random_state=seed)
    splits = check_cv(cv, y, classifier=classes).split(frame, y, groups)
    return [_Fold(frame.iloc[train], y[train], frame.iloc[test], y[test]) for train, test in splits]


def _score(name: str, fit: _Fit, folds: list[_Fold], metric: Callable[..., float]) -> list[float]:
    results = []
    for fold in folds:
        start = time.perf_counter()
        try:
            with quietly():
                predict, dimension = fit(fold.train, fold.train_y)
                score = metric(fold.test_y, predict(fold.test))
        except InputError as error:
            warn(f"{name} was not scored. {error}")
            return [np.nan] * 4
        results.append((score, dimension, time.perf_counter() - start))
    table = pd.DataFrame(results)
    score, dimension, seconds = table.mean()
    return [score, float(table.sem()[0]), dimension, seconds]


def _fit_method(
    predictor: type[Predictor], method: Any, frame: pd.DataFrame, y: Array
) -> tuple[Callable[[pd.DataFrame], Array], float]:
    if not isinstance(method, Predictor) and hasattr(method, "predict"):
        return _fit_encoded(lambda X, y: (clone(method).fit(X, y).predict, np.nan), frame, y)
    model = clone(method) if isinstance(method, Predictor) else predictor(method, n_folds=None)
    model._fit(frame, y, None, declared_levels=True)
    return model.predict, model.reduce(frame[:1]).shape[1]


def _fit_encoded(
    fit: Callable[[Array, Array], tuple[Callable[[Array], Array], float]],
    frame: pd.DataFrame,
    y: Array,
) -> tuple[Callable[[pd.DataFrame], Array], float]:
    encoder = Encoder.fit(frame, declared_levels=True)
    predict, dimension = fit(encoder.transform(frame).to_numpy(float), y)
    return lambda rows: predict(encoder.transform(rows).to_numpy(float)), dimension
