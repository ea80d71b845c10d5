"""Choosing the dimension."""

from dataclasses import replace
from typing import Any, Unpack

from suffice.core.errors import InputError, Unsuited
from suffice.core.notes import issue
from suffice.core.parameters import check_choice, check_number, generator
from suffice.core.progress import showing_progress
from suffice.core.resampling import Resampling
from suffice.core.typing import Seed
from suffice.data.design import Design
from suffice.fitting.estimation import Estimation
from suffice.fitting.validation import cross_validate
from suffice.inference import criteria
from suffice.inference.dimension_tests import dimension_table, one_at_a_time, resolve_test
from suffice.selection.dimension import DEFAULT_LEVEL, DimensionSelection, first_not_rejected
from suffice.selection.likelihood import select_by_likelihood
from suffice.selection.permutation import N_PERMUTATIONS

METHODS = (
    "auto",
    "permutation",
    "sequential",
    "bic",
    "aic",
    "likelihood-ratio",
    "ladle",
    "augmentation",
    "cross-validation",
)
_RESAMPLES = {"ladle": 100, "augmentation": 10}
_INSTEAD = "Use method='auto' or 'cross-validation'."


def select_dimension(
    estimator: Any,
    X: Any,
    y: Any,
    method: str = "auto",
    *,
    test: str = "auto",
    level: float = DEFAULT_LEVEL,
    max_dimension: int | None = None,
    n_folds: int = 5,
    n_resamples: int | None = None,
    n_jobs: int | None = None,
    progress: bool = False,
    random_state: Seed = 0,
    **design: Unpack[Design],
) -> DimensionSelection:
    """Estimate how many directions y depends on.

    Parameters
    ----------
    estimator : a reduction, or a predictor that holds one
        Fitted or not; its ``n_components`` is ignored, and it is not changed.
    X : array-like of shape (n, p)
    y : array-like of shape (n,)
    method : str
        "auto" is the rule of ``n_components="auto"``: for a spectral method the permutation test
        or, with many rows, its large-sample form. Spectral methods also have "permutation",
        "ladle", "augmentation" and "bic" (the papers' rule on eigenvalues), and likelihood methods
        "bic", "aic" and "likelihood-ratio". Both have "sequential", which runs ``test`` for
        d = 0, 1, ... until it does not reject. Every method has "cross-validation".
    test : str
        For "sequential"; see :func:`dimension_tests`.
    level : float
        The level of each test.
    max_dimension : int, optional
        The most to consider. Cross-validation considers 5 by default.
    n_folds : int
        For "cross-validation", which refits in each fold.
    n_resamples : int, optional
        By default 199 shuffles, 100 bootstrap samples for the ladle, or 10 augmentations.
    n_jobs, progress, random_state
        As for :func:`confidence_intervals`.
    **design
        ``sample_weight``, ``clusters`` and the other keywords of ``fit``.

    Returns
    -------
    DimensionSelection
        With the ``dimension``, the ``method`` in words and a table of ``evidence``.
        ``int()`` of it is the dimension.
    """
    check_choice("method", method, METHODS)
    check_number("level", level, 0, 1, strict=True)
    if max_dimension is not None:
        check_number("max_dimension", max_dimension, 1, integer=True)
    if test != "auto" and method not in ("auto", "sequential"):
        raise InputError(f"test is for method='sequential'; got method={method!r}.")
    if n_resamples is None:
        n_resamples = _RESAMPLES.get(method, max(N_PERMUTATIONS, round(2 / level) - 1))
    resampling = Resampling(n_resamples, n_jobs, progress, random_state)
    estimation = Estimation.of(estimator, X, y, **design)
    issue(estimation.unseen_notes)

    if method == "cross-validation":
        estimation.require_memory("Cross-validation")
        return cross_validate(
            estimation.study, estimation.method, max_dimension, n_folds, resampling
        )
    own = estimation.method
    if method in ("ladle", "augmentation"):
        estimation.spectral(f"method={method!r}", _INSTEAD)
    if method == test == "auto" and (
        own.spectral is None or estimation.problem.has_scarce_clusters
    ):
        return _limited(_own_rule(estimation), max_dimension)
    if method in ("auto", "sequential", "permutation", "likelihood-ratio"):
        test = test if method in ("auto", "sequential") else method
        return sequential(estimation, test, resampling, level, max_dimension)
    estimation.require_independence(f"method={method!r}", "method='auto' or 'cross-validation'")
    if method in ("aic", "bic") and own.likelihoods is not None:
        table = own.likelihoods(estimation.prepared).loc[:max_dimension]
        return select_by_likelihood(table, method)
    if method == "aic" or own.spectral is None:
        raise Unsuited(f"method={method!r} needs a likelihood; {own.name} has none. {_INSTEAD}")
    cap = min(estimation.cap, max_dimension or estimation.cap)
    if method == "bic":
        return criteria.penalised_eigenvalues(own.spectral, estimation.problem, cap)
    estimation.require_memory(f"method={method!r}")
    rule = criteria.ladle if method == "ladle" else criteria.augmentation
    return rule(own.spectral, estimation.problem, cap, resampling)


def _own_rule(estimation: Estimation) -> DimensionSelection:
    method = estimation.method
    fit = estimation.fit if method.dimension is None else estimation.at(None).fit
    if fit.selection is None:
        raise Unsuited(f"{method.name} has no rule of its own. Use method='cross-validation'.")
    return fit.selection


def _limited(selection: DimensionSelection, most: int | None) -> DimensionSelection:
    return replace(selection, dimension=min(selection.dimension, most or selection.dimension))


def sequential(
    estimation: Estimation,
    test: str,
    resampling: Resampling,
    level: float = DEFAULT_LEVEL,
    most: int | None = None,
) -> DimensionSelection:
    """Test d = 0, 1, ... until one is not rejected, or ``most`` is reached."""
    estimation, test, ready = resolve_test(estimation, test)
    name = f"the {test} test"
    if test in estimation.method.rank_tests:
        table = dimension_table(estimation, test, None, resampling).dropna(subset="p_value")
        passed = table.index[table["p_value"] > level]
        dimension = int(passed[0]) if len(passed) else len(table)
        return _limited(DimensionSelection(dimension, f"{name} at level {level:g}", table), most)
    if test != "permutation":
        tester = ready or one_at_a_time(estimation, test, resampling)
    elif level * (resampling.n_resamples + 1) < 1:
        raise InputError(f"n_resamples is too few for a test at level {level:g} ever to reject.")
    else:
        problem, rng = estimation.problem, generator(resampling.random_state)
        spectral = estimation.spectral()
        candidate = spectral.candidate(problem)
        tester = spectral.permutation_test(problem, candidate, rng, level, resampling.n_resamples)
    with showing_progress(resampling.progress):
        return first_not_rejected(tester, min(estimation.cap, most or estimation.cap), name, level)
