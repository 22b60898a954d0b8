"""A whole calibration, from the usable backends to a profile."""

from collections.abc import Callable
from datetime import UTC, datetime
from time import perf_counter
from timeit import repeat

import numpy as np

from batcheig.backends.cpu.identity import cpu_identity
from batcheig.backends.protocol import Backend, Link
from batcheig.backends.registry import BACKENDS
from batcheig.core import BackendError, to_host
from batcheig.engine.calibration.schedule import Schedule
from batcheig.engine.planning.profile import KINDS, Profile, Section

_LARGE_BYTES = 32 << 20
_SMALLEST = KINDS["eigh float32"].sized(2)


def measure_machine(budget: float, workers: int, on_progress: Callable[[str], None]) -> tuple[Profile, float]:
    """The profile, and the share of its trials that other processes disturbed every time."""
    deadline = perf_counter() + budget
    cold_start = next(filter(None, map(start_seconds, BACKENDS.values())), None)
    backends = [backend for backend in BACKENDS.values() if not backend.unavailable()]
    environments = {backend: backend.environment() for backend in backends}
    link = next((measure_link(backend, cold_start) for backend in backends if backend.on_device), None)

    schedule = Schedule(backends, workers, on_progress)
    schedule.run(max(deadline, perf_counter() + budget / 2))  # loading the libraries may have used a short budget up
    record = schedule.record
    disturbed = record.drop_disturbed()
    sections = {
        b.name: Section(environments[b], record.timings(b), link if b.on_device else None, record.faults.get(b))
        for b in backends
    }
    return Profile(cpu_identity(), datetime.now(UTC).isoformat(timespec="seconds"), sections), disturbed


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
        return min(repeat(lambda: to_host(backend.to_memory(array)), timer=perf_counter, number=1, repeat=4))

    assert backend.link is not None
    return Link(
        per_call=round_trip(1),
        per_byte=round_trip(_LARGE_BYTES) / (2 * _LARGE_BYTES),
        cold_start=cold_start or backend.link.cold_start,
    )
