"""A fitted predictor: everything that it needs to go from a table to a prediction."""

from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.special import ndtri

from suffice.core.errors import InputError
from suffice.core.summary import Summary
from suffice.core.typing import Array
from suffice.data.encoding import Encoder, as_frame
from suffice.data.rows import ArrayRows
from suffice.data.schema import Schema, numbered
from suffice.data.study import read_adjusters
from suffice.data.training_table import TrainingTable
from suffice.prediction.conformal import Errors, ErrorsByNearness, temper
from suffice.prediction.directions import FurtherDirections
from suffice.prediction.link import Link
from suffice.prediction.reducing import scores_of
from suffice.prediction.scale import ResponseScale


class Effect(NamedTuple):
    """The mean of y, (n,), or each class's probability, (n, classes), with a confidence band.

    ``spread`` is the standard deviation of y. What is unknown or was not asked for is None.
    """

    estimate: Array
    lower: Array | None = None
    upper: Array | None = None
    spread: Array | None = None


@dataclass(frozen=True, eq=False)
class OtherResponse:
    """What a model has of its own for each response after the first."""

    link: Link
    scale: ResponseScale
    trust: float
    errors: Errors | ErrorsByNearness | None
    held_out_score: float | None


@dataclass(frozen=True, eq=False)
class Model:
    """The whole fitted state of a predictor.

    Attributes
    ----------
    schema : Schema
        The columns of X, with their encoder.
    reduction : fitted transformer
        Of the encoded columns.
    further : FurtherDirections or None
    link : Link
    scale : ResponseScale
    classes, class_shares : ndarray or None
    trust : float
    errors : Errors, ErrorsByNearness or None
    held_out_score : float or None
    summary : Summary or None
        The summary that a loaded model was saved with.
    table : TrainingTable
    adjusters : Encoder or None
        The link takes the scores, then these encoded variables, then the further directions.
    others : list of OtherResponse
    response_names : list of str or None
        If there are several responses.
    """

    schema: Schema
    reduction: Any
    further: FurtherDirections | None
    link: Link
    scale: ResponseScale = field(default_factory=ResponseScale)
    classes: Array | None = None
    class_shares: Array | None = None
    trust: float = 1.0
    errors: Errors | ErrorsByNearness | None = None
    held_out_score: float | None = None
    summary: Summary | None = None
    table: TrainingTable = field(default_factory=TrainingTable)
    adjusters: Encoder | None = None
    others: list[OtherResponse] = field(default_factory=list)
    response_names: list[str] | None = None

    @property
    def encoder(self) -> Encoder:
        """The encoding of X."""
        assert self.schema.encoder is not None
        return self.schema.encoder

    @property
    def usual_errors(self) -> Errors | None:
        """Those of a row that repeats no training row."""
        return self.errors.far if isinstance(self.errors, ErrorsByNearness) else self.errors

    def reduce(self, columns: Array) -> Array:
        """The reduced variables of encoded rows."""
        scores, further = scores_of(self.reduction, self.encoder, columns), self.further
        if further is None:
            return scores
        rest = ArrayRows(columns).map(lambda block: (block - further.mean) @ further.matrix)
        return np.hstack([scores, rest])

    def each(self) -> list["Model"]:
        """The model of each response alone."""
        first = replace(self, others=[], response_names=None)
        return [first] + [
            replace(
                first,
                link=own.link,
                scale=own.scale,
                trust=own.trust,
                errors=own.errors,
                held_out_score=own.held_out_score,
            )
            for own in self.others
        ]

    def adjusting(self, adjust: Any, n: int) -> Array:
        """The encoded adjusting variables of n new rows."""
        if self.adjusters is None:
            if adjust is not None:
                raise InputError("This model was fitted without adjust.")
            return np.empty((n, 0))
        names = [column.name for column in self.adjusters.columns]
        if adjust is None:
            raise InputError(f"This model adjusts for {', '.join(names)}. Pass them as adjust=.")
        if isinstance(adjust, pd.DataFrame) and names != numbered(len(names)):
            if absent := [name for name in names if name not in adjust.columns]:
                raise InputError(f"adjust has no column {absent[0]!r}, which the fit had.")
            adjust = adjust[names]
        matrix = read_adjusters(adjust, self.adjusters)[1]
        if len(matrix) != n:
            raise InputError(f"X has {n} rows but adjust has {len(matrix)}.")
        return matrix

    def joined(self, reduced: Array, adjusting: Array) -> Array:
        """What the link takes: the reduced variables, with the adjusting ones in their place."""
        d = reduced.shape[1] - (0 if self.further is None else self.further.matrix.shape[1])
        return np.hstack([reduced[:, :d], adjusting, reduced[:, d:]])

    def inputs(self, columns: Array) -> Array:
        """What the link takes, from encoded X followed by the encoded adjusting variables."""
        p = len(self.encoder.names)
        return self.joined(self.reduce(columns[:, :p]), columns[:, p:])

    def trusted(self, values: Array) -> Array:
        """The link's values drawn towards the overall level: working y, or class probabilities."""
        if self.class_shares is not None:
            return np.exp(temper(values, self.class_shares, self.trust))
        return values[:, 0] + (1 - self.trust) * (self.link.level - values[:, 0])

    def expected(self, reduced: Array) -> Array:
        """The mean of y, or the probability of each class."""
        return self.scale.mean(self.trusted(self.link.predict(reduced)))

    def mean_and_interval(self, X: Any, columns: Array, level: float) -> tuple[Array, Array]:
        """The mean of y for each row, and the lower and upper ends."""
        if self.usual_errors is None:
            raise InputError("Intervals need held-out rows. Set n_folds, and fit to more rows.")
        reduced = self.inputs(columns)
        centres = self.trusted(self.link.predict(reduced))
        inflation, gaps = 1 + self.link.leverage(reduced), self.gap_variances(X, columns)

        def ends_under(errors: Errors) -> Array:
            variances = errors.noise(columns, reduced, centres) ** 2 * inflation + gaps
            return self.scale.value(errors.ends(centres, np.sqrt(variances), level))

        means, ends = self.scale.mean(centres), ends_under(self.usual_errors)
        if isinstance(self.errors, ErrorsByNearness):
            near = self.errors.neighbourhood.holds(columns)
            ends[near] = ends_under(self.errors.near)[near]
        if self.usual_errors.piles is not None:
            ends = np.column_stack([np.minimum(ends[:, 0], means), np.maximum(ends[:, 1], means)])
        return means, ends

    def gap_variances(self, X: Any, columns: Array) -> Array:
        """How far the link's values would move under other guesses at each row's missing cells."""
        frame = as_frame(X)
        gaps, variances = frame.isna().to_numpy(), np.zeros(len(frame))
        for column in np.flatnonzero(gaps.any(axis=0)).tolist():
            if self.further is not None and self.encoder.columns[column].marks_gaps:
                continue  # the link saw such gaps, and their errors are among the held-out ones
            rows = np.flatnonzero(gaps[:, column])
            values = self.link.predict(self.inputs(columns[rows]))
            for fill in (0, 2):
                filled = self.encoder.matrix(frame.iloc[rows], (column, fill))
                guessed = self.inputs(np.hstack([filled, columns[rows, filled.shape[1] :]]))
                variances[rows] += (self.link.predict(guessed) - values)[:, 0] ** 2 / 2
        return variances

    def effect(self, reduced: Array, level: float | None) -> Effect:
        """The link at these reduced variables, with a band from the leverage of the rows."""
        centres, support = self.trusted(self.link.predict(reduced)), self.link.support
        estimate = self.scale.mean(centres)
        if level is None or support is None:
            return Effect(estimate)
        reach = ndtri((1 + level) / 2) ** 2 * support.leverage(reduced[:, : support.width])
        if self.classes is not None:  # Wilson's interval, for 1 / leverage rows
            reach = reach[:, None]
            half = np.sqrt(reach * estimate * (1 - estimate) + reach**2 / 4)
            lower, upper = ((estimate + reach / 2 + side * half) / (1 + reach) for side in (-1, 1))
            return Effect(estimate, lower.clip(0, estimate), upper.clip(estimate, 1))
        if self.usual_errors is None:
            return Effect(estimate)
        noise = self.usual_errors.noise(None, reduced, centres)
        lower, upper = (self.scale.mean(centres + side * noise * reach**0.5) for side in (-1, 1))
        spread = (self.scale.value(centres + noise) - self.scale.value(centres - noise)) / 2
        return Effect(estimate, lower, upper, spread)
