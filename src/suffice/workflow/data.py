"""The rows that a fit can use, and an account of those that it cannot."""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from suffice.core.errors import InputError, listing
from suffice.core.typing import Array
from suffice.data.training_table import TrainingTable
from suffice.io.tables.codes import refuse_codes
from suffice.io.tables.options import split_options
from suffice.io.tables.read import stack
from suffice.io.tables.roles import ResponseNames, Selection, check_levels, header_names, select
from suffice.io.tables.source import Part, PathName, open_source
from suffice.workflow.outcome import Outcome
from suffice.workflow.stores import Store, open_store


@dataclass(frozen=True)
class Account:
    """What was read, and what was made of it.

    ``gaps`` counts each column's missing cells, and ``left_out`` says why a column is not used.
    """

    source: str
    response: str
    predictors: list[str]
    categories: list[str]
    weights: str | None
    left_out: dict[str, str]
    n_rows: int
    n_dropped: int
    gaps: dict[str, int]
    imputes: bool
    not_read: Sequence[str] = ()
    counts: str | None = None
    cluster: str | None = None
    n_clusters: int | None = None
    event: str | None = None
    adjust: Sequence[str] = ()

    def facts(self) -> dict[str, str]:
        """The account in words."""
        gaps = listing((f"{name}: {count:,}" for name, count in self.gaps.items()), 6)
        rows = f"{self.n_rows:,} used"
        if self.n_dropped:
            why = "missing values" + " or no weight" * bool(self.weights or self.counts)
            rows += f", {self.n_dropped:,} dropped for {why}"
        facts = {
            "Data": self.source,
            "Not read": listing(self.not_read),
            "Response": self.response,
            "Rows": rows,
            "Missing cells": gaps + " (predictors filled in)" * (self.imputes and bool(gaps)),
            "Predictors": f"{len(self.predictors):,}: {listing(self.predictors)}",
            "Categories": listing(self.categories, 30),
            "Left out": listing((f"{name} ({why})" for name, why in self.left_out.items()), 30),
            "Adjusted for": listing(self.adjust),
            "Event": self.event or "",
            "Row weights": self.weights or "",
            "Row counts": self.counts or "",
            "Clusters": f"{self.n_clusters:,}, by {self.cluster}; --cluster none overrules that"
            if self.cluster
            else "",
        }
        return {name: text for name, text in facts.items() if text}


@dataclass(frozen=True)
class Data:
    """The usable rows. The outcome is in memory, and the predictors in a store."""

    account: Account
    outcome: Outcome
    levels: dict[str, pd.CategoricalDtype]
    sizes: list[int]
    store: Store
    table: TrainingTable
    imputes_unasked: bool

    @property
    def y(self) -> "pd.Series[Any]":
        """The response, or the first of several."""
        return self.outcome.y

    def take(self, rows: Array) -> pd.DataFrame:
        """The predictors in the rows at these increasing positions."""
        frames = self.store.map(partial(_take, len(self.account.predictors)), self._by_part(rows))
        return stack(frames, self.levels)

    def locate(self, rows: Array) -> list[str]:
        """Where the user can find the rows at these increasing positions."""
        return [
            place for places in self.store.map(_locate, self._by_part(rows)) for place in places
        ]

    def _by_part(self, rows: Array) -> list[Array]:
        starts = np.cumsum([0, *self.sizes[:-1]])
        pieces = np.split(rows, np.searchsorted(rows, starts[1:]))
        return [piece - start for piece, start in zip(pieces, starts, strict=True)]


@contextmanager
def open_data(
    data: PathName | pd.DataFrame,
    response: ResponseNames,
    impute: bool | None,
    scheduler: str | None,
    options: dict[str, Any],
    response_gaps: bool = False,
) -> Iterator[Data]:
    """Read a table, dropping the rows that cannot be used.

    ``impute=None`` keeps the rows with missing predictors only if they are the majority.
    With ``response_gaps``, a row needs only one of several responses.
    """
    roles, format = split_options(options)
    source = open_source(data, header_names(response), format)
    selection = select(source, response, roles, format, fits=True)
    predictors = [column.name for column in selection.predictors]
    with open_store(scheduler) as store:
        read, imputes = partial(_usable_rows, selection, response_gaps), bool(impute)
        store.fill(partial(read, imputes), source.parts)
        if impute is None and sum(store.map(_excess_of_incomplete)) > 0:
            imputes = True
            store.fill(partial(read, imputes), source.parts)
        tallies, outcomes, seen = zip(*store.map(partial(_survey, len(predictors))), strict=True)
        outcome, sizes = Outcome.of(stack(outcomes), selection), list(map(len, outcomes))
        del outcomes  # a second copy of the response, for as long as the fit lasts
        levels = {
            name: pd.CategoricalDtype(sorted(set().union(*(s[name] for s in seen))))
            for name in seen[0]
        }
        for name, dtype in levels.items():
            check_levels(name, dtype.categories)
        weights, event = (
            None if column is None else column.name
            for column in (selection.weights, selection.event)
        )
        cluster = ", ".join(column.name for column in selection.cluster) or None
        account = Account(
            source=source.name,
            response=", ".join(outcome.responses.columns),
            predictors=predictors,
            categories=list(levels),
            weights=None if selection.counts_rows else weights,
            left_out=selection.left_out,
            n_rows=len(outcome),
            n_dropped=sum(tally["dropped"] for tally in tallies),
            gaps=dict(sum((tally["gaps"] for tally in tallies), Counter()).most_common()),
            imputes=imputes,
            not_read=source.not_read,
            counts=weights if selection.counts_rows else None,
            cluster=cluster,
            n_clusters=None if cluster is None else len(np.unique(outcome.design["clusters"])),
            event=event,
            adjust=[column.name for column in selection.adjust],
        )
        _check_enough_rows(account, outcome)
        refuse_codes(store.map, selection.measurements, source.name, format)
        inputs = [*selection.predictors, *selection.adjust]
        limits = {column.name: column.limit for column in inputs if column.limit}
        table = TrainingTable(format.missing_marks, None, format.below_limit, limits)
        yield Data(account, outcome, levels, sizes, store, table, imputes and impute is None)


def _usable_rows(
    selection: Selection, response_gaps: bool, impute: bool, part: Part
) -> pd.DataFrame:
    """The predictors, then the other columns. ``attrs`` tallies what was dropped."""
    frame = part.read(selection.columns)
    gaps = frame.isna().to_numpy()
    needed = [not (selection.guessed and c in selection.cluster) for c in selection.columns]
    others, responses = np.hsplit(gaps & needed, [-len(selection.responses)])
    keep = ~others[:, len(selection.predictors) :].any(axis=1)
    keep &= ~(responses.all(axis=1) if response_gaps else responses.any(axis=1))
    if selection.weights is not None:
        weights = frame[selection.weights.name]
        if (weights < 0).any():
            raise InputError(
                f"{frame.attrs['file']}, row {(weights < 0).idxmax()}, column {weights.name!r}: "
                "a weight cannot be negative."
            )
        if selection.counts_rows and (weights % 1 > 0).any():
            raise InputError(
                f"{frame.attrs['file']}, row {(weights % 1 > 0).idxmax()}, column "
                f"{weights.name!r}: a count must be whole. For other weights use --weights."
            )
        keep &= weights.to_numpy() > 0
    incomplete = keep & others[:, : len(selection.predictors)].any(axis=1)
    keep &= impute | ~incomplete
    counts = zip(frame.columns, gaps.sum(axis=0).tolist(), strict=True) if gaps.any() else ()
    tally = {"dropped": int((~keep).sum()), "incomplete": int(incomplete.sum())}
    frame = frame if keep.all() else frame.take(np.flatnonzero(keep))
    for column in selection.columns:
        if column.kind == "label" and column not in selection.cluster:
            frame[column.name] = frame[column.name].cat.remove_unused_categories()
            check_levels(column.name, frame[column.name].cat.categories)
    frame.attrs |= tally | {"gaps": +Counter(dict(counts))}
    return frame


def _excess_of_incomplete(frame: pd.DataFrame) -> int:
    """By how many the rows dropped for a missing predictor outnumber those kept."""
    return frame.attrs["incomplete"] - len(frame)


def _survey(
    n_predictors: int, frame: pd.DataFrame
) -> tuple[dict[Any, Any], pd.DataFrame, dict[Any, list[str]]]:
    categories = frame.iloc[:, :n_predictors].select_dtypes("category")
    levels = {name: list(cells.cat.categories) for name, cells in categories.items()}
    return frame.attrs, _bare(frame).iloc[:, n_predictors:].reset_index(drop=True).copy(), levels


def _take(n_predictors: int, frame: pd.DataFrame, rows: Array) -> pd.DataFrame:
    return _bare(frame).iloc[rows, :n_predictors]


def _locate(frame: pd.DataFrame, rows: Array) -> list[str]:
    return [f"row {number} of {frame.attrs['file']}" for number in frame.index[rows]]


def _bare(frame: pd.DataFrame) -> pd.DataFrame:
    """The frame without ``attrs``, which pandas would copy into everything made from it."""
    return pd.DataFrame(frame)


def _check_enough_rows(account: Account, outcome: Outcome) -> None:
    y = outcome.responses
    if account.n_rows < 5:
        complaint = "has too few rows to fit"
    elif account.n_dropped and (y == y.iloc[0]).all(axis=None):
        complaint = f"has one value of {account.response} left"
    else:
        return
    remedy = " Leave out the emptiest columns with --exclude, or fill gaps with --impute."
    facts = account.facts()
    raise InputError(
        f"{account.source} {complaint}: {facts['Rows']}."
        + (f" Missing cells are in {facts['Missing cells']}.{remedy}" if account.gaps else "")
    )
