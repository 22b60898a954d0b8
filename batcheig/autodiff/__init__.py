"""What PyTorch and JAX share: tracing a call, and its derivatives."""
