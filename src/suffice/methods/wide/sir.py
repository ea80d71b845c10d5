"""Sparse sliced inverse regression."""

from typing import Any

import numpy as np

from suffice.core.typing import Array, Components, Seed
from suffice.data.slicing import Response
from suffice.methods.base import Traits
from suffice.methods.moments.sir import SlicedInverseRegression
from suffice.methods.wide.base import SparseReduction
from suffice.methods.wide.lasso import Fits
from suffice.methods.wide.scores import Scores


class SparseSlicedInverseRegression(SparseReduction):
    """Sliced inverse regression on a few columns selected from many.

    With T a few functions of y and Z the standardised columns, a group lasso minimises::

        |T - Z B|^2 / (2 n) + penalty * (sum of the lengths of the rows of B)

    so a column is in or out of all directions together. :class:`SlicedInverseRegression` is
    then fitted to the selected columns, which leaves no shrinkage in the weights. X may be a
    SciPy sparse matrix, and no p x p matrix is formed.

    Parameters
    ----------
    n_components : int or "auto"
        "auto" applies the permutation test to the selected columns.
    penalty : float in (0, 1] or "auto"
        As a share of the smallest penalty that keeps no column. "auto" lowers it to the level
        of the noise, then drops and adds columns by tests that allow for the number searched.
    n_resamples : int
        How many subsamples, each of three quarters of the rows, measure stability. 0 skips it.
    n_slices : int or "auto"
        "auto" is 10, or one slice for each value of a y that has few.
    cuts : array-like, optional
        Fixed cut points, in place of quantiles.
    response : {"auto", "ordered", "classes"}
    random_state : int, Generator or None
        Seeds the subsamples and the permutation test. The selection itself is not random.

    Attributes
    ----------
    components_ : ndarray of shape (d, p)
        Exactly 0 outside the selected columns. One row of zeros if none is selected.
    mean_ : ndarray of shape (p,)
    selected_ : list of str
        The names of the selected columns.
    support_ : ndarray of bool, of shape (p,)
    stability_ : ndarray of shape (p,)
        The share of subsamples in which each column is selected.
    penalty_ : float
    eigenvalues_ : ndarray
    dimension_ : int
    """

    traits = Traits(needs=("linearity",), redundancy_free=False, several_responses=True)
    _ordinary = SlicedInverseRegression

    def __init__(
        self,
        n_components: Components = "auto",
        *,
        penalty: Any = "auto",
        n_resamples: int = 20,
        n_slices: Any = "auto",
        cuts: Any = None,
        response: str = "auto",
        random_state: Seed = 0,
    ) -> None:
        self.n_components = n_components
        self.penalty = penalty
        self.n_resamples = n_resamples
        self.n_slices = n_slices
        self.cuts = cuts
        self.response = response
        self.random_state = random_state

    def _fits(self, response: Response, scores: Scores, shares: Array) -> Fits:
        targets = scores.values * scores.importance[:, None]

        def loss(fitted: Array) -> tuple[float, Array]:
            residuals = fitted - targets
            slopes = residuals * shares
            return float(np.vdot(residuals, slopes)) / 2, slopes

        return Fits(loss, np.zeros(len(targets)))
