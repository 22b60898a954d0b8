"""A call on a framework's arrays, with its derivative."""

from collections.abc import Callable

import numpy as np

from batcheig.autodiff.framework import Arrays, Framework
from batcheig.autodiff.rules import DIFFERENTIABLE, REFUSAL
from batcheig.core import Array, Call, DType, Source, Spec, Triangle, check_mask, describe


def specs_of(numpy_dtype: Callable[[Array], DType], a: Source, b: Source | None) -> tuple[Spec, Spec | None]:
    def spec(x: Source) -> Spec:
        parts = x.parts if isinstance(x, Triangle) else [x]
        return tuple(x.shape), np.result_type(*map(numpy_dtype, parts))

    return spec(a), None if b is None else spec(b)


def operands(framework: Framework, call: Call, a: Array, b: Array | None, where: Array | None) -> Arrays:
    """Checked, in the result's dtype, and with equally many batch axes, so that `vmap` can put one more in front."""
    problem, batch = describe(call, *specs_of(framework.numpy_dtype, a, b))
    if where is not None:
        check_mask(tuple(where.shape), framework.numpy_dtype(where), batch)
        where = _with_rank(where, len(batch))
    a, b = (None if x is None else _with_rank(framework.cast(x, problem.result_dtype), len(batch) + 2) for x in (a, b))
    return a, b, where


def _with_rank(x: Array, rank: int) -> Array:
    return x[(None,) * (rank - x.ndim)] if x.ndim < rank else x


def differentiable(framework: Framework, call: Call, a: Array, b: Array | None, where: Array | None) -> Arrays:
    """The outputs and then the status."""
    if way := DIFFERENTIABLE.get(type(call.operation)):
        return way(framework, call, a, b, where)
    if call.function is not None:
        raise ValueError(
            f"`{call.operation.name}` has no gradient, and takes no callable under a transform or compiler"
        )
    return framework.apply(REFUSAL, call, a, b, where)


def traces_function(call: Call) -> bool:
    """Whether the call has a function that belongs in the framework, where it may have parameters to differentiate."""
    return call.function is not None and type(call.operation) in DIFFERENTIABLE
