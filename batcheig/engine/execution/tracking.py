"""Following eigenpairs along paths."""

import math
import threading
from collections.abc import Callable
from functools import partial

import numpy as np

from batcheig.backends.cpu.extension import native
from batcheig.core import Array, DType
from batcheig.engine.execution.job import thread_limit

_RANGE_SECONDS = 0.05
"""The most work that the caller's thread does without a look for Ctrl-C. Ties can make it take ten times as long."""
_THREAD_SECONDS = 1e-4
"""The least work that is worth a thread."""


def follow(w: Array, v: Array, dtype: DType, b: Array | None, axis: int, workers: int | None) -> tuple[Array, Array]:
    """Tracked copies of `w` and of `v`, the second in `dtype`. The shapes must fit."""
    *batch, n, k = v.shape
    values, vectors = np.array(w, np.result_type(w.dtype, np.float64), order="C"), np.array(v, dtype, order="C")
    if vectors.size:
        outer, steps, inner = grid = math.prod(batch[:axis]), batch[axis], math.prod(batch[axis + 1 :])
        b_matrices, b_index = (None, None) if b is None else _indexed(b, dtype, batch)
        eps, stop = float(np.finfo(w.dtype).eps), np.zeros(1, bool)
        arguments = (
            values.view(np.float64).reshape(*grid, k, -1),
            eps,
            vectors.reshape(*grid, n, k),
            b_matrices,
            b_index,
        )
        seconds = (
            outer * inner * (steps - 1) * (1e-7 + 2e-9 * n * k * (k + n * (b is not None)))
        )  # if no match is clear
        threads = min(thread_limit(workers), outer * inner, 1 + int(seconds / _THREAD_SECONDS))
        run = partial(native.track, *arguments, stop, threads)
        run() if seconds < _RANGE_SECONDS * threads else _run_aside(run, stop)
    return values.astype(w.dtype, copy=False), vectors


def _run_aside(run: Callable[[], None], stop: Array) -> None:
    """On another thread, since a single step may take seconds and only this one hears Ctrl-C."""
    errors: list[Exception] = []

    def guarded() -> None:
        try:
            run()
        except Exception as error:
            errors.append(error)

    thread = threading.Thread(target=guarded, name="batcheig")
    try:
        thread.start()
        while thread.is_alive():
            thread.join(_RANGE_SECONDS)  # on Windows no signal ends a wait
    except RuntimeError:
        if thread.ident is not None:
            raise
        run()  # the system has no thread to give
    finally:
        stop[0] = True
    if errors:
        raise errors[0]


def _indexed(b: Array, dtype: DType, batch: list[int]) -> tuple[Array, Array]:
    """Its distinct matrices, and which of them each step has."""
    b = b[tuple(slice(None) if stride else slice(1) for stride in b.strides[:-2])]
    index = np.arange(math.prod(b.shape[:-2]), dtype=np.longlong).reshape(b.shape[:-2])
    return np.require(b, dtype, ["C", "A"]), np.broadcast_to(index, batch).copy()
