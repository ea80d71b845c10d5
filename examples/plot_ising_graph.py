"""
Symptoms that matter in pairs
=============================

In these simulated patients every symptom is as common in the ill as in the well. Only the pairs
differ: in the ill, fever comes with cough, and rash rules out nausea. An Ising model finds them.
"""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd

import suffice
from suffice import plot

rng = np.random.default_rng(0)
names = ["fever", "cough", "rash", "nausea", "fatigue", "headache", "chills"]
X = pd.DataFrame(rng.integers(2, size=(2000, 7)), columns=names)
ill = rng.random(2000) < 0.5
X["cough"] = X["cough"].mask(ill & (rng.random(2000) < 0.7), X["fever"])
X["nausea"] = X["nausea"].mask(ill & (rng.random(2000) < 0.5), 1 - X["rash"])
X["headache"] = X["headache"].mask(rng.random(2000) < 0.5, X["fatigue"])  # in everyone

reduction = suffice.ExponentialFamilyReduction(1, family="ising-sparse").fit(X, ill)

figure, (graph, weights) = plt.subplots(1, 2, figsize=(11.5, 4.2), layout="constrained")
plot.ising_graph(reduction, ax=graph)
plot.weights(reduction, ax=weights)
plt.show()
