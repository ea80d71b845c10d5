"""Methods built on a kernel feature map."""
