"""Prediction from a reduction: a mixed table in, a number or a class out."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import ClassifierMixin, RegressorMixin, clone
from sklearn.metrics import accuracy_score, r2_score
from sklearn.utils import get_tags
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_consistent_length, column_or_1d

from suffice.core.declaration import estimator
from suffice.core.errors import InputError
from suffice.core.parameters import check_number
from suffice.core.threads import using_threads
from suffice.core.typing import Array
from suffice.data.response import is_censored, read_response
from suffice.data.study import Study
from suffice.methods.estimator import Reduction
from suffice.methods.forward.auto import AutoReduction
from suffice.prediction.base import Predictor
from suffice.prediction.fitted import side_by_side


def mean_r2(y: Array, fitted: Array, weights: Any = None) -> float:
    """The mean over the responses of R^2, each on the rows where it is known."""
    mass = np.ones(len(y)) if weights is None else np.asarray(weights)
    scores = []
    for own, guess in zip(y.reshape(len(y), -1).T, fitted.reshape(len(fitted), -1).T, strict=True):
        check_consistent_length(own, guess, mass)
        known = ~np.isnan(own)
        if known.any():
            scores.append(r2_score(own[known], guess[known], sample_weight=mass[known]))
    return float(np.mean(scores))


@estimator
class SufficientRegressor(RegressorMixin, Predictor):
    """Predict a number, with intervals: encode the table, reduce it, and fit a link.

    Several responses share the reduction, each with its own link, and may have gaps.

    The model keeps up to 4,000 training rows, in its own coordinates, as the centres of its
    kernels. It also keeps the standardised errors of the held-out rows.

    Parameters
    ----------
    {shared}

    Attributes
    ----------
    encoder_ : Encoder
    reduction_ : estimator
        The reduction, fitted to the encoded columns.
    link_ : Link
    trust_ : float
        The factor on a prediction's distance from the mean of y; below 1 if the reduction overfits.
    held_out_score_ : float or None
        R^2 on the held-out rows, at the dimension that was chosen on all rows.

    Examples
    --------
    >>> from suffice import DirectionalRegression, SufficientRegressor, datasets
    >>> X, y = datasets.make_model("IV", 400, random_state=0)
    >>> model = SufficientRegressor(DirectionalRegression(2)).fit(X, y)
    >>> model.predict_interval(X[:3], level=0.9).shape
    (3, 2)
    """

    score_name = "R^2"

    def predict(self, X: Any, *, adjust: Any = None) -> Array:
        """The expected response of each row, of shape (n,) or (n, responses)."""
        return self._expected(X, adjust)

    def score(self, X: Any, y: Any, sample_weight: Any = None, *, adjust: Any = None) -> float:
        """R^2; for several responses, its mean over them, each on the rows where it is known."""
        return mean_r2(np.asarray(y, dtype=float), self.predict(X, adjust=adjust), sample_weight)

    def for_response(self, position: int) -> "SufficientRegressor":
        """The predictor of one of several responses, on the reduction that they share."""
        return clone(self).adopt(self.schema_, replace(self.result_.each()[position], summary=None))

    def predict_interval(self, X: Any, level: float = 0.95, *, adjust: Any = None) -> Array:
        """Intervals that hold a new row's response with probability ``level``.

        They are wider where the noise is larger, where training rows were few, and for rows with
        missing cells. They keep within the bounds of y.

        Returns
        -------
        ndarray of shape (n, 2) or (n, responses, 2)
            The lower and upper ends.
        """
        return self.predict_with_interval(X, level, adjust=adjust)[1]

    def predict_with_interval(
        self, X: Any, level: float = 0.95, *, adjust: Any = None
    ) -> tuple[Array, Array]:
        """The results of ``predict`` and ``predict_interval``, evaluating the link once."""
        check_number("level", level, 0, 0.9999, strict=True)
        columns = self._columns(X, adjust)
        with using_threads(self.n_jobs):
            found = [own.mean_and_interval(X, columns, level) for own in self.result_.each()]
        means, ends = zip(*found, strict=True)
        return side_by_side(means), side_by_side(ends)

    def _check_target(self, y: Any) -> Any:
        _refuse_censored(y)
        y = y if isinstance(y, pd.Series | pd.DataFrame) else np.asanyarray(y)
        if y.shape[1:] == (1,) and not get_tags(self).target_tags.multi_output:
            return column_or_1d(y, warn=True)
        return y

    def _as_target(self, study: Study) -> Study:
        if study.event is not None:
            raise InputError("y holds censored times. Use SufficientSurvival.")
        if study.labels is None:
            return study
        if (
            study.labels.dtype.kind not in "fiub"
            and pd.api.types.infer_dtype(study.labels) != "boolean"
        ):
            raise InputError("y holds labels, not numbers. Use SufficientClassifier.")
        values = study.labels.astype(float)[study.y.astype(int)]
        return replace(study, y=values, labels=None, ordered=True)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        reduction = AutoReduction() if self.estimator is None else self.estimator
        several = isinstance(reduction, Reduction) and reduction.traits.several_responses
        tags.target_tags.multi_output = several
        return tags


@estimator
class SufficientClassifier(ClassifierMixin, Predictor):
    """Predict a class, with probabilities: encode the table, reduce it, and fit the log odds.

    The model keeps up to 4,000 training rows, in its own coordinates, as the centres of its
    kernels.

    Parameters
    ----------
    {shared}

    Attributes
    ----------
    classes_ : ndarray
    class_shares_ : ndarray
    encoder_ : Encoder
    reduction_ : estimator
        The reduction, fitted to the encoded columns.
    link_ : Link
    trust_ : float
        The factor on the log odds; below 1 if the reduction overfits.
    held_out_score_ : float or None
        Accuracy on the held-out rows, at the dimension that was chosen on all rows.
    """

    score_name = "accuracy"

    def predict(self, X: Any, *, adjust: Any = None) -> Array:
        """The most probable class of each row, of shape (n,)."""
        probabilities = self.predict_proba(X, adjust=adjust)
        return self.classes_[probabilities.argmax(axis=1)]

    def predict_proba(self, X: Any, *, adjust: Any = None) -> Array:
        """The probability of each of ``classes_``, of shape (n, classes)."""
        return self._expected(X, adjust)

    def score(self, X: Any, y: Any, sample_weight: Any = None, *, adjust: Any = None) -> float:
        """The accuracy."""
        return float(accuracy_score(y, self.predict(X, adjust=adjust), sample_weight=sample_weight))

    @property
    def classes_(self) -> Array:
        """The labels, sorted."""
        assert self.result_.classes is not None
        return self.result_.classes

    @property
    def class_shares_(self) -> Array:
        """The share of the training weight in each class."""
        assert self.result_.class_shares is not None
        return self.result_.class_shares

    def _check_target(self, y: Any) -> Any:
        _refuse_censored(y)
        labels = column_or_1d(
            np.asarray(y, dtype=object if isinstance(y, list) else None), warn=True
        )
        read_response(labels)  # names a row whose class is missing
        if labels.dtype == object:
            labels = np.array([str(x) if isinstance(x, pd.Interval) else x for x in labels])
        check_classification_targets(labels)
        classes = pd.Categorical(labels)
        return pd.Series(classes, y.index) if isinstance(y, pd.Series) else classes

    def _as_target(self, study: Study) -> Study:
        present, codes = np.unique(study.y, return_inverse=True)
        if len(present) < 2:
            raise InputError("y is constant (one class), so there is nothing to explain.")
        labels = present if study.labels is None else study.labels[present.astype(int)]
        return replace(
            study, y=codes.astype(float), labels=np.array(labels.tolist()), ordered=False
        )


def _refuse_censored(y: Any) -> None:
    if is_censored(y):
        raise InputError("y holds censored times. Use SufficientSurvival.")
