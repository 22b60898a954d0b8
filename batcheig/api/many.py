"""solve_many."""

import math
import sys
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import cache, partial
from typing import Any

import numpy as np

from batcheig.api.solvers import bind
from batcheig.arrays import numpy as numpy_adapter
from batcheig.arrays.dispatch import adapter_for
from batcheig.core import Array, Call, Packed
from batcheig.engine.execution.job import job_for, thread_limit
from batcheig.engine.execution.ranges import progress_bar
from batcheig.engine.execution.schedule import Piece, run_balanced
from batcheig.engine.planning.plan import Plan

_PIECES_PER_THREAD = 4
_PIECE_SECONDS = 1e-3, 0.2
"""Long enough to be worth a call, and short enough for Ctrl-C."""
_PIECE_ENTRIES = 1 << 21
"""Arrays are copied to be solved together, at most this many entries at a time."""


def solve_many(solver: Callable[..., Any], arrays: Iterable[Array], **keywords: Any) -> list[Any]:
    """Return ``[solver(a, **keywords) for a in arrays]``, for matrices or stacks of different sizes and dtypes.

    Arrays of equal shape are solved together, and the work is balanced over the threads, largest first.

    Parameters
    ----------
    solver : callable
        One of batcheig's, such as `eigh`, or a `functools.partial` of one.
    arrays : iterable of arrays
        The argument `a` of each call.
    **keywords
        The solver's other arguments, the same for every array. `out` and `where` belong to one array, and are refused.

    Examples
    --------
    >>> import numpy as np, batcheig
    >>> solve_many(batcheig.funmh, [np.diag([4.0, 9.0]), [[16.0]]], func="sqrt")
    [array([[2., 0.],
           [0., 3.]]), array([[4.]])]
    """
    call, arrays = bind(solver, None, **keywords), list(arrays)
    if call.a is not None or call.out is not None or call.where is not None:
        raise TypeError("`a`, `out` and `where` belong to one array, so `solve_many` does not take them")
    if (torch := sys.modules.get("torch")) and torch.compiler.is_compiling():
        return _in_a_trace(torch, call, arrays)
    many = _Many(call, arrays, thread_limit(call.options.workers))
    with progress_bar(len(many.results), call.options.progress) as advance:
        many.solve(advance)
    return many.results


def _in_a_trace(torch: Any, call: Call, arrays: list[Any]) -> list[Any]:
    """There is nothing to plan, and a symbolic shape can be compared but not hashed."""
    results: list[Any] = [None] * len(arrays)
    rank = max(2, 0 if call.b is None else getattr(call.b, "ndim", math.inf))
    kinds = [
        (a.dtype, a.device, a.shape) if isinstance(a, torch.Tensor) and a.ndim >= rank else k
        for k, a in enumerate(arrays)
    ]
    for first, kind in enumerate(kinds):
        if results[first] is None:
            members = [k for k, other in enumerate(kinds) if other == kind]
            together = call.on(torch.stack([arrays[k] for k in members]) if members[1:] else arrays[first], call.b)
            whole = adapter_for(together).solve(together)
            for i, k in enumerate(members):
                results[k] = call.operation.result.of([x[i] for x in whole] if members[1:] else whole)
    return results


class _Many:
    def __init__(self, call: Call, arrays: list[Any], threads: int) -> None:
        self._b, self._arrays, self._threads = call.b, arrays, threads
        self._call_with = cache(lambda workers: call.with_options(workers=workers, progress=False))
        self.results: list[Any] = [None] * len(arrays)

    def solve(self, advance: Callable[[int], None]) -> None:
        def run(members: list[int], workers: int) -> None:
            self._solve_together(members, workers)
            advance(len(members))

        on_host = []
        for members in self._groups():
            if self._adapter(self._arrays[members[0]]) is numpy_adapter:
                on_host.append((members, self._plan(members, 1)))
            else:  # a framework keeps its tracing, gradient mode and stream in the calling thread
                for part in self._cut(members, len(members)):
                    run(part, self._threads)

        share = sum(plan.seconds for _, plan in on_host) / (_PIECES_PER_THREAD * self._threads)
        seconds = min(max(share, _PIECE_SECONDS[0]), _PIECE_SECONDS[1])
        pieces = []
        for members, plan in on_host:
            waves = math.ceil(plan.problem.count / plan.wave * seconds / plan.seconds)
            for part in self._cut(members, waves * plan.wave * len(members) // max(1, plan.problem.count)):
                one, every = (self._plan(part, workers) for workers in (1, self._threads))
                pieces.append(Piece(partial(run, part), one.seconds, every.seconds, not every.threads_in_lockstep))
        run_balanced(pieces, self._threads)

    def _adapter(self, a: Any) -> Any:
        return adapter_for(self._call_with(1).on(a, self._b))

    def _groups(self) -> Iterable[list[int]]:
        """The positions of the arrays that can be stacked."""
        groups: dict[object, list[int]] = defaultdict(list)
        for k, a in enumerate(self._arrays):
            if type(a) is not np.ndarray and not isinstance(a, Packed) and self._adapter(a) is numpy_adapter:
                with _blaming(k):
                    a = self._arrays[k] = numpy_adapter.as_array(a, "a")
            stackable = getattr(a, "ndim", 0) >= max(2, getattr(self._b, "ndim", 0 if self._b is None else math.inf))
            groups[(type(a), a.shape, a.dtype, getattr(a, "device", None)) if stackable else k].append(k)
        return groups.values()

    def _cut(self, members: list[int], most: int) -> list[list[int]]:
        entries = math.prod(getattr(self._arrays[members[0]], "shape", ()))
        size = max(1, min(most, _PIECE_ENTRIES // max(1, entries)))
        return [members[start : start + size] for start in range(0, len(members), size)]

    def _plan(self, members: list[int], workers: int) -> Plan:
        a = self._arrays[members[0]]
        with _blaming(members[0]):
            stack = a if len(members) == 1 else np.broadcast_to(a, (len(members), *a.shape))
            return job_for(numpy_adapter.unwrapped(self._call_with(workers).on(stack, self._b))).plan

    def _solve_together(self, members: list[int], workers: int) -> None:
        call, arrays = self._call_with(workers), [self._arrays[k] for k in members]
        adapter, operation = self._adapter(arrays[0]), call.operation
        if len(members) > 1:
            try:
                together = adapter.solve(call.on(_stacked(arrays), self._b))
            except ValueError:
                pass  # one at a time, the error names its array and the index within it
            else:
                one = numpy_adapter.unwrapped(call.on(arrays[0], self._b)) if adapter is numpy_adapter else None
                for position, k in enumerate(members):
                    share = [x[position, ...] for x in together]
                    self.results[k] = operation.result.of(share if one is None else operation.as_scipy(one, share))
                return
        for k, a in zip(members, arrays, strict=True):
            with _blaming(k):
                self.results[k] = operation.result.of(adapter.solve(call.on(a, self._b)))


def _stacked(arrays: list[Array]) -> Array:
    if isinstance(arrays[0], np.ndarray):
        return np.array(arrays)  # several times faster than np.stack on small ones
    if hasattr(arrays[0], "__array_namespace__"):
        return arrays[0].__array_namespace__().stack(arrays)
    return (np if hasattr(arrays[0], "__array_function__") else sys.modules["torch"]).stack(arrays)


@contextmanager
def _blaming(position: int) -> Iterator[None]:
    try:
        yield
    except (TypeError, ValueError) as error:
        error.args = (f"In `arrays[{position}]`: {error}",)
        raise
