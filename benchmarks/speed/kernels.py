"""The kernel methods beside scikit-learn and R, and their growth with the rows."""

import numpy as np
from sklearn.decomposition import KernelPCA
from sklearn.svm import LinearSVC

import suffice
from benchmarks.timing import Case, regression, timed, timed_in_r


def kernel_pca_then_machines(X, y):
    """The same machines as ours at q = 2 and cost 1, from scikit-learn's parts."""
    features = KernelPCA(60, kernel="rbf", gamma=0.05).fit_transform((X - X.mean(0)) / X.std(0))
    features /= features.std(axis=0)
    for cut in np.quantile(y, np.arange(1, 20) / 20):
        LinearSVC(C=1 / (4 * len(y))).fit(features, y > cut)


def cases():
    X, y = regression(1000, 10)
    fixed = suffice.KernelPrincipalSVM(1, gamma=0.05, n_basis=60, ridge=0, cost=1)
    yield Case(
        "KernelPrincipalSVM, fixed settings, 1,000 x 10",
        timed(fixed.fit, X, y),
        "KernelPCA, then a LinearSVC for each cut",
        timed(kernel_pca_then_machines, X, y),
        3.0,
    )
    yield Case(
        "KernelPrincipalSVM, tuned, 1,000 x 10",
        timed(suffice.KernelPrincipalSVM().fit, X, y),
        "R npsdr",
        timed_in_r("psvmSDR", "npsdr(X, y, plot = FALSE)", X, y),
        50.0,
    )
    yield Case(
        "GSIR, tuned, 1,000 x 10",
        timed(suffice.GeneralizedSlicedInverseRegression().fit, X, y),
        "R gsir",
        timed_in_r("nsdr", 'gsir(X, X, y, "scalar", 0.01, 0.01, 1, 1, 1)', X, y),
        5.0,
    )
    for estimator in (
        suffice.KernelPrincipalSVM(),
        suffice.KernelCanonicalCorrelation(),
        suffice.KernelDimensionReduction(2),
        suffice.SufficientRegressor(suffice.SlicedInverseRegression(2)),
    ):
        few, many = (timed(estimator.fit, *regression(n, 20)) for n in (20_000, 200_000))
        name = f"{type(estimator).__name__}, 200,000 x 20"
        yield Case(name, many, "itself on 20,000 rows", few, 1 / 13)
