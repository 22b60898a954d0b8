"""Choosing a call's route: straight to the engine, through the operator, or through the derivative rules."""

from dataclasses import replace
from types import SimpleNamespace
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.utils import _pytree

from batcheig.arrays.numpy import as_numbers
from batcheig.arrays.torch.autograd import TORCH
from batcheig.arrays.torch.memory import engine_device, solve_in_memory
from batcheig.autodiff import traced
from batcheig.autodiff.framework import Arrays
from batcheig.autodiff.portable import constants_of, request_of
from batcheig.core.packed import Layout, Packed, Source, Triangle, arrays_in
from batcheig.core.request import Request
from batcheig.core.results import Result, result_from
from batcheig.engine.execution.job import plan_for
from batcheig.engine.planning.plan import Plan

_PLAIN = Tensor, torch.nn.Parameter
_BATCHABLE = SimpleNamespace(**vars(torch) | {"moveaxis": torch.movedim, "concatenate": torch.cat})
"""`torch.vmap` has no rules for these two NumPy spellings."""

_pytree.register_pytree_node(
    Result,
    lambda result: ([*result, result.status], None),
    lambda leaves, _: result_from(leaves),
    serialized_type_name="batcheig.Result",
)


def solve(request: Request, a: Any, b: Any, out: Any, where: Any) -> Any:
    if torch.compiler.is_compiling():
        from batcheig.arrays.torch.compiler import specialised

        request = specialised(request)

    device = _device_of(a, b)
    if where is not None:
        where = _as_tensor(where, "where", device).to(device)
    # Without `out`, a callable stays in PyTorch, since it may hold parameters that require gradients.
    if (out is not None or not callable(request.function)) and _are_plain(a, b, out):
        a, b = _source(a, "a", device), _source(b, "b", device)
        return result_from(solve_in_memory(request, a, b, out, where))
    if out is not None:
        raise ValueError("`out` cannot be used with gradients, torch.func or torch.compile: use the returned tensors")

    a, b = _dense(a, "a", device), _dense(b, "b", device)
    if callable(request.function):
        inputs = checked_operands(constants_of(replace(request, function=None)), a, b, where)
        return result_from(traced.differentiable(TORCH, request, *inputs))
    return result_from(solve_named(constants_of(request), a, b, where))


def plan(request: Request, a: Any, b: Any) -> Plan:
    device = _device_of(a, b)
    specs = traced.specs_of(TORCH.numpy_dtype, _source(a, "a", device), _source(b, "b", device))
    return plan_for(request, *specs, engine_device(device))


def checked_operands(constants: tuple[Any, ...], a: Tensor, b: Tensor | None, where: Tensor | None) -> Arrays:
    return traced.operands(TORCH, request_of(constants), a, b, where)


def solve_named(constants: tuple[Any, ...], a: Tensor, b: Tensor | None, where: Tensor | None) -> Arrays:
    """Any call without a callable."""
    request, inputs = request_of(constants), checked_operands(constants, a, b, where)
    return traced.differentiable(TORCH, request, *inputs) if TORCH.tracks(a, b) else TORCH.solve(request, *inputs)


def unpacked(components: Tensor | tuple[Tensor, ...], layout: Layout, axis: int) -> Tensor:
    dense: Tensor = Triangle.of(Packed(components, layout, axis), lambda x: x, _BATCHABLE).dense(_BATCHABLE)
    return dense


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
    if isinstance(x, Packed):
        return Triangle.of(x, lambda array: _as_tensor(array, name, device), torch)
    return None if x is None else _as_tensor(x, name, device)


def _dense(x: Any, name: str, device: torch.device) -> Any:
    if not isinstance(x, Packed):
        return _source(x, name, device)
    tensors = tuple(_as_tensor(array, name, device) for array in arrays_in(x))
    return unpacked(tensors if isinstance(x.components, tuple) else tensors[0], x.layout, x.axis)
