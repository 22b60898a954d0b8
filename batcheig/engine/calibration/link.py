"""Timing the way to a device."""

from time import perf_counter
from timeit import repeat

import numpy as np

from batcheig.backends.protocol import Backend, Link
from batcheig.core.errors import BackendError
from batcheig.engine.planning.profile import KINDS

_LARGE_BYTES = 32 << 20
_SMALLEST = KINDS["eigh float32"].sized(2)


def start_seconds(backend: Backend) -> float | None:
    """The time to make a backend ready, or None if it is unavailable or ready already."""
    if backend.is_started():
        return None
    start = perf_counter()
    if backend.unavailable() or backend.declines(_SMALLEST):
        return None
    try:
        backend.prepare(_SMALLEST, 1)
    except BackendError:  # it has failed its self-check, and said so
        return None
    return perf_counter() - start


def measure_link(backend: Backend, cold_start: float | None) -> Link:
    """A process that has started the device cannot time that again, and keeps the built-in figure."""

    def round_trip(size: int) -> float:
        array = np.ones(size, np.uint8)
        return min(repeat(lambda: backend.to_host(backend.to_memory(array)), timer=perf_counter, number=1, repeat=4))

    built_in = backend.built_in_cost(_SMALLEST).link
    assert built_in is not None
    return Link(
        per_call=round_trip(1),
        per_byte=round_trip(_LARGE_BYTES) / (2 * _LARGE_BYTES),
        cold_start=cold_start or built_in.cold_start,
    )
