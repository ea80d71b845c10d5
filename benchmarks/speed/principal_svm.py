"""The principal SVM beside the same estimator built on liblinear, and beside R's psvmSDR."""

import numpy as np
from sklearn.svm import LinearSVC

from benchmarks.timing import Case, regression, timed, timed_in_r
from suffice import PrincipalSVM

TARGETS = {(100, 10): (15, 5), (10_000, 20): (20, 6), (100_000, 50): (100, 20)}


def on_liblinear(X, y, q, cost=10, n_slices=20):
    centred = X - X.mean(axis=0)
    values, vectors = np.linalg.eigh(centred.T @ centred / len(X))
    root = vectors / np.sqrt(values) @ vectors.T
    Z = centred @ root
    machine = LinearSVC(
        C=cost / (2 * q * len(X)),
        loss="hinge" if q == 1 else "squared_hinge",
        dual=q == 1,
        intercept_scaling=10,
    )
    cuts = np.quantile(y, np.arange(1, n_slices) / n_slices, method="inverted_cdf")
    normals = np.array([machine.fit(Z, y > cut).coef_[0] for cut in cuts])
    return root @ np.linalg.eigh(normals.T @ normals)[1][:, -2:]


def cases():
    for (n, p), targets in TARGETS.items():
        X, y = regression(n, p)
        for q, target in zip((2, 1), targets, strict=True):
            ours, peer = timed(PrincipalSVM(2, q=q).fit, X, y), timed(on_liblinear, X, y, q)
            yield Case(f"PrincipalSVM q={q}, {n:,} x {p}", ours, "liblinear", peer, target)
    for q in (2, 1):
        auto, given = (timed(PrincipalSVM(d, q=q).fit, X, y) for d in ("auto", 2))
        yield Case(f"PrincipalSVM q={q}, auto, {n:,} x {p}", auto, "one fit", given, 1 / 5)

    X, y = regression(1000, 10)
    for ours, theirs in (("hinge", "l2svm"), ("logistic", "logit"), ("least_squares", "lssvm")):
        yield Case(
            f"PrincipalSVM {ours}, 1,000 x 10",
            timed(PrincipalSVM(2, loss=ours, cost=1, n_slices=10).fit, X, y),
            "R psvmSDR",
            timed_in_r("psvmSDR", f'psdr(X, y, loss = "{theirs}")', X, y),
        )

    X, y = regression(1_000_000, 50)
    ours = timed(PrincipalSVM(2).fit, X, y)
    yield Case("PrincipalSVM q=2, 1,000,000 x 50", ours, "X.T @ X", timed(np.dot, X.T, X), 1 / 8)
