"""The reverse of `Operation.task`, so that the planner can judge a task that was written in C."""

from collections.abc import Callable
from typing import Any

from batcheig.operations.eig import Eig
from batcheig.operations.eigh import Eigh
from batcheig.operations.funmh import FUNCTION_NAMES, Funmh
from batcheig.operations.polar import SIDES, Polar
from batcheig.operations.protocol import Operation
from batcheig.operations.schur import REGIONS, Schur
from batcheig.operations.steps import ORDERS
from batcheig.operations.svd import Driver, Svd


def _eigh(task: Any) -> Operation:
    if task.function:
        return Funmh((*FUNCTION_NAMES, task.exponent)[task.function - 1], task.floor, not task.upper)
    subset = task.first, task.first + task.count - 1
    return Eigh(task.pencil, bool(task.right_vectors), not task.upper, subset, order=ORDERS[task.order])


def _eig(task: Any) -> Operation:
    sides = bool(task.left_vectors), bool(task.right_vectors)
    return Eig(bool(task.pencil), *sides, bool(task.homogeneous), ORDERS[task.order])


def _schur(task: Any) -> Operation:
    return Schur(sort=REGIONS[task.region])


def _svd(task: Any) -> Operation:
    if task.polar:
        return Polar(SIDES[task.polar - 1], bool(task.rotation), task.extra_rows)
    driver: Driver = "gesvd" if task.qr_iteration else "gesdd"
    return Svd(bool(task.right_vectors), bool(task.full_matrices), driver, task.extra_rows)


FROM_TASK: list[Callable[[Any], Operation]] = [_eigh, _eig, _schur, _svd]
"""By the operation's code. Each takes a task that native/entry/layout.cpp has checked, with attributes for members."""
