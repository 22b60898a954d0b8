"""The engine's entry point."""

import warnings
from dataclasses import replace
from typing import Any

from batcheig.backends.errors import DeviceMemoryError, SwitchedOffError
from batcheig.core.options import current_defaults
from batcheig.core.packed import Source
from batcheig.core.request import Request
from batcheig.core.results import Array
from batcheig.engine.callable_function import execute_callable
from batcheig.engine.execution.executor import execute
from batcheig.engine.execution.job import forget_plans
from batcheig.engine.value_subset import execute_by_value


def solve(
    request: Request,
    a: Source,
    b: Source | None = None,
    out: Any = None,
    where: Array | None = None,
    device: int | None = None,
) -> tuple[list[Array], Array]:
    """Return the outputs, in SciPy's order, and the status. General eigenvectors are always complex.

    With a `device`, which must be the current one, `a`, `b` and the outputs are CuPy arrays on it. `where` and the
    status are always NumPy arrays.
    """
    try:
        if request.value_range is not None:
            return execute_by_value(request, a, b, out, where, device)
        if callable(request.function):
            return execute_callable(request, a, out, where, device)
        return execute(request, a, b, out, where, device)
    except SwitchedOffError:
        forget_plans()
    except DeviceMemoryError as error:
        if request.backend or current_defaults()[0]:
            raise
        warnings.warn(f"{error}; solving on the CPU instead", RuntimeWarning, stacklevel=2)
        request = replace(request, backend="cpu")
    return solve(request, a, b, out, where, device)
