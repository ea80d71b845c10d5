"""Fitting from sums alone, for the methods that have ``partial_fit`` and ``merge``."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from suffice.core.errors import InputError
from suffice.core.typing import Array
from suffice.data.disclosure import count_distinct
from suffice.data.folds import N_FOLDS, Tally, assign_folds, folds_of_clusters, tally_folds
from suffice.data.moments import SliceMoments
from suffice.data.problem import Problem, assemble, check_width
from suffice.data.rows import ArrayRows
from suffice.data.runs import JUDGED_ROWS, find_runs, growing_runs
from suffice.data.slicing import Slicing, check_class_count, check_cuts
from suffice.data.streaming import Stream, check_countable, keys_between
from suffice.data.study import Study

MAX_KEPT_NUMBERS = 20_000_000


class Summing(NamedTuple):
    """What sums a block, whether it keeps products by slice, and about how many numbers."""

    tally: Tally
    by_slice: bool
    size: int


def _always(problem: Problem) -> bool:
    return True


@dataclass(frozen=True)
class Streaming:
    """How a method sums batches of rows, and gets its problem back from the sums.

    Attributes
    ----------
    slicing : Slicing
    summing : callable
        Maps the numbers of columns and of slices, and whether y is classes, to a `Summing`.
    restore : callable
        Maps a stream, and a study with no rows whose y is the stream's keys, to a problem.
    uses_folds : bool
        Whether choosing the dimension needs the sums of random folds.
    slices_numbers : bool
        False for a method that sums an ordered y as it is.
    continues : callable
        Whether what ``fit`` has summed for this problem determines its result.
    """

    slicing: Slicing
    summing: Callable[[int, int, bool], Summing]
    restore: Callable[[Stream, Study], Problem]
    uses_folds: bool = False
    slices_numbers: bool = True
    continues: Callable[[Problem], bool] = _always

    def with_folds(self, study: Study, problem: Problem) -> Problem:
        """The problem with the sums of folds, which its test and later batches then share."""
        if not (self.uses_folds and self._can_continue(problem)):
            return problem
        tally, _, size = self._summing_of(problem)
        if size * N_FOLDS > MAX_KEPT_NUMBERS:
            return problem
        folds = tally_folds(tally, study.rows, problem.response.codes, study.weights, study.y)
        return replace(problem, folds=folds)

    def remember(self, study: Study, problem: Problem) -> Stream | None:
        """What a fit keeps for later batches, if it can go on without the rows."""
        if not self._can_continue(problem):
            return None
        response, cuts = problem.response, None
        if response.labels is not None:
            keys = response.labels if study.labels is None else np.unique(study.y)
        elif response.cuts is not None:
            cuts = response.cuts if self.slicing.cuts is None else check_cuts(self.slicing.cuts)
            keys = keys_between(cuts, np.concatenate([response.cuts, [study.y.max()]]))
        else:
            keys = np.zeros(1)
        total = problem.moments if problem.tally is None else problem.tally
        by_slice = self._summing_of(problem).by_slice
        distinct = count_distinct(study.rows, response.codes, response.sizes)
        return _stream(study, keys, distinct, cuts, total, by_slice, problem.folds).kept()

    def add(
        self, earlier: Stream | None, study: Study, choosing: bool, clusters: Any = None
    ) -> Stream:
        """The stream with one more batch. ``choosing`` says that the dimension is not given.

        ``clusters`` are the labels as the user gave them, which later batches may share. With
        None the first rows are searched for runs, and with False they are not.
        """
        check_width(study.rows)
        if study.event is not None:
            raise InputError(
                "partial_fit does not take censored times, whose slices need every row. Use fit, "
                "which takes Dask collections and memory-mapped arrays."
            )
        if study.y.ndim == 2:
            raise InputError("partial_fit takes a y with one column.")
        classes = not study.ordered or self.slicing.response == "classes"
        if not self.slices_numbers and earlier is not None:
            classes = classes or earlier.by_slice
        keys, codes, cuts = self._slices_of(study, earlier, classes)
        tally, by_slice, size = self.summing(study.rows.shape[1], len(keys), classes)
        seen, run = (0, 0) if earlier is None else (earlier.n_rows, earlier.run)
        if choosing and clusters is None and not run and seen < JUDGED_ROWS:
            run = _run_length(study) if study.weights is None or not study.counts_rows else 0
        declared = clusters is not None and clusters is not False
        wanted = self.uses_folds or declared or (run > 0 and size * N_FOLDS <= MAX_KEPT_NUMBERS)
        wanted = choosing and wanted
        if size * (N_FOLDS if wanted else 1) > MAX_KEPT_NUMBERS:
            raise InputError(
                f"partial_fit would keep over {MAX_KEPT_NUMBERS:,} numbers for so many columns. "
                + "Give n_components a value, or use fit. " * wanted
                + "fit takes Dask collections and memory-mapped arrays."
            )
        folds, columns = None, (codes, study.weights, study.y)
        if wanted:
            labels = assign_folds(len(codes), seen)
            if declared:
                labels = folds_of_clusters(clusters)[study.traced().positions]
            elif run:
                labels = growing_runs(seen + np.arange(len(codes)), run) % N_FOLDS
            folds = tally_folds(tally, study.rows, *columns, labels)
        total = sum(folds[1:], folds[0]) if folds else study.rows.reduce(tally, *columns)
        if not np.isfinite(total.peak).all():
            raise InputError("X has values too large to square. Rescale them.")
        distinct = count_distinct(study.rows, codes, np.bincount(codes, minlength=len(keys)))
        batch = _stream(study, keys, distinct, cuts, total, by_slice, folds)
        batch = replace(batch, clustered=declared, run=run)
        return (batch if earlier is None else earlier + batch).running(batch.n_rows)

    def problem(self, stream: Stream) -> Problem:
        """The problem of all the batches. It has no rows."""
        stream = stream.testable()
        rows = ArrayRows(np.empty((0, len(stream.tally.peak)), stream.dtype))
        study = Study(rows, stream.keys, labels=stream.labels, ordered=stream.ordered)
        return self.restore(stream, study)

    def _can_continue(self, problem: Problem) -> bool:
        response = problem.response
        plain = problem.groups is None and response.values.ndim == 1 and response.events is None
        return plain and self.continues(problem)

    def _summing_of(self, problem: Problem) -> Summing:
        response = problem.response
        return self.summing(problem.rows.shape[1], response.n_slices, response.kind == "classes")

    def _slices_of(
        self, study: Study, earlier: Stream | None, classes: bool
    ) -> tuple[Array, Array, Array | None]:
        """The keys of a batch's slices, each row's position among them, and the cuts."""
        if not (classes or self.slices_numbers):
            return np.zeros(1), np.zeros(len(study.y), np.int16), None
        cuts = None if earlier is None else earlier.cuts
        if self.slicing.cuts is not None:
            cuts = check_cuts(self.slicing.cuts)
        y = study.y if cuts is None else keys_between(cuts, study.y)
        keys, codes = np.unique(y, return_inverse=True)
        if cuts is None and study.labels is None and self.slicing.response != "classes":
            check_countable(keys, keys[:0] if earlier is None else earlier.keys)
        check_class_count(len(keys))
        return keys, codes, cuts


def slice_summing(by_slice: bool, width: int, n_slices: int, classes: bool = False) -> Summing:
    """Sums by slice."""
    size = width**2 * (n_slices if by_slice else 1)
    return Summing(partial(_slice_moments, n_slices, by_slice), by_slice, size)


def restore_slices(slicing: Slicing, ridge: Any, stream: Stream, study: Study) -> Problem:
    """The problem for a stream of sums by slice, regrouped as ``fit`` would have sliced it."""
    if len(stream.keys) < 2:
        raise InputError("Every row so far is in one slice or class; at least two are needed.")
    study = replace(study, weights=stream.tally.counts)
    response = replace(slicing, cuts=stream.cuts)(study)
    membership = np.eye(response.n_slices)[:, response.codes]
    sliced = stream.regrouped(membership)
    problem = assemble(study, response, sliced.tally, ridge)
    return replace(problem, tally=stream.tally, folds=sliced.folds)


def _run_length(study: Study) -> int:
    """The length of a batch's runs of dependent rows, or 0 if it shows none."""
    n = len(study.y)
    runs = find_runs(study.rows, study.y, study.ordered, np.empty((n, 0)), np.arange(n))
    return 0 if runs is None else int(runs.length)


def _slice_moments(
    n_slices: int, by_slice: bool, block: Array, codes: Array, weights: Array | None, y: Array
) -> SliceMoments:
    return SliceMoments.of(block, codes, weights, n_slices, by_slice)


def _stream(
    study: Study,
    keys: Array,
    distinct: Array,
    cuts: Array | None,
    tally: Any,
    by_slice: bool,
    folds: Any,
) -> Stream:
    """A stream about the mean, since sums start from a row, which must not be kept.

    It has the weights as given, since later batches must share their scale.
    """
    weights, unit, n_rows = study.weights, study.weight_unit, len(study.y)
    stream = Stream(
        keys,
        cuts,
        study.labels,
        study.ordered,
        tally.about(tally.mean),
        by_slice,
        folds and tuple(fold.about(tally.mean) for fold in folds),
        n_rows,
        squared_weights=float(n_rows if weights is None else unit**2 * (weights @ weights)),
        heaviest=1.0 if weights is None else float(unit * weights.max()),
        whole_weights=study.counts_rows,
        dtype=f"float{8 * study.rows.dtype.itemsize if study.rows.dtype.kind == 'f' else 64}",
        distinct=distinct,
    )
    return stream if unit == 1 else stream.scaled(unit)
