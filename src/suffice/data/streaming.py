"""What is kept of the batches seen so far: sums by slice, and no rows."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from suffice.core.errors import InputError
from suffice.core.records import record
from suffice.core.typing import Array
from suffice.data.slicing import MAX_CODES, check_class_count


@record("stream")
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
    squared_weights : float
    whole_weights : bool
        Whether the weights count rows. If not, the effective size is Kish's.
    dtype : str
        The least precise type that a batch came in.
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
    whole_weights: bool
    dtype: str

    def __add__(self, other: "Stream") -> "Stream":
        if not _equal(self.cuts, other.cuts):
            raise InputError(
                "The rows were sliced at different cuts, so their sums cannot be added. "
                "Give every fit the same cuts=."
            )
        if (self.ordered, self.labels is None) != (other.ordered, other.labels is None):
            raise InputError("y must be of one kind in every batch: all numbers, or all labels.")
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
            whole_weights=self.whole_weights and other.whole_weights,
            dtype=min(self.dtype, other.dtype, key=lambda name: np.dtype(name).itemsize),
        )
        return total.centred()

    def centred(self) -> "Stream":
        """The stream summed about its mean. Sums start from a row, which must not be kept."""
        return self.apply("about", self.tally.mean)

    def apply(self, method: str, *arguments: Any) -> "Stream":
        """The stream with one of the tally's methods applied to it and to every fold."""
        tally, *folds = (
            getattr(part, method)(*arguments) for part in (self.tally, *(self.folds or ()))
        )
        return replace(self, tally=tally, folds=tuple(folds) or None)

    def in_rows(self) -> "Stream":
        """The stream with weights that add up to the number of rows that it is worth."""
        if self.whole_weights:
            return self
        return self.apply("scaled", self.tally.n / self.squared_weights)

    def _spread(self, own: Array, keys: Array) -> "Stream":
        if np.array_equal(own, keys):
            return self
        return self.apply("regrouped", (keys[:, None] == own).astype(float), self.by_slice)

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
    return np.append(cuts, np.nextafter(cuts[-1], np.inf))[np.searchsorted(cuts, y)]


def check_countable(keys: Array, known: Array) -> None:
    """Require that new numbers, each to be a slice, are whole and few."""
    new = np.setdiff1d(keys, known)
    if len(new) and ((new != np.round(new)).any() or len(new) + len(known) > MAX_CODES):
        raise InputError(
            "Quantiles of y are not known until the last batch. Without cuts=, partial_fit takes "
            f"labels or up to {MAX_CODES} whole numbers. Set cuts, say to the quantiles of a "
            "first batch."
        )


def _equal(first: Array | None, second: Array | None) -> bool:
    if first is None or second is None:
        return first is second
    return np.array_equal(first, second)
