"""The forward methods and AutoReduction beside R's MAVE, and their growth with the rows."""

from benchmarks.timing import Case, regression, timed, timed_in_r
from suffice import AutoReduction, MinimumAverageVariance, OuterProductOfGradients


def cases():
    X, y = regression(1000, 10)
    mave, opg = MinimumAverageVariance, OuterProductOfGradients
    for name, estimator, form, target in (
        ("Mean MAVE", mave(2, subspace="mean"), "meanMAVE", 10.0),
        ("Central MAVE", mave(2), "CSMAVE", 10.0),
        ("Mean OPG", opg(2, subspace="mean"), "meanOPG", 2.0),
        ("Central OPG", opg(2), "CSOPG", 2.0),
        ("AutoReduction, d chosen", AutoReduction(), "CSMAVE", 1.0),
    ):
        peer = timed_in_r("MAVE", f'mave.compute(X, y, method = "{form}", max.dim = 2)', X, y)
        yield Case(f"{name}, 1,000 x 10", timed(estimator.fit, X, y), f"R {form}", peer, target)

    for name, estimator in (("AutoReduction", AutoReduction()), ("Central MAVE", mave(2))):
        few, many = (timed(estimator.fit, *regression(n, 10)) for n in (5000, 50_000))
        yield Case(f"{name}, 50,000 x 10", many, "itself on 5,000 rows", few, 1 / 13)
