"""Timings beside peers. Each module has a function `cases` that yields `Case` objects."""
