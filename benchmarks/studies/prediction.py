"""Accuracy, coverage and time on new rows: `python -m benchmarks.studies.prediction`."""

import argparse
import time
import warnings
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import expit
from scipy.stats import gmean
from sklearn.cross_decomposition import PLSRegression
from sklearn.datasets import load_digits
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from sklearn.linear_model import LogisticRegressionCV, RidgeCV
from sklearn.metrics import root_mean_squared_error
from sklearn.model_selection import GridSearchCV, KFold, StratifiedKFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import suffice
from benchmarks.studies.kernels import header, row
from benchmarks.studies.simulators import SIMULATORS, active_direction
from suffice.prediction.conformal import ErrorsByNearness
from suffice.prediction.profile import n_leading

DATA = Path(__file__).parents[3] / "shared" / "data"
LEVELS = (0.8, 0.9, 0.95)
SMALL = 400  # rows, below which coverage is averaged over several deals into folds
# File, response, columns to leave out.
OTHER_REGRESSIONS = (
    ("slump.csv", "flow", ["slump", "strength"]),
    ("ais.csv", "LBM", ["Label", "Bfat"]),
    ("auto_mpg.csv", "mpg", ["name"]),
    ("tecator.csv", "fat", ["water", "protein"]),
    ("abalone.csv", "rings", []),
    ("studies/ames.csv", "price", ["Order", "PID"]),
)
OTHER_CLASSES = (
    ("studies/prostate_genes.csv.gz", "y", []),
    ("studies/tissue_genes.csv.gz", "y", []),
    ("sonar.csv", "Class", []),
    ("ionosphere.csv", "Class", []),
)


def tables(folder, others, wanted):
    """Each table's name, X and y. Those of the folder are shuffled already."""
    files = [(path.relative_to(DATA), "y", []) for path in sorted((DATA / folder).iterdir())]
    for file, response, unused in [*files, *others]:
        name = Path(file).name.partition(".")[0]
        if not wanted or name in wanted:
            frame = pd.read_csv(DATA / file).drop(columns=unused)
            frame = frame if isinstance(file, Path) else frame.sample(frac=1, random_state=0)
            y = frame.pop(response).to_numpy()
            yield (
                name,
                frame.astype(dict.fromkeys(frame.select_dtypes(exclude="number"), "category")),
                y,
            )


def first_rows(n):
    cut = min(int(0.7 * n), 2000)
    return np.arange(cut), np.arange(cut, n)


def as_numbers(frame):
    return (
        pd.get_dummies(frame, drop_first=True, dtype=float)
        .fillna(frame.median(numeric_only=True))
        .to_numpy()
    )


def fitted(model, X, y):
    start = time.process_time()
    return model.fit(X, y), time.process_time() - start


def xrfm_predictions(X, y, new):
    """xRFM at its defaults, on standardised data, with a fifth of the rows for validation."""
    from xrfm import xRFM

    scaler, cut = StandardScaler().fit(X), len(y) * 4 // 5
    X, new = (scaler.transform(rows).astype(np.float32) for rows in (X, new))
    target = ((y - y.mean()) / y.std()).astype(np.float32)[:, None]
    start, model = time.process_time(), xRFM(device="cpu", random_state=0, verbose=False)
    model.fit(X[:cut], target[:cut], X[cut:], target[cut:])
    seconds = time.process_time() - start
    return y.mean() + y.std() * np.ravel(model.predict(new)), seconds


def regression(options):
    """Test error over the standard deviation of y."""
    header(
        "Table",
        "Rows x columns",
        "d",
        "suffice",
        "Boosting",
        "Ridge",
        "xRFM",
        "Seconds: suffice, boosting, xRFM",
    )
    found = []
    for name, frame, y in tables("regression", OTHER_REGRESSIONS, options.tables):
        (train, test), X = first_rows(len(y)), as_numbers(frame)
        ours, seconds = fitted(suffice.SufficientRegressor(), frame.iloc[train], y[train])
        boosting, their_seconds = fitted(HistGradientBoostingRegressor(), X[train], y[train])
        ridge = make_pipeline(StandardScaler(), RidgeCV(np.logspace(-3, 4, 15))).fit(
            X[train], y[train]
        )
        test = test[known(frame, train)[test]]
        guesses = [
            ours.predict(frame.iloc[test]),
            boosting.predict(X[test]),
            ridge.predict(X[test]),
        ]
        errors = [root_mean_squared_error(y[test], guess) / y[test].std() for guess in guesses]
        peer = [np.nan, np.nan]
        if find_spec("xrfm"):
            guess, peer[1] = xrfm_predictions(X[train], y[train], X[test])
            peer[0] = root_mean_squared_error(y[test], guess) / y[test].std()
        times = [seconds, their_seconds, peer[1]]
        shown = [f"{error:.3f}" for error in (*errors, peer[0])]
        row(name, f"{len(train):,} x {X.shape[1]}", str(ours.reduction_.dimension_), *shown, times)
        if (DATA / "regression" / f"{name}.csv.gz").exists():
            found.append([*errors, peer[0], *times])
    if found:
        errors, times = np.hsplit(np.array(found), [4])
        print("Over boosting, ridge and xRFM:", gmean(errors[:, :1] / errors[:, 1:]).round(2))
        print("Seconds in all:", times.sum(axis=0).round(1))


def known(frame, train):
    """The rows whose categories all occur in training."""
    labels = frame.select_dtypes("category")
    seen = [cells.isin(cells.iloc[train]) | cells.isna() for _, cells in labels.items()]
    return np.all([np.ones(len(frame), dtype=bool), *seen], axis=0)


def classes(options):
    """Brier score. The small tables outside the folder are scored by five-fold cross-validation."""
    header(
        "Table",
        "Rows x columns",
        "suffice",
        "Boosting",
        "Logistic",
        "Accuracy: suffice, PLS-DA",
        "Seconds: suffice, boosting",
    )
    small = [Path(file).name.partition(".")[0] for file, _, _ in OTHER_CLASSES]
    digits = load_digits(as_frame=True).frame.sample(frac=1, random_state=0)
    bundled = [("digits", digits.iloc[:, :-1], digits["target"].to_numpy())]
    bundled *= not options.tables or "digits" in options.tables
    for name, frame, labels in [*bundled, *tables("classes", OTHER_CLASSES, options.tables)]:
        X, y = as_numbers(frame), pd.factorize(labels, sort=True)[0]
        truth, found, times = np.eye(y.max() + 1)[y], [], []
        parts = list(StratifiedKFold().split(X, y)) if name in small else [first_rows(len(y))]
        for train, test in parts:
            ours, seconds = fitted(suffice.SufficientClassifier(), frame.iloc[train], y[train])
            boosting, their_seconds = fitted(HistGradientBoostingClassifier(), X[train], y[train])
            search = LogisticRegressionCV(Cs=np.logspace(-3, 2, 6), cv=3, scoring="neg_log_loss")
            logistic = make_pipeline(StandardScaler(), search).fit(X[train], y[train])
            pls = GridSearchCV(PLSRegression(), {"n_components": [1, 2, 4, 8]}, cv=3)
            pls.fit(X[train], truth[train])
            chances = [ours.predict_proba(frame.iloc[test])]
            chances += [model.predict_proba(X[test]) for model in (boosting, logistic)]
            briers = [np.sum((each - truth[test]) ** 2, axis=1) for each in chances]
            hits = [each.argmax(axis=1) == y[test] for each in (chances[0], pls.predict(X[test]))]
            found.append([*briers, *hits])
            times.append([seconds, their_seconds])
        means = np.hstack(found).mean(axis=1)
        shown = [f"{mean:.3f}" for mean in means[:3]]
        row(name, f"{len(train):,} x {X.shape[1]:,}", *shown, means[3:], np.mean(times, axis=0))


def covered(model, X, y):
    bounds = [model.predict_interval(X, level).T for level in LEVELS]
    return np.array([(lower <= y) & (y <= upper) for lower, upper in bounds]).T


def coverage(options):
    """Pooled over five folds, each with a whole fit; for a small table, over several deals."""
    header("Table", "Rows", "At 80, 90, 95%", "Repeats: their share, and their coverage")
    for name, frame, y in tables("regression", OTHER_REGRESSIONS, options.tables):
        hits, repeats = [], []
        deals = [KFold(shuffle=True, random_state=seed) for seed in range(1, options.repetitions)]
        for deal in [KFold(), *deals * (len(y) < SMALL)]:
            for train, test in deal.split(frame):
                model = suffice.SufficientRegressor().fit(frame.iloc[train], y[train])
                test = test[known(frame, train)[test]]
                hits.append(covered(model, frame.iloc[test], y[test]))
                repeats.append(repeated(model, frame.iloc[test]))
        hits, near = np.concatenate(hits), np.concatenate(repeats)
        of_repeats = f"{near.mean():.0%}: {_shares(hits[near])}" if near.any() else ""
        row(name, f"{len(y):,}", _shares(hits), of_repeats)


def repeated(model, X):
    """The rows that the model takes for repeats of training rows."""
    errors = model.result_.errors
    if isinstance(errors, ErrorsByNearness):
        return errors.neighbourhood.holds(model.encoder_.matrix(X))
    return np.zeros(len(X), dtype=bool)


def _shares(hits):
    return ", ".join(f"{share:.3f}" for share in hits.mean(axis=0))


def draw(case, n, p, rng):
    X, noise = rng.standard_normal((n, p)), rng.standard_normal(n)
    a, b = X[:, :2].T.copy()
    if case == "missing cells":
        X[rng.random((n, p)) < 0.1] = np.nan
    responses = {
        "curved": a * (a + b + 1) + 0.2 * noise,
        "varying noise": a + 0.5 * np.exp(b) * noise,
        "missing cells": a + b + 0.2 * noise,
        "no dependence": noise,
        "dense": X.sum(axis=1) / np.sqrt(p) + 0.2 * noise,
        "lognormal": np.exp(a + 0.7 * noise),
        "counts": rng.poisson(np.exp(a)),
        "share": expit(2 * a + noise),
        "95% zeros": (rng.random(n) < expit(a - 3.3)) * np.exp(7 + 1.2 * noise),
    }
    return X, responses[case]


def responses(options):
    header("Case", "n x p", "At 80, 90, 95%", "Predicted total over training total", "Least end")
    shapes = {"no dependence": (100, 30), "dense": (150, 100), "95% zeros": (2000, 6)}
    usual = ("curved", "varying noise", "missing cells", "lognormal", "counts", "share")
    for case, (n, p) in (dict.fromkeys(usual, (300, 6)) | shapes).items():
        hits, totals, ends = [], [], []
        for seed in range(options.repetitions):
            rng = np.random.default_rng(seed)
            (X, y), new = draw(case, n, p, rng), draw(case, 3000, p, rng)
            model = suffice.SufficientRegressor().fit(X, y)
            hits.append(covered(model, *new))
            totals.append(model.predict(new[0]).mean() / y.mean())
            ends.append(model.predict_interval(new[0]).min())
        positive = ([np.mean(totals)], [min(ends)]) if y.min() >= 0 else ("", "")
        row(case, f"{n:,} x {p}", np.mean(hits, (0, 1)), *positive)


def simulators(_):
    header(
        "Model", "Leading components", "Held-out R² with 1, 2", "Degrees from the active direction"
    )
    for function, p in SIMULATORS:
        U = np.random.default_rng(1).uniform(-1, 1, (300, p))
        model = suffice.SufficientRegressor().fit(U, function(U))
        profile, first = model.profile(U, function(U)), model.reduction_.components_[0]
        cosine = abs(first @ active_direction(function, p)) / np.linalg.norm(first)
        scores = ", ".join(f"{score:.3f}" for score in profile["score"][1:3])
        row(function.__name__, str(n_leading(profile)), scores, [np.degrees(np.arccos(cosine))])


def million(_):
    header("Table", "Seconds to predict a million rows: suffice, boosting")
    for name, frame, y in tables("regression", (), ["concrete", "kin40k"]):
        train, X, times = first_rows(len(y))[0], frame.to_numpy(), []
        new = np.resize(X, (1_000_000, X.shape[1]))
        for model in (suffice.SufficientRegressor(), HistGradientBoostingRegressor()):
            model.fit(X[train], y[train])
            start = time.process_time()
            model.predict(new)
            times.append(time.process_time() - start)
        row(name, times)


def rows(_):
    """A rough function of eight columns, which needs every part of the link."""
    header("Rows", "Seconds: suffice, boosting", "Test error: suffice, boosting")
    rng = np.random.default_rng(0)
    X = rng.standard_normal((53_000, 8))
    mean = np.sin(2 * X[:, :3]).prod(axis=1) + (np.abs(X[:, 3:6]) > 0.7).sum(axis=1)
    y = mean + 0.2 * rng.standard_normal(len(X))
    for n in (12_000, 24_000, 48_000):
        models = suffice.SufficientRegressor(), HistGradientBoostingRegressor(random_state=0)
        times = [fitted(model, X[:n], y[:n])[1] for model in models]
        errors = [root_mean_squared_error(y[-5000:], model.predict(X[-5000:])) for model in models]
        row(f"{n:,}", times, np.array(errors) / y.std())


def main():
    simulated, real = (responses, simulators, rows), (regression, classes, coverage, million)
    studies = {study.__name__: study for study in simulated + real * DATA.is_dir()}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("studies", nargs="*", help=f"any of: {', '.join(studies)}")
    parser.add_argument("--tables", nargs="*", help="names of real tables; all by default")
    parser.add_argument("--repetitions", type=int, default=8)
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    for name in options.studies or studies:
        studies[name](options)


if __name__ == "__main__":
    main()
