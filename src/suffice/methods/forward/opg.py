"""The outer product of gradients."""

from suffice.methods.forward.anchored import AnchoredReduction


class OuterProductOfGradients(AnchoredReduction):
    """The refined outer product of gradients (Xia, Tong, Li and Zhu 2002).

    Takes the leading eigenvectors of ``sum_i b_i b_i'``, where b_i is the gradient of a local
    linear fit at anchor i, and repeats with the weights measured along those eigenvectors.

    The parameters and fitted attributes are those of :class:`MinimumAverageVariance`.
    """

    _minimises_variance = False
