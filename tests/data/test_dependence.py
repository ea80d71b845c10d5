import itertools

import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter
from sklearn import datasets

import suffice
from suffice import InputError
from suffice.data.study import read_study


def found(X, y, **design):
    study = read_study(X, y, **design)
    return study.assumed and study.assumed.kind


def visits(rng, subjects=40, each=10):
    table = rng.standard_normal((subjects, 7)).repeat(each, axis=0)
    table += rng.standard_normal(table.shape)
    return table[:, 1:], table[:, 0]


@pytest.mark.parametrize("seed", range(5))
def test_repeated_measures_and_series_are_runs(seed):
    rng = np.random.default_rng(seed)
    series = lfilter([1], [1, -0.8], rng.standard_normal((400, 7)), axis=0)
    for X, y in (visits(rng), visits(rng, 100, 4), (series[:, 1:], series[:, 0])):
        assert found(X, y) == "dependent-rows"
        assert found(X, y, clusters=False) is None


def test_a_dozen_subjects_are_found_and_mostly_kept_whole():
    studies = [read_study(*visits(np.random.default_rng(seed), 12)) for seed in range(40)]
    runs = [study.clusters for study in studies if study.assumed]
    assert len(runs) >= 30
    starts = np.concatenate([np.flatnonzero(np.diff(own)) + 1 for own in runs])
    assert np.mean(starts % 10 == 0) > 0.6


@pytest.mark.filterwarnings("ignore::suffice.SufficeWarning")
@pytest.mark.parametrize(
    "estimator", [suffice.DirectionalRegression(), suffice.PrincipalHessianDirections()]
)
def test_second_moments_of_a_series_show_no_direction(estimator):
    noise = lfilter([1], [1, -0.9], np.random.default_rng(0).standard_normal((12, 400, 9)), axis=1)
    assert sum(estimator.fit(table[:, 1:], table[:, 0]).dimension_ > 0 for table in noise) <= 1


@pytest.mark.parametrize("seed", range(5))
def test_a_sorted_file_is_independent(seed):
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((400, 5)) @ (np.eye(5) + 0.3)
    y = X[:, 0] + X[:, 1] ** 2 + 0.3 * rng.standard_normal(400)
    hidden = X[:, 2].round()
    for keys in ([np.arange(400)], [y], [X[:, 1]], [X[:, 1], X[:, 0].round()], [y > 1], [hidden]):
        order = np.lexsort(keys)
        assert found(X[order], y[order]) is None
        assert found(X[order], np.where(y > 1, "high", "low")[order]) is None


@pytest.mark.parametrize("seed", range(3))
def test_a_file_sorted_by_y_and_then_by_columns_is_independent(seed):
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((1500, 8))
    X[:, :3] = X[:, :3].round()
    counts, site = rng.poisson(np.exp(X[:, 3] - 1.5)), rng.integers(5, size=1500)
    order = np.lexsort([*X.T[:3], counts == 0])
    assert found(X[order], counts[order]) is None
    y = X[:, 3] + X[:, 4] + rng.standard_normal(1500)
    order = np.lexsort([y, site])
    assert found(X[order], y[order]) is None


def test_a_table_of_counts_written_out_row_by_row_is_independent():
    cells = np.array(list(itertools.product(range(4), range(2), range(2), range(2))))
    table = cells.repeat(np.random.default_rng(0).integers(5, 150, len(cells)), axis=0)
    frame = pd.DataFrame(table[:, :3]).astype(str).add_prefix("x")
    assert found(frame, table[:, 3]) is None


def test_a_treatment_given_to_a_few_subjects_is_not_taken_for_a_sort_key():
    rng = np.random.default_rng(0)
    treated = np.array([0, 1, 1, 0, 0, 1, 0, 0, 1, 1, 1, 0]).repeat(20)
    X = np.column_stack([treated, np.tile(np.arange(20), 12)])
    assert found(X, rng.standard_normal(12).repeat(20) + rng.standard_normal(240)) is not None


def test_runs_are_found_when_one_class_fills_the_first_rows():
    X = visits(np.random.default_rng(0), 1000)[0]
    assert found(X, np.where(np.arange(len(X)) < 5000, "a", "b")) == "dependent-rows"


def test_runs_are_found_in_any_of_a_few_responses():
    rng = np.random.default_rng(0)
    X, y = visits(rng)
    assert found(X, np.column_stack([rng.standard_normal(400), y])) == "dependent-rows"


def test_uneven_copies_of_dependent_rows_count_by_their_squares():
    X, y = visits(np.random.default_rng(0))
    counts = np.where(np.arange(400) % 10, 1, 10)
    plain, copied = read_study(X, y), read_study(X.repeat(counts, axis=0), y.repeat(counts))
    assert copied.design_effect / plain.design_effect == pytest.approx(4360 / 760)


def sorted_classes(rng, effect, subjects=72, each=6, classes=6):
    """Several rows a subject, with one class after another."""
    codes = np.arange(subjects) * classes // subjects
    centres = rng.standard_normal((subjects, 6)) + effect * rng.standard_normal((classes, 6))[codes]
    X = centres.repeat(each, axis=0) + rng.standard_normal((subjects * each, 6))
    return X, codes.repeat(each).astype(str)


@pytest.mark.filterwarnings("ignore::suffice.SufficeWarning")
@pytest.mark.parametrize("seed", range(2))
def test_subjects_sorted_by_class_keep_their_signal_and_gain_none(seed):
    for effect in (0, 1.5):
        X, y = sorted_classes(np.random.default_rng(seed), effect)
        assert found(X, y) == "dependent-rows"
        dimension = suffice.AutoReduction().fit(X, y).dimension_
        assert dimension >= 2 if effect else dimension == 0


@pytest.mark.filterwarnings("ignore::suffice.SufficeWarning")
def test_cases_before_controls_leave_a_variable_test_its_power():
    X, y = sorted_classes(np.random.default_rng(0), 0, 200, 5, 2)
    X[:, 0] += 0.8 * (y == "1")
    p_values = suffice.variable_tests(suffice.SlicedInverseRegression(1), X, y)["p_value"]
    assert p_values.iloc[0] < 0.005 < p_values.iloc[1:].min()


@pytest.mark.parametrize(("levels", "factors"), [(2, 7), (3, 5), (4, 3), (10, 3)])
def test_a_factorial_design_in_standard_order_is_independent(levels, factors):
    cells = np.array(list(itertools.product(range(levels), repeat=factors)), float)
    for X in (cells, np.tile(cells, (3, 1)), cells.repeat(3, axis=0)):
        noise = 0.1 * np.random.default_rng(0).standard_normal(len(X))
        assert found(X, X[:, 0] * X[:, 1] + noise) is None


@pytest.mark.parametrize(("jitter", "kind"), [(0, "copied-rows"), (0.02, "near-copies")])
@pytest.mark.parametrize("p", [6, 40])
def test_shuffled_replicates_are_grouped_exactly(jitter, kind, p):
    rng = np.random.default_rng(0)
    specimen = rng.permutation(300) // 3
    table = rng.standard_normal((100, p + 1))[specimen] + jitter * rng.standard_normal((300, p + 1))
    study = read_study(table[:, 1:], table[:, 0])
    assert study.assumed.kind == kind
    assert (pd.factorize(study.clusters)[0] == pd.factorize(specimen)[0]).all()


def test_near_copies_do_not_depend_on_the_order_of_rows():
    rng = np.random.default_rng(0)
    specimen, order = rng.permutation(900) // 3, rng.permutation(900)
    jitter = 0.3 * rng.random((300, 1))[specimen] * rng.standard_normal((900, 7))
    table = rng.standard_t(3, (300, 7))[specimen] + jitter
    first = read_study(table[:, 1:], table[:, 0]).clusters[order]
    second = read_study(table[order, 1:], table[order, 0]).clusters
    assert (pd.factorize(first)[0] == pd.factorize(second)[0]).all()


def test_rows_of_few_values_coincide_by_chance():
    rng = np.random.default_rng(0)
    y = rng.integers(2, size=300)
    assert found(1.0 * (rng.random((300, 12)) < 0.05 + 0.9 * y[:, None]), y) is None
    related = rng.standard_normal((600, 1)) + 0.1 * rng.standard_normal((600, 3))
    assert found(related.round(1), rng.integers(2, size=600)) is None


@pytest.mark.parametrize("name", ["iris", "wine", "breast_cancer", "diabetes"])
def test_the_bundled_tables_are_independent(name):
    assert found(*getattr(datasets, f"load_{name}")(return_X_y=True)) is None


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("n", [30, 100, 600])
def test_rows_along_a_curve_or_on_the_axes_are_close_by_chance(seed, n):
    rng = np.random.default_rng(seed)
    t = rng.random((n, 1))
    sparse = rng.lognormal(size=(n, 3)) * (rng.random((n, 3)) < 0.3)
    line = rng.standard_normal((n, 1)) + 0.01 * rng.standard_normal((n, 8))
    for X in (t ** np.arange(1, 5), line, line.round(2), sparse):
        assert found(X, X[:, 0] + rng.standard_normal(n)) is None


def test_replicates_along_a_curve_are_still_found():
    rng = np.random.default_rng(0)
    spectra = rng.standard_normal((60, 1)) + 0.05 * rng.standard_normal((60, 20))
    specimen = rng.permutation(180) // 3
    X = spectra[specimen] + 0.002 * rng.standard_normal((180, 20))
    assert found(X, rng.standard_normal(60)[specimen]) == "near-copies"


@pytest.mark.parametrize("n", [30, 100])
def test_tight_classes_are_not_replicates(n):
    X, y = datasets.make_blobs(n, 8, centers=10, cluster_std=0.3, random_state=0)
    assert found(X, y) is None
    assert found(X, y.astype(str)) is None
    assert found(X, np.sqrt(y)) == "near-copies"


@pytest.mark.parametrize("keyword", ["adjust", "groups"])
def test_runs_that_a_given_variable_explains_are_allowed_for_already(keyword):
    rng = np.random.default_rng(0)
    site = np.arange(400) // 20
    table = 2 * rng.standard_normal((20, 5))[site] + rng.standard_normal((400, 5))
    X, y = table[:, 1:], table[:, 0]
    assert found(X, y) == "dependent-rows"
    assert found(X, y, **{keyword: site.astype(str)}) is None


@pytest.mark.parametrize("keyword", ["sample_weight", "clusters", "adjust", "groups"])
def test_a_column_s_name_in_place_of_its_values_is_refused(keyword):
    with pytest.raises(InputError, match=f"{keyword} must hold one entry for each row, not 'a'"):
        read_study(np.eye(4), np.arange(4), **{keyword: "a"})


def test_labels_may_be_a_frame_of_one_column():
    labels = pd.DataFrame({"site": list("bbaa")})
    study = read_study(np.eye(4), np.arange(4), clusters=labels, groups=labels)
    assert study.clusters.tolist() == study.groups.tolist() == [1, 1, 0, 0]
    with pytest.raises(InputError, match="groups must be one label for each row"):
        read_study(np.eye(4), np.arange(4), groups=labels.assign(more=1))
    with pytest.raises(InputError, match=r"adjust is missing \(NaN\) in row 2"):
        read_study(np.eye(4), np.arange(4), adjust=[1, 2, np.nan, 4])


def test_labels_may_be_tuples():
    study = read_study(
        np.eye(4), np.arange(4), clusters=list(zip("aabb", [1, 2, 1, 1], strict=True))
    )
    assert study.clusters.tolist() == [0, 1, 2, 2]


def test_batches_after_a_fit_to_dependent_rows_say_that_they_count_rows():
    X, y = visits(np.random.default_rng(0))
    with pytest.warns(suffice.SufficeWarning):
        fitted = suffice.SlicedInverseRegression().fit(X, y)
    with pytest.warns(suffice.SufficeWarning, match="will count every row"):
        fitted.partial_fit(X, y)


def test_batches_of_a_series_are_counted_in_runs():
    table = lfilter([1], [1, -0.9], np.random.default_rng(0).standard_normal((1200, 9)), axis=0)
    X, y = table[:, 1:], np.digitize(table[:, 0], [-1, 0, 1])
    searched, told = suffice.SlicedInverseRegression(), suffice.SlicedInverseRegression()
    for rows in np.split(np.arange(1200), 4):
        searched.partial_fit(X[rows], y[rows])
        told.partial_fit(X[rows], y[rows], clusters=False)
    with pytest.warns(suffice.SufficeWarning) as caught:
        assert searched.dimension_ == 0 < told.dimension_
    assert any("Neighbouring rows" in str(warning.message) for warning in caught)


def test_a_method_that_cannot_count_a_stream_s_runs_says_so():
    X, y = visits(np.random.default_rng(0))
    with pytest.warns(suffice.SufficeWarning, match="will count every row"):
        suffice.PrincipalFittedComponents().partial_fit(X, y + X[:, 0] > 0).transform(X)


def test_phd_warns_of_heavy_tails_where_it_cannot_allow_for_them():
    rng = np.random.default_rng(0)
    X = rng.standard_normal((1000, 8)) / np.sqrt(rng.chisquare(5, (1000, 1)))
    y = X[:, 0] ** 2 + 0.1 * rng.standard_normal(1000)
    with pytest.warns(suffice.SufficeWarning, match="too many directions"):
        suffice.PrincipalHessianDirections().fit(X, y, clusters=np.arange(1000) // 5)
    with pytest.warns(suffice.SufficeWarning, match="too many directions"):
        suffice.PrincipalHessianDirections().partial_fit(X, y).transform(X)


def test_a_kernel_is_not_tuned_to_recall_its_clusters():
    rng, subject = np.random.default_rng(0), np.arange(150) // 5
    table = rng.standard_normal((30, 5))[subject] + 0.2 * rng.standard_normal((150, 5))
    X, y = table[:, 1:], table[:, 0] + table[:, 1]
    kernel = suffice.KernelSlicedInverseRegression(1, gamma="isotropic")
    by_rows, by_clusters = (
        np.corrcoef(kernel.fit(X, y, clusters=labels).transform(X)[:, 0], X[:, 0])[0, 1] ** 2
        for labels in (False, subject)
    )
    assert by_clusters > by_rows + 0.1


@pytest.mark.filterwarnings("ignore::suffice.SufficeWarning")
@pytest.mark.parametrize("estimator", [suffice.SlicedInverseRegression(), suffice.PrincipalSVM()])
def test_more_columns_than_specimens_give_no_false_claim(estimator):
    rng = np.random.default_rng(0)
    table = rng.standard_normal((20, 26)).repeat(3, axis=0) + 0.05 * rng.standard_normal((60, 26))
    X, y = table[:, 1:], table[:, 0]
    assert estimator.fit(X, y).dimension_ == 0 == int(suffice.select_dimension(estimator, X, y))
    for function in (suffice.dimension_tests, suffice.confidence_intervals):
        with pytest.raises(InputError, match="clusters for"):
            function(estimator, X, y)
