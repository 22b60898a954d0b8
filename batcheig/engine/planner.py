"""Choosing the backend and the thread count."""

import math
from dataclasses import dataclass

from batcheig.backends.protocol import Backend, Cost
from batcheig.backends.registry import BACKENDS
from batcheig.core.errors import BackendError
from batcheig.core.problem import Problem

_WAKE_SECONDS = 40e-6


@dataclass(frozen=True)
class Candidate:
    backend: str
    refusal: str | None = None
    seconds: float = math.inf
    threads: int = 1
    wave: int = 1


@dataclass(frozen=True)
class Plan:
    problem: Problem
    backend: str
    threads: int
    seconds: float
    wave: int
    """How many matrices keep every lane of every thread busy."""
    candidates: tuple[Candidate, ...]

    def __str__(self) -> str:
        rows = [f"  {c.backend:18} {c.refusal or f'{c.seconds:.3g} s'}" for c in self.candidates]
        return "\n".join([f"{self.problem}: {self.backend}", *rows])


def make_plan(problem: Problem, forced: str | None, workers: int) -> Plan:
    backends = [backend for backend in BACKENDS.values() if forced in (None, backend.name, backend.family)]
    if not backends:
        raise BackendError(f"unknown backend {forced!r}; the known ones are {', '.join(BACKENDS)}")
    candidates = tuple(_candidate(backend, problem, workers) for backend in backends)
    able = [candidate for candidate in candidates if not candidate.refusal]
    if not able:
        raise BackendError("; ".join(f"{c.backend} cannot solve {problem}: {c.refusal}" for c in candidates))
    best = min([c for c in able if BACKENDS[c.backend].claims(problem)] or able, key=lambda c: c.seconds)
    return Plan(problem, best.backend, best.threads, best.seconds, best.wave, candidates)


def _candidate(backend: Backend, problem: Problem, workers: int) -> Candidate:
    if refusal := backend.unavailable() or backend.declines(problem):
        return Candidate(backend.name, refusal)
    cost = backend.built_in_cost(problem)
    seconds, threads = min((_seconds(cost, problem.count, threads), threads) for threads in range(1, workers + 1))
    return Candidate(backend.name, None, seconds, threads, cost.group * min(threads, cost.max_threads))


def _seconds(cost: Cost, count: int, threads: int) -> float:
    waves = math.ceil(count / (cost.group * min(threads, cost.max_threads)))
    within = 1 - cost.parallel_fraction + cost.parallel_fraction / threads
    return cost.per_call + _WAKE_SECONDS * math.log2(threads) + waves * cost.per_group * within
