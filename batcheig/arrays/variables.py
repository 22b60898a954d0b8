"""Numbers that a framework holds as values, so that they may change, or be differentiated, after a call is traced."""

import sys
from typing import Any

from batcheig.core import Array, arrays_in


def variable_namespace(a: Any, name: str, x: Any) -> Any:
    """`torch` or `jax.numpy`, if `x` must not be read into a constant. Otherwise None."""
    torch, jax = sys.modules.get("torch"), sys.modules.get("jax")
    if torch and _is_torch_variable(torch, x):
        kind, xp = torch.Tensor, torch
    elif jax and isinstance(x, jax.Array) and any(isinstance(y, jax.core.Tracer) for y in [x, *arrays_in(a)]):
        kind, xp = jax.Array, jax.numpy
    else:
        return None
    if not any(isinstance(y, kind) for y in arrays_in(a)):
        raise TypeError(f"`{name}` is traced or has a gradient, so `a` must be an array of {xp.__name__} too")
    return xp


def as_variable(xp: Any, name: str, x: Any) -> Array:
    if xp.__name__ == "torch" and isinstance(x, int | float):
        return xp.ones((), dtype=xp.float64) * x  # any other way, the compiler would fix the value
    array = xp.as_tensor(x) if xp.__name__ == "torch" else xp.asarray(x)
    if array.ndim or "complex" in str(array.dtype):
        raise ValueError(f"`{name}` must be one real number, not {array.dtype} of shape {tuple(array.shape)}")
    return array


def _is_torch_variable(torch: Any, x: Any) -> bool:
    if not torch.compiler.is_compiling():
        if not isinstance(x, torch.Tensor):
            return False
        from batcheig.arrays.torch.autograd import TORCH

        return TORCH.tracks(x)
    from torch.fx.experimental.symbolic_shapes import has_static_value

    return not has_static_value(x) if isinstance(x, int | float) else hasattr(x, "ndim")
