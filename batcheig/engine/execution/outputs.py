"""The arrays that a call fills: new ones, or the caller's `out`; and the mask `where`."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from batcheig.core import Array, Call, Shape, Spec, Status, Triangle, check_mask, namespace, namespace_of, nan_of

_OVERLAP_EFFORT = 10_000


def initial_status(batch: Shape, where: Array | None) -> Array:
    status = np.zeros(batch, np.int8)
    if where is not None:
        check_mask(where.shape, where.dtype, batch)
        np.logical_not(where, out=status.view(bool))
        status *= np.int8(Status.SKIPPED)
    return status


def output_arrays(specs: Sequence[Spec], call: Call, masked: bool) -> list[Array]:
    """The arrays in the call's `out`, checked, and new ones where it has None. If `masked`, those start as NaN."""
    out, device = call.out, call.device
    given = list(out) if isinstance(out, tuple | list) else [None] * len(specs) if out is None else [out]
    if len(given) != len(specs):
        raise ValueError(f"`out` must hold one array for each of the {len(specs)} outputs, but holds {len(given)}")
    others = [x for s in (call.a, call.b) if s is not None for x in (s.parts if isinstance(s, Triangle) else [s])]
    for k, (array, spec) in enumerate(zip(given, specs, strict=True)):
        if array is not None:
            _check(f"`out[{k}]`" if len(specs) > 1 else "`out`", array, spec, others, device)
            others.append(array)
    xp = namespace(device)
    return [
        array if array is not None else xp.full(shape, nan_of(dtype), dtype) if masked else xp.empty(shape, dtype)
        for array, (shape, dtype) in zip(given, specs, strict=True)
    ]


def _check(name: str, array: Any, spec: Spec, others: Sequence[Array], device: int | None) -> None:
    shape, dtype = spec
    if not isinstance(array, namespace(device).ndarray) or isinstance(array, np.ma.MaskedArray):
        raise TypeError(f"{name} must be the same kind of array as `a`, not {type(array).__name__}")
    if device is not None and array.device.id != device:
        raise ValueError(f"{name} is on cuda:{array.device.id}, but the input is on cuda:{device}")
    if array.dtype != dtype:
        raise TypeError(f"{name} must have dtype {dtype}, not {array.dtype}")
    if array.shape != shape:
        raise ValueError(f"{name} must have shape {shape}, not {array.shape}")
    if array.size and any(size > 1 and not stride for size, stride in zip(shape, array.strides, strict=True)):
        raise ValueError(f"{name} is a broadcast view, whose elements share memory")
    if device is None and not array.flags.writeable:
        raise ValueError(f"{name} is read-only")
    if any(_overlap(array, other) for other in others):
        raise ValueError(f"{name} shares memory with an input or with another output")


def _overlap(x: Array, y: Array) -> bool:
    if (xp := namespace_of(x)) is not np:
        return bool(xp.may_share_memory(x, y) and xp.shares_memory(x, y))
    try:
        return bool(np.shares_memory(x, y, max_work=_OVERLAP_EFFORT))  # type: ignore[arg-type]
    except np.exceptions.TooHardError:
        return True
