"""A method: plain functions from a study to a fit, and a declaration of what else it offers."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import pandas as pd

from suffice.core.errors import ParameterError
from suffice.core.notes import NO_DEPENDENCE, Note
from suffice.core.typing import Array
from suffice.data.problem import Pilot, Problem
from suffice.data.slicing import Slicing
from suffice.data.study import Study
from suffice.fitting.influence import Linearised
from suffice.fitting.result import Fit
from suffice.fitting.spectral import Spectral, full_rank
from suffice.fitting.streaming import Streaming
from suffice.selection.chi_square import Verdict

# Maps the row numbers of a bootstrap sample to the components that a refit would nearly give.
Replicator = Callable[[Array], Array]
# Tests that the reduction omits these columns, at this dimension or at any.
CoordinateTest = Callable[[Problem, Array, int | None], Verdict]


@dataclass(frozen=True)
class Traits:
    """What follows from a method's mathematics. Shared code and the shared tests read this.

    Attributes
    ----------
    sees_trend, sees_symmetry : bool
        Whether it finds u when y = u + e, and when y = u^2 + e.
    needs : tuple of str
        Conditions on X: "linearity", "constant variance".
    unit_free, redundancy_free, order_free : bool
        Whether results ignore the units of a column, a redundant column, and the order of rows.
    several_responses, weights, groups : bool
        Whether y may have several columns, and whether it takes ``sample_weight`` and ``groups``.
    censoring, adjust, response_gaps : bool
        Whether it takes censored times, adjusting variables, and gaps among several responses.
    counts_clusters : bool
        Whether its own rule for the dimension does. If not, clusters are cross-validated.
    out_of_core, sparse, categories : bool
        Whether it fits Dask collections and files without gathering X, takes SciPy's sparse
        matrices, and models categories itself instead of their indicators.
    min_components : int
        0 for a method that has an output even without linear components.
    """

    sees_trend: bool = True
    sees_symmetry: bool = False
    needs: tuple[str, ...] = ()
    unit_free: bool = True
    redundancy_free: bool = True
    order_free: bool = True
    several_responses: bool = False
    weights: bool = True
    groups: bool = False
    censoring: bool = False
    adjust: bool = False
    response_gaps: bool = False
    counts_clusters: bool = False
    out_of_core: bool = False
    sparse: bool = False
    categories: bool = False
    min_components: int = 1


def _itself(study: Study) -> Study:
    return study


def _unchecked(study: Study, prepared: Any, fit: Fit) -> Fit:
    return fit


@dataclass(frozen=True, eq=False, kw_only=True)
class Method:
    """A method with its settings. Its functions change nothing and warn of nothing.

    Attributes
    ----------
    name : str
        For messages.
    traits : Traits
    dimension : int or None
        As the user gave it; None lets the method choose.
    slicing : Slicing
    robust : bool
        Whether rows far from the bulk of X are left out first.
    prepare : callable
        Maps a study to what ``solve`` starts from: a `Problem` for a linear method.
    solve : callable
        Maps what was prepared, and a dimension or None, to a `Fit`.
    diagnose : callable
        Adds checks of the data to a fit. Refits to resamples skip it.
    finds_bad_cells : bool
        Whether ``prepare`` refuses NaN in X by itself, which saves a pass.
    cap : callable
        The most directions that it can identify in a problem, however many columns X has.
    spectral : Spectral or None
        Its candidate matrix, which gives the permutation test and the rules on eigenvalues.
    twin : Method or None
        A spectral method with the same subspace, whose tests it borrows.
    rank_tests : mapping
        Its own tests of the dimension by name, each from what was prepared to a table.
    likelihoods : callable or None
        Maps what was prepared to the likelihood of each dimension.
    coordinate_tests : mapping
        Its own tests of variables by name.
    influence : callable or None
        Maps a problem, its fit and some rows to an influence function, for asymptotic intervals.
    replicator : callable or None
        Maps what was prepared and its fit to a bootstrap that needs no refits, or to None.
    no_intervals : callable or None
        Maps a fit to the reason why its weights have no valid error, or to "". The reason
        completes "Confidence intervals ...".
    no_tests : str
        Why the columns of X cannot be tested one by one, if so. It completes "Variable tests ...".
    streaming : Streaming or None
        How it continues from sums alone.
    closed_form : bool
        Whether, given the dimension and enough rows, its estimate weighs no evidence.
    slices_suffice : bool
        Whether a fit reads of y only each row's slice, so that y may stay on a cluster.
    iterative : bool
        Whether a fit costs many passes over the rows, so that hundreds of refits are slow.
    """

    name: str
    traits: Traits
    dimension: int | None
    slicing: Slicing = field(default_factory=Slicing)
    robust: bool = False
    prepare: Callable[[Study], Any] = _itself
    solve: Callable[[Any, int | None], Fit]
    diagnose: Callable[[Study, Any, Fit], Fit] = _unchecked
    finds_bad_cells: bool = False
    cap: Callable[[Problem], int] = full_rank
    spectral: Spectral | None = None
    twin: "Method | None" = None
    rank_tests: Mapping[str, Callable[[Any], pd.DataFrame]] = field(default_factory=dict)
    likelihoods: Callable[[Any], pd.DataFrame] | None = None
    coordinate_tests: Mapping[str, CoordinateTest] = field(default_factory=dict)
    influence: Callable[[Problem, Fit, Pilot], Linearised] | None = None
    replicator: Callable[[Any, Fit], Replicator | None] | None = None
    no_intervals: Callable[[Fit], str] | None = None
    no_tests: str = ""
    streaming: Streaming | None = None
    closed_form: bool = False
    slices_suffice: bool = False
    iterative: bool = False

    def at(self, dimension: int | None) -> "Method":
        """The same method at another dimension."""
        return replace(self, dimension=dimension)

    def fit(self, study: Study) -> Fit:
        """The bare fit, as folds and resamples need it. `Estimation` gives the user's."""
        return self.solve(self.prepare(study), self.dimension)

    def concluded(self, fit: Fit, n_rows: int) -> Fit:
        """The fit with its number of rows, and a note if it found nothing and has not said so."""
        said = any(note.kind == NO_DEPENDENCE for note in fit.notes)
        if fit.dimension or said or not self.traits.min_components:
            return replace(fit, n_rows=n_rows)
        remedy = ""
        if not self.traits.sees_symmetry:
            remedy = (
                "This method is blind to symmetric links such as y = u^2: "
                "try DirectionalRegression or AutoReduction."
            )
        elif not self.traits.sees_trend:
            remedy = "This method is blind to linear trends: try AutoReduction."
        finding = "No dependence of y on X was found; the one component returned is noise."
        return replace(fit, n_rows=n_rows, notes=(*fit.notes, Note(NO_DEPENDENCE, finding, remedy)))


def check_cap(name: str, dimension: int | None, cap: int, why: str) -> None:
    """Refuse more components than the method can identify. ``why`` ends the sentence."""
    if dimension is not None and dimension > cap:
        raise ParameterError(
            "n_components", f"={dimension}, but {name} can identify at most {cap} here{why}"
        )
