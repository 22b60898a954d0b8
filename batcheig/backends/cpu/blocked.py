"""cpu-blocked: our own reduction and divide and conquer, with vectors inside the matrix and one matrix per thread."""

from dataclasses import replace

from batcheig.backends.cpu.extension import native_solver
from batcheig.backends.cpu.scipy_lapack import MOST_CALLERS, load_lapack
from batcheig.backends.protocol import Backend, Cost, Solve
from batcheig.core.problem import Problem

_LARGEST_N = 2048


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
        n, flops = problem.n, 4 if problem.is_complex else 1
        share = len(problem.selected) / n if problem.right_vectors else 0
        # Seconds in single precision: the reduction, then the merges' products and the back-transformation.
        cubic = 1.8e-11 * flops + share * (1.2e-11 + 2.4e-11 * flops)
        quadratic = 4.5e-9 + share * 3e-9
        if problem.pencil or problem.function is not None:
            cubic += 6e-11 * flops
        cost = Cost(per_call=5e-6, per_group=5e-6 + (quadratic + cubic * n) * n**2 * (1 if problem.is_single else 2))
        calls_blas = problem.pencil or problem.subset or problem.function is not None
        return replace(cost, max_threads=MOST_CALLERS) if calls_blas else cost

    def prepare(self, problem: Problem, threads: int) -> Solve:
        load_lapack()
        return native_solver("blocked", problem, threads)
