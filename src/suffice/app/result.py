"""What can be done with any analysis: print it, report it, save it, and score new rows."""

import textwrap
from abc import ABC, abstractmethod
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from suffice.core.notes import Note
from suffice.core.summary import Summary
from suffice.data.training_table import TrainingTable
from suffice.io.models.archive import save
from suffice.io.output import check_outputs, writing
from suffice.io.tables.options import Format
from suffice.io.tables.source import PathName
from suffice.workflow import scoring
from suffice.workflow.data import Account

_WIDTH = 100


@dataclass(repr=False, kw_only=True)
class Result(ABC):
    """The result of `analyze`. It prints as the command does.

    Attributes
    ----------
    account : Account
        The rows and columns that were used, and why others were not.
    records : list of Note
        What ``notes`` puts into words.
    """

    account: Account
    records: list[Note]
    seed: int
    source: Path | None
    table: TrainingTable

    @property
    def notes(self) -> list[str]:
        """Warnings, each with its remedy."""
        return [note.text() for note in self.records]

    @property
    @abstractmethod
    def model(self) -> Any:
        """The fitted predictor."""

    @abstractmethod
    def summary(self) -> Summary:
        """The finding as a title, then facts, tables and notes."""

    @abstractmethod
    def details(self) -> list[str]:
        """What else was found, in plain sentences."""

    def cautions(self) -> list[str]:
        """The notes that undermine the finding, and so are shown beside it."""
        return []

    @abstractmethod
    def as_json(self) -> str:
        """What ``suffice fit --json`` prints."""

    @abstractmethod
    def _page(self) -> str:
        """The report's HTML."""

    def report(self, path: PathName) -> None:
        """Write one self-contained HTML page."""
        check_outputs([Path(path)], [self.source])
        page = self._page()
        with writing(path) as file:
            file.write(page.encode())

    def save(self, path: PathName) -> None:
        """Save the reduction with its predictor, for `load` and ``suffice predict``."""
        check_outputs([Path(path)], [self.source])
        save(self.model, path)

    def predict(
        self,
        data: PathName | pd.DataFrame,
        *,
        level: float = 0.95,
        times: Any = None,
        **options: Any,
    ) -> pd.DataFrame:
        """What ``suffice predict`` writes for another table; the prediction is the last column.

        The options are the command's: ``keep``, ``impute`` and those for reading a file.
        """
        return self._score(scoring.predictor(self.model, level, times), data, **options)

    def transform(self, data: PathName | pd.DataFrame, **options: Any) -> pd.DataFrame:
        """What ``suffice transform`` writes for another table: the reduced variables."""
        return self._score(scoring.reducer(self.model), data, **options)

    def _score(
        self,
        scorer: scoring.Scorer,
        data: Any,
        keep: list[str] | None = None,
        impute: bool | None = None,
        **options: Any,
    ) -> pd.DataFrame:
        fills = self.account.imputes if impute is None else impute
        parts = scoring.score_table(self.model, scorer, data, Format(**options), keep, fills)
        results = pd.concat(list(parts), ignore_index=True)
        return results.set_axis(data.index) if isinstance(data, pd.DataFrame) else results

    def __repr__(self) -> str:
        summary, cautions = self.summary(), self.cautions()
        summary.notes = [note for note in summary.notes if note not in cautions]
        title, rule, rest = repr(summary).split("\n", 2)
        sentences = [*(f"Caution: {caution}" for caution in cautions), *self.details()]
        lines = [textwrap.fill(each, _WIDTH, break_on_hyphens=False) for each in sentences]
        return "\n".join([title, rule[:_WIDTH], *lines, "", rest])

    def _repr_html_(self) -> str:
        return self.summary()._repr_html_()
