"""A linear method on the leading principal components of curves."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from sklearn.base import clone

from suffice.core.errors import InputError
from suffice.core.notes import Note
from suffice.core.subspace import conventional_signs
from suffice.core.typing import Array
from suffice.data.rows import ArrayRows
from suffice.data.slicing import Slices
from suffice.data.study import Study
from suffice.fitting.method import Method, check_cap
from suffice.fitting.result import Fit, Linear
from suffice.methods.curves.basis_size import Curves, choose_sizes
from suffice.methods.curves.grids import quadrature_roots, read_grid
from suffice.methods.curves.pooling import Pool
from suffice.methods.linear import LinearReduction
from suffice.methods.wrapping import linear_part
from suffice.selection.dimension import DimensionSelection


@dataclass(frozen=True, eq=False)
class CurveSettings:
    """The parameters of `FunctionalReduction` that describe the curves."""

    curves: str
    grid: Any
    n_basis: Any
    response_grid: Any
    n_response_basis: Any

    def grids(self, study: Study) -> tuple[Array | None, Array | None]:
        """The grids of X and of y, or None for one that does not hold curves."""
        curves, several = self.curves, study.y.ndim == 2
        if curves in ("response", "both") and not several:
            raise InputError(f"curves={curves!r} needs a y with one column for each grid point.")
        if curves == "predictors" and several:
            raise InputError("y has several columns; use curves='both'.")
        return (
            None if curves == "response" else read_grid("grid", self.grid, study.rows.shape[1]),
            read_grid("response_grid", self.response_grid, study.y.shape[1]) if several else None,
        )


def solve_curves(
    template: LinearReduction, settings: CurveSettings, study: Study, dimension: int | None
) -> Fit:
    """Choose the bases, fit the inner method to their scores, and put its weights on the grid."""
    wrapped = clone(template).set_params(n_components=dimension or "auto")
    inner = wrapped.as_method()
    if study.weights is not None and not inner.traits.weights:
        raise InputError(f"{inner.name} does not accept sample_weight.")
    grid, response_grid = settings.grids(study)
    curves = Curves(study, quadrature_roots(grid), quadrature_roots(response_grid))
    choice, validation, selection = choose_sizes(
        inner, curves, settings.n_basis, settings.n_response_basis
    )
    X = study.rows.to_array()
    basis = curves.basis("X", choice.n_basis)
    response_basis = curves.basis("y", choice.n_response_basis)
    on_basis = study.with_rows(ArrayRows(X if basis is None else basis(X)))
    if response_basis is None:
        fit = wrapped.fit_study(on_basis).fit
    else:
        chosen = choice.dimension if selection is None else selection
        fit = _pooled_fit(inner, on_basis, response_basis(study.y), chosen)

    components = linear_part(inner, fit).components
    components = components if basis is None else components @ basis.weights
    shares = np.full(len(X), 1 / len(X)) if study.weights is None else study.weights / study.n
    mean = shares @ X
    projection = Linear(mean, components, np.sqrt(shares @ (X - mean) ** 2))
    results = {key: value for key, value in fit.results.items() if key == "eigenvalues"}
    notes = fit.notes if basis is None else tuple(map(_about_curves, fit.notes))
    return replace(fit, projection=projection, results=results, notes=notes, outliers=None).adding(
        estimator=wrapped if response_basis is None else None,
        ridge=0.0,
        grid=grid,
        response_grid=response_grid,
        n_basis=choice.n_basis or None,
        n_response_basis=choice.n_response_basis or None,
        validation=validation,
        coefficient_curves=None if curves.roots is None else components / curves.roots**2,
        response_curves=(
            None
            if response_basis is None
            else (projection(X).T * shares) @ (study.y - response_basis.mean)
        ),
    )


def _about_curves(note: Note) -> Note:
    """The inner method saw principal components, which are no columns of the user's."""
    if note.kind != "outlier":
        return note
    finding = "The curve in {rows} has a shape unlike the others, and can distort the directions."
    return Note("outlying-curve", finding, "Check it, or leave it out.", note.rows)


def _pooled_fit(
    inner: Method, study: Study, responses: Array, chosen: int | DimensionSelection
) -> Fit:
    features = study.rows.to_array()
    pool = Pool.fit(inner, study, features, responses)
    eigenvalues, components = pool.leading(responses.shape[1])
    why = ", as the fits to the response found no more."
    check_cap(inner.name, inner.dimension, len(components), why)
    components = components[: max(int(chosen), 1)]
    products = ((features - pool.mean) @ components.T)[:, :, None] * responses[:, None]
    signs = conventional_signs(np.average(products, axis=0, weights=study.weights))
    projection = Linear(pool.mean, components * signs[:, None], np.sqrt(np.diag(pool.covariance)))
    return Fit.of(projection, chosen, Slices("ordered", 0), eigenvalues=eigenvalues)
