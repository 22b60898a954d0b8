"""Noticing that other processes take the CPUs that calibration is timing."""

import sys
from time import perf_counter, process_time

from batcheig.backends.cpu.extension import native

_PROBE_SECONDS = 0.125 if sys.platform == "win32" else 0.03
"""Several of the scheduler's turns, and several ticks of the clock of CPU time."""
_LEAST_SHARE = 0.85


def is_quiet(threads: int) -> bool:
    """Whether so many busy threads each get a CPU. One bad reading may be a passing hiccup."""
    return any(_cpu_share(threads) >= _LEAST_SHARE for _ in range(2))


def _cpu_share(threads: int) -> float:
    start, used = perf_counter(), process_time()
    native.spin(threads, _PROBE_SECONDS)
    return (process_time() - used) / (threads * (perf_counter() - start))
