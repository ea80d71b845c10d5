"""Which column is the response, which are predictors, and which are left out."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from suffice.core.errors import InputError
from suffice.io.tables.columns import Column
from suffice.io.tables.detection_limits import with_detection_limits
from suffice.io.tables.names import Names
from suffice.io.tables.options import MAX_LEVELS, Format, Roles
from suffice.io.tables.source import Source
from suffice.io.tables.study_columns import find_cluster, refuse_unnamed_event

# One name, or several as a list or joined by commas.
ResponseNames = str | Sequence[str]


@dataclass(frozen=True)
class Selection:
    """The columns to read. ``left_out`` gives the reason for each that was not asked away.

    ``counts_rows`` says that the weights are counts, ``independent`` that the user has ruled out
    clusters, ``guessed`` that the cluster was not asked for, and ``event_values`` which values of
    the flag are the event, if the user said.
    """

    predictors: list[Column]
    responses: list[Column]
    left_out: dict[str, str]
    adjust: Sequence[Column] = ()
    weights: Column | None = None
    cluster: Sequence[Column] = ()
    event: Column | None = None
    counts_rows: bool = False
    independent: bool = False
    guessed: bool = False
    event_values: str | None = None

    @property
    def columns(self) -> list[Column]:
        others = filter(None, (self.weights, self.event))
        return [*self.predictors, *self.adjust, *self.cluster, *others, *self.responses]

    @property
    def measurements(self) -> list[str]:
        """The names of the variables and responses that are numbers."""
        measured = (*self.predictors, *self.adjust, *self.responses)
        return [column.name for column in measured if column.kind == "number"]


def header_names(response: ResponseNames | None) -> list[str]:
    """The names by which to know the header."""
    return [response] if isinstance(response, str) else list(response or ())


def select(
    source: Source, response: ResponseNames | None, roles: Roles, format: Format, fits: bool = False
) -> Selection:
    """Give each column its role. With no response, identifiers and dates are kept.

    For a table that ``fits`` will be made to, a cluster and an event flag are looked for too.
    """
    names = Names(source.names, source.name)
    if isinstance(response, str) and names.get(response) is None:
        source.refuse_sideways(response)
    for mark in format.missing_marks:
        if own := re.fullmatch(r"(.+)=-?[\d.]+", mark):
            names.many(own[1])
    if roles.weights is not None and roles.counts is not None:
        raise InputError("Pass --weights or --counts, not both.")
    responses, adjust = names.many(response), names.many(roles.adjust)
    chosen, categories = names.many(roles.predictors), names.many(roles.categories)
    flag, values = roles.event, None
    if flag is not None and names.get(flag) is None and "=" in flag:
        flag, values = flag.rsplit("=", 1)
    weights, event = (
        None if _is_none(typed, names) else names.one(str(typed))
        for typed in (roles.weights or roles.counts, flag)
    )
    cluster = [] if _is_none(roles.cluster, names) else names.many(roles.cluster)
    assigned = [*responses, *adjust, *cluster, *filter(None, (weights, event))]
    _require_one_role(assigned, chosen, responses)

    columns = source.columns()
    for name in (*assigned, *chosen, *categories):
        if name not in columns or columns[name].kind == "empty":
            raise InputError(f"Column {name!r} of {source.name} has no values.")
    for name in categories:
        columns[name] = replace(columns[name], kind="label", nature="")
    named = {*assigned, *chosen}
    unassigned = [column for name, column in columns.items() if name not in named]
    if fits and roles.event is None and len(responses) == 1:
        refuse_unnamed_event(source, columns[responses[0]], unassigned)
    if fits and roles.cluster is None and roles.counts is None:
        found = find_cluster(source, (c for c in unassigned if c.name not in categories))
        cluster = [] if found is None else [found.name]

    taken = {*assigned, *names.many(roles.exclude), *cluster}
    free = [columns[name] for name in chosen or columns if name not in taken]
    left_out = {} if chosen else _left_out(free, bool(responses))
    predictors = [column for column in free if column.name not in left_out]
    if responses and not predictors:
        raise InputError(f"{source.name} has no predictors left. Name them with --predictors.")
    outcome = [replace(columns[name], dtype=np.float64) for name in responses]
    if len(outcome) > 1 and (event or any(column.kind == "label" for column in outcome)):
        raise InputError("Several responses must all be numbers, and none of them censored.")
    adjusting = [columns[name] for name in adjust]
    limited = with_detection_limits([*predictors, *outcome, *adjusting], source.parts)
    first, second = len(predictors), len(predictors) + len(outcome)
    return Selection(
        limited[:first],
        limited[first:second],
        left_out,
        limited[second:],
        None if weights is None else replace(columns[weights], kind="number", dtype=np.float64),
        [replace(columns[name], dtype=np.float64) for name in cluster],
        None if event is None else columns[event],
        counts_rows=roles.counts is not None,
        independent=roles.cluster is not None and not cluster,
        guessed=roles.cluster is None and bool(cluster),
        event_values=values,
    )


def check_levels(name: str, levels: pd.Index) -> None:
    """Refuse a column past the limit on categories."""
    if len(levels) > MAX_LEVELS:
        raise InputError(
            f"Column {name!r} has at least {len(levels):,} categories; the limit is "
            f"{MAX_LEVELS:,}. Group them, or leave the column out with --exclude. If it names "
            "subjects with several rows each, use --cluster."
        )


def _is_none(typed: str | None, names: Names) -> bool:
    return typed is None or (typed == "none" and names.get(typed) is None)


def _require_one_role(assigned: list[str], chosen: list[str], responses: list[str]) -> None:
    for name, count in Counter([*assigned, *set(chosen) & set(responses)]).most_common(1):
        if count > 1:
            role = "the response" if name in responses else "named twice"
            raise InputError(f"{name!r} is {role}, so it cannot have another role too.")


def _left_out(columns: list[Column], has_response: bool) -> dict[str, str]:
    """Why each of these is no predictor. With no response, only the useless ones go."""
    return {
        column.name: column.nature
        for column in columns
        if column.nature and (has_response or column.kind == "empty" or column.name == "(column 1)")
    }
