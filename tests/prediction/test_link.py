from copy import deepcopy
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, softmax
from sklearn import config_context
from sklearn.decomposition import PCA
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import DotProduct, Matern
from sklearn.model_selection import GridSearchCV

import suffice
from suffice import SlicedInverseRegression as SIR
from suffice import SufficientClassifier, SufficientRegressor
from suffice.prediction import terms
from suffice.prediction.metric import first_prior
from suffice.prediction.profile import n_leading
from suffice.prediction.training import Training
from suffice.prediction.trials import Trial, blend

pytestmark = pytest.mark.filterwarnings("ignore::suffice.SufficeWarning")


def regression(n, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((n, 3))
    return terms.Regression(X, np.sin(X[:, :1]) + X[:, 1:2] ** 2, rng.uniform(0.5, 2, n))


@pytest.mark.parametrize("exact_rows", [100, 10])
def test_a_term_is_the_posterior_mean_of_its_gaussian_process(exact_rows, monkeypatch):
    monkeypatch.setattr(terms, "MOST_EXACT_ROWS", exact_rows)
    monkeypatch.setattr(terms, "_CENTRES", 60)
    data, new, prior = regression(60), regression(9, 1).variables, first_prior(np.arange(3), 2.5, 0)
    slope = prior.trend[0]
    kernel = Matern(np.sqrt(5 * 3), nu=2.5) + slope * DotProduct(slope**-0.5)
    truth = GaussianProcessRegressor(kernel, alpha=prior.noise / data.weights, optimizer=None)
    expected = truth.fit(data.variables, data.targets).predict(new)
    np.testing.assert_allclose(terms.fit_term(data, prior).predict(new)[:, 0], expected, atol=0.01)


def test_held_out_values_are_those_of_a_fit_without_the_cluster():
    data, prior = regression(40), first_prior(np.arange(3), 2.5, 0)
    found = terms.try_term(data, prior, np.arange(30), np.arange(30, 40), np.arange(40) // 5)[1]
    expected = terms.fit_term(data.take(np.arange(35)), prior).predict(data.variables[35:])
    np.testing.assert_allclose(found[5:], expected)


def test_a_term_on_inducing_points_is_checked_on_the_centres_that_it_keeps(monkeypatch):
    monkeypatch.setattr(terms, "MOST_EXACT_ROWS", 10)
    monkeypatch.setattr(terms, "_CENTRES", 30)
    data, prior = regression(300), first_prior(np.arange(3), 2.5, 0)
    term, found = terms.try_term(data, prior, np.arange(200), np.arange(200, 300), None)
    without = terms.fit_term(data.take(np.arange(200)), prior)
    np.testing.assert_array_equal(term.centres, without.centres)
    np.testing.assert_allclose(found, without.predict(data.variables[200:]), atol=1e-6)
    errors = [values - data.targets[200:] for values in (term.predict(data.variables[200:]), found)]
    assert errors[0].std() < 0.9 * errors[1].std()  # the term itself has learned from those rows


def test_a_row_s_pull_is_what_leaving_out_one_copy_changes():
    data, prior = regression(30), first_prior(np.arange(3), 2.5, 0)
    copies = 1 + np.arange(30) % 3
    pulls, whole = terms.own_pulls(data, prior, copies), terms.fit_term(data, prior)
    for row in range(3):
        weights = data.weights * (1 - (1 - 1e-9) * (np.arange(30) == row) / copies)
        less, at = terms.fit_term(replace(data, weights=weights), prior), data.variables[[row]]
        np.testing.assert_allclose(pulls[[row]], whole.predict(at) - less.predict(at), atol=1e-6)


def test_a_warp_s_gradient_is_that_of_its_inputs():
    rng = np.random.default_rng(0)
    ranks, by_input = rng.uniform(-1.7, 1.7, (2, 40, 2))
    logs, move = rng.standard_normal((2, 2, 16))
    before, at, after = (
        replace(first_prior(np.arange(2), 1.5, 6), warp=softmax(logs + step * move, axis=1))
        for step in (-1e-5, 0, 1e-5)
    )
    change = np.vdot(after.warped(ranks) - before.warped(ranks), by_input) / 2e-5
    assert np.vdot(at.by_stretch(ranks, by_input), move) == pytest.approx(change)


def test_single_precision_changes_neither_a_term_nor_a_row_in_another_batch():
    term = terms.fit_term(regression(600), first_prior(np.arange(3), 2.5, 0))
    new, double = regression(200, 1).variables, replace(term, centres=term.centres.astype(float))
    assert term.centres.dtype == np.float32
    np.testing.assert_allclose(term.predict(new), double.predict(new), atol=1e-4)
    np.testing.assert_allclose(term.predict(new[77:78]), term.predict(new)[77:78], atol=1e-10)


def test_gradients_are_those_of_the_term():
    data = regression(50)
    term, X = terms.fit_term(data, terms.choose_prior(data, 2.5)), data.variables
    slopes = [term.predict(X + step) - term.predict(X - step) for step in 1e-4 * np.eye(3)]
    np.testing.assert_allclose(term.gradients(X)[0], np.hstack(slopes) / 2e-4, atol=1e-4)


def rough(n, seed):
    """One strong direction, and a step in each of three other columns."""
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(rng.standard_normal((n, 6)), rng.permutation(n), list("abcdef"))
    steps = (frame[["c", "d", "e"]].abs() > 0.7).sum(axis=1)
    return frame, 2 * (frame["a"] + frame["b"]) + steps + 0.05 * rng.standard_normal(n)


@pytest.fixture(scope="module")
def default():
    with config_context(enable_metadata_routing=True, transform_output="pandas"):
        return SufficientRegressor(n_folds=2).fit(*rough(300, 0))


def test_the_default_goes_beyond_its_reduction_and_only_through_reduce(default):
    frame, y = rough(500, 1)
    reduced, d = default.reduce(frame), default.reduction_.n_components_
    assert np.std(default.predict(frame) - y) < 0.6  # the steps alone have 0.87
    assert reduced.index.equals(frame.index)
    np.testing.assert_allclose(reduced.iloc[:, :d], default.reduction_.transform(frame), atol=1e-12)
    np.testing.assert_allclose(default.link_at(reduced).estimate, default.predict(frame))
    np.testing.assert_allclose(
        np.corrcoef(default.reduce(rough(300, 0)[0]).T), np.eye(6), atol=0.02
    )
    assert reduced.corrwith(frame["f"]).abs().argmax() == 5


def test_a_wild_cell_in_a_new_row_does_not_swamp_the_terms(default):
    frame = rough(200, 1)[0]
    link = replace(default.link_, smooth_weight=0)
    wild = [link.predict(np.asarray(default.reduce(frame.assign(a=at)))) for at in (1e4, 1e6)]
    np.testing.assert_allclose(*wild, atol=1e-3)


def test_one_much_copied_row_does_not_decide_the_shares():
    rng = np.random.default_rng(0)
    y, weights = rng.standard_normal(100), np.append(500, np.ones(99))
    values = y + np.outer([1, 0.1], rng.standard_normal(100))
    values[:, 0] = y[0] + np.array([0, 2])
    X, rows = np.zeros((100, 1)), np.arange(100)
    data = Training(X, X, y, 0, weights, None, rows >= 0, None, None)
    assert blend(data, [Trial(rows, X, X[:, 0], values[:, :, None], [])])[0][1] > 0.9


def test_the_band_widens_along_every_component(default):
    far = np.vstack([np.zeros(6), 30 * np.eye(6)])
    effect = default.link_at(far)
    widths = (effect.upper - effect.lower) / effect.spread
    assert np.all(widths[1:] > 2 * widths[0])


@pytest.mark.parametrize("blur", [0, 0.01])
def test_intervals_hold_both_for_repeats_of_training_rows_and_for_other_rows(blur):
    rng = np.random.default_rng(0)
    X = rng.standard_normal((1300, 4))
    y = np.sin(3 * X[:, 0]) * X[:, 1] + np.cos(3 * X[:, 2]) + 0.3 * rng.standard_normal(1300)

    def measured(rows):
        errors = blur * rng.standard_normal((len(rows), 5))
        return X[rows] + errors[:, 1:], y[rows] + errors[:, 0]

    drawn = rng.integers(350, size=450)
    train = measured(drawn)
    model = SufficientRegressor().fit_link(None, SIR(1).fit(*train), *train, refit=True)
    for new, truth in (measured(np.unique(drawn)), measured(np.arange(350, 1300))):
        lower, upper = model.predict_interval(new, 0.8).T
        assert np.mean((lower <= truth) & (truth <= upper)) == pytest.approx(0.8, abs=0.06)


def test_threads_do_not_change_predictions(default):
    frame = rough(50, 1)[0]
    threaded = deepcopy(default).set_params(n_jobs=2)
    np.testing.assert_array_equal(threaded.predict(frame), default.predict(frame))
    with pytest.raises(ValueError, match="n_jobs"):
        SufficientRegressor(SIR(1), n_jobs=0).fit(*rough(30, 0))


def test_a_saved_default_gives_the_same_intervals(default, tmp_path):
    suffice.save(default, tmp_path / "model.suffice")
    frame, loaded = rough(20, 1)[0], suffice.load(tmp_path / "model.suffice")
    np.testing.assert_allclose(loaded.predict_interval(frame), default.predict_interval(frame))


def test_a_grid_search_reaches_the_dimension_and_it_is_kept_to():
    X = np.random.default_rng(0).standard_normal((120, 3))
    search = GridSearchCV(SufficientRegressor(n_folds=None), {"n_components": [1, 2]}, cv=2)
    best = search.fit(X, X[:, 0] * X[:, 1] + X[:, 0]).best_estimator_
    assert best.reduce(X).shape == (120, 2)


def test_a_wide_table_whose_classes_differ_in_spread():
    rng = np.random.default_rng(0)
    labels, X = np.arange(300) % 2, rng.standard_normal((300, 400))
    X[:, :30] *= np.where(labels, 0.3, 1)[:, None]
    reduction = SIR(1).fit(X[:80], labels[:80])
    model = SufficientClassifier(n_folds=3).fit_link(
        None, reduction, X[:80], labels[:80], refit=True
    )
    assert np.mean((model.predict_proba(X[80:])[:, 1] - labels[80:]) ** 2) < 0.05


RESPONSES = {
    "zeros": lambda u, rng: (rng.random(len(u)) < expit(u - 3.3)) * rng.lognormal(7, 1, len(u)),
    "counts": lambda u, rng: rng.poisson(np.exp(u)),
    "skewed": lambda u, rng: rng.lognormal(u, 0.7),
    "share": lambda u, rng: expit(2 * u + rng.standard_normal(len(u))),
    "capped": lambda u, rng: np.minimum(10 + u + 0.3 * rng.standard_normal(len(u)), 10.3),
}


@pytest.mark.parametrize("kind", RESPONSES)
def test_predictions_respect_y(kind):
    rng = np.random.default_rng(0)
    X = rng.standard_normal((9000, 3))
    y = RESPONSES[kind](X[:, 0], rng)
    model = SufficientRegressor(SIR(1)).fit(X[:2000], y[:2000])
    means, (lower, upper) = model.predict(X[2000:]), model.predict_interval(X[2000:]).T
    assert means.mean() == pytest.approx(y[:2000].mean(), rel=0.07)
    assert np.mean((lower <= y[2000:]) & (y[2000:] <= upper)) == pytest.approx(0.95, abs=0.02)
    assert min(means.min(), lower.min()) >= 0
    assert upper.max() <= {"share": 1, "capped": 10.3}.get(kind, np.inf)
    if kind in ("zeros", "counts"):
        assert not lower[X[2000:, 0] < 0].any()


def test_weights_move_the_mean_as_they_should():
    rng = np.random.default_rng(0)
    X, high = rng.standard_normal((600, 2)), np.arange(600) % 2
    model = SufficientRegressor(SIR(1)).fit(X, X[:, 0] + high, np.where(high, 0.9, 0.1))
    assert np.mean(model.predict(X) - X[:, 0]) == pytest.approx(0.9, abs=0.07)


def test_the_band_holds_the_true_mean_and_the_spread_is_the_noise():
    rng = np.random.default_rng(0)
    X = rng.standard_normal((800, 1))
    model = SufficientRegressor(SIR(1)).fit(X, np.sin(X[:, 0]) + 0.3 * rng.standard_normal(800))
    grid = np.linspace(-2, 2, 21)
    effect = model.link_at(model.reduce(grid[:, None]))
    assert np.mean((effect.lower < np.sin(grid)) & (np.sin(grid) < effect.upper)) > 0.8
    assert np.max(effect.upper - effect.lower) < 0.25
    np.testing.assert_allclose(effect.spread, 0.3, rtol=0.15)


def test_the_profile_scores_each_component_and_names_its_role():
    rng = np.random.default_rng(0)
    X = rng.standard_normal((700, 3)) * [3, 2, 1]
    y = X[:, 0] + 0.5 * np.exp(X[:, 1] / 3) * rng.standard_normal(700)
    profile = suffice.dimension_profile(PCA(3), X, y, n_folds=2)
    assert profile["role"].tolist() == ["", "mean", "spread", "none"]
    np.testing.assert_allclose(profile["score"], [0, 0.94, 0.94, 0.94], atol=0.025)
    assert n_leading(profile) == 1


def test_the_profile_holds_out_more_rows_where_a_few_would_decide_it():
    rng = np.random.default_rng(0)
    X = rng.standard_normal((2500, 2)) * [2, 1]
    noise = rng.standard_normal(2500) * np.where(rng.random(2500) < 0.02, 10, 0.3)
    profile = suffice.dimension_profile(PCA(1), X, X[:, 0] + noise)
    assert profile["std_error"][1] < 0.065
    assert profile["score"][1] == pytest.approx(1 - noise.var() / (4 + noise.var()), abs=0.06)


def test_the_profile_of_noise_is_flat_though_the_reduction_overfits():
    rng = np.random.default_rng(0)
    X, labels = rng.standard_normal((120, 50)), rng.choice(["up", "down"], 120)
    assert suffice.dimension_profile(SIR(1), X, labels)["score"].max() < 0.65


def test_an_exactly_linear_response_is_predicted_beyond_the_training_rows():
    X = np.random.default_rng(0).standard_normal((80, 3))
    model = SufficientRegressor(PCA(3), n_folds=2).fit(X, X[:, 0])
    np.testing.assert_allclose(model.predict(3 * X), 3 * X[:, 0], atol=1e-3)


def test_subjects_are_not_memorised():
    rng = np.random.default_rng(0)
    subject = rng.permutation(np.arange(200) // 5)
    X = rng.standard_normal((40, 3))[subject] + 0.2 * rng.standard_normal((200, 3))
    y = rng.standard_normal(40)[subject] + 0.1 * rng.standard_normal(200)
    model = SufficientRegressor(PCA(3), n_folds=3).fit(X, y, clusters=subject)
    assert model.held_out_score_ < 0.1
    assert np.median(np.ptp(model.predict_interval(X), axis=1)) > 3 * y.std()


def test_one_wild_cell_does_not_spoil_the_terms():
    (X, y), new = rough(200, 0), rough(500, 1)
    X.iloc[5, 0] = 1000
    reduction = SIR(1, robust=True).fit(X, y)
    model = SufficientRegressor(n_folds=2).fit_link(None, reduction, X, y, refit=True)
    assert model.score(*new) > 0.95
