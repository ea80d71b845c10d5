"""Tables as people save them, and saved models."""
