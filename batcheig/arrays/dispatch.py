"""Finding the adapter for the caller's arrays, without importing a package that the caller has not."""

import sys
from typing import Any, NamedTuple, Protocol

from batcheig.arrays import numpy as numpy_adapter
from batcheig.core.packed import Packed, arrays_in
from batcheig.core.request import Request
from batcheig.engine.planning.plan import Plan


class Adapter(Protocol):
    """A module of this package."""

    def solve(self, request: Request, a: Any, b: Any, out: Any, where: Any) -> Any: ...

    def plan(self, request: Request, a: Any, b: Any) -> Plan: ...


_FOREIGN = {"cupy": "ndarray", "torch": "Tensor", "jax": "Array", "dask.array": "Array"}
"""Each package's array class."""


class Probe(NamedTuple):
    """Passed as `a`, it makes a solver return its `Call` and solve nothing."""

    array: Any


class Call(NamedTuple):
    request: Request
    a: Any
    b: Any
    out: Any
    where: Any


def dispatch(request: Request, a: Any, b: Any, out: Any, where: Any) -> Any:
    if type(a) is numpy_adapter.ARRAY and (b is None or type(b) is numpy_adapter.ARRAY):
        return numpy_adapter.solve(request, a, b, out, where)
    if isinstance(a, Probe):
        return Call(request, a.array, b, out, where)
    return adapter_for(request, a, b).solve(request, a, b, out, where)


def adapter_for(request: Request, a: Any, b: Any) -> Adapter:
    """NumPy arrays and lists go along with any other kind; two other kinds do not mix."""
    if not request.hermitian and (isinstance(a, Packed) or isinstance(b, Packed)):
        raise TypeError("`Packed` holds Hermitian matrices: pass it to eigh, eigvalsh or funmh")
    arrays = arrays_in(a, b)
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
