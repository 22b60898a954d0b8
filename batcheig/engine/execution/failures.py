"""Turning status codes into a `BatchError`."""

import numpy as np

from batcheig.core.boxes import part_of
from batcheig.core.errors import BatchError
from batcheig.core.packed import Source, Triangle
from batcheig.core.request import Request
from batcheig.core.results import Array, Status
from batcheig.engine.execution.ranges import broadcast
from batcheig.engine.execution.staging import on_host

_ENTRIES_INSPECTED = 1 << 20


def raise_failures(request: Request, a: Source, b: Source | None, status: Array) -> None:
    """Raise if any matrix failed and the request wants that."""
    if request.on_error == "nan":
        return
    failed = (status != Status.OK) & (status != Status.SKIPPED)
    if failed.any():
        culprits = "`a`" if b is None else _not_finite_in(request, {"`a`": a, "`b`": b}, status)
        raise BatchError(np.argwhere(failed), status[failed], status.size, culprits)


def _not_finite_in(request: Request, sources: dict[str, Source], status: Array) -> str:
    indices = np.argwhere(status == Status.NOT_FINITE)
    if len(indices) * sources["`a`"].shape[-1] ** 2 > _ENTRIES_INSPECTED and len(indices) > 1:
        return " or ".join(sources)

    def is_finite(source: Source) -> bool:
        matrices = on_host(part_of(broadcast(source, status.shape), tuple(indices.T)))
        if isinstance(matrices, Triangle):
            matrices = matrices.dense()
        elif request.hermitian:
            matrices = np.tril(matrices) if request.lower else np.triu(matrices)
        return bool(np.isfinite(matrices).all())

    return " or ".join([name for name, source in sources.items() if not is_finite(source)] or sources)
