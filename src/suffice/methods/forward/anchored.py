"""What the local methods share: targets, anchors, and the cross-validated dimension."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from suffice.core.declaration import estimator
from suffice.core.errors import InputError
from suffice.core.notes import unconverged
from suffice.core.parameters import check_choice, check_number, generator
from suffice.core.threads import single_threaded, thread_map
from suffice.core.typing import Array, Seed
from suffice.data.problem import Problem, prepare
from suffice.data.sampling import (
    canonical_order,
    merge_copies,
    mid_ranks,
    stratified_folds,
    subsample,
    systematic_sample,
)
from suffice.data.slicing import Response, Slicing
from suffice.data.study import Study
from suffice.fitting.linear import Directions
from suffice.fitting.method import Method, Traits
from suffice.methods.estimator import Result
from suffice.methods.forward.local import MANY_ROWS, LocalFit, LocalRegression
from suffice.methods.kernel.responses import standardise
from suffice.methods.linear import WhitenedReduction
from suffice.numerics.kernels import gaussian
from suffice.selection.cross_validation import N_FOLDS, held_out_rows, splits
from suffice.selection.dimension import DimensionSelection

_HIGHEST_VALIDATED = 4
_VALIDATION_ROWS = 4000
_ROUGH_ANCHORS = 250
_ROUGH_STEPS = 6

Refinement = Callable[[LocalRegression, LocalFit], LocalFit]


@estimator
class AnchoredReduction(WhitenedReduction):
    """Base of the methods that fit local linear regressions at anchor rows.

    Parameters
    ----------
    n_components : int or "auto"
        "auto" chooses from 0 to 4 by five-fold cross-validation, refitting in each fold.
    subspace : {"central", "mean"}
        "central" regresses nine cosines of the rank of y, and so finds any kind of dependence.
        "mean" regresses y itself: sharper where only the mean depends on X, and blind otherwise.
        Classes are always regressed as indicators.
    n_anchors : int
        Local fits are made at this many random rows. Every row takes part in each fit.
    max_iter : int
    tol : float
        Stop when a step moves the subspace by less than this distance.
    random_state : int, Generator or None
        Seeds the choice of anchors.
    """

    traits = Traits(sees_symmetry=True, several_responses=True, response_gaps=True)

    subspace: str = "central"
    n_anchors: int = 1000
    max_iter: int = 100
    tol: float = 1e-3
    random_state: Seed = 0

    n_iter_ = Result[int]()

    def _anchored(self, mave: bool, refine: Refinement | None = None) -> Method:
        """MAVE or OPG. With ``refine`` that is only a rough start, and the judge of dimensions."""
        check_choice("subspace", self.subspace, ("central", "mean"))
        check_number("n_anchors", self.n_anchors, 10, integer=True)
        check_number("max_iter", self.max_iter, 1, integer=True)
        check_number("tol", self.tol, 0, strict=True)
        path = partial(LocalRegression.path, mave=mave, max_iter=self.max_iter, tol=self.tol)
        n_anchors = self.n_anchors
        if refine is not None:
            path, n_anchors = partial(path, max_iter=_ROUGH_STEPS), min(n_anchors, _ROUGH_ANCHORS)
        settings = self.subspace, n_anchors, self.random_state
        return self._linear(
            partial(_directions, type(self).__name__, path, refine, *settings),
            prepare=partial(_prepare, self._slicing, self.ridge),
            closed_form=False,
            iterative=True,
        )


def _prepare(slicing: Slicing, ridge: Any, study: Study) -> Problem:
    if study.y.ndim == 1:
        return prepare(study, slicing(study), ridge)
    if slicing.response == "classes":
        raise InputError("Several responses are taken as numbers here. Join the classes into one.")
    # Slices only fix the signs, for which the first response will do.
    first = np.nan_to_num(study.y[:, 0], nan=np.nanmedian(study.y[:, 0]))
    response = replace(slicing, response="ordered")(replace(study, y=first))
    return prepare(study, replace(response, values=study.y), ridge)


def _directions(
    name: str,
    path: Callable[..., list[LocalFit]],
    refine: Refinement | None,
    subspace: str,
    n_anchors: int,
    seed: Seed,
    problem: Problem,
    dimension: int | None,
) -> Directions:
    Z, targets, weights, clusters = _observations(problem, subspace)
    anchors = subsample(len(Z), n_anchors, rng=generator(seed))
    with single_threaded():
        chosen = dimension or _cross_validate(Z, targets, weights, clusters, path)
        size = max(int(chosen), 1)
        local = LocalRegression(Z, targets, anchors, weights, _precision(len(Z)))
        (fit,) = path(local, size, size)
        if refine is not None:
            fit = refine(local, fit)
    notes = []
    if int(chosen) and not fit.converged:
        notes.append(unconverged(name, "Raise max_iter, or ask for fewer components."))
    return Directions(
        fit.basis, chosen, {"n_iter": fit.n_iter, "eigenvalues": fit.eigenvalues}, notes
    )


def _precision(n: int) -> type:
    """Single precision halves the time of many rows, and moves the result far less than ``tol``."""
    return np.float32 if n > MANY_ROWS else float


def _observations(problem: Problem, subspace: str) -> tuple[Array, Array, Array, Array | None]:
    """Whitened rows in canonical order, copies merged, with targets, weights and clusters."""
    response = problem.response
    order = canonical_order(problem.Z, response.values)
    weights = np.ones(len(order)) if problem.weights is None else problem.weights[order]
    X, y = problem.rows.take(order), response.values[order]
    if y.ndim == 2:
        y = np.unique(np.nan_to_num(y, nan=np.inf), axis=0, return_inverse=True)[1]
    clusters = None if problem.clusters is None else problem.clusters[order]
    first, weights = merge_copies(X, y, weights, _VALIDATION_ROWS, clusters)
    rows = order[first]
    targets = _targets(response.take(rows), weights, subspace)
    return problem.Z[rows], targets, weights, None if clusters is None else clusters[first]


def _targets(response: Response, weights: Array, subspace: str) -> Array:
    """Indicators of the classes, cosines of the rank of y, or standardised y."""
    y = response.values
    if y.ndim == 2:
        return np.hstack([_with_gaps(column, weights, subspace) for column in y.T])
    if response.kind == "classes" or response.n_slices == 2:
        return np.eye(response.n_slices)[response.codes]
    return _ordered_targets(y, weights, subspace, response.n_slices)


def _ordered_targets(y: Array, weights: Array, subspace: str, n_slices: int) -> Array:
    if subspace == "mean":
        return standardise(y[:, None], weights)
    # Indicators of y <= c amount to weights of 1 / k, too faint for the variance.
    frequencies = np.arange(1, n_slices)
    return np.cos(np.pi * mid_ranks(y, weights)[:, None] * frequencies) / np.sqrt(frequencies)


def _with_gaps(y: Array, weights: Array, subspace: str) -> Array:
    """One of several responses. A gap gets the targets' mean, which favours no direction."""
    seen = ~np.isnan(y)
    own = _ordered_targets(y[seen], weights[seen], subspace, Slicing().default)
    targets = np.zeros((len(y), own.shape[1]))
    targets[seen] = own - np.average(own, axis=0, weights=weights[seen])
    return targets


def _cross_validate(
    Z: Array,
    targets: Array,
    weights: Array,
    clusters: Array | None,
    path: Callable[..., list[LocalFit]],
) -> DimensionSelection:
    """Cross-validate a Nadaraya-Watson smoother on directions that are refitted in each fold."""
    rows = systematic_sample(np.arange(len(Z)), _VALIDATION_ROWS)[0]
    Z, targets, weights = Z[rows], targets[rows], weights[rows]
    # Directions that a handful of rows cannot determine would be chosen by rounding.
    highest = min(_HIGHEST_VALIDATED, Z.shape[1], max(len(Z) // N_FOLDS, 1))

    def score(train: Array, test: Array) -> Iterator[Array]:
        anchors = systematic_sample(np.arange(len(train)), _ROUGH_ANCHORS)[0]
        local = LocalRegression(
            Z[train], targets[train], anchors, weights[train], _precision(len(Z))
        )
        bases = [Z[:0].T, *(fit.basis for fit in path(local, 1, highest, max_iter=_ROUGH_STEPS))]
        shares = local.weights / local.weights.mean()
        terms = np.hstack([shares, shares * local.targets]).astype(local.dtype)
        for size, basis in enumerate(bases):
            points = Z @ basis / (0.7 * local.n ** (-1 / (size + 4)))
            sums = gaussian(points[test], points[train], dtype=local.dtype) @ terms
            yield np.sum((targets[test] - sums[:, 1:] / sums[:, :1]) ** 2, axis=1)

    parts = splits(
        stratified_folds(rows, N_FOLDS, clusters=None if clusters is None else clusters[rows])
    )
    run = thread_map if len(Z) > MANY_ROWS else map
    losses = np.hstack(list(run(lambda part: np.array(list(score(*part))), parts)))
    errors = np.average(losses, axis=1, weights=weights[held_out_rows(parts)])
    evidence = pd.DataFrame({"error": errors}).rename_axis("dimension")
    return DimensionSelection(int(errors.argmin()), "cross-validation", evidence)
