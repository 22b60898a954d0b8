"""A whole calibration, from the usable backends to a profile."""

from collections.abc import Callable
from datetime import UTC, datetime
from time import perf_counter

from batcheig.backends.cpu.identity import cpu_identity
from batcheig.backends.registry import BACKENDS
from batcheig.engine.calibration.link import measure_link, start_seconds
from batcheig.engine.calibration.schedule import Schedule
from batcheig.engine.planning.profile import Profile, Section


def measure_machine(budget: float, workers: int, on_progress: Callable[[str], None]) -> Profile:
    deadline = perf_counter() + budget
    cold_start = next(filter(None, map(start_seconds, BACKENDS.values())), None)
    backends = [backend for backend in BACKENDS.values() if not backend.unavailable()]
    environments = {backend: backend.environment() for backend in backends}
    link = next((measure_link(backend, cold_start) for backend in backends if backend.on_device), None)

    schedule = Schedule(backends, workers, on_progress)
    schedule.run(max(deadline, perf_counter() + budget / 2))  # loading the libraries may have used a short budget up
    record = schedule.record
    sections = {
        b.name: Section(environments[b], record.timings(b), link if b.on_device else None, record.faults.get(b))
        for b in backends
    }
    return Profile(cpu_identity(), datetime.now(UTC).isoformat(timespec="seconds"), sections)
