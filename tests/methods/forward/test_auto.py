"""AutoReduction suits every shape of table unaided, and says what won."""

import dask.array as da
import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy import sparse

import suffice
from suffice import AutoReduction, subspace_distance
from suffice.core.errors import DataWarning, NoDependenceWarning
from suffice.datasets import make_model

rng = np.random.default_rng(0)
X, NEW = rng.normal(size=(2, 400, 6))
NOISE = rng.normal(size=400)
DIRECTION = np.array([1, 1, 0, 0, 0, 0]) / np.sqrt(2)
Y = X @ DIRECTION + 0.3 * NOISE


def r(fitted, rows, truth):
    return abs(np.corrcoef(fitted.transform(rows)[:, 0], truth)[0, 1])


@pytest.mark.parametrize("name", ["I", "II", "III", "IV", "V"])
def test_published_models(name):
    model = make_model(name, 200, random_state=1)
    fitted = AutoReduction().fit(*model)
    assert fitted.dimension_ == model.dimension
    assert subspace_distance(fitted.components_, model.components) < 0.25


def test_noise_has_no_dimension():
    with pytest.warns(NoDependenceWarning):
        fitted = AutoReduction().fit(X, NOISE)
    assert (fitted.dimension_, fitted.n_components_) == (0, 1)
    assert "independence" in fitted.reason_


@pytest.mark.parametrize("shape", [(100, 5), (40, 35), (60, 300)])
@pytest.mark.parametrize("copies", [2, 3])
def test_copies_of_noise_are_still_noise(shape, copies):
    noise = np.random.default_rng(1).normal(size=(shape[0], shape[1] + 1))
    table = np.tile(noise, (copies, 1))
    with pytest.warns(NoDependenceWarning):
        assert AutoReduction().fit(table[:, 1:], table[:, 0]).dimension_ == 0


def test_a_faint_trend_that_least_squares_shows_is_no_independence():
    rows, y = X[:60], 0.6 * X[:60] @ DIRECTION + NOISE[:60]
    assert sm.OLS(y, sm.add_constant(rows)).fit().f_pvalue < 0.002
    fitted = AutoReduction().fit(rows, y)
    assert fitted.dimension_ == 1
    assert "linear trend is significant" in fitted.reason_
    assert r(fitted, NEW, NEW @ DIRECTION) > 0.7


def test_every_copy_of_a_wild_row_is_left_out():
    rows = X.copy()
    rows[123, 0] = 1000
    with pytest.warns(DataWarning, match="row 123"):
        fitted = AutoReduction().fit(np.vstack([rows, rows]), np.tile(Y, 2))
    assert (fitted.dimension_, list(fitted.outliers_)) == (1, [123, 523])
    assert fitted.transform(NEW).std() == pytest.approx(1, abs=0.15)


def fail(*_, **__):
    raise np.linalg.LinAlgError("Matrix is not positive definite")


def test_a_numerically_failed_candidate_loses(monkeypatch):
    monkeypatch.setattr("suffice.methods.forward.model.likelihoods.branches.Branches.terms", fail)
    assert r(AutoReduction().fit(X, Y), NEW, NEW @ DIRECTION) > 0.99


@pytest.mark.parametrize(("column", "left_out"), [(0, [123]), (4, [])])
def test_a_wild_cell_is_named_and_does_no_harm(column, left_out):
    rows = X.copy()
    rows[123, column] = 1000
    with pytest.warns(DataWarning, match="row 123"):
        fitted = AutoReduction().fit(rows, Y)
    assert list(fitted.outliers_) == left_out
    assert r(fitted, NEW, NEW @ DIRECTION) > 0.99
    assert fitted.transform(NEW).std() == pytest.approx(1, abs=0.15)


def test_a_lone_far_row_that_y_bears_out_is_kept():
    rows = X.copy()
    rows[123, 0] = 25
    assert not len(AutoReduction(1).fit(rows, rows @ DIRECTION + 0.3 * NOISE).outliers_)


def dosed(rows):
    draw = np.random.default_rng(1).uniform
    dose = np.where(np.arange(400) % 33, draw(0, 1, 400), draw(50, 200, 400))
    return np.column_stack([dose, rows[:, 1:]])


@pytest.mark.parametrize("effect", [lambda dose: 0.1 * dose, lambda dose: 8.0 * (dose > 10)])
def test_a_group_of_far_rows_that_agrees_with_itself_is_kept(effect):
    rows, new = dosed(X), dosed(NEW)
    y, truth = effect(rows[:, 0]) + X[:, 1] + NOISE, effect(new[:, 0]) + NEW[:, 1]
    fitted = AutoReduction().fit(rows, y)
    assert not len(fitted.outliers_)
    # One index can carry a jump, but only through a link that bends.
    predicted = suffice.SufficientRegressor(fitted, n_folds=None).fit(rows, y).predict(new)
    assert np.mean((predicted - truth) ** 2) < 0.1 * truth.var()


def test_a_group_of_far_rows_that_y_contradicts_is_left_out():
    rows = X.copy()
    rows[::33, 0] = -999
    with pytest.warns(DataWarning, match="row 0"):
        fitted = AutoReduction().fit(rows, Y)
    assert list(fitted.outliers_) == list(range(0, 400, 33))
    assert r(fitted, NEW, NEW @ DIRECTION) > 0.99


def test_weights_choose_between_two_populations():
    weights = np.where(np.arange(400) % 2, 1, 1e-4)
    fitted = AutoReduction().fit(X, np.where(weights == 1, Y, X[:, 5]), sample_weight=weights)
    assert fitted.dimension_ == 1
    assert r(fitted, NEW, NEW @ DIRECTION) > 0.99


def test_threads_change_nothing():
    model = make_model("IV", 1200, 4, random_state=0)
    one, two = (AutoReduction(2, n_jobs=count).fit(*model).components_ for count in (1, 2))
    np.testing.assert_array_equal(one, two)


def test_twenty_coded_classes():
    codes = np.arange(400) % 20
    rows = X + 3 * np.outer(codes % 2, np.eye(6)[0])
    assert r(AutoReduction().fit(rows, codes), rows, rows[:, 0]) > 0.99


def test_normal_classes_get_fishers_direction():
    labels = np.arange(400) % 2
    dense = np.linalg.qr(NEW[:6])[0][0]
    rows = X + 3 * np.outer(labels, dense)
    fisher = np.linalg.lstsq(rows - rows.mean(axis=0), labels)[0]
    assert subspace_distance(AutoReduction().fit(rows, labels).components_, fisher) < 1e-4


def test_skewed_predictors_are_not_taken_for_normal_classes():
    draw = np.random.default_rng(7)
    rows = draw.exponential(size=(2000, 3)) - 1
    labels = rows @ [3, -2, 1] - 4 > draw.logistic(size=2000)
    fisher = np.linalg.lstsq(rows - rows.mean(axis=0), labels)[0]
    found = AutoReduction(1).fit(rows, labels).components_
    assert subspace_distance(found, [3, -2, 1]) < subspace_distance(fisher, [3, -2, 1]) / 2


def test_summary_says_what_was_tried_and_why():
    fitted = AutoReduction().fit(X, Y)
    summary = fitted.summary()
    assert summary.facts["Method"] == "GaussianProcessReduction"
    assert "normal noise on y" in summary.facts["Why"]
    assert set(fitted.trials_["dimension"]) == {1, 2}
    assert len(summary.tables["What was tried"]) == len(fitted.trials_)


def test_intervals_and_variable_tests():
    fitted = AutoReduction(1).fit(X, Y)
    intervals = suffice.confidence_intervals(fitted, X, Y)
    assert list(intervals["lower"] > 0.5) == [True] * 2 + [False] * 4
    assert intervals["std_error"][2:].mean() == pytest.approx(0.3 / np.sqrt(400), rel=0.2)
    assert list(suffice.variable_tests(fitted, X, Y)["p_value"] < 1e-3) == [True] * 2 + [False] * 4


@pytest.mark.parametrize("container", [np.asarray, lambda rows: da.from_array(rows, (1000, 6))])
def test_rows_beyond_those_held_all_count(container):
    X, y = make_model("I", 4000, 6, random_state=2)
    y = y + X.sum(axis=1)
    fitted = AutoReduction(1, max_rows=500).fit(container(X), y)
    assert fitted.n_rows_used_ == 4000
    slopes = np.linalg.lstsq(X - X.mean(axis=0), y)[0]
    assert subspace_distance(fitted.components_, slopes) < 0.001
    assert fitted.transform(X).std() == pytest.approx(1)


def test_a_bend_too_faint_for_the_held_rows_is_found_in_a_pass():
    rng = np.random.default_rng(0)
    rows = rng.normal(size=(40_000, 4))
    y = rows[:, 0] + 0.05 * rows[:, 1] ** 2 + rng.normal(size=len(rows))
    fitted = AutoReduction(max_rows=500).fit(rows, y)
    assert fitted.dimension_ == 2
    assert subspace_distance(fitted.components_, np.eye(4)[:2]) < 0.4


@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
def test_more_columns_than_rows_give_a_sparse_direction(container, tmp_path):
    rows, new = np.random.default_rng(3).normal(size=(2, 200, 1000))
    u = rows[:, :5].sum(axis=1) / np.sqrt(5)
    with pytest.warns(DataWarning, match="few columns matter"):
        fitted = AutoReduction().fit(container(rows), u + u**3 / 2 + 0.2 * NOISE[:200])
    assert fitted.selected_ == ["x0", "x1", "x2", "x3", "x4"]
    assert list(np.flatnonzero(fitted.stability_ > 0.5)) == [0, 1, 2, 3, 4]
    assert r(fitted, container(new), new[:, :5].sum(axis=1)) > 0.999
    suffice.save(fitted, tmp_path / "model.suffice")
    assert str(suffice.load(tmp_path / "model.suffice").summary()) == str(fitted.summary())


def test_a_dense_direction_in_many_columns_stays_dense():
    rows = np.random.default_rng(4).normal(size=(120, 50))
    truth = np.sign(NOISE[-50:])
    fitted = AutoReduction(1).fit(rows, rows @ truth + NOISE[:120])
    assert fitted.prior_ == "dense"
    assert subspace_distance(fitted.components_, truth) < 0.25


def test_a_product_of_few_columns_among_many_is_found():
    rows = np.random.default_rng(5).normal(size=(400, 120))
    truth = np.kron(np.eye(40)[:2], np.ones(3)) / np.sqrt(3)
    fitted = AutoReduction().fit(rows, (rows @ truth.T).prod(axis=1) + 0.2 * NOISE)
    assert list(np.flatnonzero(fitted.support_)) == list(range(6))
    assert subspace_distance(fitted.components_, truth) < 0.08


def test_a_category_goes_in_or_out_whole():
    draw = np.random.default_rng(8)
    frame = pd.DataFrame(X, columns=list("abcdef"))
    frame["kind"], frame["idle"] = draw.choice(list("pqrst"), (2, 400))
    fitted = AutoReduction(1).fit(frame, Y + (frame["kind"] == "q"))
    assert list(fitted.support_) == [True] * 2 + [False] * 4 + [True] * 4 + [False] * 4


def test_curves_get_smooth_weights():
    draw = np.random.default_rng(6).normal
    paths = np.cumsum(draw(size=(300, 120)), axis=1) / 11
    u = paths @ np.sin(1.5 * np.pi * np.linspace(0, 1, 120))
    curves = paths + 0.1 * draw(size=paths.shape)
    y = np.exp(u / u.std()) + 0.2 * NOISE[:300]
    fitted = AutoReduction(1).fit(curves[:100], y[:100])
    assert fitted.prior_ == "smooth"
    assert r(fitted, curves[100:], u[100:]) > 0.98


def test_real_spectra(shared):
    table = pd.read_csv(shared / "data" / "gasoline.csv")
    spectra, octane = table.drop(columns="octane"), table["octane"]
    fitted = AutoReduction().fit(spectra[::2], octane[::2])
    assert r(fitted, spectra[1::2], octane[1::2]) > 0.95


def test_a_direction_too_faint_for_a_sample_is_found_on_all_the_rows():
    rng = np.random.default_rng(0)
    rows = rng.normal(size=(30_000, 4))
    fitted = AutoReduction().fit(rows, 0.04 * rows[:, 0] + rng.normal(size=len(rows)))
    assert fitted.dimension_ == 1
    assert r(fitted, rows, rows[:, 0]) > 0.9


@pytest.mark.filterwarnings("ignore::suffice.SufficeWarning")
@pytest.mark.parametrize("n", [400, 2000])
def test_a_lopsided_response_is_no_sign_of_dependence(n):
    rng = np.random.default_rng(0)
    X, log_skewed = rng.standard_normal((n, 4)), rng.exponential(100, n)
    two_modes = np.where(rng.random(n) < 0.08, -30, 0) + rng.standard_normal(n)
    for y in (log_skewed, two_modes):
        assert suffice.AutoReduction().fit(X, y).dimension_ == 0


@pytest.mark.filterwarnings("ignore::suffice.SufficeWarning")
@pytest.mark.parametrize("seed", range(3))
def test_a_response_that_often_stays_at_its_baseline_is_no_sign_of_dependence(seed):
    rng = np.random.default_rng(seed)
    X, before = rng.standard_normal((500, 6)), rng.normal(70, 12, 500).round(1)
    after = before + rng.normal(0, 3, 500).round(1) * (rng.random(500) < 0.55)
    assert AutoReduction().fit(X, after, adjust=before).dimension_ == 0
