import warnings
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest

import suffice
from suffice.app.findings import significant
from suffice.data import slicing
from suffice.workflow.outcome import Outcome


def test_a_data_frame_is_analysed_and_scored_under_its_own_index(tmp_path):
    X, y = suffice.datasets.make_model("I", 200, 4, random_state=0)
    table = pd.DataFrame(X, index=np.arange(200)[::-1]).add_prefix("x")
    table = table.assign(flag=X[:, 3] > 0, day=pd.date_range("2024", periods=200), y=y)
    analysis = suffice.analyze(table, "y", method=suffice.SlicedInverseRegression(1))
    assert analysis.account.categories == ["flag"]
    assert analysis.account.left_out == {"day": "date"}
    assert "rises with x" in repr(analysis)
    predictions = analysis.predict(table)["prediction"]
    assert predictions.corr(table["y"]) > 0.98
    analysis.save(tmp_path / "model")
    loaded = suffice.load(tmp_path / "model")
    np.testing.assert_allclose(loaded.predict(table[analysis.account.predictors]), predictions)


def test_the_file_that_was_read_is_never_written(tmp_path):
    X, y = suffice.datasets.make_model("I", 60, 3, random_state=0)
    pd.DataFrame(X).add_prefix("x").assign(y=y).to_csv(tmp_path / "data.csv", index=False)
    analysis = suffice.analyze(tmp_path / "data.csv", "y", method="sir")
    for write in (analysis.save, analysis.report):
        with pytest.raises(suffice.InputError, match="is an input"):
            write(tmp_path / "data.csv")


def test_a_sample_holds_every_class():
    y = pd.Series(pd.Categorical(["common"] * 99_997 + ["rare"] * 3))
    assert (y[Outcome(y.to_frame()).sample(100, 0)] == "rare").sum() == 3


@pytest.mark.parametrize("seed", range(5))
def test_holm_agrees_with_statsmodels(seed):
    multitest = pytest.importorskip("statsmodels.stats.multitest")
    p_values = np.random.default_rng(seed).random(12) ** 5
    expected = multitest.multipletests(p_values, method="holm")[0]
    np.testing.assert_array_equal(significant(pd.DataFrame({"p_value": p_values})), expected)


@pytest.mark.filterwarnings("ignore::suffice.SufficeWarning")
def test_analyses_in_threads_keep_their_own_findings_and_leave_the_filters_alone():
    noise = pd.DataFrame(np.random.default_rng(0).standard_normal((150, 3)), columns=list("aby"))
    tables = [noise, noise.assign(y=noise["a"] + noise["y"] / 3)] * 12
    filters = list(warnings.filters)
    with ThreadPoolExecutor(6) as pool:
        analyses = list(pool.map(lambda table: suffice.analyze(table, "y", method="sir"), tables))
    assert [each.found_dependence for each in analyses] == [False, True] * 12
    assert [len(each.notes) for each in analyses] == [1, 0] * 12
    assert warnings.filters == filters


def test_the_fit_and_its_inference_share_one_slicing(monkeypatch):
    calls, slice_response = [], slicing.slice_response
    monkeypatch.setattr(slicing, "slice_response", lambda *a: calls.append(a) or slice_response(*a))
    X, y = suffice.datasets.make_model("I", 100, 3, random_state=0)
    analysis = suffice.analyze(pd.DataFrame(X).add_prefix("x").assign(y=y), "y", method="sir")
    assert analysis.intervals is not None
    assert len(calls) == 1


def test_predict_takes_the_options_of_the_command():
    X, y = suffice.datasets.make_model("I", 100, 4, random_state=0)
    table = pd.DataFrame(X, columns=list("abcd")).assign(y=y)
    analysis = suffice.analyze(table, "y", method="sir")
    new = table[:3].assign(a=[0.0, np.nan, 1.0], name=list("pqr"))
    with pytest.warns(suffice.SufficeWarning, match="1 of 3 rows were left empty"):
        wide = analysis.predict(new)
    narrow = analysis.predict(new, level=0.5, impute=True, keep="name")
    assert list(narrow["name"]) == list("pqr")
    assert narrow["prediction"].notna().all()
    assert (narrow["upper"] < wide["upper"])[[0, 2]].all()
    with pytest.raises(TypeError, match="Did you mean 'cluster'"):
        suffice.analyze(table, "y", clusters="a")
