"""Steps that several operations share, for the arrays of any library. Eigenvectors are columns."""

from typing import Any, Literal, TypeAlias

import numpy as np

from batcheig.core import Array

Order: TypeAlias = Literal["ascending", "descending", "magnitude", "-magnitude"]
ORDERS: dict[Order | None, str] = {
    None: "BATCHEIG_UNORDERED",
    "ascending": "BATCHEIG_ASCENDING",
    "descending": "BATCHEIG_DESCENDING",
    "magnitude": "BATCHEIG_SMALLEST_FIRST",
    "-magnitude": "BATCHEIG_LARGEST_FIRST",
}
NEARLY_LARGEST = 0.999
"""The phase rule: in each vector, the first entry that is this close to the largest is real and positive."""


def adjoint(x: Array) -> Array:
    return x.conj().swapaxes(-1, -2)


def sort_key(xp: Any, order: Order, w: Array) -> Array:
    size = xp.abs(w) if "magnitude" in order else w.real
    return -size if order in ("descending", "-magnitude") else size


def eigen_error(a: Array, w: Array, v: Array | None = None) -> float:
    """The values must have the traces of A and A², and the vectors unit length and a small A V x - V W x."""
    norm = np.sqrt((abs(a) ** 2).sum(axis=(1, 2)))
    errors = [
        (w.sum(axis=1) - np.einsum("kii->k", a)) / norm,
        ((w**2).sum(axis=1) - np.einsum("kij,kji->k", a, a)) / norm**2,
    ]
    if v is not None:
        x = np.cos(np.arange(a.shape[-1]))
        residual = np.einsum("kij,kj->ki", a, np.einsum("kij,j->ki", v, x)) - np.einsum("kij,kj->ki", v, w * x)
        errors += [residual / norm[:, None], (abs(v) ** 2).sum(axis=1) - 1]
    return float(np.max([abs(error).max(initial=0) for error in errors]))
