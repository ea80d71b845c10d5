"""Rows, responses and the mergeable summaries that methods are fitted from."""
