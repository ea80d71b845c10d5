"""One saved model of each kind, which every later release must open.

`python -m tests.io.kept_models` writes those that are missing. A kept file is never rewritten.
Beside each, NAME.json holds its outputs, and NAME.details.json its summary, its documented
attributes and its scores after one more batch, all from the release that wrote it.
"""

import json
import re
import subprocess
import sys
import warnings
import zipfile
from copy import deepcopy
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

import suffice
from suffice import families
from suffice.io.models.archive import VERSION
from suffice.registry import ESTIMATORS, find

FOLDER = Path(__file__).parent / "kept"


@families.record("kept-geometric")
@dataclass(frozen=True)
class Geometric(families.Family):
    """A user's own family, with a setting."""

    least: int = 0
    name = "geometric"

    def statistics(self, x):
        return x - self.least

    def start(self, mean):
        return np.log(mean / (1 + mean))

    def cumulant(self, eta):
        return -np.log1p(-np.exp(eta[..., 0]))

    def moments(self, eta):
        mean = 1 / np.expm1(-eta)
        return mean, (mean * (1 + mean))[..., None]


def sir(*arguments, **options):
    return suffice.SlicedInverseRegression(*arguments, **options)


FAMILIES = (
    *("bernoulli", "poisson", "exponential", "gamma", "categorical", "multinomial", "dirichlet"),
    *("normal", "normal-independent", "normal-varying", "ising", "ising-sparse"),
)
# Settings under which an estimator holds other kinds of state than it does by default.
VARIANTS = {
    **{
        f"auto-{route}": {}
        for route in ("classes", "wide", "sir", "lad", "curves", "many", "noise")
    },
    **{f"expfam-{name}": {"family": name} for name in FAMILIES},
    "expfam-mixed": {},
    "expfam-objects": {"family": {"v0": families.Poisson(), "v1": families.Gamma()}},
    "expfam-graph": {"family": families.Ising([("v0", "v1")], likelihood="pseudo")},
    "expfam-own": {"family": Geometric(least=1)},
    "functional-response": {"curves": "response", "n_response_basis": 2},
    "functional-both": {"n_basis": 3, "n_response_basis": 2},
    "ksir-polynomial": {"n_components": 1, "kernel": "polynomial"},
    "elliptical-noise": {},
    "sir-robust": {"robust": True},
    "sir-groups": {},
    "sir-weights": {"random_state": np.random.default_rng(3)},
    "sir-noise": {"random_state": np.random.RandomState(3)},
    "sir-unnamed": {"n_components": 2},
    "sir-lone": {},
    "save-lone": {},
    "sir-batches": {},
    "sir-waiting": {},
    "dr-batches": {"cuts": [0.0]},
    "phd-batches": {"n_components": 1},
    "lad-batches": {"n_components": 1},
    "psvm-batches": {"n_components": 1, "loss": "least_squares"},
    "regressor-default": {},
    "regressor-kernel": {"estimator": suffice.KernelSlicedInverseRegression(1), "n_folds": None},
    "regressor-expfam": {"estimator": suffice.ExponentialFamilyReduction(1)},
    "sir-mixed": {},
    "sir-adjusted": {"n_components": 1},
    "sir-clusters": {"cuts": [-0.5, 0.5]},
    "sir-wavelengths": {"n_components": 1},
    "auto-censored": {},
    "regressor-adjusted": {"estimator": sir(1)},
    "regressor-several": {"estimator": sir(1)},
    "regressor-bent": {},
    "regressor-repeats": {},
    "regressor-piled": {"estimator": sir(1)},
    "regressor-skewed": {"estimator": sir(1)},
    "forecaster-passthrough": {"estimator": sir(1), "horizon": 2, "passthrough": ["v0"]},
}
# What `suffice fit --save` writes, with these options.
COMMANDS = {
    "command-regressor": ["--impute", "--missing", "-999"],
    "command-classifier": ["--categories", "v3"],
    "command-sir": ["--method", "sir", "--weights", "v3"],
}
KINDS = [entry.key for entry in ESTIMATORS] + list(VARIANTS) + list(COMMANDS)
# These took routes that AutoReduction had only in version 1.
RETIRED = ("auto-sir", "auto-lad", "auto-many")

_SHAPES = {
    "auto-wide": (40, 60),
    "auto-curves": (50, 40),
    "auto-many": (2520, 251),
    "auto-lad": (200, 4),
    "auto-sir": (120, 4),
    "sir-clusters": (400, 4),
}
_TWO_CLASSES = ("classifier", "auto-classes", "expfam-ising", "command-classifier")
_MIXED = ("regressor", "classifier", "expfam-mixed", "regressor-expfam", "sir-mixed", *COMMANDS)


def rows_for(kind):
    """Training rows, the same in every release: the legacy generator's stream is frozen."""
    rng = np.random.RandomState(0)
    n, p = _SHAPES.get(kind, (80, 4))
    X = pd.DataFrame(rng.standard_normal((n, p))).add_prefix("v")
    y = X["v0"] + 0.5 * X["v1"] + 0.2 * rng.standard_normal(n)
    if kind in _TWO_CLASSES or kind.endswith(("-batches", "-lone", "-waiting")):
        y = y if kind == "dr-batches" else pd.Series(np.where(y > 0, "high", "low"))
    if kind == "expfam-ising":
        X = (X + rng.standard_normal((n, p)) > 0).astype(float)
    if kind in _MIXED:
        X["v2"] = rng.choice(["a", "b", "c"], n)
        X["v3"] = rng.poisson(3, n).astype(float)
    if kind in ("regressor", "classifier", "command-regressor"):
        X.loc[::9, "v3"] = np.nan
    return _shaped(kind, X, y, rng)


def _shaped(kind, X, y, rng):
    match kind.split("-", 1):
        case _, "bernoulli" | "ising-sparse" | "graph":
            X = (X + rng.standard_normal(X.shape) + rng.standard_normal((80, 1)) > 0).astype(float)
        case _, "poisson" | "multinomial" | "own":
            X[:] = rng.poisson(np.exp(1 + X / 2)) + (kind == "expfam-own")
        case _, "exponential" | "gamma" | "dirichlet":
            X = np.exp(X / 2)
        case _, "categorical":
            X = (X + rng.standard_normal(X.shape)).round().clip(-1, 1)
        case _, "objects":
            X = X.assign(v0=rng.poisson(np.exp(1 + X["v0"] / 2)), v1=np.exp(X["v1"]))
        case "auto", "sir" | "lad":
            y = pd.Series(np.arange(len(X)) % 2).map({0: "low", 1: "high"})
            X["v0"] = np.where(y == "low", X["v0"], X["v0"] + 8 if "sir" in kind else X["v0"] * 30)
        case _, "curves":
            X = X.cumsum(axis=1) + 0.5 * rng.standard_normal(X.shape)
            y = X @ np.sin(np.linspace(0, 6, 40)) + rng.standard_normal(50)
        case _, "many":
            X.iloc[:, 4:] = 0.0  # so that the file packs small
        case _, "response" | "both":
            y = np.outer(y, np.sin(np.linspace(0, 3, 6))) + 0.1 * rng.standard_normal((80, 6))
        case _, "robust":
            X.loc[20, "v1"] = 60.0
        case _, "noise":
            y = pd.Series(rng.standard_normal(len(X)))
        case _, "unnamed":
            X, y = X.to_numpy(), y.round().to_numpy()
        case _, "lone":
            y[7] = "rare"
        case ["survival"] | [_, "censored"]:
            end = np.exp(1 + rng.standard_normal(len(y)))
            y = suffice.censored_times(np.exp(y) <= end, np.minimum(np.exp(y), end))
        case _, "wavelengths":
            X.columns = [400, 410, 420, 430]
        case _, "several":
            y = pd.DataFrame({"first": y, "second": np.exp(y / 2)})
        case _, "bent":
            y = y + (X["v2"] > 0) + np.sin(2 * X["v3"])
        case _, "repeats":
            X, y = X.iloc[np.r_[:55, :25]], y.iloc[np.r_[:55, :25]].to_numpy()
        case _, "piled":
            y = y.clip(lower=0)
        case _, "skewed":
            y = np.exp(2 * y)
        case "command", "sir":
            X["v3"] += 1
    return X, y


def adjusting(kind, n):
    return {"adjust": np.resize(["a", "b"], n)} if kind.endswith("-adjusted") else {}


def fitted(kind):
    X, y = rows_for(kind)
    key = kind.split("-")[0] if kind in VARIANTS else kind
    estimator = find(key).load()(**deepcopy(VARIANTS.get(kind, {})))
    if kind in ("regressor", "classifier", "survival"):
        estimator.set_params(estimator=sir())
    options = {
        "sir-groups": {"groups": np.arange(80) % 2},
        "sir-weights": {"sample_weight": np.linspace(0.5, 2, 80)},
    }
    with warnings.catch_warnings(action="ignore"):
        if kind.endswith("-waiting"):
            return estimator.partial_fit(X[y == "low"], y[y == "low"])
        if kind == "sir-clusters":
            return estimator.partial_fit(X, y, clusters=np.arange(400) // 2)
        if kind.endswith("-batches"):
            return estimator.partial_fit(X[:30], y[:30]).partial_fit(X[30:], y[30:])
        return estimator.fit(X, y, **options.get(kind, adjusting(kind, 80)))


def write(kind, path):
    if kind not in COMMANDS:
        with warnings.catch_warnings(action="ignore"):
            return suffice.save(fitted(kind), path)
    X, y = rows_for(kind)
    with TemporaryDirectory() as folder:
        X.assign(y=y).to_csv(f"{folder}/table.csv", index=False, na_rep="-999")
        command = ["-m", "suffice", "fit", f"{folder}/table.csv", "--response", "y", "--save", path]
        subprocess.run([sys.executable, *command, *COMMANDS[kind]], check=True, capture_output=True)


def outputs(model, kind):
    """Whatever the model computes for the first rows, as plain lists."""
    X = rows_for(kind)[0][:10]
    if kind in COMMANDS:
        X = X[list(model.feature_names_in_)]
    methods = ("transform", "reduce", "predict", "predict_proba", "predict_interval")
    if kind == "regressor-kernel":
        methods = methods[:-1]
    if kind.endswith("-waiting"):
        return {}
    if hasattr(model, "predict_survival_function"):
        curves = model.predict_survival_function(X, times=[0.5, 1, 2])
        return {"predict": model.predict(X).tolist(), "survival": np.asarray(curves).tolist()}
    return {
        name: np.asarray(
            getattr(model, name)(X, **adjusting(kind * ("predict" in name), 10))
        ).tolist()
        for name in methods
        if hasattr(model, name)
    }


def continued(model, kind):
    """The scores after the training rows, moved a little, have been added once more."""
    X, y = rows_for(kind)
    design = {"clusters": np.arange(400) // 2} if kind == "sir-clusters" else {}
    with warnings.catch_warnings(action="ignore"):
        model = deepcopy(model).partial_fit(X + 0.3 * np.sin(3 * X), y, **design)
        return {"dimension": model.dimension_, "scores": model.transform(X[:10]).tolist()}


def plain(value):
    """An attribute as JSON. An estimator is its documented attributes; other objects are None."""
    if isinstance(value, pd.DataFrame | pd.Series):
        frame = pd.DataFrame(value)
        parts = {"index": frame.index, "columns": frame.columns}
        return {k: list(map(str, v)) for k, v in parts.items()} | {"cells": plain(frame.to_numpy())}
    if isinstance(value, np.ndarray | np.generic):
        return plain(value.tolist())
    if isinstance(value, list | tuple):
        return list(map(plain, value))
    if hasattr(value, "get_params"):
        return {"class": type(value).__name__} | attributes(value)
    return value if isinstance(value, bool | int | float | str) else None


def attributes(model):
    """The fitted attributes that the manual or the model's own docstring names."""
    pages = Path(suffice.__file__).parents[2].glob("docs/*.md")
    text = type(model).__doc__ + "".join(page.read_text() for page in pages)
    names = {*re.findall(r"\b[a-z][a-z_]*_\b", text), "n_features_in_", "feature_names_in_"}
    found = {name: plain(getattr(model, name)) for name in sorted(names) if hasattr(model, name)}
    return {name: value for name, value in found.items() if len(str(value)) < 3000}


def details(model, kind):
    found = {}
    if not kind.endswith("-waiting"):
        with warnings.catch_warnings(action="ignore"):
            found = {"summary": repr(model.summary()), "attributes": attributes(model)}
    if hasattr(model, "partial_fit") and hasattr(model, "stream_") and kind not in _MIXED:
        found["continued"] = continued(model, kind)
    return found


def write_into(folder, kinds):
    folder.mkdir(parents=True, exist_ok=True)
    for kind in kinds:
        path = folder / f"{kind}.suffice"
        if not path.exists():
            write(kind, path)
            if path.stat().st_size > 5000:
                _pack(path)
        for suffix, describe in ((".json", outputs), (".details.json", details)):
            if not path.with_suffix(suffix).exists():
                with warnings.catch_warnings(action="ignore"):
                    found = describe(suffice.load(path), kind)
                path.with_suffix(suffix).write_text(json.dumps(found) + "\n")


def _pack(path):
    with zipfile.ZipFile(path) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)


if __name__ == "__main__":
    write_into(FOLDER / f"version-{VERSION}", [kind for kind in KINDS if kind not in RETIRED])
