"""How a predictor is fitted: what the regressor, the classifier and survival share."""

from copy import deepcopy
from dataclasses import field, replace
from typing import Any, Self, Unpack

import narwhals.stable.v2 as nw
import numpy as np
import pandas as pd
from sklearn.base import clone

from suffice.core.declaration import estimator
from suffice.core.errors import InputError, Unsuited
from suffice.core.notes import Note, issue
from suffice.core.parameters import check_choice, check_jobs, check_number, generator, is_auto
from suffice.core.progress import showing_progress
from suffice.core.summary import Summary
from suffice.core.threads import using_threads
from suffice.core.typing import Array, Components, Seed
from suffice.data.design import Design, read_weights
from suffice.data.encoding import Encoder, as_frame
from suffice.data.study import Study, read_study
from suffice.fitting.estimation import Estimation
from suffice.inference.overview import assess
from suffice.methods.estimator import Reduction
from suffice.methods.forward.auto import AutoReduction
from suffice.prediction.assembly import arrange, fit_model
from suffice.prediction.fitted import FittedPredictor
from suffice.prediction.reducing import as_encoded, fit_reduction
from suffice.prediction.training import Training
from suffice.prediction.worth import held_out_profile
from suffice.selection.cross_validation import N_FOLDS


@estimator
class Predictor(FittedPredictor):
    """Base of the predictors. A subclass says what y is.

    Parameters
    ----------
    estimator : reduction, optional
        Any reduction or other scikit-learn transformer; the link then sees its output alone. By
        default ``AutoReduction`` gives the leading directions, and the link adds any others
        that help on held-out rows.
    n_components : int or "auto"
        The dimension of the reduction. A whole number is kept to.
    n_folds : int or None
        The reduction and the link are refitted without a fold, to calibrate intervals and
        probabilities and to shrink a fit that has followed noise. None gives no calibration.
    n_jobs : int or None
        Threads for the default reduction and for passes over many rows. None takes as many as
        BLAS has. Results do not depend on it.
    progress : bool
        Show a progress bar.
    random_state : int, Generator or None
        For the folds and the default reduction.
    """

    estimator: Any = field(default=None, kw_only=False)
    n_components: Components = "auto"
    n_folds: int | None = N_FOLDS
    n_jobs: int | None = None
    progress: bool = False
    random_state: Seed = 0

    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        *,
        frequency_weight: Any = None,
        clusters: Any = None,
        adjust: Any = None,
    ) -> Self:
        """Encode X, reduce it, and fit the link.

        Parameters
        ----------
        X : DataFrame or array-like of shape (n, p)
            Numbers, text and pandas categories, with or without missing values.
        y : array-like of shape (n,)
        sample_weight, frequency_weight, clusters : array-like of shape (n,), optional
            As for a reduction. With clusters, intervals are for a row of a new one.
        adjust : DataFrame or array-like, optional
            Variables that the link may use and the reduction leaves out. Predictions need them too.

        Returns
        -------
        self
        """
        more: Any = {"frequency_weight": frequency_weight, "clusters": clusters, "adjust": adjust}
        issue(self.fit_table(X, y, sample_weight, **more))
        return self

    def fit_table(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        *,
        declared_levels: bool = False,
        **more: Any,
    ) -> list[Note]:
        """Fit as ``fit`` does, and return the notes instead of warning.

        ``declared_levels`` admits every level of a pandas Categorical, even one with no row here.
        """
        self._result = None
        design: Any = {"sample_weight": sample_weight, **more}
        encoder = self._encoder(X, design, declared_levels)
        study, frame = self._read(encoder, X, y, design)
        with showing_progress(self.progress):
            reduction, notes = fit_reduction(self._template(), study, encoder)
            self._link(study, frame, reduction, refit=True)
        self._name_responses(y)
        return notes + self._unchecked()

    def fit_link(
        self,
        encoder: Encoder | None,
        reduction: Any,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        *,
        refit: bool = False,
        **more: Any,
    ) -> Self:
        """Fit only the link, to a reduction that is already fitted.

        Parameters
        ----------
        encoder : Encoder or None
            The encoding of the reduction's input; None if that was X itself.
        reduction : fitted estimator
        X, y, sample_weight, **more
            As for ``fit``.
        refit : bool
            Set this if ``estimator`` gave the reduction from these very rows: the result is then
            that of ``fit``. Leave it if the reduction saw other rows, or many more.

        Returns
        -------
        self
        """
        self._link_to(encoder, reduction, X, y, refit, {"sample_weight": sample_weight, **more})
        issue(self._unchecked())
        return self

    def fit_link_and_profile(
        self,
        encoder: Encoder | None,
        reduction: Any,
        X: Any,
        y: Any,
        *,
        refit: bool = False,
        **design: Unpack[Design],
    ) -> pd.DataFrame:
        """Do ``fit_link`` and return the ``profile``, refitting the reduction once for both."""
        data = self._link_to(encoder, reduction, X, y, refit, design)
        data = replace(data, components=None) if self.result_.further is None else data
        return _named(self._profile(data), y)

    def profile(self, X: Any, y: Any, **design: Unpack[Design]) -> pd.DataFrame:
        """The :func:`~suffice.dimension_profile`. Once fitted, it keeps its chosen dimension."""
        encoder = self._encoder(X, design)
        study = self._read(encoder, X, y, design)[0]
        if self._result is None:
            reduction, notes = fit_reduction(self._template(), study, encoder)
            issue(notes)
        else:
            reduction = self.reduction_
        further = self._goes_further if self._result is None else self._result.further is not None
        return _named(self._profile(arrange(study, reduction, True, further)[0]), y)

    def estimation(self, X: Any, y: Any, **design: Unpack[Design]) -> Estimation:
        """The reduction's method on the encoded data, as inference starts from it."""
        reduction = self._template() if self._result is None else self.reduction_
        if not isinstance(reduction, Reduction):
            raise Unsuited(f"Inference needs one of suffice's reductions; got {reduction!r}.")
        encoder = self._encoder(X, design)
        study = self._as_target(reduction.read(X, y, encoder=encoder, **design))
        earlier = None if self._result is None else reduction.result_
        return Estimation(reduction.as_method(), as_encoded(study, encoder), earlier)

    def summary(
        self, X: Any = None, y: Any = None, sample_weight: Any = None, **more: Any
    ) -> Summary:
        """Describe the fit. Given the training data, add the profile, intervals and tests."""
        summary = deepcopy(self.result_.summary) or self._describe()
        if X is not None:
            summary.tables["Held-out score by dimension"] = self.profile(
                X, y, sample_weight=sample_weight, **more
            )
            if isinstance(self.reduction_, Reduction):
                weights = sample_weight if self.reduction_.traits.weights else None
                assess(self.estimation(X, y, sample_weight=weights, **more)).add_to(summary)
        return summary

    def _as_target(self, study: Study) -> Study:
        """The study with y as numbers, or as positions among the labels that occur."""
        raise NotImplementedError

    def _check_target(self, y: Any) -> Any:
        """y as one column."""
        raise NotImplementedError

    def _template(self) -> Any:
        check_number("n_components", self.n_components, 1, integer=True, auto=True)
        check_jobs(self.n_jobs)
        check_choice("progress", self.progress, (False, True))
        if self.n_folds is not None:
            check_number("n_folds", self.n_folds, 2, integer=True)
        if self.estimator is None:
            return AutoReduction(
                self.n_components, n_jobs=self.n_jobs, random_state=self.random_state
            )
        if isinstance(self.estimator, type) or not hasattr(self.estimator, "transform"):
            raise InputError(
                "estimator must be a reduction, such as SlicedInverseRegression(); "
                f"got {self.estimator!r}."
            )
        if is_auto(self.n_components):
            return self.estimator
        return clone(self.estimator).set_params(n_components=self.n_components)

    @property
    def _goes_further(self) -> bool:
        return self.estimator is None and is_auto(self.n_components)

    def _encoder(self, X: Any, design: Design, declared_levels: bool = False) -> Encoder:
        """The fitted encoder, or else a new one."""
        if self._result is not None:
            self._checked(X)
            return self.encoder_
        template, weights = self._template(), self._weights(X, design)
        keeps = isinstance(template, Reduction) and template.traits.categories
        return Encoder.fit(X, weights, declared_levels=declared_levels, keeps_categories=keeps)

    def _weights(self, X: Any, design: Design) -> Array | None:
        weights = read_weights(design.get("sample_weight"), design.get("frequency_weight")).values
        # The study refuses weights of another length.
        return weights if weights is not None and len(weights) == len(as_frame(X)) else None

    def _read(self, encoder: Encoder, X: Any, y: Any, design: Design) -> tuple[Study, pd.DataFrame]:
        """The study, and its rows of X."""
        self._require_target(y)
        frame = as_frame(X)
        table = (
            X
            if nw.dependencies.is_into_dataframe(X)
            else frame.set_axis(range(frame.shape[1]), axis=1)
        )
        study = read_study(
            table, self._check_target(y), encoder=encoder, response_gaps=True, **design
        )
        if study.positions is not None:
            frame = frame.iloc[study.positions]
        return self._as_target(study), frame

    def _link_to(
        self, encoder: Encoder | None, reduction: Any, X: Any, y: Any, refit: bool, design: Any
    ) -> Training:
        self._result = None
        self._template()  # checks the parameters
        if encoder is None and isinstance(reduction, Reduction):
            reduction.schema_.check(X, reduction)
            encoder = reduction.schema_.encoder
        encoder = encoder or Encoder.fit(X, self._weights(X, design), fills_gaps=False)
        study, frame = self._read(replace(encoder, fills_gaps=True), X, y, design)
        with showing_progress(self.progress):
            data = self._link(study, frame, reduction, refit)
        self._name_responses(y)
        return data

    def _name_responses(self, y: Any) -> None:
        if self.result_.others:
            self._result = replace(self.result_, response_names=_response_names(y))

    def _link(self, study: Study, frame: pd.DataFrame, reduction: Any, refit: bool) -> Training:
        data, places = arrange(study, reduction, refit, refit and self._goes_further)
        rng = generator(self.random_state)
        with using_threads(self.n_jobs):
            self._result = fit_model(study, data, frame.iloc[places], reduction, self.n_folds, rng)
        return data

    def _profile(self, data: Training) -> pd.DataFrame:
        with using_threads(self.n_jobs), showing_progress(self.progress):
            return held_out_profile(data, self.n_folds or N_FOLDS, generator(self.random_state))

    def _unchecked(self) -> list[Note]:
        if self.n_folds is None or self.result_.errors or self.held_out_score_ is not None:
            return []
        finding = "Predictions could not be checked on held-out rows: there are too few rows."
        return [Note("unchecked", finding)]

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags


def _response_names(y: Any) -> list[str]:
    if nw.dependencies.is_into_dataframe(y):
        return [str(name) for name in nw.from_native(y, eager_only=True).columns]
    return [f"y{number}" for number in range(np.shape(y)[1])]


def _named(profile: pd.DataFrame, y: Any) -> pd.DataFrame:
    """The profile with the responses' names in place of their positions."""
    if "score: 0" not in profile:
        return profile
    names = list(enumerate(_response_names(y)))
    pairs = {f"{part}: {at}": f"{part}: {name}" for at, name in names for part in ("score", "role")}
    return profile.rename(columns=pairs)
