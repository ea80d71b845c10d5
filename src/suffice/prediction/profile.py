"""How much of what X says about y is in the first few components."""

from typing import Any, Unpack

import numpy as np
import pandas as pd
from sklearn.base import clone

from suffice.core.typing import Seed
from suffice.data.design import Design
from suffice.data.encoding import Encoder
from suffice.data.problem import has_classes
from suffice.data.response import is_censored
from suffice.data.study import read_study
from suffice.prediction.base import Predictor
from suffice.prediction.predictors import SufficientClassifier, SufficientRegressor
from suffice.prediction.survival.predictor import SufficientSurvival
from suffice.selection.cross_validation import N_FOLDS

_LEADING_SHARE = 0.95


def dimension_profile(
    estimator: Any,
    X: Any,
    y: Any,
    *,
    n_folds: int = N_FOLDS,
    random_state: Seed = 0,
    **design: Unpack[Design],
) -> pd.DataFrame:
    """The held-out score with the first k components, and what each component does.

    The reduction is refitted without each fold, at the dimension chosen on all rows, until 400
    rows have been held out, or up to 3,000 while a score's standard error is over 0.05. A kernel
    regression on its first k scores predicts the fold.

    Parameters
    ----------
    estimator : reduction, transformer or predictor
        It is not changed. For the default predictor, the directions that it adds to its
        reduction are scored too, up to eight components in all.
    X : DataFrame or array-like of shape (n, p)
    y : array-like of shape (n,)
    n_folds : int
    random_state : int, Generator or None
    **design
        ``sample_weight``, ``clusters`` and the other keywords of ``fit``.

    Returns
    -------
    DataFrame
        Indexed by k, from 0. ``score`` is R^2, accuracy for classes or concordance for censored
        times, and ``std_error`` is its standard error.
        ``role`` says whether component k moves the "mean" of y, its "spread" or
        "both"; it is "none" if the held-out rows show neither. For several responses these are
        pooled, and each also has its own "score: NAME" and "role: NAME". With ``adjust``, row 0
        scores the adjusting variables alone.

    Examples
    --------
    >>> import suffice
    >>> X, y = suffice.datasets.make_model("I", 200, random_state=0)
    >>> profile = suffice.dimension_profile(suffice.SlicedInverseRegression(1), X, y)
    >>> profile["role"].tolist()
    ['', 'mean']
    """
    if isinstance(estimator, Predictor):
        predictor = clone(estimator)
    elif is_censored(y):
        predictor = SufficientSurvival(estimator)
    else:
        response = clone(estimator).get_params().get("response", "auto")
        classes = has_classes(
            read_study(X, y, encoder=Encoder.fit(X), response_gaps=True, detect=False), response
        )
        predictor = (SufficientClassifier if classes else SufficientRegressor)(estimator)
    predictor.set_params(n_folds=n_folds, random_state=random_state)
    return predictor.profile(X, y, **design)


def n_leading(profile: pd.DataFrame) -> int:
    """The fewest components that give 95% of the best gain in a profile's held-out score."""
    gains = profile["score"].to_numpy() - profile["score"].iloc[0]
    return int(np.argmax(gains >= _LEADING_SHARE * gains.max()))
