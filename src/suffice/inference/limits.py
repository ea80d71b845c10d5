"""From the errors of components to confidence limits for their weights.

The limits tend to the estimate plus and minus a normal quantile of standard errors. With hundreds
of rows they must also allow for the error of the variance, and for the curved space of components.
"""

import numpy as np
from scipy.special import ndtri, stdtrit

from suffice.core.typing import Array
from suffice.inference.uncertainty import Uncertainty


def limits(uncertainty: Uncertainty, level: float) -> tuple[Array, Array, Array]:
    """Standard errors and lower and upper limits in the units of X, each (d, p)."""
    # Standardised weights keep fourth powers from overflowing.
    scale = np.sqrt(np.diag(uncertainty.problem.moments.covariance))
    scale = np.where(scale > 0, scale, 1.0)
    estimate, repeats = uncertainty.components * scale, uncertainty.repeats
    to_weights = uncertainty.problem.whitening.matrix.T * scale
    errors = uncertainty.errors @ to_weights
    powers = errors * errors
    variance = np.ones(len(repeats)) @ powers
    divisor = np.where(variance > 0, variance, 1.0)

    # Satterthwaite's degrees of freedom, for normal pieces of unequal variances.
    fourth = (1 / repeats) @ (powers * powers) / divisor**2
    freedom = np.minimum(3 / np.clip(fourth, 1e-12, 1), uncertainty.freedom)
    quantile = stdtrit(freedom, (1 + level) / 2)
    below = above = quantile**2 * variance

    if len(estimate) > 1:
        others = uncertainty.root @ uncertainty.basis * (1 - np.eye(len(estimate)))[:, None, :]
        unrotated = uncertainty.root @ to_weights - others @ estimate
        least = quantile**2 * np.minimum(np.einsum("jmk,jmk->jk", unrotated, unrotated), variance)
        extra = _rotation_margins(estimate, divisor, uncertainty, ndtri((1 + level) / 2))
        below, above = np.maximum(below + extra, least)

    # A component has length 1, so its true part has shrunk by the cosine of its error.
    growth = np.sqrt(1 + uncertainty.outside_variance)[:, None]
    lower, upper = growth * (estimate - np.sqrt(below)), growth * (estimate + np.sqrt(above))
    return np.sqrt(variance) / scale, lower / scale, upper / scale


def _rotation_margins(
    estimate: Array, variance: Array, uncertainty: Uncertainty, quantile: float
) -> Array:
    """What two components' turning in their plane adds to the squared margins, below and above.

    A weight then moves on a circle, not on a line.
    """
    linear = quantile * np.sqrt(uncertainty.rotation_variance)[:, :, None]
    back, forth = _turns(uncertainty, quantile)[..., None]
    # Only the true part of the weights can turn: noise adds d to their expected strength.
    strength = np.maximum(np.sum(estimate**2 / variance, axis=0), 1e-12)
    weights = estimate * np.sqrt(np.maximum(1 - len(estimate) / strength, 0))
    own, other = weights[:, None], weights[None]
    extra = []
    for side in (-1, 1):
        angles = np.where(side * other > 0, forth, back)
        best = np.clip(np.arctan2(np.abs(other), side * own), 0, angles)
        reach = side * own * (np.cos(best) - 1) + np.abs(other) * np.sin(best)
        extra.append(np.sum(reach**2 - (other * linear) ** 2, axis=1))
    return np.array(extra)


def _turns(uncertainty: Uncertainty, quantile: float) -> Array:
    """How far each component may have to turn away from each other one, and toward it: (2, d, d).

    Twice the angle is that of a normal vector, the traceless part of a symmetric matrix, whose
    length is the gap between two eigenvalues. So it has Fieller's interval, with no bound unless
    the gap is significant. Where the gap's error is unknown, it is taken to be like the angle's.
    """
    across = 4 * quantile**2 * uncertainty.rotation_variance
    along, both = across, np.zeros_like(across)
    if (gaps := uncertainty.gaps) is not None:
        along = quantile**2 * np.sum(gaps**2, axis=1)
        both = 2 * quantile**2 * np.sum(gaps * uncertainty.inside[:, : gaps.shape[1]], axis=1)
    room = np.maximum(1 - along, 0)
    root = np.sqrt(both**2 + room * across)
    return np.where(room > 0, np.arctan2([root + both, root - both], room) / 2, np.pi / 2)
