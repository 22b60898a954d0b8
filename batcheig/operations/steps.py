"""Steps that several operations share, for the arrays of any library. Eigenvectors are columns.

They mirror selection.hpp and phase.hpp in native/pipelines/steps, for code that does not fuse them.
"""

from typing import Any, Literal, TypeAlias, get_args

import numpy as np

from batcheig.core import Array, namespace_of

Order: TypeAlias = Literal["ascending", "descending", "magnitude", "-magnitude"]
ORDERS = None, *get_args(Order)
"""By their codes in a task."""
NEARLY_LARGEST = 0.999
"""The phase rule: in each vector, the first entry that is this close to the largest is real and positive."""


def adjoint(x: Array) -> Array:
    return x.conj().swapaxes(-1, -2)


def sort_key(xp: Any, order: Order, w: Array) -> Array:
    size = xp.abs(w) if "magnitude" in order else w.real
    return -size if order in ("descending", "-magnitude") else size


def sorted_by(keys: list[Array], w: Array, v: Array | None) -> tuple[Array, Array | None]:
    """Stably, by the first key and then the next. CuPy's lexsort takes no stacks."""
    xp = namespace_of(w)
    index = xp.argsort(keys[-1], axis=-1, kind="stable")
    for key in reversed(keys[:-1]):
        index = xp.take_along_axis(index, xp.argsort(xp.take_along_axis(key, index, -1), axis=-1, kind="stable"), -1)
    return xp.take_along_axis(w, index, -1), None if v is None else xp.take_along_axis(v, index[..., None, :], -1)


def fix_phases(v: Array) -> Array:
    xp, n = namespace_of(v), v.shape[-2]
    size, rows = xp.abs(v), xp.arange(n)[:, None]
    is_near = size >= NEARLY_LARGEST * size.max(axis=-2, keepdims=True)
    first = xp.where(is_near, rows, n - 1).min(axis=-2, keepdims=True)
    pivot = xp.take_along_axis(v, first, -2)
    if v.dtype.kind != "c":
        return v * xp.sign(pivot)
    return xp.where(rows == first, size, v * (pivot.conj() / xp.abs(pivot)))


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
