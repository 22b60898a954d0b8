"""What is to be solved, without the data: the input of the planner and of every backend."""

import math
from dataclasses import dataclass
from itertools import zip_longest
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from batcheig.core.request import NamedFunction, Order, Request

Shape: TypeAlias = tuple[int, ...]
DType: TypeAlias = np.dtype[Any]
Spec: TypeAlias = tuple[Shape, DType]


@dataclass(frozen=True, slots=True, kw_only=True)
class Problem:
    hermitian: bool
    n: int
    count: int
    dtype: DType
    """Of the arithmetic: float32, float64, complex64 or complex128."""
    result_dtype: DType
    """The same, unless precision="double" widened `dtype`."""
    right_vectors: bool
    """Also true with a `function`, which needs them."""
    left_vectors: bool = False
    homogeneous: bool = False
    lower: bool = True
    pencil: int = 0
    """0 without `b`, else SciPy's `type`."""
    subset: range | None = None
    """Indices into the ascending eigenvalues; None is all."""
    order: Order | None = None
    """None is ascending if Hermitian, else the order of deflation."""
    function: NamedFunction | None = None
    floor: float | None = None
    device: int | None = None
    """The CUDA device that holds the arrays; None is the host."""

    @property
    def selected(self) -> range:
        return range(self.n) if self.subset is None else self.subset

    @property
    def is_complex(self) -> bool:
        return self.dtype.kind == "c"

    @property
    def is_single(self) -> bool:
        return self.dtype.char in "fF"

    @property
    def root_tolerance(self) -> float:
        return root_tolerance(self.n, float(np.finfo(self.result_dtype).eps))

    def outputs(self, batch: Shape) -> tuple[Spec, ...]:
        """The shape and dtype of each output, in SciPy's order."""
        n, columns, dtype = self.n, len(self.selected), self.result_dtype
        if self.function is not None:
            return (((*batch, n, n), dtype),)
        if self.hermitian:
            values = (*batch, columns), np.finfo(dtype).dtype
        else:
            dtype = np.result_type(dtype, np.complex64)
            values = (*batch, 2, n) if self.homogeneous else (*batch, n), dtype
        return (values, *[((*batch, n, columns), dtype)] * (self.left_vectors + self.right_vectors))

    def __str__(self) -> str:
        vectors = self.left_vectors or self.right_vectors
        solver = ("eigvals", "eig", "eigvalsh", "eigh")[2 * self.hermitian + vectors]
        details = {
            "with b": self.pencil,
            "with left vectors": self.left_vectors,
            f"{len(self.selected)} of {self.n} eigenvalues": self.subset,
            f"on cuda:{self.device}": self.device is not None,
        }
        stack = f"{self.count:,} × {self.n}×{self.n} {self.dtype}"
        return ", ".join([f"{solver if self.function is None else 'funmh'} of {stack}", *filter(details.get, details)])


class Description(NamedTuple):
    problem: Problem
    batch: Shape
    outputs: tuple[Spec, ...]


def describe(request: Request, a: Spec, b: Spec | None = None, device: int | None = None) -> Description:
    """Apply SciPy's rules for shapes and dtypes.

    A value range or a callable is no part of a `Problem`: both start from the full decomposition.
    """
    dtype, n, batch = _solver_dtype("a", a[1]), _size("a", a[0]), a[0][:-2]
    if b is not None:
        dtype = np.result_type(dtype, _solver_dtype("b", b[1]))
        if _size("b", b[0]) != n:
            raise ValueError(f"the matrices of `b` must be {n}×{n} like those of `a`, but `b` has shape {b[0]}")
        try:
            batch = broadcast_shape(batch, b[0][:-2])
        except ValueError:
            raise ValueError(f"the stacks `a` of shape {a[0]} and `b` of shape {b[0]} do not broadcast") from None
    function = None if callable(request.function) else request.function
    problem = Problem(
        hermitian=request.hermitian,
        n=n,
        count=math.prod(batch),
        dtype=np.result_type(dtype, np.float64) if request.precision == "double" else dtype,
        result_dtype=dtype,
        right_vectors=request.right_vectors,
        left_vectors=request.left_vectors,
        homogeneous=request.homogeneous,
        lower=request.lower,
        pencil=0 if b is None else request.pencil_type,
        subset=_subset(request.index_range, n),
        order=request.order,
        function=function,
        floor=None if function is None else request.floor,
        device=device,
    )
    return Description(problem, batch, problem.outputs(batch))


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


def root_tolerance(n: int, eps: float) -> float:
    """A negative eigenvalue this small beside the largest is rounding error, and has the root zero."""
    return 4 * max(n, 4) * eps


def _solver_dtype(name: str, dtype: DType) -> DType:
    if dtype.kind == "c":
        return np.dtype(np.complex64 if dtype.itemsize == 8 else np.complex128)
    if dtype.kind not in "biuf":
        raise ValueError(f"`{name}` must be an array of real or complex numbers, but its dtype is {dtype}")
    return np.dtype(np.float32 if dtype.itemsize <= (4 if dtype.kind == "f" else 2) else np.float64)


def _size(name: str, shape: Shape) -> int:
    if len(shape) < 2 or shape[-1] != shape[-2]:
        raise ValueError(f"`{name}` must be a square matrix or a stack of them, (..., n, n), but has shape {shape}")
    return shape[-1]


def _subset(index_range: tuple[int, int] | None, n: int) -> range | None:
    if index_range is None or n == 0:
        return None
    first, last = index_range
    if not 0 <= first <= last < n:
        raise ValueError(f"`subset_by_index` must have 0 <= start <= end <= {n - 1}, but is [{first}, {last}]")
    return None if last - first + 1 == n else range(first, last + 1)
