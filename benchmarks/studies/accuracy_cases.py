"""Simulation models for the accuracy study, each with dense random directions.

``published`` holds the nine cases of Artemiou and Dong (2016). The estimators were tuned on
those and on ``tuning``; ``held-out`` was written beforehand and kept apart.
"""

import zlib
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy import abs, cos, exp, log, sign, sin, sqrt, tanh


def correlated(rng, n, p, rho):
    lags = abs(np.subtract.outer(np.arange(p), np.arange(p)))
    return rng.normal(size=(n, p)) @ np.linalg.cholesky(rho**lags).T


PREDICTORS = {
    "normal": lambda rng, n, p: rng.normal(size=(n, p)),
    "ar5": lambda rng, n, p: correlated(rng, n, p, 0.5),
    "ar8": lambda rng, n, p: correlated(rng, n, p, 0.8),
    "uniform": lambda rng, n, p: rng.uniform(-1, 1, (n, p)) * sqrt(3),
    "skewed": lambda rng, n, p: rng.exponential(size=(n, p)) - 1,
    "lognormal": lambda rng, n, p: (exp(0.6 * correlated(rng, n, p, 0.4)) - 1.2) / 0.79,
    "t5": lambda rng, n, p: rng.normal(size=(n, p)) / sqrt(rng.chisquare(5, (n, 1)) / 3),
    "mixture": lambda rng, n, p: 0.8 * rng.normal(size=(n, p)) + rng.choice([-0.6, 0.6], (n, 1)),
    "binary": lambda rng, n, p: np.where(
        np.arange(p) % 2, rng.normal(size=(n, p)), rng.choice([-1.0, 1.0], (n, p))
    ),
}


class Noise:
    """Fresh draws of one value a row."""

    def __init__(self, rng, n):
        self.rng, self.n = rng, n

    def __call__(self):
        return self.rng.normal(size=self.n)

    def t(self, degrees):
        return self.rng.standard_t(degrees, self.n)

    def skewed(self):
        return self.rng.exponential(size=self.n) - 1

    def gross(self, share, size):
        return (self.rng.random(self.n) < share) * size * self()

    def coin(self, logit):
        return 1.0 * (self.rng.logistic(size=self.n) < logit)

    def choice(self, *logits):
        gumbel = self.rng.gumbel(size=(len(logits), self.n))
        return 1.0 * np.argmax(np.array(logits) + gumbel, axis=0)


@dataclass(frozen=True)
class Case:
    """``link`` takes the noise source and the d true indices."""

    name: str
    link: Callable
    n: int = 200
    p: int = 10
    predictors: str = "normal"
    wild_rows: float = 0.0
    classes: bool = False

    @property
    def d(self):
        return self.link.__code__.co_argcount - 1

    def draw(self, repetition):
        """X, y and an orthonormal basis of the truth."""
        rng = np.random.default_rng([zlib.crc32(self.name.encode()), repetition])
        basis = np.linalg.qr(rng.normal(size=(self.p, self.d)))[0]
        X = PREDICTORS[self.predictors](rng, self.n, self.p)
        y = self.link(Noise(rng, self.n), *(X @ basis).T)
        wild = int(self.wild_rows * self.n)
        X[:wild] += 8 * rng.normal(size=(wild, self.p))
        return X, y, basis


@dataclass(frozen=True)
class InverseCase(Case):
    """Classes come first; ``link`` moves the d normal indices of each row by its class."""

    n_classes: int = 2

    def draw(self, repetition):
        rng = np.random.default_rng([zlib.crc32(self.name.encode()), repetition])
        rotation = np.linalg.qr(rng.normal(size=(self.p, self.p)))[0]
        y = rng.integers(self.n_classes, size=self.n)
        latent = rng.normal(size=(self.n, self.p))
        latent[:, : self.d] = np.column_stack(self.link(y, *latent[:, : self.d].T))
        return latent @ rotation.T, 1.0 * y, rotation[:, : self.d]


MODELS = {
    "I": lambda e, a: sqrt(2) * a + 0.2 * e(),
    "II": lambda e, a, b: a / (0.5 + (b + 1) ** 2) + 0.2 * e(),
    "III": lambda e, a, b: a * (a + b + 1) + 0.2 * e(),
    "IV": lambda e, a, b: a**2 + b + 0.2 * e(),
    "V": lambda e, a, b: np.hypot(a, b) * log(np.hypot(a, b)) + 0.2 * e(),
}

PUBLISHED = [
    Case(f"{name}, p = {p}", MODELS[name], 100, p)
    for p in (10, 20, 30)
    for name in ("I", "II", "III")
]

TUNING = [
    Case("sine", lambda e, a: sin(2 * a) + 0.3 * e(), predictors="ar5"),
    Case("fast wave", lambda e, a: sin(np.pi * a) + 0.2 * e()),
    Case("exponential", lambda e, a: exp(a) + 0.5 * e(), predictors="skewed"),
    Case("noisy line", lambda e, a: a + e(), predictors="ar8"),
    Case("multiplicative", lambda e, a: exp(a + 0.5 * e())),
    Case("square, t2 noise", lambda e, a: a**2 + 0.3 * e.t(2)),
    Case("ratio, t3 noise", lambda e, a, b: a / (0.5 + (b + 1.5) ** 2) + 0.2 * e.t(3)),
    Case("gross y", lambda e, a, b: a + sin(2 * b) + 0.2 * e() + e.gross(0.1, 10)),
    Case("gross X", MODELS["IV"], wild_rows=0.03),
    Case("variance only", lambda e, a: exp(0.7 * a) * e()),
    Case("symmetric variance", lambda e, a: (0.3 + a**2) * e(), 300),
    Case("mean and variance", lambda e, a, b: a + 0.5 * exp(b) * e(), 300),
    Case("sign times log", lambda e, a, b: sign(2 * a + e()) * log(abs(2 * b + 4 + e())), 300),
    Case("two branches", lambda e, a: sign(e()) * (2 + a) + 0.3 * e(), 300),
    Case("product", lambda e, a, b: a * b + 0.4 * e(), predictors="lognormal"),
    Case("radial, t5 X", MODELS["V"], predictors="t5"),
    Case("three additive", lambda e, a, b, c: a + b**2 + 2 * sin(c) * a + 0.3 * e(), 400),
    Case("three, variance", lambda e, a, b, c: a / (0.5 + (1.5 + b) ** 2) + c**2 * e(), 400),
    Case("wide additive", lambda e, a, b: 2 * tanh(a) + abs(b) + 0.3 * e(), 300, 20, "ar5"),
    Case("counts", lambda e, a: 1.0 * e.rng.poisson(exp(0.5 + 0.8 * a))),
    Case("censored", lambda e, a, b: np.maximum(a + 0.5 * b**2 - 0.5 + 0.3 * e(), 0), 300),
    Case("logistic", lambda e, a: e.coin(2.5 * a), 300, classes=True),
    Case("ring", lambda e, a, b: e.coin(3 * (a**2 + b**2 - 1.4)), 400, classes=True),
    Case("three classes", lambda e, a, b: e.choice(0 * a, 3 * a, 3 * b), 300, classes=True),
    InverseCase("shifted classes", lambda y, a: [a + 3 * y], classes=True),
    InverseCase(
        "spread classes",
        lambda y, a, b: [a + 1.5 * y, b * 2.0 ** (y - 1)],
        300,
        classes=True,
        n_classes=3,
    ),
]

HELD_OUT = [
    Case("cubic", lambda e, a: (a + 0.5) ** 3 + e(), 150, 12, "uniform"),
    Case("bump", lambda e, a: 2 * exp(-(a**2)) + 0.3 * e(), 200, 15, "mixture"),
    Case("root, skewed noise", lambda e, a: sqrt(abs(a + 1)) + 0.3 * e.skewed(), 250, 8, "binary"),
    Case("Cauchy noise", lambda e, a: a + 0.5 * cos(2 * a) + 0.3 * e.t(1), 200, 10, "ar5"),
    Case("step", lambda e, a: 1.0 * (a > 0.3) + 0.3 * e(), 300, 10, "lognormal"),
    Case("reciprocal", lambda e, a: 1 / (a + 0.2 * e()), 300),
    Case("cosines", lambda e, a, b: cos(2 * a) - cos(b) + 0.2 * e(), 300),
    Case("growth", lambda e, a, b: a * exp(0.7 * b) + 0.5 * e(), 200, 12, "skewed"),
    Case("maximum", lambda e, a, b: np.maximum(a, b) + 0.2 * e.t(4), 250, 10, "ar8"),
    Case("wild X and y", lambda e, a, b: a * (b + 1) + 0.3 * e() + e.gross(0.05, 20), 300, 10,
         wild_rows=0.02),
    Case("square and variance", lambda e, a, b: a**2 + (0.2 + abs(b)) * e(), 400, 8, "uniform"),
    Case("logistic variance", lambda e, a, b: sin(a) + e() / (1 + exp(-2 * b)), 400, 10, "ar5"),
    Case("variance, t5 noise", lambda e, a: (1.2 + sin(1.5 * a)) * e.t(5), 400, 6, "skewed"),
    Case("three products", lambda e, a, b, c: a * b + exp(0.6 * c) + 0.3 * e(), 400, 10, "t5"),
    Case("three waves", lambda e, a, b, c: sin(1.5 * a) + cos(1.5 * b) + c * abs(c) / 2 + 0.2 * e(),
         500, 12, "ar5"),
    Case("large", lambda e, a, b: log(1 + a**2) * tanh(b + 0.5) + 0.2 * e(), 1000, 20),
    Case("ratings", lambda e, a: 1.0 * np.digitize(a + 0.5 * e(), [-1.2, -0.4, 0.4, 1.2]), 250),
    Case("exclusive or", lambda e, a, b: e.coin(5 * a * b), 400, 8, classes=True),
    Case("rare class", lambda e, a: e.coin(2 * a - 3), 500, 10, "skewed", classes=True),
    Case("four classes", lambda e, a, b, c: e.choice(0 * a, 3 * a, 3 * b, 2 * c**2 - 2), 500,
         predictors="ar5", classes=True),
    InverseCase("classes on a circle",
                lambda y, a, b: [a + 2.5 * cos(1.3 * y), b + 2.5 * sin(1.3 * y)],
                250, classes=True, n_classes=5),
]  # fmt: skip

# Written after every part of the search had been set, to see which parts pay.
FRESH = [
    Case("ripple", lambda e, a: cos(2.8 * a + 1) + 0.3 * e(), 250, 9, "ar5"),
    Case("saturating", lambda e, a: a / (1 + abs(a)) + 0.15 * e.skewed(), 120, 15, "t5"),
    Case("waiting time", lambda e, a: exp(a - 0.3 * a**2) * (1 + e.skewed()), 250, 8),
    Case("two regimes", lambda e, a: (2 * e.coin(0 * a) - 1) * (1 + a**2 / 2) + 0.3 * e(), 300, 8),
    Case("fan", lambda e, a: (0.2 + abs(a + 0.5)) * e(), 250, 12, "uniform"),
    Case("scarce square", lambda e, a: (a - 0.3) ** 2 + 0.4 * e(), 90, 25),
    Case("saddle", lambda e, a, b: a**2 - b**2 + 0.5 * e(), 150, 20, "ar5"),
    Case("damped", lambda e, a, b: 2 * a * exp(-(b**2)) + 0.2 * e(), 130, 16),
    Case("hinge", lambda e, a, b: np.maximum(a, 0) * (b + 1) + 0.2 * e.t(3), 150, 14, "skewed"),
    Case("angle", lambda e, a, b: np.arctan2(a, b + 1.5) + 0.15 * e(), 120, 18, "mixture"),
    Case("wave and trend", lambda e, a, b: sin(2.5 * a) + b + 0.3 * e(), 300, 10),
    Case("season", lambda e, a, b: sin(3.3 * a) + 0.8 * b + 0.3 * e(), 400, 10),
    Case("sizes", lambda e, a, b: exp(a + 0.4 * b**2 + 0.3 * e()), 150, 15, "binary"),
    Case("bowl and spread", lambda e, a, b: abs(a) + 0.3 * exp(0.8 * b) * e(), 250, 14, "ar8"),
    Case("visits", lambda e, a, b: 1.0 * e.rng.poisson(exp(0.7 * a + cos(2 * b))), 400, 9),
    Case("triple product", lambda e, a, b, c: a * b * c + 0.3 * e(), 400, 7),
    Case("three terms", lambda e, a, b, c: a + abs(b) + tanh(2 * c) * a + 0.3 * e(), 250, 15),
    Case("four terms", lambda e, a, b, c, d: a * b + sin(c) + d**2 / 2 + 0.2 * e(), 500, 9, "t5"),
    Case("band", lambda e, a: e.coin(4 - 6 * abs(a)), 250, 12, classes=True),
    Case("sectors", lambda e, a, b: e.choice(3 * a * b, 2 * a, -2 * a), 350, 9, classes=True),
    InverseCase("far classes", lambda y, a, b: [a + 3 * (y == 1), b + 3.5 * (y == 2)], 150, 12,
                classes=True, n_classes=3),
]  # fmt: skip

SUITES = {"published": PUBLISHED, "tuning": TUNING, "held-out": HELD_OUT, "fresh": FRESH}
