"""A first derivative as one primitive. It runs as a kernel, and is differentiated by way of the reference."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import partial
from typing import Any

import jax
from jax.extend.core import Primitive
from jax.interpreters import ad, batching, mlir

from batcheig.arrays.jax.terms import batched
from batcheig.autodiff.framework import Arrays


@dataclass(frozen=True)
class Derivative(ABC):
    """Two linear maps that are each other's transposes. They return arrays like `likes`, and None stands for zero."""

    @abstractmethod
    def push(self, saved: Arrays, changes: Arrays, likes: Arrays, by_kernel: bool) -> Arrays: ...

    @abstractmethod
    def pull(self, saved: Arrays, cotangents: Arrays, likes: Arrays, by_kernel: bool) -> Arrays: ...


def pushed(derivative: Derivative, saved: Arrays, changes: Arrays, likes: Arrays) -> Arrays:
    return _bound(derivative, "push", saved, changes, likes)


def _bound(derivative: Derivative, direction: str, *lists: Arrays) -> Arrays:
    operands, tree = jax.tree.flatten([list(x) for x in lists])
    results = iter(_LINEAR.bind(*operands, derivative=derivative, direction=direction, tree=tree))
    return [None if like is None else next(results) for like in lists[-1]]


def _evaluate(*operands: Any, derivative: Derivative, direction: str, tree: Any, by_kernel: bool = False) -> Any:
    with jax.default_matmul_precision("highest"):
        return jax.tree.leaves(getattr(derivative, direction)(*tree.unflatten(operands), by_kernel))


def _jvp(operands: Any, tangents: Any, **parameters: Any) -> Any:
    moving = {k: x for k, x in enumerate(tangents) if not isinstance(x, ad.Zero)}

    def reference(moved: dict[int, Any]) -> Any:
        return _evaluate(*(moved.get(k, x) for k, x in enumerate(operands)), **parameters)

    return jax.jvp(reference, [{k: operands[k] for k in moving}], [moving])


def _transpose(cotangents: Any, *operands: Any, derivative: Derivative, direction: str, tree: Any) -> Any:
    saved, linear, likes = tree.unflatten(operands)
    given = iter(None if isinstance(x, ad.Zero) else x for x in cotangents)
    cotangents = [None if like is None else next(given) for like in likes]
    if all(x is None for x in cotangents):
        return [None] * len(operands)
    zeros = [ad.instantiate_zeros(ad.Zero(x.aval)) if ad.is_undefined_primal(x) else x for x in linear]
    results = _bound(derivative, "pull" if direction == "push" else "push", saved, cotangents, zeros)
    padded = [None] * len(jax.tree.leaves(saved)) + jax.tree.leaves(results) + [None] * len(jax.tree.leaves(likes))
    return [x if ad.is_undefined_primal(operand) else None for x, operand in zip(padded, operands, strict=True)]


_LINEAR = Primitive("batcheig_derivative")
_LINEAR.multiple_results = True
_LINEAR.def_impl(_evaluate)
_LINEAR.def_abstract_eval(lambda *operands, tree, **_: jax.tree.leaves(tree.unflatten(operands)[-1]))
mlir.register_lowering(_LINEAR, mlir.lower_fun(_evaluate))
mlir.register_lowering(_LINEAR, mlir.lower_fun(partial(_evaluate, by_kernel=True)), "cpu")
ad.primitive_jvps[_LINEAR] = _jvp
ad.primitive_transposes[_LINEAR] = _transpose
batching.primitive_batchers[_LINEAR] = partial(batched, _LINEAR)
