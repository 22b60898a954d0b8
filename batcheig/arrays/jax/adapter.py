"""Choosing a call's route: straight to the engine, or into the trace."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from batcheig.arrays.jax.autodiff import JAX, solve_named
from batcheig.arrays.jax.memory import as_input, devices_of, engine_device, solve_in_memory
from batcheig.arrays.jax.sharding import gathered
from batcheig.autodiff import traced
from batcheig.autodiff.portable import encoded, with_scoped_options
from batcheig.core.packed import Packed, Source, Triangle, arrays_in
from batcheig.core.request import Request
from batcheig.core.results import Result, result_from
from batcheig.engine.execution.failures import raise_failures
from batcheig.engine.execution.job import plan_for
from batcheig.engine.planning.plan import Plan

jax.tree_util.register_pytree_node(
    Result, lambda result: ([*result, result.status], None), lambda _, leaves: result_from(leaves)
)


def solve(request: Request, a: Any, b: Any, out: Any, where: Any) -> Any:
    if out is not None:
        raise TypeError("`out` cannot be used with JAX arrays, which are immutable")
    if not callable(request.function) and not JAX.tracks(*arrays_in(a, b, where)):
        return result_from(solve_in_memory(request, a, b, where))

    request = with_scoped_options(request)
    a, b = (x.dense(jnp) if isinstance(x, Triangle) else x for x in (_source(a, "a"), _source(b, "b")))
    inputs = traced.operands(JAX, request, *jax.tree.map(gathered, (a, b, _source(where, "where"))))
    if not callable(request.function):
        return result_from(solve_named(encoded(request), *inputs))
    result, status = traced.differentiable(JAX, request, *inputs)
    if not JAX.tracks(result):
        raise_failures(request, a, None, np.asarray(status))
    return result


def plan(request: Request, a: Any, b: Any) -> Plan:
    specs = traced.specs_of(JAX.numpy_dtype, _source(a, "a"), _source(b, "b"))
    return plan_for(request, *specs, engine_device(devices_of(a, b)))


def _source(x: Any, name: str) -> Source | None:
    if isinstance(x, Packed):
        return Triangle.of(x, lambda array: jnp.asarray(as_input(array, name)), jnp)
    return None if x is None else jnp.asarray(as_input(x, name))
