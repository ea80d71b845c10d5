"""Methods that maximise a normal or elliptical likelihood for X given y."""
