"""AutoReduction on tables of every shape: `python -m benchmarks.studies.forward PART`."""

import argparse
import time
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.datasets import load_digits
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor

from benchmarks.studies.accuracy import show
from benchmarks.studies.accuracy_cases import MODELS, Noise, correlated
from suffice import AutoReduction, subspace_distance

LINKS = {
    "ratio": MODELS["II"],
    "product": lambda e, a, b: a * b + 0.2 * e(),
    "faint": lambda e, a, b: a + 0.03 * (b**2 - 1) + e(),
}
SHAPES = [
    (2000, 100, "dense"),
    (3000, 240, "dense"),
    (3000, 260, "dense"),
    (5000, 500, "dense"),
    (400, 50, "sparse"),
    (400, 120, "sparse"),
    (400, 500, "sparse"),
    (1000, 2000, "sparse"),
]


def timed(function, *arguments, **options):
    start = time.process_time()
    return function(*arguments, **options), time.process_time() - start


def draw(n, p, truth, link, seed):
    """Six columns matter unless the truth is dense. Correlated designs are AR(1) with 0.7."""
    rng = np.random.default_rng([n, p, seed])
    X = correlated(rng, n, p, 0.7) if truth == "correlated" else rng.normal(size=(n, p))
    active = np.arange(p) if truth == "dense" else rng.choice(p, 6, replace=False)
    basis = np.zeros((p, 2))
    basis[active] = np.linalg.qr(rng.normal(size=(len(active), 2)))[0]
    return X, LINKS[link](Noise(rng, n), *(X @ basis).T), basis


def shape(n, p, truth, repetitions, links=("ratio", "product")):
    """Medians, with the dimension chosen."""
    row, seconds = {"n x p": f"{n:,} x {p:,}", "Truth": truth}, []
    for link in links:
        errors = []
        for seed in range(repetitions):
            X, y, basis = draw(n, p, truth, link, seed)
            fitted, taken = timed(AutoReduction().fit, X, y)
            errors.append(subspace_distance(fitted.components_, basis))
            seconds.append(taken)
        row[link] = float(np.median(errors))
    gram = min(timed(np.matmul, X.T, X)[1] for _ in range(3))
    return row | {"Seconds": np.median(seconds), "Over X'X": round(np.median(seconds) / gram)}


def table(options):
    for n, p, truth in SHAPES:
        yield shape(n, p, truth, options.repetitions)


def sweep(options):
    for n in (400, 3000):
        for truth in ("dense", "sparse", "correlated"):
            for p in (10, 30, 100, 200, 300, 600, 2000):
                if options.k in f"{n} {truth}":
                    yield shape(n, p, truth, options.repetitions, ["ratio"])


def noise(options):
    """How often y that is independent of X gets no direction."""
    rng = np.random.default_rng(0)
    for n, p in ((30, 5), (200, 10), (40, 35), (200, 150), (60, 300), (1000, 40)):
        row = {"n x p": f"{n:,} x {p}"}
        for name, of in (("Normal", np.positive), ("Lognormal", np.exp), ("Classes", np.signbit)):
            fits = (
                AutoReduction().fit(rng.normal(size=(n, p)), of(rng.normal(size=n)))
                for _ in range(options.repetitions)
            )
            row[name] = np.mean([fitted.dimension_ == 0 for fitted in fits])
        yield row


def against_least_squares(n, p, rng):
    X, new = rng.normal(size=(n, p)), rng.normal(size=(2000, p))
    truth = np.linalg.qr(rng.normal(size=(p, 1)))[0][:, 0]
    spread = 0.1 if n < 10 * p else 1.0
    y, unseen = (rows @ truth + spread * rng.normal(size=len(rows)) for rows in (X, new))
    fitted, seconds = timed(AutoReduction().fit, X, y)
    found = {"Auto": fitted.components_[0], "LS": np.linalg.lstsq(X - X.mean(axis=0), y)[0]}
    return (
        {f"{k} R²": np.corrcoef(new @ b, unseen)[0, 1] ** 2 for k, b in found.items()}
        | {"Error / LS": np.divide(*(subspace_distance(b, truth) for b in found.values()))}
        | {"Seconds": seconds}
    )


def linear(_):
    """Against least squares, which is efficient here. Small samples are repeated more."""
    rng = np.random.default_rng(0)
    for n, p, count in ((100, 80, 20), (500, 400, 5), (1_000_000, 20, 2)):
        means = pd.DataFrame(against_least_squares(n, p, rng) for _ in range(count)).mean()
        yield {"n x p": f"{n:,} x {p}", "Samples": count, **means}


def faint(options):
    """A second direction that only a million rows show."""
    for seed in range(options.repetitions):
        X, y, basis = draw(1_000_000, 20, "dense", "faint", seed)
        fitted, seconds = timed(AutoReduction().fit, X, y)
        error = subspace_distance(fitted.components_, basis)
        yield {"d": fitted.dimension_, "Error": error, "Seconds": seconds}


def timed_tables(folder):
    rng = np.random.default_rng(0)
    for path in sorted((folder / "regression").iterdir()):
        rows = pd.read_csv(path)
        rows = rows[: min(int(0.7 * len(rows)), 2000)]
        yield path.name.split(".")[0], rows.drop(columns="y"), rows["y"]
    X, y = load_digits(return_X_y=True)
    yield "digits", X, y.astype(str)
    X, y = rng.normal(size=(1200, 8)), rng.permutation(1200) % 120
    X[:, :3] += 2 * rng.normal(size=(120, 3))[y]
    yield "120 classes", X, y.astype(str)
    X, levels = (
        pd.DataFrame(rng.normal(size=(5000, 8))).add_prefix("x"),
        rng.integers(1000, size=5000),
    )
    y = X["x0"] + X["x1"] + rng.normal(size=1000)[levels] + 0.5 * rng.normal(size=5000)
    yield "1,000 levels", X.assign(level=levels.astype(str)), y
    ames = pd.read_csv(folder / "studies" / "ames.csv")
    ames = ames.fillna(ames.median(numeric_only=True)).fillna("none")
    yield "ames", ames.drop(columns="price"), ames["price"]


def speed(options):
    """Boosting gets a category's codes."""
    for name, X, y in timed_tables(options.data):
        if options.k in name:
            classes = np.asarray(y).dtype.kind == "U"
            boosting = HistGradientBoostingClassifier if classes else HistGradientBoostingRegressor
            coded = pd.DataFrame(X).apply(lambda x: x if x.dtype.kind in "fi" else x.factorize()[0])
            fitted, seconds = timed(AutoReduction().fit, X, y)
            peer = timed(boosting(random_state=0).fit, coded, y)[1]
            yield {
                "Table": name,
                "n x p": f"{len(X):,} x {X.shape[1]}",
                "d": fitted.dimension_,
                "Prior": fitted.prior_,
                "Seconds": seconds,
                "Boosting": peer,
                "Ratio": f"{seconds / peer:.1f}",
            }


def main():
    parts = {part.__name__: part for part in (table, sweep, noise, linear, faint, speed)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=parts)
    parser.add_argument("--repetitions", type=int, default=3)
    parser.add_argument("--data", type=Path, default=Path("../shared/data"))
    parser.add_argument("-k", default="", help="only the cases whose name holds this text")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    show(parts[options.part](options))


if __name__ == "__main__":
    main()
