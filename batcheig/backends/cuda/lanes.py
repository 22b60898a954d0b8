"""cuda-lanes: the kernels of cpu-simd, one matrix per CUDA thread."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from batcheig.backends.cpu.extension import task_of
from batcheig.backends.cuda.backend import LINK, CudaBackend
from batcheig.backends.cuda.chunks import ChunkSolver, Stack
from batcheig.backends.cuda.compiler import c_type, launch
from batcheig.backends.cuda.libraries import cuda
from batcheig.backends.cuda.scaling import converted, scale_into
from batcheig.backends.protocol import HERMITIAN, RIGHT_EIG, Cost
from batcheig.core import Array, Problem

_LARGEST_N = 16
_RESIDENT_THREADS = 1 << 16


class LanesBackend(CudaBackend):
    name = "cuda-lanes"
    most_matrices = 1 << 26
    checked_sizes = (3,)
    takes = HERMITIAN | RIGHT_EIG

    def limit(self, problem: Problem) -> str | None:
        if problem.n > _LARGEST_N:
            return f"one thread holds a matrix of up to {_LARGEST_N}×{_LARGEST_N}"
        return None

    def built_in_cost(self, problem: Problem) -> Cost:
        n, size = problem.n, problem.dtype.itemsize / 4
        work = (
            size
            * (1 if getattr(problem.operation, "vectors", True) else 0.4)
            * (1 if problem.operation.is_hermitian else 6)
        )
        # The last factor is for matrices that outgrow the registers, and then the cache.
        seconds = 1e-5 + 5e-7 * work * n**3 * (1 + n / 4)
        return Cost(
            per_call=8e-5, per_group=seconds, group=_RESIDENT_THREADS, lone_fraction=0.2, max_threads=1, link=LINK
        )

    def chunk_solver(self, problem: Problem, threads: int) -> ChunkSolver:
        task = task_of(problem)
        return partial(_solve, problem, macros_for(problem), np.frombuffer(task, f"V{len(task)}"))


def macros_for(problem: Problem) -> dict[str, Any]:
    is_plain = {"vectors", "right", "lower"}.issuperset(problem.operation.chosen_options())
    return {
        "N": problem.n,
        "REAL": c_type(problem.dtype),
        "COMPLEX": int(problem.is_complex),
        "HERMITIAN": int(problem.operation.is_hermitian),
        "OUTPUTS": len(problem.outputs(())) if is_plain else 0,
    }


def _solve(
    problem: Problem, macros: dict[str, Any], task: Array, a: Stack, b: Stack | None, outputs: Sequence[Array]
) -> Array:
    xp, count, b = cuda().xp, len(a.matrices), b or a
    is_widened = problem.dtype != problem.result_dtype
    results = [xp.empty(x.shape, np.result_type(x.dtype, np.float64)) for x in outputs] if is_widened else outputs
    a_matrices = converted(a.matrices, problem.dtype)
    b_matrices = converted(b.matrices, problem.dtype) if b is not a else a_matrices
    inputs = a_matrices, np.bool_(a.lower), b_matrices, np.bool_(b.lower), np.bool_(len(b_matrices) == 1)
    codes = xp.empty(count, np.int8)
    launch("lanes", macros, count, task, np.int32(count), *inputs, results[0], results[-1], codes)
    if is_widened:
        for output, result in zip(outputs, results, strict=True):
            scale_into(output, result)
    return codes
