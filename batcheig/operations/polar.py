"""The polar decomposition, which the backends multiply together from the singular value decomposition."""

from dataclasses import dataclass
from typing import Literal, TypeAlias, get_args

import numpy as np

from batcheig.core import DType, Spec
from batcheig.operations.protocol import Operation
from batcheig.operations.svd import Svd

Side: TypeAlias = Literal["right", "left"]
SIDES = get_args(Side)
"""In the order of their codes in a task, which start at 1."""


@dataclass(frozen=True)
class Polar(Operation):
    is_square = False
    name = "polar"
    timed_as = "svd", "svdvals", "eigh", "eigvalsh"

    side: Side = "right"
    rotation: bool = False
    extra_rows: int = 0

    def outputs(self, n: int, dtype: DType) -> list[Spec]:
        rows, columns = self.shape(n)
        return [((rows, columns), dtype), ((rows, rows) if self.side == "left" else (columns, columns), dtype)]

    def task(self, n: int, dtype: DType) -> dict[str, float]:
        thin = Svd(full_matrices=False, extra_rows=self.extra_rows)
        return thin.task(n, dtype) | {"polar": 1 + SIDES.index(self.side), "rotation": self.rotation}

    def arithmetic(self, dtype: DType, given: DType) -> DType:
        if self.rotation and dtype.kind == "c":
            raise ValueError(f"`rotation=True` needs real matrices, but `a` is {dtype}")
        return np.dtype(dtype)

    def settled(self, n: int) -> "Polar":
        if self.rotation and self.extra_rows:
            raise ValueError("`rotation=True` needs square matrices, but those of `a` are {}×{}".format(*self.shape(n)))
        return self
