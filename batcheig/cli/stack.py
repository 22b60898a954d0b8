"""The call that `explain` and `bench` are asked about."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from batcheig.api.explain import explain
from batcheig.api.general import eig, eigvals
from batcheig.api.hermitian import eigh, eigvalsh
from batcheig.core.problem import Shape
from batcheig.engine.planning.plan import Plan

_SOLVERS: dict[str, Callable[..., Any]] = {"eigh": eigh, "eigvalsh": eigvalsh, "eig": eig, "eigvals": eigvals}


class Stack(NamedTuple):
    solver: str
    shape: Shape
    dtype: str
    backend: str | None

    @property
    def solve(self) -> Callable[..., Any]:
        return _SOLVERS[self.solver]

    def plan(self) -> Plan:
        without_memory = np.broadcast_to(np.zeros((), self.dtype), self.shape)
        return explain(self.solve, without_memory, backend=self.backend)
