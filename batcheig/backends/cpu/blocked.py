"""cpu-blocked: our own Hermitian and general solvers, with vectors inside the matrix."""

from dataclasses import replace

from batcheig.backends.cpu.costs import CpuCosts
from batcheig.backends.cpu.extension import instruction_set, native_solver
from batcheig.backends.cpu.scipy_lapack import MOST_CALLERS, load_lapack
from batcheig.backends.protocol import HERMITIAN, RIGHT_EIG, Backend, Cost, Solve
from batcheig.core import Problem
from batcheig.operations import Eig

_LARGEST_N = 2048
_COSTS = CpuCosts("cpu-blocked", width_powers=(0, -0.3, -0.8, 0), reduction=0.75, restoration=0.3)


class BlockedBackend(Backend):
    name = "cpu-blocked"
    family = "cpu"
    fallback = "cpu-pool"
    takes = HERMITIAN | {Eig: ("left", *RIGHT_EIG[Eig])}

    def limit(self, problem: Problem) -> str | None:
        if problem.operation.is_hermitian and problem.n > _LARGEST_N:
            return f"the blocked solver works from the CPU's caches, and takes Hermitian n up to {_LARGEST_N:,}"
        return None

    def built_in_cost(self, problem: Problem) -> Cost:
        cost = Cost(per_call=8e-6, per_group=_COSTS.seconds(problem, instruction_set()), contention=0.1)
        operation = problem.operation
        calls_blas = operation.is_hermitian and not {"vectors", "lower", "order"}.issuperset(operation.chosen_options())
        return replace(cost, max_threads=MOST_CALLERS) if calls_blas else cost

    def environment(self) -> dict[str, str]:
        return {"instruction set": instruction_set(), "blas": load_lapack().description}

    def prepare(self, problem: Problem, threads: int) -> Solve:
        load_lapack()
        return native_solver("blocked", problem, threads)
