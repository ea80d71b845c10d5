import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.utils import estimator_checks

from suffice.datasets import make_model
from tests.contract.estimators import every

pytestmark = pytest.mark.filterwarnings("ignore")


@every()
def test_check_estimator(cls):
    estimator_checks.check_estimator(cls())


@every()
def test_names_and_output_containers(cls):
    for check in (
        estimator_checks.check_dataframe_column_names_consistency,
        estimator_checks.check_transformer_get_feature_names_out_pandas,
        estimator_checks.check_get_feature_names_out_error,
        estimator_checks.check_set_output_transform_pandas,
    ):
        check(cls.__name__, cls(1))


@every()
def test_frames_give_the_scores_of_arrays(cls):
    X, y = make_model("IV", 120, 4, random_state=0)
    expected = cls(1).fit(X, y).transform(X)
    for library in (pd, pl):
        frame = library.DataFrame(dict(zip("abcd", X.T, strict=True)))
        fitted = pickle.loads(pickle.dumps(cls(1).fit(frame, library.Series(y))))
        np.testing.assert_allclose(fitted.transform(frame), expected, atol=1e-4)
        assert list(fitted.feature_names_in_) == list("abcd")


@every()
def test_grid_search_over_a_pipeline(cls):
    X, y = make_model("IV", 120, 4, random_state=0)
    grid = {f"{cls.__name__.lower()}__n_components": [1, 2]}
    pipeline = make_pipeline(cls(), LinearRegression())
    search = GridSearchCV(pipeline, grid, cv=2, error_score="raise").fit(X, y)
    assert np.isfinite(search.predict(X)).all()
