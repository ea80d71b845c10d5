"""All that a table says of its rows besides the predictors."""

from dataclasses import dataclass, field, replace
from typing import Any, cast

import numpy as np
import pandas as pd

from suffice.core.typing import Array
from suffice.data.censoring import censored_times
from suffice.data.design import Design
from suffice.data.sampling import subsample
from suffice.data.slicing import MAX_CODES
from suffice.io.tables.roles import Selection
from suffice.io.tables.study_columns import events


@dataclass(frozen=True)
class Outcome:
    """The responses, whether each time is that of the event, and the keywords for ``fit``."""

    responses: pd.DataFrame
    event: Array | None = None
    design: Design = field(default_factory=Design)

    @classmethod
    def of(cls, table: pd.DataFrame, selection: Selection) -> "Outcome":
        """From the columns that have these roles."""
        design = Design()
        if selection.weights is not None:
            weights = table[selection.weights.name].to_numpy()
            design["frequency_weight" if selection.counts_rows else "sample_weight"] = weights
        if selection.cluster:
            groups = table.groupby([column.name for column in selection.cluster], observed=True)
            codes = groups.ngroup().fillna(-1).to_numpy(int)
            # A row with no label stands alone.
            design["clusters"] = np.where(codes < 0, codes.max() + np.cumsum(codes < 0), codes)
        elif selection.independent:
            design["clusters"] = False
        if selection.adjust:
            design["adjust"] = table[[column.name for column in selection.adjust]]
        event = None
        if selection.event is not None:
            event = events(table[selection.event.name], selection.event_values)
        return cls(table[[column.name for column in selection.responses]], event, design)

    def __len__(self) -> int:
        return len(self.responses)

    @property
    def y(self) -> "pd.Series[Any]":
        """The response, or the first of several."""
        return self.responses.iloc[:, 0]

    @property
    def target(self) -> Any:
        """y as ``fit`` takes it."""
        if self.event is not None:
            return censored_times(self.event, self.y)
        return self.y if self.responses.shape[1] == 1 else self.responses

    @property
    def weights(self) -> Array | None:
        """The weights, of either kind."""
        return self.design.get("sample_weight", self.design.get("frequency_weight"))

    def with_clusters(self, clusters: Array) -> "Outcome":
        """The outcome with the clusters that a fit has found."""
        return replace(self, design=self.design | Design(clusters=clusters))

    def take(self, rows: Array) -> "Outcome":
        """The rows at these positions."""
        design = {name: _take(column, rows) for name, column in self.design.items()}
        return Outcome(_take(self.responses, rows), _take(self.event, rows), cast(Design, design))

    def sample(self, most: int, seed: int) -> Array:
        """Increasing positions of about ``most`` rows, in whole clusters and with every class."""
        y, clusters = self.y, self.design.get("clusters", False)
        options: dict[str, Any] = {"clusters": None if clusters is False else clusters}
        rows = subsample(len(y), most, rng=np.random.default_rng(seed), **options)
        if len(y) <= most or (y.dtype != "category" and y.iloc[rows].nunique() > MAX_CODES):
            return rows
        codes, classes = pd.factorize(y, use_na_sentinel=False)
        options |= {"strata": codes, "least": int(np.clip(most // len(classes), 2, 20))}
        return subsample(len(y), most, rng=np.random.default_rng(seed), **options)


def _take(column: Any, rows: Array) -> Any:
    if isinstance(column, pd.DataFrame):
        return column.iloc[rows].reset_index(drop=True)
    return column[rows] if isinstance(column, np.ndarray) else column
