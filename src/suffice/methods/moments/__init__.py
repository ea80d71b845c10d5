"""Methods built on the moments of X given y."""
