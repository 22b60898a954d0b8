"""The engine's entry point."""

import warnings

from batcheig.backends.errors import DeviceMemoryError, SwitchedOffError
from batcheig.core.call import Call
from batcheig.core.options import current_defaults
from batcheig.core.results import Array
from batcheig.engine.execution.executor import execute
from batcheig.engine.execution.failures import raise_failures
from batcheig.engine.execution.job import forget_plans, job_for
from batcheig.engine.execution.outputs import initial_status, output_arrays
from batcheig.engine.execution.ranges import progress_bar
from batcheig.operations.protocol import Executor

_EXECUTOR = Executor(execute, job_for, initial_status, output_arrays, progress_bar, raise_failures)


def solve(call: Call) -> list[Array]:
    """Return the outputs, in SciPy's order, and then the status.

    With a `device`, which must be the current one, `a`, `b` and the outputs are CuPy arrays on it. `where` and the
    status are always NumPy arrays.
    """
    try:
        arrays: list[Array] = call.operation.run(call, _EXECUTOR)
        return arrays
    except SwitchedOffError:
        forget_plans()
    except DeviceMemoryError as error:
        if call.options.backend or current_defaults()[0]:
            raise
        warnings.warn(f"{error}; solving on the CPU instead", RuntimeWarning, stacklevel=2)
        call = call.with_options(backend="cpu")
    return solve(call)
