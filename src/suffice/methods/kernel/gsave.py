"""Generalised sliced average variance estimation."""

from functools import partial

import numpy as np

from suffice.core.declaration import estimator
from suffice.core.parameters import check_number
from suffice.core.subspace import leading_eigen
from suffice.data.problem import Problem, slice_moments
from suffice.fitting.method import Method
from suffice.methods.kernel.estimator import KernelReduction
from suffice.methods.kernel.features import MappedRows
from suffice.methods.kernel.nonlinear import Solver, Spectrum
from suffice.methods.kernel.responses import response_features


@estimator
class GeneralizedSlicedAverageVarianceEstimation(KernelReduction):
    """Generalised sliced average variance estimation (Lee, Li and Chiaromonte 2013).

    It finds the functions of X whose variance given y differs most from their variance. With V
    the covariance of the kernel features, each divided by the root of its variance plus the ridge,
    they are the leading eigenvectors of the mean of ``(V - V given y)^2``. V given y is a kernel
    ridge regression on y, which is seen in 10 slices by default. Two classes can give many
    components.

    Parameters
    ----------
    {shared}
    response_ridge : float
        The ridge of that regression, as a share of its largest feature's variance. Near 0 the
        criterion favours spikes within one slice, which say little of new rows.
    """

    response_ridge: float = 3.0

    def as_method(self) -> Method:
        check_number("response_ridge", self.response_ridge, 0)
        spectrum = partial(_spectrum, self.response_ridge)
        return self._kernel(Solver(spectrum, default_slices=10, ridge_factor=3))


def _spectrum(ridge: float, problem: Problem) -> Spectrum:
    features, values = response_features(problem.response, problem.weights)
    shrunk = features * values / (values + ridge * values[0])
    # A pass of its own: in sums of raw kernel values, rounding would swamp the faint features.
    whitened = MappedRows(problem.rows, problem.whitening, problem.rank)
    moments = slice_moments(whitened, problem.response, problem.weights, by_slice=True)
    # The features of y are orthonormal, so the mean square is a sum over them and the constant.
    changes = np.tensordot(shrunk.T * problem.shares, moments.slice_covariances, 1)
    between = problem.slice_means.T * problem.shares @ problem.slice_means
    return Spectrum(*leading_eigen(between @ between + (changes @ changes).sum(axis=0)))
