"""Lining the arrays of a call up for its ranges, and showing its progress."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import pairwise
from typing import Any

from batcheig.core import Triangle

_PROGRESS_DELAY_SECONDS = 0.3


def flattened(sources: list[Any], rank: int) -> list[Any]:
    """The sources with their first `rank` axes as one, which lets ranges be equal, if none needs a copy for that."""

    def is_even(array: Any) -> bool:
        axes = [(size, stride) for size, stride in zip(array.shape[:rank], array.strides, strict=False) if size > 1]
        return all(outer == size * stride for (_, outer), (size, stride) in pairwise(axes))

    if rank < 2 or not all(x is None or (not isinstance(x, Triangle) and is_even(x)) for x in sources):
        return sources
    return [None if x is None else x.reshape(math.prod(x.shape[:rank]), *x.shape[rank:]) for x in sources]


@contextmanager
def progress_bar(total: int, wanted: bool) -> Iterator[Any]:
    """Yields a function that advances the bar by a number of matrices."""
    if not wanted:
        yield lambda _: None
        return
    with threadless_bar(total=total, unit=" matrices", unit_scale=True, delay=_PROGRESS_DELAY_SECONDS) as bar:
        yield bar.update


def threadless_bar(**settings: Any) -> Any:
    from tqdm.auto import tqdm

    class Bar(tqdm):  # type: ignore[misc]
        monitor_interval = 0  # tqdm would start a thread

    return Bar(**settings)
