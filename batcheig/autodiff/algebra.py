"""Small operations on stacks of matrices, in terms that PyTorch and JAX share."""

from functools import reduce
from operator import add, or_

from batcheig.autodiff.framework import Framework
from batcheig.core import Array
from batcheig.operations.steps import adjoint

LARGEST_TINY_N = 4
"""Up to here, arithmetic along the batch beats the frameworks' loops over matrices."""


def is_complex(x: Array) -> bool:
    return "complex" in str(x.dtype)


def hermitian_part(x: Array) -> Array:
    half = x * 0.5
    return half + adjoint(half)


def product(x: Array, y: Array, *more: Array) -> Array:
    n = x.shape[-1]
    xy = reduce(add, (x[..., :, k, None] * y[..., None, k, :] for k in range(n))) if 0 < n <= LARGEST_TINY_N else x @ y
    return product(xy, *more) if more else xy


def fitted(gradient: Array, shape: tuple[int, ...], wants_complex: bool) -> Array:
    """The gradient for an input that was broadcast, or is real. It has the same number of axes."""
    if not wants_complex:
        gradient = gradient.real
    axes = tuple(axis for axis, size in enumerate(shape) if size != gradient.shape[axis])
    return gradient.sum(axis=axes, keepdims=True) if axes else gradient


def spread(each: Array, like: Array) -> Array:
    """One number for each matrix, with the axes to broadcast against `like`."""
    return each[(..., *[None] * (like.ndim - each.ndim))]


def nonzero(batch: Array, *arrays: Array) -> Array:
    """For each matrix of a stack with the axes of `batch`, whether it has an entry that is not zero."""
    return reduce(or_, ((x != 0).any(tuple(range(batch.ndim, x.ndim))) for x in arrays))


def identity(framework: Framework, w: Array) -> Array:
    index = framework.arange(w.shape[-1], w)
    return index[:, None] == index[None, :]


def differences(w: Array) -> Array:
    """[i, j] is w[j] - w[i]."""
    return w[..., None, :] - w[..., :, None]
