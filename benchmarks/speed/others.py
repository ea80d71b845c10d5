"""The methods whose only peers are itdr, CVarE, nsdr and direpack."""

import suffice
from benchmarks.timing import Case, Unavailable, timed, timed_in_r
from suffice.datasets import make_model


def in_direpack(method, X, y):
    def clock():
        try:
            from direpack import sudire
        except ImportError:
            raise Unavailable("direpack is not installed") from None
        return timed(lambda: sudire(method, n_components=2, fit_ols=False).fit(X, y))()

    return clock


def cases():
    X, y = make_model("IV", 1000, 10, noise=0.5, random_state=500)
    for name, ours, package, call in (
        ("Fourier", suffice.FourierReduction(2), "itdr", 'itdr(y, X, 2, space = "pdf")'),
        ("Conditional variance", suffice.CVE(2), "CVarE", "cve.call(X, y, k = 2)"),
        ("GSAVE, tuned", suffice.GSAVE(1), "nsdr", 'gsave(X, X, y, "scalar", 0.1, 0.1, 1, 1, 1)'),
    ):
        peer = timed_in_r(package, call, X, y)
        yield Case(f"{name}, 1,000 x 10", timed(ours.fit, X, y), f"R {package}", peer, 10)
    for name, ours, method, target in (
        ("Distance covariance", suffice.DistanceCovarianceReduction(2), "dcov-sdr", 10),
        ("DR", suffice.DirectionalRegression(2), "dr", 2),
    ):
        peer = in_direpack(method, X, y)
        yield Case(f"{name}, 1,000 x 10", timed(ours.fit, X, y), "direpack", peer, target)
