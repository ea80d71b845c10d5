"""Tests of the dimension."""

from dataclasses import replace
from functools import partial
from typing import Any, Unpack

import numpy as np
import pandas as pd

from suffice.core.errors import Unsuited
from suffice.core.notes import issue
from suffice.core.parameters import check_choice, check_number, generator
from suffice.core.resampling import Resampling
from suffice.core.typing import Array, Seed
from suffice.data.dependence import require_clusters
from suffice.data.design import Design
from suffice.data.problem import Problem
from suffice.fitting.estimation import Estimation
from suffice.fitting.spectral import Candidate, DimensionTest, Spectral, has_many_rows
from suffice.inference.resampling import resampled
from suffice.selection.large_sample import sampled_mixture_p_value
from suffice.selection.permutation import N_PERMUTATIONS

_SPECTRAL_TESTS = ("permutation", "large-sample", "bura-yang", "sign-flip")
_SHOWN = 10


def dimension_tests(
    estimator: Any,
    X: Any,
    y: Any,
    test: str = "auto",
    *,
    max_dimension: int | None = None,
    n_resamples: int = N_PERMUTATIONS,
    n_jobs: int | None = None,
    progress: bool = False,
    random_state: Seed = 0,
    **design: Unpack[Design],
) -> pd.DataFrame:
    """Test that the dimension is d, against more, for d = 0, 1, ...

    The first d that is not rejected estimates the dimension.

    Parameters
    ----------
    estimator : a spectral or likelihood reduction
        Fitted or not; its ``n_components`` is ignored, and it is not changed.
    X : array-like of shape (n, p)
    y : array-like of shape (n,)
    test : str
        "auto" is a test that holds its level without normal predictors, where the method has
        one; with clusters it is "sign-flip", the only one that counts them. Spectral methods have
        "permutation", "large-sample" and "bura-yang"; the classical
        ones also "chi-square" and "general". Likelihood methods have "likelihood-ratio", and
        exponential families also "wald" and "weighted". The normal models (PFC, LAD, CORE) also
        have, and by default use, the tests of the spectral method with the same subspace.
    max_dimension : int, optional
        The largest d to test. By default that is one less than the most that the method can
        find, and at most 9 for the tests that resample.
    n_resamples : int
        The most shuffles for each d, or the number of bootstrap samples.
    n_jobs, progress, random_state
        As for :func:`confidence_intervals`.
    **design
        ``sample_weight``, ``clusters`` and the other keywords of ``fit``.

    Returns
    -------
    DataFrame
        Indexed by d, with ``statistic`` and ``p_value``, and ``df`` for a chi-square test.
        ``attrs["test"]`` names the test.
    """
    resampling = Resampling(n_resamples, n_jobs, progress, random_state)
    estimation = Estimation.of(estimator, X, y, **design)
    issue(estimation.unseen_notes)
    return dimension_table(estimation, test, max_dimension, resampling)


def dimension_table(
    estimation: Estimation, test: str, max_dimension: int | None, resampling: Resampling
) -> pd.DataFrame:
    """The table that :func:`dimension_tests` returns."""
    if max_dimension is not None:
        check_number("max_dimension", max_dimension, 0, integer=True)
    estimation, test, ready = resolve_test(estimation, test)
    if test in estimation.method.rank_tests:
        table = estimation.method.rank_tests[test](estimation.prepared).loc[:max_dimension].copy()
    else:
        if max_dimension is None:
            max_dimension = estimation.cap if test == "large-sample" else _SHOWN - 1
        dimensions = list(range(min(max_dimension + 1, estimation.cap)))
        if test == "permutation":
            seeds = generator(resampling.random_state).integers(2**63, size=estimation.cap)
            spectral, problem = estimation.spectral(), estimation.problem
            candidate = spectral.candidate(problem)
            task = partial(_permute, spectral, problem, candidate, resampling, seeds)
            results = resampling.map(task, dimensions, "Shuffling")
        else:
            results = list(map(ready or one_at_a_time(estimation, test, resampling), dimensions))
        table = pd.DataFrame(results, columns=["statistic", "p_value"], dtype=float)
    table = table.rename_axis("dimension")
    table.attrs = {"test": test}
    return table


def resolve_test(estimation: Estimation, test: str) -> tuple[Estimation, str, DimensionTest | None]:
    """Check that the method has this test. Return who runs it, and what "auto" stands for.

    Last comes the test itself, if it had to be built to make that choice.
    """
    method = estimation.method
    own, spectral = tuple(method.rank_tests), method.spectral
    if method.twin is not None and test not in own:
        check_choice("test", test, ("auto", *_SPECTRAL_TESTS, *own))
        # The study is already without any outliers.
        study = replace(estimation.study, assumed=estimation.assumed)
        return resolve_test(Estimation(replace(method.twin, robust=False), study), test)
    if not own and spectral is None:
        raise Unsuited(
            f"{method.name} has no test of the dimension. Use select_dimension, or test with "
            "DirectionalRegression."
        )
    check_choice("test", test, ("auto", *_SPECTRAL_TESTS * (spectral is not None), *own))
    if (
        estimation.study.clusters is not None
        and spectral is not None
        and test in ("auto", "sign-flip")
    ):
        require_clusters(estimation.study.clusters)
        if estimation.problem.has_scarce_clusters:
            raise Unsuited(
                "No test of the dimension holds with so few clusters for so many columns. Use "
                "select_dimension, which then cross-validates."
            )
        return estimation, "sign-flip", None
    if test == "sign-flip":
        raise Unsuited("The sign-flip test is for clusters. Pass clusters=, or use test='auto'.")
    estimation.require_independence("This test of the dimension", "select_dimension")
    if test != "auto" or spectral is None:
        return estimation, own[0] if test == "auto" else test, None
    problem = estimation.problem
    large = has_many_rows(problem) and spectral.preferred_test(problem, spectral.candidate(problem))
    return estimation, "large-sample" if large else "permutation", large or None


def one_at_a_time(estimation: Estimation, test: str, resampling: Resampling) -> DimensionTest:
    """The large-sample, sign-flip or Bura-Yang test, as a function of the dimension."""
    if test == "bura-yang":
        return _bura_yang(estimation, resampling)
    spectral, problem = estimation.spectral(), estimation.problem
    if test == "sign-flip":
        return spectral.cluster_test(problem)
    found = spectral.large_sample_test(problem, spectral.candidate(problem))
    if found is None or problem.whitening.ridge:
        name = estimation.method.name
        raise Unsuited(f"{name} has no large-sample test here. Use test='permutation'.")
    return found


def _permute(
    spectral: Spectral,
    problem: Problem,
    candidate: Candidate,
    resampling: Resampling,
    seeds: Array,
    d: int,
) -> tuple[float, float]:
    rng = np.random.default_rng(seeds[d])
    return spectral.permutation_test(problem, candidate, rng, None, resampling.n_resamples)(d)


def _bura_yang(estimation: Estimation, resampling: Resampling) -> DimensionTest:
    """Bura and Yang's (2011) weighted chi-square test, with a bootstrap covariance."""
    estimation.require_memory("The Bura-Yang test")
    problem = estimation.problem
    factor = _factor(estimation.spectral(), problem)
    task = partial(_resampled_factor, estimation.spectral(), problem)
    errors = np.array(resampling.repeat(task, "Resampling"))
    errors = (errors - errors.mean(axis=0)) * np.sqrt(problem.n / (len(errors) - 1))
    left, values, right = np.linalg.svd(factor, full_matrices=len(factor) > factor.shape[1])

    def test(dimension: int) -> tuple[float, float]:
        trailing = left[:, dimension:].T @ errors
        trailing -= trailing @ right[:dimension].T @ right[:dimension]
        pieces = trailing.reshape(len(errors), -1)
        statistic = problem.n * float(np.sum(values[dimension:] ** 2))
        return statistic, sampled_mixture_p_value(statistic, pieces)

    return test


def _factor(spectral: Spectral, problem: Problem) -> Array:
    """A matrix with the candidate's rank whose error is normal: its factor, or else itself."""
    candidate = spectral.candidate(problem)
    return candidate.matrix if candidate.factor is None else candidate.factor


def _resampled_factor(spectral: Spectral, problem: Problem, rng: np.random.Generator) -> Array:
    return _factor(spectral, resampled(problem, rng))
