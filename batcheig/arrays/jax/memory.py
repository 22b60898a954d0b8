"""Handing the memory of JAX arrays to the engine: directly, or from a compiled program, which calls back for a GPU."""

from functools import partial
from typing import Any

import jax
import numpy as np
from jax.experimental.buffer_callback import buffer_callback

from batcheig import engine
from batcheig.arrays.accelerators import cupy_on, reaches_cuda, warn_of_round_trip
from batcheig.arrays.jax.foreign import foreign_call, in_one_call, planned_batch
from batcheig.arrays.numpy import as_array, as_numbers
from batcheig.autodiff.framework import Arrays
from batcheig.autodiff.traced import specs_of
from batcheig.core import Array, Call, DType, arrays_in, describe, namespace, nan_of, source_of, to_host
from batcheig.core.problem import broadcast_shape
from batcheig.engine.execution.compiled import route_for


def numpy_dtype(x: Array) -> DType:
    """NumPy lacks only narrow types such as bfloat16, which widen to single precision."""
    return np.dtype(x.dtype if issubclass(x.dtype.type, np.number | np.bool_) else np.float32)


def as_input(x: Any, name: str) -> Array:
    return x if isinstance(x, jax.Array) else as_numbers(x, name)


def devices_of(a: Any, b: Any) -> set[Any]:
    arrays = [x for x in arrays_in(a, b) if isinstance(x, jax.Array) and not isinstance(x, jax.core.Tracer)]
    return {device for x in arrays for device in x.devices()}


def engine_device(devices: set[Any]) -> int | None:
    """The CUDA device on which the engine can use arrays in place, if any."""
    if len(devices) != 1:
        return None
    [device] = devices
    return int(device.local_hardware_id) if _kind_of(device) == "cuda" and reaches_cuda() else None


def _kind_of(device: Any) -> str:
    if device.platform != "gpu":
        return str(device.platform)
    return "cuda" if "cuda" in device.client.platform_version.lower() else "rocm"


@jax.ensure_compile_time_eval()  # a constant inside `jit` stays one
def solve_in_memory(call: Call) -> list[Array]:
    """The outputs and then the status, for arrays that are not traced."""
    a, b, where, devices = call.a, call.b, call.where, devices_of(call.a, call.b)
    cuda, mask = engine_device(devices), None if where is None else as_array(where, "where")
    is_committed = len(devices) == 1 and any(getattr(x, "committed", False) for x in arrays_in(a, b))
    home = next(iter(devices)) if is_committed else None

    def run(view: Any) -> list[Array]:
        def readable(x: Any, name: str) -> Array:
            array = as_input(x, name)
            return view(array.astype(numpy_dtype(array), copy=False))

        sources = source_of(a, "a", readable, namespace(cuda)), source_of(b, "b", readable, namespace(cuda))
        *outputs, status = engine.solve(call.on(*sources, None, mask, cuda))
        results = [x if isinstance(x, np.ndarray) else _owned_by_xla(x) for x in outputs]
        return list(jax.device_put([*results, status], home, may_alias=True))

    if cuda is not None:
        with (cupy := namespace(cuda)).cuda.Device(cuda):
            return run(lambda x: cupy.from_dlpack(x) if isinstance(x, jax.Array) else cupy.asarray(x))
    for kind in {_kind_of(device) for device in devices} - {"cpu"}:
        warn_of_round_trip(kind)
    return run(np.asarray)


def _owned_by_xla(x: Array) -> Array:
    """XLA would give imported memory back to CuPy's pool without waiting for the work that is queued on it."""
    imported = jax.dlpack.from_dlpack(x)  # kept until the copy is done
    return jax.numpy.copy(imported).block_until_ready()


def solve_in_program(call: Call, a: Array, b: Array | None, where: Array | None) -> Arrays:
    """The same in a trace."""
    call.operation.require_fixed_shapes("in a trace")
    return in_one_call(partial(_by_platform, call.with_options(on_error="nan")), a, b, where)


def _by_platform(call: Call, a: Array, b: Array | None, where: Array | None) -> Arrays:
    problem, batch = describe(call, *specs_of(numpy_dtype, a, b))
    batch = broadcast_shape(batch, () if where is None else where.shape)  # `vmap` may have batched the mask alone
    outputs = [*problem.outputs(batch), (batch, np.dtype(np.int8))]
    shapes = [jax.ShapeDtypeStruct(shape, jax.dtypes.canonicalize_dtype(dtype)) for shape, dtype in outputs]
    route = route_for(
        call, ((*planned_batch(batch), *a.shape[-2:]), a.dtype), b if b is None else (b.shape[-2:], b.dtype)
    )

    def by_copy(*inputs: Array | None) -> Any:
        return jax.pure_callback(partial(_on_copies, call, shapes), shapes, *inputs)

    ways = {"cpu": partial(foreign_call, route, outputs) if route else buffer_callback(partial(_on_host, call), shapes)}
    if jax.default_backend() == "gpu" and reaches_cuda():
        ways["cuda"] = buffer_callback(partial(_on_cuda, call), shapes)
    return list(jax.lax.platform_dependent(a, b, where, default=by_copy, **ways))


def _on_host(call: Call, context: Any, results: list[Any], *inputs: Any) -> None:
    """For a GPU backend that is forced on arrays of the host, or for copies."""
    _fill(call, None, *jax.tree.map(np.asarray, (results, *inputs)))


def _on_cuda(call: Call, context: Any, results: list[Any], *inputs: Any) -> None:
    device = int(results[0].__dlpack_device__()[1])
    with cupy_on(device, context.stream) as cupy:
        _fill(call, device, *jax.tree.map(cupy.asarray, (results, *inputs)))


def _fill(call: Call, device: int | None, results: list[Array], a: Array, b: Array | None, where: Array | None) -> None:
    xp, (*outputs, status) = namespace(device), results
    if where is not None:
        where = to_host(where)
        for output in outputs:
            output[...] = nan_of(output.dtype)
    a = xp.broadcast_to(a, status.shape + a.shape[-2:])
    # Unless it is told otherwise, JAX narrows 64-bit integers.
    targets = [None if x.dtype == np.int32 else x for x in outputs]
    for result, target, solved in zip(
        results, [*targets, None], engine.solve(call.on(a, b, targets, where, device)), strict=True
    ):
        if target is None:
            result[...] = xp.asarray(solved)


def _on_copies(call: Call, shapes: list[Any], *inputs: Array | None) -> list[Array]:
    warn_of_round_trip(_kind_of(jax.devices()[0]))
    _on_host(call, None, results := [np.empty(x.shape, x.dtype) for x in shapes], *inputs)
    return results
