import tracemalloc
from functools import partial

import numpy as np
import pytest
from threadpoolctl import threadpool_info, threadpool_limits

from suffice import PrincipalSVM, SlicedAverageVarianceEstimation, SlicedInverseRegression
from suffice.data.moments import SliceMoments
from suffice.data.rows import ArrayRows, PartitionedRows
from suffice.datasets import make_model


@pytest.mark.parametrize("by_slice", [False, True])
def test_merged_moments_match_numpy_despite_a_large_mean(by_slice):
    rng = np.random.default_rng(0)
    X, weights = rng.standard_normal((20_000, 4)) + 1e8, rng.random(20_000)
    codes = np.sort(rng.integers(0, 3, 20_000))
    summarise = partial(SliceMoments.of, n_slices=3, by_slice=by_slice)
    moments = ArrayRows(X).reduce(summarise, codes, weights)
    exact = X - 1e8
    np.testing.assert_allclose(moments.covariance, np.cov(exact.T, aweights=weights, bias=True))
    if by_slice:
        last = np.cov(exact[codes == 2].T, aweights=weights[codes == 2], bias=True)
        np.testing.assert_allclose(moments.slice_covariances[2], last)


def test_pieces_behave_as_one_array():
    X = np.arange(40.0).reshape(20, 2)
    pieces = np.split(X, [0, 3, 3, 12])
    rows = PartitionedRows([piece.copy for piece in pieces], list(map(len, pieces)), 2)
    np.testing.assert_array_equal(rows.take(np.array([17, 2, 2])), X[[17, 2, 2]])
    twice = rows.subset(np.arange(20) % 2 == 0).subset(np.arange(10) > 3)
    np.testing.assert_array_equal(twice.to_array(), X[8::2])


def test_threads_change_neither_the_result_nor_the_limits():
    X, y = make_model("II", 40_000, 20, random_state=0)
    results = []
    for count in (1, 2):
        with threadpool_limits(count):
            before = threadpool_info()
            results.append(PrincipalSVM(2).fit(X, y).components_)
            assert threadpool_info() == before
    np.testing.assert_allclose(*results, atol=1e-12)


@pytest.fixture(scope="module")
def mapped(tmp_path_factory):
    X, y = make_model("II", 200_000, 30, random_state=0)
    path = tmp_path_factory.mktemp("mapped") / "X.npy"
    np.save(path, X)
    return np.load(path, mmap_mode="r"), y


@pytest.mark.parametrize(
    "estimator",
    [
        PrincipalSVM(),
        PrincipalSVM(2, q=1),
        SlicedInverseRegression(),
        SlicedAverageVarianceEstimation(),
    ],
    ids=repr,
)
def test_a_fit_makes_no_copy_of_a_mapped_array(mapped, estimator):
    X, y = mapped
    tracemalloc.start()
    estimator.fit(X, y).transform(X)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 0.3 * X.nbytes
