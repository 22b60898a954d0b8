"""Timing one backend on one random stack, and checking its answers."""

import math
from collections.abc import Sequence
from dataclasses import replace
from time import perf_counter
from typing import NamedTuple

import numpy as np

from batcheig.backends.protocol import Backend
from batcheig.core.devices import namespace
from batcheig.core.problem import Problem
from batcheig.core.results import Array, Status

_DISTINCT_ENTRIES = 1 << 18
"""A longer stack repeats itself: drawing random numbers takes longer than solving tiny matrices."""
_MATRICES_CHECKED = 5
_TOLERANCE = 200
"""In units of n·eps·‖A‖. It catches a broken backend, and never a merely unlucky one."""


class Trial(NamedTuple):
    backend: Backend
    problem: Problem
    threads: int


class WrongAnswer(ArithmeticError):
    pass


class Runner:
    """A trial, ready to be run again and again."""

    def __init__(self, trial: Trial, stack: Array) -> None:
        backend, problem, threads = self._trial = trial
        self._stack = stack[: problem.count]
        self._a = backend.to_memory(self._stack)
        device = self._a.device.id if backend.on_device else None
        self._solve = backend.prepare(replace(problem, device=device), threads)
        self._empty = namespace(device).empty
        self._specs = problem.outputs((problem.count,))
        self._is_checked = False

    def seconds(self, repeats: int) -> float:
        """The best of some calls in a row. Like a real call, each gets new outputs, in the backend's memory."""
        best = math.inf
        for _ in range(repeats):
            start = perf_counter()
            outputs = [self._empty(shape, dtype) for shape, dtype in self._specs]
            status = np.zeros(len(self._stack), np.int8)
            self._solve(self._a, None, outputs, status, None)
            best = min(best, perf_counter() - start)
        if not self._is_checked:
            self._check(outputs, status)
        return best

    def _check(self, outputs: Sequence[Array], status: Array) -> None:
        backend, problem, _ = self._trial
        solved = np.flatnonzero(status == Status.OK)
        # A rare matrix does not converge, which a real call mends with a second try.
        if len(solved) < problem.count - 1 - problem.count // 100:
            raise WrongAnswer(f"{problem.count - len(solved):,} matrices failed")
        chosen = solved[np.linspace(0, len(solved) - 1, min(len(solved), _MATRICES_CHECKED)).astype(int)]
        error = relative_error(self._stack[chosen], *(backend.to_host(output)[chosen] for output in outputs))
        if not error <= _TOLERANCE * max(problem.n, 4) * np.finfo(problem.dtype).eps:
            raise WrongAnswer(f"the relative error is {error:.1e}")
        self._is_checked = True


def random_stack(problem: Problem) -> Array:
    n, random = problem.n, np.random.default_rng(problem.n)
    distinct = min(problem.count, 16 + _DISTINCT_ENTRIES // n**2)
    parts = random.random((distinct, n, n * (1 + problem.is_complex)), np.finfo(problem.dtype).dtype)
    parts -= 0.5
    a = parts.view(problem.dtype)
    if problem.hermitian:
        a = a + a.conj().swapaxes(1, 2)
    return np.resize(a, (problem.count, n, n))


def relative_error(a: Array, w: Array, v: Array | None = None) -> float:
    """The values must have the traces of A and A², and the vectors unit length and a small A V x - V W x.

    It takes O(n²) and no BLAS, whose threads would go on spinning during the next timing.
    """
    a, w = a.astype(complex), w.astype(complex)
    norm = np.sqrt((abs(a) ** 2).sum(axis=(1, 2)))
    with np.errstate(all="ignore"):
        errors = [
            (w.sum(axis=1) - np.einsum("kii->k", a)) / norm,
            ((w**2).sum(axis=1) - np.einsum("kij,kji->k", a, a)) / norm**2,
        ]
        if v is not None:
            x = np.cos(np.arange(a.shape[-1]))
            residual = np.einsum("kij,kj->ki", a, np.einsum("kij,j->ki", v, x)) - np.einsum("kij,kj->ki", v, w * x)
            errors += [residual / norm[:, None], (abs(v) ** 2).sum(axis=1) - 1]
    return float(np.max([abs(error).max(initial=0) for error in errors]))
