"""The two ways to give LAPACK threads: one matrix each (cpu-pool), or all on one matrix (cpu-lapack)."""

from dataclasses import replace

from batcheig.backends.cpu.extension import native_solver
from batcheig.backends.cpu.scipy_lapack import MOST_CALLERS, load_lapack, too_large
from batcheig.backends.protocol import Backend, Cost, Solve
from batcheig.core.problem import Problem


class PoolBackend(Backend):
    name = "cpu-pool"
    family = "cpu"

    def declines(self, problem: Problem) -> str | None:
        return too_large(problem)

    def built_in_cost(self, problem: Problem) -> Cost:
        n = problem.n
        work = (
            (1 if problem.right_vectors else 0.35) * (2 if problem.is_complex else 1) * (1 if problem.hermitian else 5)
        )
        return Cost(per_call=5e-6, per_group=1e-6 + work * (7e-8 * n**2 + 1.5e-10 * n**3), max_threads=MOST_CALLERS)

    def environment(self) -> dict[str, str]:
        return {"blas": load_lapack().description}

    def prepare(self, problem: Problem, threads: int) -> Solve:
        load_lapack()
        return native_solver("lapack", problem, threads)


class LapackBackend(PoolBackend):
    name = "cpu-lapack"
    serial_twin = PoolBackend.name

    def built_in_cost(self, problem: Problem) -> Cost:
        parallel_fraction = max(0.0, 0.9 * (problem.n - 80) / (problem.n + 500))
        return replace(super().built_in_cost(problem), max_threads=1, parallel_fraction=parallel_fraction)

    def prepare(self, problem: Problem, threads: int) -> Solve:
        load_lapack()
        return native_solver("lapack", problem, threads=1, blas_threads=threads)
