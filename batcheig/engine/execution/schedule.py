"""Balancing unlike pieces of work over threads."""

from collections.abc import Callable, Iterable, Sequence
from contextvars import copy_context
from functools import partial
from itertools import accumulate, takewhile
from typing import NamedTuple

from batcheig.backends.cpu.extension import native

_THREAD_START_SECONDS = 3e-4
_ALONE_DISCOUNT = 0.9
"""A near tie goes to running alone, on the caller's thread, where LAPACK can have its threads too."""


class Piece(NamedTuple):
    run: Callable[[int], None]
    """Takes the most threads that it may use."""
    on_one_thread: float
    on_all_threads: float
    can_share: bool = True
    """Whether it can use several threads while other pieces run. A BLAS has one count for the process."""

    def seconds(self, share: int, threads: int) -> float:
        """With a share of the threads, by Amdahl's law."""
        return self.on_one_thread - (self.on_one_thread - self.on_all_threads) * (1 - 1 / share) / (1 - 1 / threads)


def run_balanced(pieces: Sequence[Piece], threads: int) -> None:
    """Largest first. Those that would hold up the rest run alone; the rest side by side, with threads by their size."""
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

    def side_by_side(first: int, work: float) -> float:
        largest = pieces[first : first + threads]
        shares = shares_of(largest, work, threads)
        longest = max(piece.seconds(share, threads) for piece, share in zip(largest, [*shares, 1], strict=False))
        return _THREAD_START_SECONDS + max(longest, work / threads)

    before = accumulate((piece.on_all_threads * _ALONE_DISCOUNT for piece in pieces), initial=0.0)
    left = reversed(list(accumulate(piece.on_one_thread for piece in reversed(pieces))))
    after = [side_by_side(first, work) for first, work in enumerate(left)]
    totals = [first + then for first, then in zip(before, [*after, 0.0], strict=True)]
    return totals.index(min(totals))


def shares_of(pieces: Iterable[Piece], work: float, threads: int) -> list[int]:
    """The threads for the largest pieces, out of `work` seconds in all. The pieces that are left out get one each."""
    large = takewhile(lambda piece: piece.on_one_thread * threads >= 2 * work, pieces)
    return [int(threads * piece.on_one_thread / work) if piece.can_share else 1 for piece in large]


def _run_side_by_side(pieces: Sequence[Piece], threads: int) -> None:
    from concurrent.futures import CancelledError, ThreadPoolExecutor

    shares = shares_of(pieces, sum(piece.on_one_thread for piece in pieces), threads)
    shares += [1] * (len(pieces) - len(shares))
    helpers, is_over = sum(shares) - len(shares), False
    native.start_helpers(helpers)

    def stop_if_over() -> None:
        if is_over:
            raise CancelledError

    def run(piece: Piece, share: int) -> None:
        native.watch.set(stop_if_over)  # only the main thread hears Ctrl-C
        piece.run(share)

    executor = ThreadPoolExecutor(threads - helpers, thread_name_prefix="batcheig")
    try:
        jobs = [partial(run, *job) for job in zip(pieces, shares, strict=True)]
        for future in [executor.submit(copy_context().run, job) for job in jobs]:
            future.result()
    finally:
        is_over = True
        executor.shutdown(cancel_futures=True)
