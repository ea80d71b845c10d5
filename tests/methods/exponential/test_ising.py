import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.special import softmax
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from statsmodels.discrete.discrete_model import Logit

import suffice
from suffice import ExponentialFamilyReduction, InputError, SufficeWarning, principal_angles
from suffice.families import Ising

pytestmark = pytest.mark.filterwarnings("error")

NAMES = list("abcdefgh")
PAIRS = [("a", "b"), ("c", "d"), ("e", "f"), ("g", "h")]


def paired(seed=0, n=1200, strength=1.0):
    """Four dependent pairs of columns. Only the first pair's interaction moves with y."""
    rng = np.random.default_rng(seed)
    y = rng.integers(3, size=n)
    states, columns = np.array([[0, 0], [0, 1], [1, 0], [1, 1]]), []
    for pair in range(4):
        both = 1.5 + (pair == 0) * strength * (y - 1.0)
        chances = softmax(np.column_stack([0 * y, 0 * y - 0.7, 0 * y - 0.7, both - 1.4]), axis=1)
        columns.append(states[rng.multinomial(1, chances).argmax(axis=1)])
    return pd.DataFrame(np.hstack(columns), columns=NAMES), y


def fit(family, *data, n_components=1):
    return ExponentialFamilyReduction(n_components, family=family, n_init=2).fit(*data)


def test_a_given_graph_names_its_terms_and_finds_the_interaction():
    fitted = fit(Ising(PAIRS), *paired(), n_components="auto")
    assert (fitted.dimension_, fitted.likelihood_) == (1, "exact")
    assert fitted.terms_ == [*NAMES, "a:b", "c:d", "e:f", "g:h"]
    assert fitted.summary().facts["Component 1"].split()[1] == "a:b"
    assert list(zip(fitted.graph_["first"], fitted.graph_["second"], strict=True)) == PAIRS
    assert_allclose(fitted.graph_["interaction"], 1.5, atol=0.35)
    assert_allclose(fitted.graph_["variation"], [np.sqrt(2 / 3), 0, 0, 0], atol=0.3)
    by_position = fit(Ising([(7, 6), (0, 1), (2, 3), (4, 5), (1, 0)]), *paired())
    assert_allclose(by_position.components_, fitted.components_)


@pytest.mark.parametrize("likelihood", ["exact", "pseudo"])
def test_no_edges_is_independence(likelihood):
    X, y = paired()
    expected = fit("bernoulli", X, y)
    actual = fit(Ising([], likelihood=likelihood), X, y)
    assert_allclose(actual.transform(X), expected.transform(X), atol=1e-6)
    assert actual.log_likelihood_ == pytest.approx(expected.log_likelihood_)


def test_pseudo_likelihood_is_a_stacked_logistic_regression():
    X, y = paired(1, 400)
    x, design = X.to_numpy()[:, :3], np.column_stack([np.ones(400), y - y.mean()])
    edges, stacked = [(0, 1), (0, 2), (1, 2)], []
    for node in range(3):
        pairs = [x[:, a + b - node] if node in (a, b) else 0 * y for a, b in edges]
        terms = np.column_stack([np.tile(np.eye(3)[node], (400, 1)), *pairs])
        stacked.append((terms[:, :, None] * design[:, None]).reshape(400, -1))
    peer = Logit(x.T.ravel(), np.vstack(stacked)).fit(disp=False)
    ours = ExponentialFamilyReduction(
        1, family=Ising(likelihood="pseudo"), basis="polynomial", degree=1
    ).fit(x, y)
    assert_allclose(ours.coefficients_, peer.params.reshape(6, 2), atol=1e-6)


def test_pseudo_likelihood_is_near_the_exact_one_and_its_tests_use_the_sandwich():
    X, y = paired(2)
    exact = fit("ising", X, y)
    pseudo = fit(Ising(likelihood="pseudo"), X, y, n_components="auto")
    assert (pseudo.dimension_, pseudo.likelihood_) == (1, "pseudo")
    sampling_error = principal_angles(exact.components_, np.array(exact.terms_) == "a:b")
    assert principal_angles(exact.components_, pseudo.components_) < sampling_error / 5
    statistics = [
        suffice.dimension_tests(own, X, y, test="wald")["statistic"] for own in (exact, pseudo)
    ]
    assert_allclose(*statistics, rtol=0.1)
    with pytest.raises(InputError, match="pseudo-likelihood"):
        suffice.dimension_tests(pseudo, X, y, test="likelihood-ratio")


def test_tests_do_not_choose_the_dimension_when_rows_are_few():
    X, y = paired(6, 150, strength=0)
    with pytest.warns(SufficeWarning):
        fitted = fit(Ising(likelihood="pseudo"), X, y, n_components="auto")
    assert (fitted.dimension_, fitted.selection_.method) == (0, "composite BIC")


def test_plain_dependence_is_not_denied_because_terms_are_many():
    fitted = fit("ising", *paired(2), n_components="auto")
    assert fitted.selection_.evidence["bic"].argmin() == 0
    assert (fitted.dimension_, fitted.selection_.method) == (1, "AIC")
    with pytest.warns(SufficeWarning, match="No dependence"):
        fit("ising", *paired(2, strength=0), n_components="auto")


def test_a_sparse_graph_is_cross_validated():
    X, y = paired(3)
    fitted = fit("ising-sparse", X, y, n_components="auto")
    edges = set(zip(fitted.graph_["first"], fitted.graph_["second"], strict=True))
    assert set(PAIRS) <= edges
    assert len(edges) <= 8
    assert fitted.dimension_ == 1
    assert fitted.terms_[abs(fitted.components_).argmax()] == "a:b"
    with pytest.raises(InputError, match="selected"):
        suffice.dimension_tests(fitted, X, y)


def test_a_sparse_graph_is_validated_on_whole_clusters():
    rng, unit = np.random.default_rng(0), np.arange(600) // 10
    X = rng.integers(2, size=(60, 6))[unit] ^ (rng.random((600, 6)) < 0.02)
    y = np.arange(600) % 2
    X[:, 0] = rng.random(600) < 0.2 + 0.6 * y
    sparse = ExponentialFamilyReduction(1, family="ising-sparse", n_init=2)
    assert len(sparse.fit(X, y, clusters=unit).graph_) <= 1
    assert len(sparse.fit(X, y, clusters=False).graph_) >= 5


def test_terms_that_enter_the_path_late_are_found():
    rng = np.random.default_rng(0)
    X, y = rng.integers(2, size=(1000, 4)), np.arange(1000) % 2
    X[:, 1] = np.where(rng.random(1000) < 0.7 * y, X[:, 0], X[:, 1])
    fitted = fit("ising-sparse", X, y)
    agreement = [{"x0": -1, "x1": -1, "x0:x1": 2}.get(term, 0) for term in fitted.terms_]
    assert principal_angles(fitted.components_, agreement) < 0.15


def test_a_sparse_graph_that_selects_nothing_gives_a_zero_component():
    X, y = paired(4, 300, strength=0)
    with pytest.warns(SufficeWarning, match="Only 0 terms"):
        fitted = fit(Ising("sparse", penalty=1), X, y)
    assert fitted.graph_.empty
    assert_allclose(fitted.transform(X), np.zeros((300, 1)))


def test_models_too_large_are_refused():
    X, y = np.random.default_rng(5).integers(2, size=(50, 100)), np.arange(50) % 2
    with pytest.raises(InputError, match="ising-sparse"):
        fit("ising", X, y)
    with pytest.raises(InputError, match="likelihood='pseudo'"):
        fit(Ising(likelihood="exact"), X[:, :30], y)


def test_zoo_is_classified_as_well_as_it_can_be(shared):
    data = pd.read_csv(shared / "data" / "zoo.csv", index_col="name").drop(columns="legs")
    X, y = data.drop(columns="type"), data["type"]
    with pytest.warns(SufficeWarning, match="separation"):
        scores = fit("ising", X, y, n_components=2).transform(X)
    assert (LinearDiscriminantAnalysis().fit(scores, y).predict(scores) != y).sum() == 2
