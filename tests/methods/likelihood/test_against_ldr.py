"""The likelihood methods reach ldr's optimum, or the best known, allowing for its divisor."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from suffice import (
    CovarianceReduction,
    LikelihoodAcquiredDirections,
    PrincipalFittedComponents,
    select_dimension,
    subspace_distance,
)
from tests.methods.peers import both_data_sets, load

STRUCTURES = {"iso": "isotropic", "aniso": "diagonal", "unstr": "unstructured"}


@both_data_sets
@pytest.mark.parametrize("key", STRUCTURES)
def test_principal_fitted_components(request, name, key):
    X, table, cases = load(request, "ldr", name)
    case, (n, p) = cases[f"pfc_{key}"], X.shape
    divisor = 0 if key == "aniso" else n * p / 2 * np.log(n / (n - 1))
    model = PrincipalFittedComponents(structure=STRUCTURES[key], basis="polynomial")
    for d in (1, 2, 3):
        model.set_params(n_components=d).fit(X, table["ystd"])
        assert subspace_distance(model.components_, case["basis_by_d"][str(d)]) < 1e-8
        assert model.log_likelihood_ == pytest.approx(case["loglik"][d] + divisor, abs=1e-7)
        assert model.aic_ == pytest.approx(case["aic"][d] - 2 * divisor, abs=1e-6)
        assert model.bic_ == pytest.approx(case["bic"][d] - 2 * divisor, abs=1e-6)


def log_likelihood(X, labels, basis, pooled):
    """The model's log-likelihood from its definition, with the maximum-likelihood divisor."""
    X, basis = np.asarray(X), np.asarray(basis)
    parts = [X[labels == label] for label in np.unique(labels)]
    own = [(len(part), np.cov(part.T, bias=True)) for part in parts]
    shared = sum(size * S for size, S in own) / len(X) if pooled else np.cov(X.T, bias=True)
    value = -X.size / 2 * (1 + np.log(2 * np.pi)) - len(X) / 2 * np.linalg.slogdet(shared)[1]
    for size, S in [*own, (-len(X), shared)]:
        value -= size / 2 * np.linalg.slogdet(basis.T @ S @ basis)[1]
    return value


@both_data_sets
@pytest.mark.parametrize("key", ["lad_h4", "lad_classes", "core_classes"])
def test_subspace_searches(request, name, key):
    X, table, cases = load(request, "ldr", name)
    case, pooled = cases[key], key.startswith("core")
    labels = np.array(case.get("slice", table["cls"]))
    cls = CovarianceReduction if pooled else LikelihoodAcquiredDirections
    evidence = select_dimension(cls(response="classes"), X, labels, method="aic").evidence
    for d in case["d"][1:]:
        model = cls(d, response="classes").fit(X, labels)
        reached = log_likelihood(X, labels, model.components_.T, pooled)
        assert_allclose([model.log_likelihood_, evidence["log_likelihood"][d]], reached, atol=1e-6)
        for known in (case, case["independent_check"]):
            assert reached >= log_likelihood(X, labels, known["basis_by_d"][str(d)], pooled) - 1e-8
    # ldr leaves the free means out of the count for covariance reduction.
    means = pooled * X.shape[1] * len(np.unique(labels))
    assert list(evidence["n_parameters"][case["d"]] - means) == case["n_parameters"]
