import io
import json
import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import suffice
from suffice.registry import ESTIMATORS

FIT = "fit data.csv --response y"
SIR = f"{FIT} --method sir"


def test_json_holds_the_library_fit(run, table):
    result = json.loads(run(f"{FIT} --method psvm --exclude site --set cost=3 --json").out)
    expected = suffice.PrincipalSVM(cost=3).fit(table[["a", "b", "c"]], table["y"])
    assert (result["method"], result["n_rows"], result["dimension"]) == ("psvm", 300, 1)
    assert result["variables"] == ["a", "b", "c"]
    profile = suffice.dimension_profile(expected, table[["a", "b", "c"]], table["y"])
    pd.testing.assert_frame_equal(pd.DataFrame(result["profile"]).set_index("dimension"), profile)
    assert result["n_leading"] == 1
    np.testing.assert_allclose(result["components"], expected.components_, atol=1e-12)


def test_the_default_shows_dimension_uncertainty_and_variables_together(run, table):
    table.loc[:2, "a"] = np.nan
    table.to_csv("data.csv", index=False)
    text = " ".join(run(FIT).out.split())
    assert text.startswith("One combination of the four predictors explains 9")
    for fact in (
        "AutoReduction",
        "297 used, 3 dropped for missing values",
        "Categories site",
        f"Measured against site={table['site'][3:].mode()[0]}",
        "code (identifier)",
        "raw standardised lower upper",
        "Three variables clearly add",
    ):
        assert fact in text


@pytest.mark.parametrize(
    "entry",
    [e for e in ESTIMATORS if e.key not in ("regressor", "classifier", "survival")],
    ids=lambda e: e.key,
)
def test_every_method_fits(run, table, entry):
    table[:80].to_csv("data.csv", index=False)
    line = f"{FIT} --exclude site --components 1 --resamples 20 --json --method {entry.key}"
    result = json.loads(run(line).out)
    assert (result["method"], result["dimension"], result["n_rows"]) == (entry.key, 1, 80)
    assert all(len(weights) == len(result["variables"]) for weights in result["components"])


@pytest.mark.parametrize(("name", "rows"), [("wine", 178), ("diabetes", 442), ("iris", 150)])
def test_examples(run, name, rows):
    assert json.loads(run(f"fit --example {name} --method sir --json").out)["n_rows"] == rows


def test_a_command_repeats_exactly_and_the_seed_matters(run, table):
    table[:80].to_csv("data.csv", index=False)
    line = f"{FIT} --method elliptical --resamples 20 --json"
    first, second, other = (json.loads(run(line + seed).out) for seed in ("", "", " --seed 1"))
    assert first == second
    assert first["intervals"] != other["intervals"]


@pytest.mark.parametrize("method", ["sir", "mave"])
def test_whole_weights_are_repeated_rows(run, table, method):
    counts = np.arange(60) % 3
    table = table[:60].drop(columns="code")
    table.assign(w=counts).to_csv("data.csv", index=False)
    table.loc[table.index.repeat(counts)].to_csv("long.csv", index=False)
    options = f"--response y --method {method} --components 1 --resamples 20 --json"
    weighted = json.loads(run(f"fit data.csv --weights w {options}").out)
    repeated = json.loads(run(f"fit long.csv {options}").out)
    np.testing.assert_allclose(weighted["components"], repeated["components"], atol=1e-8)


def test_advice_can_be_followed_as_it_is_written(run, table):
    table.assign(y=table["a"] ** 2).to_csv("data.csv", index=False)
    assert "try DirectionalRegression" in json.loads(run(f"{SIR} --json").out)["warnings"][0]
    result = json.loads(run(f"{FIT} --json --method DirectionalRegression").out)
    assert (result["method"], result["dimension"]) == ("dr", 1)


def test_warnings_count_rows_as_the_file_does(run, table):
    table.loc[:4, "b"], table.loc[50, "c"] = np.nan, 1000
    table.to_csv("data.csv", index=False)
    assert "row 52 of data.csv" in json.loads(run(f"{SIR} --json").out)["warnings"][0]


def test_doubtful_data_are_pointed_out(run, table):
    table.loc[299, "site"], table.loc[:99, "c"] = "North", np.nan
    table.assign(y=table["y"].round().clip(0, 2)).to_csv("data.csv", index=False)
    notes = " ".join(json.loads(run(f"{SIR} --json").out)["warnings"])
    assert "100 rows were dropped, and c is the predictor with most gaps" in notes
    assert "'North' and 'north'" in notes
    assert "only 3 values" in notes


def test_impute_keeps_rows_with_gaps(run, table):
    table.loc[::10, "c"] = np.nan
    table.to_csv("data.csv", index=False)
    assert json.loads(run(f"{SIR} --impute --json").out)["n_rows"] == 300


def test_gaps_are_filled_unasked_only_where_most_rows_would_go(run, table):
    table = table[:100].assign(y=table["y"][20:])
    for n_gaps, option, n_rows in ((60, "", 40), (61, "", 80), (61, "--no-impute", 39)):
        table.assign(c=table["c"][n_gaps:]).to_csv("data.csv", index=False)
        result = json.loads(run(f"{SIR} --json {option}").out)
        assert result["n_rows"] == n_rows
        assert ("were filled in" in " ".join(result["warnings"])) == (n_rows == 80)


def test_a_slow_method_skips_the_bootstrap_on_many_rows(run):
    X, y = suffice.datasets.make_model("I", 3000, 5, random_state=0)
    pd.DataFrame(X).add_prefix("x").assign(y=y).to_csv("data.csv", index=False)
    result = json.loads(run(f"{FIT} --method opg --components 1 --json").out)
    assert result["intervals"] is None
    assert "--resamples" in result["warnings"][-1]
    assert [test["p_value"] < 1e-6 for test in result["variable_tests"]] == [1, 1, 0, 0, 0]


def test_more_columns_than_rows(run):
    rng = np.random.default_rng(0)
    wide = pd.DataFrame(rng.standard_normal((100, 600))).add_prefix("g")
    wide.assign(y=wide["g7"] - wide["g9"] + rng.normal(0, 0.2, 100)).to_csv("data.csv", index=False)
    result = json.loads(run(f"{FIT} --json").out)
    assert np.flatnonzero(result["components"][0]).tolist() == [7, 9]


def test_saving_says_that_the_file_holds_rows(run, table):
    done = run(f"{SIR} --save model.suffice --json")
    assert "model.suffice holds rows of the data" in done.err
    assert json.loads(done.out)["dimension"] == 1


def test_several_responses_are_reported_and_predicted(run, table):
    table = table.assign(z=table["c"] + table["y"].to_numpy()[::-1] / 9)[:120]
    table.to_csv("data.csv", index=False)
    line = "fit data.csv --response y,z --method sir --components 2 --report page.html --save model"
    text = " ".join(run(line).out.split())
    assert re.search(r"which explain 9\d% of y, z\..* mean y .* mean z ", text)
    assert "z against component 2" in Path("page.html").read_text("utf-8")
    scored = pd.read_csv(io.StringIO(run("predict model data.csv").out))
    for name in "yz":
        assert scored[f"prediction_{name}"].corr(table[name]) > 0.95
        assert table[name].between(scored[f"lower_{name}"], scored[f"upper_{name}"]).mean() > 0.85


def test_adjusting_variables_are_reported_and_read_for_prediction(run, table):
    table[:100].to_csv("data.csv", index=False)
    text = run(f"{FIT} --adjust b,site --components 1 --report page.html --save model").out
    assert text.startswith("Given b and site: The two predictors were reduced to one combination")
    scored = pd.read_csv(io.StringIO(run("predict model data.csv").out))
    assert scored["prediction"].corr(table["y"][:100]) > 0.96
    table[["a", "c"]].to_csv("bare.csv", index=False)
    assert len(run("transform model bare.csv").out.splitlines()) == 301
    assert "'b'" in run("predict model bare.csv", fails=True).err


def test_censored_times_are_told_by_concordance_and_survival(run, table):
    time = np.exp(table["y"])
    table.assign(y=time.clip(upper=4), died=1 * (time < 4))[:150].to_csv("data.csv", index=False)
    text = " ".join(run(f"{SIR} --event died --components 1 --report page.html").out.split())
    assert re.search(r"ranks y with 9\d% concordance", text)
    assert re.search(r"the percentage with no event by y = [\d.]+ rises from \d to (9\d|100)", text)
    assert "Kaplan-Meier" in Path("page.html").read_text("utf-8")


def test_compare(run, table):
    table.assign(y=table["a"] ** 2).to_csv("data.csv", index=False)
    line = "compare data.csv --response y --methods sir,dr --components 1 --folds 3"
    scores = {
        row["method"]: row["score"] for row in json.loads(run(f"{line} --json").out)["scores"]
    }
    assert scores["dr"] > 0.8 > 0.1 > scores["OLS"]
    assert "a random 100 rows" in run(f"{line} --rows 100").out


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("fit nowhere.csv --response y", "no file 'nowhere.csv'"),
        ("fit data.csv --response sit", "Did you mean 'site'?"),
        ("fit data.csv", "--response"),
        ("fit", "--example"),
        ("fit --example cars", "wine"),
        (f"{FIT} --method pvsm", "Did you mean 'psvm'?"),
        (f"{FIT} --components two", "--components"),
        (f"{SIR} --components 9", "--components=9"),
        ("compare data.csv --response y --folds 1", "--folds must"),
        (f"{SIR} --set n_slice=5", "Did you mean 'n_slices'?"),
        (f"{SIR} --set n_slices=one", "n_slices"),
        (f"{SIR} --weights a", "cannot be negative"),
        (f"{SIR} --reprot x", "--reprot"),
        (f"{SIR} --report ./data.csv", "will not be overwritten"),
        (f"{SIR} --save absent/model", "no folder 'absent'"),
        (f"{SIR} --save x --report x", "two outputs"),
        ("predict data.csv data.csv", "not a model"),
    ],
)
def test_a_mistake_is_one_line(run, table, line, message):
    done = run(line, fails=True)
    assert message in done.err
    assert not done.out
    assert os.listdir() == ["data.csv"]


def test_names_stay_text_in_the_terminal(run, table):
    table.rename(columns={"a": "[red]a[/b]", "b": "\x1b[31mb"}).to_csv("data.csv", index=False)
    for text in (run(SIR).out, run(f"{SIR} --exclude q", fails=True).err):
        assert "[red]a[/b]" in text
        assert "\x1b" not in text


def test_help_and_version_import_no_numerical_library():
    script = """if 1:
        import sys
        from suffice.app.cli import main
        for words in ["--version"], ["--help"], ["fit", "--help"], ["predict", "--help"]:
            assert main(words) == 0
        assert not {"sklearn", "numpy", "pandas"} & set(sys.modules)"""
    printed = subprocess.check_output([sys.executable, "-c", script], encoding="utf-8")
    assert printed.startswith(suffice.__version__)
    assert "sparse-sir" in printed


@pytest.mark.parametrize("terminal", [True, False])
def test_progress_is_drawn_only_on_a_terminal(run, table, monkeypatch, terminal):
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setattr(sys.stderr, "isatty", lambda: terminal)
    assert ("Checking on held-out rows" in run(f"{SIR} --save model").err) == terminal


REAL = {
    "abalone.csv": "rings",
    "ais.csv": "LBM",
    "auto_mpg.csv": "mpg",
    "concrete.csv": "strength",
    "fred_md.csv": "INDPRO",
    "gas_turbine.csv": "NOX",
    "gasoline.csv": "octane",
    "housevotes84.csv": "party",
    "ionosphere.csv": "Class",
    "mite.csv": "WatrCont",
    "pendigits_069.csv": "digit",
    "slump.csv": "flow",
    "sonar.csv": "Class",
    "tecator.csv": "fat",
    "winequality-red.csv": "quality",
    "zoo.csv": "type",
    "as_saved/Concrete_Data.xls": "Concrete compressive strength(MPa, megapascals)",
    "as_saved/ENB2012_data.xlsx": "Y1",
    "as_saved/airquality.csv": "Ozone",
    "as_saved/auto-mpg.data": "mpg",
    "as_saved/slump_test.data": "FLOW(cm)",
}


@pytest.mark.parametrize("name", REAL)
def test_real_files(run, shared, name):
    names = ["--names", "mpg,c,d,h,w,a,year,origin,name"] * (name == "as_saved/auto-mpg.data")
    arguments = [shared / "data" / name, "--response", REAL[name], *names]
    result = json.loads(
        run("fit --method sir --components 1 --resamples 20 --json", *arguments).out
    )
    assert result["n_rows"] >= 60
    assert np.any(result["components"])


def test_imputing_is_advised_only_where_it_would_keep_rows(run, table):
    for column, advised in (("y", False), ("a", True)):
        table.assign(**{column: table[column][:150]}).to_csv("gaps.csv", index=False)
        assert ("--impute" in run("fit gaps.csv --response y --method sir").out) == advised


def test_a_folder_that_cannot_be_written_is_refused_before_reading(run, tmp_path):
    (tmp_path / "locked").mkdir(0o500)
    # The superuser can write anywhere but here.
    folder = "/proc" if os.access("locked", os.W_OK) else "locked"
    if not os.path.isdir(folder):
        pytest.skip("no folder here is closed to this user")
    done = run(f"fit absent.csv --response y --save {folder}/model.suffice", fails=True)
    assert "cannot be written" in done.err
