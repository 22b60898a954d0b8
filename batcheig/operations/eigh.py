"""The eigenproblem of a Hermitian matrix or a definite pencil."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from batcheig.core import Array, Call, DType, Family, Spec
from batcheig.operations.protocol import Executor, Operation
from batcheig.operations.steps import ORDERS, Order, eigen_error
from batcheig.operations.value_subset import select_by_value


@dataclass(frozen=True)
class Eigh(Operation):
    family = Family.HERMITIAN

    b: int = 0
    """0 without it, else SciPy's `type`."""
    vectors: bool = True
    lower: bool = True
    subset_by_index: tuple[int, int] | None = None
    subset_by_value: tuple[float, float] | None = None
    order: Order | None = None
    """None is ascending."""

    @property
    def timed_as(self) -> tuple[str, ...]:
        return ("eigh", "eigvalsh") if self.vectors else ("eigvalsh", "eigh")

    def selected(self, n: int) -> range:
        """Among the ascending eigenvalues."""
        first, last = self.subset_by_index or (0, n - 1)
        return range(first, last + 1)

    def outputs(self, n: int, dtype: DType) -> list[Spec]:
        columns = len(self.selected(n)) if self.subset_by_index else n  # which may be a compiler's symbol
        return [((columns,), np.finfo(dtype).dtype), *[((n, columns), dtype)] * self.vectors]

    def task(self, n: int, dtype: DType) -> dict[str, Any]:
        wanted = {"first": self.selected(n).start, "count": len(self.selected(n)), "order": ORDERS[self.order]}
        return {"pencil": self.b, "upper": not self.lower, "right_vectors": self.vectors, **wanted}

    def error(self, *arrays: Array) -> float:
        """The vectors must be orthogonal too: Vᴴ V x = x."""
        errors = [eigen_error(*arrays)]
        for v in arrays[2:]:
            x = np.cos(np.arange(v.shape[-1]))
            errors.append(abs(np.einsum("kij,ki->kj", v.conj(), np.einsum("kij,j->ki", v, x)) - x).max())
        return float(np.max(errors))

    def details(self, n: int) -> list[str]:
        return ["with b"] * bool(self.b) + [f"{len(self.selected(n))} of {n} eigenvalues"] * bool(self.subset_by_index)

    def settled(self, n: int) -> "Eigh":
        if self.subset_by_index and n:
            first, last = self.subset_by_index
            if not 0 <= first <= last < n:
                raise ValueError(f"`subset_by_index` must have 0 <= start <= end <= {n - 1}, but is [{first}, {last}]")
            if last - first + 1 < n:
                return self
        return Eigh(self.b, self.vectors, self.lower, order=self.order)

    def require_fixed_shapes(self, place: str) -> None:
        if self.subset_by_value:
            raise ValueError(f"`subset_by_value` makes the shape depend on the data, so use `subset_by_index` {place}")

    @cached_property
    def _whole(self) -> Operation:
        return self.settled(0)

    def run(self, call: Call, executor: Executor) -> list[Array]:
        if self.subset_by_value is None:
            return executor.execute(call)
        whole = Call(self._whole, *call[1:])
        return select_by_value(whole, *self.subset_by_value, executor)
