"""`funmh` with a Python function: decompose, call it once on all the eigenvalues, and recompose in place."""

from typing import Any

import numpy as np

from batcheig.core import Array, Call, Status, fill_with_nan, namespace, nan_of, to_host
from batcheig.core.boxes import boxes
from batcheig.operations.protocol import Executor
from batcheig.operations.steps import adjoint

_RANGE_ENTRIES = 1 << 18


def recompose(v: Array, values: Array) -> Array:
    """V diag(values) Vᴴ, exactly Hermitian if the values are real."""
    if values.dtype.kind == "c":
        return (v * values[..., None, :]) @ adjoint(v)
    half = (v * (values * 0.5)[..., None, :]) @ adjoint(v)
    return half + adjoint(half)


def apply_callable(call: Call, floor: float | None, executor: Executor) -> list[Array]:
    xp, result, plain = namespace(call.device), None, call
    if call.out is not None:
        # The eigenvectors wait in `out`, so that a memory-mapped result needs no more memory than its values.
        shape, dtype = executor.job_for(call).outputs[1]
        target = call.out[0] if isinstance(call.out, tuple | list) and call.out else call.out
        is_complex = isinstance(target, xp.ndarray) and target.dtype.kind == "c"
        spec = shape, np.result_type(dtype, np.complex64) if is_complex else dtype
        [result] = executor.output_arrays([spec], call, call.where is not None)
        plain = call._replace(out=(None, xp.asarray(result if result.dtype == dtype else result.real)))
    w, v, status = executor.execute(plain, False)
    all_solved = not np.count_nonzero(status)
    if not all_solved:
        w[xp.asarray(status != Status.OK)] = 1  # the function never sees NaN, and these values are dropped
    values = _function_values(call, floor, xp, w, status)

    if result is None and all_solved and v.size <= _RANGE_ENTRIES:
        product = recompose(v, values)
        if xp.count_nonzero(xp.isfinite(product)) == product.size:
            return [product, status]

    dtype = np.result_type(v.dtype, values.dtype)
    if result is None:
        result = v if v.dtype == dtype else xp.full(v.shape, nan_of(dtype), dtype)
    elif not np.can_cast(dtype, result.dtype):
        raise TypeError(f"`out` must have dtype {dtype}, since `func` returns complex values, not {result.dtype}")
    for box in boxes(status.shape, max(1, _RANGE_ENTRIES // max(1, v.shape[-1] ** 2))):
        codes, part = status[box], xp.asarray(result)[box]
        solved = xp.asarray(codes == Status.OK)
        part[solved] = product = recompose(v[box][solved], values[box][solved])
        # A value that is not finite shows in the product, and so does an overflow of finite ones.
        codes[codes == Status.OK] = np.where(to_host(xp.isfinite(product).all((1, 2))), Status.OK, Status.OUT_OF_DOMAIN)
        fill_with_nan(part, (codes != Status.OK) & (codes != Status.SKIPPED))
    executor.raise_failures(call, status)
    return [result, status]


def _function_values(call: Call, floor: float | None, xp: Any, w: Array, status: Array) -> Array:
    assert call.function is not None
    if floor is not None:
        xp.maximum(w, w.dtype.type(floor), out=w)
    values = xp.asarray(returned := call.function(w))
    if values.shape != w.shape or values.dtype.kind not in "biufc":
        got = f"{values.dtype} of shape {values.shape}"
        raise ValueError(f"`func` must return numbers of its argument's shape {w.shape}, not {got}")
    if returned is not values and np.ma.is_masked(returned) and (masked := returned.mask.any(-1) & (status == 0)).any():
        place = f" for the matrix at index {tuple(np.argwhere(masked)[0].tolist())}" * (masked.ndim > 0)
        raise ValueError(f"`func` returned a masked value{place}: fill it, with NaN if that matrix should fail")
    return values.astype(np.result_type(w.dtype, np.complex64) if values.dtype.kind == "c" else w.dtype, copy=False)
