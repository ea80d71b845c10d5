import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

from benchmarks.studies.wide_cases import brownian_curves, response_curves
from suffice import FunctionalReduction, InputError, SlicedInverseRegression, plot

X, Y, INDEX, _ = brownian_curves(np.random.default_rng(0))


def drawn(function, fitted):
    return function(fitted, ax=Figure().subplots()).lines[0].get_xydata().T


def test_the_curve_drawn_integrates_to_the_scores():
    fitted = FunctionalReduction(grid=np.linspace(900, 1700, 100), n_basis=4).fit(X, Y)
    grid, beta = drawn(plot.coefficient_curves, fitted)
    integrals = np.trapezoid((X - X.mean(axis=0)) * beta, grid)
    np.testing.assert_allclose(integrals, fitted.transform(X)[:, 0], atol=1e-10)
    with pytest.raises(InputError, match="response is a curve"):
        plot.response_curves(fitted)


def test_weights_without_a_grid():
    fitted = SlicedInverseRegression(1).fit(X[:, ::10], Y)
    np.testing.assert_array_equal(drawn(plot.coefficient_curves, fitted)[1], fitted.components_[0])


@pytest.mark.parametrize("method", [SlicedInverseRegression(1), FunctionalReduction(n_basis=4)])
def test_wavelengths_as_names_are_the_axis(method):
    nm = np.arange(900, 1000, 10)
    fitted = method.fit(pd.DataFrame(X[:, ::10], columns=nm.astype(str)), Y)
    np.testing.assert_array_equal(drawn(plot.coefficient_curves, fitted)[0], nm)


def test_response_curves_are_slopes_on_the_score():
    curves = response_curves(np.random.default_rng(1), INDEX, INDEX)
    fitted = FunctionalReduction(SlicedInverseRegression(1), curves="response")
    scores = fitted.fit_transform(X[:, ::20], curves)[:, 0]
    slopes = np.polyfit(scores, curves, 1)[0]
    np.testing.assert_allclose(drawn(plot.response_curves, fitted)[1], slopes)
    with pytest.raises(InputError, match="not curves"):
        plot.coefficient_curves(fitted)
