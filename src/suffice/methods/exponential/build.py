"""Assemble a model from a study and the ``family`` parameter."""

from dataclasses import replace
from typing import Any

import numpy as np

from suffice.core.errors import InputError
from suffice.core.parameters import generator
from suffice.core.typing import Array, Seed
from suffice.data.problem import settled
from suffice.data.slicing import Slicing
from suffice.data.study import Study
from suffice.methods.exponential.assign import MAX_COUPLED, Assignment, assign_families
from suffice.methods.exponential.model import (
    Model,
    SparseGraph,
    node_regressions,
    require_manageable,
)
from suffice.methods.exponential.parts import Part, declared_families, number_terms, on_columns
from suffice.methods.exponential.sparse import sparse_coefficients
from suffice.numerics.bases import ResponseBasis, response_basis
from suffice.numerics.families import Ising

MAX_ISING_COLUMNS = 500


def build_model(
    family: Any, slicing: Slicing, kind: str, degree: Any, random_state: Seed, study: Study
) -> Model:
    """Settle the basis of y, the families and any sparse graph, and sum the statistics."""
    declared, response = declared_families(family, study), settled(study, slicing(study))
    basis = response_basis(response, study.weights, kind, degree)
    assignment = assign_families(study, response, declared, 1 + basis.n_functions)
    groups, sparse = list(assignment.groups), None
    if sum(isinstance(group.family, Ising) for group in groups) > 1:
        raise InputError(
            "The Ising columns must share one family; its graph may have several parts."
        )
    for at, (own, columns, _) in enumerate(groups):
        if isinstance(own, Ising):
            own, sparse = _settle_graph(own, columns[0], study, basis, assignment, random_state)
            groups[at] = groups[at]._replace(family=own)
    statistics = number_terms(groups, assignment.survey.mean, study.column_names)

    varying = np.zeros(len(statistics.names), dtype=bool)
    for part in statistics.parts:
        varying[np.delete(part.terms, list(part.family.constant), axis=1)] = True
        if isinstance(part.family, Ising) and sparse:
            varying[part.terms[0]] = sparse.varying
    return Model(study, response, basis, assignment, statistics, varying, sparse)


def _settle_graph(
    family: Ising,
    columns: Array,
    study: Study,
    basis: ResponseBasis,
    assignment: Assignment,
    random_state: Seed,
) -> tuple[Ising, SparseGraph | None]:
    """The family with its edges, and how they were selected if they were."""
    if len(columns) > MAX_ISING_COLUMNS:
        raise InputError(
            f"The Ising family takes at most {MAX_ISING_COLUMNS} columns; got {len(columns):,}. "
            "Use family='bernoulli'."
        )
    declared = np.flatnonzero([isinstance(own, Ising) for own in assignment.families])
    whole = on_columns(family, columns, declared, study.column_names)
    if not isinstance(family.graph, str) or family.graph == "full":
        n_terms = len(columns) + len(whole.graph)
        require_manageable(n_terms, n_terms, basis)
        return whole, None

    # A value outside the support must be named before it can upset the search.
    part = Part(whole, columns[None], np.zeros(1), np.zeros(1))
    survey = assignment.survey
    if not (survey.whole & (survey.low >= 0) & (survey.high <= 1))[columns].all():
        study.rows.reduce(lambda block: part.draws(block, study.names).size)
    design = basis.row_design
    if basis.indicators:  # a penalty must not single out one class as the baseline
        centred = np.eye(len(basis.sizes)) - basis.sizes / basis.sizes.sum()
        design = np.column_stack([np.ones(len(centred)), centred])[basis.positions]
    regressions = node_regressions(study, design, columns, whole.edges)
    given = None if isinstance(family.penalty, str) else family.penalty
    path, penalty = sparse_coefficients(
        regressions, given, MAX_COUPLED // 2, study.clusters, generator(random_state)
    )
    support = path.support(path.coefficients)
    n_slopes = support[:, 1:].sum(axis=1)
    kept = support[:, 0] | (n_slopes > 0)
    graph = [(a, b) for a, b in whole.edges[kept[len(columns) :]].tolist()]
    return replace(whole, graph=graph), SparseGraph(n_slopes[kept] > 0, penalty, path.converged)
