"""
Three wines in two dimensions
=============================

Thirteen measurements of 178 wines come down to two combinations, in which the cultivars separate.
"""

import matplotlib.pyplot as plt
from sklearn.datasets import load_wine

import suffice
from suffice import plot

X, codes = load_wine(return_X_y=True, as_frame=True)
y = codes.map({0: "first", 1: "second", 2: "third"}).rename("Cultivar")

reduction = suffice.SlicedInverseRegression().fit(X, y)
intervals = suffice.confidence_intervals(reduction, X, y)

figure, (view, weights) = plt.subplots(1, 2, figsize=(11.5, 4.2), layout="constrained")
plot.projection(reduction, X, y, ax=view).set_title("13 measurements, reduced to 2")
plot.weights(reduction, intervals, ax=weights).set_title("Weights, with 95% intervals")
plt.show()

# %%
# Three classes allow this method at most two components, and the tests ask for both.

plot.dimension(reduction)
plt.show()
