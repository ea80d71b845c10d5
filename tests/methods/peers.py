"""Inputs with the values that R's dr and ldr give for them."""

import json

import pandas as pd
import pytest

both_data_sets = pytest.mark.parametrize("name", ["sim300x6", "ais"])


def load(request, package, name):
    """X, the whole table and the package's cases. The real data set is not in the repository."""
    if name == "ais":
        folder = request.getfixturevalue("shared") / "reference" / "peers"
    else:
        folder = request.getfixturevalue("reference") / "peers"
    expected = json.loads((folder / f"{package}_{name}.json").read_text())
    table = pd.read_csv(folder / f"{name}.csv")
    return table[expected["predictors"]], table, expected["cases"]
