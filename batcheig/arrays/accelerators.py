"""A framework's arrays on an accelerator: reached through CuPy if it is CUDA, and otherwise by way of the CPU."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any, NamedTuple

from batcheig.backends.cuda.pools import on_stream
from batcheig.backends.registry import BACKENDS
from batcheig.core import namespace


class _Stream(NamedTuple):
    handle: int

    def __cuda_stream__(self) -> tuple[int, int]:
        return 0, self.handle


def reaches_cuda() -> bool:
    return any(backend.on_device and backend.unavailable() is None for backend in BACKENDS.values())


@contextmanager
def cupy_on(device: int, stream: int) -> Iterator[Any]:
    """CuPy, with the framework's device and stream as its current ones."""
    cupy = namespace(device)
    with cupy.cuda.Device(device), on_stream(cupy.cuda.Stream.from_external(_Stream(stream))):
        yield cupy


@cache
def warn_of_round_trip(kind: str) -> None:
    """Once for each kind of device."""
    extra = ', or install "batcheig[cuda12]" or "batcheig[cuda13]" (`batcheig info` says what is missing)'
    warnings.warn(
        f"no batcheig backend can reach arrays on {kind}, so they are copied to the CPU and back. "
        f"To avoid that, keep them on the CPU{extra if kind == 'cuda' else ''}.",
        RuntimeWarning,
        stacklevel=2,
    )
