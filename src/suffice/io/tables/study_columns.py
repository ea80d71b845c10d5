"""Columns that describe the study: the cluster of each row, and the event flag of a time."""

import re
from collections.abc import Iterable
from typing import Any

import pandas as pd

from suffice.core.errors import InputError, listing
from suffice.core.typing import Array
from suffice.io.tables.columns import UNITS, Column
from suffice.io.tables.names import folded, spelling
from suffice.io.tables.source import Source

_ID = r"[ _.-]?(id|no\.?|nr\.?|num(ber)?|code|name)"
_CLUSTER_NAME = re.compile(
    rf"(?i)id|({UNITS})({_ID})?|(id[ _.-]({UNITS}))|(sample|user|family){_ID}"
)
_TIME_NAME = re.compile(
    r"(?i)(.*[ _.-])?((fu|surv(ival)?|life)?[ _.-]?time|survival|duration|follow[ _.-]?up|tenure"
    r"|days|weeks?|months|years|os|pfs|dfs|tte)([ _.-].*)?"
)
_EVENT_NAME = re.compile(
    r"(?i)((os|pfs|dfs|vital|death|event)[ _.-])?(event|status|fustat|cens(or(ed|ing)?)?|dead"
    r"|death|died|deceased|fail(ed|ure)|relapse|arrest|churn(ed)?)([ _.-](flag|observed))?"
)
_HAPPENED = {"1", "true", "yes", "dead", "died", "deceased", "event", "failed"}
_CENSORED = {"0", "false", "no", "alive", "living", "censored"}
# With fewer labels a column is an ordinary category. Numbers need more, since years of school and
# people in a household are counts.
_FEWEST_LABELS, _FEWEST_COUNTS = 10, 25
_COUNT_NAME = re.compile(r"(?i)school|household")


def find_cluster(source: Source, candidates: Iterable[Column]) -> Column | None:
    """A column of many repeated labels whose name says that they mark subjects or the like."""
    found = []
    for column in candidates:
        is_unit = bool(_CLUSTER_NAME.fullmatch(column.name))
        is_key = column.nature == "identifier" and column.name.lower().endswith("id")
        if column.kind == "empty" or not (is_unit or is_key):
            continue
        cells, numbers = _first_cells(source, column), column.kind == "number"
        fewest = (
            _FEWEST_COUNTS if numbers and _COUNT_NAME.fullmatch(column.name) else _FEWEST_LABELS
        )
        if fewest <= cells.nunique() <= 0.9 * len(cells) and not (numbers and (cells % 1).any()):
            found.append((not is_unit, cells.nunique(), column))
    # Of pupils within schools, the schools: they hold the dependence of both.
    return min(found, key=lambda each: each[:2])[2] if found else None


def refuse_unnamed_event(source: Source, response: Column, candidates: Iterable[Column]) -> None:
    """Stop at a follow-up time that stands beside what looks like its event flag."""
    if response.kind != "number" or not _TIME_NAME.fullmatch(response.name):
        return
    for column in candidates:
        if column.kind != "empty" and _EVENT_NAME.fullmatch(column.name):
            values = _values(_first_cells(source, column))
            if 2 <= len(values) <= 4 and (_first_cells(source, response) >= 0).all():
                raise InputError(
                    f"{response.name!r} looks like a follow-up time, and {column.name!r} "
                    f"({listing(values)}) like its event flag. Say which value is the event with "
                    f"--event {column.name}=VALUE, or pass --event none if no time is censored."
                )


def events(cells: "pd.Series[Any]", wanted: str | None) -> Array:
    """Which rows had the event: those with a wanted value, or with the plain word for it."""
    codes, distinct = pd.factorize(cells)
    seen = pd.Index([folded(spelling(value)) for value in distinct])
    if wanted is None:
        # A column named "censored" holds the opposite of the usual flag, or perhaps does not.
        if not set(seen) <= _HAPPENED | _CENSORED or re.search("(?i)cens", str(cells.name)):
            raise InputError(
                f"Column {cells.name!r} holds {listing(_values(cells))}. Say which is the event "
                f"with --event {cells.name}=VALUE."
            )
        return seen.isin(_HAPPENED)[codes]
    marks = [folded(spelling(value)) for value in wanted.split(",")]
    for mark in set(marks) - set(seen):
        raise InputError(
            f"Column {cells.name!r} has no value {mark!r}. It holds {listing(_values(cells))}."
        )
    return seen.isin(marks)[codes]


def _first_cells(source: Source, column: Column) -> "pd.Series[Any]":
    return source.parts[0].read([column])[column.name].dropna()


def _values(cells: "pd.Series[Any]") -> list[str]:
    return sorted(map(spelling, cells.unique()))
