"""Awkward arrays, each with its right result, for every estimator that it applies to."""

import pickle
import warnings
from functools import cache

import numpy as np
import pandas as pd
import pytest
from scipy.stats import spearmanr

from suffice import EllipticalReduction as Elliptical
from suffice import ExponentialFamilyReduction as ExponentialFamily
from suffice import SufficeWarning, save
from suffice.methods.linear import LinearReduction
from tests.contract.estimators import accepts, every, weighted
from tests.leaks import arrays_in_file, arrays_in_memory, recovered

pytestmark = pytest.mark.filterwarnings("ignore::suffice.SufficeWarning")

rng = np.random.default_rng(0)
X, NEW = rng.standard_normal((2, 400, 6))
NOISE = rng.standard_normal(400)
NAMES = list("abcdef")


def index(rows):
    return (rows[:, 0] + rows[:, 1]) / np.sqrt(2)


U = index(X)
TREND = U + 0.3 * NOISE
# Both a trend and a bend, so that every method has something to find.
Y = U + 0.7 * U**2 + 0.3 * NOISE
# Enough to show that two inputs give the same fit.
FEW, FEW_Y = X[:150], Y[:150]
FRAME = pd.DataFrame(FEW, columns=["<b>a</b>", *NAMES[1:]])


def linear(cls):
    """Whether the scores are linear in X itself."""
    return issubclass(cls, LinearReduction) and cls not in (Elliptical, ExponentialFamily)


def sees_trend(cls):
    return cls.traits.sees_trend


def r(fitted, truth=None):
    truth = index(NEW) if truth is None else truth
    first = fitted.transform(NEW)[:, 0]
    return abs((np.corrcoef if linear(type(fitted)) else rank_correlation)(first, truth)[0, 1])


def rank_correlation(a, b):
    return np.full((2, 2), spearmanr(a, b).statistic)


def scores(cls, rows, y, **fit):
    return cls(1).fit(rows, y, **fit).transform(rows)


@cache
def usual(cls):
    """The fit to a frame of FEW rows, which the tests of equivalent inputs share."""
    return cls(1).fit(FRAME, FEW_Y)


def assert_same(actual, expected, atol=1e-4):
    np.testing.assert_allclose(actual, expected, atol=atol)


@every(linear)
def test_scores_are_standardised_projections(cls):
    fitted = cls(2).fit(X * np.arange(1, 7) + 5, Y)
    rows = X * np.arange(1, 7) + 5
    reduced = fitted.transform(rows)
    assert_same(reduced, (rows - fitted.mean_) @ fitted.components_.T, 1e-12)
    assert_same(reduced.T @ reduced / 400, np.eye(2), 1e-9)
    assert not any(400 in array.shape for array in arrays_in_memory(fitted))


@every(linear)
@pytest.mark.parametrize("rare", [False, True], ids=["numbers", "a class of one row"])
def test_no_row_can_be_recovered(cls, rare, tmp_path):
    rows, y = X[:83, :3], Y[:83]
    if rare:
        y = np.where(np.arange(83) == 7, "rare", np.where(y > 0, "high", "low"))
    fitted = cls().fit(rows, y)
    save(fitted, tmp_path / "model")
    held = arrays_in_memory(fitted) + arrays_in_file(tmp_path / "model")
    assert not len(recovered(held, rows))


@every(lambda cls: sees_trend(cls) and linear(cls))
@pytest.mark.parametrize("tie", [np.minimum, np.maximum])
def test_heavily_tied_response(cls, tie):
    level = 0.08 if tie is np.minimum else 0.7
    fitted = cls(1).fit(X, tie(TREND, np.quantile(TREND, level)))
    assert fitted.n_slices_ >= 2
    assert r(fitted) > 0.9


@every(lambda cls: cls.traits.order_free)
def test_row_order_with_a_rare_class(cls):
    y = (np.quantile(FEW_Y, 0.93) < FEW_Y).astype(int)
    order = np.argsort(FEW[:, 5])
    assert_same(cls(1).fit(FEW[order], y[order]).transform(FEW), scores(cls, FEW, y))


@every(lambda cls: accepts(cls, "response"))
def test_labels_equal_codes(cls):
    codes = np.digitize(FEW_Y, [0, 1])
    labels = np.array(["low", "mid", "top"])[codes]
    expected = cls(1, response="classes").fit(FEW, codes).transform(FEW)
    for y in (labels, pd.Series(labels), pd.Series(labels, dtype="category")):
        assert_same(scores(cls, FEW, y), expected)


@every(lambda cls: sees_trend(cls) and linear(cls))
def test_class_codes_are_not_taken_for_an_order(cls):
    codes = np.arange(400) % 20
    rows = X.copy()
    rows[:, 0] += 3 * (codes % 2)
    first = cls().fit(rows, codes).transform(rows)[:, 0]
    assert abs(np.corrcoef(first, rows[:, 0])[0, 1]) > (0.9 if cls.traits.sees_symmetry else 0.95)


@every()
def test_lonely_classes(cls):
    labels = np.where(FEW_Y > 0.5, "a", "b")
    labels[0] = "c"
    assert np.isfinite(scores(cls, FEW, labels)).all()
    with pytest.raises(ValueError, match="repeats"):
        cls(1).fit(X, np.arange(400).astype(str))


@every()
def test_constant_column(cls):
    rows = np.insert(FEW, 2, 0.1, axis=1)
    fitted = cls(1).fit(rows, FEW_Y)
    assert_same(fitted.transform(rows), usual(cls).transform(FRAME))
    if linear(cls):
        assert not fitted.components_[:, 2].any()


@every()
def test_redundant_columns(cls):
    dummies = np.eye(3)[np.arange(len(FEW)) % 3]
    lean = np.column_stack([FEW, dummies[:, :2]])
    actual = scores(cls, np.column_stack([FEW, dummies, FEW[:, 0], FEW[:, 1] + FEW[:, 2]]), FEW_Y)
    assert np.isfinite(actual).all()
    if cls.traits.redundancy_free:
        assert_same(actual, scores(cls, lean, FEW_Y))


@every(lambda cls: cls.traits.unit_free)
def test_units_origin_and_storage(cls):
    expected = usual(cls).transform(FRAME)
    assert_same(scores(cls, FEW * [1e-8, 1e8, 1, 1, 1, 1], FEW_Y), expected)
    assert_same(scores(cls, FEW + 1e9, FEW_Y), expected, 1e-3)
    assert_same(scores(cls, np.asfortranarray(FEW, dtype=np.float32), FEW_Y), expected, 1e-3)
    assert_same(scores(cls, np.round(FEW * 1e7).astype(int), FEW_Y), expected, 1e-3)


@every(lambda cls: linear(cls) and accepts(cls, "ridge"))
@pytest.mark.parametrize("p", [35, 60])
def test_too_few_rows_are_never_fitted_silently(cls, p):
    rows = np.random.default_rng(1).standard_normal((40, p))
    with pytest.warns(SufficeWarning, match="SparseSlicedInverseRegression"):
        fitted = cls(1).fit(rows, index(rows) + 0.3 * NOISE[:40])
    assert fitted.ridge_ > 0
    assert np.isfinite(fitted.components_).all()


@every()
def test_bad_input_is_named(cls):
    for value in (np.nan, np.inf):
        frame = pd.DataFrame(X.copy(), columns=NAMES)
        frame.loc[7, "d"] = value
        with pytest.raises(ValueError, match="'d'"):
            cls(1).fit(frame, Y)
        with pytest.raises(ValueError, match="y contains"):
            cls(1).fit(X, np.append(Y[1:], value))
    with pytest.raises(ValueError, match="constant"):
        cls(1).fit(X, np.ones(400))
    with pytest.raises(ValueError, match=r"400.*399"):
        cls(1).fit(X, Y[1:])
    for bad in (cls.traits.min_components - 1, 1.5, "two", 10_000):
        with pytest.raises(ValueError, match="n_components"):
            cls(bad).fit(X, Y)


def with_outlier():
    rows = X.copy()
    rows[123, 0] = 1000
    return rows


@every(lambda cls: linear(cls) and accepts(cls, "robust"))
def test_outlying_cell(cls):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        plain = cls(1).fit(with_outlier(), Y)
    assert any("row 123" in str(warning.message) for warning in caught) or r(plain) > 0.99
    clean = cls(1).fit(np.delete(X, 123, axis=0), np.delete(Y, 123))
    assert_same(cls(1, robust=True).fit(with_outlier(), Y).transform(NEW), clean.transform(NEW))


@every(linear)
@pytest.mark.parametrize("sign", [1, -1])
def test_symmetric_link(cls, sign):
    y = sign * U**2 + 0.3 * NOISE
    if cls.traits.sees_symmetry:
        assert r(cls(1).fit(X, y)) > 0.95
    else:
        # With each row's mirror image added, every slice mean is exactly 0.
        with pytest.warns(SufficeWarning, match="blind to symmetric links"):
            assert cls().fit(np.vstack([X, -X]), np.tile(y, 2)).dimension_ == 0


@every(linear)
def test_noise_has_dimension_zero(cls):
    fits = [cls().fit(FEW, np.random.default_rng(seed).normal(size=150)) for seed in range(1, 9)]
    assert sum(fitted.dimension_ == 0 for fitted in fits) >= 7
    assert all(fitted.transform(NEW).shape[1] >= 1 for fitted in fits)


@every()
def test_transform_treats_rows_alone_and_columns_by_name(cls):
    fitted = usual(cls)
    assert_same(fitted.transform(FRAME[5:6]), fitted.transform(FRAME)[5:6], 1e-8)
    with pytest.raises(ValueError, match="order"):
        fitted.transform(FRAME.iloc[:, ::-1])


@every(weighted)
def test_weights_are_repeated_rows(cls):
    repeats = np.random.default_rng(2).integers(0, 4, 150)
    expected = cls(1).fit(FEW.repeat(repeats, axis=0), FEW_Y.repeat(repeats)).transform(NEW)
    assert_same(cls(1).fit(FEW, FEW_Y, sample_weight=repeats).transform(NEW), expected)


@every()
def test_summary_is_labelled_and_keeps_text_as_text(cls):
    summary = usual(cls).summary()
    assert cls.__name__ in str(summary)
    assert "<b>" not in summary._repr_html_()
    assert "<b>a</b>" in str(summary) or not linear(cls)


@every()
def test_global_random_state_is_untouched(cls, capsys):
    before = pickle.dumps(np.random.get_state())  # noqa: NPY002
    cls().fit(X[:100], Y[:100])
    assert pickle.dumps(np.random.get_state()) == before  # noqa: NPY002
    assert capsys.readouterr().out == ""
