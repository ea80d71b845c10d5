"""`analyze`: read, fit and assess in one call."""

from dataclasses import dataclass
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import Any

import pandas as pd

from suffice.app import json_output, summaries, wording
from suffice.app.findings import Findings
from suffice.app.forecast import Forecast, fit_forecaster
from suffice.app.result import Result
from suffice.core.notes import NO_DEPENDENCE, issue
from suffice.core.summary import Summary
from suffice.core.typing import Components
from suffice.inference.overview import Assessment
from suffice.io.tables.roles import ResponseNames
from suffice.io.tables.source import PathName
from suffice.methods.estimator import Reduction
from suffice.prediction.forecasting.forecaster import SufficientForecaster
from suffice.selection.cross_validation import N_FOLDS
from suffice.workflow.compare import score_methods
from suffice.workflow.data import open_data
from suffice.workflow.fitting import TableFit, fit_predictor, fit_table, make_estimator
from suffice.workflow.notes import doubts_about_data, with_file_rows
from suffice.workflow.scoring import remember_table
from suffice.workflow.uncertainty import assess_modestly
from suffice.workflow.weights import weight_tables

COMPARED_ROWS = 5000


def analyze(
    data: PathName | pd.DataFrame,
    response: ResponseNames,
    *,
    method: Any = "auto",
    n_components: Components = "auto",
    parameters: dict[str, Any] | None = None,
    impute: bool | None = None,
    n_resamples: int | None = None,
    scheduler: str | None = None,
    random_state: int = 0,
    **options: Any,
) -> "Analysis | Forecast":
    """Do what ``suffice fit`` does: read a table, reduce it, and say how sure the result is.

    Parameters
    ----------
    data : path or DataFrame
        A file or a folder of files, of any size.
    response : str or list of str
        The column to explain, or several.
    method : str or estimator
        A key such as "psvm" or "sir", or an unfitted reduction.
    n_components : int or "auto"
    parameters : dict, optional
        Set on the estimator, such as ``{"cost": 10}``.
    impute : bool, optional
        Fill in missing predictors instead of dropping their rows. By default they are filled in
        only if over half of the rows would be dropped.
    n_resamples : int, optional
        The size of a bootstrap. By default up to 200, and none where refits would be slow.
    scheduler : str, optional
        The address of a running Dask cluster whose workers see the same files.
    random_state : int
    **options
        Those of `read_table`.

    Returns
    -------
    Analysis
        It prints as the command does, and has ``report``, ``save``, ``predict`` and ``transform``.
        ``method="forecaster"`` gives a `Forecast`, which has the same.

    Examples
    --------
    >>> from sklearn.datasets import load_wine
    >>> analysis = analyze(load_wine(as_frame=True).frame, "target", categories="target")
    >>> analysis.reduction.dimension_
    2
    """
    template = make_estimator(method, n_components, random_state, parameters or {})
    result = analyze_table(
        data, response, template, impute, n_resamples, scheduler, random_state, options
    )
    if isinstance(result, Analysis):
        issue(result.records[: len(result.reduction.result_.notes)])
    return result


def analyze_table(
    table: PathName | pd.DataFrame,
    response: ResponseNames,
    estimator: Any,
    impute: bool | None,
    n_resamples: int | None,
    scheduler: str | None,
    seed: int,
    options: dict[str, Any],
) -> "Analysis | Forecast":
    """Read, fit and assess. The fit's own notes come first among the result's."""
    source = Path(table).absolute() if isinstance(table, str | PathLike) else None
    forecasts = isinstance(estimator, SufficientForecaster)
    gaps = isinstance(estimator, Reduction) and estimator.traits.response_gaps
    with open_data(table, response, forecasts or impute, scheduler, options, gaps) as data:
        shared: dict[str, Any] = {"account": data.account, "seed": seed, "source": source}
        shared["table"] = data.table
        if forecasts:
            panel = fit_forecaster(data, estimator)
            remember_table(estimator, panel, data.table)
            notes = list(estimator.estimator_.result_.notes)
            return Forecast(forecaster=estimator, panel=panel, y=data.y, records=notes, **shared)
        fit, estimation = fit_table(data, estimator, seed)
        notes = [with_file_rows(note, data) for note in estimation.fit.notes]
        found = all(note.kind != NO_DEPENDENCE for note in notes)
        assessment = assess_modestly(estimation, n_resamples, seed) if found else Assessment()
    notes += [*assessment.notes, *doubts_about_data(data, fit.has_classes)]
    return Analysis(fit=fit, found_dependence=found, assessment=assessment, records=notes, **shared)


@dataclass(repr=False, kw_only=True)
class Analysis(Result):
    """A reduction of a table, with how sure it is. It prints as the command does."""

    fit: TableFit
    found_dependence: bool
    assessment: Assessment

    @property
    def reduction(self) -> Any:
        """The fitted reduction, whose input is the encoded columns."""
        return self.fit.reduction

    @property
    def intervals(self) -> pd.DataFrame | None:
        """95% intervals for the weights; None where they do not apply, and a note says why."""
        return self.assessment.intervals

    @property
    def variable_tests(self) -> pd.DataFrame | None:
        """A test for each variable, a categorical one counting once; or None, as for intervals."""
        return self.assessment.tests

    @property
    def weights(self) -> list[pd.DataFrame]:
        """For each linear component: raw and standardised weights, and the latter's interval."""
        return weight_tables(self.reduction, self.intervals)

    @property
    def profile(self) -> pd.DataFrame | None:
        """The `dimension_profile`, or None if there are too few rows to hold any out."""
        return self.findings.profile

    @cached_property
    def findings(self) -> Findings:
        """All that is worded, drawn and written as JSON. The predictor is fitted for it, once."""
        model, profile = fit_predictor(self.fit, self.seed)
        remember_table(model, self.fit.sample.X, self.table)
        return Findings(
            self.account,
            self.fit,
            self.found_dependence,
            self.assessment,
            model,
            profile,
            self.records,
            self.seed,
        )

    @property
    def model(self) -> Any:
        """The reduction with its predictor, such as a SufficientRegressor."""
        return self.findings.predictor

    @cached_property
    def comparison(self) -> pd.DataFrame:
        """The table of `compare` for this method, on up to 5,000 rows."""
        return self._compared({self.fit.method: self.fit.reduction})

    def summary(self) -> Summary:
        """The finding, the data used, the weights, the tests and the notes."""
        return summaries.summarise(self.findings)

    def details(self) -> list[str]:
        """What the components are, how sure that is, and which variables count."""
        return wording.details(self.findings)

    def cautions(self) -> list[str]:
        """Whatever undermines the finding."""
        return wording.cautions(self.findings)

    def as_json(self) -> str:
        """What ``suffice fit --json`` prints."""
        return json_output.as_json(self.findings)

    def _page(self) -> str:
        from suffice.app.report.reduction import reduction_page

        return reduction_page(self.findings, self._compared({}))

    def _compared(self, methods: dict[str, Any]) -> pd.DataFrame:
        sample = self.fit.sample.at_most(COMPARED_ROWS, self.seed)
        table, _ = score_methods(
            sample.X,
            sample.outcome.target,
            methods,
            cv=min(N_FOLDS, len(sample.y) // 2),
            design=sample.outcome.design,
            task="classification" if self.fit.has_classes else "regression",
            random_state=self.seed,
            brief=not methods,
        )
        table.attrs["rows"] = len(sample.y)
        return table
