"""Tests, intervals and resampling."""
