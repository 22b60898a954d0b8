"""Balancing unlike pieces of work over threads."""

from collections.abc import Callable, Sequence
from contextvars import copy_context
from itertools import accumulate
from typing import NamedTuple

_THREAD_START_SECONDS = 3e-4
_ALONE_DISCOUNT = 0.9
"""A near tie goes to running alone, on the caller's thread, where Ctrl-C is heard."""


class Piece(NamedTuple):
    run: Callable[[int], None]
    """Takes the most threads that it may use."""
    on_one_thread: float
    on_all_threads: float


def run_balanced(pieces: Sequence[Piece], threads: int) -> None:
    """Largest first. Those that would hold up the rest run alone on all threads; the rest side by side, on one each."""
    pieces = sorted(pieces, key=lambda piece: -piece.on_one_thread)
    alone = count_alone(pieces, threads)
    for piece in pieces[:alone]:
        piece.run(threads)
    if alone < len(pieces):
        _run_side_by_side(pieces[alone:], threads)


def count_alone(pieces: Sequence[Piece], threads: int) -> int:
    """How many of the pieces, sorted largest first, should run alone to finish soonest."""
    if threads == 1:
        return len(pieces)
    before = accumulate((piece.on_all_threads * _ALONE_DISCOUNT for piece in pieces), initial=0.0)
    left = reversed(list(accumulate(piece.on_one_thread for piece in reversed(pieces))))
    after = [_THREAD_START_SECONDS + max(p.on_one_thread, rest / threads) for p, rest in zip(pieces, left, strict=True)]
    totals = [first + then for first, then in zip(before, [*after, 0.0], strict=True)]
    return totals.index(min(totals))


def _run_side_by_side(pieces: Sequence[Piece], threads: int) -> None:
    from concurrent.futures import ThreadPoolExecutor

    executor = ThreadPoolExecutor(threads, thread_name_prefix="batcheig")
    try:
        for future in [executor.submit(copy_context().run, piece.run, 1) for piece in pieces]:
            future.result()
    finally:
        executor.shutdown(cancel_futures=True)
