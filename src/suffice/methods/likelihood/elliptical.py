"""The sufficient reduction of elliptically contoured predictors (Bura and Forzani 2015)."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import takewhile
from typing import Any, Literal, cast

import numpy as np
import pandas as pd

from suffice.core.declaration import estimator
from suffice.core.notes import Note, issue, unconverged
from suffice.core.parameters import check_choice, check_number, is_auto
from suffice.core.subspace import conventional_signs, uncorrelate
from suffice.core.summary import Summary
from suffice.core.typing import Array
from suffice.data.problem import Problem, prepare
from suffice.data.slicing import Slicing
from suffice.data.study import Study
from suffice.fitting.method import Method, Traits
from suffice.fitting.result import Fit, Linear, Projection
from suffice.methods.estimator import Result
from suffice.methods.likelihood.elliptical_fit import NORMAL, EllipticalFit, Errors, fit_elliptical
from suffice.methods.likelihood.normal import log_determinant
from suffice.methods.likelihood.regression import (
    InverseRegressionModel,
    check_rank,
    coefficient_table,
)
from suffice.numerics.bases import SATURATED, ResponseBasis, response_basis
from suffice.selection.likelihood import likelihood_table, ratio_tests, select_by_likelihood

_NAME = "EllipticalReduction"
# A row at the very centre has a distance of rounding error, whose log would be an outlier.
_LEAST_DISTANCE = 1e-8


@estimator
class EllipticalReduction(InverseRegressionModel):
    """Linear components and one quadratic one, for predictors that are elliptical given y.

    The model is ``X = mu + B f(y) + sqrt(c(y)) e``, where B has rank d and e is normal or t with
    scatter Delta. Then d linear components and the squared Mahalanobis distance
    ``q = (x - mu)' inv(Delta) (x - mu)`` are sufficient. The scatter matrices must be
    proportional; for others use ``ExponentialFamilyReduction(family="normal-varying")``.

    Parameters
    ----------
    n_components : int or "auto"
        The number of linear components, which may be 0; by default chosen by BIC. The output has
        one more column, the last, for q. Under normal errors of constant scale q adds nothing,
        and is left out unless it stands alone.
    method : {"likelihood", "moment"}
        "moment" takes principal fitted components, and q from the mean and covariance of X.
        It ignores ``errors``, ``df`` and ``scale``.
    errors : {"t", "normal"}
    df : float or "auto"
        The degrees of freedom of t errors; by default estimated between 0.5 and 1000.
    scale : {"varying", "constant"}
        Whether ``log c(y)`` is linear in f(y), or zero.
    quadratic : {"log", "raw"}
        Output log q, which suits linear models far better, or q.
    {shared}

    Attributes
    ----------
    dimension_ : int
        The number of linear components.
    mean_ : ndarray of shape (p,)
        The centre mu.
    components_ : ndarray of shape (d, p)
        Linear scores are ``(X - mean_) @ components_.T``; in training they have variance 1.
    whitener_ : ndarray of shape (p, rank of X)
        q is the squared length of ``(x - mean_) @ whitener_``.
    scatter_ : ndarray of shape (p, p)
        Delta.
    coefficients_ : DataFrame
        B, with a column for each centred function of y.
    scale_coefficients_ : Series
        The slopes of log c(y).
    df_ : float
        Infinite for normal errors.
    log_likelihood_ : float
    """

    traits = Traits(several_responses=True, min_components=0)

    method: Literal["likelihood", "moment"] = "likelihood"
    errors: Literal["t", "normal"] = "t"
    df: float | Literal["auto"] = "auto"
    scale: Literal["varying", "constant"] = "varying"
    quadratic: Literal["log", "raw"] = "log"

    scatter_ = Result[Array]()
    scale_coefficients_ = Result[pd.Series]()
    df_ = Result[float]()

    @property
    def whitener_(self) -> Array:
        """q is the squared length of ``(x - mean_) @ whitener_``."""
        return cast(Mahalanobis, self.result_.projection).whitener

    def as_method(self) -> Method:
        check_choice("method", self.method, ("likelihood", "moment"))
        check_choice("errors", self.errors, ("t", "normal"))
        check_number("df", self.df, 0, strict=True, auto=True)
        check_choice("scale", self.scale, ("varying", "constant"))
        check_choice("quadratic", self.quadratic, ("log", "raw"))
        df = np.inf if self.errors == "normal" else None if is_auto(self.df) else float(self.df)
        moment = self.method == "moment"
        errors = NORMAL if moment else Errors(df, self.scale == "varying")
        return self._regression(
            prepare=partial(_prepare, self._slicing, self.basis, self.degree),
            solve=partial(_solve, errors, self.max_iter, moment, self.quadratic == "log"),
            finds_bad_cells=True,
            likelihoods=partial(_likelihoods, errors, self.max_iter),
            rank_tests={"likelihood-ratio": partial(_tests, errors, self.max_iter)},
        )

    def _describe(self) -> Summary:
        summary, varies = super()._describe(), bool(self.scale_coefficients_.any())
        summary.facts["Output"] = f"{self.dimension_} linear"
        if self.n_components_ > self.dimension_:
            log = "log " * (self.quadratic == "log")
            summary.facts["Output"] += f", then the {log}squared distance from the centre"
        if self.method == "likelihood":
            summary.facts["Model"] = str(Errors(self.df_, varies))
            summary.facts["Log-likelihood"] = f"{self.log_likelihood_:.2f}"
        if varies:
            summary.tables["Log of the scale"] = self.scale_coefficients_.to_frame("slope")
        return summary


@dataclass(frozen=True, eq=False)
class Mahalanobis(Projection):
    """Linear scores and then, as ``distance`` says, the squared Mahalanobis distance or its log.

    That is the squared length of ``(x - weights.mean) @ whitener``.
    """

    weights: Linear
    whitener: Array
    distance: Literal["log", "raw", "none"]

    @property
    def n_components(self) -> int:
        return self.weights.n_components + (self.distance != "none")

    @property
    def linear(self) -> Linear:
        return self.weights

    def __call__(self, block: Array) -> Array:
        if self.distance == "none":
            return self.weights(block)
        centred = block - self.weights.mean
        squares = ((centred @ self.whitener) ** 2).sum(axis=1)
        if self.distance == "log":
            squares = np.log(np.maximum(squares, _LEAST_DISTANCE))
        return np.column_stack([centred @ self.weights.components.T, squares])


@dataclass(frozen=True)
class _Regression(Problem):
    basis: ResponseBasis = field(kw_only=True)
    names: list[str] = field(kw_only=True)

    @property
    def ranks(self) -> range:
        return range(min(self.rank, self.basis.n_functions) + 1)

    @property
    def log_jacobian(self) -> float:
        """What whitening took from the log-likelihood."""
        return -self.n * log_determinant(self) / 2


def _prepare(slicing: Slicing, kind: str, degree: Any, study: Study) -> _Regression:
    problem = prepare(study, slicing(study))
    basis = response_basis(problem.response, study.weights, kind, degree)
    return _Regression.extending(problem, basis=basis, names=study.column_names)


def _solve(
    errors: Errors, max_iter: int, moment: bool, log: bool, problem: _Regression, rank: int | None
) -> Fit:
    basis, whitening, covariance = problem.basis, problem.whitening, problem.moments.covariance
    check_rank(_NAME, rank, problem.ranks[-1], len(covariance), basis)
    fits, notes = _fit_ranks(errors, max_iter, problem, problem.ranks if rank is None else [rank])
    chosen = select_by_likelihood(_table(problem, fits)) if rank is None else rank
    fit = fits[int(chosen) if rank is None else 0]

    unwhiten = covariance @ whitening.matrix @ np.linalg.inv(whitening.covariance)
    slopes, scale = unwhiten @ fit.slopes, np.sqrt(np.diag(covariance))
    components = np.zeros((0, len(scale)))
    if int(chosen):
        components = (whitening.matrix @ uncorrelate(fit.directions, whitening.covariance)).T
        loadings = components @ covariance / np.where(scale > 0, scale, np.inf)
        trend = basis.trend(components @ slopes)
        components = components * conventional_signs(loadings, trend)[:, None] + 0.0
    whitener = whitening.matrix
    if not (moment or whitening.ridge):
        whitener = whitener @ np.linalg.inv(np.linalg.cholesky(fit.scatter)).T
    redundant = errors == NORMAL and not moment and int(chosen) > 0
    weights = Linear(whitening.mean + unwhiten @ fit.centre, components, scale)
    coefficients, withheld = coefficient_table(slopes, basis, problem.names)
    return Fit.of(
        Mahalanobis(weights, whitener, "none" if redundant else "log" if log else "raw"),
        chosen,
        problem.response.outline(),
        notes + withheld + _rows_in_the_scatter(problem),
        coefficients=coefficients,
        scatter=unwhiten @ fit.scatter @ unwhiten.T,
        scale_coefficients=pd.Series(basis.map @ fit.scale_slopes, index=basis.names),
        df=fit.df,
        log_likelihood=fit.log_likelihood + problem.log_jacobian,
        n_iter=fit.n_iter,
    )


def _fit_ranks(
    wanted: Errors, max_iter: int, problem: _Regression, ranks: Sequence[int]
) -> tuple[list[EllipticalFit], list[Note]]:
    """The fits under the errors asked for or, if those have no maximum, under simpler ones."""
    notes = []
    if problem.whitening.ridge:
        finding = (
            f"{problem.n:.0f} rows are too few for {len(problem.names)} columns, so the moment "
            "form was used with a regularised covariance, and the components may be mostly noise."
        )
        notes.append(
            Note("scarce-rows", finding, "SparseSlicedInverseRegression is made for this.")
        )
        wanted = NORMAL
    simpler = wanted._replace(df=np.inf), wanted._replace(scale_varies=False), NORMAL
    for errors in dict.fromkeys([wanted, *simpler]):
        # The largest rank is the likeliest to have no maximum.
        attempts = (
            fit_elliptical(problem, problem.basis, rank, errors, max_iter) for rank in ranks[::-1]
        )
        fits = list(takewhile(lambda fit: fit.status != "diverged", attempts))
        if len(fits) == len(ranks):
            break
    if errors != wanted:
        finding = (
            "The likelihood asked for has no maximum, as happens with a tiny class or a column "
            f"that is mostly one value, so {errors} were used."
        )
        remedy = "For discrete columns use ExponentialFamilyReduction."
        notes.append(Note("unbounded-likelihood", finding, remedy))
    if any(fit.status == "max_iter" for fit in fits):
        notes.append(unconverged(_NAME))
    return fits[::-1], notes


def _rows_in_the_scatter(problem: Problem) -> list[Note]:
    """A row that alone varies along some direction is the covariance with that direction."""
    mass = 1.0 if problem.weights is None else problem.weights
    leverages = mass * (1 + np.vecdot(problem.Z, problem.Z)) / problem.n
    if leverages.max() <= SATURATED:
        return []
    finding = (
        "A row is alone in its category, or in some direction of X, so it can be read from "
        "scatter_ and whitener_."
    )
    return [Note("isolated-rows", finding, "Leave it out before you share the model.")]


def _likelihoods(errors: Errors, max_iter: int, problem: _Regression) -> pd.DataFrame:
    fits, notes = _fit_ranks(errors, max_iter, problem, problem.ranks)
    issue(notes)
    return _table(problem, fits)


def _tests(errors: Errors, max_iter: int, problem: _Regression) -> pd.DataFrame:
    return ratio_tests(_likelihoods(errors, max_iter, problem))


def _table(problem: _Regression, fits: list[EllipticalFit]) -> pd.DataFrame:
    p, r = problem.rank, problem.basis.n_functions
    ranks, errors = np.arange(len(fits)), fits[0].errors
    for_errors = p * (p + 1) // 2 + (errors.df is None) + r * errors.scale_varies
    values = np.array([fit.log_likelihood for fit in fits]) + problem.log_jacobian
    return likelihood_table(values, p + ranks * (p + r - ranks) + for_errors, problem.n)
