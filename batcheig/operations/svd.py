"""The singular value decomposition."""

from dataclasses import dataclass, replace
from typing import Any, Literal, TypeAlias

import numpy as np

from batcheig.core import Array, DType, Family, Result, Spec
from batcheig.operations.protocol import Operation

Driver: TypeAlias = Literal["gesdd", "gesvd"]


class SvdResult(Result):
    """With NumPy's names for its members."""

    U = property(lambda self: self[0])
    S = property(lambda self: self[1])
    Vh = property(lambda self: self[2])


@dataclass(frozen=True)
class Svd(Operation):
    family = Family.SINGULAR
    result = SvdResult

    compute_uv: bool = True
    full_matrices: bool = True
    lapack_driver: Driver = "gesdd"
    extra_rows: int = 0
    rank: int | None = None
    """How many leading triplets, if not all. `full_matrices` is then False, if there are vectors."""

    @property
    def timed_as(self) -> tuple[str, ...]:
        return ("svd", "svdvals", "eigh", "eigvalsh") if self.compute_uv else ("svdvals", "svd", "eigvalsh", "eigh")

    def outputs(self, n: int, dtype: DType) -> list[Spec]:
        (rows, columns), k = self.shape(n), self.rank or n
        values = (k,), np.finfo(dtype).dtype
        if not self.compute_uv:
            return [values]
        u, vh = ((rows, rows), (columns, columns)) if self.full_matrices else ((rows, k), (k, columns))
        return [(u, dtype), values, (vh, dtype)]

    def task(self, n: int, dtype: DType) -> dict[str, Any]:
        return {
            "extra_rows": self.extra_rows,
            "count": self.rank or n,
            "right_vectors": self.compute_uv,
            "full_matrices": self.compute_uv and self.full_matrices,
            "qr_iteration": self.lapack_driver == "gesvd",
        }

    def settled(self, n: int) -> "Svd":
        if self.rank is not None and not 1 <= self.rank <= n:
            rows, columns = self.shape(n)
            raise ValueError(f"`rank` must be from 1 to {n} for {rows}×{columns} matrices, not {self.rank}")
        return replace(self, rank=None) if self.rank == n else self

    def details(self, n: int) -> list[str]:
        if self.rank:
            return [f"the leading {self.rank}"]
        return ["with full matrices"] * bool(self.extra_rows and self.compute_uv and self.full_matrices)

    def error(self, a: Array, *outputs: Array) -> float:
        """The values must descend and have the norm of A, and the factors keep lengths and give A x."""
        s, norm = outputs[self.compute_uv].real, np.linalg.norm(a, axis=(1, 2))[:, None]
        errors = [np.linalg.norm(s, axis=1, keepdims=True) / norm - 1, np.diff(s, append=0).clip(0) / norm]
        if self.compute_uv:
            u, vh, x = outputs[0][..., : s.shape[1]], outputs[2][:, : s.shape[1]], np.cos(np.arange(a.shape[-1]))
            image: Any = np.einsum("kij,kj->ki", u, s * np.einsum("kij,j->ki", vh, x))
            errors += [(image - np.einsum("kij,j->ki", a, x)) / norm]
            errors += [(abs(u) ** 2).sum(axis=1) - 1, (abs(vh) ** 2).sum(axis=2) - 1]
        return float(np.max([abs(error).max(initial=0) for error in errors]))
