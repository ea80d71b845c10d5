"""A long y stays on the workers, and is sliced exactly as it would be in memory."""

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.signal import lfilter

import suffice
from suffice.data import dask_rows, scattered
from suffice.data.slicing import slice_response
from suffice.data.study import read_study
from suffice.datasets import make_model

pytestmark = pytest.mark.filterwarnings("ignore::suffice.SufficeWarning")

CHUNKS = (0, 9000, 7, 0, 14_993)
X, Y = make_model("II", sum(CHUNKS), 3, random_state=0)
RARE = np.arange(len(Y)) % 2000 == 0
RESPONSES = {
    "plain": Y,
    "sorted": np.sort(Y),
    "rounded": Y.round(1),
    "codes": np.where(RARE, 9, np.digitize(Y, [-1, 0, 1])),
    "mostly zero": np.where(Y > 3, Y, 0),
    "mostly the greatest": np.minimum(Y, -1),
}


@pytest.fixture(autouse=True)
def small_scale(monkeypatch):
    monkeypatch.setattr(dask_rows, "_GATHERED_ROWS", 20_000)
    monkeypatch.setattr(scattered, "_GRID", 2000)
    with dask.config.set(scheduler="synchronous"):
        yield


@pytest.fixture
def never_gathered(monkeypatch):
    monkeypatch.setattr(scattered.Scattered, "__array__", lambda *_, **__: pytest.fail("gathered"))
    monkeypatch.setattr(dask_rows, "_join", lambda _: pytest.fail("gathered"))


def spread(values):
    return da.from_array(values, chunks=(CHUNKS, *values.shape[1:]))


@pytest.mark.parametrize("options", [{}, {"n_slices": 37}, {"cuts": [-1.05, 0, 1e9]}], ids=str)
@pytest.mark.parametrize("y", RESPONSES.values(), ids=RESPONSES)
def test_slices_are_exact(y, options):
    expected = slice_response(read_study(X, y, detect=False), **options)
    study = read_study(spread(X), spread(y), detect=False, scatter=True)
    sliced = slice_response(study, **options)
    assert isinstance(sliced.codes, scattered.Scattered)
    assert_array_equal(np.asarray(sliced.codes), expected.codes)
    for part in ("cuts", "sizes", "labels", "may_be_codes"):
        assert_array_equal(getattr(sliced, part), getattr(expected, part))


@pytest.mark.parametrize("y", ["plain", "codes"])
@pytest.mark.parametrize("name", ["PSVM", "SIR", "SAVE", "DR", "LAD", "IRE"])
def test_the_fit_is_that_in_memory(name, y, never_gathered):
    cls, y = getattr(suffice, name), RESPONSES[y]
    expected, fitted = cls().fit(X, y), cls().fit(spread(X), spread(y))
    assert_allclose(fitted.components_, expected.components_, atol=1e-6)
    assert_allclose(fitted.selection_.evidence, expected.selection_.evidence, rtol=1e-3, atol=1e-6)


def test_a_frame_and_independent_rows(never_gathered):
    frame = dd.from_pandas(pd.DataFrame(X, columns=list("abc")).assign(y=Y), npartitions=3)
    fitted = suffice.SIR(2).fit(frame[list("abc")], frame["y"], clusters=False)
    assert_allclose(fitted.components_, suffice.SIR(2).fit(X, Y).components_, atol=1e-9)


def test_dependent_rows_are_still_found():
    slow, y = (
        lfilter([1], [1, -0.9], values, axis=0)
        for values in (X, np.random.default_rng(0).normal(size=len(Y)))
    )
    fitted = suffice.SIR().fit(spread(slow), spread(y))
    assert fitted.notes_ == suffice.SIR().fit(slow, y).notes_
    assert "Neighbouring rows are dependent" in fitted.notes_[0]


def test_a_gap_in_y_is_named():
    with pytest.raises(suffice.InputError, match="row 9003"):
        suffice.SIR().fit(spread(X), spread(np.where(np.arange(len(Y)) == 9003, np.nan, Y)))
