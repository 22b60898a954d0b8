"""Arrays in the engine are NumPy's, on the host, or CuPy's, on a GPU. Only a caller who has CuPy brings the latter."""

import importlib
from typing import Any

import numpy as np

from batcheig.core.packed import Source, Triangle
from batcheig.core.results import Array


def namespace(device: int | None) -> Any:
    """The array library for a CUDA device, or for None, the host."""
    return np if device is None else importlib.import_module("cupy")


def namespace_of(array: Array) -> Any:
    return namespace(None if isinstance(array, np.ndarray | np.generic) else array.device.id)


def to_host(array: Source | None) -> Array:
    """A NumPy array as it is, or a copy of a device array. What that repeats by broadcasting is copied once."""
    if isinstance(array, Triangle):
        return array.mapped(to_host)
    if array is None or namespace_of(array) is np:
        return array
    if array.size == 0 or all(array.strides):
        return downloaded(array)
    distinct = array[tuple(slice(None if stride else 1) for stride in array.strides)]
    return np.broadcast_to(downloaded(distinct), array.shape)


def downloaded(array: Array) -> Array:
    """If `get` has to make the array contiguous, it loses a stream that the caller chose by `use`."""
    return (array if array.flags.c_contiguous else array.copy()).get()


def nan_of(dtype: np.dtype[Any]) -> complex:
    """A count has -1 instead."""
    return complex(np.nan, np.nan) if dtype.kind == "c" else -1 if dtype.kind == "i" else np.nan


def fill_with_nan(array: Array, chosen: Array) -> None:
    """In the matrices that a NumPy mask over the batch chooses."""
    if chosen.any():
        xp = namespace_of(array)
        xp.asarray(array)[xp.asarray(chosen)] = nan_of(array.dtype)
