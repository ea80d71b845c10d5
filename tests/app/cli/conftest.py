import numpy as np
import pandas as pd
import pytest


@pytest.fixture
def table(tmp_path):
    """A mixed table, also written to data.csv. y depends on a + b and on the site."""
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.standard_normal((300, 3)), columns=["a", "b", "c"])
    frame["site"] = rng.choice(["north", "south", "None"], 300)
    frame["y"] = frame["a"] + frame["b"] + (frame["site"] == "south") + rng.normal(0, 0.3, 300)
    frame.insert(0, "code", [f"{k:04}-A" for k in range(300)])
    frame.to_csv(tmp_path / "data.csv", index=False)
    return frame
