"""NumPy arrays, and whatever NumPy can turn into one."""

import sys
from typing import Any

import numpy as np

from batcheig.core.packed import Packed, Source, Triangle
from batcheig.core.request import Request
from batcheig.core.results import Array, result_of
from batcheig.engine.execution import solve as engine
from batcheig.engine.execution.job import plan_for
from batcheig.engine.planning.plan import Plan

ARRAY = np.ndarray
_SCAN_STEP = 1 << 14


def solve(request: Request, a: Any, b: Any, out: Any, where: Any) -> Any:
    if type(a) is not ARRAY:
        a = as_source(a, "a")
    if b is not None:
        b = as_source(b, "b")
    if where is not None:
        where = as_array(where, "where")
    outputs, status = engine.solve(request, a, b, out, where)
    if not request.hermitian and out is None:
        outputs = narrowed(a, b, outputs)
    return result_of(outputs, status)


def plan(request: Request, a: Any, b: Any) -> Plan:
    a, b = as_source(a, "a"), None if b is None else as_source(b, "b")
    return plan_for(request, (a.shape, a.dtype), None if b is None else (b.shape, b.dtype))


def as_source(x: Any, name: str) -> Source:
    return Triangle.of(x, lambda array: as_array(array, name)) if isinstance(x, Packed) else as_array(x, name)


def as_array(x: Any, name: str) -> Array:
    if (sparse := sys.modules.get("scipy.sparse")) and sparse.issparse(x):
        raise ValueError(f"`{name}` is sparse: pass `{name}.toarray()`, or use scipy.sparse.linalg")
    if (masked := sys.modules.get("numpy.ma")) and isinstance(x, masked.MaskedArray):
        raise ValueError(f"`{name}` is a masked array: pass its data, and skip matrices with `where`")
    try:
        return np.asarray(x)
    except ValueError as error:
        raise ValueError(f"`{name}` is not an array: {error}") from None


def as_numbers(x: Any, name: str) -> Array:
    """For a library that is about to take it: numeric, and in this machine's byte order."""
    array = as_array(x, name)
    if array.dtype.kind not in "biufc":
        raise ValueError(f"`{name}` must be an array of real or complex numbers, but its dtype is {array.dtype}")
    return array.astype(array.dtype.newbyteorder("="), copy=False)


def narrowed(a: Array, b: Array | None, outputs: list[Array]) -> list[Array]:
    """As in SciPy, a real problem whose eigenvalues are all real has real eigenvectors."""
    if len(outputs) == 1 or a.dtype.kind == "c" or (b is not None and b.dtype.kind == "c") or has_pairs(outputs[0]):
        return outputs
    return [outputs[0], *[vectors.real.copy() for vectors in outputs[1:]]]


def has_pairs(w: Array) -> bool:
    """Whether any eigenvalue of a real problem is complex; NaN is not. Stops at the first."""
    imaginary = w.reshape(-1).imag
    return any(np.count_nonzero(imaginary[k : k + _SCAN_STEP] > 0) for k in range(0, w.size, _SCAN_STEP))
