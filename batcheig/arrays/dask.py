"""Dask arrays. The result is lazy, and each chunk of the batch is one task, planned on the worker that runs it."""

import math
from functools import partial
from operator import getitem
from typing import Any

import dask
import dask.array as da
import numpy as np

from batcheig import engine
from batcheig.arrays.numpy import as_numbers
from batcheig.autodiff.portable import with_scoped_options
from batcheig.core import Array, BatchError, Call, Packed, Shape, Spec, Triangle, check_mask, describe, spec_of
from batcheig.core.errors import relocated


def solve(call: Call) -> list[Array]:
    _refuse_eager_options(call)
    call, a, b, where = _in_a_task(call), _stack(call.a, "a"), _stack(call.b, "b"), call.where
    batch, specs = _describe(call, a, b)
    if where is not None:
        where = _as_dask(where, "where")
        check_mask(where.shape, where.dtype, batch)

    axes = tuple(range(len(batch)))

    def indexed(x: Array | None, *matrix_axes: int) -> tuple[Any, Any]:
        return x, None if x is None else (*axes, *matrix_axes)[len(axes) + len(matrix_axes) - x.ndim :]

    operands = [*indexed(a, -2, -1), *indexed(b, -2, -1), *indexed(where)]
    for axis, size in enumerate(batch):  # a task learns where it is from its share of these
        operands += [da.arange(size, chunks=-1), (axis,)]
    task = partial(_solve_chunk, call, math.prod(batch), [dtype for _, dtype in specs])
    solved = _blockwise(task, axes, *operands, token="batcheig", dtype=object)

    def output(k: int, shape: Shape, dtype: Any) -> Array:
        new_axes = dict(list(enumerate(shape))[len(axes) :])
        return _blockwise(getitem, (*axes, *new_axes), solved, axes, k, None, new_axes=new_axes, dtype=dtype)

    return [output(k, *spec) for k, spec in enumerate(specs)]


def plan(call: Call) -> engine.Plan:
    """For the largest chunk, on this machine."""
    call, a, b = _in_a_task(call), _stack(call.a, "a"), _stack(call.b, "b")
    _describe(call, a, b)
    chunks = [(x.chunksize, x.dtype) for x in ([a] if b is None else da.broadcast_arrays(a, b))]
    return engine.plan_for(call, chunks[0], None if b is None else chunks[1])


def _blockwise(function: Any, axes: tuple[int, ...], *operands: Any, dtype: Any, **keywords: Any) -> Array:
    meta = np.empty((0,) * len(axes), dtype)  # or Dask would call the function to find out
    return da.blockwise(function, axes, *operands, concatenate=True, meta=meta, **keywords)


def _in_a_task(call: Call) -> Call:
    """Dask already runs one task for each core."""
    return with_scoped_options(call.on(None), default_workers=1)


def _refuse_eager_options(call: Call) -> None:
    if call.out is not None:
        raise TypeError("`out` cannot be used with Dask arrays, which are lazy: write the result with dask.array.store")
    call.operation.require_fixed_shapes("with Dask")
    if call.options.progress:
        raise ValueError(
            "`progress` cannot follow a lazy Dask array: use dask.diagnostics.ProgressBar or the dashboard"
        )


def _as_dask(x: Any, name: str) -> Array:
    if not isinstance(x, da.Array):
        return da.from_array(as_numbers(x, name))
    if any(map(math.isnan, x.shape)):
        raise ValueError(f"`{name}` has chunks of unknown size: call its `compute_chunk_sizes()` first")
    if type(x._meta) is not np.ndarray:
        kind = f"{type(x._meta).__module__}.{type(x._meta).__name__}"
        raise TypeError(f"`{name}` is a Dask array of {kind} chunks: make them NumPy arrays with `map_blocks`")
    return x


def _stack(x: Any, name: str) -> Any:
    """Full matrices, each in one chunk."""
    if not isinstance(x, Packed):
        return None if x is None else _with_whole(_as_dask(x, name), 2)
    triangle = Triangle.of(x, lambda array: _as_dask(array, name), da)
    entries, n = _with_whole(da.concatenate(triangle.parts, axis=-1), 1), triangle.shape[-1]
    axes = tuple(range(entries.ndim - 1))
    unpack = partial(lambda layout, entries: layout._replace(parts=(entries,)).dense(), triangle._replace(parts=()))
    return _blockwise(unpack, (*axes, -2, -1), entries, (*axes, -3), new_axes={-2: n, -1: n}, dtype=entries.dtype)


def _with_whole(x: Array, trailing: int) -> Array:
    """With the last axes in one chunk. The batch keeps its chunks, unless they would outgrow Dask's limit."""
    whole = dict.fromkeys(range(x.ndim)[-trailing:], -1)
    if all(x.numblocks[axis] == 1 for axis in whole):
        return x
    size = math.prod(x.chunksize[:-trailing] + x.shape[-trailing:]) * x.itemsize
    is_too_large = size > dask.utils.parse_bytes(dask.config.get("array.chunk-size"))
    return x.rechunk(dict.fromkeys(range(x.ndim), "auto") | whole if is_too_large else whole)


def _describe(call: Call, a: Array, b: Array | None) -> tuple[Shape, list[Spec]]:
    """The batch, and the outputs followed by the status."""
    problem, batch = describe(call, spec_of(a), spec_of(b))
    outputs = problem.outputs(batch)
    if call.function is not None:
        # Only calling it tells what its values are.
        sample = np.broadcast_to(np.eye(a.shape[-1], dtype=a.dtype), (1,) * len(batch) + a.shape[-2:])
        *solved, _ = engine.solve(call.with_options(on_error="nan", backend="cpu").on(sample))
        outputs = [(batch + x.shape[len(batch) :], x.dtype) for x in solved]
    return batch, [*outputs, (batch, np.dtype(np.int8))]


def _solve_chunk(
    call: Call, count: int, dtypes: list[Any], a: Array, b: Array | None, where: Array | None, *indices: Array
) -> tuple[Array, ...]:
    try:
        *outputs, status = engine.solve(call.on(a, b, None, where))
    except BatchError as error:
        raise relocated(error, [index[0] for index in indices], count) from None
    if outputs[0].dtype != dtypes[0]:
        raise TypeError(f"`func` must return one dtype for every chunk, but gave {dtypes[0]} and {outputs[0].dtype}")
    return *outputs, status
