"""Simulations and timings. None of this runs with the tests."""
