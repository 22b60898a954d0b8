"""General problems around Xgeev. It works in double precision, as its single precision can miss our accuracy."""

from collections.abc import Sequence

import numpy as np

from batcheig.backends.cuda.around import Role, finish, prepared
from batcheig.backends.cuda.chunks import Stack
from batcheig.backends.cuda.cusolver import Routine
from batcheig.backends.cuda.libraries import cuda
from batcheig.core import Array, Problem
from batcheig.operations.steps import adjoint


def solve_general(problem: Problem, routine: Routine, a: Stack, _: Stack | None, outputs: Sequence[Array]) -> Array:
    xp, ready = cuda().xp, prepared(a, Role.GENERAL, np.result_type(problem.dtype, np.float64))
    columns = ready.matrices
    w, info = xp.empty(columns.shape[:2], np.complex128), xp.zeros(len(columns), np.int32)
    if len(outputs) == 1:
        routine(columns, w, None, info)
        return finish(problem, ready, w, info, [columns] * 4, outputs)
    v = xp.empty(columns.shape, columns.dtype)
    routine(columns.copy(), w, v, info)
    unpacked = v if problem.is_complex else xp.empty(v.shape, w.dtype)
    images, gram = (xp.ascontiguousarray(v @ x) for x in (columns, adjoint(v)))
    return finish(problem, ready, w, info, [images, gram, v, unpacked], outputs)
