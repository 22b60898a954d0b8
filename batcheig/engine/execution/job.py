"""Everything about a call that does not depend on its data, worked out once and cached."""

import sys
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from batcheig.backends.cpu import extension, threadpools  # noqa: F401  # needed before the first call
from batcheig.backends.protocol import Backend, Solve
from batcheig.core import BackendError, Call, Options, Problem, Shape, Spec, describe, namespace
from batcheig.core.cpus import usable_cpus
from batcheig.core.options import Defaults, announce_change, current_defaults, scoped_options, thread_count
from batcheig.engine.execution.staging import staged
from batcheig.engine.planning import cold_start
from batcheig.engine.planning.plan import Plan

_RANGE_SECONDS = 0.2
"""The predicted time between two looks at Ctrl-C and the progress bar."""


@dataclass(frozen=True, slots=True)
class Job:
    plan: Plan
    batch: Shape
    outputs: list[Spec]
    xp: Any
    """The library of the arrays."""
    solve: Solve
    range_size: int
    is_one_range: bool


def backends() -> dict[str, Backend]:
    """The registry. It and the planner are imported by the first call: they are half of the time to import us."""
    from batcheig.backends.registry import BACKENDS

    return BACKENDS


def plan_for(call: Call, a: Spec, b: Spec | None = None) -> Plan:
    return _plan(describe(call, a, b)[0], call.options, current_defaults())


def job_for(call: Call) -> Job:
    a, b = call.a, call.b
    b_spec = None if b is None else (b.shape, b.dtype)
    return _job(call.operation.recipe, call.options, (a.shape, a.dtype), b_spec, call.device, current_defaults())


def thread_limit(workers: int | None = None, defaults: Defaults | None = None) -> int:
    """The most threads that a call may use, given its argument `workers`."""
    _, default = defaults or current_defaults()
    return min(default if workers is None else thread_count(workers), usable_cpus())


def forget_plans() -> None:
    """For when what the planner knows has changed."""
    _job.cache_clear()
    announce_change()


def _plan(problem: Problem, options: Options, defaults: Defaults) -> Plan:
    from batcheig.engine.planning.planner import make_plan
    from batcheig.engine.planning.profile_file import current_profile

    backend, threads = options.backend or defaults[0], thread_limit(options.workers, defaults)
    try:
        return make_plan(problem, backend, threads, current_profile(), cold_start.seconds_lost)
    except BackendError as error:
        if backend and not (options.backend or scoped_options()[0]):
            error.args = (f"BATCHEIG_BACKEND={backend}: {error}",)
        raise


@lru_cache(maxsize=1024)
def _job(recipe: Any, options: Options, a: Spec, b: Spec | None, device: int | None, defaults: Defaults) -> Job:
    operation = recipe[0](*recipe[1:])
    problem, batch = describe(Call(operation, options, device=device), a, b)
    plan = _plan(problem, options, defaults)
    if logging := sys.modules.get("logging"):  # else nobody is listening, and it is slow to import
        logging.getLogger("batcheig").debug("%r", plan)
    is_empty = not (problem.entries and problem.count)
    backend = backends()[plan.backend]
    solve = (lambda *_: 0) if is_empty else backend.prepare(problem, plan.threads)
    if not (is_empty or backend.on_device or device is None):
        solve = staged(solve)
    solve = cold_start.until_started(plan, solve, backends(), forget_plans)
    waves = int(problem.count / plan.wave * _RANGE_SECONDS / plan.seconds)
    range_size = max(1, waves) * plan.wave
    is_one_range = problem.count <= range_size and not options.progress
    return Job(plan, batch, problem.outputs(batch), namespace(device), solve, range_size, is_one_range)
