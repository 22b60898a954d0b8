"""cuda-warp: a group of 8, 16 or 32 threads for each matrix, which lies in shared memory."""

from typing import Any

import numpy as np

from batcheig.backends.cuda.compiler import BLOCK, PLAIN_SHARED_BYTES, Grid
from batcheig.backends.cuda.libraries import cuda, is_loaded
from batcheig.backends.cuda.own_kernels import KernelBackend
from batcheig.backends.protocol import HERMITIAN, RIGHT_EIG
from batcheig.core import Family, Problem

_WARP = 32
_GROUPS = 8, 16, _WARP
_LEAST_CAPABILITY = 70
"""Before it, the groups of a warp cannot each wait at a barrier of their own."""


class WarpBackend(KernelBackend):
    name = "cuda-warp"
    kernel = "warp"
    checked_sizes = 7, 13, _WARP
    takes = HERMITIAN | RIGHT_EIG

    def limit(self, problem: Problem) -> str | None:
        if problem.n > _WARP:
            return f"a warp holds a matrix of up to {_WARP}×{_WARP}"
        if is_loaded():
            device = cuda().xp.cuda.runtime.getDevice() if problem.device is None else problem.device
            if (found := int(cuda().xp.cuda.Device(device).compute_capability)) < _LEAST_CAPABILITY:
                return f"it needs compute capability {_LEAST_CAPABILITY / 10}, and cuda:{device} has {found / 10}"
        return None

    def macros(self, problem: Problem) -> dict[str, Any]:
        task = problem.operation.task(problem.n, problem.dtype)
        is_plain = not (task.get("pencil") or task.get("function"))
        return super().macros(problem) | {"GROUP": _group(problem), "PLAIN": int(is_plain)}

    def grid(self, problem: Problem, count: int) -> Grid:
        group, each = _group(problem), group_bytes(problem)
        warps = max(1, min(BLOCK // _WARP, PLAIN_SHARED_BYTES // (each * _WARP // group)))
        matrices = warps * _WARP // group
        return Grid(-(-count // matrices), warps * _WARP, matrices * each)

    def last_arguments(self, problem: Problem) -> list[Any]:
        return [np.int32(group_bytes(problem))]


def _group(problem: Problem) -> int:
    return next(size for size in _GROUPS if size >= problem.n)


def group_bytes(problem: Problem) -> int:
    """The shared memory that native/algebras/warp takes for one matrix. The kernel traps if it has too little."""
    n, task, size = problem.n, problem.operation.task(problem.n, problem.dtype), problem.dtype.itemsize
    real, square, vectors = np.finfo(problem.dtype).dtype.itemsize, (n | 1) * n, bool(task["right_vectors"])
    pieces = {
        Family.HERMITIAN: [square * size] * (1 + vectors + bool(task["pencil"])) + [n * size] * 2 + [n * real] * 4,
        Family.GENERAL: [square * size, square * 2 * real * vectors, n * 2 * real, n * 3 * real],
    }[problem.family]
    return int(sum(-(-piece // 16) * 16 for piece in pieces))
