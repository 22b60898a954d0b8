"""Exact scaling by powers of two, and changes of precision, that keep the subnormal numbers which CuPy would flush."""

import numpy as np

from batcheig.backends.cuda.compiler import BLOCK, Grid, c_type, launch
from batcheig.backends.cuda.libraries import cuda
from batcheig.core import Array, DType

DOUBLE = np.dtype(np.float64)


def scale_into(out: Array, x: Array, exponents: Array | None = None) -> Array:
    """``out[k] = x[k] * 2**exponents[k]``. Both are real or both complex, in any precision; `out` is contiguous."""
    xp = cuda().xp
    exponents = xp.zeros(1, np.int32) if exponents is None else xp.ascontiguousarray(exponents, np.int32)
    size = x.size * (2 if x.dtype.kind == "c" else 1)
    macros = {"FROM": c_type(x.dtype), "TO": c_type(out.dtype)}
    lengths = np.int64(size), np.int64(size // len(exponents))
    launch("scale", macros, Grid(-(-size // BLOCK)), xp.ascontiguousarray(x), out, exponents, *lengths)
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
