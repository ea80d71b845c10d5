"""The sparse methods beside R's LassoSIR. Our times include 20 subsamples for stability."""

import numpy as np

from benchmarks.studies.wide_cases import sparse_problem
from benchmarks.timing import Case, timed, timed_in_r
from suffice import SparsePrincipalSVM, SparseSlicedInverseRegression


def cases():
    sir, svm = SparseSlicedInverseRegression, SparsePrincipalSVM
    for name, estimator, n, p, dimension, target in (
        ("Sparse SIR, d given", sir(1), 200, 1000, 1, 3.0),
        ("Sparse SIR, d chosen", sir(), 200, 1000, 0, 3.0),
        ("Sparse principal SVM, d given", svm(1), 200, 1000, 1, 3.0),
        ("Sparse SIR, d given", sir(1), 500, 5000, 1, 2.0),
    ):
        X, y, _ = sparse_problem(np.random.default_rng(0), n=n, p=p)
        peer = timed_in_r("LassoSIR", f"LassoSIR(X, y, H = 10, no.dim = {dimension})", X, y)
        yield Case(f"{name}, {n} x {p:,}", timed(estimator.fit, X, y), "R LassoSIR", peer, target)
