"""What cuda-lanes and cuda-warp share: one launch solves a chunk from start to finish."""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from batcheig.backends.cuda.backend import CudaBackend
from batcheig.backends.cuda.chunks import ChunkSolver, Stack
from batcheig.backends.cuda.compiler import Grid, c_type, launch, task_argument
from batcheig.backends.cuda.libraries import cuda
from batcheig.backends.cuda.scaling import converted, scale_into
from batcheig.backends.cuda.solvers import SyevBatchedBackend, SyevjBackend
from batcheig.backends.protocol import Cost
from batcheig.core import Array, Family, Problem

_FLOPS_FOR_N_CUBED = 25
_FLOPS_A_SECOND = 1e11
"""In single precision: under a hundredth of a data-centre GPU's peak."""
_MATRICES_AT_ONCE = 1024
_BATCHED = SyevjBackend(), SyevBatchedBackend()


class KernelBackend(CudaBackend):
    kernel: str
    most_matrices = 1 << 26

    def macros(self, problem: Problem) -> dict[str, Any]:
        is_hermitian = problem.family is Family.HERMITIAN
        return {"REAL": c_type(problem.dtype), "COMPLEX": int(problem.is_complex), "HERMITIAN": int(is_hermitian)}

    @abstractmethod
    def grid(self, problem: Problem, count: int) -> Grid: ...

    def last_arguments(self, problem: Problem) -> list[Any]:
        return []

    def built_in_cost(self, problem: Problem) -> Cost:
        """Until calibration has timed it, it is not believed to beat a batched solver of cuSOLVER's."""
        if rivals := [backend.built_in_cost(problem) for backend in _BATCHED if backend.knows(problem)]:
            best = min(rivals, key=lambda cost: cost.per_group / cost.group)
            return replace(best, per_group=1.25 * best.per_group)
        flops = _FLOPS_FOR_N_CUBED * (problem.n + 2) ** 3 * problem.dtype.itemsize / 4 * (1 + problem.is_complex)
        seconds = _MATRICES_AT_ONCE * flops / _FLOPS_A_SECOND
        return Cost(per_call=8e-5, per_group=seconds, group=_MATRICES_AT_ONCE, max_threads=1)

    def chunk_solver(self, problem: Problem, threads: int) -> ChunkSolver:
        return partial(self._solve, problem, self.macros(problem), task_argument(problem))

    def _solve(
        self, problem: Problem, macros: dict[str, Any], task: Array, a: Stack, b: Stack | None, outputs: Sequence[Array]
    ) -> Array:
        xp, count, b = cuda().xp, len(a.matrices), b or a
        is_widened = problem.dtype != problem.result_dtype
        results = [xp.empty(x.shape, np.result_type(x.dtype, np.float64)) for x in outputs] if is_widened else outputs
        a_matrices = converted(a.matrices, problem.dtype)
        b_matrices = converted(b.matrices, problem.dtype) if b is not a else a_matrices
        inputs = a_matrices, np.bool_(a.lower), b_matrices, np.bool_(b.lower), np.bool_(len(b_matrices) == 1)
        codes = xp.empty(count, np.int8)
        arguments = task, np.int32(count), *inputs, *([*results] * 3)[:3], codes, *self.last_arguments(problem)
        launch(self.kernel, macros, self.grid(problem, count), *arguments)
        if is_widened:
            for output, result in zip(outputs, results, strict=True):
                scale_into(output, result)
        return codes
