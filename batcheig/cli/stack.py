"""The call that `explain` and `bench` are asked about."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from batcheig.api.explain import explain
from batcheig.api.solvers import SOLVERS
from batcheig.core.problem import Shape
from batcheig.engine.planning.plan import Plan


class Stack(NamedTuple):
    solver: str
    shape: Shape
    dtype: str
    backend: str | None

    @property
    def solve(self) -> Callable[..., Any]:
        return SOLVERS[self.solver]

    def plan(self) -> Plan:
        without_memory = np.broadcast_to(np.zeros((), self.dtype), self.shape)
        return explain(self.solve, without_memory, backend=self.backend)
