"""The fit that the nonlinear kernel methods share: tune, map to features, solve, map back."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from suffice.core.errors import InputError
from suffice.core.notes import Note
from suffice.core.parameters import generator, is_auto
from suffice.core.subspace import conventional_signs, uncorrelate
from suffice.core.threads import single_threaded
from suffice.core.typing import Array, Seed
from suffice.core.whitening import Whitening
from suffice.data.outliers import dominant_cell
from suffice.data.problem import Problem, settled, slice_moments
from suffice.data.sampling import column_scales
from suffice.data.slicing import Response, Slicing
from suffice.data.study import Study
from suffice.fitting.method import check_cap
from suffice.fitting.result import Fit, Projection
from suffice.methods.kernel.dimension import select_dimension
from suffice.methods.kernel.features import KernelMap, decompose, kernel_rows
from suffice.methods.kernel.ridge import RIDGES, TUNING_ROWS, TuningSample, tuning_sample
from suffice.methods.kernel.tuning import MULTIPLES, Grid, Tuned, tune
from suffice.numerics.kernels import GAUSSIAN_KERNELS, HISTOGRAM_KERNELS, Kernel
from suffice.selection.dimension import DimensionSelection

MAX_LANDMARKS = 5000
_EXACT_ROWS = 500
_MOST_COLUMNS_TO_SCREEN = 500
# The last features are dropped while they hold less than this share of the degrees of freedom.
_NEGLIGIBLE = 0.03


@dataclass(frozen=True, eq=False)
class KernelProjection(Projection):
    """``(kernel_map(X) - mean) @ coefficients``."""

    kernel_map: KernelMap
    mean: Array
    coefficients: Array

    @property
    def n_components(self) -> int:
        return self.coefficients.shape[1]

    def __call__(self, block: Array) -> Array:
        return (self.kernel_map(block) - self.mean) @ self.coefficients


@dataclass(frozen=True)
class Spectrum:
    """Eigenvalues, and directions as columns, in features divided by sqrt(variance + ridge)."""

    values: Array
    basis: Array
    results: Mapping[str, Any] = field(default_factory=dict)
    notes: Sequence[Note] = ()

    @classmethod
    def of(cls, factor: Array, cap: int | None = None) -> "Spectrum":
        """Up to ``cap`` eigenvalues and eigenvectors of ``factor @ factor.T``."""
        vectors, values, _ = np.linalg.svd(factor, full_matrices=False)
        return cls(values[:cap] ** 2, vectors[:, :cap])


@dataclass(frozen=True)
class Solver:
    """The linear method that is applied to the kernel features.

    ``ridge_factor`` is the ridge that it needs, over that of a least-squares regression.
    ``by_slice`` asks for each slice's covariance.
    """

    spectrum: Callable[[Problem], Spectrum]
    default_slices: int
    ridge_factor: float = 1.0
    by_slice: bool = False


@dataclass(frozen=True)
class KernelSettings:
    """The kernel's parameters, as the estimators document them."""

    kernel: Kernel
    gamma: float | str
    degree: int
    coef0: float
    ridge: Any
    n_basis: Any
    n_landmarks: Any
    random_state: Seed


class KernelStudy:
    """A study with its kernel, which is tuned on a subsample once for fits of any dimension."""

    def __init__(
        self, solver: Solver, settings: KernelSettings, slicing: Slicing, study: Study
    ) -> None:
        self.solver, self.settings, self.study = solver, settings, study
        self.size = _landmark_count(settings.n_landmarks, len(study.rows))
        self.response = settled(study, slicing(study))
        self._blank = blank = _standardising_map(settings, study)
        most = max(self.size, TUNING_ROWS)
        self.sample = tuning_sample(
            study.rows, self.response, study.weights, blank.mean, blank.factor, most, study.clusters
        )
        if is_auto(settings.n_landmarks) and len(self.sample) > _EXACT_ROWS:
            self.size = 300 if study.n <= TUNING_ROWS else _EXACT_ROWS
        self._setting: tuple[KernelMap, float] | None = None

    def tuned(self, for_dimension: bool) -> tuple[KernelMap, float, Tuned | None]:
        """The kernel without its landmarks, the ridge, and the evidence if it is wanted."""
        if self._setting is not None and not for_dimension:
            return *self._setting, None
        with single_threaded():
            own = self.solver, self.settings, self.sample, self._blank, self.study
            kernel_map, ridge, tuned = _tune(*own, for_dimension)
        self._setting = kernel_map, ridge
        return kernel_map, ridge, tuned


def solve_kernel(name: str, prepared: KernelStudy, dimension: int | None) -> Fit:
    """Solve on the features of every row."""
    solver, settings, study = prepared.solver, prepared.settings, prepared.study
    response, sample, size = prepared.response, prepared.sample, prepared.size
    kernel_map, ridge, tuned = prepared.tuned(dimension is None)
    kernel_map = replace(kernel_map, landmarks=sample.through(kernel_map.metric).landmarks(size))
    problem = _features(solver, study, response, kernel_map, ridge, settings.n_basis, dimension)

    found = solver.spectrum(problem)
    cap = found.basis.shape[1]
    why = (
        f", with {response.n_slices} slices of y and {problem.rank} kernel features "
        f"(n_features = {study.rows.shape[1]}). DirectionalRegression has no such cap."
    )
    check_cap(name, dimension, cap, why)
    chosen: int | DimensionSelection | None = dimension
    if chosen is None:
        assert tuned is not None
        with single_threaded():
            rng = generator(settings.random_state)
            chosen = select_dimension(tuned, response, study.weights, cap, rng)
    projection = _projection(problem, kernel_map, found.basis[:, : max(int(chosen), 1)])
    results = {"eigenvalues": found.values, "ridge": ridge, "n_basis": problem.rank}
    return Fit.of(
        projection, chosen, response.discreet_outline(), found.notes, **results, **found.results
    )


def diagnose_kernel(robust: bool, study: Study, prepared: KernelStudy, fit: Fit) -> Fit:
    """Look for a cell that decides its column's scale."""
    if robust or study.rows.shape[1] > _MOST_COLUMNS_TO_SCREEN:
        return fit
    n = len(study.y)
    whole = Response(study.y, "ordered", np.zeros(n, np.int16), np.array([n]))
    note = dominant_cell(study.rows, slice_moments(study.rows, whole, study.weights), study.names)
    return replace(fit, notes=(note, *fit.notes)) if note else fit


def _landmark_count(n_landmarks: Any, n: int) -> int:
    if is_auto(n_landmarks):
        return _EXACT_ROWS
    size = n if n_landmarks == "all" else min(n_landmarks, n)
    if size > MAX_LANDMARKS:
        raise InputError(
            f"A kernel on {size:,} landmarks needs too much memory and time; the limit is "
            f"{MAX_LANDMARKS:,}. Leave n_landmarks='auto' for the Nystrom approximation."
        )
    return int(size)


def _standardising_map(settings: KernelSettings, study: Study) -> KernelMap:
    """The kernel on standardised columns, as yet without its gamma and landmarks."""
    mean, factor = column_scales(study.rows, study.weights)
    if not factor.any():
        raise InputError("Every column of X is constant.")
    if settings.kernel in HISTOGRAM_KERNELS:
        mean = np.zeros_like(mean)
    return KernelMap(
        mean, factor, None, mean, settings.kernel, degree=settings.degree, coef0=settings.coef0
    )


def _tune(
    solver: Solver,
    settings: KernelSettings,
    sample: TuningSample,
    blank: KernelMap,
    study: Study,
    for_dimension: bool,
) -> tuple[KernelMap, float, Tuned | None]:
    """The kernel without its landmarks, the ridge, and the evidence if any was needed."""
    gamma, ridge = settings.gamma, settings.ridge
    grid = Grid(
        blank,
        (1.0,) if gamma == "distance" else MULTIPLES,
        None if isinstance(gamma, str) else float(gamma),
        RIDGES if is_auto(ridge) else np.array([ridge / solver.ridge_factor]),
        None if is_auto(settings.n_basis) else settings.n_basis,
    )
    if not (gamma in ("auto", "isotropic") or is_auto(ridge) or for_dimension):
        return replace(blank, gamma=grid.gamma(sample, 1.0)), float(ridge), None
    tuned = tune(sample, grid, is_auto(gamma) and settings.kernel in GAUSSIAN_KERNELS)
    if is_auto(ridge):
        # A ridge stands for a prior, whose weight against the data falls as rows are added.
        share = sample.weights.sum() / study.n if len(study.y) > TUNING_ROWS else 1.0
        ridge = max(tuned.ridge * min(share, 1.0), RIDGES[0]) * solver.ridge_factor
    return replace(tuned.path.kernel_map, metric=tuned.metric), float(ridge), tuned


def _features(
    solver: Solver,
    study: Study,
    response: Response,
    kernel_map: KernelMap,
    ridge: float,
    n_basis: Any,
    dimension: int | None,
) -> Problem:
    """A linear problem whose columns are the kernel values."""
    rows, root = kernel_rows(study.rows, kernel_map), kernel_map.root()
    moments, matrix, variances = decompose(
        rows, root, response, study.weights, ridge if is_auto(n_basis) else np.inf, solver.by_slice
    )
    if is_auto(n_basis):
        freedom = np.cumsum(variances / (variances + variances[0] * ridge / solver.ridge_factor))
        enough = np.searchsorted(freedom, freedom[-1] * (1 - _NEGLIGIBLE * (ridge > 0)))
        n_basis = max(int(enough) + 1, dimension or 1)
    variances = variances[:n_basis]
    padded = variances + ridge * variances[0]
    matrix = matrix[:, :n_basis] / np.sqrt(padded)
    whitening = Whitening(moments.mean, matrix, np.diag(variances / padded), ridge)
    return Problem(rows, response, study.weights, moments, whitening)


def _projection(problem: Problem, kernel_map: KernelMap, basis: Array) -> KernelProjection:
    basis = uncorrelate(basis, problem.whitening.covariance)
    signs = conventional_signs((problem.slice_means @ basis).T, problem.trend(basis))
    whitening = problem.whitening
    return KernelProjection(kernel_map, whitening.mean, whitening.matrix @ basis * signs)
