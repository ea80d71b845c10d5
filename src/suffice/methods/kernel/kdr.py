"""Kernel dimension reduction: a linear reduction that assumes nothing of X or of the link."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import islice, pairwise

import numpy as np
import pandas as pd

from suffice.core.declaration import estimator
from suffice.core.notes import unconverged
from suffice.core.parameters import check_choice, check_number, generator
from suffice.core.subspace import leading_eigen
from suffice.core.threads import single_threaded
from suffice.core.typing import Array, Seed
from suffice.data.problem import Problem
from suffice.data.rows import ArrayRows
from suffice.data.sampling import column_scales
from suffice.fitting.linear import Directions
from suffice.fitting.method import Method, Traits
from suffice.fitting.result import Fit
from suffice.methods.estimator import Result
from suffice.methods.kernel.dimension import dependence_test
from suffice.methods.kernel.features import (
    KernelMap,
    MappedRows,
    decompose,
    kernel_rows,
)
from suffice.methods.kernel.kdr_objective import RIDGE, Regression, optimise
from suffice.methods.kernel.responses import response_features
from suffice.methods.kernel.ridge import TUNING_ROWS, TuningSample, tuning_sample
from suffice.methods.kernel.tuning import (
    Grid,
    Tuned,
    best_multiple,
    clear_gain,
    learned_metrics,
    tune,
)
from suffice.methods.linear import Sliced
from suffice.numerics.inducing import choose_points
from suffice.numerics.kernels import gaussian
from suffice.selection.cross_validation import held_out_rows
from suffice.selection.dimension import DEFAULT_LEVEL, DimensionSelection

_MOST_SELECTED = 8
_FOLD_STEPS = 15


@estimator
class KernelDimensionReduction(Sliced):
    """The linear projection on which a kernel regression of y does best.

    The gradient form (Fukumizu and Leng 2014) takes the leading eigenvectors of the mean outer
    product of a tuned kernel regression's gradients. The optimised form (Fukumizu, Bach and
    Jordan 2009) starts there, and minimises over orthonormal B::

        tr(Psi' (G + n eps I)^-1 Psi)

    where G is the centred Gaussian kernel matrix of the whitened X times B, Psi holds kernel
    features of y, and eps is 0.001. Both take time linear in n.

    Parameters
    ----------
    n_components : int or "auto"
        "auto" tests for dependence by shuffling y, then adds directions, up to 8, while they
        improve the prediction of held-out rows.
    method : {"optimised", "gradient"}
    n_slices : int or "auto"
        The kernel on y sees it in this many slices: 100 by default.
    {shared}
    tol : float
        The gradient of the objective, relative to its value, at which to stop.
    max_iter : int
    random_state : int, Generator or None
        Seeds the test of dependence.

    Attributes
    ----------
    components_ : ndarray of shape (d, p)
    mean_ : ndarray of shape (p,)
    eigenvalues_ : ndarray
        Those of the gradient form.
    dimension_ : int
    n_iter_ : int
    """

    traits = Traits(sees_symmetry=True, redundancy_free=False, out_of_core=True)
    default_slices = 100

    method: str = "optimised"
    tol: float = 1e-5
    max_iter: int = 300
    random_state: Seed = 0

    n_iter_ = Result[int]()

    def as_method(self) -> Method:
        check_choice("method", self.method, ("optimised", "gradient"))
        check_number("tol", self.tol, 0, strict=True)
        check_number("max_iter", self.max_iter, 1, integer=True)
        optimised = self.method == "optimised"
        find = partial(_directions, optimised, self.tol, self.max_iter, self.random_state)
        method = self._linear(find, iterative=True)
        return replace(method, solve=partial(_without_lone_values, method.solve))


def _directions(
    optimised: bool, tol: float, max_iter: int, seed: Seed, problem: Problem, dimension: int | None
) -> Directions:
    steps = _Steps(problem)
    with single_threaded():
        tuned = tune(steps.sample, steps.grid, learn_metric=True)
        chosen = dimension or _select(steps, tuned, optimised, generator(seed))
    eigenvalues, basis = leading_eigen(steps.gradient_products(tuned))
    basis, n_iter, notes = basis[:, : max(int(chosen), 1)], 1, []
    if optimised and basis.shape[1] < problem.rank:
        with single_threaded():
            basis, n_iter = steps.optimise(steps.sample, basis, tol, max_iter)
        if len(problem.rows) > TUNING_ROWS:
            # Past a hundredth of the sampling error, more passes over the rows buy nothing.
            basis, n_iter = steps.optimise(None, basis, max(tol, 0.01 / problem.n**0.5), max_iter)
        if n_iter >= max_iter:
            notes.append(unconverged("KernelDimensionReduction"))
        # The objective's own ridge keeps rounding from turning the basis within its span.
        path = replace(steps.grid, ridges=np.array([RIDGE])).path(steps.sample.through(basis), 1.0)
        basis = basis @ leading_eigen(path.gradient_products(path.coefficients))[1]
    return Directions(basis, chosen, {"eigenvalues": eigenvalues, "n_iter": n_iter}, notes)


def _without_lone_values(
    solve: Callable[[Problem, int | None], Fit], problem: Problem, dimension: int | None
) -> Fit:
    return replace(solve(problem, dimension), slices=problem.response.discreet_outline())


def _select(
    steps: "_Steps", tuned: Tuned, optimised: bool, rng: np.random.Generator
) -> DimensionSelection:
    """Test for any dependence, then add directions while held-out errors clearly fall."""
    sample, rows = steps.sample, [dependence_test(tuned.isotropic, rng)]
    dimension = int(rows[0][1] <= DEFAULT_LEVEL)
    cap = min(steps.problem.rank, _MOST_SELECTED) if len(sample) >= 20 else 1
    if dimension and cap > 1:
        folds = [
            steps.errors_by_dimension(sample.take(train), sample.take(test), tuned, optimised)
            for train, test in sample.splits
        ]
        errors = (np.concatenate(parts) for parts in zip(*folds, strict=True))
        for before, after in pairwise(islice(errors, cap)):
            rows.append(
                (clear_gain(before, after, sample.take(held_out_rows(sample.splits))), np.nan)
            )
            if rows[-1][0] < 0.01:
                break
            dimension += 1
    evidence = pd.DataFrame(rows, columns=["statistic", "p_value"]).rename_axis("dimension")
    return DimensionSelection(dimension, "cross-validation", evidence)


@dataclass(frozen=True)
class _Steps:
    """The steps of the method on one problem, in whitened coordinates."""

    problem: Problem

    @cached_property
    def sample(self) -> TuningSample:
        rows, weights = self.problem.rows, self.problem.weights
        mean, factor = column_scales(rows, weights)
        sample = tuning_sample(
            rows, self.problem.response, weights, mean, factor, TUNING_ROWS, self.problem.clusters
        )
        return sample.through(self.problem.whitening.matrix / np.where(factor, factor, 1)[:, None])

    @cached_property
    def grid(self) -> Grid:
        rank = self.problem.rank
        return Grid(KernelMap(np.zeros(rank), np.ones(rank), None, np.zeros((1, rank))))

    @cached_property
    def features(self) -> Array:
        features, values = response_features(self.problem.response, self.problem.weights)
        return (features * np.sqrt(values))[:, values > 1e-4 * values[0]]

    @cached_property
    def whitened(self) -> MappedRows:
        return MappedRows(self.problem.rows, self.problem.whitening, self.problem.rank)

    def gradient_products(self, tuned: Tuned) -> Array:
        """The gradient form's matrix, from a regression on all the rows."""
        problem, kernel_map = self.problem, replace(tuned.path.kernel_map, metric=tuned.metric)
        rows = kernel_rows(self.whitened, kernel_map)
        moments, matrix, variances = decompose(
            rows, kernel_map.root(), problem.response, problem.weights, tuned.ridge
        )
        ridge = (
            tuned.ridge
            * variances[0]
            * min(1, max(len(self.sample), TUNING_ROWS) / len(problem.rows))
        )
        cross = (moments.deviations.T * problem.shares) @ self.features
        products = tuned.path.gradient_products(matrix / (variances + ridge) @ (matrix.T @ cross))
        return products if tuned.metric is None else tuned.metric @ products @ tuned.metric

    def errors_by_dimension(
        self, train: TuningSample, test: TuningSample, tuned: Tuned, optimised: bool
    ) -> Iterator[Array]:
        """The errors on the test rows with 1, 2, ... directions, fitted to the training rows."""
        multiple = best_multiple(dict(zip(self.grid.multiples, tuned.isotropic, strict=True)))
        metrics = learned_metrics(train, self.grid, multiple)
        start = leading_eigen(next(islice(metrics, 1 if tuned.metric is None else 3, None))[0])[1]
        for size in range(1, len(start) + 1):
            basis = start[:, :size]
            if optimised:
                basis = self.optimise(train, basis, 1e-3, _FOLD_STEPS)[0]
            paths = {m: self.grid.path(train.through(basis), m, 30 * size) for m in (0.25, 1.0)}
            yield paths[best_multiple(paths)].errors_on(test.through(basis))

    def optimise(
        self, sample: TuningSample | None, start: Array, tol: float, max_iter: int
    ) -> tuple[Array, int]:
        """Minimise the objective on a subsample, or with None on all the rows."""
        codes = self.problem.response.codes
        regression = Regression(self.whitened, codes, self.problem.weights, self.features)
        if sample is not None:
            rows = ArrayRows(sample.points)
            regression = Regression(rows, codes[sample.positions], sample.weights, self.features)
        projected = (sample or self.sample).through(start)
        gamma, limit = projected.usual_gamma, min(25 * start.shape[1], 150)
        chosen = choose_points(projected.points, limit, partial(gaussian, gamma=gamma))
        kernel_map = replace(self.grid.kernel_map, landmarks=projected.points[chosen], gamma=gamma)
        return optimise(regression, kernel_map, start, tol, max_iter)
