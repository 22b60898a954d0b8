"""The compiled extension: loading it, choosing its instruction set, and handing it a problem."""

import os
import warnings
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
_ON_THE_FALLBACK = (
    "batcheig was built for an instruction set that this CPU lacks, and its fallback is many times slower. Build it "
    'again on this machine, or for any x86-64 machine with the environment variable BATCHEIG_TARGETS="avx2;avx512".'
)
_has_warned = False


@cache
def instruction_set() -> str:
    """The widest that the CPU has and BATCHEIG_ISA allows. The plans that follow use it."""
    global _has_warned
    chosen = cap = os.environ.get("BATCHEIG_ISA", "").strip().lower() or _INSTRUCTION_SETS[-1]
    if cap not in (built := native.targets()):
        if cap not in _INSTRUCTION_SETS:
            raise ValueError(f"BATCHEIG_ISA must be one of {', '.join(_INSTRUCTION_SETS)}, not {cap!r}")
        chosen = [name for name in _INSTRUCTION_SETS[: _INSTRUCTION_SETS.index(cap)] if name in built][-1]
    native.use_target(chosen)
    if native.slow_baseline and built == ["baseline"] and cap != "baseline" and not _has_warned:
        _has_warned = True  # a warning that is turned into an error is not cached
        warnings.warn(_ON_THE_FALLBACK, RuntimeWarning, stacklevel=2)
    return chosen


def group_size(algorithm: str, problem: Problem) -> int:
    return native.group_size(instruction_set(), algorithm, problem.is_single)


def task_of(problem: Problem) -> bytes:
    members = problem.operation.task(problem.n, problem.result_dtype)
    members["operation"] = problem.family.value
    members |= {name: native.enums[name].index(members[name]) for name in members.keys() & native.enums}
    numbers = {"is_complex": problem.is_complex, "is_single": problem.is_single}
    return native.task(n=problem.n, single_output=problem.result_dtype.char in "fF", **numbers, **members)
