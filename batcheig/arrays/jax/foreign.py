"""The C entry point as a call in XLA's foreign function interface. Its other end is native/entry/xla.cpp."""

from collections.abc import Callable, Sequence
from functools import partial, reduce
from typing import Any

import jax
import numpy as np

from batcheig.arrays.jax.sharding import varying_like
from batcheig.autodiff.framework import Arrays
from batcheig.backends.cpu.backend import Route
from batcheig.backends.cpu.extension import native
from batcheig.core import Array, Call, Problem, Shape, Spec
from batcheig.core.problem import broadcast_shape
from batcheig.engine.execution.compiled import get_ready, kernel_route

_TARGET = "batcheig_solve"
_LENGTH_OF_A_SYMBOL = 1024

get_ready()  # a loaded program was traced elsewhere
jax.ffi.register_ffi_target(_TARGET, native.xla_handler)


def foreign_call(route: Route, outputs: Sequence[Spec], *inputs: Array | None) -> Arrays:
    """An input after those of the task is `where`."""
    results = jax.ffi.ffi_call(_TARGET, [jax.ShapeDtypeStruct(*spec) for spec in outputs])(
        *(x for x in inputs if x is not None),
        algorithm=route.algorithm,
        fallback=route.fallback,
        task=np.frombuffer(route.task, np.int32),
        threads=np.array([route.threads, route.blas_threads, route.follows_limit], np.int32),
    )
    # Unless it is told otherwise, JAX narrows 64-bit integers.
    return [jax.lax.convert_element_type(x, jax.dtypes.canonicalize_dtype(x.dtype)) for x in results]


def in_one_call(function: Callable[..., Arrays], *inputs: Array | None) -> Arrays:
    """A `vmap` traces it again with one more axis in front of every input, so it is planned for the whole stack."""
    mapped = jax.custom_batching.custom_vmap(lambda *inputs: list(varying_like(function(*inputs), inputs)))

    @mapped.def_vmap
    def _(size: int, is_mapped: Sequence[bool], *inputs: Array | None) -> Any:
        results = mapped(
            *(x if x is None or has_axis else x[None] for x, has_axis in zip(inputs, is_mapped, strict=True))
        )
        return results, [True] * len(results)

    results: Arrays = mapped(*inputs)
    return results


def planned_batch(batch: Shape) -> Shape:
    """With a guess for each size that `jax.export` leaves symbolic."""
    return tuple(size if isinstance(size, int) else _LENGTH_OF_A_SYMBOL for size in batch)


def run_kernel(name: str, call: Call, where: Array, *inputs: Array) -> Arrays:
    return in_one_call(partial(_kernel, name, call), where, *inputs)


def _kernel(name: str, call: Call, where: Array, v: Array, *others: Array) -> Arrays:
    batch = reduce(broadcast_shape, [x.shape[: where.ndim] for x in (where, v, *others)])
    problem = Problem(call.operation, v.shape[-1], int(np.prod(planned_batch(batch))), v.dtype, v.dtype)
    outputs = [((*batch, *v.shape[-2:]), v.dtype), (batch, np.dtype(np.int8))]
    return foreign_call(kernel_route(name, problem, call.options.workers), outputs, v, *others, where)
