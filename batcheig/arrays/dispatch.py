"""Finding the adapter for the caller's arrays, without importing a package that the caller has not."""

import sys
from collections.abc import Sequence
from typing import Any, Protocol

from batcheig.arrays import numpy as numpy_adapter
from batcheig.core.call import Call
from batcheig.core.packed import Packed, arrays_in
from batcheig.core.results import Array
from batcheig.engine.planning.plan import Plan


class Adapter(Protocol):
    """A module of this package."""

    def solve(self, call: Call) -> Sequence[Array]:
        """The outputs and then the status."""

    def plan(self, call: Call) -> Plan: ...


_FOREIGN = {"cupy": "ndarray", "torch": "Tensor", "jax": "Array", "dask.array": "Array"}
"""Each package's array class."""


def dispatch(call: Call) -> Any:
    is_plain = type(call.a) is numpy_adapter.ARRAY and (call.b is None or type(call.b) is numpy_adapter.ARRAY)
    return call.operation.result.of(numpy_adapter.solve(call) if is_plain else adapter_for(call).solve(call))


def adapter_for(call: Call) -> Adapter:
    """NumPy arrays and lists go along with any other kind; two other kinds do not mix."""
    if not call.operation.is_hermitian and (isinstance(call.a, Packed) or isinstance(call.b, Packed)):
        raise TypeError(f"`Packed` holds Hermitian matrices, and {call.operation.name} is for general ones: use eigh")
    arrays = arrays_in(call.a, call.b)
    packages = [package for package in _FOREIGN if _any_from(package, arrays)]
    if len(packages) > 1:
        raise TypeError(f"`a` and `b` mix {packages[0]} and {packages[1]} arrays: convert one to the other")
    return _imported_adapter(packages[0]) if packages else numpy_adapter


def _any_from(package: str, arrays: list[Any]) -> bool:
    array_class = getattr(sys.modules.get(package), _FOREIGN[package], ())
    return any(isinstance(array, array_class) for array in arrays)


def _imported_adapter(package: str) -> Adapter:
    """By import statements, since torch.compile cannot follow `importlib`."""
    if package == "cupy":
        from batcheig.arrays import cupy

        return cupy
    if package == "torch":
        from batcheig.arrays import torch

        return torch
    if package == "jax":
        from batcheig.arrays import jax

        return jax
    from batcheig.arrays import dask

    return dask
