"""cpu-blocked: our own Hermitian and general solvers, with vectors inside the matrix."""

from dataclasses import replace

from batcheig.backends.cpu.costs import CpuCosts
from batcheig.backends.cpu.extension import instruction_set, native_solver
from batcheig.backends.cpu.scipy_lapack import load_lapack
from batcheig.backends.protocol import HERMITIAN, RIGHT_EIG, SCHUR, Backend, Cost, Solve
from batcheig.core import Problem
from batcheig.operations import Eig

# As in native/workers/algorithms.cpp and native/runtime/solver.cpp.
_TEAMS_FROM_N = 160
_ROWS_A_MEMBER = 64
_COSTS = CpuCosts("cpu-blocked", width_powers=(0, -0.3, -0.8, 0), reduction=0.75, restoration=0.3)


class BlockedBackend(Backend):
    name = "cpu-blocked"
    family = "cpu"
    fallback = "cpu-pool"
    takes = HERMITIAN | SCHUR | {Eig: ("left", *RIGHT_EIG[Eig])}

    def built_in_cost(self, problem: Problem) -> Cost:
        cost = Cost(per_call=8e-6, per_group=_COSTS.seconds(problem, instruction_set()), contention=0.1)
        if problem.n >= _TEAMS_FROM_N:
            team = problem.n // _ROWS_A_MEMBER
            cost = replace(cost, largest_team=team, parallel_fraction=_parallel_fraction(problem))
        return cost

    def environment(self) -> dict[str, str]:
        return {"instruction set": instruction_set(), "blas": load_lapack().description}

    def prepare(self, problem: Problem, threads: int) -> Solve:
        load_lapack()
        return native_solver("blocked", problem, threads)


def _parallel_fraction(problem: Problem) -> float:
    """Fitted to two threads, and to the serial shares of docs/blocked.md."""
    return 0.97 * (problem.n - 100) / (problem.n + 30)
