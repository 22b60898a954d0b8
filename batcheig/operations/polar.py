"""The polar decomposition, which the backends multiply together from the singular value decomposition."""

from dataclasses import dataclass
from typing import Any, Literal, TypeAlias

import numpy as np

from batcheig.core import DType, Family, Spec
from batcheig.operations.protocol import Operation
from batcheig.operations.svd import Svd

Side: TypeAlias = Literal["right", "left"]
SIDES: dict[Side, str] = {"right": "BATCHEIG_RIGHT_POLAR", "left": "BATCHEIG_LEFT_POLAR"}


@dataclass(frozen=True)
class Polar(Operation):
    family = Family.SINGULAR
    name = "polar"
    timed_as = "svd", "svdvals", "eigh", "eigvalsh"

    side: Side = "right"
    rotation: bool = False
    extra_rows: int = 0

    def outputs(self, n: int, dtype: DType) -> list[Spec]:
        rows, columns = self.shape(n)
        return [((rows, columns), dtype), ((rows, rows) if self.side == "left" else (columns, columns), dtype)]

    def task(self, n: int, dtype: DType) -> dict[str, Any]:
        thin = Svd(full_matrices=False, extra_rows=self.extra_rows)
        return thin.task(n, dtype) | {"polar": SIDES[self.side], "rotation": self.rotation}

    def arithmetic(self, dtype: DType, given: DType) -> DType:
        if self.rotation and dtype.kind == "c":
            raise ValueError(f"`rotation=True` needs real matrices, but `a` is {dtype}")
        return np.dtype(dtype)

    def settled(self, n: int) -> "Polar":
        if self.rotation and self.extra_rows:
            raise ValueError("`rotation=True` needs square matrices, but those of `a` are {}×{}".format(*self.shape(n)))
        return self
