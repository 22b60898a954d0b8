"""The defaults for `backend` and `workers`: from an `options` block, else the process, else the environment."""

import operator
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from threading import get_ident
from typing import Any, TypeAlias

from batcheig.core.cpus import usable_cpus
from batcheig.core.forks import after_fork

Defaults: TypeAlias = tuple[str | None, int]
"""The backend, if one is forced, and the most threads."""

_scoped: ContextVar[tuple[str | None, int | None] | None] = ContextVar("batcheig.options", default=None)
_process_threads: int | None = None
_limits: dict[int, int] = {}
"""From threadpoolctl, by the thread that set each, so that their blocks may end in any order. The lowest holds."""


def checked_backend(backend: Any) -> str | None:
    if not isinstance(backend, str | None):
        raise TypeError(f"`backend` must be a name, not {backend!r}")
    return (backend or "").strip().lower() or None


def checked_workers(workers: Any, name: str = "workers") -> int:
    try:
        count = operator.index(workers)
    except TypeError:
        raise TypeError(f"`{name}` must be an integer, not {workers!r}") from None
    if count == 0 or (count < -1 and count < -usable_cpus()):  # torch.compile cannot follow that call
        raise ValueError(f"`{name}` must be positive, or from -1 (all CPUs) to {-usable_cpus()}, not {count}")
    return count


def thread_count(workers: int) -> int:
    """Negative counts go back from the number of CPUs, as in `scipy.fft`."""
    return workers if workers > 0 else max(1, usable_cpus() + 1 + workers)


def _environment_threads() -> int:
    if text := os.environ.get("BATCHEIG_NUM_THREADS", "").strip():
        number = int(text) if text.removeprefix("-").isdecimal() else 0
        if not number:
            raise ValueError(f"BATCHEIG_NUM_THREADS must be a positive integer or -1, not {text!r}")
        return number
    # This one is OpenMP's, with a count per level of nesting; a value that we cannot read is not ours to refuse.
    outermost = os.environ.get("OMP_NUM_THREADS", "").partition(",")[0].strip()
    return (int(outermost) if outermost.isdecimal() else 0) or -1


def _unlimited_threads() -> int:
    return thread_count(_process_threads or _environment_threads())


def limited_threads() -> tuple[int, int]:
    """The process's count, and what it would be without the limits of other threads."""
    unlimited = _unlimited_threads()
    return min(_limits.copy().values(), default=unlimited), _limits.get(get_ident(), unlimited)


def limit_threads(threads: int) -> None:
    """The count that holds without a limit ends this thread's limit, so that what was not set stays so."""
    if 0 < threads != _unlimited_threads():
        _limits[get_ident()] = threads
    else:
        _limits.pop(get_ident(), None)
    announce_change()


@cache
def _process_defaults() -> Defaults:
    return checked_backend(os.environ.get("BATCHEIG_BACKEND")), limited_threads()[0]


ON_CHANGE: list[Callable[[], None]] = [_process_defaults.cache_clear]
"""Whoever keeps something that depends on the process's defaults, or on what the planner knows."""


def announce_change() -> None:
    for forget in ON_CHANGE:
        forget()


after_fork(announce_change)


def current_defaults() -> Defaults:
    scoped = _scoped.get()
    if scoped is None:
        return _process_defaults()
    backend, threads = _process_defaults()
    return scoped[0] or backend, scoped[1] or threads


def scoped_options() -> tuple[str | None, int | None]:
    """What the enclosing `options` blocks set."""
    return _scoped.get() or (None, None)


def get_num_threads() -> int:
    """Return the most CPU threads that a call here would use without `workers`."""
    return current_defaults()[1]


def set_num_threads(threads: int) -> None:
    """Set the most CPU threads for the calls of this process; -1 is all CPUs."""
    global _process_threads
    _process_threads = checked_workers(threads, "threads")
    _limits.clear()
    announce_change()


@contextmanager
def options(*, backend: str | None = None, workers: int | None = None) -> Iterator[None]:
    """Set the default `backend` and `workers` inside a ``with`` block, for this thread or task alone.

    Blocks nest, and a call's own keywords win.
    """
    outer_backend, outer_threads = scoped_options()
    threads = outer_threads if workers is None else thread_count(checked_workers(workers))
    token = _scoped.set((checked_backend(backend) or outer_backend, threads))
    try:
        yield
    finally:
        _scoped.reset(token)
