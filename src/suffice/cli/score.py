"""``suffice transform`` and ``suffice predict``."""

import sys
from collections.abc import Iterable, Iterator
from contextlib import nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from cyclopts import Parameter

from suffice.cli.options import FileOptions
from suffice.core.errors import warn
from suffice.io.options import Format
from suffice.io.output import check_outputs, write_csv, writing

if TYPE_CHECKING:
    import pandas as pd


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
    scheduler
        The address of a running Dask cluster whose workers see the same files.
    """

    output: Annotated[Path | None, Parameter(name=("--output", "-o"))] = None
    keep: list[str] | None = None
    impute: bool = False
    scheduler: str | None = None


def transform(
    model: Path,
    file: Path,
    /,
    *,
    scoring: _Scoring | None = None,
    format: FileOptions | None = None,
) -> None:
    """Write the reduced variables of each row as CSV, matching columns by name.

    Parameters
    ----------
    model
        A file from suffice fit --save, or from suffice.save in Python.
    file
        CSV, TSV, white-space text, xlsx, xls or Parquet, or a folder of such files.
    """
    from suffice.analysis.scoring import reducer

    _score(reducer, model, file, scoring or _Scoring(), format or Format())


def predict(
    model: Path,
    file: Path,
    /,
    *,
    level: float = 0.95,
    scoring: _Scoring | None = None,
    format: FileOptions | None = None,
) -> None:
    """Write an interval or class probabilities for each row as CSV, then the prediction.

    Parameters
    ----------
    model
        A file from suffice fit --save, or from suffice.save in Python.
    file
        CSV, TSV, white-space text, xlsx, xls or Parquet, or a folder of such files.
    level
        The probability that a row's interval holds its response.
    """
    from suffice.analysis.scoring import predictor

    _score(lambda m: predictor(m, level), model, file, scoring or _Scoring(), format or Format())


def _score(make_scorer: Any, path: Path, file: Path, options: _Scoring, format: Format) -> None:
    from suffice.analysis.scoring import score_table
    from suffice.io.models import load

    check_outputs([options.output], [path, file])
    model = load(path)
    parts = score_table(
        model, make_scorer(model), file, format, options.keep, options.impute, options.scheduler
    )
    with writing(options.output) if options.output else nullcontext(sys.stdout.buffer) as output:
        write_csv(_counting_empty_rows(parts), output)


def _counting_empty_rows(parts: Iterable["pd.DataFrame"]) -> Iterator["pd.DataFrame"]:
    empty = total = 0
    for part in parts:
        empty, total = empty + int(part.iloc[:, -1].isna().sum()), total + len(part)
        yield part
    if empty:
        warn(
            f"{empty:,} of {total:,} rows have a missing predictor, and were left empty. "
            "--impute fills such cells in."
        )
