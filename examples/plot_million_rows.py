"""
A million rows
==============

Above 5,000 rows, shading takes the place of points. The response is
:math:`x_0^2 + x_1` and noise, hidden among ten predictors.
"""

import matplotlib.pyplot as plt

import suffice
from suffice import plot

X, y = suffice.datasets.make_model("IV", 1_000_000, noise=0.5, random_state=0)
reduction = suffice.DirectionalRegression(2).fit(X, y)

figure, axes = plt.subplots(1, 3, figsize=(13, 3.8), layout="constrained")
plot.response(reduction, X, y, 1, ax=axes[0])
plot.response(reduction, X, y, 2, ax=axes[1])
plot.projection(reduction, X, y, ax=axes[2])
plt.show()
