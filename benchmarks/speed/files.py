"""Reading, saving, plots and whole commands."""

import contextlib
import io
import subprocess
import sys
import tempfile
from functools import cache, partial
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv
from matplotlib.figure import Figure

import suffice
from benchmarks.timing import Case, regression, timed
from suffice import plot
from suffice.app import cli

FOLDER = tempfile.TemporaryDirectory()


@cache
def written(n, p, suffix):
    """A file of p columns, the last being y."""
    X, y = regression(n, p - 1) if p < 1000 else _wide(n, p - 1)
    table = pd.DataFrame(X).add_prefix("x").assign(y=y).round(6)
    path = Path(FOLDER.name) / f"{n}x{p}{suffix}"
    if suffix == ".csv":
        pyarrow.csv.write_csv(pa.Table.from_pandas(table), path)
    elif suffix == ".xlsx":
        table.to_excel(path, index=False)
    else:
        table.to_parquet(path)
    return path


def _wide(n, p):
    X = np.random.default_rng(0).standard_normal((n, p + 1))
    return X[:, :p], X[:, :5].sum(axis=1) + 0.5 * X[:, p]


def on_file(function, *shape):
    """A clock that writes its file only if it is run."""
    return lambda: timed(function, written(*shape))()


def command(line):
    """Run the command in this process, with {} for the file."""

    def run(path):
        words = [word.format(path, model=f"{path}.suffice") for word in line.split()]
        with contextlib.redirect_stdout(io.TextIOWrapper(io.BytesIO())):
            assert cli.main(words) == 0

    return run


def predicting(n, p):
    command("fit {} --response y --method sir --save {model}")(written(n, p, ".csv"))
    return timed(command("predict {model} {}"), written(n, p, ".csv"))()


@cache
def million_rows():
    X, y = regression(1_000_000, 10)
    return suffice.SlicedInverseRegression(2).fit(X, y), X, y


def drawing(draw):
    def render(*data):
        figure = Figure()
        draw(*data, ax=figure.add_subplot())
        figure.savefig(io.BytesIO(), format="png")

    return lambda: timed(render, *million_rows())()


def plain_scatter(reduction, X, y, ax):
    ax.scatter(reduction.transform(X)[:, 0], y, s=1)


def coloured_scatter(reduction, X, y, ax):
    ax.scatter(*reduction.transform(X).T, c=y, s=1)


def starting(*arguments):
    return timed(subprocess.run, [sys.executable, *arguments], capture_output=True, check=True)


def cases():
    read = partial(suffice.read_table, response="y")
    excel = partial(pd.read_excel, engine="calamine")
    for name, peer, shape, target in (
        ("pandas.read_csv", pd.read_csv, (1_000_000, 20, ".csv"), 1 / 1.5),
        ("pandas.read_csv", pd.read_csv, (500, 20_000, ".csv"), None),
        ("pandas.read_parquet", pd.read_parquet, (1_000_000, 20, ".parquet"), None),
        ("pandas.read_excel", excel, (10_000, 20, ".xlsx"), None),
    ):
        title = f"read_table, {shape[0]:,} x {shape[1]:,} {shape[2]}"
        yield Case(title, on_file(read, *shape), name, on_file(peer, *shape), target)

    for ours, peer in ((plot.response, plain_scatter), (plot.projection, coloured_scatter)):
        title = f"plot.{ours.__name__}, 1,000,000 rows"
        yield Case(title, drawing(ours), "matplotlib's scatter", drawing(peer))

    help_, library = starting("-m", "suffice", "--help"), starting("-c", "import sklearn.base")
    yield Case("suffice --help", help_, "importing scikit-learn", library)
    report = f"--report {FOLDER.name}/report.html"
    for line, shape in (
        ("fit {} --response y", (1000, 10, ".csv")),
        (f"fit {{}} --response y {report}", (1000, 10, ".csv")),
        ("compare {} --response y", (1000, 10, ".csv")),
        ("fit {} --response y --method psvm", (1_000_000, 20, ".csv")),
        ("fit {} --response y", (1_000_000, 20, ".csv")),
        ("fit {} --response y", (500, 20_000, ".csv")),
    ):
        words = line.replace(" {} --response y", "").replace(report, "--report")
        title = f"suffice {words}, {shape[0]:,} x {shape[1]:,}"
        reading = on_file(pd.read_csv, *shape)
        yield Case(title, on_file(command(line), *shape), "pandas.read_csv", reading, None)
    ours, reading = partial(predicting, 1_000_000, 20), on_file(pd.read_csv, 1_000_000, 20, ".csv")
    yield Case("suffice predict, 1,000,000 x 20", ours, "pandas.read_csv", reading, None)
