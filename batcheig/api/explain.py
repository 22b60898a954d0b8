"""Asking what a call would do."""

from collections.abc import Callable
from typing import Any

from batcheig.api.solvers import bind
from batcheig.arrays.dispatch import adapter_for
from batcheig.engine.execution.job import backends
from batcheig.engine.planning.plan import Plan


def explain(solver: Callable[..., Any], a: Any, *arguments: Any, **keywords: Any) -> Plan:
    """Return the plan for ``solver(a, *arguments, **keywords)``, without solving anything.

    `solver` is one of batcheig's, or a `functools.partial` of one.

    Returns
    -------
    Plan
        ``plan.backend`` is the name of the chosen backend, ``plan.threads`` its thread count and ``plan.seconds`` the
        predicted time. Printing it gives every candidate's predicted time or refusal.

    Examples
    --------
    >>> import numpy as np, batcheig
    >>> explain(batcheig.eigh, np.ones((1000, 3, 3)), backend="cpu").backend
    'cpu-simd'
    """
    call = bind(solver, a, *arguments, **keywords)
    return adapter_for(call).plan(call)


def available_backends() -> list[str]:
    """Return the names of the backends that can run on this machine."""
    return [name for name, backend in backends().items() if backend.unavailable() is None]
