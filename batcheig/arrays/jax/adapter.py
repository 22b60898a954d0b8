"""Choosing a call's route: straight to the engine, or into the trace."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from batcheig import engine
from batcheig.arrays.jax.autodiff import JAX, solve_named
from batcheig.arrays.jax.memory import as_input, devices_of, engine_device, solve_in_memory
from batcheig.arrays.jax.sharding import gathered
from batcheig.autodiff import traced
from batcheig.autodiff.framework import Arrays
from batcheig.autodiff.portable import encoded, with_scoped_options
from batcheig.core import Call, Result, Source, Triangle, arrays_in, source_of

for _kind in [Result, *Result.__subclasses__()]:
    jax.tree_util.register_pytree_node(
        _kind, lambda result: ([*result, result.status], None), lambda _, leaves, kind=_kind: kind.of(leaves)
    )


def solve(call: Call) -> Arrays:
    if call.out is not None:
        raise TypeError("`out` cannot be used with JAX arrays, which are immutable")
    if not traced.traces_function(call) and not JAX.tracks(*arrays_in(call.a, call.b, call.where)):
        return list(solve_in_memory(call))

    call = with_scoped_options(call)
    a, b = (x.dense(jnp) if isinstance(x, Triangle) else x for x in (_source(call.a, "a"), _source(call.b, "b")))
    inputs = traced.operands(JAX, call, *jax.tree.map(gathered, (a, b, _source(call.where, "where"))))
    arrays: Arrays = (
        traced.differentiable(JAX, call, *inputs) if call.function is not None else solve_named(encoded(call), *inputs)
    )
    if call.function is not None and not JAX.tracks(*arrays):
        engine.raise_failures(call, np.asarray(arrays[-1]))
    return arrays


def plan(call: Call) -> engine.Plan:
    specs = traced.specs_of(JAX.numpy_dtype, _source(call.a, "a"), _source(call.b, "b"))
    return engine.plan_for(call.on(None, device=engine_device(devices_of(call.a, call.b))), *specs)


def _source(x: Any, name: str) -> Source | None:
    return source_of(x, name, lambda array, name: jnp.asarray(as_input(array, name)), jnp)
