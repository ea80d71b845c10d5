"""Fit the parts of a link that held-out rows found useful, on the reduced variables."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from suffice.core.typing import Array
from suffice.prediction.conformal import HeldOut
from suffice.prediction.directions import FurtherDirections, further_directions, on_reduced
from suffice.prediction.link import Link
from suffice.prediction.metric import Prior, mean_prior
from suffice.prediction.smooth import choose_basis, fit_on_basis
from suffice.prediction.smooth_classes import ClassSmoother
from suffice.prediction.terms import (
    Term,
    fit_straight_term,
    fit_term,
    own_pulls,
)
from suffice.prediction.training import SMOOTHED, Training
from suffice.prediction.trials import SLIGHT, blend, try_folds

_MODEST_LEVERAGE = 0.1
_FARTHEST = 100  # ranges beyond the training rows, to which a term that stands alone goes on


def train_link(
    data: Training, n_folds: int | None, rng: np.random.Generator
) -> tuple[Link, HeldOut | None]:
    """The link and its held-out predictions. Its terms still take the columns, or the scores."""
    trials = [] if n_folds is None else try_folds(data, n_folds, rng)
    link = Link(data.whole_smoother, 1.0, [], 0 * data.level, None)
    if not trials:
        return link, None

    shares, intercept = blend(data, trials)
    predictions = []
    for trial in trials:
        # On the few rows of a table that needs several folds, shares would flatter their own.
        others = [other for other in trials if other is not trial]
        own = blend(data, others) if len(others) > 1 else (shares, intercept)
        predictions.append(np.tensordot(own[0], trial.values, 1) + own[1])
    held = HeldOut(
        np.concatenate([trial.rows for trial in trials]),
        np.concatenate([trial.scores for trial in trials]),
        np.concatenate(predictions),
        np.concatenate([trial.leverages for trial in trials]),
    )
    link, held = _with_modest_leverage(link, held, shares[0])
    known = np.flatnonzero(~np.isnan(data.y))
    priors = [mean_prior(own) for own in zip(*(trial.priors for trial in trials), strict=True)]
    kernels = [(share, prior) for share, prior in zip(shares[2:], priors, strict=True) if share]
    if data.repeats is not None and _can_leave_out(data, shares[0]):
        held = replace(held, pulls=_pulls(data, known, data.repeats.copies[known], kernels))
    if not shares[1:].any():
        return link, held
    whole = data.regression(data.scores)
    if len(trials) == 1 and data.components is not None:  # its terms are on the final variables
        parts = [pair for pair in zip(shares[2:], trials[0].terms, strict=True) if pair[0]]
    else:
        parts = [(share, fit_term(whole.take(known), prior)) for share, prior in kernels]
    if shares[1]:
        parts.insert(0, (shares[1], fit_straight_term(whole.take(np.flatnonzero(data.usual)))))
    # One wild cell would let even a small share of a straight trend swamp the other parts.
    rest = shares.sum() * (1 + 1 / _FARTHEST)
    terms = [
        _in_units(term.within(whole.variables[data.usual], share / (rest - share)), share, data)
        for share, term in parts
    ]
    intercept = intercept + shares[1:].sum() * data.level
    return Link(link.smooth, float(shares[0]), terms, intercept, None), held


def _with_modest_leverage(link: Link, held: HeldOut, share: float) -> tuple[Link, HeldOut]:
    """Shrink a large leverage as far as the smoother has no share: it is not the terms' variance.

    What is left still widens the intervals of far rows.
    """
    typical = np.median(held.leverages)
    if isinstance(link.smooth, ClassSmoother) or typical <= _MODEST_LEVERAGE:
        return link, held
    factor = share**2 + (1 - share**2) * _MODEST_LEVERAGE / typical
    smooth = replace(link.smooth, posterior_root=np.sqrt(factor) * link.smooth.posterior_root)
    return replace(link, smooth=smooth), replace(held, leverages=factor * held.leverages)


def _can_leave_out(data: Training, smooth_share: float) -> bool:
    """Whether the kernels alone set a row's error apart from that of a new repeat of it.

    A copy has the row's own error. A near-copy does not, if the reduction has fitted its noise.
    """
    if data.clusters is None:
        return True
    return data.components is not None and (not smooth_share or data.weights_per_row <= SLIGHT)


def _pulls(
    data: Training, known: Array, copies: Array, kernels: list[tuple[float, Prior]]
) -> Array:
    own, pulls = data.regression(data.scores).take(known), np.zeros(data.targets.shape)
    for share, prior in kernels:
        pulls[known] += share * own_pulls(own, prior, copies)
    return pulls


def with_support(link: Link, data: Training, reduced: Array) -> Link:
    """The link with the smoother that sizes its band: it bends in the leading variables alone."""
    target, weights = data.targets[data.usual, data.level.argmax()], data.weights[data.usual]
    leading, rest = np.hsplit(reduced[data.usual], [SMOOTHED])
    basis = choose_basis(leading, target, weights)
    basis = basis.straight_in(rest, weights) if rest.size else basis
    return replace(link, support=fit_on_basis(basis, reduced[data.usual], target, weights))


def _in_units(term: Term, share: float, data: Training) -> Term:
    """A share of the term, as a function of variables that are not standardised."""
    mean, factor = data.scales
    matrix = factor[:, None] * term.matrix
    return replace(
        term,
        matrix=matrix,
        offset=-mean @ matrix,
        intercept=share * term.intercept,
        slopes=share * term.slopes,
        coefficients=share * term.coefficients,
    )


def on_reduced_variables(
    data: Training, links: Sequence[Link]
) -> tuple[FurtherDirections | None, list[Link]]:
    """The directions that the links' terms need, and the links on the reduced variables."""
    if data.components is None or not any(link.terms for link in links):
        return None, list(links)
    (mean, factor), weights = data.scales, data.weights[data.usual]
    spread = np.divide(1, factor, where=factor > 0, out=0 * factor)[:, None]
    groups = [
        [
            replace(t, matrix=spread * t.matrix, offset=t.offset + mean @ t.matrix)
            for t in link.terms
        ]
        for link in links
    ]
    leading, variables = spread * data.components.T, (data.columns[data.usual] - mean) * factor
    rest, real = further_directions(variables, weights, leading, groups)
    p = len(mean) - data.n_adjusting
    rest[p:, real] = 0  # the link has the adjusting variables already
    centre = np.average(data.scores[data.usual], axis=0, weights=weights)
    origin = np.concatenate([centre, np.zeros(real.sum())])
    directions, kept = np.hstack([leading, rest]), np.append(np.ones(len(centre), bool), real)
    further = FurtherDirections(mean[:p], (factor[:, None] * rest[:, real])[:p])
    return further, [
        replace(link, terms=[on_reduced(term, directions, kept, origin) for term in terms])
        for link, terms in zip(links, groups, strict=True)
    ]
