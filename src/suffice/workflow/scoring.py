"""Applying a fitted model to the rows of another table, matching columns by name."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from suffice.core.errors import InputError, listing, suggestion
from suffice.core.notes import Note, issue
from suffice.core.typing import Array
from suffice.data.training_table import TrainingTable
from suffice.io.tables.columns import Column
from suffice.io.tables.detection_limits import with_detection_limits
from suffice.io.tables.names import Names, spelling
from suffice.io.tables.options import Format
from suffice.io.tables.source import Part, PathName, Source, open_source
from suffice.methods.estimator import Reduction
from suffice.prediction.base import Predictor
from suffice.prediction.forecasting.forecaster import SufficientForecaster
from suffice.prediction.predictors import SufficientClassifier, SufficientRegressor
from suffice.prediction.survival.curves import check_times
from suffice.prediction.survival.predictor import SufficientSurvival
from suffice.workflow.stores import open_store


class Scorer(NamedTuple):
    """A function of a model's columns, and of its adjusting variables if it ``adjusts``."""

    function: Callable[[pd.DataFrame], pd.DataFrame]
    adjusts: bool


@dataclass(frozen=True)
class _Input:
    """A column that a model needs. ``levels`` are its categories, if it has them."""

    name: str
    levels: Sequence[Any] | None = None
    allows_gaps: bool = False


class _Scored(NamedTuple):
    """The results of one part, and what was amiss in it."""

    results: pd.DataFrame
    unseen: dict[tuple[str, str], str]  # the place of each column's unknown categories
    n_far: int
    first_far: str


def remember_table(model: Any, X: pd.DataFrame, table: TrainingTable) -> None:
    """Keep in a predictor how its table was read, and the range of each column of numbers."""
    ranges = pd.DataFrame(
        {"low": X.min(numeric_only=True), "high": X.max(numeric_only=True)}, dtype=float
    )
    model.adopt(model.schema_, replace(model.result_, table=replace(table, ranges=ranges)))


def reducer(model: Any) -> Scorer:
    """The function that gives a model's reduced variables."""
    return Scorer(partial(_reduced, model), False)


def predictor(model: Any, level: float = 0.95, times: Any = None) -> Scorer:
    """The function that gives an interval, class probabilities or survival, then the prediction."""
    if not isinstance(model, Predictor | SufficientForecaster):
        raise InputError(
            f"This model is a {type(model).__name__} with no predictor. Use 'suffice transform', "
            "or save a model with 'suffice fit --save'."
        )
    if not 0 < level < 1:
        raise InputError(f"--level must be between 0 and 1, such as 0.95; got {level}.")
    if isinstance(model, SufficientSurvival):
        wanted = [model.middle_time_] if times is None else times
        times = np.unique(check_times(wanted, model.unique_times_[-1]))
        return Scorer(partial(_survival, model, times), True)
    if times is not None:
        raise InputError("--times needs a model of censored times, fitted with --event.")
    return Scorer(partial(_predicted, model, level), True)


def score_table(
    model: Any,
    scorer: Scorer,
    data: PathName | pd.DataFrame,
    format: Format,
    keep: Sequence[str] | None = None,
    impute: bool = False,
    scheduler: str | None = None,
) -> Iterator[pd.DataFrame]:
    """One row of results for each input row, a part at a time; NaN where it cannot be scored."""
    inputs = _inputs(model, impute) + (_adjusters(model) if scorer.adjusts else [])
    table = TrainingTable() if isinstance(model, Reduction) else model.result_.table
    format = replace(
        format,
        missing=[*format.missing_marks, *table.missing_marks],
        below_limit=format.below_limit or table.below_limit,
    )
    source = open_source(data, [needed.name for needed in inputs], format)
    columns = _columns(source, inputs, table, by_position=model.schema_.names is None)
    kept = Names(source.names, source.name).many(keep)
    work = partial(_score_part, scorer, inputs, columns, kept, table.ranges, impute)
    parts = [replace(part, keeps_empty_rows=True) for part in source.parts]
    n_far, first_far, n_empty, n_rows = 0, "", 0, 0
    unseen: dict[tuple[str, str], str] = {}
    with open_store(scheduler) as store:
        for scored in store.each(work, parts):
            n_far, first_far = n_far + scored.n_far, first_far or scored.first_far
            unseen |= {key: place for key, place in scored.unseen.items() if key not in unseen}
            n_empty += int(scored.results.iloc[:, -1].isna().sum())
            n_rows += len(scored.results)
            yield scored.results
    issue([*source.notes, *_about_unseen(unseen, inputs, impute), *_about_far(n_far, first_far)])
    if n_empty:
        finding = f"{n_empty:,} of {n_rows:,} rows were left empty for a missing or unknown value."
        issue([Note("empty-rows", finding, "--impute fills such cells in.")])


def _inputs(model: Any, impute: bool) -> list[_Input]:
    if isinstance(model, Predictor):
        return [_Input(c.name, c.levels, impute or c.marks_gaps) for c in model.encoder_.columns]
    fills_gaps = model.__sklearn_tags__().input_tags.allow_nan
    if impute and not fills_gaps:
        raise InputError("--impute needs a model saved with its predictor, by 'suffice fit'.")
    if model.schema_.encoder is not None:
        return [_Input(c.name, c.levels, fills_gaps) for c in model.schema_.encoder.columns]
    return [_Input(name, None, fills_gaps) for name in model.schema_.variables]


def _adjusters(model: Any) -> list[_Input]:
    encoder = model.result_.adjusters if isinstance(model, Predictor) else None
    return [] if encoder is None else [_Input(c.name, c.levels) for c in encoder.columns]


def _columns(
    source: Source, inputs: list[_Input], table: TrainingTable, by_position: bool
) -> list[Column]:
    """How to read the column of the table that stands for each input."""
    names, found = Names(source.names, source.name), source.columns()
    absent = [needed.name for needed in inputs if names.get(needed.name) is None]
    if absent and by_position:
        if len(found) != len(inputs):
            raise InputError(
                f"The model was fitted to {len(inputs)} columns with no names, so it needs a "
                f"table of exactly that many; {source.name} has {len(found)}."
            )
        own = list(found.values())
    else:
        for name in absent[:1]:
            source.refuse_sideways(name)
        own = [found[names.one(needed.name)] for needed in inputs]
    columns = [
        replace(column, kind="number", dtype=np.float64, limit=table.limits.get(needed.name, 0))
        if needed.levels is None
        else replace(column, kind="label", labels=needed.levels)
        for needed, column in zip(inputs, own, strict=True)
    ]
    return columns if table.limits else with_detection_limits(columns, source.parts)


def _score_part(
    scorer: Scorer,
    inputs: list[_Input],
    columns: list[Column],
    keep: list[str],
    ranges: pd.DataFrame | None,
    impute: bool,
    part: Part,
) -> _Scored:
    frame = part.read(columns)
    file, frame.attrs = frame.attrs["file"], {}
    frame.columns = pd.Index([needed.name for needed in inputs])
    gaps, strict = frame.isna().to_numpy(), [not needed.allows_gaps for needed in inputs]
    unknown, unseen = gaps.all(axis=1), {}
    for needed in inputs:
        if needed.levels is not None:
            labels = frame[needed.name]
            frame[needed.name] = _known_levels(labels, needed.levels)
            is_new = (labels.notna() & frame[needed.name].isna()).to_numpy()
            unknown = unknown | is_new
            for row, label in labels[is_new].drop_duplicates().items():
                unseen[needed.name, label] = f"{file}, row {row}"
    usable = np.flatnonzero(impute | ~(unknown | gaps[:, strict].any(axis=1)))
    # With no row to score, a made-up one still gives the names of the results.
    rows = frame.iloc[usable] if len(usable) else _placeholder(inputs)
    results = scorer.function(rows).set_axis(rows.index).reindex(frame.index)
    kept = part.text(keep).set_axis(frame.index) if keep else None
    far = (0, "") if ranges is None else _far_rows(frame, ranges, file)
    return _Scored(pd.concat([kept, results], axis=1).reset_index(drop=True), unseen, *far)


def _far_rows(frame: pd.DataFrame, ranges: pd.DataFrame, file: str) -> tuple[int, str]:
    """How many rows have a number past its range by more than that range's width, and the first."""
    ranges = ranges.reindex(frame.select_dtypes(float).columns)
    values, (low, high) = frame[ranges.index].to_numpy(), ranges.to_numpy().T
    far = ((values < 2 * low - high) | (values > 2 * high - low)) & (low < high)
    if not far.any():
        return 0, ""
    row, at = np.unravel_index(far.argmax(), far.shape)
    return int(far.any(axis=1).sum()), (
        f"In {file}, row {frame.index[row]}, column {ranges.index[at]!r} is {values[row, at]:g}; "
        f"training ran from {low[at]:g} to {high[at]:g}."
    )


def _placeholder(inputs: Sequence[_Input]) -> pd.DataFrame:
    cells = {needed.name: (needed.levels or [1.0])[0] for needed in inputs}
    return pd.DataFrame(cells, index=[-1])


def _known_levels(cells: "pd.Series[Any]", levels: Sequence[Any]) -> "pd.Series[Any]":
    """The cells as the model's own labels; missing where it has no such label."""
    by_spelling = {spelling(level): level for level in levels}
    known = Names(by_spelling)
    found = {label: known.get(label) for label in cells.cat.categories}
    own = {label: by_spelling[name] for label, name in found.items() if name is not None}
    return cells.map(own).astype("category")


def _about_unseen(
    unseen: dict[tuple[str, str], str], inputs: list[_Input], impute: bool
) -> list[Note]:
    """Every category that training never saw, with the place where each column first has one."""
    sentences = []
    for needed in inputs if unseen else ():
        if labels := [label for name, label in unseen if name == needed.name]:
            sentences.append(
                f"Column {needed.name!r} has {listing(map(repr, labels), 100)} "
                f"(first in {unseen[needed.name, labels[0]]})."
                + suggestion(labels[0], map(spelling, needed.levels or ()))
            )
    outcome = "were filled in as gaps" if impute else "leave their rows empty"
    finding = f"Categories that training never saw {outcome}. {' '.join(sentences)}"
    return [Note("unseen-categories", finding)] if unseen else []


def _about_far(count: int, first: str) -> list[Note]:
    rows = "1 row lies" if count == 1 else f"{count:,} rows lie"
    finding = f"{rows} far outside the training data, where results cannot be trusted. {first}"
    remedy = "Check the value and its units, or mark it as missing with --missing."
    return [Note("far-rows", finding, remedy)] if count else []


def _as_fitted(model: Any, frame: pd.DataFrame) -> Any:
    return frame.to_numpy() if model.schema_.names is None else frame


def _arguments(model: Any, frame: pd.DataFrame) -> tuple[Any, dict[str, Any]]:
    """X, and the adjusting variables that follow it in the frame as a keyword."""
    X, rest = frame.iloc[:, : model.schema_.width], frame.iloc[:, model.schema_.width :]
    return _as_fitted(model, X), {"adjust": rest} if rest.shape[1] else {}


def _reduced(model: Any, frame: pd.DataFrame) -> pd.DataFrame:
    reduce = model.transform if isinstance(model, Reduction) else model.reduce
    scores = np.asarray(reduce(_as_fitted(model, frame)))
    return pd.DataFrame(scores, columns=[f"component_{k + 1}" for k in range(scores.shape[1])])


def _predicted(model: Any, level: float, frame: pd.DataFrame) -> pd.DataFrame:
    if isinstance(model, SufficientRegressor) and (names := model.result_.response_names):
        parts = [
            _numbers(model.for_response(at), level, frame).add_suffix(f"_{name}")
            for at, name in enumerate(names)
        ]
        return pd.concat(parts, axis=1)
    if not isinstance(model, SufficientClassifier):
        return _numbers(model, level, frame)
    X, given = _arguments(model, frame)
    labels = np.array(list(map(spelling, model.classes_)), dtype=object)
    chances = model.predict_proba(X, **given)
    results = pd.DataFrame(chances, columns=[f"probability_{label}" for label in labels])
    return results.assign(prediction=labels[chances.argmax(axis=1)])


def _numbers(model: Any, level: float, frame: pd.DataFrame) -> pd.DataFrame:
    X, given = _arguments(model, frame)
    if isinstance(model, SufficientRegressor) and model.result_.errors is not None:
        means, ends = model.predict_with_interval(X, level, **given)
        return pd.DataFrame(ends, columns=["lower", "upper"]).assign(prediction=means)
    return pd.DataFrame({"prediction": model.predict(X, **given)})


def _survival(model: SufficientSurvival, times: Array, frame: pd.DataFrame) -> pd.DataFrame:
    (X, given), names = _arguments(model, frame), [f"survival_{time:.12g}" for time in times]
    risks, chances = model.predict_with_survival(X, times, **given)
    return pd.DataFrame(chances, columns=names).assign(risk=risks)
