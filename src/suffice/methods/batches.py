"""``partial_fit`` and ``merge``, for estimators whose method continues from sums."""

from functools import partial
from typing import Any, Self, TypeVar

import numpy as np
from sklearn.exceptions import NotFittedError
from sklearn.utils.metaestimators import available_if

from suffice.core.errors import InputError
from suffice.core.notes import issue
from suffice.data.dependence import NEAR_COPIES, RUNS
from suffice.data.rows import is_dask
from suffice.data.streaming import COUNTS_ROWS, WHY_NO_SUMS, Stream
from suffice.fitting.estimation import fit_stream
from suffice.fitting.result import Fit
from suffice.fitting.streaming import Streaming, restore_slices, slice_summing
from suffice.methods.linear import WhitenedReduction

_Function = TypeVar("_Function")


class _NoResultYet(InputError, NotFittedError):
    """The batches so far give no result. Being an AttributeError, it keeps ``hasattr`` working."""


def _if_it_streams(function: _Function) -> _Function:
    return available_if(lambda estimator: estimator.streams)(function)


class Batched(WhitenedReduction):
    """List this among the bases of an estimator whose method declares ``streaming``.

    Batches are added to ``stream_``. The result is worked out when it is first used.
    """

    @property
    def streams(self) -> bool:
        """Whether the parameters allow batches."""
        return not self.robust

    @_if_it_streams
    def partial_fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        *,
        frequency_weight: Any = None,
        clusters: Any = None,
    ) -> Self:
        """Add a batch of rows. The result is that of ``fit`` on all the rows so far.

        y must be labels or up to 50 whole numbers, unless ``cuts`` is set or an earlier ``fit``
        has fixed the slices. A batch may hold any rows; only sums are kept.

        Parameters
        ----------
        X : DataFrame or array-like of shape (n, p)
            The first batch must hold or declare every category.
        y : array-like of shape (n,)
        sample_weight, frequency_weight : array-like of shape (n,), optional
        clusters : array-like of shape (n,), optional
            A cluster may span batches. Without them, the batches that hold the first 4,000 rows
            are each searched for runs of dependent rows.

        Returns
        -------
        self
        """
        method, schema = self.as_method(), self._schema
        assert method.streaming is not None
        earlier = None if schema is None else self._continued()
        if schema is not None:
            schema.check(X, self)
        if _is_empty(X, y, frequency_weight if sample_weight is None else sample_weight):
            return self
        encoder = None if schema is None else schema.encoder
        study = self.read(
            X,
            y,
            sample_weight,
            frequency_weight=frequency_weight,
            clusters=clusters,
            detect=False,
            encoder=encoder,
            declared_levels=True,
            min_rows=1,
        )
        stream = method.streaming.add(earlier, study, method.dimension is None, clusters)
        assert study.schema is not None
        return self.adopt(schema or study.schema, None, stream)

    @_if_it_streams
    def merge(self, other: Self) -> Self:
        """Add the rows that another estimator has seen, by ``fit`` or ``partial_fit``.

        Parameters
        ----------
        other : estimator
            Of the same class and settings, on the same columns, with classes or the same cuts.
            It is left unchanged.

        Returns
        -------
        self
        """
        if type(other) is not type(self):
            raise InputError(f"Cannot merge {type(other).__name__} into {type(self).__name__}.")
        mine, theirs = self.get_params(deep=False), other.get_params(deep=False)
        for name in sorted(mine.keys() - {"n_components", "random_state", "cuts"}):
            if np.asarray(mine[name]).tolist() != np.asarray(theirs[name]).tolist():
                raise InputError(f"Cannot merge estimators whose {name} differs.")
        stream, schema = other._continued(), other.schema_
        if self._schema is None:
            return self.adopt(schema, None, stream)
        if (schema.width, schema.encoded_names) != (self._schema.width, self._schema.encoded_names):
            raise InputError(
                "Cannot merge estimators that were fitted on different columns, or with different "
                "reference categories."
            )
        return self.adopt(self._schema, None, self._continued() + stream)

    @property
    def sums(self) -> Stream | None:
        """``stream_``, or None if there is none."""
        return self._stream

    @property
    def stream_(self) -> Stream:
        """The sums that further batches are added to."""
        if self._stream is None:
            raise AttributeError(f"This {type(self).__name__} holds no sums.")
        return self._stream

    @property
    def result_(self) -> Fit:
        """The whole fit, of which the other fitted attributes are views."""
        if self._result is None and self._stream is not None:
            try:
                self._result = fit_stream(self.as_method(), self._stream)
            except InputError as error:
                raise _NoResultYet(str(error)) from None
            issue(self._result.notes)
        return super().result_

    def _slice_sums(self, by_slice: bool, uses_folds: bool = False) -> Streaming:
        """For a method that reads only the slices' means and, if ``by_slice``, covariances."""
        restore = partial(restore_slices, self._slicing, self.ridge)
        return Streaming(self._slicing, partial(slice_summing, by_slice), restore, uses_folds)

    def _continued(self) -> Stream:
        if self._stream is None:
            raise InputError(
                f"This {type(self).__name__} holds no sums to add to: it is not fitted, its fit "
                f"needed the rows themselves, or {WHY_NO_SUMS}. Start a new one with partial_fit."
            )
        notes = () if self._result is None or self._result.selection is None else self._result.notes
        dependent = {note.kind for note in notes} & {NEAR_COPIES, RUNS, COUNTS_ROWS.kind}
        if dependent and not self._stream.run:
            issue([COUNTS_ROWS])
        return self._stream


def _is_empty(X: Any, y: Any, sample_weight: Any) -> bool:
    if is_dask(X) or y is None:
        return False
    if sample_weight is not None and np.ndim(sample_weight) == 1 and not np.any(sample_weight):
        return True
    return np.shape(y)[:1] == (0,) == np.shape(X)[:1]
