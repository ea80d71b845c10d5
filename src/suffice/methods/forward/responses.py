"""The likelihoods worth trying for a response, all measured against its marginal law."""

import numpy as np
from scipy import special

from suffice.core.typing import Array
from suffice.methods.forward.likelihoods import Branches, Classes, Likelihood, Ordinal, Student

_HEAVY_TIE_SHARE = 0.15
_MOST_SLICES = 8
_GRID = 256
_FARTHEST = 1e8


def plausible_likelihoods(y: Array, *, classes: bool) -> list[Likelihood]:
    """The first is the safest to search with."""
    levels, codes, counts = np.unique(y, return_inverse=True, return_counts=True)
    if classes or len(levels) == 2:
        return [Classes.of(codes, "logit of the classes")]
    shares = counts / len(y)
    edges = np.concatenate([[0], np.cumsum(shares)])
    n_slices = np.clip(np.sqrt(len(y)) // 2, 3, _MOST_SLICES)
    slices = np.unique((n_slices * (edges[:-1] + shares / 2)).astype(int), return_inverse=True)[1]
    if len(levels) <= _MOST_SLICES:
        slices = np.arange(len(levels))
    sliced = Classes.of(slices[codes], "logit of the slices")
    if shares.max() > _HEAVY_TIE_SHARE and counts.max() > 2:
        cuts = np.concatenate([[-30], special.ndtri(edges[1:-1]), [30]])
        return [Ordinal(cuts[codes], cuts[codes + 1], -np.log(shares[codes])), sliced]

    standard, slope = _standardise(y)
    if np.abs(standard).max() > _FARTHEST:
        standard = np.clip(standard, -_FARTHEST, _FARTHEST)
        y = np.minimum(y, np.median(y) + _FARTHEST / slope)
    scores, log_slope = _normal_scores(standard)
    log_marginal = log_slope + np.log(slope) - 0.5 * (scores**2 + np.log(2 * np.pi))
    gaps = np.where(counts > 1, np.gradient(levels), 0)[codes]

    def student(transform: str, values: Array, slopes: Array | float) -> Student:
        rounding = np.minimum(slopes * gaps, 1) ** 2 / 12 + 1e-7
        return Student(transform, values, np.log(slopes) - log_marginal, rounding)

    raw = student("y", standard, slope)
    laws: list[Likelihood] = [
        student("normal scores of y", scores, np.exp(log_slope) * slope),
        raw,
    ]
    if levels[0] > 0 and levels[-1] > 5 * levels[0]:
        logs, log_scale = _standardise(np.log(y))
        laws.append(student("log y", logs, log_scale / y))
    return [*laws, Branches(raw.values, raw.offsets, raw.rounding), sliced]


def _standardise(y: Array) -> tuple[Array, float]:
    """Robustly centred and scaled values, with the factor applied."""
    low, centre, high = np.quantile(y, [0.1, 0.5, 0.9])
    slope = 2.56 / (high - low)
    return (y - centre) * slope, slope


def _normal_scores(standard: Array) -> tuple[Array, Array]:
    """A smooth increasing map to near normality, and the log of its slope.

    Ranks would add noise of their own, and have no Jacobian by which to compare likelihoods.
    """
    tamed = np.arcsinh(2 * standard)
    n = len(tamed)
    bandwidth = 1.1 * n**-0.2
    centres = np.sort(tamed)[((np.arange(min(n, 1000)) + 0.5) * n / min(n, 1000)).astype(int)]
    grid = np.linspace(tamed.min(), tamed.max(), _GRID)
    gaps = (grid[:, None] - centres) / bandwidth
    # A little of a wide law keeps the slope positive across gaps in the sample.
    wide = special.expit(grid)
    floor = 2 / (n + 2)
    cumulative = (1 - floor) * special.ndtr(gaps).mean(axis=1) + floor * wide
    density = (1 - floor) * np.exp(-0.5 * gaps**2).mean(axis=1) / (bandwidth * np.sqrt(2 * np.pi))
    density += floor * wide * special.expit(-grid)
    scores = special.ndtri(np.clip(cumulative, 1e-15, 1 - 1e-15))
    log_slope = np.log(density) + 0.5 * (scores**2 + np.log(2 * np.pi))
    values = np.interp(tamed, grid, scores)
    spread = values.std()
    log_slope = np.interp(tamed, grid, log_slope) + np.log(2 / np.hypot(1, 2 * standard) / spread)
    return (values - values.mean()) / spread, log_slope
