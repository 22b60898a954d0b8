"""Fitting a call to `torch.compile`. Importing this loads the compiler."""

from typing import Any

import torch
from torch.fx.experimental.symbolic_shapes import guard_scalar

from batcheig.arrays.torch import autograd, opaque
from batcheig.autodiff.portable import call_of, constants_of
from batcheig.core import Call

torch.compiler.allow_in_graph(
    [
        opaque.checked_operands,
        opaque.solve_named,
        opaque.unpacked,
        autograd.apply_rule,
        autograd.apply_shortcut,
        autograd.check_status,
    ]
)


def specialised(call: Call) -> Call:
    """The compiler makes a number symbolic once it has seen it change, but the operator needs its value."""

    def fixed(x: Any) -> Any:
        return tuple(map(fixed, x)) if isinstance(x, tuple) else guard_scalar(x) if isinstance(x, int | float) else x

    return Call(*call_of(fixed(constants_of(call)))[:2], *call[2:])
