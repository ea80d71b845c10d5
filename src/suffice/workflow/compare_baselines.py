"""scikit-learn's linear methods, tuned on the training rows, and how each shrinks OLS."""

import warnings
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from sklearn.cross_decomposition import PLSRegression
from sklearn.decomposition import PCA
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.linear_model import LinearRegression, RidgeCV
from sklearn.model_selection import KFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from suffice.core.errors import InputError
from suffice.core.parameters import is_auto
from suffice.core.subspace import leading_eigen
from suffice.core.typing import Array, Components

REGRESSORS = ("OLS", "PCR", "ridge", "PLS")
CLASSIFIERS = (*REGRESSORS, "LDA")
_MOST_COMPONENTS = 30


@dataclass(frozen=True)
class Split:
    """Encoded rows to fit and to predict."""

    train: Array
    y: Array
    test: Array

    @cached_property
    def standardised(self) -> tuple[Array, Array]:
        """Both sets of rows on the training rows' scale, in at most as many columns as rows.

        The regressions ignore a rotation, so wide data can be turned into their row space.
        """
        scaler = StandardScaler().fit(self.train)
        train, test = scaler.transform(self.train), scaler.transform(self.test)
        if not train.any():
            raise InputError("Every column of X is constant.")
        if train.shape[1] <= len(train):
            return train, test
        values, vectors = np.linalg.eigh(train @ train.T)
        real = values > 1e-13 * values[-1]
        roots, vectors = np.sqrt(values[real]), vectors[:, real]
        return vectors * roots, test @ train.T @ vectors / roots


def run_baseline(
    name: str, classes: bool, n_components: Components, seed: int, split: Split
) -> tuple[Array, float]:
    """The predictions for the test rows, and the number of components."""
    (X, new), y, labels = split.standardised, split.y, np.unique(split.y)
    if name == "LDA":
        lda = LinearDiscriminantAnalysis().fit(split.train, y)
        return lda.predict(split.test), min(len(labels) - 1, X.shape[1])

    target = (y[:, None] == labels).astype(float) if classes else y[:, None]
    dimension = np.nan
    if name in ("PCR", "PLS"):
        most = int(np.linalg.matrix_rank(X))
        size = _best_size(name, X, target, seed) if is_auto(n_components) else int(n_components)
        dimension = min(size, most)
        model = make_pipeline(PCA(dimension, random_state=seed), LinearRegression())
        model = model if name == "PCR" else PLSRegression(dimension, scale=False)
    else:
        model = RidgeCV(len(X) * np.logspace(-8, 3, 45)) if name == "ridge" else LinearRegression()
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "y residual is constant")
        model.fit(X, target)
    fitted = model.predict(new).reshape(len(new), -1)
    return labels[fitted.argmax(axis=1)] if classes else fitted[:, 0], dimension


def shrinkage_factors(X: Array, y: Array, coefficients: Array) -> Array:
    """How much of the OLS slope a linear fit keeps along each principal component, largest first.

    With Sigma = sum lambda_j v_j v_j' and s = cov(X, y), these are the phi_j in
    ``coefficients = sum phi_j v_j v_j' s / lambda_j``.
    """
    centred = X - X.mean(axis=0)
    values, vectors = leading_eigen(centred.T @ centred)
    return values * (np.ravel(coefficients) @ vectors) / (y @ centred @ vectors)


def _best_size(name: str, X: Array, target: Array, seed: int) -> int:
    """The number of components with the least cross-validated error.

    Both methods give nested, uncorrelated scores, so one fit to a fold serves every number.
    """
    errors: list[list[float]] = []
    for train, test in KFold(min(5, len(X)), shuffle=True, random_state=seed).split(X):
        centred = target - target[train].mean(axis=0)
        size = min(int(np.linalg.matrix_rank(X[train] - X[train].mean(axis=0))), _MOST_COMPONENTS)
        if not size:
            return 1
        model = PCA(size, random_state=seed) if name == "PCR" else PLSRegression(size, scale=False)
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "y residual is constant")
            scores = model.fit(X[train], target[train]).transform(X)
        slopes = np.linalg.lstsq(scores[train], centred[train])[0]
        residuals = centred[test]
        errors.append([])
        for column, slope in zip(scores[test].T, slopes, strict=True):
            residuals = residuals - np.outer(column, slope)
            errors[-1].append((residuals**2).sum())
    shortest = min(map(len, errors))
    return int(np.argmin(np.sum([fold[:shortest] for fold in errors], axis=0))) + 1
