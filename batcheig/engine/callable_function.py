"""`funmh` with a Python function: decompose, call it once on all the eigenvalues, and recompose in place."""

from dataclasses import replace
from typing import Any

import numpy as np

from batcheig.backends.unfused import recompose
from batcheig.core.boxes import boxes
from batcheig.core.devices import fill_with_nan, nan_of, to_host
from batcheig.core.packed import Source
from batcheig.core.request import Request
from batcheig.core.results import Array, Status
from batcheig.engine.execution.executor import execute
from batcheig.engine.execution.failures import raise_failures
from batcheig.engine.execution.job import job_for
from batcheig.engine.execution.outputs import output_arrays

_RANGE_ENTRIES = 1 << 18


def execute_callable(
    request: Request, a: Source, out: Any, where: Array | None, device: int | None
) -> tuple[list[Array], Array]:
    plain = replace(request, function=None, floor=None, on_error="nan")  # the plans' cache must not keep the callable
    job = job_for(plain, a, None, device)
    xp = job.xp
    shape, dtype = job.outputs[1]
    result = vectors = None
    if out is not None:
        # The eigenvectors wait in `out`, so that a memory-mapped result needs no more memory than its values.
        target = out[0] if isinstance(out, tuple | list) and out else out
        is_complex = isinstance(target, xp.ndarray) and target.dtype.kind == "c"
        spec = shape, np.result_type(dtype, np.complex64) if is_complex else dtype
        [result] = output_arrays([spec], out, [a], masked=where is not None, device=device)
        vectors = xp.asarray(result if result.dtype == dtype else result.real)
    (w, vectors), status = execute(plain, a, None, (None, vectors), where, device)

    values = _function_values(request, xp, w, status == Status.OK)
    if values.dtype.kind == "c":
        dtype = np.result_type(dtype, np.complex64)
    if result is None:
        result = vectors if vectors.dtype == dtype else xp.full(shape, nan_of(dtype), dtype)
    elif not np.can_cast(dtype, result.dtype):
        raise TypeError(f"`out` must have dtype {dtype}, since `func` returns complex values, not {result.dtype}")

    for box in boxes(job.batch, max(1, _RANGE_ENTRIES // max(1, shape[-1] ** 2))):
        codes, part = status[box], xp.asarray(result)[box]
        solved = xp.asarray(codes == Status.OK)
        with np.errstate(all="ignore"):
            part[solved] = product = recompose(vectors[box][solved], values[box][solved])
        # A value that is not finite shows in the product, and so does an overflow of finite ones.
        codes[codes == Status.OK] = np.where(to_host(xp.isfinite(product).all((1, 2))), Status.OK, Status.OUT_OF_DOMAIN)
        fill_with_nan(part, (codes != Status.OK) & (codes != Status.SKIPPED))
    raise_failures(request, a, None, status)
    return [result], status


def _function_values(request: Request, xp: Any, w: Array, solved: Array) -> Array:
    assert callable(request.function)
    w[xp.asarray(~solved)] = 1  # the function never sees NaN, and these values are dropped
    if request.floor is not None:
        xp.maximum(w, w.dtype.type(request.floor), out=w)
    with np.errstate(all="ignore"):  # a value outside the domain is reported per matrix
        values = xp.asarray(returned := request.function(w))
        if values.shape != w.shape or values.dtype.kind not in "biufc":
            got = f"{values.dtype} of shape {values.shape}"
            raise ValueError(f"`func` must return numbers of its argument's shape {w.shape}, not {got}")
        if np.ma.is_masked(returned) and (masked := returned.mask.any(-1) & solved).any():
            place = f" for the matrix at index {tuple(np.argwhere(masked)[0].tolist())}" * (masked.ndim > 0)
            raise ValueError(f"`func` returned a masked value{place}: fill it, with NaN if that matrix should fail")
        return values.astype(np.result_type(w.dtype, np.complex64) if values.dtype.kind == "c" else w.dtype, copy=False)
