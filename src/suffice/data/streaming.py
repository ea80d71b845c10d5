"""What is kept of the batches seen so far: sums by slice, and no rows."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from suffice.core.errors import InputError
from suffice.core.notes import Note
from suffice.core.typing import Array
from suffice.data.disclosure import Disclosure
from suffice.data.folds import N_FOLDS, enough_folds, simulated_folds
from suffice.data.moments import SliceMoments
from suffice.data.slicing import MAX_CODES, check_class_count
from suffice.data.third_moments import ThirdMoments

WHY_NO_SUMS = (
    "a class, slice or category has so few distinct rows that the sums would give them back"
)

COUNTS_ROWS = Note(
    "counts-rows",
    "The rows are dependent, but a dimension chosen from these batches will count every row, and "
    "may be too high.",
    "Give n_components a value, use fit, or start with partial_fit and pass clusters.",
)
FEW_FOLDS = Note(
    "few-folds",
    "Folds of few rows were pooled, so the dimension was tested as if the predictors were normal. "
    "Heavy tails can make it too high.",
    "Add more rows, or give n_components a value.",
)


@dataclass(frozen=True, eq=False)
class Stream:
    """A summary that more rows can be added to.

    Attributes
    ----------
    keys : ndarray
        One value of y for each slice seen, ascending.
    cuts, labels, ordered
        The fixed cuts, if any; y's labels, if the keys are positions among them.
    tally : SliceMoments or ThirdMoments
        The sums, with the weights as the user gave them.
    by_slice : bool
        Whether the tally's products are kept for each slice.
    folds : tuple or None
        The same sums over random folds, where choosing the dimension needs them.
    n_rows : int
    squared_weights, heaviest : float
        The sum of the squared weights, and the greatest weight.
    whole_weights : bool
        Whether the weights count rows. If not, the effective size is Kish's.
    dtype : str
        The least precise type that a batch came in.
    distinct : ndarray
        The number of distinct rows in each slice, which is exact while it is 1.
    pooled : bool
        Whether thin cells of the folds have been added to others.
    clustered : bool
        Whether the folds hold whole clusters that the user gave.
    run : int
        The first length of the runs that they hold instead, if rows were found to be dependent.
    """

    keys: Array
    cuts: Array | None
    labels: Array | None
    ordered: bool
    tally: Any
    by_slice: bool
    folds: tuple[Any, ...] | None
    n_rows: int
    squared_weights: float
    heaviest: float
    whole_weights: bool
    dtype: str
    distinct: Array
    pooled: bool = False
    clustered: bool = False
    run: int = 0

    def __add__(self, other: "Stream") -> "Stream":
        if not _equal(self.cuts, other.cuts):
            raise InputError(
                "The rows were sliced at different cuts, so their sums cannot be added. "
                "Give every fit the same cuts=."
            )
        if (self.ordered, self.labels is None) != (other.ordered, other.labels is None):
            raise InputError("y must be of one kind in every batch: all numbers, or all labels.")
        if self.clustered != other.clustered:
            raise InputError("Pass clusters with every batch, or with none.")
        labels = self._all_labels(other)
        own, others = self._keys_among(labels), other._keys_among(labels)
        keys = np.union1d(own, others)
        check_class_count(len(keys))
        first, second = self._spread(own, keys), other._spread(others, keys)
        folds = None
        if first.folds is not None and second.folds is not None:
            folds = tuple(a + b for a, b in zip(first.folds, second.folds, strict=True))
        total = replace(
            self,
            keys=keys,
            labels=labels,
            tally=first.tally + second.tally,
            folds=folds,
            n_rows=self.n_rows + other.n_rows,
            squared_weights=self.squared_weights + other.squared_weights,
            heaviest=max(self.heaviest, other.heaviest),
            whole_weights=self.whole_weights and other.whole_weights,
            dtype=min(self.dtype, other.dtype, key=lambda name: np.dtype(name).itemsize),
            distinct=_distinct_together(first, second),
            pooled=self.pooled or other.pooled,
            run=max(self.run, other.run),
        )
        return total._each(lambda part: part.about(total.tally.mean))

    def kept(self) -> "Stream | None":
        """What a fitted or saved model may hold: sums that give no row back, if there are any.

        A thin slice cannot be pooled away, since the directions and the covariance give it back.
        """
        judge = Disclosure(self.tally, self.by_slice, self.n_rows, self.heaviest)
        if judge.thin(self.tally).any() or self.distinct.min() < 2:
            return None
        folds = self.folds and judge.pooled(self.folds, self.distinct, self._whole_folds)
        return self if folds is self.folds else replace(self, folds=folds, pooled=True)

    def running(self, batch_size: int) -> "Stream":
        """What is held between batches. Cells stay thin only while they are needed to fill."""
        # Pooling would part a cluster from its rows in later batches.
        was_safe = (self.pooled or batch_size == self.n_rows) and not self._whole_folds
        kept = self.kept() if self.folds and was_safe and batch_size >= N_FOLDS else None
        return kept if kept and kept.folds and enough_folds(kept.folds) else self

    @property
    def _whole_folds(self) -> bool:
        return self.clustered or self.run > 0

    @property
    def lacks_folds(self) -> bool:
        """Whether pooling has left too few folds for a test."""
        return self.pooled and self.folds is not None and not enough_folds(self.folds)

    def testable(self) -> "Stream":
        """The stream in rows, with simulated folds if it lacks real ones."""
        stream = self.in_rows()
        if self.clustered:
            return stream
        return replace(stream, folds=simulated_folds(stream.tally)) if self.lacks_folds else stream

    def scaled(self, factor: float) -> "Stream":
        """The stream with every weight multiplied by a factor."""
        return self._each(lambda part: part.scaled(factor))

    def regrouped(self, membership: Array) -> "Stream":
        """The sums of other slices; ``membership`` is 0 or 1, (new slices, old slices)."""
        return self._each(lambda part: part.regrouped(membership, self.by_slice))

    def _each(self, change: Callable[[Any], Any]) -> "Stream":
        folds = self.folds and tuple(map(change, self.folds))
        return replace(self, tally=change(self.tally), folds=folds)

    def in_rows(self) -> "Stream":
        """The stream with weights that add up to the number of rows that it is worth."""
        if self.whole_weights:
            return self
        return self.scaled(self.tally.n / self.squared_weights)

    def _spread(self, own: Array, keys: Array) -> "Stream":
        if np.array_equal(own, keys):
            return self
        membership = keys[:, None] == own
        spread = self.regrouped(membership.astype(float))
        return replace(spread, distinct=membership @ self.distinct)

    def _all_labels(self, other: "Stream") -> Array | None:
        if self.labels is None or other.labels is None or _equal(self.labels, other.labels):
            return self.labels
        if self.ordered:
            raise InputError("An ordered categorical y needs the same categories in every batch.")
        try:
            return np.union1d(self.labels, other.labels)
        except TypeError:
            raise InputError("y's labels must be of one type in every batch.") from None

    def _keys_among(self, labels: Array | None) -> Array:
        if labels is None or self.labels is None or _equal(labels, self.labels):
            return self.keys
        return np.searchsorted(labels, self.labels[self.keys.astype(int)]).astype(float)


def keys_between(cuts: Array, y: Array) -> Array:
    """For each y, the value that stands for its slice: the cut above it."""
    return np.concatenate([cuts, [math.nextafter(cuts[-1], math.inf)]])[cuts.searchsorted(y)]


def check_countable(keys: Array, known: Array) -> None:
    """Require that new numbers, each to be a slice, are whole and few."""
    new = np.setdiff1d(keys, known)
    if len(new) and ((new != np.round(new)).any() or len(new) + len(known) > MAX_CODES):
        raise InputError(
            "Quantiles of y are not known until the last batch. Without cuts=, partial_fit takes "
            f"labels or up to {MAX_CODES} whole numbers. Set cuts, say to the quantiles of a "
            "first batch."
        )


def _distinct_together(first: Stream, second: Stream) -> Array:
    total = first.distinct + second.distinct
    if isinstance(first.tally, ThirdMoments):
        return total
    parts: list[SliceMoments] = [first.tally, second.tally]
    with np.errstate(invalid="ignore", divide="ignore"):  # an empty slice equals nothing
        one, other = (part.origin + part.sums / part.counts[:, None] for part in parts)
        size = abs(one) + abs(parts[0].origin) + abs(parts[1].origin)
        copies = (abs(one - other) <= 1e-13 * size).all(axis=1)
    return np.where(copies & (total == 2), 1, total)


def _equal(first: Array | None, second: Array | None) -> bool:
    if first is None or second is None:
        return first is second
    return np.array_equal(first, second)
