"""Handing the memory of tensors to the engine."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import torch

from batcheig import engine
from batcheig.arrays.accelerators import cupy_on, reaches_cuda, warn_of_round_trip
from batcheig.core import Array, Call, DType, Source, Triangle, namespace_of

_NAMES = "bool uint8 uint16 uint32 uint64 int8 int16 int32 int64 float16 float32 float64 complex64 complex128"
_NUMPY_DTYPES = {getattr(torch, name): np.dtype(name) for name in _NAMES.split()}


def numpy_dtype(x: torch.Tensor) -> DType:
    """NumPy lacks only narrow floats, which widen to single precision."""
    return _NUMPY_DTYPES.get(x.dtype, np.dtype(np.complex64 if x.dtype.is_complex else np.float32))


def torch_dtype(dtype: Any) -> torch.dtype:
    return dtype if isinstance(dtype, torch.dtype) else getattr(torch, str(dtype))


def engine_device(device: torch.device) -> int | None:
    """The CUDA device on which the engine can use tensors in place, if any."""
    return device.index if device.type == "cuda" and not torch.version.hip and reaches_cuda() else None


def solve_in_memory(call: Call) -> list[Array]:
    """The outputs and then the status. Every array, here and in `out`, is a tensor on the same device."""
    a, b, out, where = call.a, call.b, call.out, call.where
    device = (a.parts[0] if isinstance(a, Triangle) else a).device
    given = [] if out is None else list(out) if isinstance(out, tuple | list) else [out]
    for target in given:
        _check_target(target, device)
    mask = None if where is None else where.numpy(force=True)

    def run(view: Callable[[torch.Tensor], Array], cuda: int | None) -> list[Array]:
        def readable(x: torch.Tensor) -> Array:
            return view(x.detach().resolve_conj().resolve_neg().to(torch_dtype(numpy_dtype(x))))

        def source(x: Source | None) -> Source | None:
            return x.mapped(readable) if isinstance(x, Triangle) else None if x is None else readable(x)

        targets = None if out is None else [None if x is None else view(x) for x in given]
        function = call.function and partial(_on_arrays, call.function, device)
        unwrapped = Call(call.operation, call.options, source(a), source(b), targets, mask, function, cuda)
        return [_tensor(x) for x in engine.solve(unwrapped)]

    if (cuda := engine_device(device)) is not None:
        with cupy_on(cuda, torch.cuda.current_stream(device).cuda_stream) as cupy:
            results = run(cupy.from_dlpack, cuda)
    else:
        if device.type != "cpu":
            warn_of_round_trip("rocm" if torch.version.hip else device.type)
        results = run(lambda x: x.numpy(force=True), None)

    for k, target in enumerate(given):
        if target is not None:
            if results[k].device != device:
                target.copy_(results[k])
            torch.autograd.graph.increment_version(target)  # autograd must notice if it had saved the old values
            results[k] = target
    return [x.to(device) for x in results]


def _tensor(array: Array) -> torch.Tensor:
    return torch.from_numpy(array) if isinstance(array, np.ndarray) else torch.from_dlpack(array)


def _on_arrays(function: Callable[[torch.Tensor], Any], device: torch.device, w: Array) -> Array:
    """The engine calls a callable with its own arrays, and the caller's expects tensors."""
    if np.ma.is_masked(values := function(_tensor(w).to(device))):
        raise ValueError("`func` returned a masked value, which a tensor cannot hold")
    values = torch.as_tensor(values)
    if values.requires_grad:
        raise ValueError("`out` cannot be used when `func` returns values that require gradients")
    return values.numpy(force=True) if isinstance(w, np.ndarray) else namespace_of(w).from_dlpack(values)


def _check_target(target: Any, device: torch.device) -> None:
    if target is None:
        return
    if not isinstance(target, torch.Tensor):
        raise TypeError(f"`out` must be the same kind of array as `a`, not {type(target).__name__}")
    if target.device != device:
        raise ValueError(f"`out` is on {target.device}, but the input is on {device}")
    if target.dtype not in _NUMPY_DTYPES:
        raise TypeError(f"`out` must have the result's dtype, which is single precision or more, not {target.dtype}")
    if target.is_conj() or target.is_neg():
        raise ValueError("`out` is a conjugate view: pass the tensor that holds the memory")
