import gzip
import io
import os
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import suffice
from suffice.workflow import scoring

SAVE = "fit data.csv --response y --method sir --save model"
COLUMNS = ["a", "b", "c", "site"]


@pytest.fixture(scope="module")
def files():
    return {}


@pytest.fixture
def saved(run, table, files):
    """The file that SAVE writes for the unchanged table. It is fitted once."""
    if not files:
        run(SAVE)
        files["model"] = Path("model").read_bytes()
    Path("model").write_bytes(files["model"])


def printed(done):
    return pd.read_csv(io.StringIO(done.out), keep_default_na=False, na_values=[""])


def test_predictions_are_the_saved_model_s_and_come_last(run, table, saved):
    model, results = suffice.load("model"), printed(run("predict model data.csv --level 0.8"))
    assert list(results) == ["lower", "upper", "prediction"]
    np.testing.assert_allclose(results["prediction"], model.predict(table[COLUMNS]))
    np.testing.assert_allclose(results.iloc[:, :2], model.predict_interval(table[COLUMNS], 0.8))
    assert np.corrcoef(results["prediction"], table["y"])[0, 1] > 0.95
    scores = printed(run("transform model data.csv"))
    np.testing.assert_allclose(scores, model.reduce(table[COLUMNS]))


def test_columns_are_matched_by_name_in_any_format(run, table, saved):
    expected = printed(run("predict model data.csv"))
    other = table.iloc[:, ::-1].drop(columns="y").assign(extra="?").rename(columns=str.upper)
    other.to_excel("new.xlsx", index=False, startrow=2)
    run("predict model new.xlsx --output out.csv")
    pd.testing.assert_frame_equal(pd.read_csv("out.csv"), expected)
    table[7:8].to_csv("one.csv", index=False, sep=";", decimal=",")
    np.testing.assert_allclose(printed(run("predict model one.csv")), expected[7:8])
    table.drop(columns="b").to_csv("short.csv", index=False)
    assert "no column 'b'" in run("predict model short.csv", fails=True).err


def test_every_row_gets_a_row(run, table, saved):
    new = table[:5][COLUMNS].copy()
    new.loc[1, "a"], new.loc[3] = np.nan, np.nan
    new.to_csv("new.csv", index=False, na_rep="NA")
    for command in ("predict", "transform"):
        done = run(f"{command} model new.csv")
        assert printed(done).isna().all(axis=1).tolist() == [0, 1, 0, 1, 0]
        assert "2 of 5 rows" in done.err
    assert printed(run("predict model new.csv --impute")).notna().all(axis=None)
    new.assign(c=np.nan).to_csv("new.csv", index=False, na_rep="NA")
    assert printed(run("predict model new.csv")).isna().sum().tolist() == [5, 5, 5]


def test_unseen_categories_leave_their_rows_empty_and_are_listed_at_once(run, table):
    table.loc[:9, "site"] = None  # so that the model could score a gap
    table.to_csv("data.csv", index=False)
    run(f"{SAVE} --impute")
    table.loc[[200, 201, 250], "site"] = ["nroth", "east", "nroth"]
    table.to_csv("new.csv", index=False)
    done = run("predict model new.csv")
    assert list(np.flatnonzero(printed(done)["prediction"].isna())) == [200, 201, 250]
    assert "'site' has 'nroth', 'east' (first in new.csv, row 202)" in done.err
    assert "Did you mean 'north'?" in done.err
    done = run("predict model new.csv --impute")
    assert printed(done)["prediction"].notna().all()
    assert "'nroth', 'east'" in done.err


@pytest.mark.parametrize("file", ["new.csv", "new.xlsx", "new.parquet", "padded.csv"])
def test_an_empty_row_shifts_no_prediction(run, table, saved, file):
    new = table[:6].copy()
    expected = printed(run("predict model data.csv"))[:6]
    new.loc[[0, 3]], expected.loc[[0, 3]] = np.nan, np.nan
    new.to_csv("new.csv", index=False)
    new.to_excel("new.xlsx", index=False)
    new.to_parquet("new.parquet")
    # Blank lines are no rows.
    Path("padded.csv").write_text(Path("new.csv").read_text().replace("\n", "\n\n"))
    pd.testing.assert_frame_equal(printed(run("predict model", file)), expected)


def test_kept_numbers_are_written_as_they_were(run, table, saved):
    new = table[:2].assign(barcode=[4006381333931, 4006381333932], tiny=[-1e-05, 2.5])
    new.to_excel("new.xlsx", index=False)
    new.to_csv("new.csv", index=False)
    for file in "new.xlsx", "new.csv":
        out = pd.read_csv(
            io.StringIO(run("predict model --keep barcode,tiny", file).out), dtype=str
        )
        assert list(out["barcode"]) == ["4006381333931", "4006381333932"]
        assert list(out["tiny"].astype(float)) == [-1e-05, 2.5]


def test_wavelengths_match_however_they_are_written(run, table):
    table.rename(columns={"a": "900.0", "b": "902.50"}).to_csv("data.csv", index=False)
    run(SAVE)
    table[:3].rename(columns={"a": "900", "b": "902.5"}).iloc[:, ::-1].to_csv("new.csv")
    expected = printed(run("predict model data.csv"))[:3]
    pd.testing.assert_frame_equal(printed(run("predict model new.csv")), expected)


@pytest.mark.parametrize("role", ["--method sir", "--adjust a"])
def test_the_detection_limit_of_training_applies_again(run, table, role):
    table = table[:80]
    trace = table["a"].round(2) + 1
    limit = trace[trace > 0].min()
    table.assign(a=trace.astype(object).mask(trace <= 0, "< LOD")).to_csv("data.csv", index=False)
    run(f"fit data.csv --response y --save model --below-limit half {role}")
    table.iloc[[0, 0]].assign(a=["ND", limit / 2]).to_csv("new.csv", index=False)
    first, second = printed(run("predict model new.csv"))["prediction"]
    assert first == pytest.approx(second, abs=1e-9)


def test_standard_input(run, table, monkeypatch):
    table[:80].to_csv("data.csv", index=False)
    expected = run(f"{SAVE} --json").out, run("predict model data.csv").out
    for line, out in zip((f"{SAVE} --json", "predict model data.csv"), expected, strict=True):
        piped = io.BytesIO(gzip.compress(Path("data.csv").read_bytes()))
        monkeypatch.setattr("sys.stdin", io.TextIOWrapper(piped))
        assert run(line.replace("data.csv", "-")).out == out.replace("data.csv", "standard input")


def test_labels_and_kept_columns_stay_text(run, table):
    labels = np.where(table["y"] > 0, "=1+1", "-3")
    table.assign(y=labels, code=["007", "@SUM(1)"] * 150).to_csv("data.csv", index=False)
    run(f"{SAVE} --categories y --exclude code")
    results = pd.read_csv(io.StringIO(run("predict model data.csv --keep code").out), dtype=str)
    assert list(results) == ["code", "probability_-3", "probability_=1+1", "prediction"]
    assert set(results["code"]) == {"007", "'@SUM(1)"}
    assert set(results["prediction"]) == {"'=1+1", "-3"}
    assert (results["prediction"].str.lstrip("'") == labels).mean() > 0.9


def test_two_codes_are_classes_and_codes_match_across_formats(run, table):
    table = table.assign(y=(table["y"] > 0) * 1, site=np.arange(300) % 3)
    table.to_csv("data.csv", index=False)
    table.astype({"site": float}).to_parquet("new.parquet")
    run(f"{SAVE} --categories site")
    results = printed(run("predict model new.parquet"))
    assert list(results) == ["probability_0", "probability_1", "prediction"]
    assert (results["prediction"] == table["y"]).mean() > 0.8


def test_models_saved_from_python(run, table):
    X = table[["a", "b", "c"]]
    X.add_prefix("v").to_csv("unnamed.csv", index=False)
    for fitted_to, file in ((X, "data.csv"), (X.to_numpy(), "unnamed.csv")):
        model = suffice.DirectionalRegression(2).fit(fitted_to, table["y"])
        suffice.save(model, "model")
        np.testing.assert_allclose(
            printed(run("transform model", file)), model.transform(fitted_to)
        )
    assert "exactly that many" in run("transform model data.csv", fails=True).err
    assert "suffice transform" in run("predict model unnamed.csv", fails=True).err


def test_a_forecaster_is_saved_and_reported(run, table):
    table.assign(y=table["a"].shift(1, fill_value=0)).to_csv("data.csv", index=False)
    line = "fit data.csv --response y --method forecaster --components 1 --exclude site"
    assert "less squared error" in run(f"{line} --save model --report page.html").out
    assert (
        np.corrcoef(printed(run("predict model data.csv"))["prediction"], table["a"])[0, 1] > 0.95
    )
    assert os.path.getsize("page.html") > 10_000


@pytest.mark.parametrize("output", ["data.csv", "model", "link.csv"])
def test_no_input_is_overwritten(run, table, saved, output):
    os.symlink("data.csv", "link.csv")
    assert "is an input" in run("predict model data.csv --output", output, fails=True).err


def test_an_interruption_leaves_the_old_output_and_no_draft(
    run, table, saved, monkeypatch, tmp_path
):
    def interrupted(*_):
        yield pd.DataFrame({"prediction": [1.0]})
        raise KeyboardInterrupt

    (tmp_path / "out.csv").write_text("old")
    monkeypatch.setattr(scoring, "score_table", interrupted)
    assert run("predict model data.csv --output out.csv", fails=True).status == 130
    assert sorted(os.listdir()) == ["data.csv", "model", "out.csv"]
    assert (tmp_path / "out.csv").read_text() == "old"


def test_the_marks_of_missing_values_are_saved_with_the_model(run, table):
    table.loc[3, "a"] = -999
    table[:100].to_csv("data.csv", index=False)
    run(f"{SAVE} --missing -999")
    analysis = suffice.analyze("data.csv", "y", method="sir", missing=-999)
    with pytest.warns(suffice.SufficeWarning, match="left empty"):
        in_python = analysis.predict("data.csv")
    for results in (printed(run("predict model data.csv")), in_python):
        assert list(np.flatnonzero(results["prediction"].isna())) == [3]


def test_a_value_far_outside_the_training_data_is_named(run, table, saved):
    assert not run("predict model data.csv").err
    table.loc[[3, 9], "b"] = 500
    table.to_csv("new.csv", index=False)
    done = run("predict model new.csv")
    assert "2 rows lie far" in done.err
    assert "row 5, column 'b' is 500" in done.err
    assert printed(done)["prediction"].notna().all()


def test_an_output_is_not_named_for_a_format_that_it_is_not_in(run, table, saved):
    assert ".csv" in run("predict model data.csv --output out.xlsx", fails=True).err
    assert not os.path.exists("out.xlsx")


def test_survival_is_predicted_at_the_times_named(run, table):
    time = np.exp(table["y"])
    y = suffice.censored_times(time < 9, time.clip(upper=9))
    model = suffice.SufficientSurvival(suffice.SlicedInverseRegression(1)).fit(table[COLUMNS], y)
    suffice.save(model, "model")
    results = printed(run("predict model data.csv --times 0.5,2 --times 8"))
    assert list(results) == ["survival_0.5", "survival_2", "survival_8", "risk"]
    chances = model.predict_survival_function(table[COLUMNS], times=[0.5, 2, 8])
    np.testing.assert_allclose(results, np.column_stack([chances, model.predict(table[COLUMNS])]))
    assert printed(run("predict model data.csv")).shape == (300, 2)
    assert "Follow-up ended at 9" in run("predict model data.csv --times 10", fails=True).err
    assert "must be numbers" in run("predict model data.csv --times 1y", fails=True).err


def test_times_need_a_model_of_censored_times(run, saved):
    assert "--event" in run("predict model data.csv --times 1", fails=True).err
