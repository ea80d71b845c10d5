"""Losses, families, bases and kernels: pure functions of one block of rows."""
