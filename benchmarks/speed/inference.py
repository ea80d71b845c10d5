"""What inference costs, in fits of the same method, and beside dr's tests."""

import suffice
from benchmarks.timing import Case, regression, timed, timed_in_r
from suffice.registry import find


def cases():
    X, y = regression(100_000, 50)
    for key in ("sir", "psvm", "save", "dr"):
        method = find(key).load()
        fit = timed(method(2).fit, X, y)
        intervals = timed(suffice.confidence_intervals, method(2), X, y)
        yield Case(f"{key}, intervals, 100,000 x 50", intervals, "one fit", fit, 1 / 3)

    X, y = regression(500, 10)
    sir = suffice.SlicedInverseRegression(2)
    for name, ours, call in (
        (
            "permutation tests",
            timed(suffice.dimension_tests, sir, X, y, max_dimension=3),
            "dr.permutation.test(dr(y ~ X, nslices = 10), npermute = 199, numdir = 4)",
        ),
        (
            "Wald tests of variables",
            timed(suffice.variable_tests, sir, X, y, test="wald"),
            "drop1(dr(y ~ ., data = data.frame(y, X), nslices = 10), update = FALSE, trace = 0)",
        ),
    ):
        yield Case(f"sir, {name}, 500 x 10", ours, "dr", timed_in_r("dr", call, X, y))
