"""The derivative of `eig`."""

from dataclasses import replace
from functools import partial
from typing import Any

from batcheig.autodiff.algebra import identity, product
from batcheig.autodiff.framework import Arrays, Framework, solved
from batcheig.autodiff.kernels import pull_decomposition
from batcheig.autodiff.perturbation import (
    decomposition_rule,
    examined,
    reciprocal_gaps,
    rounding_errors,
    vector_overlaps,
)
from batcheig.autodiff.ties import Ties
from batcheig.core import Array, Call
from batcheig.operations import Eig
from batcheig.operations.steps import adjoint


def solve(framework: Framework, call: Call, *inputs: Array | None) -> Arrays:
    *outputs, status = framework.apply(RULE, Call(replace(call.operation, right=True), call.options), *inputs)
    return [*outputs[: 1 + call.operation.vectors], status]


def _gradients(
    framework: Framework, operation: Eig, b: Array | None, w: Array, vectors: Arrays, gradients: Arrays
) -> list[Array]:
    if operation.homogeneous_eigvals:
        raise ValueError("`homogeneous_eigvals` has no derivative, since each pair's scale is arbitrary: leave it out")
    b = None if b is None else framework.cast(b, w.dtype)
    dual = _dual(framework, b, vectors[-1])
    gaps = None if all(x is None for x in gradients[1:]) else _reciprocal_gaps(framework, b, w, vectors[-1], dual)
    right = _one_side(framework, b is not None, w, vectors[-1], dual, gaps, gradients[0], gradients[-1])
    if not operation.left or gaps is None or gradients[1] is None:
        return right
    # The left vectors are the right ones of the adjoint problem.
    dual, gaps = _dual(framework, None if b is None else adjoint(b), vectors[0]), (gaps[0].conj(), gaps[1])
    left = _one_side(framework, b is not None, w.conj(), vectors[0], dual, gaps, None, gradients[1])
    return [x + adjoint(y) for x, y in zip(right, left, strict=True)]


def _dual(framework: Framework, b: Array | None, v: Array) -> Array:
    return framework.inverse(v if b is None else product(b, v))


def _reciprocal_gaps(framework: Framework, b: Array | None, w: Array, v: Array, dual: Array) -> tuple[Array, Array]:
    errors = rounding_errors(framework, w, lambda: [(v, adjoint(dual if b is None else product(dual, b)))])
    return reciprocal_gaps(framework, w, errors)


def _one_side(
    framework: Framework, has_b: bool, w: Array, v: Array, dual: Array, gaps: Any, gw: Array | None, gv: Array | None
) -> list[Array]:
    inner = identity(framework, w) * (framework.xp.zeros_like(w) if gw is None else gw)[..., None, :]
    if gv is not None:
        overlaps = vector_overlaps(framework, v, gv, True)
        inner = inner + overlaps * examined(framework, w, gw, overlaps, *gaps).conj()
    half = product(adjoint(dual), inner)
    return [product(half, adjoint(v)), *([-product(half, adjoint(v * w[..., None, :]))] if has_b else [])]


class _Ties(Ties):
    has_unit_vectors = True

    def _reciprocal_gaps(self) -> tuple[Array, Array]:
        b, v = None if self.b is None else self.framework.cast(self.b, self.w.dtype), self.vectors[-1]
        return _reciprocal_gaps(self.framework, b, self.w, v, _dual(self.framework, b, v))

    def _in_eigenbasis(self, changes: Arrays, side: int = -1) -> Array:
        v, w = self.vectors[side], self.w
        b, *changes = (None if x is None else self.framework.cast(x, v.dtype) for x in (self.b, *changes))
        if side == 0 and len(self.vectors) == 2:  # the left vectors are the right ones of the adjoint problem
            b, changes, w = None if b is None else adjoint(b), [adjoint(x) for x in changes], w.conj()
        dual = _dual(self.framework, b, v)
        parts = [product(dual, x, v) for x in changes]
        return parts[0] if b is None else parts[0] - parts[1] * w[..., None, :]


def _kernel(call: Call, saved: Arrays) -> Any:
    if not {"order"}.issuperset(call.operation.chosen_options()) or saved[1].shape[-1] == 0:
        return None
    return partial(pull_decomposition, Eig(right=False), Eig())


RULE = decomposition_rule("eig", solved, _gradients, _Ties)._replace(kernel=_kernel)
