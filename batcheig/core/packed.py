"""Hermitian matrices stored as the entries of one triangle."""

import math
import operator
from collections.abc import Callable, Sequence
from functools import lru_cache, reduce
from typing import Any, Literal, NamedTuple, TypeAlias, get_args

import numpy as np
from numpy.typing import NDArray

from batcheig.core.problem import DType, Shape, broadcast_shape
from batcheig.core.results import Array

Layout: TypeAlias = Literal["upper", "lower", "voigt"]
_SINGLE = {int: "float32", float: "float32", complex: "complex64"}


class Packed:
    """A stack of Hermitian matrices given by the n(n+1)/2 entries of one triangle, which are read in place.

    Parameters
    ----------
    components : array, or list of arrays
        An array with the entries along `axis`, or a list or tuple with one array per entry, which broadcast together.
        A Python number among them takes the precision of the arrays.
    layout : {"upper", "lower", "voigt"}
        "upper" is the upper triangle row by row (xx, xy, xz, yy, yz, zz), as in scikit-image. "lower" is the lower
        triangle row by row (xx, yx, yy, zx, zy, zz), as in DIPY and NIfTI. "voigt" is xx, yy, zz, yz, xz, xy, or
        xx, yy, xy: tensor components, so halve engineering shear strains first.
    axis : int
        The axis of the entries, if `components` is one array.
    """

    __slots__ = ("axis", "components", "layout")

    def __init__(self, components: Array | Sequence[Array], layout: Layout, axis: int = -1) -> None:
        if layout not in get_args(Layout):
            raise ValueError(f'`layout` must be "upper", "lower" or "voigt", not {layout!r}')
        if isinstance(components, list | tuple) and not components:
            raise ValueError("`components` is empty")
        self.components = _matched(components) if isinstance(components, list | tuple) else components
        self.layout = layout
        self.axis = operator.index(axis)


def _matched(components: Sequence[Array]) -> tuple[Array, ...]:
    """Python's numbers take the precision of the arrays beside them."""
    arrays = [x for x in components if type(x) not in _SINGLE]
    if not arrays or not all(hasattr(x, "dtype") and _is_solved_in_single(x.dtype) for x in arrays):
        return tuple(components)
    return tuple(np.asarray(x, _SINGLE[type(x)]) if type(x) in _SINGLE else x for x in components)


def _is_solved_in_single(dtype: Any) -> bool:
    """For the dtype of any library."""
    name = str(getattr(dtype, "name", dtype))
    return getattr(dtype, "itemsize", math.inf) <= (8 if "complex" in name else 4 if "float" in name else 2)


def arrays_in(*arguments: Any) -> list[Array]:
    """The arguments, with each `Packed` replaced by its components."""
    contents = [x.components if isinstance(x, Packed) else [x] for x in arguments]
    return [array for x in contents for array in (x if isinstance(x, list | tuple) else [x])]


class Triangle(NamedTuple):
    """`Packed` as the engine reads it. Each part has the batch's shape and one more axis, for its entries."""

    parts: tuple[Array, ...]
    """One array with all the entries, or one array for each."""
    positions: NDArray[np.int32]
    """Where each entry of the lower triangle is, row by row."""
    upper: bool
    """Whether the stored entries are those above the diagonal, and so the conjugates."""

    @classmethod
    def of(cls, packed: Packed, as_array: Callable[[Any], Array], xp: Any = np) -> "Triangle":
        """Views of the components, which `as_array` turns into arrays of the library `xp`."""
        arrays = [as_array(array) for array in arrays_in(packed)]
        if isinstance(packed.components, tuple):
            shapes = [tuple(array.shape) for array in arrays]
            try:
                batch = reduce(broadcast_shape, shapes)
            except ValueError:
                raise ValueError(f"`components` have shapes that do not broadcast: {shapes}") from None
            parts = tuple(xp.broadcast_to(array, batch)[..., None] for array in arrays)
        elif -arrays[0].ndim <= packed.axis < arrays[0].ndim:
            parts = (xp.moveaxis(arrays[0], packed.axis, -1),)
        else:
            raise ValueError(f"`axis` is {packed.axis}, but `components` has shape {tuple(arrays[0].shape)}")
        return cls(parts, _positions(packed.layout, len(parts) * parts[0].shape[-1]), packed.layout != "lower")

    @property
    def shape(self) -> Shape:
        n = math.isqrt(2 * len(self.positions))
        return (*self.parts[0].shape[:-1], n, n)

    @property
    def dtype(self) -> DType:
        return np.result_type(*{part.dtype for part in self.parts})

    def mapped(self, change: Callable[[Array], Array]) -> "Triangle":
        return self._replace(parts=tuple(map(change, self.parts)))

    def spread(self, xp: Any = np) -> Array:
        """Square matrices with the stored entries, not conjugated, on both sides of the diagonal."""
        n = self.shape[-1]
        index = np.zeros((n, n), np.intp)
        rows, columns = np.tril_indices(n)
        index[rows, columns] = index[columns, rows] = self.positions
        entries = self.parts[0] if len(self.parts) == 1 else xp.concatenate(self.parts, axis=-1)
        return entries[..., index.ravel().tolist()].reshape(self.shape)

    def dense(self, xp: Any = np) -> Array:
        """The full matrices, as a copy. Uses only operations that the frameworks can trace and differentiate."""
        full = self.spread(xp)
        if "complex" not in str(full.dtype):
            return full
        stored, strict = (xp.triu(full), xp.triu(full, 1)) if self.upper else (xp.tril(full), xp.tril(full, -1))
        return stored + xp.conj(xp.swapaxes(strict, -1, -2))


Source: TypeAlias = Array | Triangle
"""A stack of matrices inside the engine."""


def source_of(x: Any, name: str, as_array: Callable[[Any, str], Array], xp: Any = np) -> Source:
    """The argument `name` as `as_array` gives it, or the components of a `Packed` so. Only `a` may not be absent."""
    if isinstance(x, Packed):
        return Triangle.of(x, lambda array: as_array(array, name), xp)
    return None if x is None and name != "a" else as_array(x, name)


@lru_cache(maxsize=64)
def _positions(layout: Layout, entries: int) -> NDArray[np.int32]:
    n = math.isqrt(2 * entries)
    if n * (n + 1) != 2 * entries:
        raise ValueError(f"a triangle has n(n+1)/2 entries (1, 3, 6, 10, ...), but `components` has {entries}")
    rows, columns = np.tril_indices(n)
    if layout == "lower":
        positions = np.arange(entries)
    elif layout == "upper":
        positions = columns * n - columns * (columns + 1) // 2 + rows
    elif n <= 3:
        positions = np.where(rows == columns, rows, entries - rows - columns)
    else:
        raise ValueError(f'the "voigt" layout has 3 or 6 entries, but `components` has {entries}')
    return positions.astype(np.int32)
