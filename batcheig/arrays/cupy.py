"""CuPy arrays. They stay on their device, and the work is ordered on its current stream."""

from typing import Any

import numpy as np

from batcheig import engine
from batcheig.arrays import numpy as numpy_adapter
from batcheig.core import Array, Call, arrays_in, namespace, source_of, spec_of, to_host


def solve(call: Call) -> list[Array]:
    xp = namespace(device := _device_of(call.a, call.b))
    with xp.cuda.Device(device):
        *outputs, status = engine.solve(_unwrapped(call, device))
        if len(outputs) > 1:  # one output goes without it
            status = xp.asarray(status) if status.any() else xp.zeros(status.shape, np.int8)
    return [*outputs, status]


def plan(call: Call) -> engine.Plan:
    with namespace(device := _device_of(call.a, call.b)).cuda.Device(device):
        call = _unwrapped(call, device)
        return engine.plan_for(call, spec_of(call.a), spec_of(call.b))


def _unwrapped(call: Call, device: int) -> Call:
    xp, where = namespace(device), call.where
    if where is not None:
        where = to_host(where) if _is_on_gpu(where) else numpy_adapter.as_array(where, "where")
    return call.on(source_of(call.a, "a", _on_gpu, xp), source_of(call.b, "b", _on_gpu, xp), call.out, where, device)


def _is_on_gpu(x: Any) -> bool:
    return isinstance(x, namespace(0).ndarray)


def _device_of(a: Any, b: Any) -> int:
    first, *others = sorted({int(array.device.id) for array in arrays_in(a, b) if _is_on_gpu(array)})
    if others:
        raise ValueError(f"the input is on both cuda:{first} and cuda:{others[0]}: move it to one device")
    return first


def _on_gpu(x: Any, name: str) -> Array:
    return x if _is_on_gpu(x) else namespace(0).asarray(numpy_adapter.as_numbers(x, name))
