"""Methods that fit the link from the reduction to y."""
