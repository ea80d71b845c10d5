"""The keywords that describe a study mean the same for every estimator."""

import dask.array as da
import numpy as np
import pandas as pd
import pytest
import sklearn
from sklearn.linear_model import LinearRegression
from sklearn.pipeline import make_pipeline

import suffice
from suffice import SlicedInverseRegression as SIR
from suffice.core.errors import DataWarning
from suffice.registry import find
from tests.contract.estimators import every

pytestmark = pytest.mark.filterwarnings("ignore::suffice.SufficeWarning")

SUBJECT = np.arange(40).repeat(8)


def visits(seed, signal):
    rng = np.random.default_rng(seed)
    table = rng.standard_normal((40, 5))[SUBJECT] + 0.5 * rng.standard_normal((320, 5))
    X = table[:, 1:]
    return X, signal * (2 * X[:, 0] + X[:, 0] ** 2) + table[:, 0]


@pytest.mark.parametrize(
    "key", ["auto", "psvm", "save", "phd", "contour", "pfc", "lad", "expfam", "opg", "sparse-sir"]
)
def test_the_dimension_counts_clusters(key):
    cls = find(key).load()
    assert cls().fit(*visits(0, signal=0), clusters=SUBJECT).dimension_ == 0
    assert cls().fit(*visits(0, signal=2), clusters=SUBJECT).dimension_ >= 1


@every()
def test_the_scale_of_sampling_weights_changes_nothing(cls):
    X, y = suffice.datasets.make_model("IV", 120, 4, random_state=0)
    weights = np.random.default_rng(0).integers(1, 4, 120)
    first, second = (cls().fit(X, y, sample_weight=w) for w in (1000 * weights, 0.37 * weights))
    np.testing.assert_allclose(first.transform(X), second.transform(X), atol=1e-4)


@pytest.mark.parametrize("declared", [True, False])
def test_subject_effects_are_seldom_taken_for_a_direction(declared):
    clusters = SUBJECT if declared else None
    fits = [SIR().fit(*visits(seed, signal=0), clusters=clusters) for seed in range(40)]
    assert sum(fit.dimension_ == 0 for fit in fits) >= 36
    assert all(any("clusters=False" in note for note in fit.notes_) != declared for fit in fits)


def test_subject_effects_would_otherwise_be_taken_for_one():
    naive = [SIR().fit(*visits(seed, signal=0), clusters=False) for seed in range(40)]
    assert sum(fit.dimension_ == 0 for fit in naive) <= 24


@pytest.mark.parametrize("cls", [SIR, suffice.DirectionalRegression, suffice.PHD])
def test_a_cluster_may_span_batches(cls):
    def dimension(seed, signal, clustered=True):
        rng = np.random.default_rng(seed)
        subject = rng.permutation(2000) // 20
        table = rng.standard_normal((100, 4))[subject] + 0.3 * rng.standard_normal((2000, 4))
        y = np.digitize(table[:, 0] + signal * (table[:, 1] + table[:, 1] ** 2), [-0.5, 0.5, 1.5])
        fitted = cls()
        for rows in np.array_split(np.arange(2000), 3):
            fitted.partial_fit(table[rows, 1:], y[rows], clusters=clustered and subject[rows])
        return fitted.dimension_

    assert sum(dimension(seed, 0) == 0 for seed in range(10)) >= 9
    assert sum(dimension(seed, 0, clustered=False) == 0 for seed in range(5)) <= 1
    assert sum(dimension(seed, 2) == 1 for seed in range(10)) >= 8


@pytest.mark.parametrize("form", [pd.DataFrame, lambda labels: [("site", k) for k in labels]])
def test_batches_take_the_cluster_labels_that_fit_takes(form):
    rng = np.random.default_rng(0)
    X, labels = rng.standard_normal((2000, 3)), np.arange(2000) // 10
    y = np.digitize(X[:, 0] + rng.standard_normal(2000), [-1, 0, 1])
    whole = SIR().fit(X, y, clusters=form(labels))
    batched = SIR().partial_fit(X, y, clusters=form(labels))
    np.testing.assert_allclose(batched.components_[0], whole.components_[0])


def test_clusters_are_counted_on_dask():
    X, y = visits(0, signal=2)
    lazy = SIR().fit(da.from_array(X, (100, 4)), y, clusters=da.from_array(SUBJECT, 100))
    np.testing.assert_allclose(
        lazy.selection_.evidence, SIR().fit(X, y, clusters=SUBJECT).selection_.evidence
    )


def test_dask_stays_lazy_under_set_output_and_takes_lazy_weights():
    X, y = visits(0, signal=2)
    rows, weights = da.from_array(X, (100, 4)), 1.0 + SUBJECT % 3
    fitted = SIR(1, cuts=[0, 2]).set_output(transform="pandas")
    fitted.partial_fit(rows, da.from_array(y, 100), da.from_array(weights, 100))
    scores = fitted.transform(rows)
    assert isinstance(scores, da.Array)
    np.testing.assert_allclose(scores, SIR(1, cuts=[0, 2]).fit(X, y, weights).transform(X))


def test_counts_are_evidence_and_sampling_weights_are_not():
    rng = np.random.default_rng(1)
    X, y, weights = rng.standard_normal((300, 4)), rng.standard_normal(300), rng.integers(5, 9, 300)
    repeated = X.repeat(weights, axis=0), y.repeat(weights)
    options = {"test": "chi-square"}
    counted = suffice.dimension_tests(SIR(), X, y, frequency_weight=weights, **options)
    np.testing.assert_allclose(
        counted, suffice.dimension_tests(SIR(), *repeated, clusters=False, **options)
    )
    assert counted["p_value"][0] < 1e-6
    assert SIR().fit(X, y, sample_weight=weights).dimension_ == 0
    assert SIR().fit(*repeated).dimension_ == 0


def test_rows_are_named_as_the_user_numbers_them():
    X, y = suffice.datasets.make_model("I", 200, 4, random_state=0)
    X[123, 0], weights = 1000, 1.0 * (np.arange(200) >= 10)
    assert "row 123" in SIR(1).fit(X, y, sample_weight=weights).notes_[0]
    assert list(SIR(1, robust=True).fit(X, y, sample_weight=weights).outliers_) == [123]
    twice = SIR(robust=True).fit(np.tile(X, (2, 1)), np.tile(y, 2))
    assert (list(twice.outliers_), twice.n_rows_) == ([123, 323], 398)


def test_a_test_that_counts_rows_is_refused_for_clusters():
    X, y = visits(0, signal=1)
    assert suffice.dimension_tests(SIR(), X, y, clusters=SUBJECT).attrs["test"] == "sign-flip"
    with pytest.raises(ValueError, match="independent"):
        suffice.dimension_tests(SIR(), X, y, "chi-square", clusters=SUBJECT)
    with pytest.raises(ValueError, match="too few"):
        SIR().fit(X, y, clusters=SUBJECT % 4)


@pytest.mark.parametrize(
    "infer",
    [
        lambda X, y: suffice.backward_elimination(SIR(1), X, y, test="score"),
        lambda X, y: suffice.dimension_tests(suffice.PFC(), X, y, "large-sample"),
    ],
)
def test_a_test_that_counts_rows_only_warns_of_clusters_that_were_found(infer):
    X, y = visits(0, signal=1)
    with pytest.warns(DataWarning) as caught:
        infer(X, y)
    assert any("takes the rows to be independent" in str(each.message) for each in caught)


def test_clusters_are_routed_through_a_pipeline():
    with sklearn.config_context(enable_metadata_routing=True):
        pipeline = make_pipeline(SIR().set_fit_request(clusters=True), LinearRegression())
        pipeline.fit(*visits(0, signal=1), clusters=SUBJECT)
    assert "clusters" in pipeline[0].selection_.method


@pytest.mark.parametrize(
    ("design", "message"),
    [
        ({"frequency_weight": np.full(320, 0.5)}, "whole numbers"),
        ({"clusters": SUBJECT[1:]}, "clusters has 319"),
        ({"clusters": np.where(SUBJECT, SUBJECT, np.nan)}, "clusters is missing"),
        ({"clusters": True}, "one entry for each row"),
    ],
)
def test_a_bad_keyword_is_named(design, message):
    with pytest.raises(ValueError, match=message):
        SIR().fit(*visits(0, signal=1), **design)


def test_uneven_sampling_weights_do_not_make_repeated_labels_look_single():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.standard_normal((300, 2)), columns=["a", "b"])
    X["region"] = (np.arange(300) % 25).astype(str)
    weights = np.where(np.arange(300) < 30, 100.0, 1.0)
    assert len(suffice.SlicedInverseRegression(1).fit(X, X["a"], weights).terms_) == 2 + 24
    assert SIR(1).fit(X[["a", "b"]], np.arange(300) % 20, weights).n_slices_ == 20
    y = np.where(np.arange(300) < 280, X["a"] > 0, 2).astype(str)
    fitted = suffice.DirectionalRegression(1).fit(X[["a", "b"]], y, weights)
    assert fitted.slice_sizes_[-1] < 2
    assert not fitted.notes_


def test_a_subclass_with_its_own_arguments_transforms_a_dask_array():
    class Named(suffice.SlicedInverseRegression):
        def __init__(self, name):
            super().__init__(1)
            self.name = name

    X = np.random.default_rng(0).standard_normal((100, 3))
    fitted = Named("mine").fit(X, X[:, 0])
    assert np.allclose(fitted.transform(da.from_array(X, chunks=50)), fitted.transform(X))
