"""Cross-validated scores on real data, read from a folder outside the repository."""

from typing import NamedTuple

import pandas as pd
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor

import suffice


class DataSet(NamedTuple):
    name: str
    response: str
    dimension: int = 2
    dropped: tuple[str, ...] = ()
    classes: bool = False

    def read(self, folder):
        separator = ";" if self.name.startswith("wine") else ","
        # Repeated rows would sit on both sides of a split.
        table = pd.read_csv(folder / f"{self.name}.csv", sep=separator).drop_duplicates()
        return table.drop(columns=[self.response, *self.dropped]), table[self.response]


DATA_SETS = [
    DataSet("slump", "flow", dropped=("slump", "strength")),
    DataSet("ais", "LBM", dropped=("Bfat", "Label", "Sport")),
    DataSet("auto_mpg", "mpg", dropped=("name",)),
    DataSet("concrete", "strength"),
    DataSet("winequality-red", "quality"),
    DataSet("abalone", "rings"),
    DataSet("tecator", "fat", dropped=("water", "protein")),
    DataSet("gasoline", "octane"),
    DataSet("sonar", "Class", 1, classes=True),
    DataSet("ionosphere", "Class", 1, classes=True),
    DataSet("housevotes84", "party", 1, classes=True),
    DataSet("pendigits_069", "digit", dropped=("split",), classes=True),
]


def real_scores(data, folder):
    """One row of the table: each method at the set's dimension, then AutoReduction at its own."""
    X, y = data.read(folder)
    d = data.dimension
    boosting = HistGradientBoostingClassifier if data.classes else HistGradientBoostingRegressor
    methods = {
        "Auto": suffice.AutoReduction(d),
        "MAVE": suffice.MinimumAverageVariance(d, subspace="mean"),
        "Auto, own d": suffice.AutoReduction(),
        "Boosting": boosting(random_state=0),
    }
    task = "classification" if data.classes else "regression"
    table = suffice.compare(X, y, methods, n_components=d, task=task)
    columns = ["Auto", "MAVE", "PLS", "PCR", "LDA", "Auto, own d"]
    return {
        "Data": data.name,
        "n x p": f"{len(X)} x {X.shape[1]}",
        "d": d,
        **table["score"].reindex(columns),
        "Its d": f"{table.loc['Auto, own d', 'dimension']:.1f}",
        "Boosting": table.loc["Boosting", "score"],
        "SE": table.loc["Auto", "std_error"],
    }
