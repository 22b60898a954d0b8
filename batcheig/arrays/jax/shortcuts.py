"""A `Shortcut` as a `jax.custom_jvp` function."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import jax
from jax.custom_derivatives import SymbolicZero, zero_from_primal

from batcheig.arrays.jax.linear import Derivative, pushed
from batcheig.autodiff.framework import Arrays, Framework, Shortcut
from batcheig.autodiff.portable import decoded
from batcheig.core import Array, Status


@dataclass(frozen=True)
class Use(Derivative):
    """`saved` is `a`, the parameters, and then the status and what follows it."""

    framework: Framework
    shortcut: Shortcut
    call: str

    def reference(self, status: Array, a: Array, parameters: Array | None) -> Array:
        where = status != Status.SKIPPED.value
        return self.shortcut.reference(self.framework, decoded(self.call), a, parameters, where)[0]

    def push(self, saved: Arrays, changes: Arrays, likes: Arrays, by_kernel: bool) -> Arrays:
        a, parameters, status, *_ = saved
        if by_kernel:
            return [self.shortcut.derivative(self.framework, decoded(self.call), parameters, saved[2:], *changes)]
        return [jax.jvp(lambda a: self.reference(status, a, parameters), [a], list(changes))[1]]

    def pull(self, saved: Arrays, cotangents: Arrays, likes: Arrays, by_kernel: bool) -> Arrays:
        a, parameters, status, *_ = saved
        if by_kernel:
            return [self.push(saved, [cotangents[0].conj()], likes, True)[0].conj()]
        return list(jax.vjp(lambda a: self.reference(status, a, parameters), a)[1](*cotangents))


@partial(jax.custom_jvp, nondiff_argnums=(0,))
def _shortcut(use: Use, a: Array, parameters: Array | None, where: Array | None) -> Arrays:
    return use.shortcut.forward(use.framework, decoded(use.call), a, parameters, where)


@partial(_shortcut.defjvp, symbolic_zeros=True)
def _shortcut_jvp(use: Use, inputs: Any, tangents: Any) -> Any:
    result, *saved = _shortcut(use, *inputs)
    given = [
        zero_from_primal(x) if isinstance(dx, SymbolicZero) else dx for x, dx in zip(inputs[:2], tangents, strict=False)
    ]
    if isinstance(tangents[1], SymbolicZero | None):
        [change] = pushed(use, [*inputs[:2], *saved], given[:1], [inputs[0]])
    else:
        change = jax.jvp(partial(use.reference, saved[0]), list(inputs[:2]), given)[1]
    return [result, *saved], [change, *zero_from_primal(saved, symbolic_zeros=True)]


take_shortcut = jax.jit(_shortcut, static_argnums=0)
