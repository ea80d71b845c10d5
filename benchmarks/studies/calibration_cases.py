"""Simulated studies whose truth is known. Each function draws one from a generator."""

from dataclasses import dataclass, field
from functools import cache
from typing import Any

import numpy as np
import pandas as pd
from scipy.signal import lfilter
from sklearn.ensemble import HistGradientBoostingRegressor

import suffice

# Twelve columns of ames that the simulated prices use, and four close relatives that they do not.
HOUSES = [
    *("area", "Lot.Area", "Overall.Qual", "Overall.Cond", "Year.Built", "Total.Bsmt.SF"),
    *("Garage.Area", "Full.Bath", "Fireplaces", "Neighborhood", "Bldg.Type", "Central.Air"),
    *("Year.Remod.Add", "TotRms.AbvGrd", "Garage.Cars", "X1st.Flr.SF"),
]
PATIENTS = ["age", "albumin", "protime", "day", "edema", "trt", "stage", "ast"]
PEOPLE = ["age", "yedu", "inc", "empl", "fml", "nwhite", "famsize", "hi"]
SLOPES = np.array([0.8, -0.5, 0.3, 0.2, 0, 0, 0, 0])


@dataclass
class Case:
    """Data, the positions of its null and its weak variables, and its true first component."""

    X: Any
    y: Any
    null: Any
    weak: Any = ()
    truth: Any = None
    dimension: int = 1
    design: dict = field(default_factory=dict)


def _index(rng, X, noise, covariance=None, **design):
    """A smooth function of one index in the first four of eight columns."""
    truth = SLOPES / np.sqrt(SLOPES @ (np.eye(8) if covariance is None else covariance) @ SLOPES)
    index = X @ truth
    return Case(X, index + 0.3 * np.tanh(index) + noise, range(4, 8), (), truth, 1, design)


def independent(rng):
    covariance = 0.6 ** np.abs(np.subtract.outer(np.arange(8), np.arange(8)))
    X = rng.multivariate_normal(np.zeros(8), covariance, 250)
    return _index(rng, X, 0.6 * rng.normal(size=250), covariance)


def _visits(rng, p, count=40):
    """Subjects with ten visits. Every fourth column is constant within a subject."""
    subjects = np.repeat(np.arange(count), 10)
    X = rng.normal(size=(count, p))[subjects]
    X = np.where(np.arange(p) % 4 == 3, X, (X + rng.normal(size=X.shape)) / np.sqrt(2))
    return X, (rng.normal(size=count)[subjects] + rng.normal(size=len(X))) / np.sqrt(2), subjects


def clustered(rng):
    X, noise, subjects = _visits(rng, 8)
    return _index(rng, X, 0.7 * noise, clusters=subjects)


def _series(rng):
    """Nine AR(1) series with correlation 0.9 and variance 1."""
    series = lfilter([np.sqrt(0.19)], [1, -0.9], rng.normal(size=(450, 9)), axis=0)[50:]
    return series[:, 1:], series[:, 0]


def serial(rng):
    X, noise = _series(rng)
    return _index(rng, X, 0.5 * noise)


def survey(rng):
    """Rows with much noise are sampled less often, and weigh more."""
    sizes = np.exp(0.7 * rng.normal(size=400))
    noise = 0.6 * sizes**0.3 * rng.normal(size=400)
    return _index(rng, rng.normal(size=(400, 8)), noise, sample_weight=np.ceil(1000 * sizes))


def borderline(rng):
    """The second direction is found in about half of the samples."""
    X = rng.normal(size=(300, 10))
    y = X[:, 0] + X[:, 1] + 0.22 * X[:, 0] * X[:, 2] + 0.15 * X[:, 2] ** 2 + rng.normal(size=300)
    return Case(X, y, range(3, 10), dimension=2)


def clustered_noise(rng, declared=True, count=40):
    X, y, subjects = _visits(rng, 8, count)
    return Case(X, y, range(8), dimension=0, design={"clusters": subjects} if declared else {})


def dozen_subjects_noise(rng, declared=True):
    return clustered_noise(rng, declared, 12)


def serial_noise(rng, declared=True):
    design = {"clusters": np.arange(400) // 40} if declared else {}
    return Case(*_series(rng), range(8), dimension=0, design=design)


def linear(rng):
    X = rng.normal(size=(200, 12))
    y = X[:, 0] + 0.15 * X[:, 1:7].sum(axis=1) + rng.normal(size=200)
    return Case(X, y, range(7, 12), range(1, 7))


def mixed_within(rng):
    X, noise, subjects = _visits(rng, 8)
    y = 0.12 * X[:, :3].sum(axis=1) + 0.35 * X[:, 3] + noise
    return Case(X, y, range(4, 8), range(3), design={"clusters": subjects})


def mixed_between(rng):
    X, noise, subjects = _visits(rng, 8)
    y = 0.5 * X[:, 0] + 0.28 * X[:, [3, 7]].sum(axis=1) + noise
    return Case(X, y, [1, 2, 4, 5, 6], [3, 7], design={"clusters": subjects})


def curved_relatives(rng):
    """The null columns are the exponentials of the others, plus noise."""
    X = rng.normal(size=(300, 6))
    X[:, 2:] = np.exp(X[:, [0, 0, 1, 1]]) + 0.5 * X[:, 2:]
    return Case(X, np.sin(X[:, 0]) + X[:, 1] + 0.3 * rng.normal(size=300), range(2, 6))


def heavy_tails(rng):
    X = rng.normal(size=(300, 10)) * np.sqrt(3 / rng.chisquare(5, (300, 1)))
    return Case(X, X[:, 0] * (X[:, 0] + X[:, 1] + 1) + 0.2 * rng.normal(size=300), range(2, 10))


def uneven_clusters(rng):
    """30 clusters of 2 to 19 rows. Their effects and three null columns share a scale."""
    sites, scale = np.repeat(np.arange(30), rng.integers(2, 20, 30)), rng.normal(size=(30, 1))
    effects, rows = (rng.normal(size=(30, 4)) * np.exp(scale / 2))[sites], len(sites)
    varying = rng.normal(size=(30, 2))[sites] + rng.normal(size=(rows, 2))
    X = np.hstack([scale[sites], effects[:, 1:], varying])
    y = X[:, 0] + effects[:, 0] + rng.normal(size=rows)
    return Case(X, y, range(1, 6), design={"clusters": sites})


def rare_events(rng):
    X = np.column_stack([rng.normal(size=(300, 6)), rng.random((300, 4)) < 0.04])
    return Case(X, 2 * X[:, 0] + rng.logistic(size=300) > 2, range(1, 10))


def separated(rng):
    X = rng.normal(size=(200, 8))
    return Case(X, X[:, 0] + X[:, 1] > 0, range(2, 8))


def many_categories(rng):
    X = pd.DataFrame(rng.normal(size=(300, 2)), columns=["a", "b"])
    for at in range(5):
        X[f"c{at}"] = rng.geometric(0.1 + 0.1 * at, 300).astype(str)
    return Case(X, X["a"] + np.exp(X["b"] / 3) * rng.normal(size=300), range(2, 7))


def wide(rng):
    X = rng.normal(size=(100, 150)) + 0.7 * rng.normal(size=(100, 1))
    return Case(X, X[:, :3].sum(axis=1) + rng.normal(size=100), range(3, 150))


def censored(rng):
    """The censoring depends on two null columns, one of which is related to x0."""
    X = rng.normal(size=(600, 8))
    X[:, 3:6] += X[:, :1]
    time = np.exp(X[:, 0] + X[:, 1] ** 2 + 0.5 * rng.normal(size=600))
    end = np.exp(1.5 + 0.5 * X[:, 3] + X[:, 6] + 0.5 * rng.normal(size=600))
    return Case(X, suffice.censored_times(time < end, np.minimum(time, end)), range(2, 8))


def adjusted(rng):
    """Two responses with gaps, and an age that every column follows."""
    age = rng.normal(size=300)
    X = rng.normal(size=(300, 6)) + age[:, None] ** 2 / 2
    y = np.sin(X[:, :2]) + (age + age**2)[:, None] + 0.5 * rng.normal(size=(300, 2))
    y[:40, 0] = y[-40:, 1] = np.nan
    return Case(X, y, range(2, 6), design={"adjust": age})


@cache
def _table(folder, name):
    return pd.read_csv(folder / f"data/studies/{name}.csv")


def _real(rng, table, rows, noise, weights=None, **design):
    """The smooth response on some rows of real predictors, standardised in the whole table."""
    covariance = np.cov(table.T, aweights=weights, ddof=0)
    spread = np.sqrt(covariance.diagonal())
    X = (table.to_numpy() - np.average(table, 0, weights)) / spread
    return _index(rng, X[rows], noise, covariance / np.outer(spread, spread), **design)


def ames(folder, rng):
    table = _table(folder, "ames")[[HOUSES[at] for at in (0, 2, 4, 6, 12, 13, 14, 15)]].dropna()
    return _real(rng, table, rng.permutation(len(table))[:300], 0.6 * rng.normal(size=300))


def pbcseq(folder, rng):
    table = _table(folder, "pbcseq")[["id", *PATIENTS]].dropna()
    patients = pd.factorize(table.pop("id"))[0]
    rows = np.flatnonzero(rng.permutation(patients.max() + 1)[patients] < 70)
    noise = rng.normal(size=patients.max() + 1)[patients[rows]] + rng.normal(size=len(rows))
    return _real(rng, table, rows, 0.5 * noise, clusters=patients[rows])


def nhis(folder, rng):
    table = _table(folder, "nhis")
    rows, weights = rng.permutation(len(table))[:300], table["perweight"].to_numpy()
    noise = 0.6 * rng.normal(size=300)
    return _real(rng, table[PEOPLE], rows, noise, weights, sample_weight=weights[rows])


@cache
def _boosted_prices(folder, half):
    """Houses with the prices that trees give them. Given a ``half``, the trees saw the other."""
    table = _table(folder, "ames").dropna(subset=HOUSES)
    used, prices = pd.get_dummies(table[HOUSES[:12]]), np.log(table["price"])
    seen = kept = slice(None)
    if half is not None:
        kept = np.random.default_rng(half).random(len(table)) < 0.5
        seen = ~kept
    trees = HistGradientBoostingRegressor(random_state=0).fit(used[seen], prices[seen])
    return table[HOUSES][kept], trees.predict(used[kept])


def boosted_ames(folder, rng, half=None):
    X, prices = _boosted_prices(folder, half)
    rows = rng.permutation(len(X))[:900]
    return Case(X.iloc[rows], prices[rows] + 0.12 * rng.normal(size=900), range(12, 16))


def boosted_other_houses(folder, rng):
    return boosted_ames(folder, rng, int(rng.integers(10)))
