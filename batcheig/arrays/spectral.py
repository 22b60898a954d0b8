"""V f(w) Vᴴ in a framework's own operations, and its derivative by divided differences (Daleckii and Krein).

The change of f(A) is V (D ∘ Vᴴ dA V) Vᴴ, where D[i, j] is (f(w[j]) - f(w[i])) / (w[j] - w[i]), or its limit at a tie.
"""

import math
from typing import Any

from batcheig.arrays.algebra import adjoint, differences, hermitian_part, identity, is_complex, product, symmetric_part
from batcheig.arrays.framework import Arrays, Framework, Rule
from batcheig.arrays.gradients import without_skipped
from batcheig.core.problem import root_tolerance
from batcheig.core.request import Request
from batcheig.core.results import Array

_EXPONENTS = {"sqrt": 0.5, "invsqrt": -0.5}
_NOISE_EPSILONS = 2
_A, _VALUES = 0, 3
"""Positions among the inputs."""


def floored(xp: Any, floor: float | None, w: Array) -> Array:
    return w if floor is None else xp.where(w <= floor, floor, w)


def named_values(xp: Any, request: Request, w: Array) -> Array:
    """A named function of the ascending eigenvalues, as the kernels define it."""
    x = floored(xp, request.floor, w)
    if request.function in ("log", "exp"):
        return getattr(xp, request.function)(x)
    exponent = _exponent(request)
    if exponent > 0 and exponent % 1:
        largest = xp.maximum(xp.abs(w[..., :1]), xp.abs(w[..., -1:]))
        x = xp.where((x <= 0) & (x >= -root_tolerance(w.shape[-1], float(xp.finfo(w.dtype).eps)) * largest), 0, x)
    return x**exponent


def _exponent(request: Request) -> float:
    return _EXPONENTS.get(request.function, request.function)  # type: ignore[arg-type,return-value]


def _named_slopes(xp: Any, request: Request, w: Array, values: Array) -> Array:
    """Zero where the floor holds an eigenvalue, and where a root's own floor of zero does."""
    floor = request.floor
    if request.function in ("log", "exp"):
        slopes = values if request.function == "exp" else 1 / floored(xp, floor, w)
    else:
        exponent = _exponent(request)
        if exponent % 1:
            floor = max(floor or 0, 0)
        slopes = exponent * (w if floor is None else xp.where(w <= floor, 1, w)) ** (exponent - 1 if exponent else 0)
    return slopes if floor is None else xp.where(w <= floor, 0, slopes)


def _divided_differences(xp: Any, w: Array, values: Array, slopes: Array) -> Array:
    """The quotient cancels near a tie, so the limit is taken wherever the two agree within that rounding error.

    slopes[i, j] is the limit as w[j] comes to w[i].
    """
    limits = symmetric_part(xp.where(xp.isnan(values)[..., None], math.nan, slopes))  # a failure must not look solved
    gaps, rises = differences(w), differences(values)
    noise = xp.abs(values) * (_NOISE_EPSILONS * float(xp.finfo(w.dtype).eps))
    distinct = (xp.abs(rises - limits * gaps) > noise[..., None, :] + noise[..., :, None]) & (gaps != 0)
    return xp.where(distinct, rises / xp.where(distinct, gaps, 1), limits)


def _forward(framework: Framework, request: Request, a: Array, w: Array, v: Array, values: Array, *_: Any) -> Arrays:
    v, values = framework.laid_out(w, v, values)
    scaled = v * values[..., None, :]
    result = product(scaled, adjoint(framework.cast(v, scaled.dtype)))
    return [result if is_complex(values) else hermitian_part(result)]


def _pullback(framework: Framework, request: Request, saved: Arrays, gradients: Arrays) -> dict[int, Array]:
    w, v, values, jacobian, status, gradient = framework.laid_out(saved[0], *saved, *gradients)
    xp, v = framework.xp, framework.cast(v, gradient.dtype)
    inner = product(adjoint(v), gradient, v)

    def through(weights: Array) -> Array:
        return hermitian_part(product(v, weights.conj() * inner, adjoint(v)))

    if request.function is not None:
        by_input = {_A: through(_divided_differences(xp, w, values, _named_slopes(xp, request, w, values)[..., None]))}
    else:
        # The framework differentiates a callable, which brings the diagonal of D and reaches its parameters too.
        by_input = {_VALUES: xp.diagonal(inner, 0, -2, -1)}
        if jacobian is not None:
            weights = _divided_differences(xp, w, values, xp.diagonal(jacobian, 0, -2, -1)[..., None] - jacobian)
            by_input[_A] = through(xp.where(identity(framework, w), 0, weights))
    return {k: without_skipped(xp, request, status, x) for k, x in by_input.items()}


RECOMPOSITION = Rule(
    name="recomposition", forward=_forward, saved=lambda inputs, outputs: inputs[1:], pullback=_pullback
)
"""(a, w, v, f(w), a callable's Jacobian, status) -> f(a). The request of a callable has no `function`."""
