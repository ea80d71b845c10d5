"""The moment and likelihood methods, beside statsmodels, one matrix product, and R."""

from functools import cache

import numpy as np

import suffice
from benchmarks.timing import Case, Unavailable, regression, timed, timed_in_r

data = cache(regression)

# Each of our methods, statsmodels' class, and the arguments that make its fit do the same work.
IN_STATSMODELS = {
    "SIR": (suffice.SlicedInverseRegression, "SlicedInverseReg", lambda n: {"slice_n": n // 10}),
    "SAVE": (suffice.SlicedAverageVarianceEstimation, "SAVE", lambda n: {"slice_n": n // 5}),
    "pHd": (suffice.PrincipalHessianDirections, "PHD", lambda n: {"resid": True}),
}
DR = 'dr(y ~ X, method = "{}", nslices = {}, numdir = 2)'
IN_R = [
    ("SIR", suffice.SlicedInverseRegression(2), "dr", DR.format("sir", 10), 2),
    ("SAVE", suffice.SlicedAverageVarianceEstimation(2), "dr", DR.format("save", 5), 2),
    ("pHd", suffice.PrincipalHessianDirections(2), "dr", 'dr(y ~ X, method = "phdres")', 2),
    ("IRE", suffice.InverseRegressionEstimator(2, n_slices=13), "dr", DR.format("ire", 13), 10),
    (
        "PFC",
        suffice.PrincipalFittedComponents(2, basis="polynomial"),
        "ldr",
        'pfc(X, y, bf(y, case = "poly", degree = 3), numdir = 2, structure = "unstr")',
        2,
    ),
    ("LAD", suffice.LikelihoodAcquiredDirections(2), "ldr", "lad(X, y, 2, nslices = 5)", 20),
]
AUTOMATIC = {
    **{name: entry[0] for name, entry in IN_STATSMODELS.items()},
    "SIR-II": suffice.SlicedInverseRegressionII,
    "DR": suffice.DirectionalRegression,
    "PIR": suffice.ParametricInverseRegression,
    "CUME": suffice.CumulativeSlicing,
    "Contour": suffice.ContourRegression,
    "IRE": suffice.InverseRegressionEstimator,
    "PFC": suffice.PrincipalFittedComponents,
    "LAD": suffice.LikelihoodAcquiredDirections,
}


def fitting(model, n, p):
    return lambda: timed(model.fit, *data(n, p))()


def in_statsmodels(name, options, n, p):
    def clock():
        try:
            from statsmodels.regression import dimred
        except ImportError:
            raise Unavailable("statsmodels is not installed") from None
        X, y = data(n, p)
        return timed(lambda: getattr(dimred, name)(y, X).fit(**options))()

    return clock


def one_product(n, p):
    return lambda: timed(np.matmul, data(n, p)[0].T, data(n, p)[0])()


def cases():
    for n, p, target in ((1000, 10, 2), (10_000, 20, 4), (100_000, 50, 10)):
        for name, (cls, peer, options) in IN_STATSMODELS.items():
            theirs = in_statsmodels(peer, options(n), n, p)
            yield Case(f"{name}, {n:,} x {p}", fitting(cls(2), n, p), "statsmodels", theirs, target)
    for name, (cls, *_) in IN_STATSMODELS.items():
        ours, product = fitting(cls(2), 1_000_000, 50), one_product(1_000_000, 50)
        yield Case(f"{name}, 1,000,000 x 50", ours, "X.T @ X", product, 1 / 3)
    for name, model, package, call, target in IN_R:
        theirs = timed_in_r(package, call, *data(1000, 10))
        yield Case(
            f"{name}, 1,000 x 10", fitting(model, 1000, 10), f"R's {package}", theirs, target
        )
    for name, cls in AUTOMATIC.items():
        ours, given = fitting(cls(), 100_000, 50), fitting(cls(2), 100_000, 50)
        yield Case(f"{name}, auto, 100,000 x 50", ours, "n_components=2", given, 1 / 5)
