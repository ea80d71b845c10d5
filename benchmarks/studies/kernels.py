"""The kernel methods on rows they were not fitted to: `python -m benchmarks.studies.kernels`."""

import argparse
import warnings

import numpy as np
from scipy.stats import spearmanr
from sklearn.metrics import roc_auc_score
from sklearn.pipeline import make_pipeline

import suffice
from suffice.datasets import make_model

MODELS = ("III", "IV", "V")
NONLINEAR = {
    "KPSVM": suffice.KernelPrincipalSVM,
    "KSIR": suffice.KernelSlicedInverseRegression,
    "KCCA": suffice.KernelCanonicalCorrelation,
    "GSIR": suffice.GeneralizedSlicedInverseRegression,
}
# Artemiou and Dong (2016), Table 5, H = 20, by (p, q).
PUBLISHED = {
    (10, 1): (0.92, 0.95, 0.90),
    (10, 2): (0.93, 0.97, 0.91),
    (20, 1): (0.86, 0.91, 0.81),
    (20, 2): (0.88, 0.93, 0.83),
    (30, 1): (0.83, 0.89, 0.78),
    (30, 2): (0.85, 0.91, 0.79),
}


def samples(model, n, p, repetitions, rotate=False):
    """Pairs of training and new samples. Rotated, every column carries some of the signal."""
    for seed in range(repetitions):
        rng = np.random.default_rng([seed, n, p])
        pair = [make_model(model, size, p, random_state=rng) for size in (n, 1000)]
        if rotate:
            turn = np.linalg.qr(rng.standard_normal((p, p)))[0]
            pair = [type(s)(s.X @ turn, s.y, s.components @ turn, s.reduction) for s in pair]
        yield pair


def agreement(estimator, sample):
    return abs(spearmanr(estimator.transform(sample.X)[:, 0], sample.reduction).statistic)


def agreements(estimator, n, p, repetitions, rotate=False):
    """For each model, the mean agreement on the training rows and on new rows."""

    def once(train, new):
        estimator.fit(*train)
        return agreement(estimator, train), agreement(estimator, new)

    runs = [[once(*pair) for pair in samples(m, n, p, repetitions, rotate)] for m in MODELS]
    return np.mean(runs, axis=1).T


def row(*cells):
    texts = [c if isinstance(c, str) else " ".join(f"{v:.2f}" for v in c) for c in cells]
    print(f"| {' | '.join(texts)} |", flush=True)


def header(*names):
    print(f"\n| {' | '.join(names)} |\n{'|---' * len(names)}|")


def paper(repetitions):
    header("p", "q", "Published", "Training rows", "New rows", "New rows, our defaults")
    for (p, q), published in PUBLISHED.items():
        fixed = suffice.KernelPrincipalSVM(1, q=q, gamma="distance", n_basis=60, ridge=0, cost=1)
        tuned = agreements(suffice.KernelPrincipalSVM(1), 100, p, repetitions)[1] if q == 2 else ""
        row(str(p), str(q), published, *agreements(fixed, 100, p, repetitions), tuned)


def methods(repetitions):
    kcca, kdr = suffice.KernelCanonicalCorrelation, suffice.KernelDimensionReduction
    estimators = {name: cls(1) for name, cls in NONLINEAR.items()} | {
        'KCCA, gamma="isotropic"': kcca(1, gamma="isotropic"),
        "Gradient KDR (d = 2), then KCCA": make_pipeline(kdr(2, method="gradient"), kcca(1)),
        "KDR (d = 2), then KCCA": make_pipeline(kdr(2), kcca(1)),
    }
    header("Method", "n = 100", "n = 500")
    for name, estimator in estimators.items():
        small = agreements(estimator, 100, 10, repetitions, rotate=True)[1]
        row(name, small, agreements(estimator, 500, 10, -(-repetitions // 5), rotate=True)[1])


def pipeline(repetitions):
    header("Pipeline", "n = 100")
    for d in (2, "auto"):
        steps = make_pipeline(suffice.AutoReduction(d), suffice.KernelPrincipalSVM())
        scores = agreements(steps, 100, 10, repetitions, rotate=True)[1]
        row(f"AutoReduction({d!r}), then KPSVM", " ".join(f"{score:.3f}" for score in scores))


def linear(repetitions):
    def error(method, model, n, count):
        estimator = suffice.KernelDimensionReduction(2, method=method)
        return np.mean(
            [
                suffice.subspace_distance(estimator.fit(*train).components_, train.components)
                for train, _ in samples(model, n, 10, count, rotate=True)
            ]
        )

    header("Form", "n = 100", "n = 500")
    for method in ("gradient", "optimised"):
        sizes = ((100, repetitions), (500, -(-repetitions // 5)))
        row(method, *([error(method, model, *size) for model in MODELS] for size in sizes))


def variance(repetitions):
    header("Method", "Mean AUC", "Lowest")
    for name, cls in NONLINEAR.items():
        areas = []
        for seed in range(repetitions):
            rng = np.random.default_rng(seed)
            y = rng.integers(2, size=2200)
            X = rng.standard_normal((2200, 10)) * np.sqrt(1 + 9 * y)[:, None]
            scores = cls(1).fit(X[:200], y[:200]).transform(X[200:])[:, 0]
            areas.append(roc_auc_score(y[200:], scores))
        row(name, f"{np.mean(areas):.4f}", f"{min(areas):.4f}")


def dimension(repetitions):
    header("Share right, n = 200", "Noise", "I", "III", "IV", "V")
    for name, cls in (("KCCA", NONLINEAR["KCCA"]), ("KDR", suffice.KernelDimensionReduction)):
        noise = np.random.default_rng(0).standard_normal((4 * repetitions, 200, 11))
        shares = [np.mean([cls().fit(rows[:, 1:], rows[:, 0]).dimension_ == 0 for rows in noise])]
        for model in ("I", *MODELS):
            right = [
                cls().fit(*train).dimension_ == (train.dimension if name == "KDR" else 1)
                for train, _ in samples(model, 200, 10, repetitions, rotate=True)
            ]
            shares.append(np.mean(right))
        row(name, *([share] for share in shares))


def main():
    studies = {f.__name__: f for f in (paper, methods, pipeline, linear, variance, dimension)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("studies", nargs="*", help=f"any of: {', '.join(studies)}")
    parser.add_argument("--repetitions", type=int, default=30)
    options = parser.parse_args()
    warnings.simplefilter("ignore", suffice.SufficeWarning)
    for name in options.studies or studies:
        studies[name](options.repetitions)


if __name__ == "__main__":
    main()
