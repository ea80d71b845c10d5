"""The large-sample covariances of a principal SVM."""

from functools import partial
from typing import Any

import numpy as np
from sklearn.base import clone

from suffice.core.errors import Unsuited
from suffice.core.typing import Array
from suffice.data.problem import Pilot
from suffice.fitting.estimation import Estimation
from suffice.fitting.influence import Influence, with_estimated_cuts
from suffice.inference.uncertainty import has_theory, sampled_units, unit_influence
from suffice.methods.svm.principal import PrincipalSVM


class SVMAsymptotics:
    """Theorems 2 and 3 of Artemiou and Dong (2016), for q > 1, with X's moments and cuts estimated.

    Everything is in the units of X, and is computed when it is asked for. Covariances are those
    of the estimates, so they shrink as 1/n. The object holds on to X.

    Parameters
    ----------
    estimator : PrincipalSVM
        Fitted to these data, or unfitted. It is not changed.
    X : array-like of shape (n, p)
    y : array-like of shape (n,)
    sample_weight : array-like of shape (n,), optional
    **design
        The other keywords of ``fit``.

    Attributes
    ----------
    estimator : PrincipalSVM
        The fit that the results describe.
    """

    def __init__(
        self, estimator: Any, X: Any, y: Any, sample_weight: Any = None, **design: Any
    ) -> None:
        estimation = Estimation.of(estimator, X, y, sample_weight=sample_weight, **design)
        if not isinstance(estimator, PrincipalSVM) or not has_theory(estimation):
            raise Unsuited(
                "The theory is for PrincipalSVM with q > 1 or the logistic or least-squares loss, "
                "no ridge and no balancing. confidence_intervals uses the bootstrap otherwise."
            )
        self.estimator, self._problem = estimator, estimation.problem
        if estimation.fit is not estimation.earlier:
            self.estimator = clone(estimator).take_fit(estimation)
        self._rows, self._units = sampled_units(self._problem)
        self._machines = estimator.as_machines().at_solution(
            self._problem, estimation.fit, self._rows
        )

    def influence(self) -> Array:
        """The influence function of ``normals_`` at every row, of shape (n, machines, p).

        One more copy of a row moves the normals by about its influence over n.
        """
        problem = self._problem
        rows = Pilot(problem.Z, problem.response, problem.weights)
        return self._on(rows, self._normals).transpose(1, 0, 2)

    def normals_covariance(self, joint: bool = False) -> Array:
        """The covariance of each normal, (machines, p, p), or of all, (machines, p) twice."""
        pieces = self._units.pieces(self._on(self._rows, self._normals))
        return _joint(pieces) if joint else pieces.mT @ pieces

    def candidate_covariance(self) -> Array:
        """The covariance of the paper's matrix, ``normals_.T @ normals_``, as (p, p, p, p)."""
        identity = np.eye(self._problem.rows.shape[1])
        moved = partial(self._machines.matrix_influence, vectors=identity, raw=True)
        return _joint(self._units.pieces(self._on(self._rows, moved)))

    def directions_covariance(self) -> Array:
        """The covariance of ``components_``, as (d, p, d, p). Their eigenvalues must differ."""
        fitted, to_raw = self.estimator, self._machines.to_raw
        basis, influence, _ = self._machines.directions(fitted.n_components_, fitted.scale == "raw")
        unit, pieces = unit_influence(basis, self._on(self._rows, influence), self._rows.Z)
        signs = np.sign(np.vecdot(unit.T, fitted.components_ @ self._machines.from_raw.T))
        return _joint(self._units.pieces(pieces) @ to_raw.T * signs[:, None, None])

    def _normals(self, Z: Array, codes: Array) -> Array:
        return np.array(list(self._machines.normal_influences(Z, codes))) @ self._machines.to_raw.T

    def _on(self, rows: Pilot, influence: Influence) -> Array:
        return with_estimated_cuts(influence, self._problem, rows, self.estimator.cuts is not None)


def _joint(pieces: Array) -> Array:
    return np.tensordot(pieces, pieces, (1, 1))
