"""Every estimator at its default settings, on many kinds of input, in milliseconds."""

import argparse
import time
import tracemalloc
import warnings

import numpy as np
import pandas as pd

from benchmarks.timing import regression
from suffice import censored_times
from suffice.registry import ESTIMATORS


def inputs():
    X, y = regression(10_000, 20, seed=1)
    return {
        "200 x 10": regression(200, 10, seed=2),
        "10,000 x 20": (X, y),
        "5 classes": (X, pd.qcut(y, 5, labels=False).astype(str)),
        "float32": (X.astype(np.float32), y),
        "Fortran": (np.asfortranarray(X), y),
        "DataFrame": (pd.DataFrame(X).add_prefix("x"), pd.Series(y)),
        "100,000 x 20": regression(100_000, 20, seed=1),
        "100 x 300": regression(100, 300, seed=3),
    }


def milliseconds(function, *args):
    times = []
    while sum(times) < 0.2:
        start = time.perf_counter()
        function(*args)
        times.append(time.perf_counter() - start)
    return f"{1000 * min(times):,.{1 if min(times) < 0.01 else 0}f}"


def peak_bytes(function, *args):
    tracemalloc.start()
    function(*args)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak


def row(entry, cases, memory):
    def fit(X, y):
        if entry.key == "survival" and y.dtype == float:
            y = censored_times(y < np.median(y), np.minimum(y, np.median(y)))
        entry.load()().fit(
            X, y > np.median(y) if entry.key == "classifier" and y.dtype == float else y
        )

    fit(*regression(60, 3))  # so that imports are not timed
    cells = []
    for X, y in cases.values():
        try:
            cells.append(milliseconds(fit, X, y))
        except ValueError:
            cells.append("refused")
    if memory:
        small, large = (peak_bytes(fit, *cases[name]) for name in ("10,000 x 20", "100,000 x 20"))
        cells.append(f"{large / small:.1f}")
    return [entry.key, *cells]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("keys", nargs="*", help="the methods to time; all by default")
    parser.add_argument("--memory", action="store_true", help="add memory's growth with the rows")
    parser.add_argument("-k", default="", help="only the inputs whose name holds this text")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    cases = {name: case for name, case in inputs().items() if options.k in name}
    header = ["", *cases, *["Memory, 10x the rows"] * options.memory]
    print(f"| {' | '.join(header)} |\n|---|{'--:|' * (len(header) - 1)}")
    products = [milliseconds(np.dot, X.T, X) for X, _ in cases.values()]
    print(f"| {' | '.join(['`X.T @ X`', *products, *[''] * options.memory])} |")
    for entry in ESTIMATORS:
        if entry.key in options.keys or not options.keys:
            print(f"| {' | '.join(row(entry, cases, options.memory))} |", flush=True)


if __name__ == "__main__":
    main()
