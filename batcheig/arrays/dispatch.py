"""Finding the adapter for the caller's arrays, without importing a package that the caller has not."""

import sys
from collections.abc import Sequence
from typing import Any, Protocol

from batcheig import engine
from batcheig.arrays import numpy as numpy_adapter
from batcheig.core import Array, Call, Family, Packed, arrays_in


class Adapter(Protocol):
    """A module of this package."""

    def solve(self, call: Call) -> Sequence[Array]:
        """The outputs and then the status."""

    def plan(self, call: Call) -> engine.Plan: ...


_FOREIGN = {"cupy": "ndarray", "torch": "Tensor", "jax": "Array", "dask.array": "Array"}
"""Each package's array class."""


def dispatch(call: Call) -> Any:
    is_plain = type(call.a) is numpy_adapter.ARRAY and (call.b is None or type(call.b) is numpy_adapter.ARRAY)
    return call.operation.result.of(numpy_adapter.solve(call) if is_plain else adapter_for(call).solve(call))


def adapter_for(call: Call) -> Adapter:
    """NumPy arrays and lists go along with any other kind; two other kinds do not mix."""
    if call.operation.family is not Family.HERMITIAN and (isinstance(call.a, Packed) or isinstance(call.b, Packed)):
        raise TypeError(f"`Packed` holds Hermitian matrices, and {call.operation.name} is for general ones: use eigh")
    arrays = arrays_in(call.a, call.b)
    classes = {package: getattr(sys.modules.get(package), name, ()) for package, name in _FOREIGN.items()}
    packages = [package for package, kind in classes.items() if any(isinstance(x, kind) for x in arrays)]
    if len(packages) > 1:
        raise TypeError(f"`a` and `b` mix {packages[0]} and {packages[1]} arrays: convert one to the other")
    return _imported_adapter(packages[0]) if packages else numpy_adapter


def _imported_adapter(package: str) -> Adapter:
    """By import statements, since torch.compile cannot follow `importlib`."""
    if package == "cupy":
        from batcheig.arrays import cupy as adapter
    elif package == "torch":
        from batcheig.arrays import torch as adapter  # type: ignore[no-redef]
    elif package == "jax":
        from batcheig.arrays import jax as adapter  # type: ignore[no-redef]
    else:
        from batcheig.arrays import dask as adapter  # type: ignore[no-redef]
    return adapter
