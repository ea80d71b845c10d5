"""The default: choose the method, the likelihood and the dimension."""

from suffice.methods.forward.gaussian_process import GaussianProcessReduction


class AutoReduction(GaussianProcessReduction):
    """Choose the method and the dimension."""
