"""Feeding a range of a stack to the GPU in chunks that fit, from the host's memory or the device's."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from itertools import chain, cycle
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from batcheig.backends.cuda.libraries import cuda
from batcheig.backends.cuda.pools import STREAMS, on_stream
from batcheig.backends.cuda.scaling import converted
from batcheig.core import (
    Array,
    DeviceError,
    DeviceMemoryError,
    Problem,
    Source,
    Status,
    Triangle,
    fill_with_nan,
    namespace_of,
)
from batcheig.core.boxes import Box, boxes, part_of

_HOST_CHUNK_BYTES = 32 << 20
_DEVICE_CHUNK_BYTES = 256 << 20
_IDLE_BYTES_KEPT = 64 << 20
_STAGES = 3  # upload, solve, download


class Stack(NamedTuple):
    matrices: Array
    """Contiguous on the device, (count, n, n), of the problem's `result_dtype`, and not to be changed."""
    lower: bool
    """Which triangle of Hermitian matrices holds them."""


ChunkSolver: TypeAlias = Callable[[Stack, Stack | None, Sequence[Array]], Array]
"""``solver(a, b, outputs)`` fills contiguous device arrays on the current stream, and returns the int8 status there.

A `b` that the stack shares is one matrix. The outputs of a matrix that fails may hold anything.
"""


@dataclass(frozen=True)
class _Range:
    problem: Problem
    solver: ChunkSolver
    a: Source
    b: Source | None
    outputs: Sequence[Array]
    status: Array
    waiting: Array
    """Which matrices are still to be solved."""


def solve_in_chunks(
    problem: Problem,
    solver: ChunkSolver,
    most_matrices: int,
    a: Source,
    b: Source | None,
    outputs: Sequence[Array],
    status: Array,
    scratch: dict[str, Any] | None,
) -> int:
    """A `Solve`, given the first three arguments."""
    work = _Range(problem, solver, a, b, outputs, status, np.asarray(status == Status.OK.value))
    pool, left_alone = cuda().xp.get_default_memory_pool(), np.count_nonzero(status)
    idle = pool.free_bytes()
    try:
        _run_what_fits(work, most_matrices, {} if scratch is None else scratch)
    finally:
        if pool.free_bytes() - idle > _IDLE_BYTES_KEPT:  # PyTorch and JAX cannot use what lies in CuPy's pool
            pool.free_all_blocks()
    return int(np.count_nonzero(status) - left_alone)


def chunk_size(problem: Problem, on_host: bool) -> int:
    return max(1, (_HOST_CHUNK_BYTES if on_host else _DEVICE_CHUNK_BYTES) // (problem.n**2 * problem.dtype.itemsize))


def unpin_after(problem: Problem) -> None:
    """CuPy keeps pinned memory for good. Chunks bound it, unless a single matrix is large."""
    if problem.entries * problem.dtype.itemsize > _IDLE_BYTES_KEPT:
        cuda().xp.get_default_pinned_memory_pool().free_all_blocks()


def _run_what_fits(work: _Range, most_matrices: int, scratch: dict[str, Any]) -> None:
    """A chunk that the GPU or cuSOLVER refuses is halved."""
    problem, matrices = work.problem, work.status.size
    size = scratch.get("chunk") or min(most_matrices, chunk_size(problem, problem.device is None))
    while True:
        try:
            return _run(work, size)
        except Exception as error:
            is_full = cuda().is_out_of_memory(error)
            if not is_full and not isinstance(error, cuda().cusolver_error):
                raise
            cause = str(error)  # the error itself would keep the chunk's memory
        if min(size, matrices) == 1:
            matrix = f"one {problem.n:,}×{problem.n:,} {problem.dtype} matrix"
            if is_full:
                raise DeviceMemoryError(f"the GPU has too little free memory to solve {matrix}")
            raise DeviceError(f"cuSOLVER fails on {matrix}: {cause}")
        size = scratch["chunk"] = min(size, matrices) // 2


def _run(work: _Range, size: int) -> None:
    """Each chunk lives on one stream. Host chunks take turns on three, so that copies overlap the solves."""
    with ExitStack() as cleanup:
        streams = [cuda().xp.cuda.get_current_stream()]
        overlaps = work.problem.device is None and 1 < size < work.status.size
        if overlaps:
            streams = [cleanup.enter_context(STREAMS.borrowed()) for _ in range(_STAGES)]
        for stream in streams:
            cleanup.callback(stream.synchronize)  # after an error, no copy may outlive its buffer
        wanted = (box for box in boxes(work.status.shape, size) if work.waiting[box].any())
        if overlaps:
            _overlap(_Chunk(work, box, stream) for box, stream in zip(wanted, cycle(streams)))
        else:
            for box in wanted:
                _Chunk(work, box, streams[0]).solve().finish()


def _overlap(chunks: Iterator["_Chunk"]) -> None:
    uploaded = solved = None
    for chunk in chain(chunks, [None] * (_STAGES - 1)):
        if uploaded is not None:
            uploaded.solve()
        if solved is not None:
            solved.finish()
        uploaded, solved = chunk, uploaded


class _Chunk:
    """The waiting matrices of one box. Making it queues its input, `solve` queues the rest, and `finish` waits."""

    def __init__(self, work: _Range, box: Box, stream: Any) -> None:
        self.work, self.box, self.stream, self.on_host = work, box, stream, work.problem.device is None
        waiting = work.waiting[box]
        self.count = int(np.count_nonzero(waiting))
        self.is_whole = self.count == waiting.size
        self.chosen: Any = ... if self.is_whole else np.nonzero(waiting)
        self.shape = waiting.shape if self.is_whole else (self.count,)
        self.targets = [output[box] for output in work.outputs]
        self.pinned: list[Array] = []
        with on_stream(stream):
            self.a = self._stack(part_of(part_of(work.a, box), self.chosen))
            self.b = None if work.b is None else self._stack(self._distinct(part_of(work.b, box)))

    def solve(self) -> "_Chunk":
        with on_stream(self.stream):
            self.results = [self._result_for(target) for target in self.targets]
            self.device_codes = self.work.solver(self.a, self.b, self.results)
            self.codes = self._download(self.device_codes)
            self.delivered = list(map(self._download, self.results)) if self.on_host else self.results
        return self

    def finish(self) -> None:
        self.stream.synchronize()
        if self.codes.any():
            for values in self.delivered:
                fill_with_nan(values, self.codes != Status.OK)
            self.work.status[self.box][self.chosen] = self.codes.reshape(self.shape)
        for target, values in zip(self.targets, self.delivered, strict=True):
            if not self._is_in_place(target):
                target[self.chosen] = values.reshape(self.shape + values.shape[1:])
        self.work.waiting[self.box] = False

    def _distinct(self, b: Source) -> Any:
        if isinstance(b, Triangle) or any(
            size > 1 and step for size, step in zip(b.shape[:-2], b.strides, strict=False)
        ):
            return part_of(b, self.chosen)
        return b[(0,) * (b.ndim - 2)]

    def _stack(self, source: Source) -> Stack:
        n = self.work.problem.n
        if isinstance(source, Triangle):
            matrices, lower = source.spread(namespace_of(source.parts[0])), not source.upper
        else:
            matrices, lower = source, getattr(self.work.problem.operation, "lower", True)
        return Stack(self._fetch(matrices).reshape(-1, n, n), lower)

    def _result_for(self, target: Array) -> Array:
        shape = (self.count, *target.shape[self.work.waiting[self.box].ndim :])
        return target.reshape(shape) if self._is_in_place(target) else cuda().xp.empty(shape, target.dtype)

    def _download(self, array: Array) -> Array:
        self.pinned.append(cuda().empty_pinned(array.shape, array.dtype))
        return array.get(out=self.pinned[-1], blocking=False)

    def _fetch(self, matrices: Array) -> Array:
        """The matrices as `Stack` wants them."""
        dtype = self.work.problem.result_dtype
        if not self.on_host:
            return converted(matrices, dtype)
        pinned, on_device = cuda().empty_pinned(matrices.shape, dtype), cuda().xp.empty(matrices.shape, dtype)
        self.pinned.append(pinned)
        with np.errstate(all="ignore"):  # what overflows is reported per matrix
            pinned[...] = matrices
        on_device.set(pinned)
        return on_device

    def _is_in_place(self, target: Array) -> bool:
        """Whether the solver writes straight into this part of an output."""
        return not self.on_host and self.is_whole and bool(target.flags.c_contiguous)
