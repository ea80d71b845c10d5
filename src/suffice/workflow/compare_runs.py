"""Fitting one method to one fold, whatever kind of estimator it is."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Protocol, runtime_checkable

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.utils.validation import has_fit_parameter

from suffice.core.errors import InputError
from suffice.core.typing import Array, Components
from suffice.data.design import Design
from suffice.data.encoding import Encoder
from suffice.data.response import is_censored
from suffice.methods.estimator import Reduction
from suffice.prediction.base import Predictor
from suffice.prediction.predictors import SufficientClassifier, SufficientRegressor
from suffice.prediction.survival.predictor import SufficientSurvival
from suffice.registry import find
from suffice.workflow.compare_baselines import Fold
from suffice.workflow.fitting import is_default


@runtime_checkable
class _Fits(Protocol):
    def fit(self, X: Any, y: Any) -> Any: ...


@runtime_checkable
class _Predicts(Protocol):
    def predict(self, X: Any) -> Array: ...


@runtime_checkable
class _GivesProbabilities(Protocol):
    classes_: Array

    def predict_proba(self, X: Any, **more: Any) -> Array: ...


@dataclass(frozen=True)
class Tables:
    """A fold before its encoding. ``weights`` are None where every row counts once."""

    train: pd.DataFrame
    y: Array
    weights: Array | None
    test: pd.DataFrame
    n_classes: int
    seed: int
    design: Design
    test_adjust: Array | None

    @cached_property
    def encoded(self) -> Fold:
        encoder = Encoder.fit(self.train, self.weights, declared_levels=True)
        train, test = (encoder.transform(rows).to_numpy(float) for rows in (self.train, self.test))
        if self.test_adjust is not None:
            train = np.hstack([train, self.design["adjust"]])
            test = np.hstack([test, self.test_adjust])
        weights = (
            np.ones(len(train)) if self.weights is None else self.weights / self.weights.mean()
        )
        return Fold(train, self.y, weights, test, self.n_classes, self.seed)


# Gives a column of predictions for the test rows, or one for each class, and the dimension used.
Run = Callable[[Tables], tuple[Array, float]]


def named_methods(methods: Any, n_components: Components, seed: int) -> dict[str, Any]:
    """Each method as an unfitted estimator, under its name in the table."""
    if isinstance(methods, str | _Fits):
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
        if isinstance(method, type) or not isinstance(method, _Fits):
            raise InputError(f"methods must hold keys or estimators; got {method!r}.")
        named[name] = method
    return named


def run_method(method: Any, fold: Tables) -> tuple[Array, float]:
    """Run a reduction with a link, or any predictor as it is."""
    if not isinstance(method, Predictor) and isinstance(method, _Predicts):
        if fold.weights is not None and not has_fit_parameter(method, "sample_weight"):
            raise InputError(f"{type(method).__name__} takes no sample_weight.")

        def run(own: Fold) -> tuple[Array, float]:
            options = (
                {} if fold.weights is None else {"sample_weight": own.weights * fold.weights.mean()}
            )
            return _predictions(
                clone(method).fit(own.train, own.y, **options), own.test, fold
            ), np.nan

        return run_baseline(run, fold)
    model = clone(method) if isinstance(method, Predictor) else _predictor(method, fold)
    model.fit_table(fold.train, fold.y, declared_levels=True, **fold.design)
    reduction = model.reduction_
    dimension = (
        reduction.n_components_
        if isinstance(reduction, Reduction)
        else model.reduce(fold.test).shape[1]
    )
    more = {} if fold.test_adjust is None else {"adjust": fold.test_adjust}
    return _predictions(model, fold.test, fold, **more), dimension


def _predictor(reduction: Any, fold: Tables) -> Predictor:
    """The default reduction is scored as the default predictor, and any other by a smoother."""
    if is_censored(fold.y):
        return SufficientSurvival(reduction, n_folds=None)
    kind = SufficientClassifier if fold.n_classes else SufficientRegressor
    if is_default(reduction):
        return kind(random_state=fold.seed)
    return kind(reduction, n_folds=None)


def _predictions(model: Any, X: Any, fold: Tables, **more: Any) -> Array:
    if not fold.n_classes:
        return np.reshape(model.predict(X, **more), (len(X), -1))
    indicators = np.eye(fold.n_classes)
    if isinstance(model, _GivesProbabilities):
        return model.predict_proba(X, **more) @ indicators[model.classes_]
    return indicators[model.predict(X)]


def run_baseline(
    baseline: Callable[[Fold], tuple[Array, float]], fold: Tables
) -> tuple[Array, float]:
    """Run a function of encoded rows, once for each response."""
    whole, found = fold.encoded, []
    if whole.y.ndim == 1:
        return baseline(whole)
    for y, known in zip(whole.y.T, ~np.isnan(whole.y.T), strict=True):
        own = replace(whole, train=whole.train[known], y=y[known], weights=whole.weights[known])
        found.append(baseline(own))
    predictions, dimensions = zip(*found, strict=True)
    return np.hstack(predictions), float(np.mean(dimensions))
