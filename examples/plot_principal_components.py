"""
What principal components miss
==============================

Principal components follow the spread of X, whether or not y cares. Sliced inverse regression
follows y. The contrast, and the view of four linear estimators as ways of shrinking least
squares, follow E. Bura's 2017 lecture *Sufficient Reductions in Regression and Classification*.
"""

# %%
# One direction, and it is not a leading one
# ------------------------------------------
# y is a curve in the difference of two correlated columns, which hardly adds to their variance.
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from sklearn.cross_decomposition import PLSRegression
from sklearn.decomposition import PCA
from sklearn.linear_model import LinearRegression, Ridge
from sklearn.pipeline import make_pipeline

import suffice
from suffice.workflow.compare_baselines import shrinkage_factors

rng = np.random.default_rng(0)
covariance = 0.7 ** np.abs(np.subtract.outer(np.arange(10), np.arange(10)))
X = rng.multivariate_normal(np.zeros(10), covariance, 200, method="cholesky")
y = (X[:, 4] - X[:, 5] + 2) ** 2 + 0.5 * rng.standard_normal(200)

principal = PCA(2).fit_transform(X)
sufficient = suffice.SlicedInverseRegression(1).fit_transform(X, y)
views = {"PC 1": principal[:, 0], "PC 2": principal[:, 1], "SIR 1": sufficient[:, 0]}
figure, axes = plt.subplots(1, 3, figsize=(9, 3), sharey=True, layout="constrained")
for axis, (name, scores) in zip(axes, views.items(), strict=True):
    axis.scatter(scores, y, s=8)
    axis.set_xlabel(name)
axes[0].set_ylabel("y")

# %%
# On rows that were not fitted
# ----------------------------
# With one component each, PCR explains nothing. OLS finds the direction but not the curve.
table = suffice.compare(X, y, ["sir"], n_components=1)
print(table[["score", "std_error"]].round(3))

# %%
# Four ways to shrink least squares
# ---------------------------------
# Each estimator keeps a share of the OLS slope along each principal component. PCR keeps all or
# nothing, and ridge more where the variance is larger; neither looks at y. The factors of PLS
# depend on y, and can exceed 1.
pca, on_scores = make_pipeline(PCA(4), LinearRegression()).fit(X, y)
slopes = {
    "OLS": LinearRegression().fit(X, y).coef_,
    "PCR, 4 components": on_scores.coef_ @ pca.components_,
    "Ridge, kappa = 0.5": Ridge(alpha=len(X) * 0.5).fit(X, y).coef_,
    "PLS, 2 components": PLSRegression(2, scale=False).fit(X, y).coef_,
}
factors = pd.DataFrame(
    {name: shrinkage_factors(X, y, slope) for name, slope in slopes.items()},
    index=pd.RangeIndex(1, 11, name="Principal component"),
)
factors.plot(marker="o", ylabel="Share of the OLS slope kept")
plt.show()
