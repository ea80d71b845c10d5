"""The fit that linear methods share: slice, whiten, find a basis, and map it back."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from suffice.core.notes import Note
from suffice.core.parameters import generator
from suffice.core.subspace import conventional_signs, uncorrelate
from suffice.core.typing import Array, Seed
from suffice.core.whitening import Whitening
from suffice.data.outliers import dominant_cell
from suffice.data.problem import Problem, prepare
from suffice.data.slicing import Slicing
from suffice.data.study import Study
from suffice.fitting.conditions import check_conditions
from suffice.fitting.method import check_cap
from suffice.fitting.result import Fit, Linear
from suffice.fitting.spectral import Spectral
from suffice.selection.dimension import DimensionSelection, first_not_rejected


@dataclass(frozen=True)
class Directions:
    """What a linear method finds.

    ``basis`` is (rank, k) in whitened coordinates, most important column first, with k at least
    ``max(chosen, 1)``. ``whitening`` replaces the problem's if the basis is in other coordinates.
    """

    basis: Array
    chosen: int | DimensionSelection
    results: Mapping[str, Any] = field(default_factory=dict)
    notes: Sequence[Note] = ()
    whitening: Whitening | None = None


# Maps a problem and a dimension, or None to choose one, to the directions.
FindDirections = Callable[[Problem, int | None], Directions]


def prepare_slices(slicing: Slicing, ridge: Any, by_slice: bool, study: Study) -> Problem:
    """Slice and whiten. ``by_slice`` adds each slice's covariance."""
    return prepare(study, slicing(study), ridge, by_slice)


def solve_linear(
    name: str,
    find: FindDirections,
    cap: Callable[[Problem], int],
    caveats: Callable[[Problem], list[Note]],
    problem: Problem,
    dimension: int | None,
) -> Fit:
    """Find the directions, and put them in the units of X."""
    if (most := cap(problem)) < problem.rank:
        why = ". DirectionalRegression and MinimumAverageVariance have no such cap."
    else:
        most, why = problem.rank, f", the rank of X (n_features = {problem.rows.shape[1]})."
    check_cap(name, dimension, most, why)
    found, notes = find(problem, dimension), caveats(problem)
    if found.whitening is not None:
        problem = replace(problem, whitening=found.whitening)
    projection = linear_projection(problem, found.basis[:, : max(int(found.chosen), 1)])
    slices = problem.response.outline(problem.moments.counts)
    results = {"ridge": problem.whitening.ridge, **found.results}
    return Fit.of(projection, found.chosen, slices, [*notes, *found.notes], **results)


def linear_projection(problem: Problem, basis: Array) -> Linear:
    """Scale and sign a whitened basis, and put it in the units of X."""
    whitening, covariance = problem.whitening, problem.moments.covariance
    basis = uncorrelate(basis, whitening.covariance)
    components = (whitening.matrix @ basis).T
    scale = np.sqrt(covariance.diagonal())
    loadings = components @ covariance / np.where(scale > 0, scale, np.inf)
    signs = conventional_signs(loadings, problem.trend(basis))
    return Linear(whitening.mean, components * signs[:, None] + 0.0, scale)


def leading_eigenvectors(
    spectral: Spectral, random_state: Seed, problem: Problem, dimension: int | None
) -> Directions:
    """The directions of a spectral method."""
    candidate = spectral.candidate(problem)
    values, basis = spectral.spectrum(problem, candidate)
    results = {**candidate.results, "eigenvalues": values}
    if dimension is not None:
        return Directions(basis, dimension, results, candidate.notes)
    test, name = spectral.default_test(problem, candidate, generator(random_state))
    chosen = first_not_rejected(test, min(problem.rank, spectral.cap(problem)), name)
    return Directions(basis, chosen, results, candidate.notes)


def scarce_rows(ridge: Any, by_slice: bool, problem: Problem) -> list[Note]:
    """Notes on too few rows for the columns, or for a slice's covariance."""
    notes = []
    if problem.whitening.ridge and ridge == "auto":
        finding = (
            f"{problem.n:.0f} rows are too few for {problem.rows.shape[1]} columns, so the "
            f"covariance was regularised (ridge={problem.whitening.ridge:.2g}) and the "
            "directions may be mostly noise."
        )
        remedy = "SparseSlicedInverseRegression and SparsePrincipalSVM are made for this."
        notes.append(Note("scarce-rows", finding, remedy))
    if by_slice and np.maximum(problem.moments.counts, problem.response.sizes).min() < 2:
        finding = "A class or slice has one row, so its covariance cannot be estimated."
        remedy = "Merge it with another, leave it out, or use SlicedInverseRegression."
        notes.append(Note("single-row-slice", finding, remedy))
    return notes


def diagnose_linear(
    needs: tuple[str, ...], robust: bool, study: Study, problem: Problem, fit: Fit
) -> Fit:
    """Look for a dominant cell, and test the conditions on X that the method needs."""
    outlier = None if robust else dominant_cell(study.rows, problem.moments, study.names)
    results = {**fit.results, "conditions": check_conditions(problem, fit.components, needs)}
    return replace(fit, results=results, notes=(outlier, *fit.notes) if outlier else fit.notes)
