"""A method with its study: the work that a fit and the inference after it share."""

from contextlib import nullcontext
from copy import copy
from dataclasses import replace
from typing import Any, Protocol, Unpack, runtime_checkable

import numpy as np

from suffice.core.errors import InputError, Unsuited
from suffice.core.notes import Note, issue
from suffice.core.threads import single_threaded
from suffice.core.typing import Array
from suffice.data.dependence import require_clusters, runs_note
from suffice.data.design import Design
from suffice.data.outliers import ordinary_rows
from suffice.data.problem import Problem, prepare
from suffice.data.runs import growing_runs
from suffice.data.streaming import COUNTS_ROWS, FEW_FOLDS, Stream
from suffice.data.study import Study
from suffice.fitting.method import Method
from suffice.fitting.result import Fit
from suffice.fitting.spectral import CLUSTER_TEST, Spectral
from suffice.fitting.validation import validate_on_clusters
from suffice.selection.dimension import DimensionSelection, first_not_rejected

_NARROW = 256  # up to this many columns, threads gain on blocks of rows and not inside BLAS
_UNTHREADED = 200_000  # BLAS does a product this small on one thread anyway


class Estimation:
    """Prepares and fits when first asked, and only once. It holds the rows; a `Fit` does not.

    ``earlier`` is a fit that may have come from this study, and stands if it did.
    """

    def __init__(self, method: Method, study: Study, earlier: Fit | None = None) -> None:
        self.method, self.earlier = method, earlier
        self._given, study = study, study.without_copies()
        self._merged = study is not self._given
        self._outliers: Array | None = None
        if method.robust:
            keep = ordinary_rows(study.rows, study.weights)
            self._outliers = self._in_input(study.positions, np.flatnonzero(~keep))
            study = study if keep.all() else study.traced().subset(keep)
        # A method numbers rows as it is given them. Its notes are renumbered here.
        self._positions, self.assumed = study.positions, study.assumed
        marked = study.positions is not None or study.assumed is not None
        self.study = replace(study, positions=None, assumed=None) if marked else study
        # Not cached_property, whose lock in Python 3.11 would make threads fit in turn.
        self._prepared: Any = None
        self._problem: Problem | None = None
        self._fit: Fit | None = None

    @classmethod
    def of(cls, estimator: Any, X: Any, y: Any, **design: Unpack[Design]) -> "Estimation":
        """Validate a user's estimator and data. The estimator is not changed."""
        if not isinstance(estimator, Estimable):
            raise Unsuited(
                "estimator must be one of suffice's reductions, such as PrincipalSVM(); got "
                f"{type(estimator).__name__}. For a pipeline, pass its reduction and that step's "
                "input."
            )
        return estimator.estimation(X, y, **design)

    @property
    def prepared(self) -> Any:
        """What the method's ``prepare`` gives."""
        if self._prepared is None:
            self._prepared = self.method.prepare(self.study)
        return self._prepared

    @property
    def problem(self) -> Problem:
        """The sliced and whitened data, as the method sees them if it is a linear one."""
        if isinstance(self.prepared, Problem):
            return self.prepared
        if self._problem is None:
            self._problem = prepare(self.study, self.method.slicing(self.study))
        return self._problem

    @property
    def fit(self) -> Fit:
        """The fit to this study."""
        if self._fit is None:
            n, p = self.study.rows.shape
            tiny = self.method.streaming is not None and n * p * p <= _UNTHREADED
            with single_threaded() if p <= _NARROW and not tiny else nullcontext():
                self._fit = self._confirmed() or self._solve()
        return self._fit

    @property
    def unseen_notes(self) -> tuple[Note, ...]:
        """What inference must tell: the notes of a fit made here, and any clusters it assumes."""
        if self._fit is None or self._fit is self.earlier:
            return () if self.assumed is None else (self.assumed,)
        return self._fit.notes

    @property
    def cap(self) -> int:
        """The most directions that the method can identify here."""
        return min(self.problem.rank, self.method.cap(self.problem))

    def at(self, dimension: int | None) -> "Estimation":
        """The estimation at another dimension, which shares what is prepared."""
        other = copy(self)
        other.method, other.earlier, other._fit = self.method.at(dimension), None, None
        return other

    def stream(self) -> Stream | None:
        """The sums that later batches can be added to, if the method continues from any."""
        streaming = self.method.streaming
        stream = None if streaming is None else streaming.remember(self.study, self.problem)
        if stream is not None and self._merged:
            return replace(stream, n_rows=self._n_rows)
        if stream is None or self.study.clusters is None or self.assumed:
            return stream
        return replace(stream, clustered=True, folds=None)  # the labels are not kept

    def spectral(self, what: str = "This", instead: str = "") -> Spectral:
        """The method's candidate matrix, or a refusal."""
        if self.method.spectral is None:
            name = self.method.name
            raise Unsuited(f"{what} needs a candidate matrix, and {name} has none. {instead}")
        return self.method.spectral

    def require_memory(self, what: str) -> None:
        """Refuse to gather rows that were not given in memory."""
        if not self.study.rows.in_memory:
            raise Unsuited(f"{what} needs all rows in memory. Pass a sample of them.")

    def require_independence(self, what: str, instead: str) -> None:
        """Refuse a rule that counts rows if clusters were declared, and warn if they were found."""
        if self.study.clusters is None:
            return
        note = Note("counts-rows", f"{what} takes the rows to be independent.", f"Use {instead}.")
        if self.assumed is None:
            raise Unsuited(note.text())
        issue([note])

    @property
    def _n_rows(self) -> int:
        return len(self._given.y) - (0 if self._outliers is None else len(self._outliers))

    def _solve(self) -> Fit:
        method, study = self.method, self.study
        chosen = self._choose_by_clusters()
        dimension = method.dimension
        if chosen is not None:
            dimension = max(chosen.dimension, method.traits.min_components)
        if method.streaming is not None and dimension is None:
            self._prepared = method.streaming.with_folds(study, self.problem)
        fit = method.diagnose(study, self.prepared, method.solve(self.prepared, dimension))
        if chosen is not None:
            fit = replace(fit, dimension=chosen.dimension, selection=chosen)
        outliers = self._outliers
        if outliers is None and fit.outliers is not None:
            outliers = self._in_input(self._positions, fit.outliers)
        notes = [self._located(note) for note in fit.notes]
        if notes or self.assumed or outliers is not None:
            fit = replace(fit, outliers=outliers, notes=(*filter(None, [self.assumed]), *notes))
        return method.concluded(fit, self._n_rows)

    def _choose_by_clusters(self) -> DimensionSelection | None:
        """The dimension, where it is wanted of a method whose own rule would count rows."""
        method, study = self.method, self.study
        if study.clusters is None or method.dimension is not None:
            return None
        require_clusters(study.clusters)
        if method.spectral is not None:
            return validate_on_clusters(study, method) if self.problem.has_scarce_clusters else None
        if method.traits.counts_clusters:
            return None
        if method.twin is None:
            return validate_on_clusters(study, method)
        return method.twin.at(None).fit(study).selection

    def _located(self, note: Note) -> Note:
        """The note with its rows numbered as in the user's X."""
        positions = self._positions
        if positions is None or not note.rows:
            return note
        return replace(note, rows=tuple(positions[list(note.rows)].tolist()))

    def _in_input(self, positions: Array | None, rows: Array) -> Array:
        """Where these rows of a study, and any merged into them, stand in the user's X."""
        given = self._given.traced()
        assert given.positions is not None
        chosen = np.isin(given.positions, rows if positions is None else positions[rows])
        if self._merged and given.clusters is not None:
            chosen = np.isin(given.clusters, given.clusters[chosen])
        return given.positions[chosen]

    def _confirmed(self) -> Fit | None:
        """The earlier fit, if these data bear it out."""
        earlier = self.earlier
        if earlier is None or earlier.n_rows != self._n_rows:
            return None
        linear = earlier.projection.linear
        if self.method.spectral is not None and linear is not None:
            # A spectral fit is cheap once the dimension is known, and it checks y too.
            again = self.method.solve(self.problem, min(linear.n_components, self.cap)).components
            same = again.shape == linear.components.shape and np.allclose(
                again * linear.scale, linear.components * linear.scale, 1e-6, 1e-6
            )
            return earlier if same else None
        if (own := earlier.projection.expansion) is not None and self.study.categories:
            # A saved model may have other reference levels than these data give.
            other = self.method.solve(self.prepared, earlier.dimension or 1).projection.expansion
            return earlier if other is not None and list(other.names) == list(own.names) else None
        if linear is not earlier.projection or linear is None or _left_rows_out(earlier):
            return earlier
        moments = self.problem.moments
        margin = 1e-6 * (np.sqrt(np.diag(moments.covariance)) + 1e-6 * np.abs(moments.mean))
        return earlier if (np.abs(linear.mean - moments.mean) <= margin).all() else None


@runtime_checkable
class Estimable(Protocol):
    """A reduction, or a predictor that holds one."""

    def estimation(self, X: Any, y: Any, **design: Unpack[Design]) -> Estimation:
        """Its method on these data, with its own fit as the earlier one."""


def fit_stream(method: Method, stream: Stream) -> Fit:
    """The fit to the sums of some batches."""
    if method.streaming is None:
        raise InputError("These parameters need the rows themselves, not sums of batches. Use fit.")
    problem, choosing = method.streaming.problem(stream), method.dimension is None
    test = None
    if choosing and (stream.clustered or stream.run) and method.spectral is not None:
        test = method.spectral.cluster_test_from_sums(problem)
    if test is None and choosing and stream.clustered:
        raise InputError(
            "To choose the dimension from batches with clusters, use a spectral method such as "
            "SlicedInverseRegression, start with partial_fit, and pass 20 clusters or more. "
            "Or give n_components a value."
        )
    if test is None:
        fit = method.solve(problem, method.dimension)
        if choosing and (stream.run or stream.lacks_folds):
            fit = fit.adding(COUNTS_ROWS if stream.run else FEW_FOLDS)
        return method.concluded(fit, stream.n_rows)
    chosen = first_not_rejected(test, min(problem.rank, method.cap(problem)), CLUSTER_TEST)
    fit = method.solve(problem, max(chosen.dimension, 1))
    if stream.run:
        count = int(growing_runs(np.array(stream.n_rows - 1), stream.run)) + 1
        fit = fit.adding(runs_note(count, stream.n_rows / count))
    return method.concluded(
        replace(fit, dimension=chosen.dimension, selection=chosen), stream.n_rows
    )


def _left_rows_out(fit: Fit) -> bool:
    return fit.outliers is not None and len(fit.outliers) > 0
