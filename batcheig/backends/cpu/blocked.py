"""cpu-blocked: our own Hermitian and general solvers, with vectors inside the matrix."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

from batcheig.backends.cpu.backend import CpuBackend
from batcheig.backends.cpu.costs import CpuCosts
from batcheig.backends.cpu.extension import instruction_set
from batcheig.backends.cpu.pool import PoolBackend
from batcheig.backends.cpu.scipy_lapack import load_lapack
from batcheig.backends.protocol import HERMITIAN, RIGHT_EIG, SCHUR, Cost
from batcheig.core import Problem
from batcheig.operations import Eig

# As in native/runtime/tuning.hpp.
_TEAMS_FROM_N = 160
_ROWS_A_MEMBER = 64
_COSTS = CpuCosts("cpu-blocked", width_powers=(0, -0.3, -0.8, 0), reduction=0.75, restoration=0.3)


class BlockedBackend(CpuBackend):
    name = "cpu-blocked"
    algorithm = "blocked"
    fallback = PoolBackend()
    takes = HERMITIAN | SCHUR | {Eig: ("left", *RIGHT_EIG[Eig])}

    def built_in_cost(self, problem: Problem) -> Cost:
        cost = Cost(per_call=8e-6, per_group=_COSTS.seconds(problem, instruction_set()), contention=0.1)
        if problem.n >= _TEAMS_FROM_N:
            team = problem.n // _ROWS_A_MEMBER
            cost = replace(cost, largest_team=team, parallel_fraction=_parallel_fraction(problem))
        return cost

    def environment(self) -> dict[str, str]:
        return {"instruction set": instruction_set(), "blas": load_lapack().description}

    @contextmanager
    def shrunk(self) -> Iterator[None]:
        """For checks: in what is prepared meanwhile, every method for large matrices begins below n = 50."""
        self.algorithm = "shrunk blocked"
        try:
            yield
        finally:
            del self.algorithm


def _parallel_fraction(problem: Problem) -> float:
    """Fitted to two threads, and to the serial shares of docs/blocked.md."""
    return 0.97 * (problem.n - 100) / (problem.n + 30)
