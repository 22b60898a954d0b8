"""cpu-blocked: our own reduction and divide and conquer, with vectors inside the matrix and one matrix per thread."""

from batcheig.backends.cpu.extension import native_solver
from batcheig.backends.cpu.scipy_lapack import MOST_CALLERS, load_lapack
from batcheig.backends.protocol import Backend, Cost, Solve
from batcheig.core.problem import Problem

_LARGEST_N = 4096


class BlockedBackend(Backend):
    name = "cpu-blocked"
    family = "cpu"
    fallback = "cpu-pool"

    def declines(self, problem: Problem) -> str | None:
        if not problem.hermitian:
            return "the blocked solver takes Hermitian matrices only"
        if problem.n > _LARGEST_N:
            return f"the blocked solver works from the CPU's caches, and takes n up to {_LARGEST_N:,}"
        return None

    def built_in_cost(self, problem: Problem) -> Cost:
        n = problem.n
        work = (
            (1 if problem.right_vectors else 0.35) * (3 if problem.is_complex else 1) * (1 if problem.is_single else 2)
        )
        return Cost(per_call=5e-6, per_group=8e-6 + work * (8e-9 * n**2 + 6e-11 * n**3), max_threads=MOST_CALLERS)

    def prepare(self, problem: Problem, threads: int) -> Solve:
        load_lapack()
        return native_solver("blocked", problem, threads)
