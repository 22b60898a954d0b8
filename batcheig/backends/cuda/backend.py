"""What the GPU backends share: availability, the self-check, and the way to and from the device."""

import threading
import warnings
from abc import abstractmethod
from collections.abc import Sequence
from contextlib import ExitStack, nullcontext
from functools import partial
from typing import Any

import numpy as np

from batcheig.backends.cpu.pool import PoolBackend
from batcheig.backends.cuda import libraries
from batcheig.backends.cuda.chunks import ChunkSolver, solve_in_chunks, unpin_after
from batcheig.backends.cuda.libraries import cuda, dotted
from batcheig.backends.cuda.self_check import find_fault
from batcheig.backends.protocol import Backend, Link, Solve
from batcheig.core import Array, Problem, Source, Status, namespace_of, to_host
from batcheig.core.boxes import part_of
from batcheig.core.errors import DeviceError, DeviceMemoryError, SwitchedOffError

_SECOND_TRY_ENTRIES = 1 << 19


class CudaBackend(Backend):
    family = "cuda"
    link = Link(per_call=1e-4, per_byte=2e-10, cold_start=3.0)  # the copy into pinned memory is slower than the bus
    fallback = PoolBackend()

    least_cusolver_version = 0
    most_matrices: int
    """In one chunk."""
    checked_sizes: tuple[int, ...]
    """One n for each of the paths that the solver takes inside."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._proven: set[tuple[Any, ...]] = set()
        self._fault: str | None = None

    @abstractmethod
    def chunk_solver(self, problem: Problem, threads: int) -> ChunkSolver: ...

    def unavailable(self) -> str | None:
        if reason := libraries.why_unavailable() or self._fault:
            return reason
        if (version := cuda().cusolver_version) < self.least_cusolver_version:
            return f"it needs cuSOLVER {dotted(self.least_cusolver_version)}, and {dotted(version)} is installed"
        return None

    def is_started(self) -> bool:
        return libraries.is_loaded()

    def environment(self) -> dict[str, str]:
        runtime = cuda().xp.cuda.runtime
        gpu = runtime.getDeviceProperties(runtime.getDevice())["name"].decode()
        return {"gpu": gpu, "cusolver": dotted(cuda().cusolver_version), "cupy": cuda().xp.__version__}

    def to_memory(self, array: Array) -> Array:
        return cuda().xp.asarray(array)

    def prepare(self, problem: Problem, threads: int, second_try: bool = True) -> Solve:
        unchecked = self._unchecked(problem, threads)

        def solve(a: Source, b: Source | None, outputs: Sequence[Array], status: Array, scratch: Any) -> int:
            with _device_of(problem), ExitStack() as cleanup:
                self._prove(problem, threads)  # again, since host arrays go to whichever device is current
                cleanup.callback(unpin_after, problem)
                failures = unchecked(a, b, outputs, status, scratch)
                if failures and second_try and self.fallback and (status == Status.NOT_CONVERGED).any():
                    failures -= _second_try(self.fallback.prepare(problem, threads), problem, a, b, outputs, status)
                return failures

        with _device_of(problem):
            self._prove(problem, threads)
        return solve

    def _unchecked(self, problem: Problem, threads: int) -> Solve:
        return partial(solve_in_chunks, problem, self.chunk_solver(problem, threads), self.most_matrices)

    def _prove(self, problem: Problem, threads: int) -> None:
        key = cuda().xp.cuda.runtime.getDevice(), problem.family, problem.dtype
        with self._lock:
            if key not in self._proven and not self._fault:
                if refusal := self.limit(problem):  # the plan may have been made while another device was current
                    raise DeviceError(f"{self.name} cannot solve {problem}: {refusal}")
                if fault := self._find_fault(problem, threads):
                    self._fault = f"it failed its self-check: {fault}"
                    warnings.warn(f"{self.name} is switched off, as {self._fault}", RuntimeWarning, stacklevel=2)
                else:
                    self._proven.add(key)
        if self._fault:
            raise SwitchedOffError(f"{self.name}: {self._fault}")

    def _find_fault(self, problem: Problem, threads: int) -> str | None:
        try:
            return find_fault(partial(self._unchecked, threads=threads), problem, self.checked_sizes)
        except DeviceMemoryError:
            raise  # a GPU that is full today is not broken
        except Exception as error:
            return f"{type(error).__name__}: {error}"


def _second_try(solve: Solve, problem: Problem, a: Any, b: Any, outputs: Sequence[Array], status: Array) -> int:
    """On the host, a few matrices at a time. Returns how many it has solved."""
    unconverged, step = np.flatnonzero(status == Status.NOT_CONVERGED), 1 + _SECOND_TRY_ENTRIES // problem.entries
    for chosen in (unconverged[start : start + step] for start in range(0, len(unconverged), step)):
        index = np.unravel_index(chosen, status.shape) if status.ndim else np.newaxis
        solved, codes = [np.empty(*spec) for spec in problem.outputs(chosen.shape)], np.zeros(chosen.shape, np.int8)
        solve(to_host(part_of(a, index)), to_host(part_of(b, index)), solved, codes, None)
        for target, values in zip([*outputs, status], [*solved, codes], strict=True):
            target[index] = namespace_of(target).asarray(values)
    return int(np.count_nonzero(status.flat[unconverged] == Status.OK))


def _device_of(problem: Problem) -> Any:
    return nullcontext() if problem.device is None else cuda().xp.cuda.Device(problem.device)
