"""What `torch.compile` records as one call, instead of reading its Python. Importing this loads the compiler."""

import math
from dataclasses import replace
from typing import Any

import torch
from torch.fx.experimental.symbolic_shapes import guard_scalar

from batcheig.arrays.dispatch import dispatch
from batcheig.arrays.torch import adapter, autograd
from batcheig.core.request import Request
from batcheig.core.results import Result, result_of

torch.compiler.allow_in_graph(
    [adapter.checked_operands, adapter.solve_named, adapter.unpacked, autograd.apply_rule, autograd.check_status]
)


def specialised(request: Request) -> Request:
    """The compiler makes a number symbolic once it has seen it change, but the operator needs its value."""

    def fixed(x: Any) -> Any:
        return tuple(map(fixed, x)) if isinstance(x, tuple) else guard_scalar(x) if isinstance(x, int | float) else x

    numbers = "pencil_type", "index_range", "value_range", "function", "floor", "workers"
    return replace(request, **{name: fixed(getattr(request, name)) for name in numbers})


def solve_alike_together(request: Request, arrays: list[Any], b: Any) -> list[Any]:
    """`solve_many` in a trace, where there is nothing to plan, and a symbolic shape can be compared but not hashed."""
    results: list[Any] = [None] * len(arrays)
    rank = max(2, 0 if b is None else getattr(b, "ndim", math.inf))
    kinds = [(a.dtype, a.device, a.shape) if isinstance(a, torch.Tensor) and a.ndim >= rank else None for a in arrays]
    for first, kind in enumerate(kinds):
        if results[first] is not None:
            continue
        members = [k for k, other in enumerate(kinds) if kind is not None and other == kind]
        if len(members) < 2:
            results[first] = dispatch(request, arrays[first], b, None, None)
            continue
        whole = dispatch(request, torch.stack([arrays[k] for k in members]), b, None, None)
        for i, k in enumerate(members):
            results[k] = result_of([x[i] for x in whole], whole.status[i]) if isinstance(whole, Result) else whole[i]
    return results
