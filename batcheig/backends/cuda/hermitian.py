"""Hermitian problems around a cuSOLVER routine: the steps of native/pipelines/hermitian.hpp, on whole stacks."""

from collections.abc import Sequence

import numpy as np

from batcheig.backends.cuda.chunks import Stack, Verdicts
from batcheig.backends.cuda.cusolver import Routine, potrf_batched
from batcheig.backends.cuda.grading import is_ordinary, survives_reduction
from batcheig.backends.cuda.libraries import cuda
from batcheig.backends.cuda.scaling import DOUBLE, converted, largest_parts, normalized, scale_into, scaled
from batcheig.core import Array, DType, Problem, Status
from batcheig.operations import Funmh
from batcheig.operations.callable_function import recompose
from batcheig.operations.steps import adjoint, fix_phases, sort_key, sorted_by

_NORM_GATE = 8


def solve_hermitian(problem: Problem, routine: Routine, a: Stack, b: Stack | None, outputs: Sequence[Array]) -> Array:
    verdicts = Verdicts(len(a.matrices))
    given = _mirrored(a)
    matrices, exponents, finite = normalized(given, problem.dtype)
    verdicts.require(finite, Status.NOT_FINITE)
    matrices = _conjugate_mirror(matrices, a.lower)
    metric = None if b is None else _Metric(b, problem, verdicts)
    if metric is not None:
        verdicts.require(survives_reduction(given) & metric.survives_reduction, Status.NOT_CONVERGED)
        given = metric.reduce(matrices)
        matrices, growth, finite = normalized(given, problem.dtype)
        # Only a b that is singular to working precision overflows here.
        verdicts.require(finite, Status.NOT_DEFINITE)
        exponents = exponents + growth + metric.half_exponents * (-2 if problem.operation.b == 1 else 2)
    verdicts.require(is_ordinary(given), Status.NOT_CONVERGED)

    operation = problem.operation
    if isinstance(operation, Funmh):
        w, v = _eigenpairs(routine, matrices, True, verdicts)
        _apply_function(problem, scaled(w, exponents, DOUBLE), v, outputs[0], verdicts)
        return verdicts.codes
    w, v = _eigenpairs(routine, matrices, operation.vectors, verdicts)
    columns = slice(operation.selected(problem.n).start, operation.selected(problem.n).stop)
    w, v = w[..., columns], None if v is None else v[..., columns]
    if operation.order:
        w, v = sorted_by([sort_key(cuda().xp, operation.order, w)], w, v)
    scale_into(outputs[0], w, exponents)
    if v is not None and metric is not None:
        metric.recover_into(outputs[1], v)
    elif v is not None:
        outputs[1][...] = fix_phases(v)
    return verdicts.codes


def _mirrored(stack: Stack) -> Array:
    """The triangle in use on both sides of a real diagonal. It is only moved: arithmetic must wait for the scaling."""
    xp, x = cuda().xp, stack.matrices
    n = x.shape[-1]
    below = xp.tri(n, dtype=bool)
    mirrored = xp.where(below if stack.lower else below.T, x, x.swapaxes(-1, -2))
    if x.dtype.kind == "c":
        xp.copyto(mirrored.imag, 0, where=below & below.T)
    return mirrored


def _conjugate_mirror(mirrored: Array, lower: bool) -> Array:
    if mirrored.dtype.kind != "c":
        return mirrored
    xp = cuda().xp
    below = xp.tri(mirrored.shape[-1], dtype=bool)
    return xp.where(below if lower else below.T, mirrored, mirrored.conj())


def _eigenpairs(routine: Routine, a: Array, vectors: bool, verdicts: Verdicts) -> tuple[Array, Array | None]:
    xp, precision = cuda().xp, np.finfo(a.dtype)
    # The QL iteration without square roots goes wrong where squares underflow, and such entries mean nothing.
    a = xp.ascontiguousarray(xp.where(xp.abs(a) < float(precision.eps) ** 2, 0, a))
    w, info = xp.empty(a.shape[:2], precision.dtype), xp.zeros(len(a), np.int32)
    squares = (xp.abs(a) * xp.abs(a)).sum(axis=(1, 2), dtype=DOUBLE)
    routine(a, w, a if vectors else None, info)
    verdicts.require_converged(info, w)
    if not vectors:
        # The reduction can still make such entries, out of our sight. The eigenvalues then lose the matrix's norm.
        excess = xp.abs((w * w).sum(axis=1, dtype=DOUBLE) - squares)
        verdicts.require(
            excess <= squares * (_NORM_GATE * max(a.shape[-1], 4) * float(precision.eps)), Status.NOT_CONVERGED
        )
    # Read as column-major, a matrix is its own conjugate: so the rows now hold its eigenvectors' conjugates.
    return w, adjoint(a) if vectors else None


def _apply_function(problem: Problem, w: Array, v: Array, out: Array, verdicts: Verdicts) -> None:
    xp = cuda().xp
    values = problem.operation.values(xp, w, float(np.finfo(out.dtype).eps))
    verdicts.require((xp.abs(values) <= float(np.finfo(out.dtype).max)).all(axis=1), Status.OUT_OF_DOMAIN)
    values, exponents, _ = normalized(values[:, None, :], problem.dtype)
    scale_into(out, recompose(v, values[:, 0, :]), exponents)


class _Metric:
    """The b of a pencil, as 4^half_exponents L Lᴴ. One that fails carries the identity instead."""

    def __init__(self, b: Stack, problem: Problem, verdicts: Verdicts) -> None:
        xp, self._type = cuda().xp, problem.operation.b
        matrices, finite, self.half_exponents = self._centred(b, problem.dtype)
        verdicts.require(finite, Status.NOT_FINITE)
        self.survives_reduction = survives_reduction(matrices)
        columns, info = xp.ascontiguousarray(matrices.swapaxes(-1, -2)), xp.zeros(len(matrices), np.int32)
        potrf_batched(columns, info)
        verdicts.require(info == 0, Status.NOT_DEFINITE)
        identity = xp.eye(problem.n, dtype=problem.dtype)
        self._factors = xp.where((info == 0)[:, None, None], xp.tril(columns.swapaxes(-1, -2)), identity)

    @staticmethod
    def _centred(b: Stack, dtype: DType) -> tuple[Array, Array, Array]:
        """Centre the diagonal's range on 1: scaling by the largest entry would lose the smallest."""
        xp, mirrored = cuda().xp, _mirrored(b)
        largest = largest_parts(mirrored)
        smallest = xp.abs(converted(mirrored.real.diagonal(0, 1, 2), DOUBLE)).min(axis=1)
        finite = xp.isfinite(largest)
        half_exponents = xp.frexp(xp.where(finite, xp.sqrt(xp.sqrt(largest) * xp.sqrt(smallest)), 1.0))[1]
        centred = scaled(mirrored, half_exponents * -2, dtype)
        usable = xp.isfinite(largest_parts(centred))[:, None, None]
        return _conjugate_mirror(xp.where(usable, centred, 0), b.lower), finite, half_exponents

    def reduce(self, a: Array) -> Array:
        """L⁻¹ A L⁻ᴴ for type 1, else Lᴴ A L."""
        reduced = (
            self._solve(adjoint(self._solve(a, "N")), "N")
            if self._type == 1
            else adjoint(self._factors) @ a @ self._factors
        )
        return (reduced + adjoint(reduced)) / 2

    def recover_into(self, out: Array, v: Array) -> None:
        """From the standard problem's eigenvectors to the pencil's."""
        v = self._factors @ v if self._type == 3 else self._solve(v, "C")
        scale_into(out, fix_phases(v), self.half_exponents if self._type == 3 else -self.half_exponents)

    def _solve(self, x: Array, operation: str) -> Array:
        factors = cuda().xp.broadcast_to(self._factors, (len(x), *self._factors.shape[1:]))
        return cuda().solve_triangular(factors, x, trans=operation, lower=True)
