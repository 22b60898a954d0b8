"""JAX arrays."""

from batcheig.arrays.jax.adapter import plan, solve

__all__ = ["plan", "solve"]
