"""``suffice fit`` and ``suffice compare``."""

import warnings
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter, validators

from suffice.cli.options import (
    ColumnOptions,
    Example,
    FileOptions,
    choose_input,
    read_components,
    read_settings,
)
from suffice.cli.printing import in_command_terms, say
from suffice.io.output import check_outputs
from suffice.registry import ESTIMATORS

_KEYS = ", ".join(entry.key for entry in ESTIMATORS if entry.module != "workflow.predict")
_Seed = Annotated[int, Parameter(validator=validators.Number(gte=0, lt=2**32))]


def fit(
    file: Path | None = None,
    /,
    *,
    response: str | None = None,
    example: Example | None = None,
    method: Annotated[str, Parameter(help=f"One of {_KEYS}.")] = "auto",
    components: str = "auto",
    settings: Annotated[list[str] | None, Parameter(name="--set")] = None,
    impute: bool = False,
    resamples: Annotated[int | None, Parameter(validator=validators.Number(gte=20))] = None,
    report: Path | None = None,
    save: Path | None = None,
    json: bool = False,
    seed: _Seed = 0,
    scheduler: str | None = None,
    roles: ColumnOptions | None = None,
    format: FileOptions | None = None,
) -> None:
    """Reduce a table: how many combinations matter, how sure that is, and which variables count.

    Parameters
    ----------
    file
        CSV, TSV, white-space text, xlsx, xls or Parquet, or a folder of such files.
    response
        The column to explain.
    example
        Use one of scikit-learn's real data sets instead of a file.
    components
        How many combinations to keep; auto estimates it.
    settings
        NAME=VALUE for a parameter of the method, such as cost=10 or family=ising. Repeatable.
    impute
        Fill in missing predictors instead of dropping their rows.
    resamples
        The size of a bootstrap. By default up to 200, and none where refits would be slow.
    report
        Write a self-contained HTML report here.
    save
        Save the reduction with its predictor here.
    json
        Print JSON instead of text.
    seed
        Seeds all sampling, so that a command repeats exactly.
    scheduler
        The address of a running Dask cluster whose workers see the same files.
    """
    check_outputs([report, save], [file])
    n_components, parameters = read_components(components), read_settings(settings)
    given = choose_input(file, example, response, roles, format)

    from suffice.analysis.study import analyze

    with warnings.catch_warnings(action="ignore"):  # they are the analysis's notes
        analysis = analyze(
            given.data,
            given.response,
            method=method,
            n_components=n_components,
            parameters=parameters,
            impute=impute,
            n_resamples=resamples,
            scheduler=scheduler,
            random_state=seed,
            **given.options,
        )
    analysis.notes = list(map(in_command_terms, analysis.notes))
    if save:
        analysis.save(save)
    if report:
        analysis.report(report)
    say(analysis.as_json() if json else repr(analysis))
    if not json and (save or report):
        say(f"\nWrote {' and '.join(str(path) for path in (save, report) if path)}")


def compare(
    file: Path | None = None,
    /,
    *,
    response: str | None = None,
    example: Example | None = None,
    methods: Annotated[
        list[str] | None,
        Parameter(
            name=("--methods", "--method"),
            consume_multiple=True,
            help="As for fit, joined by commas. By default auto,psvm,sir,dr.",
        ),
    ] = None,
    components: str = "auto",
    folds: int = 5,
    rows: Annotated[int, Parameter(validator=validators.Number(gte=10))] = 20_000,
    impute: bool = False,
    json: bool = False,
    seed: _Seed = 0,
    scheduler: str | None = None,
    roles: ColumnOptions | None = None,
    format: FileOptions | None = None,
) -> None:
    """Score methods on rows that they were not fitted to, beside OLS, PCR, ridge and PLS.

    Parameters
    ----------
    file
        CSV, TSV, white-space text, xlsx, xls or Parquet, or a folder of such files.
    response
        The column to explain.
    example
        Use one of scikit-learn's real data sets instead of a file.
    components
        How many combinations to keep; auto estimates it in each fold.
    folds
        The number of folds. Every step is refitted in each.
    rows
        A larger table is sampled down to this many rows.
    impute
        Fill in missing predictors instead of dropping their rows.
    json
        Print JSON instead of text.
    seed
        Seeds the folds and all sampling, so that a command repeats exactly.
    scheduler
        The address of a running Dask cluster whose workers see the same files.
    """
    n_components = read_components(components)
    given = choose_input(file, example, response, roles, format)
    keys = [key.strip() for item in methods or ["auto,psvm,sir,dr"] for key in item.split(",")]

    from suffice.analysis.comparing import compare_on_table
    from suffice.analysis.data import open_data

    with open_data(given.data, given.response, impute, scheduler, given.options) as data:
        comparison = compare_on_table(data, keys, n_components, folds, rows, seed)
    say(comparison.as_json() if json else repr(comparison.summary()))
