"""Every backend, by name."""

from batcheig.backends.cpu.blocked import BlockedBackend
from batcheig.backends.cpu.pool import LapackBackend, PoolBackend
from batcheig.backends.cpu.simd import SimdBackend
from batcheig.backends.cuda.lanes import LanesBackend
from batcheig.backends.cuda.solvers import GeevBackend, StreamsBackend, SyevBatchedBackend, SyevdBackend, SyevjBackend
from batcheig.backends.cuda.warp import WarpBackend
from batcheig.backends.protocol import Backend

BACKENDS: dict[str, Backend] = {
    backend.name: backend
    for backend in [
        SimdBackend(),
        PoolBackend(),
        LapackBackend(),
        BlockedBackend(),
        LanesBackend(),
        WarpBackend(),
        SyevjBackend(),
        SyevBatchedBackend(),
        SyevdBackend(),
        GeevBackend(),
        StreamsBackend(),
    ]
}
