"""What a backend is."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

from batcheig.core.packed import Source
from batcheig.core.problem import Problem
from batcheig.core.results import Array

Solve: TypeAlias = Callable[[Source, Source | None, Sequence[Array], Array, dict[str, Any] | None], int]
"""``solve(a, b, outputs, status, scratch)`` solves one range of a stack, and returns how many matrices failed.

All the arrays have the batch shape of `status`, with any strides. `a` and `b` have any numeric dtype and are not
changed; `outputs` are as `Problem.outputs` says. A matrix whose status is not OK on entry is left alone. One that
fails gets its status, and NaN in its outputs. `scratch` keeps state from one range of a call to the next, and is None
if there is only one.
"""


@dataclass(frozen=True, slots=True, kw_only=True)
class Cost:
    """The time that a backend needs for a problem, in seconds on one thread."""

    per_call: float
    per_group: float
    group: int = 1
    """How many matrices are solved together; a partly filled group takes as long."""
    max_threads: int = 1 << 30
    """The most threads that can share the groups."""
    parallel_fraction: float = 0.0
    """How much of one matrix's solve spreads over threads, if that is what the backend uses them for."""


class Backend(ABC):
    name: str
    family: str
    fallback: str | None = None
    """The backend that gets a second try at the matrices that do not converge here."""

    def unavailable(self) -> str | None:
        """Why this backend cannot run on this machine, if so."""
        return None

    def declines(self, problem: Problem) -> str | None:
        """Why this backend cannot take the problem, if so."""
        return None

    def claims(self, problem: Problem) -> bool:
        """Whether this backend goes before the rest of its family whatever the cost."""
        return False

    @abstractmethod
    def built_in_cost(self, problem: Problem) -> Cost:
        """An estimate for a typical machine."""

    @abstractmethod
    def prepare(self, problem: Problem, threads: int) -> Solve:
        """The solver for a problem that it does not decline. It is cached, and may run on many threads at once."""
