"""Whole jobs: automatic choice, prediction and comparison."""
