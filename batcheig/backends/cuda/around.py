"""The one kernel before cuSOLVER and the one after it: native/cuda/before.cu and after.cu."""

from collections.abc import Sequence
from enum import IntEnum
from typing import Any, NamedTuple

import numpy as np

from batcheig.backends.cuda.chunks import Stack
from batcheig.backends.cuda.compiler import WIDEST_BLOCK, Grid, c_type, launch, task_argument
from batcheig.backends.cuda.libraries import cuda
from batcheig.core import Array, DType, Family, Problem


class Role(IntEnum):
    HERMITIAN = 0
    PENCIL_A = 1
    PENCIL_B = 2
    GENERAL = 3


class Ready(NamedTuple):
    matrices: Array
    """Whole, and divided by 2**exponents. Those that have failed are zero, since cuSOLVER must never see NaN."""
    exponents: Array
    norms: Array
    codes: Array
    """NOT_CONVERGED marks a matrix whose small eigenvalues cuSOLVER would lose. It gets its second try on the CPU."""


def prepared(stack: Stack, role: Role, dtype: DType) -> Ready:
    xp, given = cuda().xp, stack.matrices
    count, n, _ = given.shape
    ready = Ready(xp.empty(given.shape, dtype), *(xp.empty(count, kind) for kind in (np.int32, np.float64, np.int8)))
    notes = xp.empty((count, n, 2), np.float64)
    arguments = np.int32(n), np.int32(role), given, np.bool_(stack.lower), notes, *ready
    launch("before", macros_for(given.dtype, dtype), _grid(count, n), *arguments)
    return ready


def finish(
    problem: Problem, ready: Ready, w: Array, info: Array, vectors: Sequence[Array], outputs: Sequence[Array]
) -> Array:
    """Fill the outputs, and return the codes. `vectors` are the arrays that after.cu takes for this kind of problem."""
    macros = macros_for(outputs[0].dtype, ready.matrices.dtype) | {"HERMITIAN": int(problem.family is Family.HERMITIAN)}
    arguments = task_argument(problem), w, info, ready.exponents, ready.norms, *vectors, outputs[0], outputs[-1]
    launch("after", macros, _grid(len(w), problem.n), *arguments, ready.codes)
    return ready.codes


def macros_for(given: DType, solved: DType) -> dict[str, Any]:
    return {"GIVEN": c_type(given), "REAL": c_type(solved), "COMPLEX": int(solved.kind == "c")}


def _grid(count: int, n: int) -> Grid:
    warps = -(-min(n, WIDEST_BLOCK) // 32)
    return Grid(count, 32 * warps, 8 * warps)
