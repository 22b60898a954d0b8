"""Every backend, by name."""

from batcheig.backends.cpu.pool import LapackBackend, PoolBackend
from batcheig.backends.cpu.simd import SimdBackend
from batcheig.backends.protocol import Backend

BACKENDS: dict[str, Backend] = {
    backend.name: backend
    for backend in [
        SimdBackend(),
        PoolBackend(),
        LapackBackend(),
    ]
}
