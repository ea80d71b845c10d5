"""Errors, linear algebra and other pieces that know nothing of any method."""
