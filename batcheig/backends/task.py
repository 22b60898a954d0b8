"""A problem as the kernels see it: the `Task` of native/include/batcheig.h."""

import math
from typing import Any

from batcheig.core.problem import Problem

_ORDERS = None, "ascending", "descending", "magnitude", "-magnitude"
_FUNCTIONS = None, "sqrt", "invsqrt", "log", "exp", "power"


def task_fields(problem: Problem) -> dict[str, Any]:
    """In the struct's order. Each bool, int and float is a C++ bool, int and double."""
    function, exponent = ("power", problem.function) if isinstance(problem.function, float) else (problem.function, 0.0)
    return {
        "n": problem.n,
        "operation": not problem.hermitian,
        "is_complex": problem.is_complex,
        "is_single": problem.is_single,
        "upper": not problem.lower,
        "pencil": problem.pencil,
        "left_vectors": problem.left_vectors,
        "right_vectors": problem.right_vectors,
        "homogeneous": problem.homogeneous,
        "first": problem.selected.start,
        "count": len(problem.selected),
        "order": _ORDERS.index(problem.order),
        "function": _FUNCTIONS.index(function),
        "exponent": exponent,
        "floor": -math.inf if problem.floor is None else problem.floor,
        "rounding": problem.root_tolerance,
        "single_output": problem.result_dtype.char in "fF",
    }
