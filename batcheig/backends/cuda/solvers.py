"""The five backends on cuSOLVER.

Their built-in costs are estimates for a data-centre GPU, not measurements. Calibration corrects them.
"""

from dataclasses import replace
from functools import partial

from batcheig.backends.cuda import cusolver
from batcheig.backends.cuda.backend import CudaBackend
from batcheig.backends.cuda.chunks import ChunkSolver, chunk_size
from batcheig.backends.cuda.general import solve_general
from batcheig.backends.cuda.hermitian import solve_hermitian
from batcheig.backends.cuda.libraries import cusolver_is_before, dotted
from batcheig.backends.protocol import HERMITIAN, RIGHT_EIG, Cost
from batcheig.core import Family, Problem

_LARGEST_N = 32_768
"""Of syevd before CUDA 13; it also keeps n² within the 32 bits of the batched routines."""
_CUDA_13_VERSION = 12000
_GEEV_VERSION = _SYEV_BATCHED_VERSION = 11701
_MOST_STREAMS = 8
_SECONDS_AROUND_THE_SOLVE = 2e-4
_MOST_BLOCKS_AT_ONCE = 100
_BLOCK_SECONDS = 2e-9, 5e-9
"""For each entry, without and with vectors: the passes of before.cu and after.cu, at about an entry a cycle."""
_AROUND = {Family.HERMITIAN: solve_hermitian, Family.GENERAL: solve_general}


class CusolverBackend(CudaBackend):
    most_matrices = 65_535  # the most blocks along the grid's second axis, where batched routines put the stack
    checked_sizes = 3, 40
    routine: cusolver.Routine
    is_batched = False
    takes = HERMITIAN

    def limit(self, problem: Problem) -> str | None:
        if problem.family is Family.HERMITIAN and problem.n > _LARGEST_N:
            if self.is_batched:
                return f"the batched solvers stop at n = {_LARGEST_N:,}"
            if cusolver_is_before(_CUDA_13_VERSION):
                return f"syevd stops at n = {_LARGEST_N:,} before CUDA 13"
        return None

    def chunk_solver(self, problem: Problem, threads: int) -> ChunkSolver:
        return partial(_AROUND[problem.family], problem, self.routine)


class SyevjBackend(CusolverBackend):
    name = "cuda-syevj"
    routine = staticmethod(cusolver.syevj_batched)
    is_batched = True

    def built_in_cost(self, problem: Problem) -> Cost:
        n = problem.n
        return _batched_cost(problem, 1e-4 + 2e-5 * n, 3e-8 * n + (1e-10 if n <= 32 else 1.5e-10) * n**3)


class SyevBatchedBackend(CusolverBackend):
    name = "cuda-syev-batched"
    routine = staticmethod(cusolver.syev_batched)
    is_batched = True
    least_cusolver_version = _SYEV_BATCHED_VERSION
    most_matrices = 16_000  # more have been refused

    def built_in_cost(self, problem: Problem) -> Cost:
        n = problem.n
        return _batched_cost(problem, 2e-4 + 2e-5 * n, 4e-8 * n + 2e-9 * n**2 + 4e-12 * n**3)


class SyevdBackend(CusolverBackend):
    name = "cuda-syevd"
    routine = staticmethod(cusolver.syevd)

    def built_in_cost(self, problem: Problem) -> Cost:
        return _looped_cost(problem)


class GeevBackend(CusolverBackend):
    name = "cuda-geev"
    takes = RIGHT_EIG
    routine = staticmethod(cusolver.geev)
    least_cusolver_version = _GEEV_VERSION

    def built_in_cost(self, problem: Problem) -> Cost:
        return _looped_cost(problem)


class StreamsBackend(CusolverBackend):
    name = "cuda-streams"
    takes = HERMITIAN | RIGHT_EIG

    def chunk_solver(self, problem: Problem, threads: int) -> ChunkSolver:
        routine = {Family.HERMITIAN: cusolver.syevd, Family.GENERAL: cusolver.geev}[problem.family]
        return partial(_AROUND[problem.family], problem, cusolver.fanned_out(routine, min(threads, _MOST_STREAMS)))

    def limit(self, problem: Problem) -> str | None:
        if problem.family is Family.GENERAL and cusolver_is_before(cusolver.CONCURRENT_GEEV_VERSION):
            return f"Xgeev cannot run on several streams before cuSOLVER {dotted(cusolver.CONCURRENT_GEEV_VERSION)}"
        return super().limit(problem)

    def built_in_cost(self, problem: Problem) -> Cost:
        alone = _looped_cost(problem)
        # The larger a matrix, the more of the GPU it takes from the other streams.
        crowding = min(_MOST_STREAMS, 1.2 + problem.n / 500)
        return replace(
            alone, per_call=alone.per_call + 5e-4, per_group=alone.per_group * crowding, max_threads=_MOST_STREAMS
        )


def _weight(problem: Problem) -> float:
    """The work beside that of real single precision with vectors."""
    return (
        (1 if problem.is_single else 2)
        * (2.5 if problem.is_complex else 1)
        * (1 if getattr(problem.operation, "vectors", True) else 0.6)
    )


def _block_seconds(problem: Problem) -> tuple[float, float]:
    """Around cuSOLVER a matrix has one block at any n. Its time, and its share of a chunk whose blocks run together."""
    alone = _BLOCK_SECONDS[bool(getattr(problem.operation, "vectors", True))] * problem.n**2
    return alone, alone / min(_MOST_BLOCKS_AT_ONCE, chunk_size(problem, on_host=False))


def _batched_cost(problem: Problem, latency: float, per_matrix: float) -> Cost:
    """A group is as many matrices as take twice the time of one."""
    alone, share = _block_seconds(problem)
    latency, per_matrix = latency + alone - share, per_matrix * _weight(problem) + share
    group = max(1, round(2 * latency / per_matrix))
    return Cost(
        per_call=_SECONDS_AROUND_THE_SOLVE,
        per_group=max(2 * latency, per_matrix + latency),
        group=group,
        lone_fraction=0.5 if group > 1 else 1.0,
        max_threads=1,
    )


def _looped_cost(problem: Problem) -> Cost:
    n, weight = problem.n, _weight(problem)
    seconds = {
        Family.HERMITIAN: 2e-4 + 1.2e-5 * n + 1e-12 * n**3 * weight,
        Family.GENERAL: 9e-4 + (5e-5 * n + 1.5e-7 * n**2 + 1e-11 * n**3) * weight / (1 if problem.is_single else 2),
    }[problem.family]
    lone, each = (seconds + around for around in _block_seconds(problem))
    return Cost(per_call=_SECONDS_AROUND_THE_SOLVE, per_group=each, lone_fraction=lone / each, max_threads=1)
