"""The compiled extension: loading it, choosing its instruction set, and handing it a problem."""

import os
from functools import cache
from pathlib import Path

from batcheig.core import Problem

try:
    import batcheig._native as native
except ModuleNotFoundError as error:
    raise ImportError(
        f"batcheig was imported from {Path(__file__).parents[2]}, which has no compiled extension. If that is a source "
        "checkout, run `pip install -e .` in it, or start Python in another folder to use the installed package."
    ) from error

__all__ = ["group_size", "instruction_set", "native", "task_of"]

_INSTRUCTION_SETS = "baseline", "avx2", "avx512"


@cache
def instruction_set() -> str:
    """The widest that the CPU has and BATCHEIG_ISA allows. The plans that follow use it."""
    chosen = cap = os.environ.get("BATCHEIG_ISA", "").strip().lower() or _INSTRUCTION_SETS[-1]
    if cap not in (built := native.targets()):
        if cap not in _INSTRUCTION_SETS:
            raise ValueError(f"BATCHEIG_ISA must be one of {', '.join(_INSTRUCTION_SETS)}, not {cap!r}")
        chosen = [name for name in _INSTRUCTION_SETS[: _INSTRUCTION_SETS.index(cap)] if name in built][-1]
    native.use_target(chosen)
    return chosen


def group_size(algorithm: str, problem: Problem) -> int:
    return native.group_size(instruction_set(), algorithm, problem.is_single)


def task_of(problem: Problem) -> bytes:
    members = problem.operation.task(problem.n, problem.result_dtype)
    members["operation"] = problem.family.value
    members |= {name: native.enums[name].index(members[name]) for name in members.keys() & native.enums}
    numbers = {"is_complex": problem.is_complex, "is_single": problem.is_single}
    return native.task(n=problem.n, single_output=problem.result_dtype.char in "fF", **numbers, **members)
