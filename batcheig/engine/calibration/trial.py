"""Timing one backend on one random stack, and checking its answers."""

import math
from collections.abc import Sequence
from dataclasses import replace
from time import perf_counter
from typing import NamedTuple

import numpy as np

from batcheig.backends.protocol import Backend
from batcheig.core import Array, Problem, Status, namespace, to_host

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

    def __init__(self, trial: Trial, stack: Sequence[Array]) -> None:
        backend, problem, threads = trial
        self._problem, self._inputs = problem, [x[: problem.count] for x in stack]
        self._a, self._b = backend.to_memory(self._inputs[0]), next(map(backend.to_memory, self._inputs[1:]), None)
        device = self._a.device.id if backend.on_device else None
        self._solve = backend.prepare(replace(problem, device=device), threads, False)
        self._empty = namespace(device).empty
        self._specs = problem.outputs((problem.count,))
        self._is_checked = False

    def seconds(self, repeats: int) -> float:
        """The best of some calls in a row. Like a real call, each gets new outputs, in the backend's memory."""
        best = math.inf
        for _ in range(repeats):
            start = perf_counter()
            outputs = [self._empty(shape, dtype) for shape, dtype in self._specs]
            status = np.zeros(len(self._a), np.int8)
            self._solve(self._a, self._b, outputs, status, None)
            best = min(best, perf_counter() - start)
        if not self._is_checked:
            self._check(outputs, status)
        return best

    def _check(self, outputs: Sequence[Array], status: Array) -> None:
        problem = self._problem
        solved = np.flatnonzero(status == Status.OK)
        # A rare matrix does not converge, which a real call mends with a second try.
        if len(solved) < problem.count - 1 - problem.count // 100:
            raise WrongAnswer(f"{problem.count - len(solved):,} matrices failed")
        chosen = solved[np.linspace(0, len(solved) - 1, min(len(solved), _MATRICES_CHECKED)).astype(int)]
        arrays = [*self._inputs, *map(to_host, outputs)]
        with np.errstate(all="ignore"):
            error = problem.operation.error(*(x[chosen].astype(complex) for x in arrays))
        if not error <= _TOLERANCE * max(problem.n, 4) * np.finfo(problem.dtype).eps:
            raise WrongAnswer(f"the relative error is {error:.1e}")
        self._is_checked = True


def random_stack(problem: Problem) -> list[Array]:
    """Its `a`, and its `b` if it has one."""
    (rows, columns), random = problem.shape, np.random.default_rng(problem.n)
    distinct = min(problem.count, 16 + _DISTINCT_ENTRIES // (rows * columns))
    parts = random.random((distinct, rows, columns * (1 + problem.is_complex)), np.finfo(problem.dtype).dtype)
    parts -= 0.5
    inputs = problem.operation.sample(parts.view(problem.dtype))
    return [np.resize(x, (problem.count, rows, columns)) for x in inputs]
