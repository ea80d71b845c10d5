"""Tables and saved models."""
