"""A `Shortcut` as an autograd function."""

from typing import Any

import torch
from torch import Tensor
from torch._C import _functorch

from batcheig.autodiff.framework import Framework, Shortcut
from batcheig.core import Call, Status


def is_last_derivative(framework: Framework, *tensors: Tensor | None) -> bool:
    """Whether a backward pass on these may run as a kernel: they are on the CPU, and nothing records or maps them."""
    given = [x for x in tensors if x is not None]
    return not framework.tracks(*given) and all(x.is_cpu and not _functorch.is_legacy_batchedtensor(x) for x in given)


class ShortcutFunction(torch.autograd.Function):
    """Its last output is a hidden copy of `a`. Saving `a` itself would forbid changing it before a backward pass."""

    @staticmethod
    def forward(ctx: Any, framework: Framework, shortcut: Shortcut, call: Call, a: Tensor, *others: Any) -> Any:
        result, *saved = shortcut.forward(framework, call, a, *others)
        ctx.use = framework, shortcut, call
        ctx.save_for_backward(echo := a.clone(), others[0], *saved)
        ctx.set_materialize_grads(False)
        return result, saved[0].clone(), echo

    @staticmethod
    def backward(ctx: Any, gradient: Tensor | None, _: None, by_echo: Tensor | None) -> Any:
        (framework, shortcut, call), (a, parameters, *saved) = ctx.use, ctx.saved_tensors
        if gradient is None:
            return None, None, None, by_echo, None, None
        if is_last_derivative(framework, a, gradient):
            by_a = shortcut.derivative(framework, call, parameters, saved, gradient)
        else:
            with torch.enable_grad():
                result = shortcut.reference(framework, call, a, parameters, saved[0] != Status.SKIPPED.value)[0]
            [by_a] = torch.autograd.grad(result, a, gradient, create_graph=torch.is_grad_enabled())
        return None, None, None, by_a if by_echo is None else by_a + by_echo, None, None
