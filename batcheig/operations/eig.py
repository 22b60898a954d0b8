"""The eigenproblem of a general matrix or pencil."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from batcheig.core import Array, Call, DType, Family, Spec
from batcheig.operations.protocol import Operation
from batcheig.operations.steps import ORDERS, Order, eigen_error

_SCAN_STEP = 1 << 14
_ZERO = np.zeros((), np.float32)  # quicker to compare with than a number


@dataclass(frozen=True)
class Eig(Operation):
    family = Family.GENERAL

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
    def name(self) -> str:
        return "eig" if self.vectors else "eigvals"

    @property
    def timed_as(self) -> tuple[str, ...]:
        plain = ("eig", "eigvals") if self.vectors else ("eigvals", "eig")
        return ("pencil", *plain) if self.b else plain

    def outputs(self, n: int, dtype: DType) -> list[Spec]:
        dtype = np.result_type(dtype, np.complex64)
        return [((2, n) if self.homogeneous_eigvals else (n,), dtype), *[((n, n), dtype)] * self.vectors]

    def task(self, n: int, dtype: DType) -> dict[str, Any]:
        sides = {"left_vectors": self.left, "right_vectors": self.right, "homogeneous": self.homogeneous_eigvals}
        return {"pencil": self.b, "count": n, "order": ORDERS[self.order], **sides}

    def sample(self, a: Array) -> list[Array]:
        """Its `b` is well conditioned and about 1, so that `error` may take the eigenvalues to be the size of `a`."""
        if not self.b:
            return [a]
        n = a.shape[-1]
        noise = np.random.default_rng(0).uniform(-1, 1, (n, n)) / (2 * n**0.5)
        return [a, np.broadcast_to(np.eye(n) + noise, a.shape).astype(a.dtype, order="C")]

    def error(self, *arrays: Any, **_: Any) -> float:
        return float(_pencil_error(*arrays) if self.b else eigen_error(*arrays))

    def details(self, n: int) -> list[str]:
        return ["with b"] * self.b + ["with left vectors"] * self.left

    def as_scipy(self, call: Call, arrays: list[Array]) -> list[Array]:
        """A real problem whose eigenvalues are all real has real eigenvectors."""
        if len(arrays) == 2 or call.a.dtype.kind == "c" or (self.b and call.b.dtype.kind == "c"):
            return arrays
        imaginary = arrays[0].ravel().imag
        for k in range(0, imaginary.size, _SCAN_STEP):
            if np.count_nonzero(imaginary[k : k + _SCAN_STEP] > _ZERO):  # NaN is no pair
                return arrays
        w, *vectors, status = arrays
        return [w, *[v.real.copy() for v in vectors], status]


def _pencil_error(a: Array, b: Array, w: Array, v: Array) -> Array:
    """The vectors must have unit length and a small A V x - B V W x."""
    x = np.cos(np.arange(a.shape[-1]))
    residual = np.einsum("kij,kj->ki", a, np.einsum("kij,j->ki", v, x))
    residual -= np.einsum("kij,kj->ki", b, np.einsum("kij,kj->ki", v, w * x))
    norm = np.sqrt((abs(a) ** 2).sum(axis=(1, 2)))
    return np.max([abs(residual / norm[:, None]).max(initial=0), abs((abs(v) ** 2).sum(axis=1) - 1).max(initial=0)])
