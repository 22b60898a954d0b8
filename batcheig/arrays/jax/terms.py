"""The zeros of `second_order` as a primitive: a `custom_jvp` of tangents loses its rule when it is transposed."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax.extend.core import Primitive
from jax.interpreters import ad, batching, mlir

from batcheig.autodiff.framework import Arrays, Curvature
from batcheig.autodiff.second_order import PULL, PUSH, Term


class Step(NamedTuple):
    curvature: Callable[[Arrays], Curvature]
    term: Term
    mode: str = "zero"
    """Or one of the term's derivatives."""


def bound(step: Step, saved: Arrays, fixed: Arrays, linear: Arrays, likes: Arrays) -> Arrays:
    """The arguments of a zero are `fixed` and then `linear`. Those of its derivatives are all `fixed`."""
    operands, tree = jax.tree.flatten([list(x) for x in (saved, fixed, linear, likes)])
    results: Arrays = _TERM.bind(*operands, step=step, tree=tree)
    return results


def _evaluate(*operands: Any, step: Step, tree: Any) -> Arrays:
    saved, fixed, linear, likes = tree.unflatten(operands)
    if step.mode == "zero":
        return [jnp.zeros_like(x) for x in likes]
    with jax.default_matmul_precision("highest"):
        return list(getattr(step.term, step.mode)(step.curvature(jax.lax.stop_gradient(saved)), fixed, linear, likes))


def _jvp(operands: Any, tangents: Any, *, step: Step, tree: Any) -> Any:
    tangents = [ad.instantiate_zeros(x) for x in tangents]
    if step.mode != "zero":
        return jax.jvp(lambda *xs: _evaluate(*xs, step=step, tree=tree), list(operands), tangents)
    (saved, fixed, linear, likes), changes = tree.unflatten(operands), tree.unflatten(tangents)
    zeros = bound(step, saved, fixed, linear, likes)
    return zeros, bound(step._replace(mode="forward"), saved, fixed + linear, changes[1] + changes[2], zeros)


def _transpose(cotangents: Any, *operands: Any, step: Step, tree: Any) -> Any:
    def zeros(x: Any) -> Any:
        return ad.instantiate_zeros(ad.Zero(x.aval)) if ad.is_undefined_primal(x) else x

    saved, fixed, linear, likes = tree.unflatten([zeros(x) for x in operands])
    if step.mode == "zero":
        step = step._replace(term=PULL if step.term is PUSH else PUSH)
    else:
        step = step._replace(mode="reverse" if step.mode == "forward" else "forward")
    results = bound(step, saved, fixed, [ad.instantiate_zeros(x) for x in cotangents], linear)
    padded = [None] * len(jax.tree.leaves([saved, fixed])) + list(results) + [None] * len(likes)
    return [x if ad.is_undefined_primal(operand) else None for x, operand in zip(padded, operands, strict=True)]


def batched(primitive: Primitive, operands: Any, axes: Any, **parameters: Any) -> Any:
    pairs = list(zip(operands, axes, strict=True))
    size = next(x.shape[axis] for x, axis in pairs if axis is not None)
    results = primitive.bind(*(batching.bdim_at_front(x, axis, size) for x, axis in pairs), **parameters)
    return results, [0] * len(results)


_TERM = Primitive("batcheig_second_order")
_TERM.multiple_results = True
_TERM.def_impl(_evaluate)
_TERM.def_abstract_eval(lambda *operands, step, tree: tree.unflatten(operands)[-1])
mlir.register_lowering(_TERM, mlir.lower_fun(_evaluate))
ad.primitive_jvps[_TERM] = _jvp
ad.primitive_transposes[_TERM] = _transpose
batching.primitive_batchers[_TERM] = partial(batched, _TERM)
