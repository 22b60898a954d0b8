"""The eigenproblem of a general matrix or pencil."""

from dataclasses import dataclass

import numpy as np

from batcheig.core import Array, Call, DType, Spec
from batcheig.operations.protocol import Operation
from batcheig.operations.steps import ORDERS, Order, eigen_error

_SCAN_STEP = 1 << 14


@dataclass(frozen=True)
class Eig(Operation):
    error = staticmethod(eigen_error)

    b: bool = False
    left: bool = False
    right: bool = True
    homogeneous_eigvals: bool = False
    order: Order | None = None
    """None is the order of deflation."""

    @property
    def vectors(self) -> int:
        """How many sets."""
        return self.left + self.right

    @property
    def timed_as(self) -> tuple[str, ...]:
        return ("eig", "eigvals") if self.vectors else ("eigvals", "eig")

    def outputs(self, n: int, dtype: DType) -> list[Spec]:
        dtype = np.result_type(dtype, np.complex64)
        return [((2, n) if self.homogeneous_eigvals else (n,), dtype), *[((n, n), dtype)] * self.vectors]

    def task(self, n: int, dtype: DType) -> dict[str, float]:
        sides = {"left_vectors": self.left, "right_vectors": self.right, "homogeneous": self.homogeneous_eigvals}
        return {"operation": 1, "pencil": self.b, "count": n, "order": ORDERS.index(self.order), **sides}

    def details(self, n: int) -> list[str]:
        return ["with b"] * self.b + ["with left vectors"] * self.left

    def as_scipy(self, call: Call, arrays: list[Array]) -> list[Array]:
        """A real problem whose eigenvalues are all real has real eigenvectors."""
        if len(arrays) == 2 or call.a.dtype.kind == "c" or (self.b and call.b.dtype.kind == "c"):
            return arrays
        w, *vectors, status = arrays
        imaginary = w.reshape(-1).imag
        if any(np.count_nonzero(imaginary[k : k + _SCAN_STEP] > 0) for k in range(0, w.size, _SCAN_STEP)):
            return arrays
        return [w, *[v.real.copy() for v in vectors], status]
