"""Simulated wide data: sparse directions, curves, and a panel driven by factors."""

import numpy as np
from scipy.signal import lfilter

# Each model's groups of active columns, and y from the groups' indices and the noise.
SPARSE_MODELS = {
    "cubic": ([range(5)], lambda u, e: u[0] + u[0] ** 3 / 2 + 0.2 * e),
    "fifteen": ([range(15)], lambda u, e: u[0] + 0.3 * e),
    "binary": ([range(5)], lambda u, e: u[0] + 0.3 * e > 0),
    "product": ([range(3), range(3, 5)], lambda u, e: u[0] * np.exp(u[1]) + 0.2 * e),
    "ratio": ([range(2), range(2, 4)], lambda u, e: u[0] / (0.5 + (u[1] + 1) ** 2) + 0.2 * e),
    "noise": ([], lambda u, e: e),
}


def autoregressive(rng, length, count, correlation):
    """Stationary AR(1) series of variance 1, as columns."""
    shocks = rng.standard_normal((length, count))
    shocks[1:] *= np.sqrt(1 - correlation**2)
    return lfilter([1], [1, -correlation], shocks, axis=0)


def sparse_problem(rng, model="cubic", n=200, p=1000, correlation=0.0, heavy_tails=False):
    """X, y and the true directions. Columns i and j correlate as correlation ** |i - j|."""
    groups, link = SPARSE_MODELS[model]
    X = np.ascontiguousarray(autoregressive(rng, p, n, correlation).T)
    if heavy_tails:
        X /= np.sqrt(rng.chisquare(5, (n, 1)) / 3)
    directions = np.zeros((len(groups), p))
    for direction, group in zip(directions, groups, strict=True):
        direction[group] = len(group) ** -0.5
    return X, link(directions @ X.T, rng.standard_normal(n)), directions


def brownian_curves(rng, n=200, grid=None):
    """Noisy Brownian paths, y, the true index, and the coefficient curve."""
    grid = np.arange(1, 101) / 100 if grid is None else grid
    steps = np.diff(grid, prepend=0)
    paths = np.cumsum(rng.standard_normal((n, len(grid))) * np.sqrt(steps), axis=1)
    beta = np.sqrt(2) * (np.sin(1.5 * np.pi * grid) + np.sin(2.5 * np.pi * grid))
    index = paths @ (beta * steps) / 0.247
    y = np.exp(index) + 0.2 * rng.standard_normal(n)
    return paths + 0.1 * rng.standard_normal(paths.shape), y, index, beta


def response_curves(rng, first, second, n_points=40):
    """Curves whose two shapes are driven by two indices, with noise of a third shape."""
    grid = np.linspace(0, 1, n_points)
    shapes = np.array([np.sin(np.pi * grid), np.cos(2 * np.pi * grid), np.sin(3 * np.pi * grid)])
    sizes = np.column_stack([first + first**3 / 5, np.tanh(second), rng.normal(size=len(first))])
    return sizes @ shapes + 0.3 * rng.standard_normal((len(first), n_points))


def factor_panel(rng, periods=501, p=100):
    """A panel with six factors, and y[t + 1] = f1 (f2 + f3 + 1) + noise from the factors at t."""
    factors = autoregressive(rng, periods + 1, 6, 0.5)
    X = factors @ rng.standard_normal((6, p)) + autoregressive(rng, periods + 1, p, 0.3)
    f1, f2, f3 = factors[:-1, :3].T
    return X[1:], f1 * (f2 + f3 + 1) + 0.5 * rng.standard_normal(periods)
