"""Finding the adapter for the caller's arrays, without importing a package that the caller has not."""

import importlib
import sys
from typing import Any, NamedTuple, Protocol

from batcheig.arrays import numpy as numpy_adapter
from batcheig.core.packed import Packed, arrays_in
from batcheig.core.request import Request
from batcheig.engine.planner import Plan


class Adapter(Protocol):
    """A module of this package."""

    def solve(self, request: Request, a: Any, b: Any, out: Any, where: Any) -> Any: ...

    def plan(self, request: Request, a: Any, b: Any) -> Plan: ...


class Foreign(NamedTuple):
    package: str
    array_class: str
    adapter: str


_FOREIGN = [
    Foreign("cupy", "ndarray", "batcheig.arrays.cupy"),
]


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
    if type(a) is numpy_adapter.ARRAY and b is None:
        return numpy_adapter.solve(request, a, b, out, where)
    if isinstance(a, Probe):
        return Call(request, a.array, b, out, where)
    return adapter_for(request, a, b).solve(request, a, b, out, where)


def adapter_for(request: Request, a: Any, b: Any) -> Adapter:
    """NumPy arrays and lists go along with any other kind; two other kinds do not mix."""
    if not request.hermitian and (isinstance(a, Packed) or isinstance(b, Packed)):
        raise TypeError("`Packed` holds Hermitian matrices: pass it to eigh, eigvalsh or funmh")
    arrays = [array for x in (a, b) for array in (arrays_in(x) if isinstance(x, Packed) else (x,))]
    kinds = [kind for kind in _FOREIGN if _any_of_kind(arrays, kind)]
    if len(kinds) > 1:
        raise TypeError(f"`a` and `b` mix {kinds[0].package} and {kinds[1].package} arrays: convert one to the other")
    return importlib.import_module(kinds[0].adapter) if kinds else numpy_adapter


def _any_of_kind(arrays: list[Any], kind: Foreign) -> bool:
    array_class = getattr(sys.modules.get(kind.package), kind.array_class, ())
    return any(isinstance(array, array_class) for array in arrays)
