"""The derivative of `eigh`: the full decomposition, then the subset in the framework's own operations."""

from dataclasses import replace
from functools import partial
from typing import Any

from batcheig.autodiff.algebra import hermitian_part, identity, product
from batcheig.autodiff.framework import Arrays, Framework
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
from batcheig.operations import Eigh
from batcheig.operations.steps import adjoint, sort_key


def solve(framework: Framework, call: Call, *inputs: Array | None) -> Arrays:
    asked: Eigh = call.operation
    has_subset = asked.subset_by_index or asked.subset_by_value
    full = Call(replace(asked, vectors=True, order=None if has_subset else asked.order), call.options)
    w, v, status = framework.apply(RULE, full, *inputs)
    if asked.subset_by_index:
        first, last = asked.subset_by_index
        w, v = w[..., first : last + 1], v[..., first : last + 1]
    elif asked.subset_by_value:
        # The engine knows how many fall in the interval, and refuses a stack whose matrices disagree.
        count = framework.solve(full, *(None if x is None else framework.constant(x) for x in inputs))[0].shape[-1]
        below = (framework.cast(w, "float64") <= asked.subset_by_value[0]).sum(axis=-1, keepdims=True)
        w, v = _columns(framework, w, v, below + framework.arange(count, w))
    if has_subset and asked.order:
        w, v = _columns(framework, w, v, framework.xp.argsort(sort_key(framework.xp, asked.order, w), stable=True))
    return [w, v, status] if asked.vectors else [w, status]


def _columns(framework: Framework, w: Array, v: Array, index: Array) -> Arrays:
    return framework.take(w, index), framework.take(v, index[..., None, :])


def _returned(framework: Framework, operation: Eigh, w: Array) -> Array:
    if operation.subset_by_value is not None:
        w = framework.cast(w, "float64")
        return (w > operation.subset_by_value[0]) & (w <= operation.subset_by_value[1])
    index = framework.arange(w.shape[-1], w)
    first, last = operation.subset_by_index or (0, w.shape[-1])
    return (index >= first) & (index <= last)


def _reciprocal_gaps(framework: Framework, operation: Eigh, b: Array | None, w: Array, v: Array) -> tuple[Array, Array]:
    def bases() -> list[tuple[Array, Array]]:
        if b is None or operation.b == 3:
            return [(v, v if b is None else adjoint(framework.inverse(v)))]
        half = framework.cast(b if operation.lower else adjoint(b), v.dtype)  # of which only a triangle counts
        return [(v, product(framework.xp.tril(half) + adjoint(framework.xp.tril(half, -1)), v))]

    return reciprocal_gaps(framework, w, rounding_errors(framework, w, bases), ~_returned(framework, operation, w))


def _gradients(
    framework: Framework, operation: Eigh, b: Array | None, w: Array, vectors: Arrays, gradients: Arrays
) -> Arrays:
    xp, has_b, [v], (gw, gv) = framework.xp, b is not None, vectors, gradients
    if gv is None and not has_b:
        return [hermitian_part(product(v * gw[..., None, :], adjoint(v)))]

    inner, stretch = 0 if gw is None else identity(framework, w) * gw[..., None, :], 0
    if gv is not None:
        overlaps = vector_overlaps(framework, v, gv, False)
        reciprocals, tied = _reciprocal_gaps(framework, operation, b, w, v)
        inner = inner + overlaps * examined(framework, w, gw, overlaps, reciprocals, tied)
        # Inside an eigenspace, the vectors move just enough to stay orthonormal under the changed b.
        stretch = xp.where(tied, overlaps * 0.5, 0) if has_b else 0

    def outer(basis: Array, middle: Array) -> Array:
        return hermitian_part(product(basis, framework.cast(middle, v.dtype), adjoint(basis)))

    if not has_b:
        return [outer(v, inner)]
    if operation.b == 1:
        return [outer(v, inner), outer(v, -inner * w[..., None, :] - stretch)]
    dual = adjoint(framework.inverse(v))
    if operation.b == 2:
        return [outer(dual, inner), outer(v, inner * w[..., :, None] - stretch)]
    return [outer(v, inner), outer(dual, inner * w[..., None, :] + stretch)]


class _Ties(Ties):
    has_unit_vectors = False

    def _returned(self) -> Array:
        return _returned(self.framework, self.operation, self.w)

    def _reciprocal_gaps(self) -> tuple[Array, Array]:
        return _reciprocal_gaps(self.framework, self.operation, self.b, self.w, self.vectors[0])

    def _in_eigenbasis(self, changes: Arrays, side: int = -1) -> Array:
        [v], kind = self.vectors, self.operation.b
        bases = [adjoint(self.framework.inverse(v)) if kind == k else v for k in (2, 3)]
        changes = [hermitian_part(self.framework.cast(x, v.dtype)) for x in changes]
        parts = [product(adjoint(u), x, u) for u, x in zip(bases, changes, strict=False)]
        return parts[0] if self.b is None else parts[0] + (-1 if kind == 1 else 1) * parts[1] * self.w[..., None, :]


def _whole(framework: Framework, call: Call, *inputs: Array | None) -> Arrays:
    """The call's subset only tells `_Ties` which pairs the caller will get."""
    return framework.solve(Call(call.operation.settled(0), call.options), *inputs)


def _kernel(call: Call, saved: Arrays) -> Any:
    if call.operation.b or saved[1].shape[-1] == 0:
        return None
    return partial(pull_decomposition, Eigh(vectors=False), Eigh())


RULE = decomposition_rule("eigh", _whole, _gradients, _Ties)._replace(kernel=_kernel)
BARE_RULE = RULE._replace(name="bare eigh", curvature=None)
"""For a caller that sees to close eigenvalues itself."""
