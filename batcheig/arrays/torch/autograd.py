"""The shared derivative rules as an autograd function, and the rest of what they need from PyTorch."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from typing import Any

import torch
from torch import Tensor
from torch.autograd import forward_ad

from batcheig.arrays.algebra import LARGEST_TINY_N
from batcheig.arrays.framework import Arrays, Rule
from batcheig.arrays.gradients import DECOMPOSITION, fitted
from batcheig.arrays.portable import constants_of, encoded, request_of
from batcheig.arrays.spectral import RECOMPOSITION
from batcheig.arrays.torch import operators
from batcheig.arrays.torch.memory import numpy_dtype, torch_dtype
from batcheig.core.request import Request

_RULES = {rule.name: rule for rule in (DECOMPOSITION, RECOMPOSITION)}


class _Torch:
    xp = torch
    numpy_dtype = staticmethod(numpy_dtype)

    def solve(self, request: Request, a: Tensor, b: Tensor | None, where: Tensor | None) -> Arrays:
        return tuple(operators.solve(encoded(request), a, b, where))

    def apply(self, rule: Rule, request: Request, *inputs: Tensor | None) -> Arrays:
        return apply_rule(rule.name, constants_of(request), *inputs)

    def checked(self, request: Request, status: Tensor) -> Tensor:
        return check_status(constants_of(request), status)

    def tracks(self, *arrays: Tensor | None) -> bool:
        # Inside torch.func, a tensor does not say whether an outer transform differentiates by it.
        if torch._C._are_functorch_transforms_active() or forward_ad._current_level >= 0:
            return True
        return torch.is_grad_enabled() and any(x is not None and x.requires_grad for x in arrays)

    def constant(self, x: Tensor) -> Tensor:
        return x.detach()

    def cast(self, x: Tensor, dtype: Any) -> Tensor:
        return x.to(torch_dtype(dtype))

    def laid_out(self, w: Tensor, *arrays: Tensor | None) -> Arrays:
        # PyTorch vectorises along the axis that is contiguous, and results inherit it.
        def with_batch_innermost(x: Tensor) -> Tensor:
            last = tuple(range(w.ndim - 1, x.ndim))
            first = tuple(range(len(last)))
            return x.movedim(last, first).contiguous().movedim(first, last)

        return (
            arrays if w.shape[-1] > LARGEST_TINY_N else [None if x is None else with_batch_innermost(x) for x in arrays]
        )

    def arange(self, count: int, like: Tensor) -> Tensor:
        return torch.arange(count, device=like.device)

    def take(self, x: Tensor, columns: Tensor) -> Tensor:
        return x.gather(-1, columns.expand(*x.shape[:-1], columns.shape[-1]))

    def inverse(self, x: Tensor) -> Tensor:
        inverse: Tensor = torch.linalg.inv_ex(x)[0]
        return inverse

    def vjp(self, function: Callable[[Tensor], Tensor], x: Tensor) -> Any:
        return torch.func.vjp(function, x)[1]

    def map_rows(self, function: Callable[[Tensor], Tensor], matrix: Tensor) -> Tensor:
        return torch.vmap(function)(matrix).movedim(0, -2)  # `out_dims=-2` crashes if the function is constant


TORCH = _Torch()


def apply_rule(name: str, constants: tuple[Any, ...], *inputs: Tensor | None) -> Arrays:
    outputs: Arrays = _Function.apply(name, request_of(constants), *inputs)
    return outputs


def check_status(constants: tuple[Any, ...], status: Tensor) -> Tensor:
    checked: Tensor = operators.checked(encoded(request_of(constants)), status)
    return checked


class _Function(torch.autograd.Function):
    generate_vmap_rule = True

    @staticmethod
    def forward(name: str, request: Request, *inputs: Any) -> Any:
        with _without_autocast(inputs[0].device):
            return tuple(x.contiguous() for x in _RULES[name].forward(TORCH, request, *inputs))

    @staticmethod
    def setup_context(ctx: Any, inputs: Any, output: Any) -> None:
        name, ctx.request, *tensors = inputs
        ctx.rule, ctx.device = _RULES[name], tensors[0].device
        ctx.inputs = [None if x is None else (x.shape, x.is_complex()) for x in tensors]
        ctx.outputs = [(x.shape, x.dtype) for x in output if x.dtype != torch.int8]
        ctx.status_count = len(output) - len(ctx.outputs)
        ctx.set_materialize_grads(False)
        saved = ctx.rule.saved(tensors, output)
        ctx.save_for_backward(*saved)
        ctx.save_for_forward(*saved)

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor | None) -> Any:
        gradients = gradients[: len(ctx.outputs)]
        by_input = _pull(ctx, ctx.saved_tensors, gradients) if any(x is not None for x in gradients) else {}
        return None, None, *map(by_input.get, range(len(ctx.inputs)))

    @staticmethod
    def jvp(ctx: Any, *tangents: Any) -> Any:
        zeros = [torch.zeros(shape, dtype=dtype, device=ctx.device) for shape, dtype in ctx.outputs]
        # PyTorch turns the forward mode off in here, so that an outer `jvp` would silently find zero.
        with forward_ad._set_fwd_grad_enabled(True):
            saved = [None if x is None else forward_ad.unpack_dual(x).primal for x in ctx.saved_tensors]
            by_input, transposed = torch.func.vjp(lambda *gradients: _pull(ctx, saved, gradients), *zeros)
            given = {
                k: torch.zeros_like(x) if tangents[2 + k] is None else tangents[2 + k] for k, x in by_input.items()
            }
            return *transposed(given), *[None] * ctx.status_count


def _pull(ctx: Any, saved: Arrays, gradients: Arrays) -> dict[int, Tensor]:
    with _without_autocast(ctx.device):
        by_input = ctx.rule.pullback(TORCH, ctx.request, saved, gradients)
    return {k: fitted(x, *ctx.inputs[k]).contiguous() for k, x in by_input.items()}


def _without_autocast(device: torch.device) -> AbstractContextManager[Any]:
    """It would multiply the eigenvectors in half precision."""
    is_on = torch.amp.is_autocast_available(device.type) and torch.is_autocast_enabled(device.type)
    return torch.autocast(device.type, enabled=False) if is_on else nullcontext()
