"""
Curves as predictors
====================

Each row is a noisy random walk, and y depends on one integral of it. Sliced inverse regression on
the raw grid predicts well but its weights are noise. A cross-validated basis recovers the curve.
"""

import numpy as np
from matplotlib import pyplot

import suffice

rng = np.random.default_rng(0)
grid = np.linspace(0, 1, 100)
walks = rng.standard_normal((200, 100)).cumsum(axis=1) / 10
beta = 5.7 * (np.sin(1.5 * np.pi * grid) + np.sin(2.5 * np.pi * grid))
y = np.exp(np.trapezoid(walks * beta, grid)) + 0.2 * rng.standard_normal(200)
X = walks + 0.1 * rng.standard_normal(walks.shape)

_, panels = pyplot.subplots(1, 2, figsize=(9, 3.5), layout="constrained")
for n_basis, ax in zip((100, "auto"), panels, strict=True):
    fitted = suffice.FunctionalReduction(n_components=1, grid=grid, n_basis=n_basis).fit(X, y)
    suffice.plot.coefficient_curves(fitted, ax=ax)
    ax.plot(grid, beta, "k--", label="truth")
    ax.set_title(f"{fitted.n_basis_} principal components")
panels[1].legend(frameon=False)
pyplot.show()
