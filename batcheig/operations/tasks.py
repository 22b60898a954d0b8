"""The reverse of `Operation.task`, so that the planner can judge a task that was written in C."""

from collections.abc import Callable
from typing import Any

from batcheig.operations.eig import Eig
from batcheig.operations.eigh import Eigh
from batcheig.operations.funmh import FUNCTION_NAMES, Funmh
from batcheig.operations.protocol import Operation
from batcheig.operations.steps import ORDERS


def _eigh(task: Any) -> Operation:
    if task.function:
        return Funmh((*FUNCTION_NAMES, task.exponent)[task.function - 1], task.floor, not task.upper)
    subset = task.first, task.first + task.count - 1
    return Eigh(task.pencil, bool(task.right_vectors), not task.upper, subset, order=ORDERS[task.order])


def _eig(task: Any) -> Operation:
    flags = map(bool, (task.pencil, task.left_vectors, task.right_vectors, task.homogeneous))
    return Eig(*flags, order=ORDERS[task.order])


FROM_TASK: list[Callable[[Any], Operation]] = [_eigh, _eig]
"""By the operation's code. Each takes a task that native/entry/layout.cpp has checked, with attributes for members."""
