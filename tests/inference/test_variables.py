import numpy as np
import pandas as pd
import pytest
from scipy.stats import norm

import suffice
from benchmarks.studies import calibration
from benchmarks.studies import calibration_cases as cases
from benchmarks.studies.calibration import simulate
from suffice import DirectionalRegression, backward_elimination, variable_tests
from suffice import SlicedInverseRegression as SIR
from suffice.datasets import make_model


@pytest.fixture(scope="module")
def table():
    rng = np.random.default_rng(3)
    frame = pd.DataFrame(rng.normal(size=(400, 3)), columns=["dose", "age", "mass"])
    frame["site"] = rng.choice(["north", "south", "east", "west"], 400)
    frame["batch"] = pd.Categorical(rng.choice([1, 2, 3], 400))
    return frame, frame["dose"] + (frame["site"] == "south") + 0.3 * rng.normal(size=400)


@pytest.mark.parametrize("test", ["auto", "wald", "score"])
def test_a_category_is_one_variable_however_it_is_coded(table, test):
    frame, y = table
    tests = variable_tests(SIR(1), frame, y, test=test)
    assert list(tests.index) == list(frame)
    assert list(tests.index[tests["p_value"] < 0.01]) == ["dose", "site"]

    dummies = pd.get_dummies(frame, dtype=float)
    dummies *= np.logspace(-5, 5, dummies.shape[1])
    terms = {name: list(dummies.filter(like=name)) for name in ("site", "batch")}
    pd.testing.assert_frame_equal(variable_tests(SIR(1), dummies, y, terms=terms, test=test), tests)
    pd.testing.assert_frame_equal(
        variable_tests(suffice.SufficientRegressor(SIR(1)), frame, y, test=test), tests
    )


def test_a_family_s_terms_count_as_their_variable(table):
    frame, y = table
    tests = variable_tests(
        suffice.ExponentialFamilyReduction(1), frame[["dose", "age", "site"]], y, test="score"
    )
    assert list(tests.index) == ["dose", "age", "site"]
    assert list(tests.index[tests["p_value"] < 0.01]) == ["dose", "site"]


def test_the_level_holds_where_a_method_s_assumptions_fail():
    studies = [
        (DirectionalRegression(4), cases.heavy_tails),
        (SIR(1), cases.curved_relatives),
        (SIR(1), cases.rare_events),
        (SIR(1), cases.separated),
        (SIR(1), cases.many_categories),
        (SIR(1), cases.clustered_noise),
        (SIR(1), cases.serial_noise),
        (SIR(1), cases.survey),
    ]
    sizes = [calibration.average(12, 1, calibration.tested, *study)["size"] for study in studies]
    assert 0.03 <= np.mean(sizes) <= 0.08
    assert max(sizes) <= 0.13  # three standard errors of one study above 0.05


@pytest.mark.parametrize("draw", [cases.linear, cases.mixed_within])
def test_evidence_is_near_that_of_the_true_model(draw):
    sm = pytest.importorskip("statsmodels.api")
    found, expected = [], []
    for seed in range(6):
        case = draw(np.random.default_rng(seed))
        X, groups, weak = sm.add_constant(case.X), case.design.get("clusters"), list(case.weak)
        model = sm.OLS(case.y, X) if groups is None else sm.MixedLM(case.y, X, groups)
        expected += list(model.fit().pvalues[1:][weak])
        found += list(variable_tests(SIR(1), case.X, case.y, **case.design)["p_value"].iloc[weak])
    found, expected = norm.isf(np.array([found, expected]) / 2)
    assert np.corrcoef(found, expected)[0, 1] > 0.9
    assert 0.85 <= found.mean() / expected.mean() <= 1.05


@pytest.mark.filterwarnings("ignore::suffice.SufficeWarning")
@pytest.mark.parametrize("estimator", [SIR(), suffice.KernelSlicedInverseRegression(1)])
def test_squares_products_and_spreads_are_found_whatever_the_method_sees(estimator):
    X = np.random.default_rng(0).normal(size=(600, 7))
    y = X[:, 0] ** 2 + X[:, 1] * X[:, 2] + np.exp(X[:, 3] / 2) * X[:, 6] / 2
    p_values = variable_tests(estimator, X[:, :6], y)["p_value"]
    assert list(p_values < 0.005) == [True] * 4 + [False] * 2


def test_a_wide_table_is_tested_after_selection():
    case = cases.wide(np.random.default_rng(0))
    p_values = variable_tests(suffice.SparseSlicedInverseRegression(1), case.X, case.y)["p_value"]
    assert p_values[:3].max() < min(0.05 / 150, p_values[3:].min())
    assert 0.01 <= np.mean(p_values[3:] <= 0.05) <= 0.1


@pytest.mark.parametrize(
    ("estimator", "draw"), [(SIR(2), cases.censored), (suffice.AutoReduction(2), cases.adjusted)]
)
def test_censoring_gaps_and_adjusters_make_no_bystander_significant(estimator, draw):
    case = draw(np.random.default_rng(0))
    p_values = variable_tests(estimator, case.X, case.y, **case.design)["p_value"]
    assert list(p_values.index[p_values < 0.005]) == ["x0", "x1"]


def test_counts_weigh_as_evidence_and_sampling_weights_do_not():
    X, y = make_model("I", 200, 4, random_state=0)
    once, counted, weighted = (
        variable_tests(SIR(1), X, y + 3 * np.sin(1e4 * y), **design)["statistic"].iloc[:2]
        for design in ({}, {"frequency_weight": np.full(200, 2)}, {"sample_weight": [2] * 200})
    )
    np.testing.assert_allclose(weighted, once)
    np.testing.assert_allclose(counted / once, 2, rtol=0.3)


@pytest.mark.filterwarnings("ignore::suffice.SufficeWarning")
def test_real_tables_have_their_known_answers(shared):
    visits = pd.read_csv(shared / "data/studies/pbcseq.csv")
    X, y = visits[["trt", "age", "sex", "day"]], np.log(visits["bili"])
    p_values = variable_tests(SIR(1), X, y, clusters=visits["id"])["p_value"]
    assert p_values["day"] < 1e-6 < 0.05 < p_values["trt"]
    marked = pd.read_csv(shared / "files/perfect_marker.csv")
    p_values = variable_tests(SIR(1), marked.drop(columns="y"), marked["y"])["p_value"]
    assert list(p_values.index[p_values < 0.05]) == ["marker"]


def test_assumed_clusters_are_announced_even_for_a_fitted_model():
    case = cases.serial(np.random.default_rng(0))
    with pytest.warns(suffice.SufficeWarning, match="Neighbouring rows"):
        fitted = SIR().fit(case.X, case.y)
    for function in (variable_tests, suffice.confidence_intervals, suffice.dimension_tests):
        with pytest.warns(suffice.SufficeWarning, match="Neighbouring rows"):
            function(fitted, case.X, case.y)


@pytest.mark.parametrize(
    ("test", "count", "message"), [("score", 40, "independent"), ("auto", 4, "too few")]
)
def test_what_cannot_count_the_clusters_is_refused(test, count, message):
    X, y = make_model("I", 200, 3, random_state=0)
    with pytest.raises(suffice.InputError, match=message):
        variable_tests(SIR(1), X, y, test=test, clusters=np.arange(200) % count)


@pytest.mark.parametrize("width", [14, 30])
def test_columns_that_rival_the_specimens_are_not_significant(width):
    p_values = []
    for seed in range(4):
        rng, specimen = np.random.default_rng(seed), np.arange(24).repeat(3)
        X = rng.normal(size=(24, width))[specimen] + 0.05 * rng.normal(size=(72, width))
        y = rng.normal(size=24)[specimen]
        p_values += list(variable_tests(SIR(1), X, y, clusters=specimen)["p_value"])
    assert np.mean(np.array(p_values) <= 0.05) <= 0.1


def test_a_category_of_one_row_is_not_significant():
    p_values = []
    for seed in range(40):
        X, y = make_model("I", 200, 4, random_state=seed)
        X[:, 3] = np.arange(200) == 0
        p_values.append(variable_tests(SIR(1), X, y)["p_value"].iloc[3])
    assert np.mean(np.array(p_values) <= 0.05) <= 0.125


def test_a_variable_that_is_the_whole_score_is_significant():
    rng = np.random.default_rng(0)
    treated = 1.0 * (rng.random((100, 1)) < 0.5)
    tests = variable_tests(SIR(1), treated, treated[:, 0] + rng.normal(size=100))
    assert tests.loc["x0", "p_value"] < 0.001


def test_a_copied_column_adds_nothing():
    X, y = make_model("I", 200, 3, random_state=0)
    tests = variable_tests(SIR(1), np.column_stack([X, 2 * X[:, 0]]), y)
    assert tests.loc[["x0", "x3"], "p_value"].tolist() == [1, 1]
    assert tests.loc["x1", "p_value"] < 1e-10


def test_elimination_keeps_what_matters(table):
    frame, y = table
    result = backward_elimination(SIR(), frame.assign(again=frame["dose"]), y)
    assert result.selected in (["dose", "site"], ["site", "again"])
    assert len(result.steps) == 4
    assert backward_elimination(
        suffice.PrincipalSVM(2), *make_model("III", 400, 6, random_state=0)
    ).selected == ["x0", "x1"]


@pytest.mark.filterwarnings("ignore::suffice.SufficeWarning")
def test_elimination_keeps_nothing_of_noise():
    result = backward_elimination(SIR(), *simulate("normal", "noise", 200, 0, p=4))
    assert result.selected == []
    assert result.tests.empty


@pytest.mark.parametrize("terms", [{"a": ["x9"]}, {"a": "x0"}, {"a": []}, {"x0": [1, 2]}])
def test_bad_terms_are_refused(terms):
    with pytest.raises(suffice.InputError, match="term"):
        variable_tests(SIR(1), *make_model("I", 100, 3, random_state=0), terms=terms)


def test_separated_classes_do_not_make_a_bystander_significant():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(120, 3)), np.arange(120) % 2 == 0
    X[:, 0] += 8 * y
    X[:, 1] += X[:, 0] / 4
    tests = variable_tests(suffice.GaussianProcessReduction(1), X, y)
    assert list(tests["p_value"] < 0.01) == [True, False, False]


@pytest.mark.parametrize("seed", range(3))
def test_variables_of_a_few_sites_determine_one_another_unless_the_sites_are_clusters(seed):
    rng = np.random.default_rng(seed)
    site = rng.integers(30, size=400)
    X = np.hstack([rng.standard_normal((30, 5))[site], rng.lognormal(0, 1.5, (400, 2))])
    y = X[:, 0] + np.log(X[:, 5]) + 0.3 * rng.standard_normal(400)
    by_rows, by_sites = (variable_tests(SIR(1), X, y, clusters=own) for own in (False, site))
    assert by_rows["test"].tolist() == ["redundant"] * 5 + ["residual"] * 2
    assert np.flatnonzero(by_sites["p_value"] < 1e-4).tolist() == [0, 5]


@pytest.mark.parametrize("seed", range(3))
def test_an_extreme_y_in_a_category_of_one_row_does_not_make_it_significant(seed):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame({"x": rng.normal(size=300), "state": rng.integers(20, size=300)})
    y = rng.lognormal(size=300)
    frame.loc[0, "state"], y[0] = 99, 60
    assert variable_tests(SIR(1), frame.astype({"state": str}), y)["p_value"].min() > 0.005


def test_a_weak_effect_on_the_hazard_has_nearly_the_statistic_of_cox():
    from statsmodels.duration.hazard_regression import PHReg

    ours, cox = [], []
    for seed in range(10):
        rng = np.random.default_rng(seed)
        X = rng.normal(size=(400, 4))
        time, end = rng.exponential(np.exp(-X[:, 0] - 0.3 * X[:, 1])), rng.exponential(2.5, 400)
        y = np.rec.fromarrays([time < end, np.minimum(time, end)], names="event,time")
        ours.append(variable_tests(SIR(1), X, y)["statistic"].iloc[1])
        cox.append(PHReg(y["time"], X, y["event"]).fit().tvalues[1] ** 2)
    assert 0.8 < np.sum(ours) / np.sum(cox) < 1.2
