"""Exact scaling by powers of two, and changes of precision, that keep the subnormal numbers which CuPy would flush."""

import numpy as np

from batcheig.backends.cuda.compiler import c_type, launch
from batcheig.backends.cuda.libraries import cuda
from batcheig.core import Array, DType

DOUBLE = np.dtype(np.float64)


def scale_into(out: Array, x: Array, exponents: Array | None = None) -> Array:
    """``out[k] = x[k] * 2**exponents[k]``. Both are real or both complex, in any precision; `out` is contiguous."""
    xp = cuda().xp
    exponents = xp.zeros(1, np.int32) if exponents is None else xp.ascontiguousarray(exponents, np.int32)
    size = x.size * (2 if x.dtype.kind == "c" else 1)
    macros = {"FROM": c_type(x.dtype), "TO": c_type(out.dtype)}
    launch(
        "scale", macros, size, xp.ascontiguousarray(x), out, exponents, np.int64(size), np.int64(size // len(exponents))
    )
    return out


def scaled(x: Array, exponents: Array | None, precision: DType) -> Array:
    real = np.finfo(precision).dtype
    dtype = np.result_type(real, np.complex64) if x.dtype.kind == "c" else real
    return scale_into(cuda().xp.empty(x.shape, dtype), x, exponents)


def converted(x: Array, dtype: DType) -> Array:
    """Contiguous and of this dtype; `x` itself if it is so already."""
    if x.dtype.char in "fdFD" and c_type(x.dtype) != c_type(dtype):
        x = scaled(x, None, dtype)
    return cuda().xp.ascontiguousarray(x, dtype)


def largest_parts(x: Array) -> Array:
    """The largest real or imaginary part of each `x[k]`, in double precision; not finite if any part is not."""
    xp, real = cuda().xp, np.finfo(x.dtype).dtype
    integer = np.dtype(f"i{real.itemsize}")
    # Without their sign bits, floats are ordered as integers are, with NaN above infinity.
    magnitudes = xp.ascontiguousarray(x).reshape(len(x), -1).view(integer) & int(np.iinfo(integer).max)
    return converted(magnitudes.max(axis=1).view(real), DOUBLE)


def normalized(x: Array, precision: DType) -> tuple[Array, Array, Array]:
    """Each matrix divided by the power of two that brings it to about 1, that power, and whether it is finite.

    The others become zero, since cuSOLVER must never see NaN.
    """
    xp = cuda().xp
    largest = largest_parts(x)
    finite = xp.isfinite(largest)
    exponents = xp.frexp(xp.where(finite, largest, 1.0))[1] - 1
    return xp.where(finite[:, None, None], scaled(x, -exponents, precision), 0), exponents, finite
