"""Which Hermitian matrices cuSOLVER is trusted with: the tests of native/pipelines/steps/grading.hpp, on whole stacks.

The others have small eigenvalues that it would lose, and get their second try on the CPU.
"""

import numpy as np

from batcheig.backends.cuda.libraries import cuda
from batcheig.backends.cuda.scaling import DOUBLE, converted
from batcheig.core import Array

_LARGEST_JACOBI_N = 32


def is_ordinary(a: Array) -> Array:
    xp, n, sizes = cuda().xp, a.shape[-1], _sizes(a)
    diagonal, rows = converted(a.real.diagonal(0, 1, 2), DOUBLE), sizes.max(axis=2)
    largest, ratio = rows.max(axis=1, keepdims=True), max(64, 1024 // n)
    may_be_definite = (diagonal >= 0).all(axis=1) | (diagonal <= 0).all(axis=1)
    if n > _LARGEST_JACOBI_N:
        graded = (_is_split(sizes) & _has_row_below(rows, largest / ratio)) | (may_be_definite & _slopes(diagonal))
    else:
        small_link = largest / xp.where(may_be_definite[:, None], ratio**0.5, float(ratio))
        graded = _has_row_below(xp.where(xp.abs(diagonal) < largest / ratio, rows, 0), small_link)
    return graded == 0


def survives_reduction(x: Array) -> Array:
    """Whether the rows of a pencil's `a` or `b` are near enough in size that none underflows in its reduction."""
    rows = _sizes(x).max(axis=2)
    return _has_row_below(rows, rows.max(axis=1, keepdims=True) * float(np.finfo(x.dtype).tiny) ** (1 / 3)) == 0


def _sizes(x: Array) -> Array:
    xp = cuda().xp
    real = xp.abs(converted(x.real, DOUBLE))
    return xp.maximum(real, xp.abs(converted(x.imag, DOUBLE))) if x.dtype.kind == "c" else real


def _has_row_below(rows: Array, small: Array) -> Array:
    return ((rows > 0) & (rows <= small)).any(axis=1)


def _is_split(sizes: Array) -> Array:
    xp, n = cuda().xp, sizes.shape[-1]
    index = xp.arange(n)
    reach = xp.where(sizes > 0, index, 0).max(axis=2)
    reach_so_far = xp.where(xp.tri(n, dtype=bool), reach[:, None, :], 0).max(axis=2)
    return (reach_so_far <= index)[:, :-1].any(axis=1)


def _slopes(diagonal: Array) -> Array:
    xp, counts = cuda().xp, diagonal != 0
    binades = xp.frexp(diagonal)[1]
    is_later = xp.tri(diagonal.shape[-1], dtype=bool) & counts[:, :, None] & counts[:, None, :]
    steps = xp.where(is_later, binades[:, :, None] - binades[:, None, :], 0)
    rise, fall = steps.max(axis=(1, 2)), -steps.min(axis=(1, 2))
    return (xp.maximum(rise, fall) >= 12) & (xp.abs(rise - fall) >= 6)
