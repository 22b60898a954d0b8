"""The derivative of `eig`."""

from dataclasses import replace
from functools import partial
from typing import Any

from batcheig.autodiff.algebra import identity, product
from batcheig.autodiff.framework import Arrays, Framework, solved
from batcheig.autodiff.kernels import pull_decomposition
from batcheig.autodiff.perturbation import decomposition_rule, reciprocal_gaps, vector_overlaps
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
    right = _one_side(framework, b, w, vectors[-1], gradients[0], gradients[-1])
    if not operation.left or gradients[1] is None:
        return right
    # The left vectors are the right ones of the adjoint problem.
    left = _one_side(framework, None if b is None else adjoint(b), w.conj(), vectors[0], None, gradients[1])
    return [x + adjoint(y) for x, y in zip(right, left, strict=True)]


def _one_side(
    framework: Framework, b: Array | None, w: Array, v: Array, gw: Array | None, gv: Array | None
) -> list[Array]:
    inner = identity(framework, w) * (framework.xp.zeros_like(w) if gw is None else gw)[..., None, :]
    if gv is not None:
        inner = inner + vector_overlaps(framework, v, gv, True) * reciprocal_gaps(framework.xp, w)[0].conj()
    half = product(adjoint(framework.inverse(v if b is None else product(b, v))), inner)
    return [product(half, adjoint(v)), *([] if b is None else [-product(half, adjoint(v * w[..., None, :]))])]


class _Ties(Ties):
    has_unit_vectors = True

    def _in_eigenbasis(self, changes: Arrays, side: int = -1) -> Array:
        v, w = self.vectors[side], self.w
        b, *changes = (None if x is None else self.framework.cast(x, v.dtype) for x in (self.b, *changes))
        if side == 0 and len(self.vectors) == 2:  # the left vectors are the right ones of the adjoint problem
            b, changes, w = None if b is None else adjoint(b), [adjoint(x) for x in changes], w.conj()
        dual = self.framework.inverse(v if b is None else product(b, v))
        parts = [product(dual, x, v) for x in changes]
        return parts[0] if b is None else parts[0] - parts[1] * w[..., None, :]


def _kernel(call: Call, saved: Arrays) -> Any:
    if not {"order"}.issuperset(call.operation.chosen_options()) or saved[1].shape[-1] == 0:
        return None
    return partial(pull_decomposition, Eig(right=False), Eig())


RULE = decomposition_rule("eig", solved, _gradients, _Ties)._replace(kernel=_kernel)
