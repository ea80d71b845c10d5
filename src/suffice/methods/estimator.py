"""scikit-learn's interface around a method. An estimator holds parameters and one result."""

from collections.abc import Callable
from copy import deepcopy
from functools import wraps
from typing import Any, ClassVar, Generic, Self, TypeVar, Unpack

from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin, clone

from suffice.core.errors import InputError
from suffice.core.notes import issue
from suffice.core.parameters import check_number, is_auto
from suffice.core.summary import Summary
from suffice.core.typing import Array, Components
from suffice.data.design import Design, given
from suffice.data.response import is_censored
from suffice.data.rows import ArrayRows, Rows, is_dask
from suffice.data.schema import Schema
from suffice.data.streaming import Stream
from suffice.data.study import Study, read_study
from suffice.fitting.description import describe
from suffice.fitting.estimation import Estimation
from suffice.fitting.method import Method, Traits
from suffice.fitting.result import Fit
from suffice.inference.overview import assess
from suffice.methods.fitted import Fitted
from suffice.selection.dimension import DimensionSelection

_Value = TypeVar("_Value")


class Result(Generic[_Value]):
    """Shows ``result_.results["name"]`` as the fitted attribute ``name_``."""

    def __set_name__(self, owner: type, name: str) -> None:
        self.key = name.removesuffix("_")

    def __get__(self, estimator: "Reduction | None", owner: type | None = None) -> _Value:
        if estimator is None:
            return self  # type: ignore[return-value]
        if self.key not in estimator.result_.results:
            raise AttributeError(f"This fit of {type(estimator).__name__} has no {self.key}_.")
        return estimator.result_.results[self.key]


class Reduction(ClassNamePrefixFeaturesOutMixin, TransformerMixin, Fitted[Fit]):
    """Base of all reductions. A subclass declares its parameters, and supplies ``as_method``."""

    traits: ClassVar[Traits] = Traits()

    _stream: Stream | None = None

    def as_method(self) -> Method:
        """The method with this estimator's settings. It refuses bad parameters."""
        raise NotImplementedError

    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        groups: Any = None,
        *,
        frequency_weight: Any = None,
        clusters: Any = None,
        adjust: Any = None,
    ) -> Self:
        """Estimate the reduction. A method refuses a keyword that it cannot honour.

        Parameters
        ----------
        X : DataFrame or array-like of shape (n, p)
            A frame's text and categories become indicators of all but the commonest level.
        y : array-like of shape (n,) or (n, k)
            Numbers or class labels; or censored times, as scikit-survival's structured array.
        sample_weight : array-like of shape (n,), optional
            Sampling or relative weights. They weight the estimate, and the evidence counts rows.
        groups : array-like of shape (n,), optional
            For SIR and SAVE, the labels of a variable to reduce X within.
        frequency_weight : array-like of shape (n,), optional
            The number of independent rows that each stands for.
        clusters : array-like of shape (n,) or False, optional
            Rows with one label are dependent, and the evidence counts clusters. By default runs
            and copies of rows are looked for; False says that the rows are independent.
        adjust : DataFrame or array-like, optional
            Numbers or categories that the link may use freely, and the reduction leaves out.

        Returns
        -------
        self
        """
        self._schema = self._result = self._stream = None
        method = self.as_method()
        # Given the dimension, only the ridge of such an estimate depends on what rows are worth.
        plain = method.closed_form and method.dimension is not None
        plain = plain and groups is None and adjust is None
        study = self.read(
            X,
            y,
            sample_weight=sample_weight,
            frequency_weight=frequency_weight,
            clusters=clusters,
            adjust=adjust,
            groups=groups,
            check_finite=method.robust or not method.finds_bad_cells,
            detect="scarce" if plain else True,
            scatter=method.slices_suffice and not method.robust,
        )
        self.take_fit(Estimation(method, study))
        issue(self.result_.notes)
        return self

    def transform(self, X: Any) -> Any:
        """Reduce rows to their scores, of shape (n, d). Dask input stays lazy."""
        if not is_dask(X):
            return self._scores(X)
        from suffice.data.dask_rows import map_rows

        self.schema_.check(X, self)
        # The copy keeps a later fit from changing a result that is not yet computed.
        frozen = clone(self).adopt(self.schema_, self.result_)
        return map_rows(X, frozen._scores, self.get_feature_names_out())

    def summary(
        self, X: Any = None, y: Any = None, sample_weight: Any = None, **design: Any
    ) -> Summary:
        """Describe the fit. Given the training data, add intervals and variable tests."""
        saved = self.result_.summary
        summary = self._describe() if saved is None else deepcopy(saved)
        if X is not None:
            estimation = self.estimation(X, y, sample_weight=sample_weight, **design)
            if estimation.fit is not self.result_:
                summary.notes.append(
                    "The intervals and tests are from a new fit to the data given, which differs "
                    "from this one. Pass the training data."
                )
            assess(estimation).add_to(summary)
        return summary

    def read(self, X: Any, y: Any, sample_weight: Any = None, **options: Any) -> Study:
        """Validate data as this method takes them. ``options`` go to `read_study`."""
        name, traits = type(self).__name__, self.traits
        self._require_target(y)
        options["sample_weight"] = sample_weight
        for keyword, honoured, other in (
            ("sample_weight", traits.weights, "AutoReduction"),
            ("frequency_weight", traits.weights, "AutoReduction"),
            ("adjust", traits.adjust, "AutoReduction"),
            ("groups", traits.groups, "SlicedInverseRegression"),
        ):
            if options.get(keyword) is not None and not honoured:
                raise InputError(f"{name} does not accept {keyword}. {other} does.")
        if is_censored(y) and not traits.censoring:
            raise InputError(f"{name} does not accept censored times. AutoReduction does.")
        if not traits.out_of_core and (is_dask(X) or (isinstance(X, Rows) and not X.in_memory)):
            raise InputError(
                f"{name} needs all rows in memory. For a Dask collection or a streamed file use "
                "PrincipalSVM, SlicedInverseRegression, DirectionalRegression or AutoReduction."
            )
        options = {"sparse": traits.sparse, "keep_categories": traits.categories} | options
        study = read_study(X, y, response_gaps=traits.response_gaps, **options)
        if study.y.ndim == 2 and not traits.several_responses:
            raise InputError(
                f"{name} takes a y with one column; got {study.y.shape[1]}. "
                "SlicedInverseRegression takes several."
            )
        return study

    def estimation(self, X: Any, y: Any, **design: Unpack[Design]) -> Estimation:
        """The method on these data, as inference starts from it. The estimator is not changed."""
        method, study = self.as_method(), self.read(X, y, **given(design))
        if self._schema is None or self._schema.encoded_names != study.names:
            return Estimation(method, study)
        same_width = study.schema is not None and study.schema.width == self._schema.width
        return Estimation(method, study, self.result_ if same_width else None)

    def fit_study(self, study: Study) -> Estimation:
        """Fit to validated data without a warning, and return the work for inference to share."""
        estimation = Estimation(self.as_method(), study)
        self.take_fit(estimation)
        return estimation

    def take_fit(self, estimation: Estimation) -> Self:
        """Take on the fit of an estimation by this estimator's method."""
        study = estimation.study
        schema = study.schema or Schema(study.rows.shape[1], study.names)
        return self.adopt(schema, estimation.fit, estimation.stream())

    def adopt(self, schema: Schema, result: Fit | None, stream: Stream | None = None) -> Self:
        """Take on a fitted state. With a stream, the result may be left to be worked out."""
        self._schema, self._result, self._stream = schema, result, stream
        return self

    @property
    def dimension_(self) -> int:
        """The dimension, given or estimated. It is 0 if no dependence was found."""
        return self.result_.dimension

    @property
    def selection_(self) -> DimensionSelection | None:
        """The evidence for the dimension, if it was estimated."""
        return self.result_.selection

    @property
    def n_components_(self) -> int:
        """The number of columns that ``transform`` gives."""
        return self.result_.projection.n_components

    @property
    def n_rows_(self) -> int:
        """The number of rows fitted."""
        return self.result_.n_rows

    @property
    def outliers_(self) -> Array:
        """The rows that were left out, where any could have been."""
        if self.result_.outliers is None:
            raise AttributeError("This fit looked for no outliers.")
        return self.result_.outliers

    @property
    def notes_(self) -> list[str]:
        """The fit's warnings."""
        return [note.text() for note in self.result_.notes]

    @property
    def response_(self) -> str:
        """How y was treated: "ordered", "classes" or "censored"."""
        return self.result_.slices.kind

    @property
    def n_slices_(self) -> int:
        """The number of slices obtained."""
        return self.result_.slices.count

    @property
    def cuts_(self) -> Array | None:
        """The cut points of an ordered y."""
        return self.result_.slices.cuts

    def _scores(self, X: Any) -> Array:
        projection = self.result_.projection
        if isinstance(X, Rows):
            self.schema_.check(X, self)
            return projection.apply(X)
        return projection.apply(ArrayRows(self.schema_.read(X, self, sparse=self.traits.sparse)))

    def _describe(self) -> Summary:
        """The summary of what the fit holds. Subclasses extend this."""
        return describe(type(self).__name__, self.schema_, self.result_)

    def _method(self, n_components: Components, **parts: Any) -> Method:
        """A method under this estimator's name and traits."""
        least = self.traits.min_components
        check_number("n_components", n_components, least, integer=True, auto=True)
        dimension = None if is_auto(n_components) else int(n_components)
        return Method(name=type(self).__name__, traits=self.traits, dimension=dimension, **parts)

    @property
    def _n_features_out(self) -> int:
        return self.n_components_

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        tags.input_tags.sparse = self.traits.sparse
        return tags


def _lazy_for_dask(wrapped: Any) -> Callable[..., Any]:
    """Pass by the wrapper of ``set_output``, which would gather a Dask result."""

    @wraps(wrapped)
    def method(self: Reduction, X: Any, *arguments: Any, **options: Any) -> Any:
        return (wrapped.__wrapped__ if is_dask(X) else wrapped)(self, X, *arguments, **options)

    return method


for _name in ("transform", "fit_transform"):
    setattr(Reduction, _name, _lazy_for_dask(getattr(Reduction, _name)))
