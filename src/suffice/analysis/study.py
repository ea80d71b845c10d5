"""`analyze`: read, fit and assess in one call."""

import re
import warnings
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.exceptions import ConvergenceWarning

from suffice.analysis import scoring
from suffice.analysis.data import Account, Data, open_data
from suffice.analysis.fitting import Fit, fit_reduction, make_estimator
from suffice.analysis.uncertainty import assess_modestly
from suffice.core.errors import NoDependenceWarning, SufficeWarning, warn
from suffice.core.parameters import is_auto
from suffice.core.typing import Components
from suffice.inference.overview import Assessment
from suffice.io.models import save
from suffice.io.options import Format
from suffice.io.output import check_outputs, writing
from suffice.io.source import PathName
from suffice.methods.summary import Summary
from suffice.plot.variables import weight_tables
from suffice.workflow.compare import compare
from suffice.workflow.predict import SufficientClassifier, SufficientRegressor

COMPARED_ROWS = 5000


def analyze(
    data: PathName | pd.DataFrame,
    response: str,
    *,
    method: Any = "auto",
    n_components: Components = "auto",
    parameters: dict[str, Any] | None = None,
    impute: bool = False,
    scheduler: str | None = None,
    random_state: int = 0,
    **options: Any,
) -> "Analysis":
    """Do what ``suffice fit`` does: read a table, reduce it, and say how sure the result is.

    Parameters
    ----------
    data : path or DataFrame
        A file or a folder of files, of any size.
    response : str
        The column to explain.
    method : str or estimator
        A key such as "psvm" or "sir", or an unfitted reduction.
    n_components : int or "auto"
    parameters : dict, optional
        Set on the estimator, such as ``{"cost": 10}``.
    impute : bool
        Fill in missing predictors instead of dropping their rows.
    scheduler : str, optional
        The address of a running Dask cluster whose workers see the same files.
    random_state : int
    **options
        Those of `read_table`.

    Returns
    -------
    Analysis

    Examples
    --------
    >>> from sklearn.datasets import load_wine
    >>> analysis = analyze(load_wine(as_frame=True).frame, "target", categories="target")
    >>> analysis.reduction.dimension_
    2
    """
    template = make_estimator(method, n_components, random_state, parameters or {})
    key = method if isinstance(method, str) else type(method).__name__
    with open_data(data, response, impute, scheduler, options) as usable:
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("ignore")
            warnings.simplefilter("always", SufficeWarning)
            warnings.simplefilter("always", ConvergenceWarning)
            fit, fitted_to = fit_reduction(usable, key, template, random_state)
        raised = {_with_file_rows(str(each.message), usable, fit): each.category for each in caught}
        found = NoDependenceWarning not in raised.values()
        assessment = assess_modestly(fit, fitted_to, random_state) if found else Assessment()
    for message, category in raised.items():
        warn(message, category)
    source = None if isinstance(data, pd.DataFrame) else Path(data).absolute()
    notes = [*raised, *assessment.notes, *_doubts_about_codes(fit)]
    return Analysis(usable.account, fit, found, assessment, notes, random_state, source)


@dataclass(repr=False)
class Analysis:
    """The result of `analyze`. It prints as the command does.

    Attributes
    ----------
    account : Account
        The rows and columns that were used, and why others were not.
    found_dependence : bool
    notes : list of str
        Warnings, each with its remedy.
    """

    account: Account
    fit: Fit
    found_dependence: bool
    assessment: Assessment
    notes: list[str]
    seed: int
    source: Path | None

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
    def dimension_was_given(self) -> bool:
        """Whether the number of components was asked for rather than estimated."""
        settings = self.fit.template.get_params()
        return not all(is_auto(v) for name, v in settings.items() if name.endswith("n_components"))

    @property
    def has_quadratic_component(self) -> bool:
        """Whether the last component is the elliptical model's distance from the centre."""
        return hasattr(self.reduction, "scatter_") and self.reduction.n_components_ > len(
            self.weights
        )

    @cached_property
    def weights(self) -> list[pd.DataFrame]:
        """For each linear component: raw and standardised weights, and the latter's interval."""
        return weight_tables(self.reduction, self.intervals)

    @cached_property
    def model(self) -> Any:
        """The reduction with its predictor: a SufficientRegressor or a SufficientClassifier."""
        fit, sample, y = self.fit, self.fit.sample, self.fit.sample.y
        kind = SufficientClassifier if fit.has_classes else SufficientRegressor
        if fit.has_classes and y.dtype == float:
            y = y.astype(int)
        model = kind(fit.template, random_state=self.seed)
        if fit.is_whole:
            return model.fit(sample.X, y, sample.weights)
        return model.fit_link(fit.encoder, fit.reduction, sample.X, y, sample.weights)

    @cached_property
    def comparison(self) -> pd.DataFrame:
        """Cross-validated scores of the method and of linear models, on up to 5,000 rows."""
        sample = self.fit.sample.at_most(COMPARED_ROWS, self.seed)
        table = compare(
            sample.X,
            sample.y,
            {self.fit.method: self.fit.template},
            cv=min(5, len(sample.y) // 2),
            task="classification" if self.fit.has_classes else "regression",
            random_state=self.seed,
        )
        table.attrs["rows"] = len(sample.y)
        return table

    def summary(self) -> Summary:
        """The finding, the data used, the weights, the tests and the notes."""
        from suffice.analysis.display import summarise

        return summarise(self)

    def report(self, path: PathName) -> None:
        """Write one self-contained HTML page."""
        from suffice.analysis.report import render

        check_outputs([Path(path)], [self.source])
        page = render(self)
        with writing(path) as file:
            file.write(page.encode())

    def save(self, path: PathName) -> None:
        """Save the reduction with its predictor, for `load` and ``suffice predict``."""
        check_outputs([Path(path)], [self.source])
        save(self.model, path)

    def predict(self, data: PathName | pd.DataFrame, **options: Any) -> pd.DataFrame:
        """What ``suffice predict`` writes for another table; the prediction is the last column."""
        return self._score(scoring.predictor(self.model), data, options)

    def transform(self, data: PathName | pd.DataFrame, **options: Any) -> pd.DataFrame:
        """What ``suffice transform`` writes for another table: the reduced variables."""
        return self._score(scoring.reducer(self.model), data, options)

    def _score(self, scorer: scoring.Scorer, data: Any, options: dict[str, Any]) -> pd.DataFrame:
        parts = scoring.score_table(
            self.model, scorer, data, Format(**options), impute=self.account.imputes
        )
        results = pd.concat(parts, ignore_index=True)
        return results.set_axis(data.index) if isinstance(data, pd.DataFrame) else results

    def __repr__(self) -> str:
        return repr(self.summary())

    def _repr_html_(self) -> str:
        return self.summary()._repr_html_()


def _with_file_rows(message: str, data: Data, fit: Fit) -> str:
    """Estimators count the rows that they were given from 0; the user knows the file's numbers."""
    known = fit.sample.positions if fit.is_whole else range(len(data.y))

    def place(match: re.Match[str]) -> str:
        at = int(match[1])
        return data.locate(np.array([known[at]]))[0] if at < len(known) else match[0]

    return re.sub(r"\brow (\d+)\b", place, message)


def _doubts_about_codes(fit: Fit) -> list[str]:
    y = fit.sample.y
    if fit.has_classes or y.nunique() > 5 or (y != y.round()).any():
        return []
    return [
        f"{y.name} has only {y.nunique()} values, and was taken for a number. If they are "
        "classes, say so with --categories."
    ]
