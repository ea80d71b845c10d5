import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy.special import softmax
from sklearn.decomposition import PCA
from sklearn.metrics import log_loss
from sklearn.utils import estimator_checks

import suffice
from suffice import InputError, SufficientClassifier, SufficientRegressor
from suffice import SlicedInverseRegression as SIR
from suffice.datasets import make_model
from suffice.prediction.smooth import fit_smoother
from suffice.prediction.smooth_classes import choose_class_prior
from suffice.prediction.smooth_resistant import fit_resistant_smoother

pytestmark = pytest.mark.filterwarnings("ignore::suffice.SufficeWarning")


def mixed(n, seed):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(
        {
            "a": rng.standard_normal(n),
            "count": pd.array(rng.poisson(3, n), dtype="Int64"),
            "colour": rng.choice(["red", "green", "None"], n),
            "flag": rng.random(n) < 0.4,
        }
    )
    y = np.exp((frame["a"] + (frame["colour"] == "red")) / 2) + 0.1 * rng.standard_normal(n)
    frame.loc[::17, "count"] = pd.NA
    frame.loc[::50, "colour"] = None
    return frame, y


@pytest.fixture(scope="module")
def model():
    return SufficientRegressor(SIR()).fit(*mixed(300, 0))


def covers(model, X, y, level=0.9):
    lower, upper = model.predict_interval(X, level).T
    return (lower <= y) & (y <= upper)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("cls", [SufficientRegressor, SufficientClassifier])
def test_check_estimator(cls):
    estimator_checks.check_estimator(cls(SIR(), n_folds=2))
    estimator_checks.check_dataframe_column_names_consistency(cls.__name__, cls(SIR(1), n_folds=2))
    estimator_checks.check_sample_weight_equivalence_on_dense_data(cls.__name__, cls(SIR(1)))


@pytest.mark.parametrize(
    "reduction",
    [
        None,
        suffice.KernelCanonicalCorrelation(1),
        suffice.ExponentialFamilyReduction(1),
        suffice.EllipticalReduction(1),
        suffice.SparseSlicedInverseRegression(1),
        PCA(6),
    ],
    ids=repr,
)
def test_any_reduction_predicts_a_mixed_table(reduction):
    fitted = SufficientRegressor(reduction, n_folds=2).fit(*mixed(200, 0))
    frame, y = mixed(500, 1)
    assert fitted.score(frame, y) > 0.8
    assert covers(fitted, frame, y).mean() > 0.85


def test_a_row_scores_alone_as_in_a_batch(model):
    frame = mixed(40, 1)[0]
    for row in (0, 17, 23):
        alone = pd.DataFrame([frame.iloc[row].to_dict()])
        np.testing.assert_allclose(model.predict(alone), model.predict(frame)[[row]])
        np.testing.assert_allclose(
            model.predict_interval(alone), model.predict_interval(frame)[[row]]
        )


def test_row_order_units_and_container_do_not_matter(model):
    frame, y = mixed(300, 0)
    other = pl.from_pandas(frame.assign(a=frame["a"] * 1e6 + 5))
    refitted = SufficientRegressor(SIR()).fit(other[::-1], 1e-6 * y[::-1].to_numpy())
    expected = model.predict_interval(frame)
    np.testing.assert_allclose(1e6 * refitted.predict_interval(other), expected, atol=1e-3)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"colour": "gren"}, "'colour' has the category 'gren'.*Did you mean 'green'"),
        ({"a": "high"}, "'a' held numbers in training, but has 'high'"),
        ({"a": np.inf}, "infinity in column 'a'"),
    ],
)
def test_bad_cells_are_named(model, change, message):
    with pytest.raises(InputError, match=message):
        model.predict(mixed(5, 1)[0].assign(**change))


def test_a_declared_category_with_no_rows_is_unseen():
    frame, y = mixed(100, 0)
    frame["colour"] = frame["colour"].astype("category")
    seen = frame["colour"] != "green"
    with pytest.raises(InputError, match="never saw"):
        SufficientRegressor(SIR(), n_folds=None).fit(frame[seen], y[seen]).predict(frame)


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        ([f"id{row}" for row in range(60)], "identifier"),
        ([1.5] * 59 + ["n/a"], "mixes numbers and text"),
        (pd.date_range("2020", periods=60), "datetime"),
    ],
)
def test_columns_that_are_no_predictors_are_refused(cells, message):
    frame, y = mixed(60, 0)
    with pytest.raises(InputError, match=f"'extra'.*{message}"):
        SufficientRegressor(SIR()).fit(frame.assign(extra=cells), y)


def test_intervals_follow_noise_that_the_reduction_misses():
    shares = []
    for X in np.random.default_rng(0).standard_normal((4, 5000, 5)):
        X, y = X[:, :4], 3 * X[:, 0] + 0.3 * np.exp(X[:, 1]) * X[:, 4]
        hits = covers(SufficientRegressor(SIR(1)).fit(X[:1000], y[:1000]), X[1000:], y[1000:])
        shares.append([hits[X[1000:, 1] < 0].mean(), hits[X[1000:, 1] > 0].mean()])
    assert np.mean(shares) == pytest.approx(0.9, abs=0.025)
    assert np.mean(shares, axis=0) == pytest.approx(0.9, abs=0.05)


@pytest.mark.parametrize("copies", [1, 3])
def test_intervals_allow_for_an_overfitted_reduction(copies):
    new = make_model("I", 1000, 40, noise=1, random_state=9)
    hits = []
    for seed in range(4):
        X, y = make_model("I", 100, 40, noise=1, random_state=seed)
        fitted = SufficientRegressor(SIR(1)).fit(X.repeat(copies, axis=0), y.repeat(copies))
        hits.append(covers(fitted, *new))
    assert 0.87 < np.mean(hits) < 0.96


def test_a_gap_widens_the_interval_though_training_had_none():
    fitted = SufficientRegressor(SIR(1)).fit(*make_model("I", 300, 3, random_state=0))
    X, y = make_model("I", 1000, 3, random_state=1)
    X[:, 0] = np.nan
    assert covers(fitted, X, y).mean() > 0.8


def test_a_fit_to_noise_is_shrunk():
    rng = np.random.default_rng(0)
    X, y = rng.standard_normal((600, 40)), rng.standard_normal(600)
    assert SufficientRegressor(SIR(1)).fit(X[:100], y[:100]).score(X[100:], y[100:]) > -0.08
    labels = np.where(y > 0, "up", "down")
    chances = SufficientClassifier(SIR(1)).fit(X[:100], labels[:100]).predict_proba(X[100:])
    assert log_loss(labels[100:], chances) < np.log(2) + 0.05


def test_a_class_with_one_row():
    frame, y = mixed(100, 0)
    labels = np.where(y > 1.2, "high", "low")
    labels[3] = "odd"
    fitted = SufficientClassifier(SIR(2)).fit(frame, labels)
    assert list(fitted.classes_) == ["high", "low", "odd"]
    assert fitted.held_out_score_ > 0.85


def test_a_link_on_a_fitted_reduction_equals_a_whole_fit(model):
    frame, y = mixed(300, 0)
    linked = SufficientRegressor(SIR())
    linked.fit_link(model.encoder_, model.reduction_, frame, y, refit=True)
    np.testing.assert_allclose(linked.predict_interval(frame), model.predict_interval(frame))
    both = linked.fit_link_and_profile(model.encoder_, model.reduction_, frame, y, refit=True)
    pd.testing.assert_frame_equal(both, model.profile(frame, y))


def test_the_smoother_is_accurate_and_goes_on_straight():
    rng = np.random.default_rng(0)
    u = rng.uniform(-2, 2, (1000, 1))
    smoother = fit_smoother(u, u[:, 0] ** 2 + np.sin(5 * u[:, 0]) + 0.1 * rng.standard_normal(1000))
    inside = np.linspace(-1.9, 1.9, 50)
    errors = smoother.predict(inside[:, None]) - inside**2 - np.sin(5 * inside)
    assert np.abs(errors).max() < 0.05
    assert smoother.noise == pytest.approx(0.1, rel=0.1)
    beyond = np.array([[3.0], [4.0], [5.0]])
    rises = np.diff(smoother.predict(beyond))
    assert rises[0] > 0
    assert rises[1] == pytest.approx(rises[0])
    assert (np.diff(smoother.std_error(beyond)) > 0).all()


@pytest.mark.parametrize("n_classes", [2, 4])
def test_class_probabilities_approach_the_truth(n_classes):
    rng = np.random.default_rng(0)
    u = rng.standard_normal((2000, 2))
    logits = np.column_stack([0 * u[:, 0], u[:, 0] ** 2 - 1, 2 * u[:, 1], -u.sum(axis=1)])
    truth = softmax(logits[:, :n_classes], axis=1)
    codes = (rng.random((2000, 1)) > truth.cumsum(axis=1)).sum(axis=1)
    weights = np.ones(len(u))
    smoother = choose_class_prior(u, codes, n_classes, weights).fit(u, codes, weights)
    fitted = np.exp(smoother.predict(u))
    assert np.abs(fitted - truth).mean() < 0.03


@pytest.mark.parametrize("wild", ["X", "y"])
def test_one_wild_cell_does_not_decide_the_link(wild):
    X, y = make_model("I", 200, 4, random_state=0)
    if wild == "X":
        X[5, 0] = 1000
    else:
        y[5] = 1000
    fitted = SufficientRegressor(SIR(1, robust=True)).fit(X, y)
    new = make_model("I", 500, 4, random_state=1)
    assert fitted.score(*new) > 0.95
    assert np.median(np.ptp(fitted.predict_interval(new.X), axis=1)) < 1.5


def test_noisy_rows_do_not_bend_the_link():
    errors = []
    for u in np.random.default_rng(0).standard_normal((6, 700, 3)):
        y = u[:200, 0] + 0.5 * np.exp(u[:200, 1]) * u[:200, 2]
        smoother = fit_resistant_smoother(u[:200, :2], y, np.ones(200))
        errors.append(np.mean((smoother.predict(u[200:, :2]) - u[200:, 0]) ** 2))
    assert np.mean(errors) < 0.1
