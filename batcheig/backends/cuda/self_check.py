"""The proof that a backend gives right answers on this GPU, with this driver and these libraries."""

from collections.abc import Callable, Sequence

import numpy as np

from batcheig.backends.protocol import Solve
from batcheig.core import Array, Family, Problem
from batcheig.operations import Eig, Eigh, Svd

_COUNT = 5
_PROOFS = {Family.HERMITIAN: (Eigh(), 10), Family.GENERAL: (Eig(), 20), Family.SINGULAR: (Svd(), 20)}
"""The operation whose kernels stand for a family's, and its gate in units of n eps."""


def find_fault(prepare: Callable[[Problem], Solve], like: Problem, sizes: Sequence[int]) -> str | None:
    """Solve a few matrices of this problem's kind and dtype, and say what is wrong with the result, if anything."""
    rng, dtype = np.random.default_rng(0), like.dtype
    operation, gate = _PROOFS[like.family]
    for n in sizes:
        problem = Problem(operation, n, _COUNT, dtype, dtype)
        real, imaginary = rng.standard_normal((2, _COUNT, n, n))
        [a] = operation.sample((real + 1j * imaginary if like.is_complex else real).astype(dtype))
        outputs = [np.zeros(shape, kind) for shape, kind in problem.outputs((_COUNT,))]
        if prepare(problem)(a, None, outputs, np.zeros(_COUNT, np.int8), None):
            return f"it fails on random {n}×{n} {dtype} matrices"
        with np.errstate(all="ignore"):
            error = operation.error(a, *outputs) if like.family is Family.SINGULAR else _error(problem, a, *outputs)
        error /= max(n, 4) * float(np.finfo(dtype).eps)
        if not error <= gate:
            return f"its error on random {n}×{n} {dtype} matrices is {error:.3g} n eps, where {gate} is allowed"
    return None


def _error(problem: Problem, a: Array, w: Array, v: Array) -> float:
    def norm(x: Array) -> Array:
        return np.linalg.norm(x, 1, axis=(1, 2))

    residual = norm(a @ v - v * w[:, None, :]) / (norm(a) * norm(v))
    overlaps = v.conj().swapaxes(1, 2) @ v - np.eye(problem.n)
    if problem.family is Family.HERMITIAN:
        return float(np.max([residual, norm(overlaps), -np.diff(w).min(axis=1) / norm(a)]))
    traces = abs(w.sum(axis=1) - np.trace(a, axis1=1, axis2=2)) / (problem.n * norm(a))
    return float(np.max([residual, abs(overlaps.diagonal(0, 1, 2)).max(axis=1), traces]))
