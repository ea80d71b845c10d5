"""The format's names, and the classes and fields that they stand for in this release.

Keys, and names left of "=", are the format's: they never change within a version. Class paths, and
names right of "=", follow the code. A name alone is the same in both. docs/saving.md explains each.
"""

from importlib import import_module
from typing import Any, NamedTuple


def _names(text: str) -> dict[str, str]:
    return {word.partition("=")[0]: word.rpartition("=")[2] for word in text.split()}


class Layout(NamedTuple):
    """One type of part. ``holds`` says what it keeps of single rows of the data."""

    path: str
    names: str = ""
    holds: str = ""

    @property
    def fields(self) -> dict[str, str]:
        """The dataclass's field for each of the format's names."""
        return _names(self.names)

    def load(self) -> Any:
        """Import and return the class."""
        module, _, name = self.path.rpartition(".")
        return getattr(import_module(f"suffice.{module}"), name)


PARTS = {
    # The columns
    "columns": Layout("data.schema.Schema", "count=width names named_by_numbers encoder"),
    "encoder": Layout("data.encoding.Encoder", "columns keeps_categories fills_gaps"),
    "column": Layout("data.encoding.Column", "name levels fills marks_gaps"),
    # The fit
    "fit": Layout(
        "fitting.result.Fit",
        "projection dimension evidence=selection response=slices results notes n_rows outliers "
        "summary",
    ),
    "evidence": Layout(
        "selection.dimension.DimensionSelection", "dimension rule=method table=evidence"
    ),
    "response": Layout("data.slicing.Slices", "kind n_slices=count cuts labels sizes"),
    "note": Layout("core.notes.Note", "kind finding remedy rows values"),
    "summary": Layout("core.summary.Summary", "title facts tables notes"),
    # Projections
    "linear": Layout("fitting.result.Linear", "mean weights=components scale"),
    "mahalanobis": Layout(
        "methods.likelihood.elliptical.Mahalanobis", "linear=weights whitener distance"
    ),
    "exponential-family": Layout(
        "methods.exponential.projection.FamilyProjection", "statistics linear=weights total"
    ),
    "statistics": Layout("methods.exponential.parts.Statistics", "blocks=parts names variables"),
    "family-block": Layout("methods.exponential.parts.Part", "family columns origin terms strict"),
    "kernel": Layout(
        "methods.kernel.nonlinear.KernelProjection", "kernel_map mean weights=coefficients"
    ),
    "kernel-map": Layout(
        "methods.kernel.features.KernelMap",
        "mean factor metric landmarks kernel gamma degree coef0",
        holds="some training rows, as the kernel's landmarks",
    ),
    # Prediction
    "predictor": Layout(
        "prediction.model.Model",
        "reduction further link response_scale=scale classes class_shares trust errors "
        "held_out_score summary table adjusters others response_names",
    ),
    "survival-predictor": Layout(
        "prediction.survival.predictor.SurvivalModel",
        "reduction further hazard=link response_scale=scale classes class_shares trust errors "
        "held_out_score summary table adjusters others response_names",
    ),
    "hazard": Layout("prediction.survival.hazard.Hazard", "periods basis baseline coefficients"),
    "periods": Layout(
        "prediction.survival.hazard.Periods",
        "times clock edges shares",
        holds="the times of events",
    ),
    "other-response": Layout(
        "prediction.model.OtherResponse", "link response_scale=scale trust errors held_out_score"
    ),
    "further-directions": Layout("prediction.directions.FurtherDirections", "mean matrix"),
    "response-scale": Layout("prediction.scale.ResponseScale", "low high bend factor"),
    "link": Layout("prediction.link.Link", "smooth smooth_weight terms intercept support"),
    "link-term": Layout(
        "prediction.terms.Term",
        "matrix offset knots ranks intercept slopes order metric centres coefficients",
        holds="training rows, as the centres of the link's kernels",
    ),
    "piles": Layout("prediction.conformal.Piles", "centres at_low at_high tails levels"),
    "table": Layout("data.training_table.TrainingTable", "missing_marks ranges below_limit limits"),
    "forecast": Layout(
        "prediction.forecasting.model.Forecast",
        "reduction=estimator mean weights=components n_factors level slopes link signal_share "
        "validation n_rows summary table",
    ),
    "smooth-basis": Layout(
        "prediction.smooth_basis.SmoothBasis",
        "mean factor low high knots lengths",
        holds="the reduced variables of some training rows",
    ),
    "smoother": Layout(
        "prediction.smooth.Smoother",
        "basis centre level coefficients posterior_root n_rows=n noise",
    ),
    "class-smoother": Layout(
        "prediction.smooth_classes.ClassSmoother", "basis intercepts coefficients"
    ),
    "errors": Layout(
        "prediction.conformal.Errors",
        "log_noise mean slopes limits strength unit standardised levels follows_centre piles",
        holds="the standardised errors of held-out rows",
    ),
    "errors-by-nearness": Layout("prediction.conformal.ErrorsByNearness", "neighbourhood near far"),
    "neighbourhood": Layout(
        "prediction.repeats.Neighbourhood",
        "mean matrix points radius",
        holds="the training rows, to tell which new rows repeat them",
    ),
    # What partial_fit continues from
    "sums": Layout(
        "data.streaming.Stream",
        "keys cuts labels ordered total=tally by_slice folds pooled clustered n_rows "
        "distinct_rows=distinct squared_weights heaviest_weight=heaviest whole_weights "
        "precision=dtype",
    ),
    "slice-moments": Layout("data.moments.SliceMoments", "origin counts sums products peak"),
    "third-moments": Layout(
        "data.third_moments.ThirdMoments", "origin count=n sums products cubes peak"
    ),
    # Exponential families
    "bernoulli": Layout("numerics.families.columns.Bernoulli"),
    "poisson": Layout("numerics.families.columns.Poisson"),
    "exponential": Layout("numerics.families.columns.Exponential"),
    "gamma": Layout("numerics.families.columns.Gamma"),
    "categorical": Layout("numerics.families.shares.Categorical", "levels labels"),
    "multinomial": Layout("numerics.families.shares.Multinomial"),
    "dirichlet": Layout("numerics.families.shares.Dirichlet"),
    "normal": Layout("numerics.families.normal.Normal"),
    "normal-independent": Layout("numerics.families.normal.IndependentNormal"),
    "normal-varying": Layout("numerics.families.normal.VaryingNormal"),
    "ising": Layout("numerics.families.ising.Ising", "graph penalty likelihood"),
}

# The keys of a fit's results. Each estimator's documentation explains its own.
RESULTS = _names(
    """
    aic bic coefficient_curves coefficients conditions converged df discrepancy eigenvalues
    error_scale estimator families form graph grid likelihood log_evidence log_likelihood n_basis
    n_iter n_response_basis n_rows_used normals offsets penalty prior pseudo_observations reason
    response_curves response_grid ridge scale_coefficients scatter selected separated stability
    support threshold trials validation
    """
)
