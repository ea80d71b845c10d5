"""The default: the forward model, with an account of what was tried and why the winner won."""

from dataclasses import replace
from functools import partial
from typing import Any

from suffice.core.declaration import estimator
from suffice.core.summary import Summary
from suffice.data.study import Study
from suffice.fitting.method import Method
from suffice.fitting.result import Fit
from suffice.methods.estimator import Result
from suffice.methods.forward.gaussian_process import ForwardReduction, GaussianProcessReduction
from suffice.methods.forward.model.search import LOG_ODDS_PER_DIRECTION, TREND_LEVEL

_PRIORS = {
    "dense": "weight on every column",
    "sparse": "weight on only some columns",
    "smooth": "weights that vary smoothly along the columns",
}


@estimator
class AutoReduction(ForwardReduction):
    """Choose the likelihood, the variables and the dimension by their evidence.

    It fits the model of :class:`GaussianProcessReduction` to a table of any shape. Dense, sparse
    and smooth directions compete, so variables that are not needed get weight 0. Rows far from
    the rest of X are kept unless the response shows them to be mistakes.

    Parameters
    ----------
    {shared}

    Attributes
    ----------
    components_ : ndarray of shape (d, p)
    mean_ : ndarray of shape (p,)
    dimension_ : int
        0 if no dependence was found.
    reason_ : str
        Which model won.
    trials_ : DataFrame
        What was tried: method, dimension, model, prior, start, and the log evidence on so many
        rows. A large table is searched on a sample first.
    estimator_ : GaussianProcessReduction
        The same fit, under the model's own name.
    likelihood_, prior_, log_evidence_, outliers_, n_rows_used_, selected_, support_, stability_
        As in :class:`GaussianProcessReduction`.
    """

    reason_ = Result[str]()

    @property
    def estimator_(self) -> Any:
        """The winning method, fitted."""
        if "estimator" in self.result_.results:  # a model saved when other methods could win
            return self.result_.results["estimator"]
        return GaussianProcessReduction(**self.get_params()).adopt(self.schema_, self.result_)

    def as_method(self) -> Method:
        method = super().as_method()
        return replace(method, solve=partial(_explained, method))

    def _describe(self) -> Summary:
        summary = super()._describe()
        summary.facts["Method"] = type(self.estimator_).__name__
        summary.facts["Why"] = self.reason_
        tried = self.trials_.drop(columns="method").set_index(["dimension", "model"])
        summary.tables["What was tried"] = tried.round(1)
        return summary


def _explained(method: Method, study: Study, given: int | None) -> Fit:
    fit = method.solve(study, given)
    reason = "No model had clearly more evidence than independence."
    if fit.dimension:
        likelihood, prior = fit.results["likelihood"], _PRIORS[fit.results["prior"]]
        reason = f"Of the models tried, {likelihood}, with {prior}, had the most evidence."
        if not given and fit.results["log_evidence"] < LOG_ODDS_PER_DIRECTION:
            reason += f" It is slight, but a linear trend is significant at {TREND_LEVEL:.0%}."
    trials = fit.results["trials"].copy()
    trials.insert(0, "method", GaussianProcessReduction.__name__)
    return fit.adding(reason=reason, trials=trials)
