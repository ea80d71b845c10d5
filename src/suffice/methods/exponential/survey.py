"""What the columns of X look like, in one or two passes: the grounds for giving them families."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from suffice.core.errors import InputError
from suffice.core.typing import Array
from suffice.data.moments import SliceMoments, slice_sums
from suffice.data.rows import column_label
from suffice.data.slicing import Response
from suffice.data.study import Study

MAX_LEVELS = 100


@dataclass(frozen=True)
class Survey:
    """Each column's range, whether it is whole, and its sums by slice; and the rows' totals.

    Sums are of x less ``origin``, one of the rows, so that a large mean costs no precision.
    """

    low: Array
    high: Array
    whole: Array
    total_range: tuple[float, float]
    origin: Array
    counts: Array
    sums: Array
    squares: Array

    @classmethod
    def of(cls, n_slices: int, block: Array, codes: Array, weights: Array | None) -> "Survey":
        """The survey of one block."""
        totals, shifted = block.sum(axis=1), block - block[0]
        weighted = shifted if weights is None else shifted * weights[:, None]
        return cls(
            block.min(axis=0),
            block.max(axis=0),
            (block == np.floor(block)).all(axis=0),
            (totals.min(), totals.max()),
            block[0].copy(),
            np.bincount(codes, weights, n_slices).astype(float),
            slice_sums(shifted, codes, weights, n_slices),
            np.einsum("ij,ij->j", weighted, shifted),
        )

    def __add__(self, other: "Survey") -> "Survey":
        shift = other.origin - self.origin
        moved = other.sums + other.counts[:, None] * shift
        totals = (*self.total_range, *other.total_range)
        return Survey(
            np.minimum(self.low, other.low),
            np.maximum(self.high, other.high),
            self.whole & other.whole,
            (min(totals), max(totals)),
            self.origin,
            self.counts + other.counts,
            self.sums + moved,
            self.squares + other.squares + shift * (moved + other.sums).sum(axis=0),
        )

    @property
    def n(self) -> float:
        """The number of rows, counting repeats."""
        return float(self.counts.sum())

    @property
    def mean(self) -> Array:
        """Each column's mean."""
        return self.origin + self.sums.sum(axis=0) / self.n

    @property
    def within_variance(self) -> Array:
        """Each column's variance about its slice means."""
        between = (self.sums**2 / self.counts[:, None]).sum(axis=0)
        return np.maximum(self.squares - between, 0) / max(self.n - len(self.counts), 1)


@dataclass(frozen=True)
class Details:
    """What only some columns need: joint moments, mean logs, levels and the rows' totals."""

    continuous: Array
    moments: SliceMoments | None
    mean_log: Array
    levels: dict[int, Array]
    totals: Array | None


def survey_columns(study: Study, response: Response) -> Survey:
    """The first pass."""
    return study.rows.reduce(partial(Survey.of, response.n_slices), response.codes, study.weights)


def gather_details(
    study: Study,
    response: Response,
    continuous: Array,
    positive: Array,
    categorical: Array,
    counted: Array,
) -> Details:
    """The second pass, which is skipped when all four lists of columns are empty."""
    mean_log = np.zeros(study.rows.shape[1])
    if not len(continuous) + len(positive) + len(categorical) + len(counted):
        return Details(continuous, None, mean_log, {}, None)
    function = partial(_details, response.n_slices, continuous, positive, categorical, counted)
    moments, logs, seen, totals = study.rows.reduce(function, response.codes, study.weights)
    mean_log[positive] = logs / study.n
    levels = {
        int(j): np.unique(np.concatenate(own)) for j, own in zip(categorical, seen, strict=True)
    }
    for column, values in levels.items():
        if len(values) > MAX_LEVELS:
            raise InputError(
                f"X's {column_label(study.names, column)} has over {MAX_LEVELS} levels, too many "
                "for the categorical family. Merge some, or leave the column out."
            )
    return Details(
        continuous, moments, mean_log, levels, np.concatenate(totals) if totals else None
    )


def _details(
    n_slices: int,
    continuous: Array,
    positive: Array,
    categorical: Array,
    counted: Array,
    block: Array,
    codes: Array,
    weights: Array | None,
) -> tuple[SliceMoments | None, Array, tuple[list[Array], ...], list[Array]]:
    logs = np.log(block[:, positive])
    return (
        SliceMoments.of(block[:, continuous], codes, weights, n_slices)
        if len(continuous)
        else None,
        logs.sum(axis=0) if weights is None else weights @ logs,
        tuple([np.unique(block[:, column])[: MAX_LEVELS + 1]] for column in categorical),
        [block[:, counted].sum(axis=1)] if len(counted) else [],
    )
