import numpy as np
import pandas as pd
import pytest
from sklearn.decomposition import PCA
from sklearn.utils.estimator_checks import check_estimator

import suffice
from benchmarks.studies.wide_cases import brownian_curves, response_curves
from suffice import FunctionalReduction, InputError, SlicedInverseRegression

X, Y, INDEX, BETA = brownian_curves(np.random.default_rng(0), 600)
TRAIN, NEW = slice(200), slice(200, None)


def cosines(first, second):
    return np.cos(suffice.principal_angles(first, second))


@pytest.mark.filterwarnings("ignore")
def test_check_estimator():
    check_estimator(FunctionalReduction(SlicedInverseRegression(1)))


def test_an_outlier_is_named_as_a_curve_and_not_as_a_column():
    rows = X[TRAIN].copy()
    rows[7] += 30 * np.sin(np.arange(X.shape[1]))
    with pytest.warns(suffice.SufficeWarning, match="The curve in row 7"):
        fitted = FunctionalReduction(n_components=1, n_basis=5).fit(rows, Y[TRAIN])
    assert not any("column" in note for note in fitted.notes_)


@pytest.mark.parametrize(
    "method", [None, suffice.PrincipalSVM(1), suffice.PrincipalFittedComponents(1)], ids=str
)
def test_recovers_the_coefficient_curve(method):
    fitted = FunctionalReduction(method).fit(X[TRAIN], Y[TRAIN])
    assert np.corrcoef(fitted.transform(X[NEW])[:, 0], INDEX[NEW])[0, 1] > 0.99
    assert cosines(fitted.coefficient_curves_, BETA)[0] > 0.95
    assert fitted.transform(X[TRAIN]).std() == pytest.approx(1)
    assert f"{fitted.n_basis_} principal" in str(fitted.summary())


@pytest.mark.parametrize("n", [50, 200])
def test_a_given_basis_is_the_method_on_principal_components(n):
    roots = np.sqrt(np.r_[0.5, np.ones(98), 0.5])
    scores = PCA(6, svd_solver="full").fit(X[:n] * roots).transform(X * roots)
    expected = SlicedInverseRegression(1).fit(scores[:n], Y[:n]).transform(scores)
    fitted = FunctionalReduction(SlicedInverseRegression(1), n_basis=6).fit(X[:n], Y[:n])
    np.testing.assert_allclose(fitted.transform(X), expected, atol=1e-8)


def test_scores_are_integrals_on_an_uneven_grid_either_way():
    grid = np.linspace(0.1, 1, 120) ** 2
    rows, y, _, beta = brownian_curves(np.random.default_rng(1), 300, grid)
    fitted = FunctionalReduction(grid=grid).fit(rows, y)
    integrals = np.trapezoid((rows - fitted.mean_) * fitted.coefficient_curves_[0], grid)
    np.testing.assert_allclose(fitted.transform(rows)[:, 0], integrals, atol=1e-10)
    assert cosines(fitted.coefficient_curves_, beta)[0] > 0.95
    backwards = FunctionalReduction(grid=grid[::-1]).fit(rows[::-1, ::-1], y[::-1])
    np.testing.assert_allclose(
        backwards.transform(rows[:, ::-1]), fitted.transform(rows), atol=1e-8
    )


def test_classes():
    labels = np.array(["low", "mid", "top"])[np.digitize(INDEX, [-0.5, 0.5])]
    fitted = FunctionalReduction(SlicedInverseRegression(1)).fit(X[TRAIN], labels[TRAIN])
    assert abs(np.corrcoef(fitted.transform(X[NEW])[:, 0], INDEX[NEW])[0, 1]) > 0.98
    assert list(fitted.slice_labels_) == ["low", "mid", "top"]


@pytest.mark.parametrize("method", [None, suffice.PrincipalSVM(2)], ids=str)
def test_curves_as_the_response(method):
    rng = np.random.default_rng(2)
    rows = rng.standard_normal((200, 6)) * [1, 1, 100, 1, 1, 1]
    curves = response_curves(rng, rows[:, 0], rows[:, 2] / 100)
    fitted = FunctionalReduction(method, curves="response").fit(rows, curves)
    scores = fitted.transform(rows)
    np.testing.assert_allclose(scores.T @ scores / 200, np.eye(2), atol=1e-9)
    assert cosines(scores, (rows - rows.mean(0))[:, [0, 2]]).min() > 0.98
    assert fitted.response_curves_.shape == (2, 40)
    with pytest.warns(suffice.SufficeWarning, match="No dependence"):
        assert FunctionalReduction(curves="response").fit(rows[::-1], curves).dimension_ == 0


def test_curves_on_both_sides():
    indices = np.column_stack([INDEX, 1.7 * X.mean(axis=1)])
    curves = response_curves(np.random.default_rng(3), *indices[TRAIN].T)
    fitted = FunctionalReduction(SlicedInverseRegression(2)).fit(X[TRAIN], curves)
    scores = fitted.transform(X[NEW])
    assert cosines(scores - scores.mean(0), indices[NEW] - indices[NEW].mean(0)).min() > 0.97
    assert "Basis of y" in str(fitted.summary())


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"grid": np.arange(99)}, "100 finite numbers"),
        ({"grid": np.arange(100) % 50}, "rise or fall"),
        ({"n_basis": 101}, "span only 100"),
        ({"curves": "response"}, "one column for each grid point"),
        ({"estimator": PCA()}, "linear reduction"),
        ({"estimator": SlicedInverseRegression(3), "n_basis": 2}, "at most 2"),
    ],
)
def test_bad_parameters(parameters, message):
    with pytest.raises(InputError, match=message):
        FunctionalReduction(**parameters).fit(X, Y)


def test_saving(tmp_path):
    fitted = FunctionalReduction(SlicedInverseRegression(1), grid=np.arange(100.0)).fit(X, Y)
    suffice.save(fitted, tmp_path / "model")
    loaded = suffice.load(tmp_path / "model")
    np.testing.assert_array_equal(loaded.transform(X), fitted.transform(X))
    assert str(loaded.summary()) == str(fitted.summary())


def test_octane_from_spectra(shared):
    frame = pd.read_csv(shared / "data" / "gasoline.csv")
    octane = frame.pop("octane")
    fitted = FunctionalReduction().fit(frame[::2], octane[::2])
    assert np.corrcoef(fitted.transform(frame[1::2])[:, 0], octane[1::2])[0, 1] > 0.95


@pytest.mark.parametrize("curved_response", [False, True])
def test_weights_are_repeated_rows(curved_response):
    rng = np.random.default_rng(4)
    rows, counts = X[:80, ::10], rng.integers(0, 4, size=80)
    y = response_curves(rng, INDEX[:80], rows[:, 0]) if curved_response else Y[:80]
    weighted = FunctionalReduction().fit(rows, y, frequency_weight=counts)
    repeated = FunctionalReduction().fit(
        rows.repeat(counts, axis=0), y.repeat(counts, axis=0), clusters=False
    )
    np.testing.assert_allclose(weighted.transform(X[:, ::10]), repeated.transform(X[:, ::10]), 1e-6)
    np.testing.assert_allclose(weighted.validation_, repeated.validation_)
