"""Asking what a call would do."""

from collections.abc import Callable
from typing import Any

from batcheig.arrays.dispatch import Call, Probe, adapter_for
from batcheig.engine.execution.job import backends
from batcheig.engine.planning.plan import Plan


def settled_call(solver: Callable[..., Any], a: Any, *arguments: Any, **keywords: Any) -> Call:
    """Have one of our solvers check its arguments, and stop there."""
    ours = getattr(solver, "__module__", "").startswith("batcheig.")
    call = solver(Probe(a), *arguments, **keywords) if ours else None
    if not isinstance(call, Call):
        raise TypeError(f"`solver` must be batcheig's eigh, eigvalsh, eig, eigvals or funmh, not {solver!r}")
    return call


def explain(solver: Callable[..., Any], a: Any, *arguments: Any, **keywords: Any) -> Plan:
    """Return the plan for ``solver(a, *arguments, **keywords)``, without solving anything.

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
    call = settled_call(solver, a, *arguments, **keywords)
    return adapter_for(call.request, call.a, call.b).plan(call.request, call.a, call.b)


def available_backends() -> list[str]:
    """Return the names of the backends that can run on this machine."""
    return [name for name, backend in backends().items() if backend.unavailable() is None]
