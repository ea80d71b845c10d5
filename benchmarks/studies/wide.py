"""Accuracy on wide data: `python -m benchmarks.studies.wide STUDY [--repetitions N]`."""

import argparse
import resource
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.decomposition import PCA
from sklearn.linear_model import LinearRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import suffice
from benchmarks.studies import wide_cases as cases
from benchmarks.studies import wide_real as real

SPARSE_SETTINGS = {
    "five active": {},
    "five active, AR(0.5)": {"correlation": 0.5},
    "five active, AR(0.9)": {"correlation": 0.9},
    "five active, t5 rows": {"heavy_tails": True},
    "fifteen active": {"model": "fifteen"},
    "two classes": {"model": "binary"},
    "d = 2, product": {"model": "product"},
    "d = 2, product, AR(0.5)": {"model": "product", "correlation": 0.5},
    "d = 2, ratio": {"model": "ratio"},
    "noise": {"model": "noise"},
}


def averaged(measure, repetitions):
    """The mean of the tables that `measure(rng)` gives as dicts of rows."""
    tables = [pd.DataFrame(measure(np.random.default_rng(seed))).T for seed in range(repetitions)]
    return pd.concat(tables).groupby(level=list(range(tables[0].index.nlevels)), sort=False).mean()


def correlation(scores, indices):
    """The mean canonical correlation; a true index that has no partner counts as 0."""
    if not scores.any():
        return 0.0
    angles = suffice.principal_angles(scores - scores.mean(0), indices - indices.mean(0))
    return np.cos(angles).sum() / indices.reshape(len(indices), -1).shape[1]


def sparse(rng):
    rows = {}
    for name, setting in SPARSE_SETTINGS.items():
        X, y, truth = cases.sparse_problem(rng, n=700, **setting)
        active = truth.any(axis=0)
        for label, method in (
            ("SIR", suffice.SparseSlicedInverseRegression),
            ("SVM", suffice.SparsePrincipalSVM),
        ):
            fitted = method(n_resamples=0).fit(X[:200], y[:200])
            new = fitted.transform(X[200:])
            rows[name, label] = {
                "correlation": correlation(new, X[200:] @ truth.T) if len(truth) else np.nan,
                "all found": fitted.support_[active].all() if len(truth) else np.nan,
                "false": fitted.support_[~active].sum(),
                "right d": float(fitted.dimension_ == len(truth)),
            }
    return {key: pd.Series(row, dtype=float) for key, row in rows.items()}


def curves(rng):
    X, y, index, beta = cases.brownian_curves(rng, 1200)
    rows = {}
    for size in (2, 5, 10, 100, "auto"):
        method = suffice.SlicedInverseRegression(1)
        fitted = suffice.FunctionalReduction(method, n_basis=size).fit(X[:200], y[:200])
        rows[f"n_basis={size}"] = {
            "correlation": correlation(fitted.transform(X[200:]), index[200:]),
            "cosine": np.cos(suffice.principal_angles(fitted.coefficient_curves_, beta))[0],
            "basis": fitted.n_basis_,
        }
    return rows


def curve_responses(rng):
    numbers = rng.standard_normal((1200, 8))
    paths, _, index, _ = cases.brownian_curves(rng, 1200)
    rows = {}
    for kind, X, indices in (
        ("response", numbers, np.column_stack([numbers[:, :2].sum(1) / 2**0.5, numbers[:, 2]])),
        ("both", paths, np.column_stack([index, paths.mean(axis=1) * 3**0.5])),
    ):
        Y = cases.response_curves(rng, *indices[:200].T)
        fitted = suffice.FunctionalReduction(curves=kind).fit(X[:200], Y)
        rows[kind] = {
            "correlation": correlation(fitted.transform(X[200:]), indices[200:]),
            "right d": float(fitted.dimension_ == 2),
        }
    return rows


def forecasts(rng):
    X, y = cases.factor_panel(rng)
    methods = {
        "default": None,
        "DirectionalRegression(2)": suffice.DirectionalRegression(2),
        "SlicedInverseRegression(2)": suffice.SlicedInverseRegression(2),
    }
    rows = {
        name: suffice.SufficientForecaster(method).fit(X[:300], y[:300]).score(X[300:], y[300:])
        for name, method in methods.items()
    }
    linear = make_pipeline(StandardScaler(), PCA(6), LinearRegression()).fit(X[:299], y[1:300])
    rows["linear on six factors"] = linear.score(X[300:-1], y[301:])
    return {name: {"R squared": value} for name, value in rows.items()}


def memory():
    """The process's peak so far, which includes Python, the libraries and X."""
    X, y, _ = cases.sparse_problem(np.random.default_rng(0), n=500, p=20_000)
    rows = {}
    for method in (suffice.SparseSlicedInverseRegression, suffice.SparsePrincipalSVM):
        selected = method().fit(X, y).selected_
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1024
        rows[method.__name__] = {"peak MB": peak, "selected": " ".join(selected)}
    return pd.DataFrame(rows).T


def main():
    studies = {
        "sparse": lambda: averaged(sparse, options.repetitions),
        "curves": lambda: averaged(curves, options.repetitions),
        "curve-responses": lambda: averaged(curve_responses, options.repetitions),
        "forecasts": lambda: averaged(forecasts, options.repetitions),
        "memory": memory,
        "spectra": lambda: real.spectra(options.data, options.repetitions),
        "macroeconomy": lambda: real.macroeconomy(options.data),
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("study", choices=studies)
    parser.add_argument("--repetitions", type=int, default=100)
    parser.add_argument("--data", type=Path, default=Path("../shared/data"))
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    print(studies[options.study]().round(3).to_string())


if __name__ == "__main__":
    main()
