"""Choosing a call's route: straight to the engine, through the operator, or through the derivative rules."""

from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.utils import _pytree

from batcheig import engine
from batcheig.arrays.numpy import as_numbers
from batcheig.arrays.torch.autograd import TORCH
from batcheig.arrays.torch.memory import engine_device, solve_in_memory
from batcheig.arrays.torch.opaque import checked_operands, solve_named, unpacked
from batcheig.autodiff import traced
from batcheig.autodiff.framework import Arrays
from batcheig.autodiff.portable import constants_of
from batcheig.core import Call, Packed, Result, Source, arrays_in, source_of

_PLAIN = Tensor, torch.nn.Parameter
_RESULTS: list[type[Result]] = [Result, *Result.__subclasses__()]

for _kind in _RESULTS:
    _pytree.register_pytree_node(
        _kind,
        lambda result: ([*result, result.status], None),
        lambda leaves, _, kind=_kind: kind.of(list(leaves)),
        serialized_type_name=f"batcheig.{_kind.__name__}",
    )


def solve(call: Call) -> Arrays:
    if torch.compiler.is_compiling():
        from batcheig.arrays.torch.compiler import specialised

        call = specialised(call)

    device = _device_of(call.a, call.b)
    where = None if call.where is None else _as_tensor(call.where, "where", device).to(device)
    if (call.out is not None or not traced.traces_function(call)) and _are_plain(call.a, call.b, call.out):
        return solve_in_memory(call.on(_source(call.a, "a", device), _source(call.b, "b", device), call.out, where))
    if call.out is not None:
        raise ValueError("`out` cannot be used with gradients, torch.func or torch.compile: use the returned tensors")

    inputs = _dense(call.a, "a", device), _dense(call.b, "b", device), where
    if call.function is None:
        return solve_named(constants_of(call), *inputs)
    return traced.differentiable(TORCH, call, *checked_operands(constants_of(call), *inputs))


def plan(call: Call) -> engine.Plan:
    device = _device_of(call.a, call.b)
    specs = traced.specs_of(TORCH.numpy_dtype, _source(call.a, "a", device), _source(call.b, "b", device))
    return engine.plan_for(call.on(None, device=engine_device(device)), *specs)


def _device_of(a: Any, b: Any) -> torch.device:
    first, *others = [x.device for x in arrays_in(a, b) if isinstance(x, Tensor)]
    for other in others:
        if other != first:
            raise ValueError(f"the input is on both {first} and {other}: move it to one device")
    return first


def _are_plain(a: Any, b: Any, out: Any) -> bool:
    """Whether the tensors have memory, and nothing is recording what happens to them."""
    targets = out if isinstance(out, tuple | list) else [out]
    tensors = [x for x in arrays_in(a, b, *targets) if isinstance(x, Tensor)]
    if torch.compiler.is_compiling() or torch.jit.is_tracing() or TORCH.tracks(*tensors):
        return False
    return not torch._C._len_torch_dispatch_stack() and all(type(x) in _PLAIN and not x.is_meta for x in tensors)


def _as_tensor(x: Any, name: str, device: torch.device) -> Tensor:
    if not isinstance(x, Tensor):
        # The copy is writable and has no negative stride. The compiler has its own NumPy, without these checks.
        array = np.asarray(x) if torch.compiler.is_compiling() else as_numbers(x, name).copy()
        return torch.as_tensor(array, device=device)
    if x.layout != torch.strided or x.is_nested or x.is_quantized:
        raise ValueError(f"`{name}` is a sparse, nested or quantized tensor: pass an ordinary dense one")
    return x


def _source(x: Any, name: str, device: torch.device) -> Source | None:
    return source_of(x, name, lambda array, name: _as_tensor(array, name, device), torch)


def _dense(x: Any, name: str, device: torch.device) -> Any:
    if not isinstance(x, Packed):
        return _source(x, name, device)
    tensors = tuple(_as_tensor(array, name, device) for array in arrays_in(x))
    return unpacked(tensors if isinstance(x.components, tuple) else tensors[0], x.layout, x.axis)
