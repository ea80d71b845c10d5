"""Rules that choose the dimension from a candidate matrix or a likelihood."""
