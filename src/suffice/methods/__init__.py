"""The estimators: one shared fit, then a file for each method."""
