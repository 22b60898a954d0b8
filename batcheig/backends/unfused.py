"""The steps after a decomposition, for a backend that does not fuse them, on NumPy or CuPy arrays.

They mirror native/pipelines/steps: selection.hpp, phase.hpp and matrix_function.hpp. Eigenvectors are columns.
"""

from collections.abc import Sequence

import numpy as np

from batcheig.core.devices import namespace_of
from batcheig.core.problem import Problem
from batcheig.core.results import Array

_NEARLY_LARGEST = 0.999


def adjoint(x: Array) -> Array:
    return (x.conj() if x.dtype.kind == "c" else x).swapaxes(-1, -2)


def select_and_order(problem: Problem, w: Array, v: Array | None) -> tuple[Array, Array | None]:
    """The eigenpairs that the problem asks for, from all of them: ascending if Hermitian, else as they deflated."""
    columns = slice(problem.selected.start, problem.selected.stop)
    w, v = w[..., columns], None if v is None else v[..., columns]
    if problem.order is None:
        return w, v
    xp = namespace_of(w)
    size = xp.abs(w) if "magnitude" in problem.order else w.real
    keys = [-size if problem.order in ("descending", "-magnitude") else size]
    if not problem.hermitian:
        # Real input has its conjugate pairs adjacent already, and a last key would pull repeated ones apart.
        keys += [w.real, xp.abs(w.imag), *([-w.imag] if problem.is_complex else [])]
    index = _sorted_by(keys)
    return xp.take_along_axis(w, index, -1), None if v is None else xp.take_along_axis(v, index[..., None, :], -1)


def _sorted_by(keys: Sequence[Array]) -> Array:
    """The stable order along the last axis, by the first key and then the next. CuPy's lexsort takes no stacks."""
    xp = namespace_of(keys[0])
    index = xp.argsort(keys[-1], axis=-1, kind="stable")
    for key in reversed(keys[:-1]):
        index = xp.take_along_axis(index, xp.argsort(xp.take_along_axis(key, index, -1), axis=-1, kind="stable"), -1)
    return index


def fix_phases(v: Array) -> Array:
    """In each column, make the first entry within 0.1% of the largest in magnitude real and positive."""
    xp, n = namespace_of(v), v.shape[-2]
    size, rows = xp.abs(v), xp.arange(n)[:, None]
    is_near = size >= _NEARLY_LARGEST * size.max(axis=-2, keepdims=True)
    first = xp.where(is_near, rows, n - 1).min(axis=-2, keepdims=True)
    pivot = xp.take_along_axis(v, first, -2)
    if v.dtype.kind != "c":
        return v * xp.sign(pivot)
    return xp.where(rows == first, size, v * (pivot.conj() / xp.abs(pivot)))


def named_function(problem: Problem, w: Array) -> Array:
    """f(w), which is not finite outside the function's domain."""
    xp, function = namespace_of(w), problem.function
    noise = xp.abs(w).max(axis=-1, keepdims=True) * problem.root_tolerance
    if problem.floor is not None:
        w = xp.maximum(w, problem.floor)
    if function == "sqrt" or (isinstance(function, float) and function > 0 and not function.is_integer()):
        w = xp.where(w >= -noise, xp.maximum(w, 0.0), w)
    with np.errstate(all="ignore"):
        if isinstance(function, float):
            return xp.power(w, function)
        return 1.0 / xp.sqrt(w) if function == "invsqrt" else getattr(xp, str(function))(w)


def recompose(v: Array, values: Array) -> Array:
    """V diag(values) Vᴴ, exactly Hermitian if the values are real."""
    product = (v * values[..., None, :]) @ adjoint(v)
    return product if values.dtype.kind == "c" else product / 2 + adjoint(product) / 2
