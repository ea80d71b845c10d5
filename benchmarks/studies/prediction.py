"""Coverage and calibration on new rows: `python -m benchmarks.studies.prediction`."""

import argparse
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.metrics import log_loss
from sklearn.model_selection import RepeatedKFold, StratifiedKFold, cross_val_predict

import suffice
from benchmarks.studies.kernels import header, row

DATA = Path(__file__).parents[3] / "shared" / "data"
LEVELS = (0.5, 0.8, 0.9, 0.95)
# File, response, columns to leave out.
REGRESSIONS = (
    ("slump", "flow", ["slump", "strength"]),
    ("ais", "LBM", ["Label", "Bfat"]),
    ("auto_mpg", "mpg", ["name"]),
    ("concrete", "strength", []),
    ("abalone", "rings", []),
)
CLASSIFICATIONS = (("sonar", "Class"), ("ionosphere", "Class"), ("housevotes84", "party"))


def draw(case, n, p, rng):
    X, noise = rng.standard_normal((n, p)), rng.standard_normal(n)
    a, b = X[:, :2].T.copy()
    if case == "missing cells":
        X[rng.random((n, p)) < 0.1] = np.nan
    responses = {
        "curved": a * (a + b + 1) + 0.2 * noise,
        "varying noise": a + 0.5 * np.exp(b) * noise,
        "skewed noise": np.exp(a / 2) + 0.3 * rng.exponential(size=n) ** 2,
        "missing cells": a + b + 0.2 * noise,
        "no dependence": noise,
    }
    return X, responses[case], b


def covered(model, X, y):
    bounds = [model.predict_interval(X, level).T for level in LEVELS]
    return np.array([(lower <= y) & (y <= upper) for lower, upper in bounds]).T


def simulated(repetitions):
    auto, sir = suffice.AutoReduction(), suffice.SlicedInverseRegression(1)
    cases = [
        ("curved", 200, 10, auto),
        ("varying noise", 400, 6, auto),
        ("varying noise", 400, 6, suffice.DirectionalRegression(2)),
        ("curved", 100, 10, suffice.KernelCanonicalCorrelation(1)),
        ("skewed noise", 100, 30, sir),
        ("missing cells", 400, 6, sir),
        ("no dependence", 100, 30, sir),
    ]
    header("Case", "n x p", "Reduction", "At 50, 80, 90, 95%", "At 90%, by third of x1")
    for case, n, p, reduction in cases:
        hits, thirds = [], []
        for seed in range(repetitions):
            rng = np.random.default_rng(seed)
            model = suffice.SufficientRegressor(reduction).fit(*draw(case, n, p, rng)[:2])
            X, y, b = draw(case, 1500, p, rng)
            hits.append(covered(model, X, y))
            thirds.append([part.mean() for part in np.split(hits[-1][np.argsort(b), 2], 3)])
        row(case, f"{n} x {p}", repr(reduction), np.mean(hits, (0, 1)), np.mean(thirds, 0))


def real(_):
    header("Data", "Rows", "At 50, 80, 90, 95%")
    for name, response, unused in REGRESSIONS:
        frame = pd.read_csv(DATA / f"{name}.csv").drop(columns=unused)
        y = frame.pop(response).to_numpy()
        hits = []
        folds = RepeatedKFold(n_splits=5, n_repeats=4 if len(y) < 500 else 1, random_state=0)
        for train, test in folds.split(frame):
            model = suffice.SufficientRegressor(suffice.PrincipalSVM())
            hits.append(covered(model.fit(frame.iloc[train], y[train]), frame.iloc[test], y[test]))
        row(name, str(len(y)), np.concatenate(hits).mean(axis=0))


def probabilities(_):
    header("Data", "Reduction", "Log loss", "With n_folds=None")
    folds = StratifiedKFold(5, shuffle=True, random_state=0)
    for name, response in CLASSIFICATIONS:
        frame = pd.read_csv(DATA / f"{name}.csv")
        y = frame.pop(response)
        for reduction in (suffice.SlicedInverseRegression(1), suffice.KernelPrincipalSVM(1)):
            models = [suffice.SufficientClassifier(reduction, n_folds=k) for k in (5, None)]
            held = [
                cross_val_predict(m, frame, y, cv=folds, method="predict_proba") for m in models
            ]
            row(name, type(reduction).__name__, *([log_loss(y, chances)] for chances in held))


def main():
    studies = {f.__name__: f for f in (simulated, real, probabilities)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("studies", nargs="*", help=f"any of: {', '.join(studies)}")
    parser.add_argument("--repetitions", type=int, default=20)
    options = parser.parse_args()
    warnings.simplefilter("ignore", suffice.SufficeWarning)
    for name in options.studies or (studies if DATA.is_dir() else ["simulated"]):
        studies[name](options.repetitions)


if __name__ == "__main__":
    main()
