"""Large tables, made small by shrinking the sizes at which the command starts to stream."""

import json
import os
import tracemalloc

import numpy as np
import pandas as pd
import pytest

import suffice
from suffice.io.tables import cells, source
from suffice.workflow import fitting, stores

OPTIONS = "--response y --components 2 --json --method"


def write_large():
    """Sorted by the response, far from 0, with gaps, and with a site seen only at the end."""
    rng = np.random.default_rng(0)
    X, y = suffice.datasets.make_model("II", 4000, 4, random_state=0)
    frame = (
        pd.DataFrame(X + 1e6)
        .add_prefix("x")
        .assign(site=rng.choice(["a", "b"], 4000, p=[0.7, 0.3]), y=y)
    )
    frame = frame.sort_values("y", ignore_index=True)
    frame.loc[3990:, "site"], frame.loc[::50, "x2"] = "late", np.nan
    frame.to_csv("data.csv", index=False)
    frame.to_parquet("data.parquet", row_group_size=700)
    os.mkdir("folder")
    for at, rows in enumerate((frame[:5], frame[5:5], frame[5:2500], frame[2500:])):
        rows.to_csv(f"folder/{at}.csv", index=False)
    return frame


def stream(monkeypatch):
    monkeypatch.setattr(cells, "PART_BYTES", 100_000)
    monkeypatch.setattr(stores, "MEMORY_BYTES", 50_000)
    monkeypatch.setattr(fitting, "SAMPLE_ROWS", 300)


def in_memory(method):
    return suffice.analyze("data.csv", "y", method=method, n_components=2, n_resamples=20)


def assert_same_json(streamed, whole):
    streamed = json.loads(streamed.out)
    for key in ("n_rows", "n_dropped", "gaps"):
        assert streamed[key] == vars(whole.account)[key]
    assert streamed["variables"] == list(whole.reduction.terms_)
    np.testing.assert_allclose(streamed["components"], whole.reduction.components_, atol=1e-6)


@pytest.mark.parametrize(
    ("path", "method"), [("data.csv", "psvm"), ("data.parquet", "sir"), ("folder", "contour")]
)
def test_a_stream_gives_the_result_in_memory(run, monkeypatch, path, method):
    large = write_large()
    whole = in_memory(method)
    with monkeypatch.context() as patch:
        stream(patch)
        assert_same_json(run(f"fit {path} {OPTIONS} {method} --save streamed"), whole)
        run(f"predict streamed {path} --output streamed.csv")
    run("predict streamed data.csv --output whole.csv")
    pd.testing.assert_frame_equal(pd.read_csv("streamed.csv"), pd.read_csv("whole.csv"))
    complete = large.dropna()
    assert suffice.load("streamed").score(complete.drop(columns="y"), complete["y"]) > 0.6


def test_memory_is_a_fraction_of_the_table(run, monkeypatch):
    X, y = suffice.datasets.make_model("I", 60_000, 40, random_state=0)
    pd.DataFrame(X).add_prefix("x").assign(y=y).to_parquet("data.parquet", row_group_size=1500)
    stream(monkeypatch)
    monkeypatch.setattr(cells, "PART_BYTES", 400_000)
    monkeypatch.setattr("suffice.inference.residual.samples._ROWS", 300)
    line = "fit data.parquet --response y --method sir --components 1 --save model"
    run(line)  # so that imports are not counted
    monkeypatch.setattr(source, "_MAX_THREADS", 2)
    for command in (line, "predict model data.parquet --output out.csv"):
        tracemalloc.start()
        run(command)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        assert peak < 0.5 * X.nbytes
