"""Running a job: outputs, ranges and errors."""

import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np

from batcheig.core import Array, Call, DeviceError, Source, SwitchedOffError, namespace
from batcheig.core.boxes import boxes, broadcast, part_of
from batcheig.core.options import current_defaults
from batcheig.engine.execution.failures import raise_failures
from batcheig.engine.execution.job import Job, forget_plans, job_for
from batcheig.engine.execution.outputs import initial_status, output_arrays
from batcheig.engine.execution.ranges import flattened, progress_bar
from batcheig.engine.execution.staging import moved_to_host
from batcheig.operations.protocol import Executor

_STATUS = np.dtype(np.int8)


def solve(call: Call, has_moved: bool = False) -> list[Array]:
    """Return the outputs, in SciPy's order, and then the status.

    With a `device`, which must be the current one, `a`, `b` and the outputs are CuPy arrays on it. `where` and the
    status are always NumPy arrays, and so are outputs for which the device has no room.
    """
    try:
        arrays: list[Array] = call.operation.run(call, _EXECUTOR)
        return arrays
    except SwitchedOffError:
        forget_plans()
    except (DeviceError, MemoryError) as error:
        if not has_moved and (call.options.backend or current_defaults()[0]):
            raise
        if isinstance(error, DeviceError):
            cause = str(error)
        elif call.out is None and _is_device_full(call.device, error):
            cause, call = "CuPy has no room for the results and will not hold them", moved_to_host(call)
        else:
            raise
        warnings.warn(f"{cause}; solving on the CPU instead", RuntimeWarning, stacklevel=2)
        call, has_moved = call.with_options(backend="cpu"), True
    return solve(call, has_moved)


def _is_device_full(device: int | None, error: Exception) -> bool:
    return device is not None and isinstance(error, namespace(device).cuda.memory.OutOfMemoryError)


def execute(call: Call, may_raise: bool = True) -> list[Array]:
    """Return the outputs and then the status of the call's settled operation."""
    job, a, b, where = job_for(call), call.a, call.b, call.where
    if call.out is None and where is None:
        empty, outputs, status = job.xp.empty, [], np.zeros(job.batch, _STATUS)
        for shape, dtype in job.outputs:  # a comprehension would cost a small solve's time
            outputs.append(empty(shape, dtype))
    else:
        outputs, status = output_arrays(job.outputs, call, where is not None), initial_status(job.batch, where)
    if b is not None:
        a, b = broadcast(a, job.batch), broadcast(b, job.batch)

    try:
        if job.is_one_range:
            failures = job.solve(a, b, outputs, status, None)
        else:
            failures = _solve_ranges(job, a, b, outputs, status, call.options.progress)
        if failures and may_raise:
            raise_failures(call, status)
    except MemoryError as error:
        if type(error) is MemoryError:  # from C++; the array libraries have their own, which give the size
            plan = job.plan
            advice = f"; each of its {plan.threads} threads needs one, so lower `workers`" * (plan.threads > 1)
            error.args = (
                f"{plan.backend} has no memory for a workspace at n = {plan.problem.n} ({plan.problem}){advice}",
            )
        raise
    outputs.append(status)
    return outputs


def _solve_ranges(
    job: Job, a: Source, b: Source | None, outputs: Sequence[Array], status: Array, progress: bool
) -> int:
    """Python sees Ctrl-C between one range and the next."""
    a, b, status, *outputs = flattened([a, b, status, *map(job.xp.asarray, outputs)], status.ndim)
    failures, scratch = 0, dict[str, Any]()
    with progress_bar(status.size, progress) as advance:
        for box in boxes(status.shape, job.range_size):
            failures += job.solve(part_of(a, box), part_of(b, box), [x[box] for x in outputs], status[box], scratch)
            advance(status[box].size)
    return failures


_EXECUTOR = Executor(execute, job_for, initial_status, output_arrays, progress_bar, raise_failures)
