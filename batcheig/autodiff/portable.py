"""A request in the forms that travel: into a compiled graph, or to another thread or process."""

import json
from dataclasses import fields, replace
from functools import lru_cache
from typing import Any

from batcheig.core.options import scoped_options
from batcheig.core.request import Request

_FIELDS = tuple(field.name for field in fields(Request))


def with_scoped_options(request: Request, default_workers: int | None = None) -> Request:
    """The `options` block around the call will not be around the solve."""
    backend, workers = scoped_options()
    return replace(request, backend=request.backend or backend, workers=request.workers or workers or default_workers)


def constants_of(request: Request) -> tuple[Any, ...]:
    """Of a request without a callable."""
    return tuple(getattr(request, name) for name in _FIELDS)


def request_of(constants: Any) -> Request:
    values: list[Any] = [tuple(x) if isinstance(x, list) else x for x in constants]
    return Request(**dict(zip(_FIELDS, values, strict=True)))


def encoded(request: Request) -> str:
    return json.dumps(constants_of(request))


@lru_cache(maxsize=256)
def decoded(text: str) -> Request:
    """The same object for the same text, so that its plans are found again."""
    return request_of(json.loads(text))
