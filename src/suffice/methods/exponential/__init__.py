"""Reductions for predictors from exponential families."""
