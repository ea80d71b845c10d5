import joblib
import numpy as np
import pandas as pd
import pytest

import suffice
from benchmarks.studies import calibration
from suffice import PrincipalSVM, confidence_intervals
from suffice import SlicedInverseRegression as SIR
from suffice.datasets import make_model

X, y = make_model("II", 400, 4, random_state=0)


@pytest.mark.parametrize("design", ["independent", "clustered", "survey"])
def test_intervals_cover_the_true_direction(design):
    """With normal X and one index, SIR's direction is the true one, so the truth is exact."""
    truth, inside, near = np.array([3, -2, 1, 1, 1, 0]) / 4, [], []
    for seed in range(200):
        rng, options = np.random.default_rng(seed), {}
        data = rng.normal(size=(360, 7))
        if design == "clustered":
            options["clusters"] = np.arange(360) // 6
            data = 0.6 * data + 0.8 * rng.normal(size=(60, 7))[options["clusters"]]
        elif design == "survey":
            options["sample_weight"] = rng.integers(1, 30, 360) ** 2
        response = np.exp(data[:, :6] @ truth) + 0.5 * data[:, 6]
        table = confidence_intervals(SIR(1), data[:, :6], response, **options)
        inside.append((table["lower"] <= truth) & (truth <= table["upper"]))
        error = suffice.subspace_distance(table[["estimate"]].T, truth[None])
        near.append(error <= table.attrs["subspace_distance"])
    assert 0.93 <= np.mean(inside) <= 0.97
    assert 0.91 <= np.mean(near) <= 0.99


def test_intervals_cover_where_two_components_can_turn_into_each_other():
    truth = calibration.population(SIR(2), "normal", "III", 300_000)
    active = calibration.average(120, 1, calibration.covers, SIR(2), truth, "normal", "III", 500)[0]
    assert 0.92 <= active <= 0.98


@pytest.mark.parametrize("estimator", [SIR(1), suffice.PrincipalSVM(1), suffice.AutoReduction(1)])
def test_repeating_each_row_as_a_cluster_adds_no_precision(estimator):
    data = make_model("I", 150, 4, random_state=0)
    once = confidence_intervals(estimator, *data)["std_error"]
    repeated = [part.repeat(4, axis=0) for part in data]
    table = confidence_intervals(estimator, *repeated, clusters=np.arange(600) // 4)
    assert np.mean(table["std_error"] / once) == pytest.approx(1, abs=0.2)
    counted = confidence_intervals(estimator, *data, frequency_weight=np.full(150, 4))
    assert np.mean(counted["std_error"] / once) == pytest.approx(0.5, abs=0.1)


def test_a_sample_of_many_rows_keeps_their_clusters():
    many, response = make_model("I", 2000, 3, random_state=0)
    estimator = SIR(1, cuts=[-1, 0, 1])
    once = confidence_intervals(estimator, many, response)["std_error"]
    repeated = many.repeat(10, axis=0), response.repeat(10)
    table = confidence_intervals(estimator, *repeated, clusters=np.arange(20_000) // 10)
    np.testing.assert_allclose(table["std_error"], once, rtol=0.15)


def test_the_table_follows_the_components():
    frame = pd.DataFrame(X, columns=list("abcd"))
    fitted = PrincipalSVM().fit(frame, y)
    table = confidence_intervals(fitted, frame, y)
    assert list(table.index) == [(k, name) for k in (1, 2) for name in "abcd"]
    np.testing.assert_array_equal(table["estimate"], fitted.components_.ravel())
    assert (table["lower"] < table["estimate"]).all()
    assert (table["estimate"] < table["upper"]).all()
    pd.testing.assert_frame_equal(table, confidence_intervals(PrincipalSVM(), frame, y))


def test_a_fit_to_another_response_is_not_used():
    other = PrincipalSVM(1).fit(X, X[:, 3])
    expected = confidence_intervals(PrincipalSVM(1), X, y)
    pd.testing.assert_frame_equal(confidence_intervals(other, X, y), expected)


@pytest.mark.parametrize("method", ["asymptotic", "bootstrap"])
def test_intervals_follow_the_units(method):
    units = np.array([1e6, 1, 1e-6, 3])
    plain, scaled = (
        confidence_intervals(SIR(2), data, y, method=method, n_resamples=20)
        for data in (X, X * units + 5 * units)
    )
    np.testing.assert_allclose(scaled.mul(np.tile(units, 2), axis=0), plain, atol=1e-7)


def test_the_bootstrap_agrees_with_the_theory():
    data = make_model("II", 2000, 4, random_state=1)
    theory, resampled = (
        confidence_intervals(SIR(2), *data, method=method) for method in ("asymptotic", "bootstrap")
    )
    np.testing.assert_allclose(resampled["std_error"], theory["std_error"], rtol=0.2)
    assert resampled.attrs["subspace_angle"] == pytest.approx(theory.attrs["subspace_angle"], 0.15)


def test_whole_weights_are_repeated_rows():
    counts = np.random.default_rng(0).integers(1, 4, len(y))
    estimator = PrincipalSVM(2, cuts=[-1, 0, 1])
    weighted = confidence_intervals(estimator, X, y, sample_weight=counts)
    repeated = confidence_intervals(estimator, X.repeat(counts, axis=0), y.repeat(counts))
    np.testing.assert_allclose(weighted, repeated, atol=1e-6)


def test_constant_and_copied_columns_change_nothing_else():
    wider = np.column_stack([X, np.full(len(y), 0.1), X[:, 3]])
    table, plain = (confidence_intervals(SIR(1), data, y).to_numpy() for data in (wider, X))
    np.testing.assert_allclose(table[:3], plain[:3], atol=1e-9)
    assert not table[4].any()


def test_a_sample_of_many_rows_does_not_miss_a_rare_column():
    many, response = make_model("I", 40_000, 3, random_state=0)
    many[:, 2] = np.arange(40_000) % 1000 == 7
    errors = confidence_intervals(SIR(1), many, response)["std_error"].to_numpy()
    # A weight's error is the noise over the column's spread, and x0's is mostly the scaling.
    noise = np.sqrt(1 / SIR(1).fit(many, response).eigenvalues_[0] - 1)
    assert errors[2] == pytest.approx(noise / np.sqrt(40), rel=0.35)


def test_the_result_is_the_same_for_any_workers():
    distributed = pytest.importorskip("distributed")
    options = {"method": "bootstrap", "n_resamples": 8}
    expected = confidence_intervals(SIR(2), X, y, **options)
    with joblib.parallel_config(backend="threading"):
        pd.testing.assert_frame_equal(
            confidence_intervals(SIR(2), X, y, n_jobs=3, **options), expected
        )
    with (
        distributed.Client(
            processes=False, n_workers=1, dashboard_address=None, protocol="inproc://"
        ),
        joblib.parallel_config(backend="dask"),
    ):
        pd.testing.assert_frame_equal(
            confidence_intervals(SIR(2), X, y, n_jobs=2, **options), expected
        )


def test_a_component_of_noise_has_no_intervals():
    with pytest.warns(suffice.SufficeWarning, match="mostly noise"):
        table = confidence_intervals(SIR(3), *make_model("I", 300, 8, random_state=0))
    assert table.loc[1].notna().all(axis=None)
    assert table.loc[3, ["std_error", "lower", "upper"]].isna().all(axis=None)
    assert table.attrs["subspace_angle"] == 90


@pytest.mark.parametrize(
    ("estimator", "options", "message"),
    [
        (SIR(1), {"level": 95}, "level"),
        (SIR(1), {"level": 1}, "level"),
        (SIR(1), {"n_jobs": 0}, "n_jobs"),
        (SIR(1), {"method": "exact"}, "method"),
        (PrincipalSVM(1, q=1), {"method": "asymptotic"}, "bootstrap"),
        (PrincipalSVM(1), {"groups": y > 0}, "groups"),
        (suffice.SparseSlicedInverseRegression(1), {}, "stability_"),
        (suffice.FunctionalReduction(), {}, "curve"),
        (suffice.KernelSlicedInverseRegression(1), {}, "linear methods"),
        ("sir", {}, "reductions"),
    ],
)
def test_what_does_not_apply_is_refused(estimator, options, message):
    with pytest.raises(suffice.InputError, match=message):
        confidence_intervals(estimator, X[:80], y[:80], **options)


def test_summary_shows_dimension_uncertainty_and_variables():
    summary = SIR(1).fit(X, y).summary(X, y)
    assert summary.facts["Dimension"].endswith("finds 2")
    pd.testing.assert_frame_equal(
        summary.tables["Weights with 95% intervals"], confidence_intervals(SIR(1), X, y)
    )
    pd.testing.assert_frame_equal(
        summary.tables["Variable tests"], suffice.variable_tests(SIR(1), X, y)
    )
    assert not summary.notes
