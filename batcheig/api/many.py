"""solve_many."""

import math
import sys
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import cache, partial
from typing import Any

import numpy as np

from batcheig.api.explain import settled_call
from batcheig.arrays import numpy as numpy_adapter
from batcheig.arrays.dispatch import Call, adapter_for
from batcheig.core.packed import Packed
from batcheig.core.results import Array, Result, result_of
from batcheig.engine.execution.job import thread_limit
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
        `eigh`, `eigvalsh`, `eig`, `eigvals` or `funmh`.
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
    call = settled_call(solver, None, **keywords)
    if call.out is not None or call.where is not None:
        raise TypeError("`out` and `where` belong to one array, so `solve_many` does not take them")
    request, arrays = call.request, list(arrays)
    if (torch := sys.modules.get("torch")) and torch.compiler.is_compiling():
        from batcheig.arrays.torch.compiler import solve_alike_together

        return solve_alike_together(request, arrays, call.b)
    many = _Many(call, arrays, thread_limit(request.workers))
    with progress_bar(len(many.results), request.progress) as advance:
        many.solve(advance)
    return many.results


class _Many:
    def __init__(self, call: Call, arrays: list[Any], threads: int) -> None:
        self._b, self._arrays, self._threads = call.b, arrays, threads
        self._request = cache(lambda workers: replace(call.request, workers=workers, progress=False))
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
                times = (self._plan(part, workers).seconds for workers in (1, self._threads))
                pieces.append(Piece(partial(run, part), *times))
        run_balanced(pieces, self._threads)

    def _adapter(self, a: Any) -> Any:
        return adapter_for(self._request(1), a, self._b)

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
            return numpy_adapter.plan(self._request(workers), stack, self._b)

    def _solve_together(self, members: list[int], workers: int) -> None:
        arrays = [self._arrays[k] for k in members]
        solve = partial(self._adapter(arrays[0]).solve, self._request(workers), b=self._b, out=None, where=None)
        if len(members) > 1:
            try:
                together = solve(_stacked(arrays))
            except ValueError:
                pass  # one at a time, the error names its array and the index within it
            else:
                for position, k in enumerate(members):
                    self.results[k] = self._share(together, position, arrays[0])
                return
        for k, a in zip(members, arrays, strict=True):
            with _blaming(k):
                self.results[k] = solve(a)

    def _share(self, together: Any, position: int, like: Array) -> Any:
        if not isinstance(together, Result):
            return together[position]
        outputs = [x[position] for x in together]
        if not self._request(1).hermitian and isinstance(outputs[0], np.ndarray):
            outputs = numpy_adapter.narrowed(like, None if self._b is None else np.asarray(self._b), outputs)
        return result_of(outputs, together.status[position, ...])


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
