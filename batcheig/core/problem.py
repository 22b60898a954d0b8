"""What is to be solved, without the data: the input of the planner and of every backend."""

import math
from dataclasses import dataclass, replace
from itertools import zip_longest
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np

from batcheig.core.call import Call
from batcheig.core.family import Family

if TYPE_CHECKING:
    from batcheig.operations.protocol import Operation

Shape: TypeAlias = tuple[int, ...]
DType: TypeAlias = np.dtype[Any]
Spec: TypeAlias = tuple[Shape, DType]


@dataclass(frozen=True, slots=True)
class Problem:
    operation: "Operation"
    """Settled for this size."""
    n: int
    """The matrices' shorter side."""
    count: int
    dtype: DType
    """Of the arithmetic: float32, float64, complex64 or complex128."""
    result_dtype: DType
    """The same, unless precision="double" widened `dtype`."""
    device: int | None = None
    """The CUDA device that holds the arrays; None is the host."""

    @property
    def family(self) -> Family:
        return self.operation.family

    @property
    def is_complex(self) -> bool:
        return self.dtype.kind == "c"

    @property
    def is_single(self) -> bool:
        return self.dtype.char in "fF"

    @property
    def shape(self) -> tuple[int, int]:
        """Of one matrix."""
        return self.operation.shape(self.n)

    @property
    def entries(self) -> int:
        """Of the largest array, input or output, that one matrix has."""
        return max(map(math.prod, [self.shape, *(shape for shape, _ in self.outputs(()))]))

    @property
    def kind(self) -> str:
        """What a profile files its timings under."""
        return f"{self.operation.timed_as[0]} {self.dtype}"

    def sized(self, n: int, count: int = 1) -> "Problem":
        return replace(self, n=n, count=count)

    def outputs(self, batch: Shape) -> list[Spec]:
        """The shape and dtype of each output, in SciPy's order."""
        return [((*batch, *shape), dtype) for shape, dtype in self.operation.outputs(self.n, self.result_dtype)]

    def __str__(self) -> str:
        stack = f"{self.operation.name} of {self.count:,} × {'×'.join(map(str, self.shape))} {self.dtype}"
        return ", ".join(
            [stack, *self.operation.details(self.n), *[f"on cuda:{self.device}"] * (self.device is not None)]
        )


def describe(call: Call, a: Spec, b: Spec | None = None) -> tuple[Problem, Shape]:
    """The problem and the shape of its batch, by SciPy's rules for shapes and dtypes."""
    operation, dtype, batch = call.operation, solver_dtype("a", a[1]), a[0][:-2]
    if operation.family is not Family.SINGULAR:
        n = _size("a", a[0])
    elif len(a[0]) < 2:
        raise ValueError(f"`a` must be a matrix or a stack of them, (..., m, n), but has shape {a[0]}")
    else:
        n, operation = min(a[0][-2:]), replace(operation, extra_rows=a[0][-2] - a[0][-1])  # type: ignore[call-arg]
    if b is not None:
        dtype = np.result_type(dtype, solver_dtype("b", b[1]))
        if _size("b", b[0]) != n:
            raise ValueError(f"the matrices of `b` must be {n}×{n} like those of `a`, but `b` has shape {b[0]}")
        try:
            batch = broadcast_shape(batch, b[0][:-2])
        except ValueError:
            raise ValueError(f"the stacks `a` of shape {a[0]} and `b` of shape {b[0]} do not broadcast") from None
    dtype = operation.arithmetic(dtype, a[1])
    widened = np.result_type(dtype, np.float64) if call.options.precision == "double" else dtype
    return Problem(operation.settled(n), n, math.prod(batch), widened, dtype, call.device), batch


def spec_of(x: Any) -> Any:
    return None if x is None else (x.shape, x.dtype)


def broadcast_shape(x: Shape, y: Shape) -> Shape:
    """Unlike NumPy's, it leaves a compiler's symbolic sizes symbolic."""
    pairs = list(zip_longest(reversed(x), reversed(y), fillvalue=1))[::-1]
    if any(i != j and i != 1 and j != 1 for i, j in pairs):
        raise ValueError(f"the shapes {x} and {y} do not broadcast")
    return tuple(j if i == 1 else i for i, j in pairs)


def check_mask(shape: Shape, dtype: DType, batch: Shape) -> None:
    if dtype.kind != "b":
        raise TypeError(f"`where` must be a boolean mask, but its dtype is {dtype}")
    if len(shape) > len(batch) or any(i != j and i != 1 for i, j in zip(shape[::-1], batch[::-1], strict=False)):
        raise ValueError(f"`where` of shape {shape} does not broadcast to the batch's shape {batch}")


def solver_dtype(name: str, dtype: DType) -> DType:
    if dtype.kind == "c":
        return np.dtype(np.complex64 if dtype.itemsize == 8 else np.complex128)
    if dtype.kind not in "biuf":
        raise ValueError(f"`{name}` must be an array of real or complex numbers, but its dtype is {dtype}")
    return np.dtype(np.float32 if dtype.itemsize <= (4 if dtype.kind == "f" else 2) else np.float64)


def _size(name: str, shape: Shape) -> int:
    if len(shape) < 2 or shape[-1] != shape[-2]:
        raise ValueError(f"`{name}` must be a square matrix or a stack of them, (..., n, n), but has shape {shape}")
    return shape[-1]
