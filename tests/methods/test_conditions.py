import numpy as np
import pytest

import suffice
from benchmarks.studies.calibration import notices, simulate


@pytest.mark.parametrize(
    ("law", "expected"), [("normal", [0, 0]), ("t5", [0, 1]), ("skewed", [1, 1])]
)
def test_summary_names_the_conditions_that_are_broken(law, expected):
    estimator = suffice.SlicedAverageVarianceEstimation(1)
    found = [notices(estimator, law, "square", seed) for seed in range(30)]
    np.testing.assert_allclose(np.mean(found, axis=0), expected, atol=0.07)


def test_a_method_is_judged_only_on_what_it_needs():
    assert not suffice.PrincipalSVM(1).fit(*simulate("t5", "I", 5000, 0)).summary().notes
    summary = suffice.PrincipalSVM(1).fit(*simulate("skewed", "I", 5000, 0)).summary()
    assert "MinimumAverageVariance" in str(summary)


def test_a_curved_relation_among_symmetric_predictors_is_seen():
    X, y = simulate("normal", "I", 400, 0, p=5)
    X[:, 4] += np.abs(X[:, 0] + X[:, 1])
    assert suffice.SlicedInverseRegression(1).fit(X, y).conditions_["linearity"] < 1e-6


def test_normal_classes_meet_the_conditions_though_their_mixture_is_skewed():
    X, _ = simulate("normal", "noise", 2000, 0, p=5)
    y = np.arange(2000) % 8 == 0
    X[y, 0] += 5
    assert not suffice.DirectionalRegression(1).fit(X, y).summary().notes
