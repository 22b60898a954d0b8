"""The calls to cuSOLVER. Each takes a contiguous stack, which it reads as column-major and overwrites.

Each runs on the current stream and waits for it, since only then may the handle and the workspace be used again.
"""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from itertools import pairwise
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from batcheig.backends.cuda.libraries import cuda, cusolver_is_before
from batcheig.backends.cuda.pools import STREAMS, Pool, on_stream
from batcheig.core import Array

Routine: TypeAlias = Callable[[Array, Array, Array | None, Array], None]
"""``routine(a, w, v, info)``. `v` is None if no vectors are wanted; a Hermitian routine leaves them in `a`."""

CONCURRENT_GEEV_VERSION = 12004
"""Before this one, calls of Xgeev race with each other even on separate handles."""
_CLEAN_WORKSPACE_VERSION = 11703
"""Before this one, XsyevBatched reads its workspace before writing it."""

NO_VECTORS, VECTORS = 0, 1  # cusolverEigMode_t
INTERNAL_ERROR = 7  # cusolverStatus_t
LOWER = 0  # cublasFillMode_t
DATA_TYPES = {"f": 0, "d": 1, "F": 4, "D": 5}  # cudaDataType
_LETTERS = {"f": "s", "d": "d", "F": "c", "D": "z"}

_geev_lock = threading.Lock()


class _Handles(NamedTuple):
    library: int
    params: int
    jacobi: int
    """At its defaults: machine accuracy, 100 sweeps, ascending eigenvalues."""


def _create_handles() -> _Handles:
    dn = cuda().cusolver
    try:
        return _Handles(dn.create(), dn.create_params(), dn.create_syevj_info())
    except cuda().cusolver_error as error:
        if getattr(error, "status", None) == INTERNAL_ERROR:  # how it reports a full GPU here
            raise MemoryError("cuSOLVER has no memory for a handle") from error
        raise


_HANDLES = Pool(_create_handles)


class _Lease:
    """The handles, and the workspace that must outlive the work."""

    def __init__(self, handles: _Handles) -> None:
        self.handle, self.params, self.jacobi = handles
        self._buffers: list[Array] = []

    def workspace(self, device_bytes: int, host_bytes: int, zeroed: bool = False) -> tuple[int, int, int, int]:
        xp = cuda().xp
        device = (xp.zeros if zeroed else xp.empty)(max(1, device_bytes), np.uint8)
        host = cuda().empty_pinned(max(1, host_bytes), np.uint8)
        self._buffers += [device, host]
        return device.data.ptr, device_bytes, host.ctypes.data, host_bytes


@contextmanager
def _lease() -> Iterator[_Lease]:
    stream = cuda().xp.cuda.get_current_stream()
    with _HANDLES.borrowed() as handles:
        cuda().cusolver.set_stream(handles.library, stream.ptr)
        lease = _Lease(handles)
        try:
            yield lease
        finally:
            stream.synchronize()


def _pointers(stack: Array) -> range:
    """Where each item of a contiguous stack is."""
    return range(stack.data.ptr, stack.data.ptr + stack.nbytes, stack.nbytes // len(stack))


def _mode(v: Array | None) -> int:
    return NO_VECTORS if v is None else VECTORS


def _hermitian_arguments(lease: _Lease, a: Array, w: Array, v: Array | None, k: int = 0) -> tuple[int, ...]:
    """What Xsyevd, XsyevBatched and their workspace queries start with, from matrix k on."""
    n, type_a, type_w = a.shape[-1], DATA_TYPES[a.dtype.char], DATA_TYPES[w.dtype.char]
    return (
        lease.handle,
        lease.params,
        _mode(v),
        LOWER,
        n,
        type_a,
        _pointers(a)[k],
        n,
        type_w,
        _pointers(w)[k],
        type_a,
    )


def syevj_batched(a: Array, w: Array, v: Array | None, info: Array) -> None:
    dn, (count, n, _) = cuda().cusolver, a.shape
    name = f"{_LETTERS[a.dtype.char]}{'he' if a.dtype.kind == 'c' else 'sy'}evj_batched"
    with _lease() as lease:
        arguments = lease.handle, _mode(v), LOWER, n, a.data.ptr, n, w.data.ptr
        elements = getattr(dn, f"{name}_buffer_size")(*arguments, lease.jacobi, count)
        if elements < 0:
            raise MemoryError("the workspace of syevjBatched overflows 32 bits")
        work = lease.workspace(elements * a.itemsize, 0)[0]
        getattr(dn, name)(*arguments, work, elements, info.data.ptr, lease.jacobi, count)


def syev_batched(a: Array, w: Array, v: Array | None, info: Array) -> None:
    dn = cuda().cusolver
    with _lease() as lease:
        arguments = _hermitian_arguments(lease, a, w, v)
        device_bytes, host_bytes = dn.xsyev_batched_buffer_size(*arguments, len(a))
        workspace = lease.workspace(device_bytes, host_bytes, cusolver_is_before(_CLEAN_WORKSPACE_VERSION))
        dn.xsyev_batched(*arguments, *workspace, info.data.ptr, len(a))


def syevd(a: Array, w: Array, v: Array | None, info: Array) -> None:
    dn = cuda().cusolver
    with _lease() as lease:
        workspace = lease.workspace(*dn.xsyevd_buffer_size(*_hermitian_arguments(lease, a, w, v)))
        for k, info_k in enumerate(_pointers(info)):
            dn.xsyevd(*_hermitian_arguments(lease, a, w, v, k), *workspace, info_k)


def geev(a: Array, w: Array, v: Array | None, info: Array) -> None:
    """`w` is complex. `v` has the dtype of `a`, so that a real matrix's conjugate pair fills two real columns."""
    dn, n, type_a, type_w = cuda().cusolver, a.shape[-1], DATA_TYPES[a.dtype.char], DATA_TYPES[w.dtype.char]
    alone: Any = _geev_lock if cusolver_is_before(CONCURRENT_GEEV_VERSION) else nullcontext()

    def arguments(k: int) -> tuple[int, ...]:
        matrix, values, left = (type_a, _pointers(a)[k], n), (type_w, _pointers(w)[k]), (type_a, 0, 1)
        right = left if v is None else (type_a, _pointers(v)[k], n)
        return lease.handle, lease.params, NO_VECTORS, _mode(v), n, *matrix, *values, *left, *right, type_a

    with alone, _lease() as lease:
        workspace = lease.workspace(*dn.xgeev_buffer_size(*arguments(0)))
        for k, info_k in enumerate(_pointers(info)):
            dn.xgeev(*arguments(k), *workspace, info_k)


def potrf_batched(b: Array, info: Array) -> None:
    """The lower Cholesky factors. The other triangle is used as workspace."""
    xp, n, where = cuda().xp, b.shape[-1], _pointers(b)
    pointers = xp.asarray(np.arange(where.start, where.stop, where.step, dtype=np.int64))
    factor = getattr(cuda().cusolver, f"{_LETTERS[b.dtype.char]}potrf_batched")
    with _lease() as lease:
        factor(lease.handle, LOWER, n, pointers.data.ptr, n, info.data.ptr, len(b))


def fanned_out(routine: Routine, streams: int) -> Routine:
    """Share a stack among streams. Each needs a host thread, because these routines wait on the host inside."""

    def solve_shares(a: Array, w: Array, v: Array | None, info: Array) -> None:
        xp, shares = cuda().xp, min(streams, len(a))
        if shares == 1:
            return routine(a, w, v, info)
        from concurrent.futures import ThreadPoolExecutor

        def solve_share(share: slice) -> None:
            xp.cuda.Device(a.device.id).use()
            with STREAMS.borrowed() as stream, on_stream(stream):
                routine(a[share], w[share], None if v is None else v[share], info[share])

        xp.cuda.get_current_stream().synchronize()  # the other streams do not wait for this one's work
        edges = [len(a) * k // shares for k in range(shares + 1)]
        with ThreadPoolExecutor(shares, "batcheig-cuda") as threads:
            list(threads.map(solve_share, [slice(*pair) for pair in pairwise(edges)]))

    return solve_shares
