"""Finish a fit with a few passes over rows that are not held in memory.

Each pass sums the slope of the log-likelihood over every row. The held rows give its curvature.
"""

from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np

from suffice.core.progress import track
from suffice.core.typing import Array
from suffice.methods.forward.model.far_rows import Fence
from suffice.methods.forward.model.likelihoods.base import LOG_ODDS, Likelihood
from suffice.methods.forward.model.link import Link
from suffice.methods.forward.model.priors import sparse_prior
from suffice.methods.forward.model.race import converge
from suffice.methods.forward.model.search import LOG_ODDS_PER_DIRECTION
from suffice.methods.forward.model.starts import leading
from suffice.methods.forward.model.state import Model
from suffice.methods.forward.model.step import Round, place_knots
from suffice.methods.forward.model.subsets import Regression
from suffice.methods.forward.model.training import Training

_PASSES = 5
_BENT_COLUMNS = 200


class Sums(NamedTuple):
    """Over the rows, with x centred, and r the standardised score of the first parameter.

    ``slope`` and ``link_slopes`` are the log-likelihood's in the directions and in the links'
    coefficients. ``trend``, ``bend`` and ``square`` sum r x, r x x' and r r.
    """

    slope: Array
    link_slopes: tuple[Array, ...]
    trend: Array
    bend: Array
    square: float
    left_out: list[Array]


class Finished(NamedTuple):
    """The model, and the rows that it left out.

    ``further`` is a direction that only all the rows show, with its log Bayes factor.
    """

    model: Model
    left_out: Array
    further: tuple[Array, float] | None


@dataclass(frozen=True)
class _Frozen:
    """As much of a model as a worker needs."""

    likelihood: Likelihood
    links: tuple[Link, ...]
    mean: Array
    weights: Array
    fence: Fence
    floor: float
    farthest: float
    ranges: list[tuple[float, float]]
    seeks_bend: bool


def finish(training: Training, model: Model, floor: float, may_grow: bool) -> Finished:
    """Newton's method on every row. Far rows less likely than ``floor`` are left out."""
    study, held = training.held.study, training.held
    data = next(each.data for each in held.outcome.likelihoods if each.key == model.likelihood.key)
    weights = np.ones(len(data)) if study.weights is None else study.weights
    multiple = weights.sum() / model.weights.sum()
    effect = training.sample.design_effect
    if study.clusters is not None:  # it grows with the rows in a cluster
        counts = [len(np.unique(each)) for each in (study.clusters[held.positions], study.clusters)]
        effect = 1 + (effect - 1) * len(data) / len(held.positions) * counts[0] / counts[1]
    mean = np.zeros(study.rows.shape[1])
    mean[training.columns] = training.mean
    current = Round(model, place_knots(model))
    model = current.model
    for _ in track(range(_PASSES), "Passes over every row"):
        frozen = _Frozen(
            model.likelihood.on(data[:0]),
            model.links,
            mean,
            training.in_units(model.directions),
            held.fence,
            floor,
            model.farthest,
            [(each.min(), each.max()) for each in model.values],
            may_grow and len(mean) <= _BENT_COLUMNS,
        )
        sums = Sums(
            *study.rows.reduce(
                partial(_sums, frozen), data, held.adjust, weights, np.arange(len(data))
            )
        )
        if not model.dimension:
            break
        slope = sums.slope[training.columns] / training.scale[:, None]
        if model.prior.name == "sparse":
            variables = Regression(model, slope / effect, multiple / effect).enlarged(
                model.prior.variables
            )
            if len(variables) > len(model.prior.variables):
                prior = sparse_prior(model.prior.X, variables)
                model = converge(model.moved(prior, model.basis_in(prior)))
                current = Round(model, place_knots(model))
                model = current.model
                continue
        model, gain = _stepped(current, model, slope, sums.link_slopes, multiple)
        # What is left after this step is a small share of its gain.
        if gain < model.basis.size:
            break
    sums = sums._replace(square=sums.square * effect)
    further = _further(training, model, sums) if may_grow else None
    return Finished(model, np.concatenate(sums.left_out), further)


def _sums(
    model: _Frozen, block: Array, data: Array, adjust: Array, weights: Array, numbers: Array
) -> Sums:
    likelihood, centred = model.likelihood.on(data), block - model.mean
    inputs, d = np.hstack([centred @ model.weights, adjust]).T, model.weights.shape[1]
    features = [link.features(inputs[: len(link.metric)]) for link in model.links]
    values = [link.coefficients @ own for link, own in zip(model.links, features, strict=True)]
    for which, parameter in enumerate(likelihood.parameters):
        if parameter.is_log_scale:
            values[which] = np.clip(values[which], *model.ranges[which])
    wrong = model.fence.beyond(block).any(axis=1)
    if wrong.any():
        beyond = np.abs(inputs[:d]).max(axis=0, initial=0) > model.farthest
        wrong &= beyond | (likelihood.log_likelihood(values) < model.floor)
        weights = weights * ~wrong
    pull, link_slopes = np.zeros_like(inputs[:d]), []
    terms = [likelihood.terms(values, which) for which in range(len(values))]
    for link, own, (score, _) in zip(model.links, features, terms, strict=True):
        link_slopes.append((score * weights) @ own.T)
        if len(link.metric):
            pull += np.einsum("kn,kdn->dn", score * weights, link.gradients(own)[:, :d])
    residuals = likelihood.residuals(terms[0])[0]
    if len(terms[0].score) > 1 or likelihood.parameters[0] == LOG_ODDS:
        residuals = terms[0].score[0]
    weighted = residuals * weights
    narrow = centred[:, : block.shape[1] * model.seeks_bend]
    bend = (narrow.T * weighted) @ narrow
    square = float(weighted @ residuals)
    return Sums(
        (pull @ centred).T, tuple(link_slopes), weighted @ centred, bend, square, [numbers[wrong]]
    )


def _stepped(
    current: Round, model: Model, slope: Array, link_slopes: tuple[Array, ...], multiple: float
) -> tuple[Model, float]:
    """One step in the directions and the links together, and the gain that it promises."""
    prior = model.prior
    slope = prior.matrix.T @ slope[prior.support] / multiple
    moving = {
        which: surface.spread @ link_slopes[which][0] / multiple
        for which, surface in current.surfaces.items()
        if len(surface.values) == 1
    }
    for which, own in moving.items():
        slope -= prior.gather(current.rooted[which][0] * (own @ current.surfaces[which].hat_root))
    slope -= current.laplace.prior_slope(model.basis) / multiple
    step = current.solve(slope)
    links = list(model.links)
    for which, own in moving.items():
        surface = current.surfaces[which]
        moved = np.einsum("dn,dn->n", current.rooted[which][0], prior.indices(step))
        change = (own - surface.hat_root @ moved) @ surface.spread
        links[which] = replace(links[which], coefficients=links[which].coefficients + change)
    gain = multiple * float(np.vdot(step, slope)) / 2
    return replace(model, basis=model.basis + step, links=tuple(links)), gain


def _further(training: Training, model: Model, sums: Sums) -> tuple[Array, float] | None:
    """Score tests for a trend and for a bend of the residuals, outside the model's directions."""
    prior, shares = training.sample.dense, model.weights / model.weights.sum()
    if prior.rank <= model.dimension or prior.X.correlations is None:
        return None
    inside = prior.gather(model.indices() * shares)
    outside = prior.matrix @ np.linalg.qr(inside, mode="complete")[0][:, model.dimension :]
    units, size = training.in_units(outside), outside.shape[1]
    trend = units.T @ sums.trend
    found = [(outside @ trend / np.linalg.norm(trend), trend @ trend / sums.square, size)]
    if sums.bend.size:
        bend = units.T @ sums.bend @ units
        bend -= np.trace(bend) / size * np.eye(size) * (size > 2)
        vector = leading(bend @ bend)[:, 0]
        indices = prior.X.times(outside @ vector[:, None])[:, 0]
        variance = max(shares @ (indices**2 - 1) ** 2, 2)
        found.append(
            (outside @ vector, (vector @ bend @ vector) ** 2 / variance / sums.square, 2 * size)
        )
    gains = [
        0.5 * (square - freedom * (1 + np.log(square / freedom))) if square > freedom else 0.0
        for _, square, freedom in found
    ]
    best = int(np.argmax(gains))
    return (found[best][0], gains[best]) if gains[best] > LOG_ODDS_PER_DIRECTION else None
