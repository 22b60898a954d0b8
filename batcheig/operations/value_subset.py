"""`subset_by_value`: solve a range in full and keep what falls in the interval. The first matrix sets the shape."""

from typing import Any

import numpy as np

from batcheig.core import Array, Call, Shape, Status, fill_with_nan, to_host
from batcheig.core.boxes import Box, boxes, broadcast, part_of
from batcheig.operations.protocol import Executor

_RANGE_ENTRIES = 1 << 20


def select_by_value(call: Call, low: float, high: float, executor: Executor) -> list[Array]:
    """`call` is for all the eigenvalues."""
    if len(call.a.shape) == 2 and call.b is call.out is call.where is call.device is None:
        *full, status = executor.execute(call)
        if not status:  # one matrix has no neighbours to agree with, and no time to lose
            columns = [j for j, x in enumerate(full[0].tolist()) if low < x <= high]
            if columns and columns[-1] - columns[0] < len(columns):  # as they are unless ordered by magnitude
                return [*[x[..., columns[0] : columns[-1] + 1].copy() for x in full], status]
            return [*[x.take(columns, -1) for x in full], status]

    job = executor.job_for(call)
    xp, status = job.xp, executor.initial_status(job.batch, call.where)
    whole = call.with_options(backend=job.plan.backend, on_error="nan", progress=False)
    a, b = broadcast(call.a, job.batch), None if call.b is None else broadcast(call.b, job.batch)

    def allocate(columns: int) -> list[Array]:
        return executor.output_arrays([((*shape[:-1], columns), dtype) for shape, dtype in job.outputs], call, True)

    outputs: list[Array] = []
    size = max(job.plan.wave, min(job.range_size, _RANGE_ENTRIES // max(1, job.plan.problem.n**2)))
    with executor.progress_bar(status.size, call.options.progress) as advance:
        for box in boxes(job.batch, size):
            mask = None if call.where is None else status[box] == Status.OK
            *full, status[box] = executor.execute(whole.on(part_of(a, box), part_of(b, box), None, mask, call.device))
            solved = status[box] == Status.OK
            if solved.any():
                w = to_host(full[0]).astype(np.float64)  # the bounds are not rounded to the values' precision
                inside = (w > low) & (w <= high)
                counts = inside.sum(-1)
                outputs = outputs or allocate(int(counts[solved][0]))
                count = outputs[0].shape[-1]
                _require_equal_counts(job.batch, box, solved & (counts != count), counts, count)
                # A stable sort brings the columns inside the interval to the front, in the order that they have.
                chosen = xp.asarray(np.argsort(~inside, axis=-1, kind="stable")[..., :count])
                kept = xp.asarray(solved)
                for target, values, index in zip(outputs, full, (chosen, chosen[..., None, :]), strict=False):
                    xp.asarray(target)[box][kept] = xp.take_along_axis(values, index, -1)[kept]
            advance(solved.size)

    outputs = outputs or allocate(_columns_of(call.out))
    for target in outputs:
        fill_with_nan(target, (status != Status.OK) & (status != Status.SKIPPED))
    executor.raise_failures(call, status)
    return [*outputs, status]


def _columns_of(out: Any) -> int:
    """With no matrix solved, any count is right."""
    first: Any = next((x for x in out if x is not None), None) if isinstance(out, tuple | list) else out
    return int(first.shape[-1]) if getattr(first, "ndim", 0) else 0


def _require_equal_counts(batch: Shape, box: Box, differs: Array, counts: Array, expected: int) -> None:
    if differs.any():
        marked = np.zeros(batch, bool)
        marked[box] = differs
        index = tuple(np.argwhere(marked)[0].tolist())
        raise ValueError(
            f"`subset_by_value` selects {counts[differs][0]} eigenvalues of the matrix at index {index} but {expected} "
            "of those before it, and a stack's result needs one count. Use `subset_by_index`, or solve for all and "
            "mask with `(low < w) & (w <= high)`."
        )
