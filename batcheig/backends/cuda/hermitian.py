"""Hermitian problems around a cuSOLVER routine. The products of a pencil or a matrix function go to cuBLAS."""

from collections.abc import Sequence
from dataclasses import replace
from functools import reduce

import numpy as np

from batcheig.backends.cuda.around import Ready, Role, finish, prepared
from batcheig.backends.cuda.chunks import Stack
from batcheig.backends.cuda.cusolver import Routine, potrf_batched
from batcheig.backends.cuda.libraries import cuda
from batcheig.backends.cuda.scaling import DOUBLE, scale_into, scaled
from batcheig.core import Array, Problem, Status
from batcheig.operations import Eigh, Funmh
from batcheig.operations.callable_function import recompose
from batcheig.operations.steps import adjoint


def solve_hermitian(problem: Problem, routine: Routine, a: Stack, b: Stack | None, outputs: Sequence[Array]) -> Array:
    if b is not None:
        return _solve_pencil(problem, routine, a, b, outputs)
    ready = prepared(a, Role.HERMITIAN, problem.dtype)
    if isinstance(problem.operation, Funmh):
        return _solve_function(problem, problem.operation, routine, ready, outputs[0])
    w, info = _eigenpairs(routine, ready, len(outputs) > 1)
    return finish(problem, ready, w, info, [ready.exponents, ready.matrices], outputs)


def _eigenpairs(routine: Routine, ready: Ready, vectors: bool) -> tuple[Array, Array]:
    """The values and cuSOLVER's `info`. The rows of the matrices become the conjugates of the vectors."""
    xp, a = cuda().xp, ready.matrices
    w, info = xp.empty(a.shape[:2], np.finfo(a.dtype).dtype), xp.zeros(len(a), np.int32)
    routine(a, w, a if vectors else None, info)
    return w, info


def _failing(holds: Array, status: Status) -> Array:
    return cuda().xp.where(holds, np.int8(Status.OK), np.int8(status))


def _first_failure(*codes: Array) -> Array:
    return reduce(lambda first, then: cuda().xp.where(first != 0, first, then), codes)


def _solve_function(problem: Problem, function: Funmh, routine: Routine, ready: Ready, out: Array) -> Array:
    xp, pairs = cuda().xp, replace(problem, operation=Eigh().settled(problem.n), result_dtype=problem.dtype)
    w, v = (xp.zeros(shape, dtype) for shape, dtype in pairs.outputs((len(out),)))
    unscaled = ready._replace(exponents=xp.zeros(len(out), np.int32))
    codes = finish(pairs, unscaled, *_eigenpairs(routine, ready, True), [ready.exponents, ready.matrices], [w, v])
    values = function.values(xp, scaled(w, ready.exponents, DOUBLE), float(np.finfo(out.dtype).eps))
    in_domain = xp.abs(values) <= float(np.finfo(out.dtype).max)
    exponents = xp.frexp(xp.where(in_domain, xp.abs(values), 0).max(axis=1))[1]
    scale_into(out, recompose(v, scaled(values, -exponents, problem.dtype)), exponents)
    return _first_failure(codes, _failing(in_domain.all(axis=1), Status.OUT_OF_DOMAIN))


def _solve_pencil(problem: Problem, routine: Routine, a: Stack, b: Stack, outputs: Sequence[Array]) -> Array:
    assert isinstance(problem.operation, Eigh)
    xp, kind = cuda().xp, problem.operation.b
    given, metric = prepared(a, Role.PENCIL_A, problem.dtype), _Metric(b, kind, problem)
    ready = prepared(Stack(xp.ascontiguousarray(metric.reduce(given.matrices)), True), Role.HERMITIAN, problem.dtype)
    # Only a b that is singular to working precision overflows in the reduction.
    overflow = _failing(ready.codes != Status.NOT_FINITE.value, Status.NOT_DEFINITE)
    ready = ready._replace(
        exponents=ready.exponents + given.exponents + metric.exponents * (-1 if kind == 1 else 1),
        codes=_first_failure(given.codes, metric.codes, overflow, ready.codes),
    )
    w, info = _eigenpairs(routine, ready, len(outputs) > 1)
    rows = ready.matrices
    if len(outputs) > 1:
        rows = xp.ascontiguousarray(adjoint(metric.recover(adjoint(rows))))
    halves = xp.broadcast_to(metric.exponents // (2 if kind == 3 else -2), (len(w),))
    return finish(problem, ready, w, info, [xp.ascontiguousarray(halves, np.int32), rows], outputs)


class _Metric:
    """The b of a pencil, as 2^exponents L Lᴴ. One that fails carries the identity instead."""

    def __init__(self, b: Stack, kind: int, problem: Problem) -> None:
        xp, self._type = cuda().xp, kind
        columns, self.exponents, _, codes = prepared(b, Role.PENCIL_B, problem.dtype)
        info = xp.zeros(len(columns), np.int32)
        potrf_batched(columns, info)
        self.codes = _first_failure(codes, _failing(info == 0, Status.NOT_DEFINITE))
        identity = xp.eye(problem.n, dtype=problem.dtype)
        self._factors = xp.where((info == 0)[:, None, None], xp.tril(columns.swapaxes(-1, -2)), identity)

    def reduce(self, a: Array) -> Array:
        """L⁻¹ A L⁻ᴴ for type 1, else Lᴴ A L."""
        reduced = (
            self._solve(adjoint(self._solve(a, "N")), "N")
            if self._type == 1
            else adjoint(self._factors) @ a @ self._factors
        )
        return (reduced + adjoint(reduced)) / 2

    def recover(self, v: Array) -> Array:
        """From the standard problem's eigenvectors to the pencil's."""
        return self._factors @ v if self._type == 3 else self._solve(v, "C")

    def _solve(self, x: Array, operation: str) -> Array:
        factors = cuda().xp.broadcast_to(self._factors, (len(x), *self._factors.shape[1:]))
        return cuda().solve_triangular(factors, x, trans=operation, lower=True)
