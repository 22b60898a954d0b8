"""What `torch.compile` records as one call, instead of reading its Python. The arguments are tensors and constants."""

from types import SimpleNamespace
from typing import Any

import torch
from torch import Tensor

from batcheig.arrays.torch.autograd import TORCH
from batcheig.autodiff import traced
from batcheig.autodiff.framework import Arrays
from batcheig.autodiff.portable import call_of
from batcheig.core import Packed, Triangle
from batcheig.core.packed import Layout

_BATCHABLE = SimpleNamespace(**vars(torch) | {"moveaxis": torch.movedim, "concatenate": torch.cat})
"""`torch.vmap` has no rules for these two NumPy spellings."""


def checked_operands(constants: tuple[Any, ...], a: Tensor, b: Tensor | None, where: Tensor | None) -> Arrays:
    return traced.operands(TORCH, call_of(constants), a, b, where)


def solve_named(constants: tuple[Any, ...], a: Tensor, b: Tensor | None, where: Tensor | None) -> Arrays:
    """Any call without a callable."""
    call, inputs = call_of(constants), checked_operands(constants, a, b, where)
    return traced.differentiable(TORCH, call, *inputs) if TORCH.tracks(a, b) else TORCH.solve(call, *inputs)


def unpacked(components: Tensor | tuple[Tensor, ...], layout: Layout, axis: int) -> Tensor:
    dense: Tensor = Triangle.of(Packed(components, layout, axis), lambda x: x, _BATCHABLE).dense(_BATCHABLE)
    return dense
