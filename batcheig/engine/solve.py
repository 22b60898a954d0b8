"""The engine's entry point."""

from typing import Any

from batcheig.core.packed import Source
from batcheig.core.request import Request
from batcheig.core.results import Array
from batcheig.engine.callable_function import execute_callable
from batcheig.engine.executor import execute
from batcheig.engine.value_subset import execute_by_value


def solve(
    request: Request, a: Source, b: Source | None = None, out: Any = None, where: Array | None = None
) -> tuple[list[Array], Array]:
    """Return the outputs, in SciPy's order, and the status. General eigenvectors are always complex."""
    if request.value_range is not None:
        return execute_by_value(request, a, b, out, where)
    if callable(request.function):
        return execute_callable(request, a, out, where)
    return execute(request, a, b, out, where)
