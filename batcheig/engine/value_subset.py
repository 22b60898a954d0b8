"""`subset_by_value`: solve a range in full and keep what falls in the interval. The first matrix sets the shape."""

from dataclasses import replace
from typing import Any

import numpy as np

from batcheig.core.boxes import Box, boxes, part_of
from batcheig.core.devices import fill_with_nan, to_host
from batcheig.core.packed import Source
from batcheig.core.request import Request
from batcheig.core.results import Array, Status
from batcheig.engine.execution.executor import execute
from batcheig.engine.execution.failures import raise_failures
from batcheig.engine.execution.job import Job, job_for
from batcheig.engine.execution.outputs import initial_status, output_arrays
from batcheig.engine.execution.ranges import broadcast, progress_bar

_RANGE_ENTRIES = 1 << 20


def execute_by_value(
    request: Request, a: Source, b: Source | None, out: Any, where: Array | None, device: int | None
) -> tuple[list[Array], Array]:
    assert request.value_range is not None
    low, high = map(np.float64, request.value_range)  # not rounded to the values' precision
    job = job_for(request, a, b, device)
    xp = job.xp
    whole = replace(request, value_range=None, backend=job.plan.backend, on_error="nan", progress=False)
    status = initial_status(job.batch, where)
    a, b = broadcast(a, job.batch), None if b is None else broadcast(b, job.batch)

    def allocate(columns: int) -> list[Array]:
        specs = [((*shape[:-1], columns), dtype) for shape, dtype in job.outputs]
        return output_arrays(specs, out, (a, b), masked=True, device=device)

    outputs: list[Array] = []
    size = max(job.plan.wave, min(job.range_size, _RANGE_ENTRIES // max(1, job.plan.problem.n**2)))
    with progress_bar(status.size, request.progress) as advance:
        for box in boxes(job.batch, size):
            mask = None if where is None else status[box] == Status.OK
            full, status[box] = execute(whole, part_of(a, box), part_of(b, box), None, mask, device)
            solved = status[box] == Status.OK
            if solved.any():
                w = to_host(full[0]).astype(np.float64)
                inside = (w > low) & (w <= high)
                counts = inside.sum(-1)
                outputs = outputs or allocate(int(counts[solved][0]))
                columns = outputs[0].shape[-1]
                _require_equal_counts(job, box, solved & (counts != columns), counts, columns)
                # A stable sort brings the columns inside the interval to the front, in the order that they have.
                chosen = xp.asarray(np.argsort(~inside, axis=-1, kind="stable")[..., :columns])
                kept = xp.asarray(solved)
                for target, values, index in zip(outputs, full, (chosen, chosen[..., None, :]), strict=False):
                    xp.asarray(target)[box][kept] = xp.take_along_axis(values, index, -1)[kept]
            advance(solved.size)

    outputs = outputs or allocate(_columns_of(out))
    failed = (status != Status.OK) & (status != Status.SKIPPED)
    for target in outputs:
        fill_with_nan(target, failed)
    raise_failures(request, a, b, status)
    return outputs, status


def _columns_of(out: Any) -> int:
    """With no matrix solved, any count is right."""
    first: Any = next((x for x in out if x is not None), None) if isinstance(out, tuple | list) else out
    return int(first.shape[-1]) if getattr(first, "ndim", 0) else 0


def _require_equal_counts(job: Job, box: Box, differs: Array, counts: Array, expected: int) -> None:
    if differs.any():
        marked = np.zeros(job.batch, bool)
        marked[box] = differs
        index = tuple(np.argwhere(marked)[0].tolist())
        raise ValueError(
            f"`subset_by_value` selects {counts[differs][0]} eigenvalues of the matrix at index {index} but {expected} "
            "of those before it, and a stack's result needs one count. Use `subset_by_index`, or solve for all and "
            "mask with `(low < w) & (w <= high)`."
        )
