"""Fits on a real cluster of worker processes, which these tests start on the loopback address."""

import os
from pathlib import Path

import dask
import dask.array as da
import dask.dataframe as dd
import joblib
import numpy as np
import pandas as pd
import pytest
from distributed import Client, LocalCluster
from sklearn.base import clone

import suffice
from suffice import PrincipalSVM, SlicedInverseRegression, subspace_distance
from suffice.datasets import make_model
from suffice.numerics.losses import LOSSES
from tests.app.cli.test_streaming import OPTIONS, assert_same_json, in_memory, stream, write_large
from tests.contract.estimators import accepts, every
from tests.data.test_dask_rows import COLUMNS, REORDERED, assert_fits_as_in_memory, merged

pytestmark = pytest.mark.filterwarnings("ignore::suffice.SufficeWarning")

CHUNKS = (0, 2500, 7, 0, 1493, 2000)
X, Y = make_model("II", sum(CHUNKS), 5, random_state=0)
X, Y = X[np.argsort(Y)], np.sort(Y)


@pytest.fixture(scope="module", autouse=True)
def client():
    options = {"host": "127.0.0.1", "dashboard_address": None, "silence_logs": 50}
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, **options) as cluster,
        Client(cluster) as client,
    ):
        yield client


def spread(values):
    return da.from_array(values, chunks=(CHUNKS, *values.shape[1:]))


def assert_same_fit(estimator, X, y, **extra):
    expected = clone(estimator).fit(X, y, **extra)
    fitted = clone(estimator).fit(spread(X), spread(y), **{k: spread(v) for k, v in extra.items()})
    scores = fitted.transform(spread(X))
    assert isinstance(scores, da.Array)
    np.testing.assert_allclose(scores.compute(), expected.transform(X), atol=1e-5)
    if hasattr(expected, "scale_"):
        assert subspace_distance(fitted.components_, expected.components_) < 1e-6


@every(lambda cls: cls.traits.out_of_core)
def test_sorted_uneven_and_empty_blocks_with_a_large_mean(cls):
    few = {"n_landmarks": 40} if accepts(cls, "n_landmarks") else {}
    assert_same_fit(cls(2, **few), X + 1e8, Y)


@every(lambda cls: not cls.traits.out_of_core)
def test_other_methods_name_one_that_can(cls):
    with pytest.raises(ValueError, match="PrincipalSVM"):
        cls(1).fit(spread(X), spread(Y))


@pytest.mark.parametrize(
    "options", [{"q": 1}, {"q": 3}, *({"loss": x} for x in LOSSES[1:])], ids=str
)
def test_every_loss(options):
    assert_same_fit(PrincipalSVM(2, n_slices=4, **options), X, Y)


@pytest.mark.parametrize("estimator", [PrincipalSVM(), SlicedInverseRegression(robust=True)])
def test_weights_and_a_class_absent_from_most_blocks(estimator):
    labels = np.array(["low", "high", "rare"])[np.digitize(Y, [0, Y[-12]])]
    assert_same_fit(estimator, X, labels, sample_weight=np.arange(len(Y)) % 3)


def test_data_frames():
    frame = pd.DataFrame(X, columns=list("abcde")).assign(y=Y)
    lazy = dd.from_pandas(frame, npartitions=4)
    lazy = lazy[lazy.y > Y[1600]]
    frame = frame[frame.y > Y[1600]]
    fitted = SlicedInverseRegression(2).fit(lazy.drop(columns="y"), lazy.y)
    expected = SlicedInverseRegression(2).fit_transform(frame.drop(columns="y"), frame.y)
    np.testing.assert_allclose(fitted.transform(lazy.drop(columns="y")).compute(), expected, 1e-6)
    with pytest.raises(ValueError, match="order"):
        fitted.transform(lazy[list("edcba")])


@pytest.mark.parametrize("how", REORDERED)
def test_reordered_frames(how):
    frame = REORDERED[how]()
    assert_fits_as_in_memory(frame[COLUMNS], frame.y)


def test_a_shuffle_between_workers_is_refused():
    for frame in merged(shuffle_method="p2p"), merged().shuffle("group", shuffle_method="p2p"):
        with pytest.raises(ValueError, match="persist"):
            SlicedInverseRegression(1).fit(frame[COLUMNS], frame.y)


def test_an_array_rechunked_between_workers_keeps_its_order():
    rows = da.from_array(X, chunks=(-1, 1)).rechunk((1500, -1), method="p2p")
    fitted, expected = (SlicedInverseRegression(2).fit(each, Y) for each in (rows, X))
    assert subspace_distance(fitted.components_, expected.components_) < 1e-6


def test_a_bad_value_in_a_late_block_names_its_column():
    frame = pd.DataFrame(X.copy(), columns=list("abcde"))
    frame.loc[5990, "d"] = np.nan
    with pytest.raises(ValueError, match="'d', row 5990"):
        PrincipalSVM(2).fit(dd.from_pandas(frame, npartitions=4), Y)


def watched(X, on_read):
    return da.from_array(X, chunks=(len(X) // 4, -1)).map_blocks(on_read, meta=X[:0])


@pytest.mark.parametrize(("cls", "limit"), [(PrincipalSVM, 10), (SlicedInverseRegression, 2)])
def test_passes_are_few(cls, limit, tmp_path):
    log = str(tmp_path / "reads")

    def count(block):
        with open(log, "a") as file:
            file.write("x")
        return block

    rows = watched(np.random.default_rng(0).standard_normal((60_000, 6)), count)
    with dask.config.set({"distributed.admin.large-graph-warning-threshold": "1GB"}):
        assert cls().fit(rows, rows[:, 0] + da.sin(9 * rows[:, 0] ** 3) / 3).dimension_ == 1
    assert len(Path(log).read_text()) <= 4 * limit


def test_resampling_spreads_through_joblib():
    def intervals():
        svm = PrincipalSVM(1, q=1, n_slices=3)
        return suffice.confidence_intervals(svm, X[::40], Y[::40], n_jobs=2)

    with joblib.parallel_config(backend="sequential"):
        expected = intervals()
    with joblib.parallel_config(backend="dask"):
        pd.testing.assert_frame_equal(intervals(), expected)


def test_the_command_gives_the_result_in_memory(run, client, monkeypatch):
    bad = write_large().astype({"x1": object})
    bad.loc[3900, "x1"] = "oops"
    bad.to_csv("bad.csv", index=False)
    whole, scheduler = in_memory("psvm"), client.cluster.scheduler
    there, n_tasks = f"--scheduler {scheduler.address}", scheduler.n_tasks
    with monkeypatch.context() as patch:
        stream(patch)
        assert_same_json(run(f"fit folder {OPTIONS} psvm --save model {there}"), whole)
        assert scheduler.n_tasks > n_tasks + 10
        run(f"transform model data.csv --output there.csv {there}")
        failed = run(f"fit bad.csv {OPTIONS} psvm {there}", fails=True)
    assert "row 3902, column 'x1': 'oops'" in failed.err
    run("transform model data.csv --output here.csv")
    pd.testing.assert_frame_equal(pd.read_csv("there.csv"), pd.read_csv("here.csv"))


def test_a_worker_killed_during_the_fit(tmp_path):
    log, killed = str(tmp_path / "reads"), str(tmp_path / "killed")

    def die_once(block):
        with open(log, "a") as file:
            file.write("x")
        if os.path.getsize(log) >= 7 and not os.path.exists(killed):
            open(killed, "w").close()
            os._exit(1)
        return block

    fitted = PrincipalSVM(2).fit(watched(X, die_once), Y)
    assert os.path.exists(killed)
    assert subspace_distance(fitted.components_, PrincipalSVM(2).fit(X, Y).components_) < 1e-6
