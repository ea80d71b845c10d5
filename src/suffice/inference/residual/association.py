"""The test that two sets of residuals are uncorrelated, whatever their variances do."""

from typing import NamedTuple

import numpy as np
from scipy.special import fdtrc

from suffice.core.typing import Array
from suffice.inference.residual.controls import Controls, orthonormal


class Association(NamedTuple):
    """An F statistic times its degrees of freedom, those, and the p-value."""

    statistic: float
    df: float
    p_value: float


def association(controls: Controls, features: Array, errors: Array) -> Association | None:
    """Test that whitened features explain none of some orthonormal residuals. None if void.

    The variance is the sandwich's, over rows or clusters, and the law is Box's F approximation,
    which lets features outnumber clusters. A sandwich is too small when the few units that matter
    happen to agree, as in a rare class, so the pooled variance must reject too.
    """
    units, tested = controls.units, orthonormal(controls.residual(features), features)
    size = tested.shape[1] * errors.shape[1]
    spare = units.repeats.sum() - controls.size - tested.shape[1]
    if not size or spare < 1:
        return None
    slopes = tested.T @ errors
    errors, explained = errors - tested @ slopes, float(np.sum(slopes**2))
    lengths = np.vecdot(tested, tested)
    leverage = controls.leverage + lengths
    noise = np.sum(errors**2) / (units.scales @ (units.repeats - leverage))
    factor, pooled_freedom = _by_stratum(controls, tested, errors, spare)
    pooled = max(factor * noise * (units.scales @ lengths), 1e-30)

    pieces = units.sums((tested[:, :, None] * errors[:, None]).reshape(len(errors), -1))
    hidden = (leverage if units.clusters is None else _hidden(controls, tested)) / units.sizes
    # The jackknife's residuals, less the inflation that they have even in a balanced design.
    seen = np.maximum(1 - hidden, 1e-4)
    pieces = pieces * (np.sqrt(seen.mean() / units.sizes) / seen)[:, None]
    squares = np.vecdot(pieces, pieces)
    # Products of different units estimate the squares of the covariance without bias.
    own = np.sum(squares**2 / units.sizes)
    gram = pieces.T @ pieces if size < len(pieces) else pieces @ pieces.T
    df = float(np.clip((squares.sum() ** 2 - own) / max(np.sum(gram**2) - own, 1e-300), 1, size))
    freedom = min(df * float(units.freedom(units.scales * lengths)), size * spare)

    robust, pooled_freedom = max(squares.sum(), 1e-30), pooled_freedom * errors.shape[1]
    if units.clusters is not None and units.exchangeable:
        # The pooled variance is then exact for random intercepts. A sandwich over clusters is
        # noisy, and counts as far as it exceeds that by more than its noise (James and Stein 1961).
        trust = max(1 - 2 / (freedom * max(robust / pooled - 1, 1e-9) ** 2), 0)
        robust = pooled + trust * (robust - pooled)
        freedom = 1 / (trust / freedom + (1 - trust) / pooled_freedom)
    return max(
        _f_test(explained / pooled, size, pooled_freedom),
        _f_test(explained / robust, df, freedom),
        key=lambda test: test.p_value,
    )


def _f_test(ratio: float, df: float, freedom: float) -> Association:
    return Association(ratio * df, df, float(fdtrc(df, freedom, ratio)))


def _by_stratum(
    controls: Controls, tested: Array, errors: Array, spare: float
) -> tuple[float, float]:
    """A factor for the pooled variance, and its degrees of freedom, as in a split-plot design.

    Features meet the errors between clusters and those within them, each for their own share.
    """
    units = controls.units
    if units.clusters is None or not units.has_intercepts:
        return 1.0, spare

    def shares(columns: Array) -> Array:
        between = units.between(columns) / max(np.sum(columns**2), 1e-300)
        return np.array([between, 1 - between])

    met = shares(tested)
    between = units.count - controls.cluster_leverage(units.levels).sum() - met[0] * tested.shape[1]
    freedoms = np.maximum([between, spare - between], 1)
    parts = np.maximum(met * shares(errors) * spare / freedoms, 1e-30)
    return float(parts.sum()), float(parts.sum() ** 2 / np.sum(parts**2 / freedoms))


def _hidden(controls: Controls, tested: Array) -> Array:
    """The share of the variance of each cluster's score that the fit absorbs."""
    units = controls.units
    # One mixture of the features, the same in any basis of them, stands for all.
    mixture = tested.T @ np.vecdot(tested, tested) if tested.shape[1] > 1 else np.ones(1)
    column = tested @ mixture
    absorbed = controls.cluster_leverage(column)
    absorbed += np.sum(units.sums(tested * column[:, None]) ** 2, axis=1)
    return absorbed / np.maximum(units.sums(column**2), 1e-300)
