"""From an exponential-family model to its fit, its likelihoods and its tests."""

import numpy as np
import pandas as pd

from suffice.core.errors import listing
from suffice.core.notes import Note, issue
from suffice.core.subspace import conventional_signs
from suffice.fitting.result import Fit, Linear
from suffice.methods.exponential.describe import edge_table
from suffice.methods.exponential.evidence import NAME, Evidence, Options
from suffice.methods.exponential.model import Model
from suffice.methods.exponential.projection import FamilyProjection
from suffice.methods.exponential.recognise import OVERDISPERSED
from suffice.methods.likelihood.regression import check_rank, coefficient_table
from suffice.numerics.families import Poisson


def solve(options: Options, model: Model, dimension: int | None) -> Fit:
    """The maximum-likelihood fit at this rank, or at the one that the evidence chooses."""
    basis, variables = model.basis, model.study.column_names
    # A sparse graph's cap is not known beforehand, so falling short of it is no error.
    cap = basis.n_functions if model.sparse else model.max_rank
    check_rank(NAME, dimension, cap, len(variables), basis)
    evidence = Evidence(model, options)
    chosen = evidence.select() if dimension is None else dimension
    wanted = max(int(chosen), 1)
    rank = min(wanted, model.max_rank)
    fit, scale = evidence.at_rank(min(int(chosen), rank)), evidence.search.deviations

    loadings = evidence.search.loadings(evidence.at_rank(rank).coefficients, rank).T
    if rank:
        trend = basis.trend(loadings @ model.sums[:, 1:] / model.study.n)
        loadings *= conventional_signs(loadings * scale, trend)[:, None]
    weights = Linear(model.mean, np.pad(loadings, [(0, wanted - rank), (0, 0)]) + 0.0, scale)
    totals = model.assignment.details.totals
    totals_differ = totals is not None and bool(np.ptp(totals))

    table, withheld = coefficient_table(fit.coefficients[:, 1:], basis, model.statistics.names)
    table.insert(
        0, "intercept", np.nan if withheld else fit.coefficients[:, 0], allow_duplicates=True
    )
    notes = evidence.notes + withheld
    if rank < wanted:
        finding = (
            f"Only {rank} terms of the sparse graph vary with y, so later components are zero."
        )
        notes.append(Note("sparse-graph", finding, "Lower the family's penalty."))
    if dimension is None and int(chosen):
        notes += _overdispersed(model)
    families = [family.name for family in model.assignment.families]
    return Fit.of(
        FamilyProjection(model.statistics, weights, totals_differ),
        chosen,
        model.response.outline(),
        notes,
        families=pd.Series(families, index=variables, name="family"),
        coefficients=table,
        likelihood="pseudo" if model.pseudo else "exact",
        log_likelihood=model.log_likelihood(fit.coefficients),
        graph=edge_table(model.parts, fit.coefficients, variables),
        penalty=model.sparse and model.sparse.penalty,
        separated=evidence.separated,
        pseudo_observations=evidence.pseudo_observations,
        n_iter=fit.n_iter,
    )


def tabulate(options: Options, test: str | None, model: Model) -> pd.DataFrame:
    """This test of each rank or, for None, each rank's likelihood."""
    evidence = Evidence(model, options)
    try:
        return evidence.table() if test is None else evidence.tests(test)
    finally:
        issue(evidence.notes + (evidence.caveats if test else []))


def _overdispersed(model: Model) -> list[Note]:
    survey = model.assignment.survey
    counts = np.array([isinstance(family, Poisson) for family in model.assignment.families])
    wide = counts & (survey.within_variance > OVERDISPERSED * survey.mean)
    if not wide.any():
        return []
    finding = (
        "Counts vary far more than a Poisson's ({names}). If they also vary together, the "
        "dimension may be overstated:"
    )
    names = listing(np.compress(wide, model.study.column_names).tolist())
    remedy = "check it by cross-validation with select_dimension."
    return [Note("overdispersion", finding, remedy, values={"names": names})]
