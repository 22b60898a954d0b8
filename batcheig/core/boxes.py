"""Cutting a stack into boxes of its batch, so that every array's share of one is a view."""

import math
from collections.abc import Iterator
from types import EllipsisType
from typing import Any, TypeAlias

import numpy as np

from batcheig.core.devices import namespace_of
from batcheig.core.packed import Source, Triangle
from batcheig.core.problem import Shape

Box: TypeAlias = tuple[int | slice | EllipsisType, ...]


def boxes(batch: Shape, size: int) -> Iterator[Box]:
    """Indices that cover the batch in C order, at most `size` matrices each."""
    if math.prod(batch) <= size:
        yield (...,)
        return
    axis = next(axis for axis in range(len(batch)) if math.prod(batch[axis + 1 :]) <= size)
    step = size // math.prod(batch[axis + 1 :])
    for outer in np.ndindex(batch[:axis]):
        for start in range(0, batch[axis], step):
            yield (*outer, slice(start, start + step))


def part_of(source: Source | None, index: Any) -> Any:
    """The matrices at an index into the batch."""
    if isinstance(source, Triangle):
        return source.mapped(lambda part: part[index])
    return None if source is None else source[index]


def broadcast(source: Source, batch: Shape) -> Source:
    if source.shape[:-2] == batch:
        return source
    if isinstance(source, Triangle):
        return source.mapped(lambda part: namespace_of(part).broadcast_to(part, batch + part.shape[-1:]))
    return namespace_of(source).broadcast_to(source, batch + source.shape[-2:])
