"""What people really save. Each refusal's advice, typed as it stands, gives the right table."""

import re
import shlex
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

from suffice import InputError, analyze, read_table
from suffice.app.cli import app
from suffice.io.tables import cells

FILES = Path(__file__).parent / "files"
TABLE = pd.read_csv(FILES / "table.csv")
rng = np.random.default_rng(0)


def advised(path, response, *advice):
    """The table, once each refusal's advice that matches a pattern is added to the command."""
    words = ["fit", str(path), f"--response={response}"]

    def read():
        return read_table(path, response, **app.parse_args(words)[1].kwargs["study"].reading)

    for pattern in advice:
        with pytest.raises(InputError, match=pattern) as refusal:
            read()
        words += shlex.split(re.search(pattern, str(refusal.value))[0].rstrip(" ."))
    return read()


def plain(name, **options):
    return pd.read_csv(FILES / name, **options)


def saved(tmp_path, table, **options):
    table.to_csv(tmp_path / "table.csv", **{"index": False} | options)
    return tmp_path / "table.csv"


def same(table, expected):
    expected = expected[list(table)].reset_index(drop=True)
    assert_frame_equal(table, expected, check_dtype=False, check_categorical=False)


MISSING, REAL, DROP = r"(--missing \S+ ?)+", r"(--real \S+ ?)+", r"--drop-rows [-,\d]*\d"


@pytest.mark.parametrize(
    ("name", "codes"),
    [
        ("code_in_response.csv", {"y": -999}),
        ("code_in_predictor.csv", {"a": -999}),
        ("code_in_one_column.csv", {"item": 99}),
    ],
)
def test_codes_for_missing_values(name, codes):
    table = advised(FILES / name, "y", MISSING)
    assert set(table) == set(plain(name))
    same(table, plain(name, na_values=codes).dropna(subset="y"))
    same(advised(FILES / name, "y", REAL), plain(name))


CODED = {
    "-200 among temperatures": (rng.normal(15, 9, 300).round(1), [-200] * 9),
    "-999 once": (rng.normal(size=300), [-999]),
    "-999 among incomes": (rng.lognormal(10, 1, 300).round(), [-999]),
    "-9 on a scale": (rng.integers(1, 6, 300), [-9] * 5),
    "-1 among ages": (rng.integers(18, 90, 300), [-1] * 5),
    "three codes": (rng.integers(0, 11, 300), [77, 88, 99, 99]),
    "both ends": (rng.normal(50, 5, 300), [-9999] * 3 + [9999] * 3),
    "999.9": (rng.gamma(4, size=300).round(1), [999.9] * 2),
    "most of the column": (rng.gamma(4, size=300).round(1), [-200] * 270),
    "-666": (rng.normal(15, 9, 300).round(1), [-666] * 4),
    "9999 once in a long tail": (rng.lognormal(2, 1.3, 300).round(1), [9999]),
    "a fill value": (rng.normal(size=300), [9.96921e36] * 2),
    "99 in a yes or no": (rng.integers(0, 2, 300), [99] * 4),
}


@pytest.mark.parametrize("case", CODED)
def test_codes_of_other_kinds_in_any_part_of_a_file(tmp_path, monkeypatch, case):
    monkeypatch.setattr(cells, "PART_BYTES", 1000)
    values, codes = CODED[case]
    table = pd.DataFrame(
        {"the value": np.append(values[len(codes) :], codes), "y": CODED["-999 once"][0]}
    )
    path = saved(tmp_path, table)
    expected = table.mask(table.isin({"the value": codes}))
    same(advised(path, "y", r"(--missing ('.+?'|\S+) ?)+"), expected)
    with pytest.raises(InputError, match=r"'the value'.*--missing"):
        analyze(path, "y", method="sir")


def test_a_mark_for_a_column_that_is_not_there_is_refused():
    with pytest.raises(InputError, match="no column 'itme'"):
        read_table(FILES / "code_in_one_column.csv", "y", missing="itme=99")


@pytest.mark.parametrize(("rule", "share"), [("zero", 0), ("half", 0.5), ("limit", 1)])
def test_values_below_a_limit(monkeypatch, rule, share):
    monkeypatch.setattr(cells, "PART_BYTES", 200)
    monkeypatch.setattr(cells, "PART_ROWS", 8)
    measured = plain("below_limit.csv", na_values="< LOD")
    table = advised(FILES / "below_limit.csv", "y", f"--below-limit {rule}")
    assert set(table) == set(measured)
    same(table, measured.fillna(share * measured.min()))
    table = advised(FILES / "less_than.csv", "y", f"--below-limit {rule}")
    same(table, plain("less_than.csv", na_values="<10").fillna(share * 10))


def test_limits_with_decimal_commas_and_from_above(tmp_path):
    path = saved(tmp_path, pd.DataFrame({"x": ["<0,5", "0,75", "> 90", "n.d."], "y": 2}), sep=";")
    assert list(advised(path, "y", "--below-limit half")["x"]) == [0.25, 0.75, 90, 0.375]


def test_samples_in_columns():
    expected = plain("samples_in_columns.csv", index_col=0).T.apply(
        lambda column: column if column.name == "Label" else column.astype(float)
    )
    for response in "Label", "m7":
        table = advised(FILES / "samples_in_columns.csv", response, "--transpose")
        assert table.shape == (24, 41)
        same(table.astype({"Label": str}), expected.rename_axis(columns=None))


@pytest.mark.parametrize("suffix", [".csv", ".tsv", ".xlsx", ".parquet"])
@pytest.mark.parametrize("response_first", [True, False])
def test_spectra_in_columns(tmp_path, suffix, response_first):
    spectra = pd.DataFrame(rng.random((12, 130)).round(3), columns=map(str, range(900, 1160, 2)))
    spectra.insert(0 if response_first else 130, "protein", rng.random(12).round(3))
    turned, path = spectra.T.add_prefix("S").rename_axis("nm"), tmp_path / f"spectra{suffix}"
    write = {".xlsx": turned.to_excel, ".parquet": turned.reset_index().to_parquet}.get(suffix)
    write(path) if write else turned.to_csv(path, sep="," if suffix == ".csv" else "\t")
    table = advised(path, "protein", "--transpose")
    assert table.shape == spectra.shape
    same(table, spectra)


@pytest.mark.parametrize("response", ["1", "3"])
def test_no_header(response):
    table = advised(FILES / "no_header.data", response, "--no-header")
    same(table, plain("no_header.data", names=list("1234")))


def test_a_label_in_the_first_row_is_no_header(tmp_path):
    path = saved(tmp_path, TABLE.assign(y=["M", "B"] * 30), header=False)
    with pytest.raises(InputError, match="no header"):
        read_table(path, "M")


@pytest.mark.parametrize("names", [[900, 902, 904, 906], [0, 1, 2, 3], [101.2, 55.3, 870.1, 412.9]])
def test_numbers_as_names_are_a_header(tmp_path, names):
    expected = TABLE.set_axis(list(map(str, names)), axis=1)
    assert_frame_equal(read_table(saved(tmp_path, expected), str(names[-1])), expected)


def test_a_header_that_looks_like_data(tmp_path):
    expected = TABLE.set_axis(["10", "9", "12", "20"], axis=1)
    assert_frame_equal(advised(saved(tmp_path, expected), "20", r"--header-row \d+"), expected)


def test_duplicate_names(tmp_path):
    path = saved(tmp_path, TABLE.set_axis(list("aacy"), axis=1))
    with pytest.raises(InputError, match="--names and --header-row 1"):
        read_table(path, "y")
    assert_frame_equal(read_table(path, "y", names="a,b,c,y", header_row=1), TABLE)


def test_utf16_without_its_mark(tmp_path):
    path = saved(tmp_path, TABLE, encoding="utf-16-be")
    assert_frame_equal(advised(path, "y", r"--encoding \S+"), TABLE)


@pytest.mark.parametrize("name", ["PAR1", "FEA1", "Rar!"])
def test_a_name_is_not_taken_for_the_mark_of_a_format(tmp_path, name):
    table = TABLE.rename(columns={"a": name})
    assert_frame_equal(read_table(saved(tmp_path, table, sep="\t")), table)


def test_two_header_rows(tmp_path):
    names = ["area", "Last year price", "Last year rate", "This year price", "This year rate", "y"]
    expected = pd.read_excel(
        FILES / "two_header_rows.xlsx", skiprows=1, names=names, engine="openpyxl"
    )
    assert_frame_equal(read_table(FILES / "two_header_rows.xlsx", "y"), expected)
    assert read_table(FILES / "two_header_rows.xlsx", "This year rate").shape == expected.shape
    for top in "Site,Last year,,This year,,y", "Site,Last year,Last year,This year,This year,y":
        rows = expected.to_csv(index=False, header=False)
        (tmp_path / "merged.csv").write_text(f"{top}\narea,price,rate,price,rate,\n{rows}")
        assert_frame_equal(read_table(tmp_path / "merged.csv", "y"), expected)


@pytest.mark.parametrize(
    ("name", "response"),
    [("two_axis_rows.csv", "2500"), ("mean_sd_footer.csv", "y"), ("stacked_blocks.csv", "y")],
)
def test_rows_that_are_not_data(name, response):
    np.testing.assert_array_equal(advised(FILES / name, response, DROP), TABLE)


FOOTERS = {
    "in German": TABLE.agg(["mean", "std"]).set_axis(["Mittelwert", "Streuung"]),
    "no label": TABLE.agg(["mean"]).set_axis([""]),
    "a sum with no label": TABLE.agg(["sum"]).set_axis([""]),
    "described": TABLE.describe(),
    "least and most": TABLE.agg(["min", "max"]),
}


@pytest.mark.parametrize("footer", FOOTERS)
def test_footers(tmp_path, footer):
    table = pd.concat([TABLE.add_prefix("S", axis=0), FOOTERS[footer].round(2)])
    table.to_excel(tmp_path / "table.xlsx")
    for path in saved(tmp_path, table, index=True, sep=";", decimal=","), tmp_path / "table.xlsx":
        assert_frame_equal(advised(path, "y", DROP), TABLE)
        assert len(advised(path, "y", "--all-rows")) == len(table)


def test_joined_files_of_spectra_and_notes_below(tmp_path):
    text = TABLE.set_axis([900, 902, 904, 906], axis=1).to_csv(index=False)
    (tmp_path / "joined.csv").write_text(text * 3 + "Source: the lab\nUnits: none\n")
    table = advised(tmp_path / "joined.csv", "906", DROP, DROP)
    np.testing.assert_array_equal(table, pd.concat([TABLE] * 3))


@pytest.mark.parametrize("form", ["as saved", "tabs", "workbook", "beside decimals"])
def test_ticked_boxes_are_never_decimals(tmp_path, form):
    expected, path = plain("tick_all_that_apply.csv"), FILES / "tick_all_that_apply.csv"
    if form == "workbook":
        expected.to_excel(path := tmp_path / "table.xlsx", index=False)
    elif form != "as saved":
        expected["a"] += 0.25 * (form == "beside decimals")
        path = saved(tmp_path, expected, sep="\t" if form == "tabs" else ",", float_format="%g")
    table = advised(path, "y", r"--categories \w+")
    assert list(table["transport"]) == list(expected["transport"])
    if form == "as saved":
        assert advised(path, "y", "--decimal ,")["transport"][2] == 2.4


def test_text_among_numbers(tmp_path):
    path = saved(tmp_path, TABLE.astype(object).mask(TABLE == 10.21, "not done"))
    same(advised(path, "y", "--missing='.+?'"), TABLE.mask(TABLE == 10.21))
    assert len(advised(path, "y", DROP)) == 59
    assert list(advised(path, "y", r"--exclude \w+")) == ["b", "c", "y"]


def test_identifiers(tmp_path):
    assert read_table(FILES / "file_names.csv", "y").attrs["left_out"] == {"FileName": "identifier"}
    scans = read_table(FILES / "replicate_scans.csv", "y")
    assert scans.attrs["left_out"] == {"specimen": "identifier"}
    table = TABLE.assign(
        PID=rng.permutation(60) + 5000,
        rownames=3 * TABLE["y"].rank().astype(int),
        patient_id=np.arange(60) // 2 + 7,
        n=np.tile(np.arange(1, 16), 4),
        LIPID=rng.permutation(60) + 100,
        day=np.tile(np.arange(1, 31), 2),
        level=np.tile([1, 2, 3], 20),
        StoreID=rng.integers(1, 5, 60),
    )
    left_out = read_table(saved(tmp_path, table), "y").attrs["left_out"]
    identifiers = dict.fromkeys(["PID", "rownames", "patient_id"], "identifier")
    assert left_out == identifiers | {"n": "row number"}


def clean_table(rng):
    """Columns that are in order, though each resembles something that is not."""
    n = rng.choice([12, 30, 100, 400])
    columns = {
        "poisson": rng.poisson(rng.uniform(0.2, 120), n),
        "overdispersed": rng.negative_binomial(0.3, 0.02, n),
        "zero-inflated": rng.lognormal(3, 2, n).round() * (rng.random(n) < 0.1),
        "top-coded": np.minimum(rng.normal(80, 15, n).round(), 99),
        "floored": np.maximum(rng.normal(-60, 40, n).round(), -100),
        "censored": np.maximum(rng.normal(size=n), -1).round(2),
        "scaled": rng.choice([-1, 0.5, 0.75, 1], n),
        "likert": rng.integers(1, 6, n),
        "bipolar": rng.integers(-3, 4, n),
        "signs": rng.choice([-1, 1], n),
        "coded": rng.choice([1, 2, 3, 9], n),
        "dose": rng.choice([0, 1, 10, 100, 1000], n),
        "design": rng.choice([-100, 0, 100], n),
        "confidence": rng.choice([90, 95, 99], n),
        "band": rng.choice(["<5", "5-9", ">9"], n),
        "state": np.sort(rng.choice(["MN", "ND", "SD"], n)),
        "imputation": rng.choice(["mean", "median"], n, p=[0.5, 0.5]),
    }
    table = pd.DataFrame({name: columns[name] for name in rng.permutation(list(columns))[:8]})
    return table.assign(y=rng.normal(size=n).round(2)).sample(frac=1, axis=1, random_state=rng)


def test_clean_tables_are_not_doubted(tmp_path):
    rng = np.random.default_rng(1)
    for _ in range(60):
        expected = clean_table(rng)
        table = read_table(saved(tmp_path, expected), "y")
        assert set(table) == set(expected)
        assert table.to_dict("list") == expected.to_dict("list")


def test_wide_counts_and_a_design_with_its_centre_are_not_doubted(tmp_path):
    counts = pd.DataFrame(rng.negative_binomial(0.3, 0.01, (30, 2000))).add_prefix("gene")
    np.testing.assert_array_equal(read_table(saved(tmp_path, counts)), counts)
    levels = [*np.indices((2, 2, 2, 2)).reshape(4, -1).T * 2 - 1, [0, 0, 0, 0]]
    design = pd.DataFrame(levels).add_prefix("x")
    np.testing.assert_array_equal(read_table(saved(tmp_path, design)), design)


def test_no_real_table_is_doubted(shared):
    for path in sorted((shared / "data").glob("**/*.csv*")):
        expected = pd.read_csv(path, sep=";" if "winequality" in path.name else ",")
        table = read_table(path).select_dtypes(float)
        assert table.shape[1] >= expected.select_dtypes("number").shape[1] - 1, path
        np.testing.assert_allclose(table, expected[list(table)], err_msg=str(path))
