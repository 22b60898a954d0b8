"""Small operations on stacks of matrices, in terms that PyTorch and JAX share."""

from functools import reduce
from operator import add

from batcheig.arrays.framework import Framework
from batcheig.core.results import Array

LARGEST_TINY_N = 4
"""Up to here, arithmetic along the batch beats the frameworks' loops over matrices."""


def is_complex(x: Array) -> bool:
    return "complex" in str(x.dtype)


def adjoint(x: Array) -> Array:
    return x.conj().swapaxes(-1, -2)


def hermitian_part(x: Array) -> Array:
    half = x * 0.5
    return half + adjoint(half)


def symmetric_part(x: Array) -> Array:
    half = x * 0.5
    return half + half.swapaxes(-1, -2)


def product(x: Array, y: Array, *more: Array) -> Array:
    n = x.shape[-1]
    xy = reduce(add, (x[..., :, k, None] * y[..., None, k, :] for k in range(n))) if 0 < n <= LARGEST_TINY_N else x @ y
    return product(xy, *more) if more else xy


def identity(framework: Framework, w: Array) -> Array:
    index = framework.arange(w.shape[-1], w)
    return index[:, None] == index[None, :]


def differences(w: Array) -> Array:
    """[i, j] is w[j] - w[i]."""
    return w[..., None, :] - w[..., :, None]
