"""``suffice transform`` and ``suffice predict``."""

import sys
from contextlib import nullcontext
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any

from cyclopts import Parameter

from suffice.app.cli.options import TABLE, FileOptions, Scheduler
from suffice.io.output import check_outputs, write_csv, writing
from suffice.io.tables.options import Format

_Model = Annotated[
    Path, Parameter(help="A file from suffice fit --save, or from suffice.save in Python.")
]


@Parameter(name="*")
@dataclass(frozen=True, kw_only=True)
class _Scoring:
    """The options of both commands.

    Parameters
    ----------
    output
        Write the CSV here instead of to standard output.
    keep
        Columns to copy to the front of the output, such as an identifier.
    impute
        Fill in missing predictors instead of leaving their rows empty.
    """

    output: Annotated[Path | None, Parameter(name=("--output", "-o"))] = None
    keep: list[str] | None = None
    impute: bool = False
    scheduler: Scheduler = None
    format: FileOptions = field(default_factory=Format)


def transform(
    model: _Model,
    file: Annotated[Path, TABLE],
    /,
    *,
    scoring: _Scoring | None = None,
) -> None:
    """Write the reduced variables of each row as CSV, matching columns by name."""
    from suffice.workflow.scoring import reducer

    _score(reducer, model, file, scoring or _Scoring())


def predict(
    model: _Model,
    file: Annotated[Path, TABLE],
    /,
    *,
    level: float = 0.95,
    times: list[str] | None = None,
    scoring: _Scoring | None = None,
) -> None:
    """Write an interval, class probabilities or survival for each row as CSV, then the prediction.

    Parameters
    ----------
    level
        The probability that a row's interval holds its response.
    times
        For censored times: give the chance of lasting past each of these, such as 365,730.
    """
    from suffice.workflow.scoring import predictor

    named = None if times is None else ",".join(times).split(",")
    _score(lambda m: predictor(m, level, named), model, file, scoring or _Scoring())


def _score(make_scorer: Any, path: Path, file: Path, options: _Scoring) -> None:
    from suffice.io.models.archive import load
    from suffice.workflow.scoring import score_table

    check_outputs([options.output], [path, file])
    model = load(path)
    parts = score_table(
        model,
        make_scorer(model),
        file,
        options.format,
        options.keep,
        options.impute,
        options.scheduler,
    )
    with writing(options.output) if options.output else nullcontext(sys.stdout.buffer) as output:
        write_csv(parts, output)
