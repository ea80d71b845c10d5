"""The default on hundreds of tables: `python -m benchmarks.studies.public_tables PART FOLDER`.

FOLDER is a copy of Vincent Arel-Bundock's Rdatasets. Rows keep their published order. The response
is the last column that could be one, so many regressions mean little; but every table is real.
"""

import argparse
import warnings
from itertools import islice
from pathlib import Path

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from scipy.stats import gmean
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from sklearn.linear_model import LogisticRegressionCV, RidgeCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import suffice
from benchmarks.studies.kernels import header, row
from benchmarks.studies.prediction import as_numbers, covered, fitted, known

# Added to both errors of a ratio, so that tables which every method fits exactly count as ties.
NEGLIGIBLE = 0.01


def tables(folder):
    """X and y of the complete rows of each table of 200 to 4,000 rows and 5 to 40 columns."""
    index = pd.read_csv(folder / "datasets.csv").query("200 <= Rows <= 4000 and 5 <= Cols <= 40")
    index = index.drop_duplicates(["Rows", "Cols"]).sample(frac=1, random_state=0)
    for package, item in zip(index["Package"], index["Item"], strict=True):
        path = folder / "csv" / package / f"{item}.csv"
        try:
            table = suffice.read_table(path)
            response = next(filter(lambda name: could_respond(table[name]), table.columns[:0:-1]))
            table = suffice.read_table(path, response)
        except (suffice.InputError, FileNotFoundError, StopIteration):
            continue
        table = table.loc[:, table.isna().mean() < 0.1].dropna()
        if response in table and len(table) >= 200 and 4 <= as_numbers(table).shape[1] <= 100:
            yield table.drop(columns=response), table[response]


def could_respond(column):
    counts = column.value_counts()
    if column.dtype != "category" and len(counts) > 10:
        return not column.is_monotonic_increasing
    return 2 <= len(counts) <= 8 and counts.min() >= 20


def predicted(frame, y):
    """Errors on a random 30% of the rows: the Brier score, or the RMSE over y's deviation."""
    train, test = np.split(np.random.default_rng(0).permutation(len(y)), [len(y) * 7 // 10])
    train, test, X = np.sort(train), test[known(frame, train)[test]], as_numbers(frame)
    if classes := y.dtype == "category" or y.nunique() == 2:
        y, ours = pd.factorize(y, sort=True)[0], suffice.SufficientClassifier()
        linear = LogisticRegressionCV(Cs=np.logspace(-3, 2, 6), cv=3, scoring="neg_log_loss")
        boosting = HistGradientBoostingClassifier(random_state=0)
    else:
        y, ours, linear = y.to_numpy(), suffice.SufficientRegressor(), RidgeCV(np.logspace(-3, 4))
        boosting = HistGradientBoostingRegressor(random_state=0)

    def error(model, rows):
        if classes:
            misses = model.predict_proba(rows) - np.eye(y.max() + 1)[y[test]]
            return np.mean(np.sum(misses**2, axis=1))
        return np.sqrt(np.mean((model.predict(rows) - y[test]) ** 2)) / y.std()

    with warnings.catch_warnings(record=True, action="always") as caught:
        seconds = fitted(ours, frame.iloc[train], y[train])[1]
    their_seconds = fitted(boosting, X[train], y[train])[1]
    linear = make_pipeline(StandardScaler(), linear).fit(X[train], y[train])
    own = NEGLIGIBLE + error(ours, frame.iloc[test])
    peers = NEGLIGIBLE + np.array([error(boosting, X[test]), error(linear, X[test])])
    return {
        "kind": "classes" if classes else "numbers",
        "rows": "dependent"
        if any("clusters=" in str(w.message) for w in caught)
        else "independent",
        "boosting": own / peers[0],
        "better": own / peers.min(),
        "time": seconds / their_seconds,
        "coverage": np.nan if classes else covered(ours, frame.iloc[test], y[test]).mean(axis=0),
    }


def prediction(results):
    header(
        "y", "Rows", "Tables", "Over boosting", "Over the better", "Above 1.2", "Time", "Coverage"
    )
    for (kind, rows), own in results.groupby(["kind", "rows"]):
        ratios = (f"{gmean(own[name]):.2f}" for name in ("boosting", "better"))
        shares = np.mean(own["coverage"].tolist(), axis=0) if kind == "numbers" else []
        worse, coverage = str((own["better"] > 1.2).sum()), ", ".join(f"{x:.3f}" for x in shares)
        row(kind, rows, str(len(own)), *ratios, worse, f"{own['time'].median():.0f}", coverage)


def shuffled(frame, y):
    """Whether shuffled y gets a direction, and how often shuffled columns are rejected."""
    rng, auto = np.random.default_rng(0), suffice.AutoReduction()
    idle = frame.iloc[rng.permutation(len(y)), rng.choice(frame.shape[1], 2)].set_axis(frame.index)
    widened = pd.concat([frame, idle.set_axis(["idle 1", "idle 2"], axis=1)], axis=1)
    p_values = suffice.variable_tests(auto, widened, y)["p_value"].iloc[-2:]
    dimension = auto.fit(frame, y.iloc[rng.permutation(len(y))].set_axis(y.index)).dimension_
    return {"Shuffled y has a direction": dimension > 0, "Idle rejected": np.mean(p_values < 0.05)}


def noise(results):
    header("Tables", *results)
    row(str(len(results)), *(f"{share:.1%}" for share in results.mean()))


PARTS = {"prediction": (predicted, prediction), "noise": (shuffled, noise)}


def quietly(function, *arguments):
    with warnings.catch_warnings(action="ignore"):
        return function(*arguments)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=PARTS)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--tables", type=int, default=300)
    parser.add_argument("--jobs", type=int, default=1)
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    measure, show = PARTS[options.part]
    chosen = islice(tables(options.folder), options.tables)
    results = Parallel(options.jobs)(delayed(quietly)(measure, *table) for table in chosen)
    show(pd.DataFrame(results))


if __name__ == "__main__":
    main()
