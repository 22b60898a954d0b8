"""Laying results out in memory as a NumPy or SciPy function does, since compiled code may count on that.

The order depends on the function, its options, the input's order and the release. So it is not tabulated: the function
itself is asked, once, with a tiny input that is like the caller's.
"""

import math
from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import Any

import numpy as np

from batcheig.core import Array, Shape

_Layout = tuple[Shape, tuple[int, ...], Shape, bool]
"""A tiny shape, the order of its axes, the shape that is broadcast to it, and whether it is complex."""

_STAND_INS = {"subset_by_value": (-math.inf, math.inf), "sort": "lhp", "lwork": None}
"""For the arguments that suit only the caller's matrices."""


def ordered_like(original: Callable[..., Any], keywords: dict[str, Any], outputs: Sequence[Any]) -> list[Any]:
    """Our outputs, in the memory order of those of ``original(**keywords)``."""
    a = keywords["a"]
    if not a.size:
        return list(outputs)
    given = {name: value for name, value in keywords.items() if value is not None}
    inputs = tuple((name, _layout_of(given.pop(name))) for name in ("a", "b") if name in given)
    given |= {name: _STAND_INS[name] for name in given.keys() & _STAND_INS.keys()}
    if "subset_by_index" in given:
        n = a.shape[-1]
        given["subset_by_index"] = 0, min(n, 3) - 1 - (outputs[0].shape[-1] < n)
    orders = _orders(original, inputs, tuple(given.items()), np.iscomplexobj(outputs[-1]))
    return [_in_order(x, axes) for x, axes in zip(outputs, orders or [()] * len(outputs), strict=True)]


def _axes_of(x: Any) -> tuple[int, ...]:
    """From the slowest to the fastest."""
    return tuple(sorted(range(np.ndim(x)), key=lambda axis: -abs(x.strides[axis])))


def _in_order(x: Any, axes: tuple[int, ...]) -> Any:
    if len(axes) < 2:
        return x
    return np.ascontiguousarray(x.transpose(axes)).transpose([axes.index(axis) for axis in range(x.ndim)])


def _layout_of(x: Array) -> _Layout:
    *batch, rows, columns = x.shape
    shape = *(min(size, 2) for size in batch), min(rows, 3 + (rows > columns)), min(columns, 3 + (columns > rows))
    distinct = tuple(size if stride else 1 for size, stride in zip(shape[:-2], x.strides, strict=False))
    return shape, _axes_of(x), distinct + shape[-2:], x.dtype.kind == "c"


def _sample(layout: _Layout, has_pair: bool) -> Array:
    """Either triangle is definite. With `has_pair`, the whole has complex eigenvalues."""
    shape, axes, distinct, is_complex = layout
    rows, columns = shape[-2:]
    matrix = 4 * np.eye(rows, columns) + has_pair * (np.eye(rows, columns, 1) - np.eye(rows, columns, -1))
    x = _in_order(np.broadcast_to(matrix, distinct).astype(complex if is_complex else float), axes)
    return x if distinct == shape else np.broadcast_to(x, shape)


@lru_cache(maxsize=256)
def _orders(original: Any, inputs: Any, options: Any, is_complex: bool) -> list[tuple[int, ...]]:
    samples = {name: _sample(layout, is_complex and name == "a") for name, layout in inputs}
    try:
        result = original(samples.pop("a"), **samples, **dict(options))
    except ValueError:  # an older SciPy takes no stack
        return []
    return list(map(_axes_of, result if isinstance(result, tuple | list) else [result]))
