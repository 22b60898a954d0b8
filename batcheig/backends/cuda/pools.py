"""Streams and library handles, which are slow to make, lent to one user at a time and kept for the next."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, Generic, TypeVar

from batcheig.backends.cuda.libraries import cuda

T = TypeVar("T")


class Pool(Generic[T]):
    def __init__(self, create: Callable[[], T]) -> None:
        self._create = create
        self._idle: defaultdict[int, list[T]] = defaultdict(list)

    @contextmanager
    def borrowed(self) -> Iterator[T]:
        """One that belongs to the current device."""
        idle = self._idle[cuda().xp.cuda.runtime.getDevice()]
        try:
            item = idle.pop()
        except IndexError:
            item = self._create()
        try:
            yield item
        finally:
            idle.append(item)


# CuPy caches freed memory stream by stream, so new streams for each call would strand it.
STREAMS = Pool(lambda: cuda().xp.cuda.Stream(non_blocking=True))


@contextmanager
def on_stream(stream: Any) -> Iterator[None]:
    """Leaving CuPy 14's own `with` forgets a stream that the caller chose by `use`."""
    before = cuda().xp.cuda.get_current_stream()
    try:
        with stream:
            yield
    finally:
        if cuda().xp.cuda.get_current_stream() != before:  # a later CuPy remembers, and forbids `use` inside a `with`
            before.use()
