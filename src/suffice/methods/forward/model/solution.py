"""Fit the forward model to a study: search on a pilot, settle the far rows, then use every row."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from suffice.core.errors import InputError
from suffice.core.typing import Array
from suffice.data.sampling import subsample
from suffice.methods.forward.model.clusters import Clusters
from suffice.methods.forward.model.discriminant import discriminant_basis
from suffice.methods.forward.model.passes import finish
from suffice.methods.forward.model.race import converge, race
from suffice.methods.forward.model.sample import Sample
from suffice.methods.forward.model.search import LOG_ODDS_PER_DIRECTION, Search
from suffice.methods.forward.model.state import Model
from suffice.methods.forward.model.training import Training

MOST_DIRECTIONS = 8
_PILOT_ROWS = 1000
_GROWTH = 10
_READMISSIONS = 4


@dataclass(frozen=True)
class Solution:
    """``directions`` weight the standardised columns, and are at least one, even at dimension 0.

    ``evidence`` is the log Bayes factor of each dimension from 0. ``left_out`` numbers rows of the
    study.
    """

    training: Training
    model: Model
    directions: Array
    dimension: int
    evidence: dict[int, float]
    trials: pd.DataFrame
    left_out: Array


class _Found(NamedTuple):
    training: Training
    model: Model
    dimension: int
    pilot: Search
    search: Search


def solve(training: Training, given: int | None) -> Solution:
    """The model with the most evidence. ``training`` lacks only the lone far rows."""
    held, found = training.held, _fit(training, given)
    if (held.far & ~held.alone).any() and _is_better(bulk := Training.of(held, ~held.far), found):
        found = _fit(bulk, given)
    training, model, dimension, pilot, search = found
    evidence = {each.dimension: search.evidence(each) for each in search.leaders}
    left_out = np.sort(np.delete(held.positions, training.used))
    basis = search.averaged(model) if search is pilot else model.basis
    directions = model.prior.directions(basis)
    trials = _trials(search, pilot)
    solution = Solution(training, model, directions, dimension, evidence, trials, left_out)
    solution = _within_clusters(solution, search.models[search.dimension][0], given)
    if len(held.positions) < len(held.study.y):
        return _on_every_row(solution, search.models[0][0], given)
    if solution.dimension and held.outcome.response.labels is not None:
        model = solution.model
        if (sharper := discriminant_basis(model, training.sample.codes)) is not None:
            return replace(solution, directions=model.prior.directions(sharper))
    return solution


def _within_clusters(solution: Solution, trusted: Model, given: int | None) -> Solution:
    """Add the variables and the directions that only contrasts within clusters show.

    The clusters' levels come from ``trusted``. Any direction that it has would be confirmed.
    """
    training, dimension, model = solution.training, solution.dimension, solution.model
    sample, held, evidence = training.sample, training.held, solution.evidence
    if held.study.clusters is None:
        return solution
    likelihood = sample.likelihood(trusted.form.law if trusted.dimension else "")
    within = Clusters(held.study.clusters[held.positions[training.used]]).conditioned(
        replace(sample, likelihoods=[likelihood]),
        sample.adopt(trusted) if trusted.dimension else sample.null(likelihood)[0],
    )
    if within is None:
        return solution
    # What the model lacks is left in the clusters' levels, so directions come one at a time.
    search = _search(within, given, dimension + 1)[1]
    if (found := given or search.dimension) < max(dimension, 1) or not search.models[found]:
        return solution
    leader = search.models[found][0]
    variables = leader.prior.variables
    if trusted.dimension >= found and evidence[found] > LOG_ODDS_PER_DIRECTION:
        if np.isin(variables, model.prior.variables).all():
            return solution
        prior = sample.subset(np.union1d(variables, model.prior.variables))
        model = sample.refit(leader.form, leader.directions, prior)
        return replace(solution, model=model, directions=model.directions)
    # A direction that the rows alone do not show is better known from within the clusters.
    model = sample.refit(leader.form, leader.directions, sample.subset(variables))
    solution = replace(solution, model=model, directions=leader.directions, dimension=found)
    if found == dimension:
        return solution
    gain = leader.evidence - search.models[dimension][0].evidence
    evidence = {d: evidence[d] for d in range(found)} | {found: evidence[dimension] + gain}
    further = _within_clusters(solution := replace(solution, evidence=evidence), model, given)
    return further if further.dimension > found else solution


def _on_every_row(solution: Solution, null: Model, given: int | None) -> Solution:
    """Finish with passes over the rows that are not held, which may show one more direction."""
    training, dimension = solution.training, solution.dimension
    start = solution.model if dimension else null
    used = training if dimension else training.on(np.flatnonzero(~training.held.alone))
    finished = finish(used, start, _floor(start), not given and dimension < MOST_DIRECTIONS)
    solution = replace(solution, left_out=np.sort(finished.left_out))
    if dimension:
        solution = replace(solution, model=finished.model, directions=finished.model.directions)
    if finished.further is None:
        return solution
    direction, gain = finished.further
    return replace(
        solution,
        directions=np.column_stack([finished.model.directions, direction]),
        dimension=dimension + 1,
        evidence=solution.evidence | {dimension + 1: solution.evidence[dimension] + gain},
    )


def _fit(training: Training, given: int | None) -> _Found:
    pilot, search = _search(training.sample, given, MOST_DIRECTIONS)
    dimension = given or search.dimension
    leader = _leader(search if dimension else pilot, max(dimension, 1))
    if len(leader.weights) < len(training.used):
        leader = training.sample.adopt(leader)
    model = converge(leader) if dimension else race([leader], rounds=1)[0]
    return _Found(*_readmitted(training, model, search), dimension, pilot, search)


def _leader(search: Search, dimension: int) -> Model:
    if not search.models[dimension]:
        raise InputError(
            f"Every model with {dimension} direction(s) failed numerically. Look for extreme "
            "values, and for columns that nearly copy others."
        )
    return search.models[dimension][0]


def _search(sample: Sample, given: int | None, most: int) -> tuple[Search, Search]:
    """The search on a pilot, and its continuation on ever more of the rows."""
    size = max(_PILOT_ROWS, 10 * sample.dense.rank)
    cap = min(sample.dense.rank, most, MOST_DIRECTIONS)

    def stage(size: int) -> Sample:
        if len(sample) <= 1.5 * size:
            return sample
        return sample.take(subsample(len(sample), size, strata=sample.codes))

    search = pilot = Search(stage(size))
    pilot.fit(given) if given else pilot.select(cap)
    while search.sample is not sample:
        size *= _GROWTH
        search = search.widened(stage(size), given or search.dimension, None if given else cap)
    return pilot, search


def _is_better(bulk: Training, found: _Found) -> bool:
    """Whether y shows groups of far rows to be mistakes: there is more evidence without them."""
    if not found.dimension or bulk.sample.dense.rank < found.dimension:
        return not found.dimension
    directions = bulk.standardised(found.training.in_units(found.model.directions))
    model = bulk.sample.refit(found.model.form, directions)
    own = _evidence(found.training, found.model, found.search)
    return _evidence(bulk, model, found.search) > own + LOG_ODDS_PER_DIRECTION


def _evidence(training: Training, model: Model, search: Search) -> float:
    """A model's log Bayes factor against independence, on rows that the search did not use."""
    sample = training.sample
    return model.evidence - sample.null(sample.likelihood(search.models[0][0].form.law))[0].evidence


def _floor(model: Model) -> float:
    """A log-likelihood that all but a few of the model's own rows reach."""
    return float(np.quantile(model.likelihood.log_likelihood(model.values), 0.01))


def _readmitted(training: Training, model: Model, search: Search) -> tuple[Training, Model]:
    """Take back the far rows that the model predicts as well as the others, or gains by."""
    # Each row taken back extends the range over which the next ones can be predicted.
    for _ in range(_READMISSIONS):
        rest = np.delete(np.arange(len(training.held.positions)), training.used)
        if not len(rest):
            break
        others = training.on(rest).sample.adopt(model)
        explained = others.likelihood.log_likelihood(others.values) > _floor(model)
        explained &= np.abs(others.indices()).max(axis=0) < model.farthest
        if not explained.any():
            whole = training.on(np.arange(len(training.held.positions)))
            rival = converge(whole.sample.adopt(model))
            if _evidence(whole, rival, search) > _evidence(training, model, search):
                return whole, rival
            break
        training = training.on(np.union1d(training.used, rest[explained]))
        model = converge(training.sample.adopt(model))
    return training, model


def _trials(*searches: Search) -> pd.DataFrame:
    """The best start for each dimension, likelihood and prior, with its evidence on some rows."""
    rows: dict[object, tuple[object, ...]] = {}
    for search in searches:
        for d in sorted(search.models)[1:]:
            for each in search.models[d]:
                n, prior = len(search.sample), each.prior.name
                row = d, each.name, prior, each.start, search.evidence(each), n
                rows.setdefault((d, each.form, prior, n), row)
    columns = ["dimension", "model", "prior", "start", "log_evidence", "n_rows"]
    return pd.DataFrame(list(rows.values()), columns=columns)
