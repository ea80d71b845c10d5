"""The outer product of gradients."""

from suffice.methods.forward.anchored import AnchoredReduction


class OuterProductOfGradients(AnchoredReduction):
    """The refined outer product of gradients (Xia, Tong, Li and Zhu 2002).

    Takes the leading eigenvectors of ``sum_i b_i b_i'``, where b_i is the gradient of a local
    linear fit at anchor i, and repeats with the weights measured along those eigenvectors.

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
    components_ : ndarray of shape (n_components_, p)
    mean_ : ndarray of shape (p,)
    dimension_ : int
    eigenvalues_ : ndarray of shape (n_components_,)
        The mean squared local gradient along each component.
    n_iter_ : int
    """

    _minimises_variance = False
