"""The analysis of a table whose rows are periods in time order."""

from dataclasses import asdict, dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from suffice.app.json_output import to_json
from suffice.app.result import Result
from suffice.app.summaries import MOST_ROWS
from suffice.app.wording.phrases import counted
from suffice.core.errors import InputError, listing
from suffice.core.summary import Summary
from suffice.workflow.data import Data
from suffice.workflow.weights import largest

_BACKTEST_REFITS = 8


def fit_forecaster(data: Data, forecaster: Any) -> pd.DataFrame:
    """Fit to the history, and return its panel."""
    account = data.account
    outcome = data.outcome
    if (
        outcome.design.keys() - {"clusters"}
        or account.cluster
        or account.event
        or outcome.responses.shape[1] > 1
    ):
        raise InputError(
            "A forecaster takes one response, with no weights, clusters, events or adjusting "
            "variables."
        )
    if extra := listing(account.categories):
        raise InputError(f"A forecaster takes only numeric series. Use --exclude for {extra}.")
    if account.n_dropped:
        raise InputError(
            f"{account.response!r} is missing in {account.n_dropped:,} rows, but a forecaster "
            "needs every period. Fill them in, or drop a run at either end with --drop-rows."
        )
    panel = data.take(np.arange(account.n_rows))
    forecaster.fit(panel, data.y)
    return panel


@dataclass(repr=False, kw_only=True)
class Forecast(Result):
    """A fitted forecaster, judged by a backtest on the later half of the history."""

    forecaster: Any
    panel: pd.DataFrame
    y: "pd.Series[Any]"

    @property
    def model(self) -> Any:
        return self.forecaster

    @cached_property
    def backtest(self) -> pd.DataFrame:
        """Each later period's forecast, made from what was known before it."""
        every = max(len(self.y) // (2 * _BACKTEST_REFITS), 1)
        return self.forecaster.backtest(self.panel, self.y, refit_every=every)

    @property
    def gain(self) -> float:
        """How much of the past mean's squared error the forecasts remove."""
        errors = self.backtest[["forecast", "past_mean"]].sub(self.backtest["actual"], axis=0)
        ours, benchmark = (errors**2).mean()
        return float(1 - ours / benchmark) if benchmark else 0.0

    def summary(self) -> Summary:
        own, model = self.forecaster.summary(), self.forecaster
        tables = {}
        for number, raw in enumerate(model.components_, start=1):
            table = pd.DataFrame({"raw": raw, "standardised": raw * self.panel.std(ddof=0)})
            tables[f"Largest weights in component {number}"] = largest(table, MOST_ROWS // 4)
        title = (
            f"{self.account.response} is forecast {counted(model.horizon, 'period')} ahead from "
            f"{counted(model.dimension_, 'combination')} of {model.n_features_in_:,} series."
        )
        return Summary(title, self.account.facts() | own.facts, tables | own.tables, self.notes)

    def details(self) -> list[str]:
        verdict = (
            f"had {self.gain:.0%} less squared error" if self.gain >= 0.01 else "did no better"
        )
        return [
            f"In a backtest on the last {len(self.backtest):,} periods, the forecasts {verdict} "
            "than the mean of the past."
        ]

    def as_json(self) -> str:
        model = self.forecaster
        found = {
            "dimension": model.dimension_,
            "variables": list(self.panel),
            "components": model.components_,
            "mean": model.mean_,
            "horizon": model.horizon,
            "backtest_gain": self.gain,
            "warnings": self.notes,
        }
        return to_json({"method": "forecaster"} | asdict(self.account) | found)

    def _page(self) -> str:
        from suffice.app.report.forecast import forecast_page

        return forecast_page(
            self.account, self.summary(), self.forecaster, self.seed, self.details(), self.backtest
        )
