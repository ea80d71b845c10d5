"""The parameters and fitted attributes that the nonlinear kernel methods share."""

from dataclasses import field
from functools import partial
from typing import Any, cast

import numpy as np
import pandas as pd

from suffice.core.declaration import estimator
from suffice.core.parameters import check_choice, check_number
from suffice.core.summary import Summary
from suffice.core.typing import Array, Components, Seed
from suffice.data.schema import numbered
from suffice.data.slicing import Slicing
from suffice.fitting.description import eigenvalue_table
from suffice.fitting.method import Method, Traits
from suffice.methods.estimator import Reduction, Result
from suffice.methods.kernel.features import KernelMap
from suffice.methods.kernel.nonlinear import (
    KernelProjection,
    KernelSettings,
    KernelStudy,
    Solver,
    diagnose_kernel,
    solve_kernel,
)
from suffice.numerics.kernels import KERNELS, Kernel


@estimator
class KernelReduction(Reduction):
    """Base of the methods that apply a linear method to kernel features.

    Parameters
    ----------
    n_components : int or "auto"
        "auto" tests for dependence by shuffling y, then adds components while they improve the
        prediction of left-out rows.
    kernel : str or callable
        "rbf" (Gaussian), "polynomial", any other kernel of scikit-learn, or a function of two
        rows. It is applied to standardised columns.
    gamma : "auto", "isotropic", "distance" or float
        "isotropic" tunes one bandwidth. "auto" also stretches a Gaussian kernel along the
        directions that matter, if held-out rows support that. "distance" is the published rule,
        1 / (mean distance between rows)^2.
    degree, coef0 : int, float
        For the polynomial and sigmoid kernels.
    ridge : float or "auto"
        Added to each feature's variance, as a share of the largest. "auto" is tuned.
    n_basis : int or "auto"
        How many principal features to use. "auto" keeps those that the ridge leaves a role.
    n_landmarks : int, "all" or "auto"
        The rows that the model keeps, up to 5,000. "all" is exact. "auto" is exact up to 500
        rows, and Nystrom's approximation above.
    n_slices : int or "auto"
    cuts : array-like, optional
    response : {"auto", "ordered", "classes"}
    robust : bool
        Leave out rows that lie far from the bulk of X.
    random_state : int, Generator or None
        Seeds the test of dependence.
    """

    traits = Traits(sees_symmetry=True, redundancy_free=False, out_of_core=True)

    n_components: Components = field(default="auto", kw_only=False)
    kernel: Kernel = "rbf"
    gamma: float | str = "auto"
    degree: int = 3
    coef0: float = 1.0
    ridge: Any = "auto"
    n_basis: Any = "auto"
    n_landmarks: Any = "auto"
    n_slices: Any = "auto"
    cuts: Any = None
    response: str = "auto"
    robust: bool = False
    random_state: Seed = 0

    eigenvalues_ = Result[Array]()
    ridge_ = Result[float]()
    n_basis_ = Result[int]()

    @property
    def kernel_map_(self) -> KernelMap:
        """The standardisation, the metric, the landmarks and the kernel."""
        return self._projection.kernel_map

    @property
    def gamma_(self) -> float:
        """The kernel's gamma, given or tuned."""
        return self.kernel_map_.gamma

    @property
    def kernel_mean_(self) -> Array:
        """The mean of ``kernel_map_(X)`` on the training rows."""
        return self._projection.mean

    @property
    def coefficients_(self) -> Array:
        """The scores are ``(kernel_map_(X) - kernel_mean_) @ coefficients_``."""
        return self._projection.coefficients

    @property
    def _projection(self) -> KernelProjection:
        return cast(KernelProjection, self.result_.projection)

    def _kernel(self, solver: Solver) -> Method:
        """The method that applies this solver to the kernel's features."""
        check_choice("robust", self.robust, (False, True))
        if not callable(self.kernel):
            check_choice("kernel", self.kernel, KERNELS)
        if isinstance(self.gamma, str):
            check_choice("gamma", self.gamma, ("auto", "isotropic", "distance"))
        else:
            check_number("gamma", self.gamma, 0, strict=True)
        check_number("degree", self.degree, 1, integer=True)
        check_number("coef0", self.coef0)
        check_number("ridge", self.ridge, 0, auto=True)
        check_number("n_basis", self.n_basis, 1, integer=True, auto=True)
        if self.n_landmarks != "all":
            check_number("n_landmarks", self.n_landmarks, 2, integer=True, auto=True)
        settings = KernelSettings(
            *(self.kernel, self.gamma, self.degree, self.coef0),
            *(self.ridge, self.n_basis, self.n_landmarks, self.random_state),
        )
        slicing = Slicing(self.response, self.n_slices, self.cuts, solver.default_slices)
        return self._method(
            self.n_components,
            slicing=slicing,
            robust=self.robust,
            prepare=partial(KernelStudy, solver, settings, slicing),
            solve=partial(solve_kernel, type(self).__name__),
            diagnose=partial(diagnose_kernel, self.robust),
        )

    def _describe(self) -> Summary:
        summary = super()._describe()
        kernel, metric = self.kernel_map_.kernel, self.kernel_map_.metric
        summary.facts |= {
            "Response": f"{self.response_}, {self.n_slices_} slices",
            "Kernel": f"{getattr(kernel, '__name__', kernel)}, gamma {self.gamma_:.3g}"
            + ("" if metric is None else ", stretched along the directions that matter"),
            "Basis": f"{self.n_basis_} features of {len(self.coefficients_):,} landmarks",
            "Ridge": f"{self.ridge_:.3g}",
        }
        if metric is not None:
            lengths = np.linalg.norm(metric, axis=1)
            names = self.schema_.encoded_names or numbered(len(lengths))
            summary.tables["Weight of each standardised column in the kernel"] = pd.DataFrame(
                {"weight": lengths / lengths.max()}, index=list(names)
            )
        summary.tables["Eigenvalues"] = eigenvalue_table(self.result_)
        return summary
