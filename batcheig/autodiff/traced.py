"""A differentiable call: the full decomposition, then the subset or the function in the framework's own operations."""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from batcheig.autodiff.algebra import identity, is_complex, spread
from batcheig.autodiff.divided_differences import RECOMPOSITION, UNTRACKED_RECOMPOSITION, crowded, floored, named_values
from batcheig.autodiff.framework import Arrays, Framework
from batcheig.autodiff.ties import BARE_DECOMPOSITION, DECOMPOSITION
from batcheig.core.packed import Source, Triangle
from batcheig.core.problem import DType, Spec, check_mask, describe
from batcheig.core.request import Request
from batcheig.core.results import Array, Status


def specs_of(numpy_dtype: Callable[[Array], DType], a: Source, b: Source | None) -> tuple[Spec, Spec | None]:
    def spec(x: Source) -> Spec:
        parts = x.parts if isinstance(x, Triangle) else [x]
        return tuple(x.shape), np.result_type(*map(numpy_dtype, parts))

    return spec(a), None if b is None else spec(b)


def operands(framework: Framework, request: Request, a: Array, b: Array | None, where: Array | None) -> Arrays:
    """Checked, in the result's dtype, and with equally many batch axes, so that `vmap` can put one more in front."""
    problem, batch, _ = describe(request, *specs_of(framework.numpy_dtype, a, b))
    if where is not None:
        check_mask(tuple(where.shape), framework.numpy_dtype(where), batch)
        where = _with_rank(where, len(batch))
    a, b = (None if x is None else _with_rank(framework.cast(x, problem.result_dtype), len(batch) + 2) for x in (a, b))
    return a, b, where


def _with_rank(x: Array, rank: int) -> Array:
    return x[(None,) * (rank - x.ndim)] if x.ndim < rank else x


def differentiable(framework: Framework, request: Request, a: Array, b: Array | None, where: Array | None) -> Arrays:
    """The outputs and then the status."""
    if request.function is not None:
        return _matrix_function(framework, request, a, where)
    full = replace(request, right_vectors=True)
    if request.index_range is None and request.value_range is None:
        *outputs, status = framework.apply(DECOMPOSITION, full, a, b, where)
    else:
        w, v, status = framework.apply(DECOMPOSITION, replace(full, order=None), a, b, where)
        outputs = [*_ordered(framework, request, *_subset(framework, request, w, v, a, b, where))]
    return [*outputs[: 1 + request.left_vectors + request.right_vectors], status]


def _subset(framework: Framework, request: Request, w: Array, v: Array, *inputs: Array | None) -> Arrays:
    if request.index_range is not None:
        first, last = request.index_range
        return w[..., first : last + 1], v[..., first : last + 1]
    assert request.value_range is not None
    # The engine knows how many fall in the interval, and refuses a stack whose matrices disagree.
    constants = [None if x is None else framework.constant(x) for x in inputs]
    count = framework.solve(replace(request, right_vectors=True), *constants)[0].shape[-1]
    first = (framework.cast(w, "float64") <= request.value_range[0]).sum(axis=-1, keepdims=True)
    return _columns(framework, w, v, first + framework.arange(count, w))


def _ordered(framework: Framework, request: Request, w: Array, v: Array) -> Arrays:
    if request.order is None:
        return w, v
    key = w if request.order == "descending" else framework.xp.abs(w)
    return _columns(framework, w, v, framework.xp.argsort(key if request.order == "magnitude" else -key, stable=True))


def _columns(framework: Framework, w: Array, v: Array, index: Array) -> Arrays:
    return framework.take(w, index), framework.take(v, index[..., None, :])


def _matrix_function(framework: Framework, request: Request, a: Array, where: Array | None) -> Arrays:
    xp, function = framework.xp, request.function
    plain = replace(request, function=None, floor=None)
    w, v, status = framework.apply(BARE_DECOMPOSITION, replace(plain, on_error="nan"), a, None, where)

    def evaluate(w: Array) -> Array:
        return _called(framework, request, w) if callable(function) else named_values(xp, request, w)

    def harmless(w: Array) -> Array:
        return _where_solved(xp, status, w, 1)

    is_tracked, jacobian, slopes, curvatures, mixes = framework.tracks(w), None, None, None, None
    if is_tracked and callable(function):
        fixed_slopes, curvatures, mixes = _derivatives(framework, evaluate, harmless(framework.constant(w)))
    held = crowded(xp, w, mixes)
    if is_tracked:
        w, v = (xp.where(spread(held, x), framework.constant(x), x) for x in (w, v))
    values = evaluate(harmless(w))
    outside = (status == Status.OK.value) & ~xp.isfinite(values).all(-1)
    status = framework.checked(plain, xp.where(outside, Status.OUT_OF_DOMAIN.value, status))
    if callable(function):
        if request.on_error == "nan" and framework.tracks(values):
            values = evaluate(harmless(w))  # again, or NaN from outside the domain reaches the function's parameters
        if is_tracked:
            jacobian = _jacobian(framework, evaluate, harmless(w))
        if is_tracked and framework.tracks(fixed_slopes):
            # These only carry a parameter's second derivatives. Its gradient must not meet an infinite slope in them.
            flat = ~xp.isfinite(fixed_slopes) | (w <= (-math.inf if request.floor is None else request.floor))
            safe = xp.where(flat, 1, harmless(framework.constant(w)))
            slopes = xp.where(flat, 0, _pulled(framework, evaluate, safe)(xp.ones_like(w)))
    inputs = a, w, v, _where_solved(xp, status, values, math.nan), jacobian, slopes, curvatures, held, status
    rule = RECOMPOSITION if is_tracked else UNTRACKED_RECOMPOSITION
    return [*framework.apply(rule, plain if callable(function) else request, *inputs), status]


def _pulled(framework: Framework, function: Callable[[Array], Array], w: Array) -> Callable[[Array], Array]:
    """Real weights -> the derivative of the weighted values. Reverse mode, where `floor` can hide an infinite slope."""

    def parts(w: Array) -> Arrays:
        values = function(w)
        return [values.real, values.imag] if is_complex(values) else [values]

    outputs, pull = framework.vjp(parts, w)

    def pulled(weights: Array) -> Array:
        zeros = framework.xp.zeros_like(w)
        if len(outputs) == 1:
            return pull([weights + zeros])[0]
        return pull([weights + zeros, zeros])[0] + 1j * pull([zeros, weights + zeros])[0]

    return pulled


def _jacobian(framework: Framework, function: Callable[[Array], Array], w: Array) -> Array:
    """[i, j] is the derivative of value i by w[j]."""
    return framework.map_rows(_pulled(framework, function, w), framework.cast(identity(framework, w), w.dtype))


def _derivatives(framework: Framework, function: Callable[[Array], Array], w: Array) -> Arrays:
    """Each value's slope and curvature, and the matrices whose slopes mix, which weighting the values brings out.

    The curvatures are NaN if they or the slopes do.
    """
    xp, tolerance = framework.xp, math.sqrt(float(framework.xp.finfo(w.dtype).eps))
    weights = 2 + xp.sin(framework.cast(framework.arange(w.shape[-1], w), w.dtype))

    def unweighted(pull: Callable[[Array], Array]) -> Arrays:
        plain = pull(xp.ones_like(w))
        allowed = tolerance * xp.abs(plain).sum(axis=-1, keepdims=True)
        return plain, (xp.abs(plain - pull(weights) / weights) > allowed).any(-1)

    slopes, mixes = unweighted(_pulled(framework, function, w))
    second, second_mixes = unweighted(_pulled(framework, lambda w: _pulled(framework, function, w)(weights), w))
    return slopes, framework.constant(xp.where((mixes | second_mixes)[..., None], math.nan, second / weights)), mixes


def _where_solved(xp: Any, status: Array, values: Array, otherwise: float) -> Array:
    return xp.where(status[..., None] == Status.OK.value, values, otherwise)


def _called(framework: Framework, request: Request, w: Array) -> Array:
    assert callable(request.function)
    values = request.function(floored(framework.xp, request.floor, w))
    if getattr(values, "shape", None) != w.shape:
        got = f"shape {tuple(values.shape)}" if hasattr(values, "shape") else type(values).__name__
        raise ValueError(f"`func` must return an array of its argument's shape {tuple(w.shape)}, not {got}")
    return framework.cast(
        values, framework.xp.promote_types(w.dtype, framework.xp.complex64) if is_complex(values) else w.dtype
    )
