"""Prediction of censored times: a mixed table in, a risk and a survival curve out."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from suffice.core.declaration import estimator
from suffice.core.errors import InputError
from suffice.core.parameters import generator
from suffice.core.progress import showing_progress
from suffice.core.threads import using_threads
from suffice.core.typing import Array
from suffice.data.design import read_weights
from suffice.data.response import is_censored, read_response
from suffice.data.study import Study
from suffice.prediction.assembly import arrange
from suffice.prediction.base import Predictor
from suffice.prediction.model import Effect, Model
from suffice.prediction.survival.curves import StepFunction, check_times
from suffice.prediction.survival.hazard import Hazard
from suffice.prediction.survival.training import Cohort
from suffice.prediction.training import Training
from suffice.selection.concordance import Pairs
from suffice.selection.cross_validation import N_FOLDS


@dataclass(frozen=True, eq=False)
class SurvivalModel(Model):
    """The whole fitted state of a predictor whose link is a hazard."""

    link: Hazard  # type: ignore[assignment]

    def expected(self, reduced: Array) -> Array:
        """The risk score."""
        return self.link.risk(reduced)

    def effect(self, reduced: Array, level: float | None) -> Effect:
        """The chance of lasting past the time of the middle event. It has no band."""
        time = np.array([self.link.periods.middle])
        return Effect(np.exp(-self.link.cumulative(reduced, time))[:, 0])


@estimator
class SufficientSurvival(Predictor):
    """Predict a right-censored time: encode the table, reduce it, and fit a hazard.

    y is the structured array of :func:`~suffice.censored_times` or of scikit-survival, whose
    conventions the methods follow. The hazards may bend and cross, and come down to Cox's where
    the data ask for no more. The model keeps the times of up to 1,000 events, and the reduced
    variables of a few rows.

    Parameters
    ----------
    estimator : reduction, optional
        A reduction that takes censored times, or any other scikit-learn transformer. By default
        it is ``AutoReduction``.
    n_folds : int or None
        The reduction and the hazard are refitted without a fold, to score them and to shrink a
        fit that has followed noise. None skips this.
    {shared}

    Attributes
    ----------
    unique_times_ : ndarray
        Where the curves step: the times of events, and the end of follow-up.
    encoder_ : Encoder
    reduction_ : estimator
        The reduction, fitted to the encoded columns.
    link_ : Hazard
    trust_ : float
        The factor on the log hazard ratios; below 1 if the reduction overfits.
    held_out_score_ : float or None
        Concordance on the held-out rows, at the dimension that was chosen on all rows.
    """

    score_name = "concordance"

    def predict(self, X: Any, *, adjust: Any = None) -> Array:
        """Each row's risk score, of shape (n,). The higher it is, the sooner the event."""
        return self._expected(X, adjust)

    def predict_survival_function(
        self, X: Any, return_array: bool = False, *, times: Any = None, adjust: Any = None
    ) -> Array:
        """Each row's chance of lasting past a time.

        Parameters
        ----------
        X : DataFrame or array-like of shape (n, p)
        return_array : bool
            Give the values at ``unique_times_``.
        times : array-like, optional
            Give the values at these times, which must lie within follow-up.
        adjust : DataFrame or array-like, optional
            If the model was fitted with it.

        Returns
        -------
        ndarray
            The values, (n, times); or else n step functions of time, each with ``x`` and ``y``.
        """
        values = np.exp(-self._cumulative(self._reduce(X, adjust), times))
        return values if return_array or times is not None else self._steps(values, 1.0)

    def predict_with_survival(
        self, X: Any, times: Any, *, adjust: Any = None
    ) -> tuple[Array, Array]:
        """The risk scores and the chances of lasting past these times, reducing X once."""
        inputs = self._reduce(X, adjust)
        return self._hazard.risk(inputs), np.exp(-self._cumulative(inputs, times))

    def predict_cumulative_hazard_function(
        self, X: Any, return_array: bool = False, *, times: Any = None, adjust: Any = None
    ) -> Array:
        """Minus the log of ``predict_survival_function``, in the same forms."""
        values = self._cumulative(self._reduce(X, adjust), times)
        return values if return_array or times is not None else self._steps(values, 0.0)

    def score(self, X: Any, y: Any, sample_weight: Any = None, *, adjust: Any = None) -> float:
        """Harrell's concordance: the share of pairs of known order that ``predict`` gets right."""
        risk, outcome = self.predict(X, adjust=adjust), read_response(self._check_target(y))
        weights = read_weights(
            np.ones(len(risk)) if sample_weight is None else sample_weight
        ).values
        assert weights is not None
        if not len(risk) == len(outcome.values) == len(weights):
            raise InputError("X, y and sample_weight have inconsistent numbers of samples.")
        pairs = Pairs.of(risk, outcome.values, np.asarray(outcome.event), weights)
        return pairs.concordance(weights)

    @property
    def unique_times_(self) -> Array:
        """The times at which the curves step."""
        return self._hazard.periods.times

    @property
    def middle_time_(self) -> float:
        """About the time of the middle event. ``link_at`` gives the chance of lasting past it."""
        return self._hazard.periods.middle

    @property
    def _hazard(self) -> Hazard:
        assert isinstance(self.result_, SurvivalModel)
        return self.result_.link

    @property
    def _goes_further(self) -> bool:
        return False

    def _cumulative(self, inputs: Array, times: Any) -> Array:
        own = self.unique_times_
        times = own if times is None else np.atleast_1d(check_times(times, own[-1]))
        return self._hazard.cumulative(inputs, times)

    def _steps(self, values: Array, start: float) -> Array:
        return np.array([StepFunction(self.unique_times_, row, start) for row in values])

    def _check_target(self, y: Any) -> Any:
        if not is_censored(y):
            raise InputError(
                "y must be censored times: pass suffice.censored_times(event, time), or "
                "scikit-survival's structured array."
            )
        return y

    def _as_target(self, study: Study) -> Study:
        if study.event is None or not study.event.any():
            raise InputError("y must be censored times, with at least one event.")
        return study

    def _link(self, study: Study, frame: pd.DataFrame, reduction: Any, refit: bool) -> Training:
        assert study.schema is not None
        data = arrange(study, reduction, refit, further=False)[0]
        with using_threads(self.n_jobs):
            hazard, trust, score = Cohort(data).fitted(self.n_folds, generator(self.random_state))
        self._result = SurvivalModel(
            study.schema,
            reduction,
            None,
            hazard,
            trust=trust,
            held_out_score=score,
            adjusters=study.adjusters,
        )
        return data

    def _profile(self, data: Training) -> pd.DataFrame:
        with using_threads(self.n_jobs), showing_progress(self.progress):
            return Cohort(data).profile(self.n_folds or N_FOLDS, generator(self.random_state))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        return tags
