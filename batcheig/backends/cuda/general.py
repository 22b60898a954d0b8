"""General problems around Xgeev. It works in double precision, as its single precision can miss our accuracy."""

from collections.abc import Sequence

import numpy as np

from batcheig.backends.cuda.chunks import Stack, Verdicts
from batcheig.backends.cuda.cusolver import Routine
from batcheig.backends.cuda.libraries import cuda
from batcheig.backends.cuda.scaling import DOUBLE, normalized, scale_into, scaled
from batcheig.core import Array, Problem, Status
from batcheig.operations.steps import fix_phases, sort_key, sorted_by

_RESIDUAL_GATE = 10


def solve_general(problem: Problem, routine: Routine, a: Stack, _: Stack | None, outputs: Sequence[Array]) -> Array:
    xp, verdicts = cuda().xp, Verdicts(len(a.matrices))
    matrices, exponents, finite = normalized(a.matrices, DOUBLE)
    verdicts.require(finite, Status.NOT_FINITE)

    columns = matrices.swapaxes(-1, -2).copy(order="C")
    w, info = xp.empty(columns.shape[:2], np.complex128), xp.zeros(len(columns), np.int32)
    v = xp.empty(columns.shape, columns.dtype) if problem.operation.right else None
    routine(columns, w, v, info)
    verdicts.require_converged(info, w)
    if v is not None:
        v = v.swapaxes(-1, -2) if problem.is_complex else _unpack_pairs(w, v.swapaxes(-1, -2))
        # Balancing can ruin the vectors and cannot be switched off, so those matrices get a second try on the CPU.
        verdicts.require(_has_small_residual(problem, matrices, w, v), Status.NOT_CONVERGED)

    if not problem.is_complex:
        _keep_pairs_apart(problem, w, exponents)
    if order := problem.operation.order:
        # Real input has its conjugate pairs adjacent already, and a last key would pull repeated ones apart.
        w, v = sorted_by([sort_key(xp, order, w), w.real, xp.abs(w.imag), *[-w.imag] * problem.is_complex], w, v)
    if problem.operation.homogeneous_eigvals:
        outputs[0][:, 0] = scale_into(xp.empty(w.shape, outputs[0].dtype), w, exponents)
        outputs[0][:, 1] = 1
    else:
        scale_into(outputs[0], w, exponents)
    if v is not None:
        outputs[1][...] = fix_phases(v)
    return verdicts.codes


def _unpack_pairs(w: Array, packed: Array) -> Array:
    """Columns j and j + 1 hold the real and imaginary parts of the vector of w[j], whose conjugate follows."""
    xp, sign = cuda().xp, w.imag[:, None, :]
    v = xp.empty(packed.shape, w.dtype)
    v.real[...] = xp.where(sign < 0, xp.roll(packed, 1, axis=2), packed)
    v.imag[...] = xp.where(sign > 0, xp.roll(packed, -1, axis=2), xp.where(sign < 0, -packed, 0))
    return v


def _keep_pairs_apart(problem: Problem, w: Array, exponents: Array) -> None:
    """An imaginary part must not underflow to zero in the result, where its vector is complex."""
    xp = cuda().xp
    least = xp.full((len(w), 1), float(np.finfo(problem.result_dtype).smallest_subnormal))
    w.imag[...] = xp.sign(w.imag) * xp.maximum(xp.abs(w.imag), scaled(least, -exponents, DOUBLE))


def _has_small_residual(problem: Problem, a: Array, w: Array, v: Array) -> Array:
    def norm(x: Array) -> Array:
        return cuda().xp.abs(x).sum(axis=1).max(axis=1)

    tolerance = _RESIDUAL_GATE * max(problem.n, 4) * float(np.finfo(problem.dtype).eps)
    return norm(a @ v - v * w[:, None, :]) <= tolerance * norm(a) * norm(v)
