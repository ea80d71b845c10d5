import json
import runpy
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
import sklearn
from sklearn.cross_decomposition import PLSRegression
from sklearn.decomposition import PCA
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.dummy import DummyRegressor
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.linear_model import LinearRegression, Ridge
from sklearn.metrics import balanced_accuracy_score, brier_score_loss
from sklearn.model_selection import KFold, cross_val_predict, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import suffice
from suffice.datasets import make_model
from suffice.workflow.compare_baselines import shrinkage_factors


@pytest.mark.parametrize(("n", "p"), [(150, 5), (30, 80)])
def test_baselines_score_as_in_scikit_learn(n, p):
    X, y = make_model("IV", n, p, random_state=0)
    table = suffice.compare(X, y, [], n_components=2, cv=KFold(3))
    for name, model in {
        "OLS": make_pipeline(StandardScaler(), LinearRegression()),
        "PCR": make_pipeline(StandardScaler(), PCA(2), LinearRegression()),
        "PLS": PLSRegression(2),
        "boosting": HistGradientBoostingRegressor(),
        "constant": DummyRegressor(),
    }.items():
        assert table.loc[name, "score"] == pytest.approx(cross_val_score(model, X, y, cv=3).mean())


def test_reductions_lead_on_a_curved_link():
    table = suffice.compare(*make_model("IV", 150, 5, random_state=0), ["dr", "kcca"], cv=3)
    assert set(table.index[:2]) == {"dr", "kcca"}


def test_the_reduction_never_sees_the_rows_it_is_scored_on():
    rng = np.random.default_rng(0)
    table = suffice.compare(rng.normal(size=(90, 40)), rng.normal(size=90), "sir", n_components=1)
    assert (table["score"] < 0.05).all()


def test_classes_with_a_rare_category_and_a_method_that_refuses():
    X, y = make_model("I", 120, 3, random_state=0)
    frame = pd.DataFrame(X).add_prefix("v").assign(site=["rare"] + ["a", "b"] * 59 + [None])
    methods = {"one": "sir", "two": suffice.SlicedInverseRegression(2)}
    with pytest.warns(suffice.SufficeWarning, match="two was not scored.*at most 1"):
        table = suffice.compare(frame, np.where(y > 0, "up", "down"), methods)
    assert table.attrs["metric"] == "accuracy"
    assert np.isnan(table.loc["two", "score"])
    assert (table.loc[["one", "OLS", "PCR", "ridge", "PLS", "LDA"], "score"] > 0.8).all()


def test_a_rare_class_shows_in_the_brier_score_and_balanced_accuracy():
    X, y = make_model("I", 300, 3, random_state=0)
    y = np.where(y > np.quantile(y, 0.96), "ill", "well")
    table = suffice.compare(X, y, "sir", cv=KFold(3))
    chances = cross_val_predict(
        LinearDiscriminantAnalysis(), X, y, cv=KFold(3), method="predict_proba"
    )
    ill = chances[:, 0]
    assert table.loc["LDA", "brier"] == pytest.approx(2 * brier_score_loss(y == "ill", ill))
    balanced = table["balanced_accuracy"]
    assert balanced["LDA"] == pytest.approx(balanced_accuracy_score(y == "ill", ill > 0.5))
    assert (table.loc["constant", "score"], balanced["constant"]) == pytest.approx((0.96, 0.5))
    assert table["brier"].is_monotonic_increasing


@pytest.mark.parametrize("classes", [False, True])
def test_neither_row_order_nor_global_settings_matter(classes):
    X, y = make_model("I", 90, 3, random_state=0)
    frame, y = pd.DataFrame(X).add_prefix("v").assign(site=["a", "b", "c"] * 30), y.round()
    y, order = y > 0 if classes else y, np.random.default_rng(0).permutation(90)
    weights = 1 + np.arange(90) / 50
    first = suffice.compare(frame, y, "sir", cv=2, sample_weight=weights)
    with sklearn.config_context(transform_output="pandas", enable_metadata_routing=True):
        second = suffice.compare(
            frame.iloc[order], y[order], "sir", cv=2, sample_weight=weights[order]
        )
    pd.testing.assert_frame_equal(first.drop(columns="seconds"), second.drop(columns="seconds"))


def test_weights_act_as_repeated_rows():
    X, y = make_model("I", 60, 4, random_state=0)
    counts, late = np.arange(60) % 3, np.arange(60) >= 40
    tables = []
    for rows, weights in ((np.arange(60), counts), (np.arange(60).repeat(counts), None)):
        cv = [(np.flatnonzero(~late[rows]), np.flatnonzero(late[rows]))]
        table = suffice.compare(X[rows], y[rows], [], n_components=2, cv=cv, sample_weight=weights)
        tables.append(table.loc[["OLS", "PCR", "PLS", "constant"], "score"])
    np.testing.assert_allclose(*tables)


def test_zeros_and_ones_are_classes_unless_told_otherwise():
    X, y = make_model("I", 60, 3, random_state=0)
    for task, metric in (("auto", "accuracy"), ("regression", "R^2")):
        assert suffice.compare(X, 1 * (y > 0), [], cv=2, task=task).attrs["metric"] == metric


def test_copies_of_a_row_are_held_out_together():
    noise = np.tile(np.random.default_rng(0).standard_normal((100, 6)), (3, 1))
    assert suffice.compare(noise[:, 1:], noise[:, 0], [], cv=3)["score"].max() < 0.05


def test_shrinkage_factors_match_the_reference(reference):
    expected = json.loads((reference / "model_based" / "shrinkage.json").read_text())
    variances = np.diag(expected["Sigma"])
    draws = np.random.default_rng(0).standard_normal((50, 3))
    X = np.linalg.qr(draws - draws.mean(axis=0))[0] * np.sqrt(50 * variances)
    y = X @ (expected["sigma_xy"] / variances)
    pca, on_scores = make_pipeline(PCA(2), LinearRegression()).fit(X, y)
    slopes = {
        "ols": LinearRegression().fit(X, y).coef_,
        "pcr_M2": on_scores.coef_ @ pca.components_,
        "ridge_kappa1": Ridge(alpha=50).fit(X, y).coef_,
        **{f"pls_u{u}": PLSRegression(u, scale=False).fit(X, y).coef_ for u in (1, 2, 3)},
    }
    for name, slope in slopes.items():
        factors = np.divide(expected[name], expected["ols"])
        np.testing.assert_allclose(shrinkage_factors(X, y, slope), factors, atol=1e-9)


def test_the_gallery_shows_what_it_says(monkeypatch):
    plt.switch_backend("agg")
    monkeypatch.setattr(plt, "show", lambda: plt.close("all"))
    shown = runpy.run_path(Path(__file__).parents[2] / "examples" / "plot_principal_components.py")
    scores = shown["table"]["score"]
    assert scores["PCR"] < 0.05 < scores["OLS"] < scores["sir"]
    ols, pcr, ridge, pls = shown["factors"].to_numpy().T
    variances = np.linalg.eigvalsh(np.cov(shown["X"].T, bias=True))[::-1]
    np.testing.assert_allclose([ols, pcr], [np.ones(10), np.arange(10) < 4], atol=1e-8)
    np.testing.assert_allclose(ridge, variances / (variances + 0.5))
    assert pls.max() > 1


def test_categories_of_two_rows_are_not_taken_for_identifiers_in_a_fold():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"x": rng.normal(size=120), "state": (np.arange(120) // 2).astype(str)})
    table = suffice.compare(frame, frame["x"] + 0.1 * rng.normal(size=120), [])
    assert table["score"].max() > 0.9


def test_gaps_that_leave_one_class_are_named_as_the_cause():
    change = np.where(np.arange(40) % 2, np.linspace(0, 1, 40) ** 2, np.nan)
    frame = pd.DataFrame({"change": change, "year": np.tile([80, 90], 20)})
    with pytest.raises(suffice.InputError, match=r"one value of year left.*change.*--impute"):
        suffice.analyze(frame, "year")
