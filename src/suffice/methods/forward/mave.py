"""Minimum average variance estimation."""

from suffice.methods.forward.anchored import AnchoredReduction


class MinimumAverageVariance(AnchoredReduction):
    """Minimum average variance estimation (Xia, Tong, Li and Zhu 2002; Wang and Xia 2008).

    Minimises ``sum_ij w_ij |t_j - a_i - b_i' B'(x_j - x_i)|^2`` over the basis B and a local line
    at each anchor i, with Gaussian weights in ``B'x``. It asks nothing of the law of X.

    Parameters
    ----------
    n_components : int or "auto"
        "auto" chooses from 0 to 4 by five-fold cross-validation, refitting in each fold.
    subspace : {"central", "mean"}
        "central" regresses nine cosines of the rank of y, and so finds any kind of dependence.
        "mean" regresses y itself: sharper where only the mean depends on X, and blind otherwise.
        Classes are always regressed as indicators.
    n_anchors : int
        Local fits are made at this many random rows. Every row takes part in each fit.
    response : {"auto", "ordered", "classes"}
    ridge : float or "auto"
        Added to the correlation matrix of X; "auto" adds some only when rows are scarce.
    max_iter : int
    tol : float
        Stop when a step moves the subspace by less than this distance.
    robust : bool
        Leave out the rows that are far from the bulk of X.
    random_state : int, Generator or None
        Seeds the choice of anchors.

    Attributes
    ----------
    components_ : ndarray of shape (d, p)
    mean_ : ndarray of shape (p,)
    dimension_ : int
    eigenvalues_ : ndarray of shape (d,)
        The mean squared local gradient along each component.
    n_iter_ : int
    """

    _minimises_variance = True
