"""Long simulations. Run one with `python -m benchmarks.studies.NAME`."""
