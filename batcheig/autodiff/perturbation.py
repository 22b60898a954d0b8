"""The derivative of an eigendecomposition, for PyTorch and JAX alike.

First-order perturbation theory gives dV = V C, where C[i, j] is (V⁻¹ dA V)[i, j] / (w[j] - w[i]). Where that gap is
rounding error, C[i, j] is dropped: the vectors do not turn inside their eigenspace. The diagonal of C follows from the
normalisation and the phase rule.
"""

import math
from collections.abc import Callable
from typing import Any

from batcheig.autodiff.algebra import differences, is_complex, product, spread
from batcheig.autodiff.framework import Arrays, Framework, Rule
from batcheig.core import Array, Call, Status
from batcheig.operations.steps import NEARLY_LARGEST, adjoint

_TIE_EPSILONS = 8


def dropped(call: Call, status: Array) -> Array:
    """The matrices whose NaN the caller asked for get no gradient. A failure that could not be raised stays NaN."""
    return status != Status.OK.value if call.options.on_error == "nan" else status == Status.SKIPPED.value


def without_skipped(xp: Any, call: Call, status: Array, gradient: Array) -> Array:
    return xp.where(spread(dropped(call, status), gradient), 0, gradient)


def decomposition_rule(name: str, solve: Callable[..., Arrays], gradients_of: Callable[..., Arrays], ties: Any) -> Rule:
    """(a, b, where) -> every eigenvalue, the left vectors if asked for, the right vectors, and the status."""

    def pullback(framework: Framework, call: Call, saved: Arrays, gradients: Arrays) -> dict[int, Array]:
        b, w, *vectors, status = saved
        if w.shape[-1] == 0:
            return {}
        w, *vectors = framework.laid_out(w, w, *vectors)
        by_input = gradients_of(framework, call.operation, b, w, vectors, framework.laid_out(w, *gradients))
        return {k: without_skipped(framework.xp, call, status, gradient) for k, gradient in enumerate(by_input)}

    return Rule(name, solve, lambda inputs, outputs: (inputs[1], *outputs), pullback, ties, (0, 1))


def vector_overlaps(framework: Framework, v: Array, gv: Array, fixed_length: bool) -> Array:
    """The gradient by C."""
    if fixed_length:
        gv = gv - v * (v.conj() * gv).real.sum(axis=-2, keepdims=True)
    return product(adjoint(v), through_phase_rule(framework, v, gv))


def tie_width(xp: Any, w: Array) -> Array:
    """The largest gap that is rounding error, with the axes of a stack of matrices."""
    rounding = _TIE_EPSILONS * math.sqrt(w.shape[-1]) * float(xp.finfo(w.dtype).eps)
    return rounding * xp.amax(xp.abs(w), axis=-1, keepdims=True)[..., None]


def reciprocal_gaps(xp: Any, w: Array) -> tuple[Array, Array]:
    """1 / (w[j] - w[i]), but zero where the two are tied; and where that is."""
    gaps = differences(w)
    tied = xp.abs(gaps) <= tie_width(xp, w)
    return xp.where(tied, 0, 1 / xp.where(tied, 1, gaps)), tied


def through_phase_rule(framework: Framework, v: Array, gv: Array) -> Array:
    """A change that would make a vector's pivot complex turns the whole vector back instead."""
    if not is_complex(v):
        return gv
    xp, size = framework.xp, framework.xp.abs(v)
    near = size >= NEARLY_LARGEST * xp.amax(size, axis=-2, keepdims=True)
    pivot = near & (xp.cumsum(near, axis=-2) == 1)
    turn = (gv.conj() * v).imag.sum(axis=-2, keepdims=True)
    return gv + 1j * xp.where(pivot, turn / xp.where(pivot, size, 1), 0)
