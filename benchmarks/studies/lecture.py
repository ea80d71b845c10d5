"""The examples of Bura's 2017 lecture: two variances, the Ising simulation and the Zoo data."""

import argparse
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import softmax
from scipy.stats import chi2
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis, QuadraticDiscriminantAnalysis

import suffice
from suffice import EllipticalReduction, ExponentialFamilyReduction
from suffice.families import Ising

SIZES = (100, 200, 500, 1000)
# Mean and SD of the angle at each size, and the repetitions, from a separately written fit.
# The lecture's own table is not available.
EXPECTED_ANGLES = {
    (4, "true graph"): ((45.5, 18.8), (37.5, 16.5), (23.9, 10.2), (16.8, 7.1)),
    (4, "all pairs"): ((60.2, 14.7), (52.9, 13.9), (37.1, 10.6), (27.7, 7.9)),
    (4, "independence"): ((83.4, 1.2), (82.7, 0.6), (82.2, 0.2), (82.1, 0.1)),
    (6, "true graph"): ((51.7, 17.1), (42.5, 14.7), (30.3, 10.3), (22.6, 8.4)),
    (6, "all pairs"): ((70.5, 10.8), (63.9, 9.8), (50.7, 9.3), (41.5, 7.8)),
    (6, "independence"): ((83.5, 1.0), (83.0, 0.8), (82.4, 0.3), (82.2, 0.1)),
    (10, "true graph"): ((62.6, 13.7), (49.2, 10.7), (36.5, 9.3), (28.9, 7.2)),
    (10, "all pairs"): ((80.1, 6.2), (73.0, 5.4), (64.3, 5.9), (56.8, 5.5)),
    (10, "independence"): ((84.8, 1.5), (83.5, 0.7), (82.7, 0.4), (82.4, 0.2)),
}
EXPECTED_REPETITIONS = {4: 300, 6: 200, 10: 100}
TRUE_WEIGHTS = pd.Series({"x0": 1, "x1": 1, "x2": 1, "x3": 1, "x0:x1": 10, "x2:x3": 10}) / 204**0.5


class DiagonalQDA(ClassifierMixin, BaseEstimator):
    """Normal classes with diagonal covariances, each raised by 1% of the pooled variance."""

    def fit(self, X, y):
        self.classes_, codes, counts = np.unique(y, return_inverse=True, return_counts=True)
        self.priors_ = counts / len(y)
        self.means_ = np.array([X[codes == k].mean(axis=0) for k in range(len(counts))])
        variances = np.array([X[codes == k].var(axis=0) for k in range(len(counts))])
        self.variances_ = variances + 0.01 * self.priors_ @ variances
        return self

    def predict(self, X):
        costs = (X[:, None] - self.means_) ** 2 / self.variances_ + np.log(self.variances_)
        return self.classes_[(costs.sum(axis=2) - 2 * np.log(self.priors_)).argmin(axis=1)]


def errors(reduction, classifiers, X, y, new_X, new_y):
    """Each classifier's number of errors on new rows, after one fit of the reduction."""
    fitted = clone(reduction).fit(X, y)
    scores, new_scores = fitted.transform(X), fitted.transform(new_X)
    return np.array([(c.fit(scores, y).predict(new_scores) != new_y).sum() for c in classifiers])


def two_variances(rng, n):
    y = rng.integers(2, size=n)
    return rng.standard_normal((n, 10)) * np.sqrt(1 + 9 * y)[:, None], y


def variance_table(repetitions):
    reductions = {
        "EllipticalReduction()": EllipticalReduction(),
        "the same, moment form": EllipticalReduction(method="moment"),
        "the same, q and not its log": EllipticalReduction(method="moment", quadratic="raw"),
        "SIR, d = 1": suffice.SlicedInverseRegression(1),
        "SAVE, d = 2": suffice.SlicedAverageVarianceEstimation(2),
        "DR, d = 2": suffice.DirectionalRegression(2),
        "LAD, d = 2": suffice.LikelihoodAcquiredDirections(2),
    }
    classifiers = LinearDiscriminantAnalysis(), QuadraticDiscriminantAnalysis()
    rng, results = np.random.default_rng(0), []
    for _ in range(repetitions):
        data = *two_variances(rng, 200), *two_variances(rng, 2000)
        results.append([errors(own, classifiers, *data) / 20 for own in reductions.values()])
    cells = np.vectorize("{:.2f} ({:.2f})".format)(np.mean(results, 0), np.std(results, 0))
    table = pd.DataFrame(cells, index=list(reductions), columns=["LDA", "QDA"])
    limit = 10 * np.log(10) / 0.9
    table.loc["Bayes rule"] = f"{50 * (chi2.sf(limit, 10) + chi2.cdf(limit / 10, 10)):.2f}"
    return table


def ising_pairs(rng, n, p):
    y, states = rng.normal(0, 0.5**0.5, n), np.array([[0, 0], [0, 1], [1, 0], [1, 1]])
    pairs = []
    for pair in range(p // 2):
        chances = softmax(np.outer(y * (pair < 2), [0, 1, 1, 12]) / 204**0.5, axis=1)
        pairs.append(states[rng.multinomial(1, chances).argmax(axis=1)])
    return np.hstack(pairs), y


def ising_angle(family, X, y):
    fitted = ExponentialFamilyReduction(1, family=family, basis="polynomial", degree=1).fit(X, y)
    weights = pd.Series(fitted.components_[0], fitted.terms_)
    return np.degrees(suffice.principal_angles(*weights.align(TRUE_WEIGHTS, fill_value=0))[0])


def ising_table(repetitions):
    rows = {}
    for (p, name), expected in EXPECTED_ANGLES.items():
        graph = Ising([(first, first + 1) for first in range(0, p, 2)])
        family = {"true graph": graph, "all pairs": "ising", "independence": "bernoulli"}[name]
        cells, gaps = [], []
        for n, (mean, spread) in zip(SIZES, expected, strict=True):
            rng = np.random.default_rng([p, n])
            angles = [ising_angle(family, *ising_pairs(rng, n, p)) for _ in range(repetitions)]
            # The last term is the variance of rounding the expected mean to one decimal.
            variance = (
                np.var(angles) / repetitions + spread**2 / EXPECTED_REPETITIONS[p] + 0.01 / 12
            )
            cells.append(f"{np.mean(angles):.1f} / {mean}")
            gaps.append(abs(np.mean(angles) - mean) / np.sqrt(variance))
        rows[p, name] = [*cells, f"{max(gaps):.1f}"]
    return pd.DataFrame(rows, index=[*(f"n = {n}" for n in SIZES), "largest z"]).T


def zoo_table(path):
    data = pd.read_csv(path, index_col="name").drop(columns="legs")
    X, y = data.drop(columns="type").to_numpy(), data["type"].to_numpy(str)
    reductions = {
        "Ising, all pairs": ExponentialFamilyReduction(2, family="ising"),
        "Ising, sparse": ExponentialFamilyReduction(2, family="ising-sparse"),
        "independence": ExponentialFamilyReduction(2, family="bernoulli"),
        "KDR": suffice.KernelDimensionReduction(2),
    }
    classifiers, rows = (LinearDiscriminantAnalysis(), DiagonalQDA()), {}
    for name, reduction in reductions.items():
        left_out = sum(
            errors(reduction, classifiers, X[~out], y[~out], X[out], y[out])
            for out in np.eye(len(y), dtype=bool)
        )
        rows[name] = [*errors(reduction, classifiers, X, y, X, y), *left_out]
    columns = pd.MultiIndex.from_product([["in-sample", "leave-one-out"], ["LDA", "diagonal QDA"]])
    return pd.DataFrame(rows, index=columns).T


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=["variance", "ising", "zoo"])
    parser.add_argument("--repetitions", type=int, default=100)
    parser.add_argument("--data", type=Path, default=Path(__file__).parents[3] / "shared/data")
    options = parser.parse_args()
    warnings.simplefilter("ignore", suffice.SufficeWarning)

    if options.only in (None, "variance"):
        print("\nTwo variances: % of new rows misclassified, mean (SD)")
        print(variance_table(options.repetitions).to_string())
    if options.only in (None, "ising"):
        print("\nIsing simulation: mean angle to the truth in degrees, ours / expected")
        print(ising_table(options.repetitions).to_string())
    if options.only in (None, "zoo"):
        if (path := options.data / "zoo.csv").exists():
            print(f"\nZoo at d = 2: errors out of 101\n{zoo_table(path).to_string()}")
        else:
            print(f"\nZoo is skipped: {options.data} has no zoo.csv.")


if __name__ == "__main__":
    main()
