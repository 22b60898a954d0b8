"""Following eigenpairs along paths, in ranges between which Python sees Ctrl-C."""

import math

import numpy as np

from batcheig.backends.cpu.extension import native
from batcheig.core import Array, DType
from batcheig.engine.execution.job import thread_limit

_RANGE_SECONDS = 0.2
_THREAD_SECONDS = 1e-4
"""The least work that is worth a thread."""


def follow(w: Array, v: Array, dtype: DType, b: Array | None, axis: int, workers: int | None) -> tuple[Array, Array]:
    """Tracked copies of `w` and of `v`, the second in `dtype`. The shapes must fit."""
    *batch, n, k = v.shape
    values, vectors = np.array(w, np.result_type(w.dtype, np.float64), order="C"), np.array(v, dtype, order="C")
    if vectors.size:
        outer, steps, inner = grid = math.prod(batch[:axis]), batch[axis], math.prod(batch[axis + 1 :])
        paths = outer * inner
        b_matrices, b_index = (None, None) if b is None else _indexed(b, dtype, batch)
        arguments = (
            values.view(np.float64).reshape(*grid, k, -1),
            float(np.finfo(w.dtype).eps),
            vectors.reshape(*grid, n, k),
            b_matrices,
            b_index,
            np.full(paths, -1, np.longlong),
            np.tile(np.arange(k, dtype=np.intc), paths),
        )
        step_seconds = 1e-7 + 2e-9 * n * k * (k + n * (b is not None))  # if no match is clear
        threads = min(thread_limit(workers), paths, 1 + int(paths * steps * step_seconds / _THREAD_SECONDS))
        stride = min(steps, 1 + int(_RANGE_SECONDS / step_seconds))
        width = threads * (1 + int(_RANGE_SECONDS / step_seconds / stride))
        for path in range(0, paths, width):
            for step in range(0, steps, stride):
                native.track(*arguments, (path, min(path + width, paths)), (step, min(step + stride, steps)), threads)
    return values.astype(w.dtype, copy=False), vectors


def _indexed(b: Array, dtype: DType, batch: list[int]) -> tuple[Array, Array]:
    """Its distinct matrices, and which of them each step has."""
    b = b[tuple(slice(None) if stride else slice(1) for stride in b.strides[:-2])]
    index = np.arange(math.prod(b.shape[:-2]), dtype=np.longlong).reshape(b.shape[:-2])
    return np.require(b, dtype, ["C", "A"]), np.broadcast_to(index, batch).copy()
