"""What `torch.compile` records as one call, instead of reading its Python. Importing this loads the compiler."""

from dataclasses import replace
from typing import Any

import torch
from torch.fx.experimental.symbolic_shapes import guard_scalar

from batcheig.arrays.torch import adapter, autograd
from batcheig.core.request import Request

torch.compiler.allow_in_graph(
    [adapter.checked_operands, adapter.solve_named, adapter.unpacked, autograd.apply_rule, autograd.check_status]
)


def specialised(request: Request) -> Request:
    """The compiler makes a number symbolic once it has seen it change, but the operator needs its value."""

    def fixed(x: Any) -> Any:
        return tuple(map(fixed, x)) if isinstance(x, tuple) else guard_scalar(x) if isinstance(x, int | float) else x

    numbers = "pencil_type", "index_range", "value_range", "function", "floor", "workers"
    return replace(request, **{name: fixed(getattr(request, name)) for name in numbers})
