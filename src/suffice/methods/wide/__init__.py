"""Sparse methods, for more predictors than rows."""
