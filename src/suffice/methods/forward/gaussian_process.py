"""Directions that maximise the marginal likelihood of a Gaussian-process link."""

from collections.abc import Callable
from dataclasses import field
from functools import partial
from typing import Any

import pandas as pd

from suffice.core.declaration import estimator
from suffice.core.parameters import check_choice, check_jobs, check_number
from suffice.core.summary import Summary
from suffice.core.typing import Array, Components, Seed
from suffice.data.slicing import Slicing
from suffice.fitting.method import Method, Traits
from suffice.methods.estimator import Result
from suffice.methods.forward.results import Settings, fit_forward, no_intervals, replicator
from suffice.methods.linear import LinearReduction


@estimator
class ForwardReduction(LinearReduction):
    """Base of the estimators that fit the forward model.

    Parameters
    ----------
    n_components : int or "auto"
        "auto" adds directions, up to 8, while each clearly raises the evidence.
    response : {"auto", "ordered", "classes"}
    max_rows : int
        At most about this many rows are held in memory. The others are read in a few passes.
    n_jobs : int or None
        Threads to fit with. None is as many as BLAS may use. The result does not depend on it.
    progress : bool
        Draw a progress bar.
    random_state : int, Generator or None
        Seeds the choice of the rows that are held.
    """

    traits = Traits(
        sees_symmetry=True,
        several_responses=True,
        response_gaps=True,
        adjust=True,
        censoring=True,
        counts_clusters=True,
        out_of_core=True,
        sparse=True,
    )

    n_components: Components = field(default="auto", kw_only=False)
    response: str = "auto"
    max_rows: int = 100_000
    n_jobs: int | None = None
    progress: bool = False
    random_state: Seed = 0

    likelihood_ = Result[str]()
    prior_ = Result[str]()
    log_evidence_ = Result[float]()
    trials_ = Result[pd.DataFrame]()
    n_rows_used_ = Result[int]()
    selected_ = Result[list[str]]()
    support_ = Result[Array]()
    stability_ = Result[Array]()

    def replicator(self, X: Any, y: Any) -> Callable[[Array], Array] | None:
        """A stand-in for refitting on resamples of the training data, for intervals and tests.

        Parameters
        ----------
        X : array-like of shape (n, p)
        y : array-like of shape (n,)

        Returns
        -------
        callable or None
            It takes the row numbers of a resample and returns its (d, p) components, one Newton
            step from ``components_``. The likelihood and the dimension stay as chosen. None if
            the rows are too few for the columns.
        """
        estimation = self.estimation(X, y)
        if no_intervals(estimation.fit):
            return None
        return replicator(self._settings(), estimation.study, estimation.fit)

    def as_method(self) -> Method:
        settings = self._settings()
        return self._method(
            self.n_components,
            slicing=Slicing(self.response),
            solve=partial(fit_forward, settings),
            replicator=partial(replicator, settings),
            no_intervals=no_intervals,
            iterative=True,
        )

    def _settings(self) -> Settings:
        check_number("max_rows", self.max_rows, 100, integer=True)
        check_choice("progress", self.progress, (False, True))
        check_jobs(self.n_jobs)
        chosen = self.response, self.max_rows, self.random_state, self.n_jobs, self.progress
        return Settings(type(self).__name__, *chosen)

    def _describe(self) -> Summary:
        summary, results = super()._describe(), self.result_.results
        if len(self.outliers_):
            summary.facts["Rows"] = f"{self.n_rows_:,} ({len(self.outliers_):,} outlying left out)"
        if "likelihood" in results:
            summary.facts["Likelihood"] = self.likelihood_
        if "support" in results:
            summary.facts["Predictors"] += f", of which {len(self.selected_):,} selected"
            summary.tables["Weights"] = summary.tables["Weights"][self.support_]
        return summary


@estimator
class GaussianProcessReduction(ForwardReduction):
    """The directions with the most evidence when the link is a Gaussian process.

    An ordered response is modelled as ``h(y) = f(B'x) + exp(g(B'x)) e``. The transformation h,
    the tails of the Student-t noise e, whether g is constant, and whether B is dense, sparse or
    smooth are chosen by marginal likelihood. Heavily tied values get an ordered logit, and classes
    a softmax. A censored time counts by the chance of outlasting it, under logistic or
    extreme-value noise. A step costs a few products with X.

    Parameters
    ----------
    {shared}

    Attributes
    ----------
    components_ : ndarray of shape (d, p)
    mean_ : ndarray of shape (p,)
    dimension_ : int
    likelihood_ : str
        The winning likelihood, in words.
    prior_ : {"dense", "sparse", "smooth"}
        The winning prior on the directions.
    log_evidence_ : float
        The winner's log Bayes factor against independence.
    trials_ : DataFrame
        The best start for each dimension, likelihood and prior, with its log evidence on so many
        rows. A large table is searched on a sample first.
    outliers_ : ndarray of int
        Rows left out because they lie far from the rest of X and the fitted link misses them.
    n_rows_used_ : int
    selected_, support_, stability_
        When the sparse prior wins: the names and the mask of the columns with weight, and each
        column's posterior probability of being needed, given the choice of the others.
    """
