"""PyTorch tensors."""

from batcheig.arrays.torch.adapter import plan, solve

__all__ = ["plan", "solve"]
