"""A call's operation and options in the forms that travel: into a compiled graph, or to another thread or process."""

import json
from dataclasses import fields
from functools import lru_cache
from typing import Any

from batcheig.core import Call, Options
from batcheig.core.options import scoped_options
from batcheig.operations import Operation

_OPERATIONS = {kind.__name__: kind for kind in Operation.__subclasses__()}
_FIELDS = {name: tuple(field.name for field in fields(kind)) for name, kind in _OPERATIONS.items()}


def with_scoped_options(call: Call, default_workers: int | None = None) -> Call:
    """The `options` block around the call will not be around the solve."""
    (backend, workers), own = scoped_options(), call.options
    return call.with_options(backend=own.backend or backend, workers=own.workers or workers or default_workers)


def constants_of(call: Call) -> tuple[Any, ...]:
    name = type(call.operation).__name__
    return name, tuple(getattr(call.operation, field) for field in _FIELDS[name]), tuple(call.options)


def call_of(constants: Any) -> Call:
    name, values, options = constants if isinstance(constants[0], str) else _from_first_release(*constants)
    return Call(_OPERATIONS[name](*(tuple(x) if isinstance(x, list) else x for x in values)), Options(*options))


def _from_first_release(hermitian: bool, right: bool, left: bool, homogeneous: bool, *rest: Any) -> tuple[Any, ...]:
    """The form in the programs that it exported, which does not tell whether there is a `b`."""
    lower, pencil, by_index, by_value, order, func, floor, *options = rest
    if func is not None:
        return "Funmh", (func, floor, lower), options
    if hermitian:
        return "Eigh", (pencil, right, lower, by_index, by_value, order), options
    return "Eig", (True, left, right, homogeneous, order), options


def encoded(call: Call) -> str:
    return json.dumps(constants_of(call))


@lru_cache(maxsize=256)
def decoded(text: str) -> Call:
    return call_of(json.loads(text))
